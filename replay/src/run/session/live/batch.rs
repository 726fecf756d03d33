//! Performs the steps of one session command, filling in credentials and refs.

use retap_engine::runner::Runner;
use retap_engine::runner::sequence::{AfterStep, BeforeStep, Supervisor, perform_sequence};
use retap_engine::screen::locate;
use retap_engine::support::Context;
use retap_store::{Action, Error, Failure, FailureCode, Result, Step, StepResult};
use tracing::debug;

use super::{Outcome, Session, acts_on_element};
use crate::run::session::refs;
use crate::run::session::steps::{EMAIL_VARIABLE, PASSWORD_VARIABLE, TARGET_TIMEOUT_MS};

impl Session {
    pub(super) async fn perform(
        &mut self,
        context: &Context,
        mut steps: Vec<Step>,
    ) -> Result<Outcome> {
        for step in &mut steps {
            self.prepare(step)?;
        }
        let mut batch = Batch {
            session: self,
            context,
            steps: &steps,
            outcome: Outcome::default(),
        };
        let performed = perform_sequence(&mut batch, &steps).await;
        let outcome = batch.outcome;
        self.break_on_error(performed)?;
        Ok(outcome)
    }

    fn prepare(&self, step: &mut Step) -> Result<()> {
        if acts_on_element(step) {
            step.timeout_ms.get_or_insert(TARGET_TIMEOUT_MS);
        }
        step.actor = None;
        match &mut step.action {
            Action::Type { text, .. } => self.fill_in_credential(text),
            Action::Login { email, password } => {
                self.fill_in_credential(email)?;
                self.fill_in_credential(password)
            }
            _ => Ok(()),
        }
    }

    /// Replaces a text that is exactly `$TEST_EMAIL` or `$TEST_PASSWORD` with its value.
    fn fill_in_credential(&self, text: &mut String) -> Result<()> {
        if text != EMAIL_VARIABLE && text != PASSWORD_VARIABLE {
            return Ok(());
        }
        let Some(credentials) = &self.credentials else {
            let message = format!("the session has no value for {text}");
            return Err(Error::input(FailureCode::CredentialsMissing, message)
                .hint("give an email and a password, or an actor, to `login` or to `start`"));
        };
        *text = if text == EMAIL_VARIABLE {
            credentials.email.clone()
        } else {
            credentials.password.clone()
        };
        Ok(())
    }

    /// Replaces each ref with a locator for its element on the current screen.
    ///
    /// Returns a failure if a ref is stale or the app has crashed.
    async fn resolve_refs(&mut self, action: &mut Action) -> Result<Option<Failure>> {
        let has_ref = action
            .locators()
            .into_iter()
            .any(|locator| refs::number_in(locator).is_some());
        if !has_ref {
            return Ok(None);
        }
        self.runner.watch_selectors_of([&action.clone().into()]);
        let must_look = action.is_assertion() || self.runner.observation().is_none();
        if must_look && let Some(crash) = self.look().await? {
            return Ok(Some(crash));
        }
        for locator in action.locators_mut() {
            if let Some(number) = refs::number_in(locator) {
                match self.element_of_ref(number) {
                    Ok(element) => *locator = locate::describe(&self.tree, element),
                    Err(stale) => return Ok(Some(stale)),
                }
            }
        }
        Ok(None)
    }
}

/// The steps of one command, while they are performed.
struct Batch<'a> {
    session: &'a mut Session,
    context: &'a Context,
    steps: &'a [Step],
    /// The outcome of the latest step.
    outcome: Outcome,
}

impl Batch<'_> {
    fn conclude(&mut self, position: usize, mut outcome: Outcome) -> AfterStep {
        let action = &self.steps[position].action;
        let has_acted = !action.is_assertion() && outcome.failure.is_none();
        outcome.has_acted = self.outcome.has_acted || has_acted;
        outcome.is_scroll = matches!(action, Action::Swipe { .. });
        let count = self.steps.len();
        if outcome.has_failed() && count > 1 {
            let note = format!("stopped at step {} of {count}", position + 1);
            outcome.notes.push(note);
        }
        self.outcome = outcome;
        AfterStep::stop_if(self.outcome.has_failed())
    }
}

impl Supervisor for Batch<'_> {
    fn runner(&mut self) -> &mut Runner {
        &mut self.session.runner
    }

    async fn before(&mut self, position: usize, step: &mut Step) -> Result<BeforeStep> {
        if self.steps.len() > 1 {
            self.context
                .progress_at(position + 1, self.steps.len(), "performing steps");
        }
        let Some(failure) = self.session.resolve_refs(&mut step.action).await? else {
            return Ok(BeforeStep::Perform);
        };
        debug!(position, code = %failure.code, "a step is not performed because its ref cannot be resolved");
        self.conclude(position, Outcome::failed(failure));
        Ok(BeforeStep::Stop)
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<AfterStep> {
        self.session.update_refs(true);
        Ok(self.conclude(position, Outcome::of(result.clone())))
    }
}
