//! The verdict: a pure function of what the logs say and of the baseline.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::str::FromStr;

use retap_engine::checks::is_fault;
use retap_engine::explore::baseline::{self, Regression};
use retap_store::{Authority, Finding, GateBaseline, Hash, Platform, Severity};
use schemars::JsonSchema;
use serde::Serialize;

/// Raised whenever the same logs and baseline could get another verdict.
pub const VERSION: &str = "retap-2";

/// Above this, ten for each high finding and three for each medium one block a release.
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
    pub exploration: Option<Explored<'a>>,
    pub scripts: Vec<Performed<'a>>,
    /// What should have been there to judge and is not.
    pub gaps: &'a [String],
    /// Nothing was selected, in any shard.
    pub is_empty: bool,
}

pub(super) struct Explored<'a> {
    pub run_id: &'a str,
    pub findings: &'a [Finding],
    /// Why it saw too little, if it did.
    pub doubt: Option<String>,
    pub element_counts: &'a BTreeMap<String, usize>,
    pub actions_performed: usize,
}

pub(super) struct Performed<'a> {
    pub run_id: &'a str,
    pub name: &'a str,
    pub failure: Option<String>,
    /// It failed for a reason that says nothing about the app.
    pub was_cut_short: bool,
    pub asks_a_model: bool,
    pub findings: &'a [Finding],
}

pub(super) struct Judgement {
    pub outcome: Outcome,
    /// The gravest first.
    pub reasons: Vec<Reason>,
    /// What the policy weighed: the losses since the baseline, the exploration's findings and the scripts' faults.
    pub findings: Vec<Finding>,
    pub regression: Option<Regression>,
}

pub(super) fn judge(facts: &Facts<'_>) -> Judgement {
    let mut reasons: Vec<_> = facts.scripts.iter().filter_map(Performed::reason).collect();
    let weighed = facts.weighed();
    let findings: Vec<Finding> = weighed.iter().map(|seen| seen.finding.clone()).collect();
    let regression = facts.regression(&findings);
    reasons.extend(facts.finding_reasons(&weighed, regression.as_ref()));
    reasons.extend(facts.exploration.as_ref().and_then(Explored::doubt_reason));
    let unjudged =
        |code, message: &str| Reason::new(Outcome::Inconclusive, code, message.to_owned(), None);
    reasons.extend(
        facts
            .gaps
            .iter()
            .map(|gap| unjudged("evidence_missing", gap)),
    );
    if facts.is_empty {
        reasons.push(unjudged(
            "nothing_checked",
            "nothing was checked: --actions is 0 and no script was selected",
        ));
    }
    reasons.sort_by_key(|reason| std::cmp::Reverse(reason.kind));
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

impl Performed<'_> {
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
struct Seen<'a> {
    finding: Finding,
    run_id: &'a str,
    /// The script's name, if it was not the exploration.
    script: Option<&'a str>,
    /// Only the baseline reveals it.
    is_loss: bool,
}

