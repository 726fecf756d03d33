//! Decides a gate's verdict, as a pure function of its logs and its baseline.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::str::FromStr;

use retap_engine::checks::fails_a_script;
use retap_engine::explore::baseline::{self, Regression};
use retap_store::{Authority, Finding, ForkFinding, GateBaseline, Hash, Platform, Severity};
use schemars::JsonSchema;
use serde::Serialize;

/// The policy's version. It is raised whenever the same logs and baseline could get another
/// verdict.
pub const VERSION: &str = "retap-3";

const CONTENT_COLLAPSE: &str = "content_collapse";
const SCREEN_UNREACHABLE: &str = "screen_unreachable";
/// The types of finding that report something lost since the baseline.
pub(super) const LOSS_KINDS: [&str; 2] = [CONTENT_COLLAPSE, SCREEN_UNREACHABLE];

/// The total weight above which findings block a release. A high one weighs 10, and a medium one 3.
const BLOCKING_WEIGHT: usize = 50;
const MIN_ELEMENTS_TO_COLLAPSE: usize = 10;
/// A screen has collapsed if at most this share of its elements is left.
const COLLAPSED_PERCENT: usize = 40;
/// Screens are unreachable if less than this share is reached with at least this share of the actions.
const REACHED_PERCENT: usize = 60;

/// Which findings fail the gate. Advisory ones never do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailOn {
    /// Any, known or not.
    Any,
    Medium,
    High,
    /// A critical one, or very many.
    Absolute,
    /// As `absolute`, or a high or critical one that the baseline lacks.
    Gate,
    /// Any that the baseline lacks.
    New,
}

impl FailOn {
    pub const NAMES: [&str; 6] = ["any", "medium", "high", "absolute", "gate", "new"];

    pub(super) fn by_default(platform: Platform, has_baseline: bool) -> Self {
        match platform {
            _ if has_baseline => Self::New,
            Platform::Web => Self::Medium,
            _ => Self::Gate,
        }
    }
}

impl fmt::Display for FailOn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(Self::NAMES[*self as usize])
    }
}

impl FromStr for FailOn {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let all = [
            Self::Any,
            Self::Medium,
            Self::High,
            Self::Absolute,
            Self::Gate,
            Self::New,
        ];
        let found = all.into_iter().find(|policy| policy.to_string() == name);
        found.ok_or_else(|| {
            format!(
                "{name:?} is no policy; use one of {}",
                Self::NAMES.join(", ")
            )
        })
    }
}

/// Each outranks those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Inconclusive,
    Fail,
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Inconclusive => 3,
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reason {
    /// `fail` or `inconclusive`.
    pub kind: Outcome,
    pub code: &'static str,
    pub message: String,
    /// The run that shows it.
    pub run_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding_id: Option<String>,
}

/// All that the policy may look at.
pub(super) struct Facts<'a> {
    pub fail_on: FailOn,
    pub baseline: Option<&'a GateBaseline>,
    /// The ids of the baseline's findings that some run would have shown again.
    pub rechecked: HashSet<String>,
    pub exploration: Option<ExplorationFacts<'a>>,
    pub scripts: Vec<ScriptFacts<'a>>,
    /// What faults in the scripts' runs showed.
    pub fork_findings: &'a [ForkFinding],
    /// A sentence for each shard or run that is missing.
    pub gaps: &'a [String],
    /// Whether nothing was selected in any shard.
    pub is_empty: bool,
}

pub(super) struct ExplorationFacts<'a> {
    pub run_id: &'a str,
    pub findings: &'a [Finding],
    /// Why the exploration covered too little, if it did.
    pub inconclusive: Option<String>,
    pub element_counts: &'a BTreeMap<String, usize>,
    pub screen_pages: &'a BTreeMap<String, BTreeSet<String>>,
    pub actions_performed: usize,
}

