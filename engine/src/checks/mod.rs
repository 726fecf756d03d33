//! Findings, derived from a log and nothing else.
//!
//! Each check turns events into sightings. Sightings of one cause become one finding, whose id is the
//! hash of that cause and so the same in every run.

mod controls;
mod flaws;
mod held_back;
mod network;
pub mod recheck;
pub mod screens;
mod signals;
mod triggers;
mod visit;

use std::cmp::Reverse;
use std::collections::HashMap;

use retap_store::{
    Action, Authority, EventKind, Failure, FailureCode, Finding, Hash, Rect, Result, Run, Screen,
    Severity,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::visit::Log;
use crate::screen::page::address;

/// Raised whenever a change to the checks could alter the findings of an existing log.
pub const RULES_VERSION: u32 = 2;

/// Every type of finding, for `assert_no_finding` to be checked against.
pub const FINDING_TYPES: &[&str] = &[
    "anchor_missing",
    "auth_failed",
    "blank_screen",
    "broken_image",
    "broken_link",
    "crash",
    "dangling_aria_controls",
    "error_surface",
    "flow_assertion_failed",
    "horizontal_overflow",
    "js_exception",
    "missing_asset",
    "mixed_content",
    "network_error",
    "placeholder_link",
    "unresponsive_element",
    "unwired_control",
];

const MAX_TITLE: usize = 200;
const MAX_DETAIL: usize = 2000;

/// One finding for each cause, most severe first.
pub fn findings(run: &Run) -> Result<Vec<Finding>> {
    let log = Log::of(run);
    let mut sightings = signals::check(&log);
    // A script may well test an error page; screens are judged only where retap was asked to look for faults.
    if looks_for_faults(run) {
        sightings.extend(flaws::check(&log));
        sightings.extend(screens::check(&log)?);
        controls::check(&log, &mut sightings)?;
    }
    sightings.extend(network::check(&log)?);
    held_back::drop_consequences(&log, &mut sightings);
    let mut findings = merge(sightings, &triggers::occasions(&log.timeline));
    let steps = log.timeline.steps.iter();
    for expected in steps.flat_map(|span| &span.step.expected_findings) {
        for finding in &mut findings {
            finding.expected |= expected.matches(finding);
        }
    }
    Ok(findings)
}

/// Whether it is an uncaught exception, a crash or a server error. No script passes these by merely not asserting.
pub fn is_fault(finding: &Finding) -> bool {
    match finding.kind.as_str() {
        "crash" | "js_exception" => true,
        "network_error" | "broken_link" => finding.severity >= Severity::High,
        _ => false,
    }
}

fn looks_for_faults(run: &Run) -> bool {
    run.events().iter().any(|event| match &event.kind {
        EventKind::Step { step, .. } => matches!(step.action, Action::AssertNoFinding { .. }),
        body => matches!(body, EventKind::Exploring(_)),
    })
}

/// Judges `assert_no_finding` on the findings up to and including the step with that index.
/// `wanted` is an id or a type; without it, any deterministic one that is not expected fails the step.
pub fn judge_absence(
    wanted: Option<&str>,
    findings: &[Finding],
    step: usize,
) -> Result<(), Failure> {
    let is_meant = |finding: &&Finding| match wanted {
        Some(wanted) => finding.id == wanted || finding.kind == wanted,
        None => {
            finding.authority == Authority::Deterministic
                && finding.kind != signals::ASSERTION_FAILED
                && !finding.expected
        }
    };
    match findings
        .iter()
        .filter(|finding| finding.step <= Some(step))
        .find(is_meant)
    {
        Some(found) => Err(Failure::new(
            FailureCode::AssertionFailed,
            format!("the run shows {}: {}", found.kind, found.title),
        )),
        None => Ok(()),
    }
}

/// Whether asking for this link could give the finding that `wanted` names, by id or type.
pub(crate) fn may_concern_link(wanted: Option<&str>, url: &url::Url) -> bool {
    let is_meant = |wanted: &str| {
        network::link_causes(url)
            .iter()
            .any(|cause| id_of(cause) == wanted)
    };
    wanted.is_none_or(|wanted| wanted == "broken_link" || is_meant(wanted))
}

fn id_of(cause: &str) -> String {
    Hash::of(cause.as_bytes()).short()
}

/// One occasion on which a fault showed.
struct Sighting<'a> {
    /// Equal for sightings of one fault, in this run and in any other.
    cause: String,
    kind: &'static str,
    severity: Severity,
    title: String,
    target: Option<String>,
    detail: String,
    /// Why it may be no fault, which makes it advisory.
    doubt: Option<String>,
    step: Option<usize>,
    /// The step that brought it on screen, if it was noticed only during a later one.
    shown_by: Option<usize>,
    screen: Option<&'a Screen>,
    /// The element's place, if the screen's picture shows it.
    bounds: Option<Rect>,
}

