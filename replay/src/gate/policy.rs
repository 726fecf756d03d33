//! The verdict: a pure function of what the logs say and of the baseline.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use retap_engine::checks::baseline::{self, Regression};
use retap_store::{Authority, Finding, GateBaseline, Hash, Platform, Severity};
use schemars::JsonSchema;
use serde::Serialize;

/// Raised whenever the same logs and baseline could get another verdict.
pub const VERSION: &str = "retap-1";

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
}

pub(super) struct Judgement {
    pub outcome: Outcome,
    /// The gravest first.
    pub reasons: Vec<Reason>,
    /// The findings that only the baseline reveals.
    pub losses: Vec<Finding>,
    pub regression: Option<Regression>,
}

pub(super) fn judge(facts: &Facts<'_>) -> Judgement {
    let mut reasons: Vec<_> = facts.scripts.iter().filter_map(Performed::reason).collect();
    let (mut losses, mut regression) = (Vec::new(), None);
    if let Some(explored) = &facts.exploration {
        if let Some(known) = facts.baseline {
            losses = explored.losses_since(known);
            regression = Some(baseline::compare(
                &known.findings,
                &[explored.findings, &losses].concat(),
            ));
        }
        reasons.extend(explored.reasons(facts.fail_on, regression.as_ref()));
    }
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
        losses,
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

impl Explored<'_> {
    fn reasons(&self, fail_on: FailOn, regression: Option<&Regression>) -> Vec<Reason> {
        let counts = |finding: &&Finding| match fail_on {
            FailOn::Any => finding.authority != Authority::Advisory,
            _ => finding.authority == Authority::Deterministic,
        };
        let at_least = |severity| move |finding: &&Finding| finding.severity >= severity;
        let all = || self.findings.iter().filter(counts);
        let new = regression.map(|regression| regression.new.iter().filter(counts));
        let mut failing: Vec<&Finding> = match (fail_on, new) {
            (FailOn::Any, _) | (FailOn::New, None) => all().collect(),
            (FailOn::Medium, _) => all().filter(at_least(Severity::Medium)).collect(),
            (FailOn::High, _) => all().filter(at_least(Severity::High)).collect(),
            (FailOn::New, Some(new)) => new.collect(),
            (FailOn::Gate, Some(new)) => new.filter(at_least(Severity::High)).collect(),
            (FailOn::Gate | FailOn::Absolute, _) => Vec::new(),
        };
        let blocks = matches!(fail_on, FailOn::Gate | FailOn::Absolute);
        for finding in all()
            .filter(|it| it.kind == "auth_failed" || blocks && it.severity == Severity::Critical)
        {
            if !failing.iter().any(|listed| listed.id == finding.id) {
                failing.push(finding);
            }
        }
        let mut reasons: Vec<_> = failing
            .into_iter()
            .map(|finding| self.reason(finding, regression))
            .collect();
        let [high, medium] = [Severity::High, Severity::Medium]
            .map(|severity| all().filter(|it| it.severity == severity).count());
        if blocks && self.doubt.is_none() && 10 * high + 3 * medium > BLOCKING_WEIGHT {
            let message =
                format!("{high} high and {medium} medium findings are too many to release");
            reasons.push(Reason::new(
                Outcome::Fail,
                "too_many_findings",
                message,
                Some(self.run_id),
            ));
        }
        reasons.extend(self.doubt.as_ref().map(|doubt| {
            let message = format!("the exploration is inconclusive: {doubt}");
            Reason::new(
                Outcome::Inconclusive,
                "too_little_coverage",
                message,
                Some(self.run_id),
            )
        }));
        reasons
    }

    fn reason(&self, finding: &Finding, regression: Option<&Regression>) -> Reason {
        let is_new = regression
            .is_some_and(|regression| regression.new.iter().any(|new| new.id == finding.id));
        let place = finding
            .screen
            .as_ref()
            .map(|screen| format!(" on {screen:?}"))
            .unwrap_or_default();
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