impl<'a> Facts<'a> {
    /// Each cause once, the gravest first.
    fn weighed(&self) -> Vec<Seen<'a>> {
        let mut weighed = Vec::new();
        if let Some(explored) = &self.exploration {
            let seen = |finding, is_loss| Seen {
                finding,
                run_id: explored.run_id,
                script: None,
                is_loss,
            };
            let losses = self.baseline.map(|known| explored.losses_since(known));
            weighed.extend(losses.into_iter().flatten().map(|loss| seen(loss, true)));
            let findings = explored.findings.iter().cloned();
            weighed.extend(findings.map(|finding| seen(finding, false)));
        }
        for script in &self.scripts {
            let findings = script.findings.iter();
            let faults = findings.filter(|finding| is_fault(finding) && !finding.expected);
            weighed.extend(faults.map(|finding| Seen {
                finding: finding.clone(),
                run_id: script.run_id,
                script: Some(script.name),
                is_loss: false,
            }));
        }
        // A run that is sure of a cause outranks one that is not.
        weighed.sort_by_key(|seen| {
            let is_doubtful = seen.finding.authority != Authority::Deterministic;
            (std::cmp::Reverse(seen.finding.severity), is_doubtful)
        });
        let mut ids = HashSet::new();
        weighed.retain(|seen| ids.insert(seen.finding.id.clone()));
        weighed
    }

    fn regression(&self, weighed: &[Finding]) -> Option<Regression> {
        let known = &self.baseline?.findings;
        // What a script showed is still there, even if it is not held against that script.
        let mut current = weighed.to_vec();
        let mut unlisted: HashSet<&str> = known.iter().map(|old| old.id.as_str()).collect();
        for finding in weighed {
            unlisted.remove(finding.id.as_str());
        }
        let shown = self.scripts.iter().flat_map(|script| script.findings);
        let still_there = shown.filter(|finding| unlisted.remove(finding.id.as_str()));
        current.extend(still_there.cloned());
        Some(baseline::compare(known, &current, &self.rechecked))
    }

    fn finding_reasons(
        &self,
        weighed: &[Seen<'_>],
        regression: Option<&Regression>,
    ) -> Vec<Reason> {
        let new_ids: HashSet<&str> = regression
            .iter()
            .flat_map(|regression| &regression.new)
            .map(|finding| finding.id.as_str())
            .collect();
        let is_new = |seen: &Seen<'_>| new_ids.contains(seen.finding.id.as_str());
        let counted: Vec<_> = weighed
            .iter()
            .filter(|seen| match self.fail_on {
                FailOn::Any => seen.finding.authority != Authority::Advisory,
                _ => seen.finding.authority == Authority::Deterministic,
            })
            .collect();
        let fails = |seen: &Seen<'_>| {
            let severity = seen.finding.severity;
            match self.fail_on {
                _ if seen.finding.kind == "auth_failed" => true,
                FailOn::New => is_new(seen) || regression.is_none(),
                FailOn::Gate if is_new(seen) => severity >= Severity::High,
                _ if seen.is_loss => false,
                FailOn::Any => true,
                FailOn::Medium => severity >= Severity::Medium,
                FailOn::High => severity >= Severity::High,
                FailOn::Gate | FailOn::Absolute => severity == Severity::Critical,
            }
        };
        let failing = counted.iter().filter(|seen| fails(seen));
        let mut reasons: Vec<_> = failing.map(|seen| seen.reason(is_new(seen))).collect();
        reasons.extend(self.too_many(&counted));
        reasons
    }

    fn too_many(&self, counted: &[&Seen<'_>]) -> Option<Reason> {
        let explored = self.exploration.as_ref();
        let is_doubtful = explored.is_some_and(|explored| explored.doubt.is_some());
        if is_doubtful || !matches!(self.fail_on, FailOn::Gate | FailOn::Absolute) {
            return None;
        }
        let count = |severity| {
            let alike = |seen: &&&Seen<'_>| !seen.is_loss && seen.finding.severity == severity;
            counted.iter().filter(alike).count()
        };
        let high = count(Severity::High);
        let medium = count(Severity::Medium);
        if 10 * high + 3 * medium <= BLOCKING_WEIGHT {
            return None;
        }
        let message = format!("{high} high and {medium} medium findings are too many to release");
        let run_id = counted.first().map(|seen| seen.run_id);
        Some(Reason::new(
            Outcome::Fail,
            "too_many_findings",
            message,
            run_id,
        ))
    }
}

impl Seen<'_> {
    fn reason(&self, is_new: bool) -> Reason {
        let finding = &self.finding;
        let mut place = String::new();
        if let Some(screen) = &finding.screen {
            place += &format!(" on {screen:?}");
        }
        if let Some(script) = self.script {
            place += &format!(" during {script:?}");
        }
        let (newness, code) = if is_new {
            ("new ", "new_finding")
        } else {
            ("", "finding")
        };
        let message = format!(
            "{newness}{} {}{place}: {}",
            finding.severity, finding.kind, finding.title
        );
        Reason {
            finding_id: Some(finding.id.clone()),
            ..Reason::new(Outcome::Fail, code, message, Some(self.run_id))
        }
    }
}

