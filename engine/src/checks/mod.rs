//! Derives findings from a log and nothing else.
//!
//! Each check reads the `log` and returns sightings:
//!
//! - of what happened: `signals`, `console`, `network`, `links` and `unanswered`;
//! - of what a screen shows: `flaws`, `screens`, `texts` and `unnamed`;
//! - of what came of an action: `controls`, `panels`, `dialogs`, `blocked` and `forms`. `taps` judges the effect of
//!   each tap, and `working` compares that with a baseline.
//!
//! `held_back` removes the sightings that retap itself caused. `sighting` merges the sightings of one cause into a
//! finding, whose id is the hash of that cause and so the same in every run. `triggers` records which action showed a
//! finding, `recheck` tells whether a later run repeated that action, and `aliases` matches the ids of earlier releases.
//! `exceptions` identifies an exception by its place in the source, and `record_pages` a fault by its kind of page.
//! `stale_records` removes what the run brought on by renaming a record.

mod aliases;
mod blocked;
mod console;
mod controls;
mod dialogs;
mod exceptions;
mod finding_types;
mod flaws;
mod forms;
mod held_back;
mod links;
mod log;
mod network;
mod panels;
pub mod recheck;
mod record_pages;
pub mod screens;
mod sighting;
mod signals;
mod stale_records;
mod taps;
mod texts;
mod triggers;
mod unanswered;
mod unnamed;
mod working;

use retap_store::{
    Action, Authority, EventKind, Failure, FailureCode, Finding, Result, Run, Severity,
    WorkingControl,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::aliases::has_same_cause;
pub use self::finding_types::finding_type_names;
use self::log::Log;
use self::sighting::{Sighting, finding_id};
pub use self::unanswered::{MIN_UNANSWERED_MS, awaited_requests};
pub use self::working::working_controls;

/// The version of the checks. Raise it whenever a change could alter the findings of an existing log.
pub const RULES_VERSION: u32 = 5;

/// Returns one finding for each cause, most severe first.
pub fn findings(run: &Run) -> Result<Vec<Finding>> {
    findings_against(run, &[])
}

/// Like [`findings`], but a control that does nothing is a sure fault if `baseline` says that it worked.
pub fn findings_against(run: &Run, baseline: &[WorkingControl]) -> Result<Vec<Finding>> {
    // A fork is judged by comparison with another run, so its log holds the result.
    if let Some(fork) = run.fork() {
        return Ok(fork.findings.clone());
    }
    let log = Log::of(run);
    let mut sightings = signals::check(&log);
    sightings.extend(network::check(&log));
    links::check(&log, &mut sightings)?;
    network::drop_named_by_exceptions(&mut sightings);
    // A script may test an error page on purpose, so screens are judged only if retap was asked to look for faults.
    if looks_for_faults(run) {
        sightings.extend(network::check_refusals(&log));
        sightings.extend(unanswered::check(&log)?);
        sightings.extend(flaws::check(&log));
        screens::check(&log, &mut sightings)?;
        panels::check(&log, &mut sightings)?;
        console::check(&log, &mut sightings);
        sightings.extend(texts::check(&log)?);
        sightings.extend(unnamed::check(&log)?);
        sightings.extend(blocked::check(&log)?);
        sightings.extend(dialogs::check(&log)?);
        sightings.extend(forms::check(&log)?);
        controls::check(&log, baseline, &mut sightings)?;
        stale_records::drop_consequences(&log, &mut sightings);
        record_pages::merge(&log, &mut sightings)?;
    }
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
        Some(wanted) => finding.has_id(wanted) || finding.kind == wanted,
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
        Some(id) => links::causes(url)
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
