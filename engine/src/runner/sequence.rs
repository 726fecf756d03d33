//! The one loop over a list of steps, which scripts, replays, shrinking, sessions and Journeys use.
//!
//! The steps run in order up to the first failure. After a failure or an error, only teardown steps
//! still run.

use std::collections::HashMap;
use std::sync::Arc;

use retap_store::{Action, Result, Step, StepNumbers, StepResult, StepStatus};
use tracing::debug;

use super::covers::LOOKAHEAD;
use super::{Expectation, Runner};

/// What to do with the step that is next.
pub enum BeforeStep {
    Perform,
    /// Perform it, and then wait for the screen to be as expected.
    Expect(Arc<dyn Expectation>),
    Skip,
    /// End the sequence before it.
    Stop,
}

/// What to do once a step has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterStep {
    Continue,
    Stop,
}

impl AfterStep {
    pub fn stop_if(condition: bool) -> Self {
        if condition {
            Self::Stop
        } else {
            Self::Continue
        }
    }

    pub fn stop_if_failed(result: &StepResult) -> Self {
        Self::stop_if(result.status == StepStatus::Failed)
    }
}

/// What one kind of sequence adds to the common rules. A bare [`Runner`] adds nothing.
pub trait Supervisor: Send {
    fn runner(&mut self) -> &mut Runner;

    /// Whether each step is reported as progress.
    fn reports_progress(&self) -> bool {
        false
    }

    /// Decides what to do with the step at that position in the list, and may rewrite it.
    fn before(
        &mut self,
        _position: usize,
        _step: &mut Step,
    ) -> impl Future<Output = Result<BeforeStep>> + Send {
        async { Ok(BeforeStep::Perform) }
    }

    /// Decides whether the sequence goes on. By default it stops at a failure.
    fn after(
        &mut self,
        _position: usize,
        result: &StepResult,
    ) -> impl Future<Output = Result<AfterStep>> + Send {
        async { Ok(AfterStep::stop_if_failed(result)) }
    }
}

impl Supervisor for Runner {
    fn runner(&mut self) -> &mut Runner {
        self
    }
}

/// Performs the steps, and returns the result of the last one performed, not counting teardown.
pub async fn perform_sequence(
    supervisor: &mut impl Supervisor,
    steps: &[Step],
) -> Result<Option<StepResult>> {
    supervisor.runner().watch_selectors_of(steps);
    let mut sequence = Sequence {
        supervisor,
        numbers: StepNumbers::default(),
        total: StepNumbers::count(steps),
        last_result: None,
        outcomes: HashMap::new(),
    };
    let mut has_stopped = false;
    let mut first_error = None;
    for (position, step) in steps.iter().enumerate() {
        if has_stopped && !step.teardown {
            continue;
        }
        let later = &steps[position + 1..];
        match sequence.perform(position, step.clone(), later).await {
            Ok(AfterStep::Continue) => {}
            Ok(AfterStep::Stop) => has_stopped = true,
            Err(error) => {
                has_stopped = true;
                if first_error.is_none() {
                    first_error = Some(error);
                }
            }
        }
    }
    match first_error {
        Some(error) => Err(error),
        None => Ok(sequence.last_result),
    }
}

struct Sequence<'a, S> {
    supervisor: &'a mut S,
    numbers: StepNumbers,
    total: usize,
    last_result: Option<StepResult>,
    /// Whether the condition held, for each branch that has been decided.
    outcomes: HashMap<u32, bool>,
}

impl<S: Supervisor> Sequence<'_, S> {
    async fn perform(
        &mut self,
        position: usize,
        mut step: Step,
        later: &[Step],
    ) -> Result<AfterStep> {
        if let Some(guard) = step.only_if.take()
            && self.outcomes.get(&guard.branch) != Some(&guard.holds)
        {
            return Ok(AfterStep::Continue);
        }
        let expected = match self.supervisor.before(position, &mut step).await? {
            BeforeStep::Perform => None,
            BeforeStep::Expect(expected) => Some(expected),
            BeforeStep::Skip => {
                debug!(position, "leaving out a step of the list");
                return Ok(AfterStep::Continue);
            }
            BeforeStep::Stop => return Ok(AfterStep::Stop),
        };
        self.report_progress(&step)?;
        let upcoming = self.upcoming(later);
        let runner = self.supervisor.runner();
        runner.upcoming = upcoming;
        let result = runner.perform_expecting(&step, expected.as_deref()).await?;
        if let Action::If { branch, .. } = step.action
            && let Some(held) = result.held
        {
            self.outcomes.insert(branch, held);
        }
        let then = self.supervisor.after(position, &result).await?;
        if !step.teardown {
            self.last_result = Some(result);
        }
        Ok(then)
    }

    /// Returns the next few actions, without those of a branch that is known not to be taken.
    fn upcoming(&self, later: &[Step]) -> Vec<Action> {
        let may_run = |step: &&Step| {
            step.only_if
                .is_none_or(|guard| self.outcomes.get(&guard.branch) != Some(&!guard.holds))
        };
        let next = later.iter().take(LOOKAHEAD).filter(may_run);
        next.map(|step| step.action.clone()).collect()
    }

    fn report_progress(&mut self, step: &Step) -> Result<()> {
        let Some(number) = self.numbers.assign(step) else {
            return Ok(());
        };
        if self.supervisor.reports_progress() {
            let runner = self.supervisor.runner();
            let action = runner.recorder().redact(step.action.clone())?;
            runner
                .context()
                .progress_at(number, self.total, progress_text(&action));
        }
        Ok(())
    }
}