pub(super) struct ScriptFacts<'a> {
    pub run_id: &'a str,
    pub name: &'a str,
    pub failure: Option<String>,
    /// Whether the script failed for a reason that says nothing about the app.
    pub was_cut_short: bool,
    pub asks_a_model: bool,
    pub findings: &'a [Finding],
}

pub(super) struct Judgement {
    pub outcome: Outcome,
    /// The reasons, most serious first.
    pub reasons: Vec<Reason>,
    /// What the policy considered: losses since the baseline, the exploration's findings and the
    /// scripts' faults.
    pub findings: Vec<Finding>,
    pub regression: Option<Regression>,
}

pub(super) fn judge(facts: &Facts<'_>) -> Judgement {
    let mut reasons: Vec<_> = facts
        .scripts
        .iter()
        .filter_map(ScriptFacts::reason)
        .collect();
    let sightings = facts.sightings();
    let findings: Vec<Finding> = sightings
        .iter()
        .map(|sighting| sighting.finding.clone())
        .collect();
    let regression = facts.regression(&findings);
    reasons.extend(facts.finding_reasons(&sightings, regression.as_ref()));
    if let Some(exploration) = &facts.exploration
        && let Some(cause) = &exploration.inconclusive
    {
        let message = format!("the exploration is inconclusive: {cause}");
        reasons.push(Reason::new(
            Outcome::Inconclusive,
            "too_little_coverage",
            message,
            Some(exploration.run_id),
        ));
    }
    for gap in facts.gaps {
        reasons.push(Reason::new(
            Outcome::Inconclusive,
            "evidence_missing",
            gap.clone(),
            None,
        ));
    }
    if facts.is_empty {
        let message = "nothing was checked: --actions is 0 and no script was selected".to_owned();
        reasons.push(Reason::new(
            Outcome::Inconclusive,
            "nothing_checked",
            message,
            None,
        ));
    }
    reasons.sort_by_key(|reason| Reverse(reason.kind));
    Judgement {
        outcome: reasons.first().map_or(Outcome::Pass, |reason| reason.kind),
        reasons,
        findings,
        regression,
    }
}

impl Reason {
    fn new(kind: Outcome, code: &'static str, message: String, run_id: Option<&str>) -> Self {
        Self {
            kind,
            code,
            message,
            run_id: run_id.map(str::to_owned),
            finding_id: None,
        }
    }
}

impl ScriptFacts<'_> {
    fn reason(&self) -> Option<Reason> {
        let (kind, code, what) = match &self.failure {
            Some(failure) if self.was_cut_short => (
                Outcome::Inconclusive,
                "script_not_run",
                format!("could not run: {failure}"),
            ),
            Some(failure) => (Outcome::Fail, "script_failed", format!("failed: {failure}")),
            None if self.asks_a_model => (
                Outcome::Inconclusive,
                "model_judged",
                "relies on assert_ai, which is no proof".to_owned(),
            ),
            None => return None,
        };
        Some(Reason::new(
            kind,
            code,
            format!("{:?} {what}", self.name),
            Some(self.run_id),
        ))
    }
}

/// A finding, and the run that showed it.
struct Sighting<'a> {
    finding: Finding,
    run_id: &'a str,
    /// The script's name, if it was not the exploration.
    script: Option<&'a str>,
    /// Whether only the comparison with the baseline reveals it.
    is_loss: bool,
}

