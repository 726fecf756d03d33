//! Performs one step on its surface, and records the step's screen and result.

use std::mem;

use retap_store::{
    Action, Error, EventKind, Failure, FailureCode, Purpose, Result, Step, StepResult, StepStatus,
};
use tokio::time::Instant;
use tracing::{Instrument, debug};

use super::attempt::Attempt;
use super::capture::CaptureOptions;
use super::halt::{Halt, within_deadline};
use super::{Expectation, Runner, diagnostics, model};

/// How a step's action ended, before its screen is captured.
struct ActionOutcome {
    failure: Option<Failure>,
    /// The observation on which the step was judged.
    observation: Option<u64>,
    still_changing: Vec<String>,
    held: Option<bool>,
}

impl Runner {
    /// Starts the app on the surface that was used last.
    pub async fn launch(&mut self) -> Result<StepResult> {
        self.perform(&Action::Launch { reset: false }.into()).await
    }

    /// Performs a step. A step that fails is a result; an error means that the run cannot go on.
    pub async fn perform(&mut self, step: &Step) -> Result<StepResult> {
        self.perform_expecting(step, None).await
    }

    /// Performs a step, and then waits for the screen to be as expected.
    pub async fn perform_expecting(
        &mut self,
        step: &Step,
        expected: Option<&dyn Expectation>,
    ) -> Result<StepResult> {
        let index = self.next_step_index();
        let span = diagnostics::step_span(index, &step.action);
        let started_at = Instant::now();
        let cancel = self.context.cancel.clone();
        let outcome = cancel
            .run_until_cancelled(self.execute(step, index, expected))
            .instrument(span.clone())
            .await
            .unwrap_or_else(|| Err(Error::interrupted()));
        span.in_scope(|| diagnostics::log_step_end(&outcome, started_at.elapsed()));
        outcome
    }

    fn next_step_index(&self) -> usize {
        let new_steps: usize = self.surfaces.iter().map(|surface| surface.step_count).sum();
        self.earlier_steps + new_steps
    }

    async fn execute(
        &mut self,
        step: &Step,
        index: usize,
        expected: Option<&dyn Expectation>,
    ) -> Result<StepResult> {
        debug!("started");
        if let Some(actor) = &step.actor {
            self.switch_to(actor).await?;
        }
        let outcome = self.run_action(step, index, expected).await?;

        let surface = &mut self.surfaces[self.active];
        let options = CaptureOptions {
            is_stable: outcome.still_changing.is_empty(),
            always_screenshot: !step.action.is_assertion() || outcome.failure.is_some(),
            expected,
        };
        let capturing = surface.capture(&mut self.screen_count, options);
        let captured = within_deadline(self.deadline, capturing).await;
        let capture_failure = match Halt::separate(captured)? {
            Ok(screenshot_failure) => screenshot_failure,
            Err(crash) => Some(crash),
        };

        let failure = outcome.failure.or(capture_failure);
        // An optional step may miss its target, but a screen that cannot be read does not show that it did.
        let status =
            if self.purpose != Purpose::Explore && failure.as_ref().is_some_and(is_unreadable) {
                StepStatus::Failed
            } else {
                status_of(step, failure.as_ref())
            };
        if status == StepStatus::Failed {
            self.has_failed = true;
        }
        let result = self.recorder.redact(StepResult {
            index,
            status,
            failure,
            observation: outcome.observation,
            screen: surface.screen.as_ref().map(|screen| screen.index),
            still_changing: outcome.still_changing,
            held: outcome.held,
        })?;
        surface.append(EventKind::Result(result.clone()))?;
        self.recorder.redact_earlier_if_due()?;
        Ok(result)
    }

