//! How the replay of a captured run differs from that of others.
//!
//! Its client did not wait for the page to be idle, so some of its screens are ones at which no replay can stop.

use retap_store::{Action, ClientEvent, EventKind, FailureCode, Purpose, Run, StepSpan};

use super::Verification;
use super::script::RecordedStep;

pub(super) fn is_captured(run: &Run) -> bool {
    run.provenance().purpose == Purpose::Capture
}

/// What the run's test did that a replay cannot do.
pub(crate) fn unrepeatable(run: &Run) -> Vec<String> {
    let events = run.events().iter();
    let reasons = events.filter_map(|event| match &event.kind {
        EventKind::Client(ClientEvent::Unrepeatable { reason }) => Some(reason.clone()),
        _ => None,
    });
    reasons.collect()
}

/// Whether the step stands for a failure that only the test's own code can judge.
pub(super) fn has_foreign_failure(span: &StepSpan<'_>) -> bool {
    let failure = span.result.and_then(|result| result.failure.as_ref());
    span.step.action == Action::Settle
        && failure.is_some_and(|failure| failure.code == FailureCode::TestFailed)
}

/// An offline replay stops where the recording did, unless the page was still drawing.
pub(super) fn adapt_for_offline(run: &Run, steps: &mut [RecordedStep<'_>]) {
    if !is_captured(run) {
        return;
    }
    for (recorded, span) in steps.iter_mut().zip(&run.timeline().steps) {
        if was_drawing(span) {
            leave_unjudged(recorded);
        }
        // The page has had all that it had while the client waited, so a wait could only add what came too late.
        if recorded.failed {
            recorded.step.timeout_ms = Some(0);
        }
    }
}

/// A live replay cannot hold back the responses and timers that the client did not wait for either.
pub(super) fn adapt_for_live(run: &Run, steps: &mut [RecordedStep<'_>]) {
    if !is_captured(run) {
        return;
    }
    for (recorded, span) in steps.iter_mut().zip(&run.timeline().steps) {
        let mut events = span.events.iter();
        let was_waiting = events
            .any(|event| matches!(&event.kind, EventKind::Idle(sample) if !sample.busy.is_empty()));
        if was_drawing(span) || was_waiting {
            leave_unjudged(recorded);
        }
    }
}

fn was_drawing(span: &StepSpan<'_>) -> bool {
    span.result
        .is_some_and(|result| !result.still_changing.is_empty())
}

fn leave_unjudged(recorded: &mut RecordedStep<'_>) {
    recorded.is_judged = false;
    recorded.screen = None;
}

/// Adds to a divergence what the test did that a replay cannot.
pub(super) fn explain(run: &Run, mut verification: Verification) -> Verification {
    let reasons = unrepeatable(run);
    if let Some(primary) = &mut verification.verdict.primary_failure
        && verification.reproduced != Some(true)
        && !reasons.is_empty()
    {
        let reasons = reasons.join(", and ");
        primary.failure.message += &format!("; the replay may differ because {reasons}");
    }
    verification
}