impl<'a> Facts<'a> {
    /// Returns each finding once, most severe first.
    fn sightings(&self) -> Vec<Sighting<'a>> {
        let mut sightings = Vec::new();
        if let Some(exploration) = &self.exploration {
            let sighting = |finding, is_loss| Sighting {
                finding,
                run_id: exploration.run_id,
                script: None,
                is_loss,
            };
            if let Some(baseline) = self.baseline {
                let losses = exploration.losses_since(baseline).into_iter();
                sightings.extend(losses.map(|loss| sighting(loss, true)));
            }
            let findings = exploration.findings.iter().cloned();
            sightings.extend(findings.map(|finding| sighting(finding, false)));
        }
        for script in &self.scripts {
            let findings = script.findings.iter();
            let faults = findings.filter(|finding| fails_a_script(finding) && !finding.expected);
            sightings.extend(faults.map(|finding| Sighting {
                finding: finding.clone(),
                run_id: script.run_id,
                script: Some(script.name),
                is_loss: false,
            }));
        }
        sightings.extend(self.fork_findings.iter().map(|found| Sighting {
            finding: found.finding.clone(),
            run_id: &found.run.run_id,
            script: None,
            is_loss: false,
        }));
        // If several runs show a finding, the one that shows it deterministically is kept.
        sightings.sort_by_key(|sighting| {
            let is_uncertain = sighting.finding.authority != Authority::Deterministic;
            (Reverse(sighting.finding.severity), is_uncertain)
        });
        let mut ids = HashSet::new();
        sightings.retain(|sighting| ids.insert(sighting.finding.id.clone()));
        sightings
    }

    fn regression(&self, sightings: &[Finding]) -> Option<Regression> {
        let known = &self.baseline?.findings;
        // A known finding that a script showed is not resolved, even if it does not count against
        // the script.
        let mut current = sightings.to_vec();
        let mut unlisted: HashSet<&str> = known.iter().map(|old| old.id.as_str()).collect();
        for finding in sightings {
            unlisted.remove(finding.id.as_str());
        }
        for finding in self.scripts.iter().flat_map(|script| script.findings) {
            if unlisted.remove(finding.id.as_str()) {
                current.push(finding.clone());
            }
        }
        Some(baseline::compare(known, &current, &self.rechecked))
    }

    fn finding_reasons(
        &self,
        sightings: &[Sighting<'_>],
        regression: Option<&Regression>,
    ) -> Vec<Reason> {
        let new_ids: HashSet<&str> = regression
            .iter()
            .flat_map(|regression| &regression.new)
            .map(|finding| finding.id.as_str())
            .collect();
        let is_new = |sighting: &Sighting<'_>| new_ids.contains(sighting.finding.id.as_str());
        let counted: Vec<_> = sightings
            .iter()
            .filter(|sighting| match self.fail_on {
                FailOn::Any => sighting.finding.authority != Authority::Advisory,
                _ => sighting.finding.authority == Authority::Deterministic,
            })
            .collect();
        let mut reasons = Vec::new();
        for sighting in &counted {
            if self.fails_gate(sighting, is_new(sighting)) {
                reasons.push(sighting.reason(is_new(sighting)));
            }
        }
        if let Some(reason) = self.too_many(&counted) {
            reasons.push(reason);
        }
        reasons
    }

    /// Whether one finding alone fails the gate.
    fn fails_gate(&self, sighting: &Sighting<'_>, is_new: bool) -> bool {
        if sighting.finding.kind == "auth_failed" {
            return true;
        }
        let severity = sighting.finding.severity;
        match self.fail_on {
            FailOn::New => is_new || self.baseline.is_none(),
            FailOn::Gate if is_new => severity >= Severity::High,
            FailOn::Any => true,
            FailOn::Medium => severity >= Severity::Medium,
            FailOn::High => severity >= Severity::High,
            FailOn::Gate | FailOn::Absolute => severity == Severity::Critical,
        }
    }

    fn too_many(&self, counted: &[&Sighting<'_>]) -> Option<Reason> {
        let exploration = self.exploration.as_ref();
        let is_inconclusive =
            exploration.is_some_and(|exploration| exploration.inconclusive.is_some());
        if is_inconclusive || !matches!(self.fail_on, FailOn::Gate | FailOn::Absolute) {
            return None;
        }
        let count = |severity| {
            counted
                .iter()
                .filter(|sighting| !sighting.is_loss && sighting.finding.severity == severity)
                .count()
        };
        let high = count(Severity::High);
        let medium = count(Severity::Medium);
        if 10 * high + 3 * medium <= BLOCKING_WEIGHT {
            return None;
        }
        let message = format!("{high} high and {medium} medium findings are too many to release");
        let run_id = counted.first().map(|sighting| sighting.run_id);
        Some(Reason::new(
            Outcome::Fail,
            "too_many_findings",
            message,
            run_id,
        ))
    }
}

impl Sighting<'_> {
    fn reason(&self, is_new: bool) -> Reason {
        let finding = &self.finding;
        let mut place = String::new();
        if let Some(screen) = &finding.screen {
            place += &format!(" on {screen:?}");
        }
        if let Some(script) = self.script {
            place += &format!(" during {script:?}");
        }
        if let Some(source) = &finding.source {
            place += &format!(" at {source}");
        }
        let prefix = if is_new { "new " } else { "" };
        let code = if is_new { "new_finding" } else { "finding" };
        let message = format!(
            "{prefix}{} {}{place}: {}",
            finding.severity, finding.kind, finding.title
        );
        Reason {
            finding_id: Some(finding.id.clone()),
            ..Reason::new(Outcome::Fail, code, message, Some(self.run_id))
        }
    }
}

