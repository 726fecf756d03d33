//! Prepares the steps of a recording to be performed again.

use std::time::Duration;

use retap_store::{
    Action, Error, EventKind, FailureCode, Purpose, Result, Run, Screen, Step, StepSpan,
    StepStatus, Timeline,
};

use super::earlier_rules;

/// The least time that a screen gets to appear. It also gets three times as long as it took when
/// recorded.
const MIN_SCREEN_TIMEOUT: Duration = Duration::from_secs(6);

/// A step to replay, with what the recording says about it.
pub(super) struct RecordedStep<'a> {
    pub step: Step,
    /// Whether the replay must show what the recording showed after this step.
    pub is_judged: bool,
    /// How long the replay waits for that screen.
    pub screen_timeout: Duration,
    /// The screen that the step produced, if it was a new one.
    pub screen: Option<&'a Screen>,
    /// Whether the step failed in the recording and made the run fail.
    pub failed: bool,
    passed: bool,
}

impl RecordedStep<'_> {
    /// Has the step use the values that the replay reads, in place of those that the recording read.
    pub fn use_fresh_values(&mut self) {
        let Some(mut template) = self.step.template.take() else {
            return;
        };
        if let (
            Action::If { required, .. },
            Action::If {
                required: recorded, ..
            },
        ) = (&mut *template, &self.step.action)
        {
            *required = *recorded;
        }
        self.step.action = *template;
    }

    /// Lets a step that passed wait for its target as long as for its screen.
    pub fn extend_timeout(&mut self) {
        if self.passed {
            let timeout_ms = self.screen_timeout.as_millis() as u64;
            self.step.timeout_ms = self.step.timeout_ms.max(Some(timeout_ms));
        }
    }
}

/// Whether the run continued after failed steps, as an exploration or a session does.
pub(super) fn tolerates_failures(run: &Run) -> bool {
    matches!(
        run.provenance().purpose,
        Purpose::Explore | Purpose::Session | Purpose::Generation
    )
}

/// Returns every step up to the last that ended, so a position is the step's index in both runs.
pub(super) fn steps(run: &Run) -> Result<Vec<RecordedStep<'_>>> {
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

fn prepare<'a>(
    run: &Run,
    timeline: &Timeline<'a>,
    span: &StepSpan<'a>,
) -> Result<RecordedStep<'a>> {
    // A session continues after a cancelled step, which has no result.
    let status = span
        .result
        .map_or(StepStatus::Skipped, |result| result.status);
    let passed = status == StepStatus::Passed;
    let failed = status == StepStatus::Failed && !tolerates_failures(run);
    let mut step = span.step.clone();
    if passed {
        step.optional = false;
        step.action = earlier_rules::equivalent_action(run, span)?;
        // The steps that follow are those of the branch that the recording took.
        if let Action::If { required, .. } = &mut step.action {
            *required = span.result.and_then(|result| result.held);
        }
    } else if !failed && !failed_with(span, FailureCode::ModelUnconfigured) {
        step.optional = true;
        // A step that sent no input in the recording must send none in the replay.
        let mut events = span.events.iter();
        if !events.any(|event| matches!(event.kind, EventKind::Intent { .. })) {
            step.action = Action::Settle;
            step.template = None;
        }
    }
    let took = Duration::from_millis(span.ended_ms.saturating_sub(span.started_ms));
    let has_observation = span
        .result
        .is_some_and(|result| result.observation.is_some());
    let is_from_this_step = |screen: &&Screen| {
        let mut events = span.events.iter();
        events
            .any(|event| matches!(&event.kind, EventKind::Screen(own) if own.index == screen.index))
    };
    let mut recorded = RecordedStep {
        step,
        is_judged: has_observation && !failed && !failed_with(span, FailureCode::Crashed),
        screen_timeout: MIN_SCREEN_TIMEOUT.max(took.saturating_mul(3)),
        screen: timeline.screen_after(span).filter(is_from_this_step),
        failed,
        passed,
    };
    // A script's timeout is part of what it checks, but an exploration's timeout only saves time.
    if tolerates_failures(run) || span.step.optional {
        recorded.extend_timeout();
    }
    Ok(recorded)
}
