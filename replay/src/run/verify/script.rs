//! The steps of a recording, made ready to be performed again.

use std::time::Duration;

use retap_store::{
    Action, Error, EventKind, FailureCode, Purpose, Result, Run, Screen, Step, StepSpan,
    StepStatus, Timeline,
};

use super::earlier_rules;

/// A screen is given at least this long to come, and three times as long as it took to record.
const MIN_SCREEN_TIMEOUT: Duration = Duration::from_secs(6);

pub(super) struct Recorded<'a> {
    pub step: Step,
    /// Whether the replay must show what the recording showed after this step.
    pub is_judged: bool,
    /// How long that may take.
    pub screen_timeout: Duration,
    /// The screen that the step produced, if it was a new one.
    pub screen: Option<&'a Screen>,
    /// It failed in the recording, and that failed the run.
    pub failed: bool,
    passed: bool,
}

impl Recorded<'_> {
    /// Lets a step that passed wait for its target as long as for its screen.
    pub fn extend_timeout(&mut self) {
        if self.passed {
            let timeout_ms = self.screen_timeout.as_millis() as u64;
            self.step.timeout_ms = self.step.timeout_ms.max(Some(timeout_ms));
        }
    }
}

/// An exploration and a session go on after a step that fails.
pub(super) fn tolerates_failures(run: &Run) -> bool {
    matches!(
        run.provenance().purpose,
        Purpose::Explore | Purpose::Session | Purpose::Generation
    )
}

/// One for each step up to the last that ended, so a position here is a step's index in both runs.
pub(super) fn steps(run: &Run) -> Result<Vec<Recorded<'_>>> {
    let timeline = run.timeline();
    let Some(last_ended) = timeline.steps.iter().rposition(has_ended) else {
        let message = format!("run {} has no finished step to verify", run.id());
        return Err(Error::input(FailureCode::RunEmpty, message).hint("record it again"));
    };
    let actors: Vec<_> = run.surfaces().map(|surface| &surface.name).collect();
    let mut steps = Vec::new();
    for span in &timeline.steps[..=last_ended] {
        let mut recorded = prepare(run, &timeline, span)?;
        if actors.len() > 1 {
            recorded.step.actor = actors.get(span.surface as usize).map(|&name| name.clone());
        } else {
            recorded.step.actor = None;
        }
        steps.push(recorded);
    }
    Ok(steps)
}

fn has_ended(span: &StepSpan<'_>) -> bool {
    span.result.is_some() && !failed_with(span, FailureCode::OutOfTime)
}

fn failed_with(span: &StepSpan<'_>, code: FailureCode) -> bool {
    let failure = span.result.and_then(|result| result.failure.as_ref());
    failure.is_some_and(|failure| failure.code == code)
}

fn prepare<'a>(run: &Run, timeline: &Timeline<'a>, span: &StepSpan<'a>) -> Result<Recorded<'a>> {
    // A session goes on after a step that was cancelled, which has no result.
    let status = span
        .result
        .map_or(StepStatus::Skipped, |result| result.status);
    let passed = status == StepStatus::Passed;
    let failed = status == StepStatus::Failed && !tolerates_failures(run);
    let mut step = span.step.clone();
    if passed {
        step.optional = false;
        step.action = earlier_rules::as_it_went(run, span)?;
    } else if !failed && !failed_with(span, FailureCode::ModelUnconfigured) {
        step.optional = true;
        // It did nothing then, so it must do nothing now.
        let mut events = span.events.iter();
        if !events.any(|event| matches!(event.kind, EventKind::Intent { .. })) {
            step.action = Action::Settle;
        }
    }
    let took = Duration::from_millis(span.ended_ms.saturating_sub(span.started_ms));
    let has_observation = span
        .result
        .is_some_and(|result| result.observation.is_some());
    let is_own = |screen: &&Screen| {
        let mut events = span.events.iter();
        events
            .any(|event| matches!(&event.kind, EventKind::Screen(own) if own.index == screen.index))
    };
    let mut recorded = Recorded {
        step,
        is_judged: has_observation && !failed && !failed_with(span, FailureCode::Crashed),
        screen_timeout: MIN_SCREEN_TIMEOUT.max(took.saturating_mul(3)),
        screen: timeline.screen_after(span).filter(is_own),
        failed,
        passed,
    };
    // A script's own timeout is part of what it checks. An exploration's only keeps it moving.
    if tolerates_failures(run) || span.step.optional {
        recorded.extend_timeout();
    }
    Ok(recorded)
}