impl<'a> Sighting<'a> {
    fn new(kind: &'static str, severity: Severity, target: &str, title: String) -> Self {
        let (cause, target) = (format!("{kind}|{target}"), Some(target.to_owned()));
        let detail = String::new();
        Self {
            cause,
            kind,
            severity,
            title,
            target,
            detail,
            doubt: None,
            step: None,
            shown_by: None,
            screen: None,
            bounds: None,
        }
    }

    fn at(self, step: Option<usize>, screen: Option<&'a Screen>) -> Self {
        Self {
            step,
            screen,
            ..self
        }
    }

    fn into_finding(self, occurrences: usize) -> Finding {
        let cut = |text: &str, limit| text.chars().take(limit).collect::<String>();
        let doubt = self
            .doubt
            .as_ref()
            .map(|doubt| format!("\nAdvisory: {doubt}."))
            .unwrap_or_default();
        Finding {
            id: id_of(&self.cause),
            kind: self.kind.into(),
            severity: self.severity,
            authority: if self.doubt.is_some() {
                Authority::Advisory
            } else {
                Authority::Deterministic
            },
            title: cut(&self.title, MAX_TITLE),
            screen: self.screen.map(|screen| screen.name.clone()),
            target: self.target.map(|target| cut(&target, MAX_TITLE)),
            url: self
                .screen
                .map(|screen| screen.location.clone())
                .filter(|location| address(location).is_some()),
            detail: cut(&self.detail, MAX_DETAIL) + &doubt,
            step: self.step,
            screen_index: self.screen.map(|screen| screen.index),
            bounds: self.bounds,
            occurrences,
            trigger: None,
            expected: false,
        }
    }
}

/// A cause is told by its first sure sighting, and by one that shows the element if there is any.
fn merge(sightings: Vec<Sighting<'_>>, occasions: &[triggers::Occasion<'_>]) -> Vec<Finding> {
    let mut by_cause: HashMap<String, Vec<Sighting<'_>>> = HashMap::new();
    sightings.into_iter().for_each(|sighting| {
        by_cause
            .entry(sighting.cause.clone())
            .or_default()
            .push(sighting)
    });
    let tell = |sightings: Vec<Sighting<'_>>| {
        let mut steps: Vec<_> = sightings.iter().map(|sighting| sighting.step).collect();
        steps.sort_unstable();
        steps.dedup();
        let first = sightings
            .iter()
            .min_by_key(|sighting| (sighting.doubt.is_some(), sighting.step))?;
        let first_step = first.shown_by.or(first.step);
        let best = sightings
            .into_iter()
            .min_by_key(|it| (it.doubt.is_some(), it.bounds.is_none(), it.step))?;
        let mut finding = best.into_finding(steps.len());
        finding.trigger =
            first_step.and_then(|step| triggers::of_finding(&finding, step, occasions));
        Some(finding)
    };
    let mut findings: Vec<Finding> = by_cause.into_values().filter_map(tell).collect();
    findings.sort_by_key(|it| {
        (
            Reverse(it.severity),
            it.authority != Authority::Deterministic,
            it.step,
            it.id.clone(),
        )
    });
    findings
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub critical: usize,
    pub high: usize,
    pub medium: usize,
    pub low: usize,
    pub total: usize,
}

impl Counts {
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        let mut counts = Self::default();
        for finding in findings {
            counts.total += 1;
            *match finding.severity {
                Severity::Critical => &mut counts.critical,
                Severity::High => &mut counts.high,
                Severity::Medium => &mut counts.medium,
                Severity::Low => &mut counts.low,
            } += 1;
        }
        counts
    }

    pub fn deterministic(findings: &[Finding]) -> Self {
        Self::of(
            findings
                .iter()
                .filter(|finding| finding.authority == Authority::Deterministic),
        )
    }
}