    /// Makes the actor's surface the active one.
    async fn switch_to(&mut self, actor: &str) -> Result<()> {
        let position = self
            .surfaces
            .iter()
            .position(|surface| surface.actor == actor);
        let Some(position) = position else {
            let message = format!("the run has no actor named {actor:?}");
            let error = Error::input(FailureCode::ActorUnknown, message);
            return Err(error.hint("declare it under `actors`"));
        };
        // What one actor did may have changed another's screen.
        if position != self.active {
            self.surfaces[self.active].finish_skipped_waits().await?;
            self.surfaces[position].latest = None;
        }
        self.active = position;
        Ok(())
    }

    async fn run_action(
        &mut self,
        step: &Step,
        index: usize,
        expected: Option<&dyn Expectation>,
    ) -> Result<ActionOutcome> {
        let surface = &mut self.surfaces[self.active];
        let (step, missing_variable) = match self.variables.fill_in(step, &surface.feed)? {
            Ok(filled) => (filled, None),
            Err(failure) => (step.clone(), Some(failure)),
        };
        surface.cached_screenshot = None;
        surface.watch_selectors(&step.action);
        if !step.action.is_assertion() {
            surface.last_action_seq = self.recorder.length();
        }

        let redacted_step = self.recorder.redact(step)?;
        let upcoming = mem::take(&mut self.upcoming);
        surface.cover_policy.begin_step(&redacted_step, upcoming);
        let mut attempt = Attempt::new(
            surface,
            &mut self.variables,
            &self.context,
            redacted_step,
            index,
        );
        attempt.recording = self.recording.clone();
        // The explorer names only elements that it has seen, and a miss must not take it long.
        attempt.may_search_lists = self.purpose != Purpose::Explore;
        if let Some(answers) = &mut self.recorded_answers {
            let answer = answers.remove(&index);
            attempt.recorded_answer = Some(answer.unwrap_or_else(|| Err(model::unconfigured())));
        }

        attempt.recorded_failure = self.recorded_failures.remove(&index);
        let outcome = match missing_variable {
            Some(failure) => Err(failure.into()),
            None => within_deadline(self.deadline, attempt.run(expected)).await,
        };
        // A step that stopped before its first input may not be in the log yet.
        attempt.log_step_once()?;
        let latest = attempt.surface.latest.as_ref();
        let latest_seq = latest.map(|observation| observation.seq);
        Ok(ActionOutcome {
            failure: Halt::separate(outcome)?.err(),
            observation: attempt.judged_on.or(latest_seq),
            still_changing: attempt.still_changing,
            held: attempt.held,
        })
    }
}

/// Whether a step failed because the screen could not be read.
pub fn is_unreadable(failure: &Failure) -> bool {
    matches!(
        failure.code,
        FailureCode::SnapshotFailed | FailureCode::SnapshotInvalid
    )
}

fn status_of(step: &Step, failure: Option<&Failure>) -> StepStatus {
    let Some(failure) = failure else {
        return StepStatus::Passed;
    };
    let has_no_model = failure.code == FailureCode::ModelUnconfigured;
    let may_fail = step.optional && failure.code != FailureCode::Diverged;
    if has_no_model || may_fail {
        StepStatus::Skipped
    } else {
        StepStatus::Failed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_optional_step_is_skipped_unless_a_replay_diverged_in_it() {
        let step = Step {
            optional: true,
            ..Action::Back.into()
        };
        let status_after = |code| status_of(&step, Some(&Failure::new(code, "")));
        assert_eq!(status_after(FailureCode::NotFound), StepStatus::Skipped);
        assert_eq!(status_after(FailureCode::Diverged), StepStatus::Failed);
    }

    #[test]
    fn a_required_step_is_skipped_only_for_want_of_a_model() {
        let step = Step::from(Action::Back);
        let status_after = |code| status_of(&step, Some(&Failure::new(code, "")));
        assert_eq!(status_after(FailureCode::NotFound), StepStatus::Failed);
        assert_eq!(
            status_after(FailureCode::ModelUnconfigured),
            StepStatus::Skipped
        );
    }
}