impl ExplorationFacts<'_> {
    /// Returns what the baseline had and this run has lost. An inconclusive run proves no loss.
    fn losses_since(&self, known: &GateBaseline) -> Vec<Finding> {
        if self.inconclusive.is_some() {
            return Vec::new();
        }
        let mut losses = self.collapsed_screens(known);
        losses.extend(self.unreachable_screens(known));
        losses
    }

    fn collapsed_screens(&self, known: &GateBaseline) -> Vec<Finding> {
        let mut losses = Vec::new();
        for (screen, &then) in &known.screen_element_counts {
            let Some(&now) = self.element_counts.get(screen) else {
                continue;
            };
            let counted_on = known.fullest_pages.get(screen);
            if then >= MIN_ELEMENTS_TO_COLLAPSE
                && counted_on.is_none_or(|page| self.has_seen_on(screen, page))
                && now * 100 <= then.saturating_mul(COLLAPSED_PERCENT)
            {
                let title = format!("it had {then} elements and now has {now}");
                losses.push(loss(CONTENT_COLLAPSE, screen, title));
            }
        }
        losses
    }

    /// Whether the run saw the screen on that page, or on the same without its query. A filtered list or another
    /// record may rightly show much less.
    fn has_seen_on(&self, screen: &str, page: &str) -> bool {
        let unfiltered = page.split('?').next().unwrap_or(page);
        let seen = self.screen_pages.get(screen);
        seen.is_some_and(|pages| pages.contains(page) || pages.contains(unfiltered))
    }

    fn unreachable_screens(&self, known: &GateBaseline) -> Vec<Finding> {
        let screens: BTreeSet<_> = known.screens.iter().collect();
        let mut missing = screens.clone();
        missing.retain(|screen| !self.element_counts.contains_key(*screen));
        let tried_as_hard =
            self.actions_performed * 100 >= known.actions_performed.saturating_mul(REACHED_PERCENT);
        let reached_few = (screens.len() - missing.len()) * 100 < screens.len() * REACHED_PERCENT;
        if !tried_as_hard || !reached_few {
            return Vec::new();
        }
        let title = "the baseline reached it and this run did not";
        missing
            .into_iter()
            .map(|screen| loss(SCREEN_UNREACHABLE, screen, title.into()))
            .collect()
    }
}

fn loss(kind: &str, screen: &str, title: String) -> Finding {
    Finding {
        id: Hash::of(format!("{kind}|{screen}").as_bytes()).short(),
        kind: kind.into(),
        severity: Severity::High,
        authority: Authority::Deterministic,
        detail: format!("{screen}: {title}"),
        title,
        screen: Some(screen.into()),
        target: None,
        url: None,
        step: None,
        screen_index: None,
        bounds: None,
        occurrences: 1,
        trigger: None,
        expected: false,
        source: None,
        former_id: None,
    }
}

#[cfg(test)]
mod tests;
