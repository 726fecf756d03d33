//! Finds the exceptions and crashes that a fault causes.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Action, Finding, Severity};

use super::{Case, Kind, Symptom};
use crate::run::chaos::trace::Phase;

static TIMEOUT: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(?i)timed? ?out|abort"));

/// Returns the first error that the control lacks. Later ones often follow from it.
pub(super) fn new_error(case: &Case<'_>) -> Option<Symptom> {
    let errors = case.fork.errors.iter();
    let new_errors = errors.filter(|error| is_caused_by_fault(case, error));
    let error = new_errors.min_by_key(|error| (error.kind != "crash", error.step))?;
    let step = error.step?;
    let assertion = Action::AssertNoFinding {
        finding: Some(error.kind.clone()),
    };
    if error.kind == "crash" {
        let title = "The tab crashes or hangs".to_owned();
        let symptom = Symptom::new(Kind::Crash, Severity::Critical, step, title, assertion);
        return Some(symptom.with_detail(&error.title));
    }
    let severity = if case.shows_error() {
        Severity::Medium
    } else {
        Severity::High
    };
    let headline = error.title.trim_start_matches("Uncaught ");
    let title = format!("Uncaught {headline}");
    // The step that the detail ends with is one of the fork, which the reader does not know.
    let stack = match error.detail.rsplit_once("\nDuring ") {
        Some((stack, _)) => stack,
        None => &error.detail,
    };
    let mut symptom = Symptom::new(Kind::Exception, severity, step, title, assertion);
    // Without a place in the code or a file's URL, any request could give the same message.
    if error.source.is_some() || stack.contains("://") {
        symptom.fingerprint = Some(stack.to_owned());
    }
    symptom.source.clone_from(&error.source);
    Some(symptom.with_detail(stack))
}

fn is_caused_by_fault(case: &Case<'_>, error: &Finding) -> bool {
    let Some(shown) = error.step.and_then(|step| case.fork.after_step(step)) else {
        return false;
    };
    let is_usual = case.control.errors.iter().any(|usual| usual.id == error.id);
    let is_stranded = case.stranded_at.is_some_and(|step| step <= shown.step);
    // A request that the recording cannot answer runs into the app's timeout, or leaves the next action without data.
    let may_follow_from_recording =
        is_stranded && (shown.phase == Phase::FollowUp || TIMEOUT.is_match(&error.title));
    shown.phase != Phase::Before
        && case.has_counterpart(shown)
        && !is_usual
        && !may_follow_from_recording
}