impl Explored<'_> {
    fn doubt_reason(&self) -> Option<Reason> {
        let message = format!("the exploration is inconclusive: {}", self.doubt.as_ref()?);
        Some(Reason::new(
            Outcome::Inconclusive,
            "too_little_coverage",
            message,
            Some(self.run_id),
        ))
    }

    /// What the baseline had and this run has lost. A run that saw too little proves no loss.
    fn losses_since(&self, known: &GateBaseline) -> Vec<Finding> {
        if self.doubt.is_some() {
            return Vec::new();
        }
        let collapsed = known
            .screen_element_counts
            .iter()
            .filter_map(|(screen, &then)| {
                let now = *self.element_counts.get(screen)?;
                let has_collapsed = then >= MIN_ELEMENTS_TO_COLLAPSE
                    && now * 100 <= then.saturating_mul(COLLAPSED_PERCENT);
                has_collapsed.then(|| {
                    loss(
                        "content_collapse",
                        screen,
                        format!("it had {then} elements and now has {now}"),
                    )
                })
            });
        let screens: std::collections::BTreeSet<_> = known.screens.iter().collect();
        let missing: Vec<_> = screens
            .iter()
            .filter(|screen| !self.element_counts.contains_key(**screen))
            .collect();
        let tried_as_hard =
            self.actions_performed * 100 >= known.actions_performed.saturating_mul(REACHED_PERCENT);
        let reached_few = (screens.len() - missing.len()) * 100 < screens.len() * REACHED_PERCENT;
        let unreachable = missing.into_iter().filter(|_| tried_as_hard && reached_few);
        let unreachable = unreachable.map(|screen| {
            loss(
                "screen_unreachable",
                screen,
                "the baseline reached it and this run did not".into(),
            )
        });
        collapsed.chain(unreachable).collect()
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
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: [FailOn; 6] = [
        FailOn::Any,
        FailOn::Medium,
        FailOn::High,
        FailOn::Absolute,
        FailOn::Gate,
        FailOn::New,
    ];

    fn finding(name: &str, severity: Severity) -> Finding {
        Finding {
            severity,
            ..loss("js_exception", name, name.into())
        }
    }

    fn knowing(findings: &[Finding]) -> GateBaseline {
        GateBaseline {
            findings: findings.to_vec(),
            ..GateBaseline::default()
        }
    }

    #[derive(Default)]
    struct Trial {
        findings: Vec<Finding>,
        baseline: Option<GateBaseline>,
        doubt: Option<String>,
        element_counts: BTreeMap<String, usize>,
        actions_performed: usize,
    }

    impl Trial {
        fn facts(&self, fail_on: FailOn) -> Facts<'_> {
            let Self {
                findings,
                doubt,
                element_counts,
                actions_performed,
                ..
            } = self;
            let (doubt, actions_performed) = (doubt.clone(), *actions_performed);
            let exploration = Some(Explored {
                run_id: "run",
                findings,
                doubt,
                element_counts,
                actions_performed,
            });
            Facts {
                fail_on,
                baseline: self.baseline.as_ref(),
                rechecked: HashSet::new(),
                exploration,
                scripts: vec![],
                gaps: &[],
                is_empty: false,
            }
        }

        fn fails_under(&self) -> String {
            let failing = ALL
                .into_iter()
                .filter(|&policy| judge(&self.facts(policy)).outcome == Outcome::Fail);
            failing
                .map(|policy| policy.to_string())
                .collect::<Vec<_>>()
                .join(" ")
        }
    }

    #[test]
    fn each_policy_fails_on_what_it_names() {
        for (severity, when_new, when_known) in [
            (Severity::Low, "any new", "any"),
            (Severity::Medium, "any medium new", "any medium"),
            (
                Severity::High,
                "any medium high gate new",
                "any medium high",
            ),
            (
                Severity::Critical,
                "any medium high absolute gate new",
                "any medium high absolute gate",
            ),
        ] {
            let findings = vec![finding("boom", severity)];
            let known = Trial {
                baseline: Some(knowing(&findings)),
                findings: findings.clone(),
                ..Trial::default()
            };
            assert_eq!(known.fails_under(), when_known, "{severity}");
            assert_eq!(
                Trial {
                    baseline: Some(knowing(&[])),
                    findings,
                    ..Trial::default()
                }
                .fails_under(),
                when_new
            );
        }
    }

    #[test]
    fn six_high_findings_block_and_five_do_not() {
        let with = |count| {
            let findings = (0..count)
                .map(|number: u8| finding(&number.to_string(), Severity::High))
                .collect();
            judge(
                &Trial {
                    findings,
                    ..Trial::default()
                }
                .facts(FailOn::Absolute),
            )
            .outcome
        };
        assert_eq!((with(5), with(6)), (Outcome::Pass, Outcome::Fail));
    }

    #[test]
    fn advisory_findings_never_fail_and_a_failed_sign_in_always_does() {
        let advisory = Finding {
            authority: Authority::Advisory,
            ..finding("faint", Severity::Critical)
        };
        assert_eq!(
            Trial {
                findings: vec![advisory],
                ..Trial::default()
            }
            .fails_under(),
            ""
        );
        let findings = vec![Finding {
            kind: "auth_failed".into(),
            ..finding("refused", Severity::High)
        }];
        let refused = Trial {
            baseline: Some(knowing(&findings)),
            findings,
            ..Trial::default()
        };
        assert_eq!(refused.fails_under(), "any medium high absolute gate new");
    }

    #[test]
    fn too_little_coverage_never_passes_and_a_failure_outranks_it() {
        let mut trial = Trial {
            doubt: Some("a login wall".into()),
            baseline: Some(knowing(&[])),
            ..Trial::default()
        };
        assert!(
            ALL.iter()
                .all(|&policy| judge(&trial.facts(policy)).outcome == Outcome::Inconclusive)
        );
        trial.findings.push(finding("boom", Severity::High));
        assert_eq!(judge(&trial.facts(FailOn::High)).outcome, Outcome::Fail);
    }

    #[test]
    fn a_script_decides_by_how_it_ended() {
        let trial = Trial::default();
        let outcome = |failure: Option<&str>, was_cut_short, asks_a_model| {
            let failure = failure.map(str::to_owned);
            let scripts = vec![Performed {
                run_id: "run",
                name: "Buy",
                failure,
                was_cut_short,
                asks_a_model,
                findings: &[],
            }];
            judge(&Facts {
                scripts,
                ..trial.facts(FailOn::Absolute)
            })
            .outcome
        };
        assert_eq!(outcome(None, false, false), Outcome::Pass);
        assert_eq!(outcome(Some("nothing matches"), false, true), Outcome::Fail);
        assert_eq!(
            outcome(Some("the browser died"), true, false),
            Outcome::Inconclusive
        );
        assert_eq!(outcome(None, false, true), Outcome::Inconclusive);
    }

    #[test]
    fn a_scripts_fault_counts_as_the_explorations_would_and_its_other_findings_do_not() {
        let fault = finding("boom", Severity::High);
        let judged = |shown: &Finding, trial: &Trial, fail_on| {
            let scripts = vec![Performed {
                run_id: "script",
                name: "Buy",
                failure: None,
                was_cut_short: false,
                asks_a_model: false,
                findings: std::slice::from_ref(shown),
            }];
            judge(&Facts {
                scripts,
                ..trial.facts(fail_on)
            })
        };
        let expected = Finding {
            expected: true,
            ..fault.clone()
        };
        let error_page = Finding {
            kind: "broken_link".into(),
            ..finding("gone", Severity::Medium)
        };
        for baseline in [
            None,
            Some(knowing(&[])),
            Some(knowing(std::slice::from_ref(&fault))),
        ] {
            let clean = Trial {
                baseline: baseline.clone(),
                ..Trial::default()
            };
            let faulty = Trial {
                baseline,
                findings: vec![fault.clone()],
                ..Trial::default()
            };
            for policy in ALL {
                let alone = judge(&faulty.facts(policy));
                assert_eq!(judged(&fault, &clean, policy).outcome, alone.outcome);
                assert_eq!(
                    judged(&fault, &faulty, policy).reasons.len(),
                    alone.reasons.len()
                );
                assert_eq!(judged(&expected, &faulty, policy).outcome, alone.outcome);
                assert_eq!(judged(&expected, &clean, policy).outcome, Outcome::Pass);
                assert_eq!(judged(&error_page, &clean, policy).outcome, Outcome::Pass);
            }
        }
    }

    #[test]
    fn a_screen_that_lost_its_content_or_its_way_in_is_a_new_finding() {
        let counts: BTreeMap<_, _> = ["Home", "Cart", "Help"]
            .map(|screen| (screen.to_owned(), 20))
            .into();
        let screens = counts.keys().cloned().collect();
        let known = GateBaseline {
            screens,
            screen_element_counts: counts,
            actions_performed: 10,
            ..knowing(&[])
        };
        let losses = |elements, actions_performed| {
            let element_counts = [("Home".to_owned(), elements)].into();
            let trial = Trial {
                baseline: Some(known.clone()),
                element_counts,
                actions_performed,
                ..Trial::default()
            };
            judge(&trial.facts(FailOn::New))
                .regression
                .unwrap()
                .new
                .into_iter()
                .map(|it| it.kind)
                .collect::<Vec<_>>()
        };
        assert_eq!(losses(8, 5), ["content_collapse"]);
        assert_eq!(losses(9, 6), ["screen_unreachable"; 2]);
        assert!(losses(9, 5).is_empty());
    }
}