/// Describes an action without its typed text, since only the field tells whether that is a secret.
fn progress_text(action: &Action) -> String {
    match action {
        Action::Type {
            target: Some(target),
            ..
        } => format!("type into {target}"),
        Action::Type { target: None, .. } => "type".into(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use retap_store::FailureCode;

    use super::*;
    use crate::fake::{FakeApp, FakeProject};

    fn step(action: Action) -> Step {
        Step {
            timeout_ms: Some(20),
            ..action.into()
        }
    }

    fn tap(label: &str) -> Step {
        step(Action::Tap {
            target: label.into(),
        })
    }

    fn launch() -> Step {
        step(Action::Launch { reset: false })
    }

    fn teardown(label: &str) -> Step {
        Step {
            teardown: true,
            ..tap(label)
        }
    }

    fn buttons() -> FakeApp {
        FakeApp::showing("/", "button One\nbutton Two\nbutton Tidy")
    }

    #[tokio::test]
    async fn only_teardown_runs_after_a_failure_and_all_of_it_does() {
        let project = FakeProject::new().unwrap();
        let app = buttons();
        let mut runner = project.runner(&app).await.unwrap();
        let steps = [
            launch(),
            tap("One"),
            tap("Missing"),
            tap("Two"),
            teardown("Missing too"),
            teardown("Tidy"),
        ];
        let last = perform_sequence(&mut runner, &steps)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(app.tapped(), ["One", "Tidy"]);
        assert_eq!(last.index, 2);
        assert_eq!(last.failure.unwrap().code, FailureCode::NotFound);
    }

    #[tokio::test]
    async fn teardown_runs_after_an_error_which_is_then_returned() {
        let project = FakeProject::new().unwrap();
        let app = buttons();
        let mut runner = project.runner(&app).await.unwrap();
        let by_unknown_actor = Step {
            actor: Some("nobody".into()),
            ..tap("One")
        };
        let steps = [launch(), by_unknown_actor, tap("Two"), teardown("Tidy")];
        let error = perform_sequence(&mut runner, &steps).await.unwrap_err();
        assert_eq!(error.code, FailureCode::ActorUnknown);
        assert_eq!(app.tapped(), ["Tidy"]);
    }

    #[tokio::test]
    async fn an_optional_step_that_fails_does_not_stop_the_sequence() {
        let project = FakeProject::new().unwrap();
        let app = buttons();
        let mut runner = project.runner(&app).await.unwrap();
        let optional = Step {
            optional: true,
            ..tap("Missing")
        };
        let steps = [launch(), optional, tap("Two")];
        perform_sequence(&mut runner, &steps).await.unwrap();
        assert_eq!(app.tapped(), ["Two"]);
    }

    #[tokio::test]
    async fn an_actors_screen_is_read_again_after_another_actor_has_acted() {
        let project = FakeProject::new().unwrap();
        let reader = FakeApp::showing("/feed", "h1 Feed");
        let feed = reader.clone();
        let writer = FakeApp::showing("/write", "button Post").on_tap("Post", move |_| {
            feed.show("/feed", "h1 Feed\ntext Private note")
        });
        let mut runner = project.runner(&reader).await.unwrap();
        runner.attach("writer", writer.driver()).await.unwrap();
        let by = |actor: &str, step: Step| Step {
            actor: Some(actor.into()),
            ..step
        };
        let is_absent = step(Action::AssertAbsent {
            target: "Private note".into(),
        });
        let steps = [
            by("main", launch()),
            by("writer", launch()),
            by("writer", tap("Post")),
            by("main", is_absent),
        ];
        let last = perform_sequence(&mut runner, &steps)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(last.status, StepStatus::Failed);
        assert_eq!(last.index, 3);
    }
}
