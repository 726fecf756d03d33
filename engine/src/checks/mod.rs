//! Derives findings from a log and nothing else.
//!
//! Each check (`signals`, `flaws`, `screens`, `controls` and `network`) reads the `log` and returns sightings.
//! `held_back` removes those that retap itself caused. `sighting` merges the sightings of one cause into a finding,
//! whose id is the hash of that cause and so the same in every run. `triggers` records which action showed a finding,
//! and `recheck` tells whether a later run repeated that action.

mod controls;
mod finding_types;
mod flaws;
mod held_back;
mod log;
mod network;
pub mod recheck;
pub mod screens;
mod sighting;
mod signals;
mod triggers;

use retap_store::{
    Action, Authority, EventKind, Failure, FailureCode, Finding, Result, Run, Severity,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::finding_types::finding_type_names;
use self::log::Log;
use self::sighting::{Sighting, finding_id};

/// The version of the checks. Raise it whenever a change could alter the findings of an existing log.
pub const RULES_VERSION: u32 = 2;

/// Returns one finding for each cause, most severe first.
pub fn findings(run: &Run) -> Result<Vec<Finding>> {
    let log = Log::of(run);
    let mut sightings = signals::check(&log);
    // A script may test an error page on purpose, so screens are judged only if retap was asked to look for faults.
    if looks_for_faults(run) {
        sightings.extend(flaws::check(&log));
        sightings.extend(screens::check(&log)?);
        controls::check(&log, &mut sightings)?;
    }
    sightings.extend(network::check(&log)?);
    held_back::drop_consequences(&log, &mut sightings);
    let actions = triggers::performed_actions(&log.timeline);
    let mut findings = sighting::merge(sightings, &actions);
    let steps = log.timeline.steps.iter();
    for expected in steps.flat_map(|span| &span.step.expected_findings) {
        for finding in &mut findings {
            finding.expected |= expected.matches(finding);
        }
    }
    Ok(findings)
}

/// Whether a finding is an uncaught exception, a crash or a server error. These fail a script even without an
/// assertion.
pub fn fails_a_script(finding: &Finding) -> bool {
    match finding.kind.as_str() {
        "crash" | "js_exception" => true,
        "network_error" | "broken_link" => finding.severity >= Severity::High,
        _ => false,
    }
}

fn looks_for_faults(run: &Run) -> bool {
    run.events().iter().any(|event| match &event.kind {
        EventKind::Step { step, .. } => matches!(step.action, Action::AssertNoFinding { .. }),
        EventKind::Exploring(_) => true,
        _ => false,
    })
}

/// Judges `assert_no_finding` on the findings up to and including the step with the given index.
///
/// `wanted` is an id or a type. Without it, any deterministic finding that is not expected fails the step.
pub fn judge_absence(
    wanted: Option<&str>,
    findings: &[Finding],
    step: usize,
) -> Result<(), Failure> {
    let is_wanted = |finding: &&Finding| match wanted {
        Some(wanted) => finding.id == wanted || finding.kind == wanted,
        None => {
            finding.authority == Authority::Deterministic
                && finding.kind != signals::ASSERTION_FAILED
                && !finding.expected
        }
    };
    let mut so_far = findings.iter().filter(|finding| finding.step <= Some(step));
    match so_far.find(is_wanted) {
        Some(found) => Err(Failure::new(
            FailureCode::AssertionFailed,
            format!("the run shows {}: {}", found.kind, found.title),
        )),
        None => Ok(()),
    }
}

/// Whether requesting this link could give the finding that `wanted` names by id or type.
pub(crate) fn may_concern_link(wanted: Option<&str>, url: &Url) -> bool {
    match wanted {
        None | Some("broken_link") => true,
        Some(id) => network::link_causes(url)
            .iter()
            .any(|cause| finding_id(cause) == id),
    }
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
            match finding.severity {
                Severity::Critical => counts.critical += 1,
                Severity::High => counts.high += 1,
                Severity::Medium => counts.medium += 1,
                Severity::Low => counts.low += 1,
            }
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
