//! The step that is under way, and how it logs and sends its inputs.

use std::path::PathBuf;
use std::sync::Arc;

use retap_store::{
    Action, Catalogue, EventKind, Failure, FailureCode, Input, ModelAnswer, Recorder, Result, Run,
    Step, Tree,
};
use tokio::time::{Duration, Instant};

use super::surface::SurfaceState;
use super::transients::Transients;
use super::variables::Variables;
use super::waiting::Found;
use super::{Expectation, Halt};
use crate::driver::InputOutcome;
use crate::screen::locate;
use crate::support::Context;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(6);

/// One step that is under way.
pub(super) struct Attempt<'a> {
    pub surface: &'a mut SurfaceState,
    pub variables: &'a mut Variables,
    pub catalogue: &'a Catalogue,
    pub project_dir: PathBuf,
    /// The run that this one repeats, if any.
    pub recording: Option<Arc<Run>>,
    pub step: Step,
    index: usize,
    /// The limit for each wait of the step.
    pub timeout: Duration,
    is_step_logged: bool,
    /// Whether the step may scroll virtual lists to its target. It does so at most once.
    pub may_search_lists: bool,
    /// What was still changing when the latest wait for idle ran out of time.
    pub still_changing: Vec<String>,
    /// The observation on which a condition held, if the screen has changed since.
    pub judged_on: Option<u64>,
    /// The answer that an earlier run got at this `assert_ai` step.
    pub recorded_answer: Option<Result<ModelAnswer, Failure>>,
    /// How the step failed in an earlier run, if a replay cannot perform it.
    pub recorded_failure: Option<Failure>,
    /// Whether the condition of an `If` held.
    pub held: Option<bool>,
    /// The result of the script that the latest input ran.
    pub returned: Option<String>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        surface: &'a mut SurfaceState,
        variables: &'a mut Variables,
        context: &'a Context,
        step: Step,
        index: usize,
    ) -> Self {
        let timeout = step
            .timeout_ms
            .map_or(DEFAULT_TIMEOUT, Duration::from_millis);
        Self {
            surface,
            variables,
            catalogue: &context.catalogue,
            project_dir: context.project().dir.clone(),
            recording: None,
            step,
            index,
            timeout,
            is_step_logged: false,
            may_search_lists: false,
            still_changing: Vec::new(),
            judged_on: None,
            recorded_answer: None,
            recorded_failure: None,
            held: None,
            returned: None,
        }
    }

    pub fn recorder(&self) -> &Recorder {
        &self.surface.feed.recorder
    }

    /// Returns the deadline for a wait that starts now.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Appends the step to the run's log, unless it is there already.
    pub fn log_step_once(&mut self) -> Result<()> {
        if self.is_step_logged {
            return Ok(());
        }
        self.is_step_logged = true;
        self.surface.append(EventKind::Step {
            index: self.index,
            step: Box::new(self.step.clone()),
        })?;
        self.surface.step_count += 1;
        Ok(())
    }

    pub async fn run(&mut self, expected: Option<&dyn Expectation>) -> Result<(), Halt> {
        // A step that types is logged later, once it knows whether its text is a secret.
        if !matches!(self.step.action, Action::Type { .. } | Action::Login { .. }) {
            self.log_step_once()?;
        }
        self.surface.driver.begin_step(&self.step);
        if !may_overtake_timers(&self.step) {
            self.surface.finish_skipped_waits().await?;
        }
        self.search_large_screens();
        self.look_before_blind_input().await?;
        self.act().await?;
        if let Some(failure) = self.recorded_failure.take() {
            return Err(failure.into());
        }
        if self.has_failed_to_settle() {
            let message = format!(
                "the screen did not come to rest; still changing: {}",
                self.still_changing.join(", ")
            );
            return Err(Failure::new(FailureCode::NotIdle, message).into());
        }
        match expected {
            Some(expected) => self.wait_for_expectation(expected).await,
            None => Ok(()),
        }
    }

    /// Reads a device's screen before an input that names no element, so that it cannot land on a lock screen.
    async fn look_before_blind_input(&mut self) -> Result<()> {
        let is_blind = matches!(
            self.step.action,
            Action::TapAt { .. } | Action::Press { .. }
        );
        if is_blind && self.surface.driver.is_device() {
            self.surface.current().await?;
        }
        Ok(())
    }

    /// Says whether the step requires an idle screen and did not get one.
    pub fn has_failed_to_settle(&self) -> bool {
        self.step.must_settle && !self.still_changing.is_empty()
    }

    async fn wait_for_expectation(&mut self, expected: &dyn Expectation) -> Result<(), Halt> {
        if let Some(timeout) = expected.timeout() {
            self.timeout = self.timeout.max(timeout);
        }
        self.wait_until(|tree| {
            // No screen can undo an objection, so the wait ends and the step fails below.
            if expected.immediate_failure().is_some() {
                return Ok(());
            }
            expected.judge(tree)
        })
        .await?;
        match expected.immediate_failure() {
            Some(immediate_failure) => Err(immediate_failure.into()),
            None => Ok(()),
        }
    }

    /// Has the driver look for the step's targets in screens that are too large to read whole.
    fn search_large_screens(&mut self) {
        let sought = locate::sought_by(&self.step.action);
        if sought.is_empty() {
            return;
        }
        let was_searched = |tree: &Tree| sought.iter().all(|item| tree.searched.contains(item));
        if let Some(latest) = &self.surface.latest
            && latest.tree.is_partial()
            && !was_searched(&latest.tree)
        {
            self.surface.latest = None;
        }
        self.surface.driver.seek(sought);
    }

    /// Delivers the input, and waits until the surface is idle.
    pub async fn send(&mut self, input: Input, target: Option<&Found>) -> Result<(), Halt> {
        let starts_loading = matches!(
            input,
            Input::Launch { .. } | Input::Open { .. } | Input::Reload | Input::NewTab { .. }
        );
        self.deliver(input, target).await?;
        if starts_loading {
            let timeout = self.surface.driver.idle_policy().load_timeout;
            self.settle_within(timeout).await
        } else {
            self.settle().await
        }
    }

    /// Logs the intent, acts, and logs the outcome.
    ///
    /// Returns `false` if the input missed its target, in which case the app saw nothing.
    pub async fn deliver(&mut self, input: Input, target: Option<&Found>) -> Result<bool, Halt> {
        self.log_step_once()?;
        if let Input::Open { url } | Input::NewTab { url } = &input {
            self.recorder().secrets().add_fields_of(url);
        }
        let mut revealed = self.with_secrets_revealed(input.clone());
        if let Input::Upload { files, .. } = &mut revealed
            && let Some(folder) = &self.surface.upload_folder
        {
            for file in files {
                *file = folder.join(&file).display().to_string();
            }
        }
        self.surface.append(EventKind::Intent {
            input,
            target: target.map(|found| Box::new(found.to_aimed())),
        })?;
        let before = self.surface.latest.take();
        self.surface.transients = Transients::after(&revealed, before.as_ref());
        self.surface.cover_policy.begin_input(self.step.dialog);
        let acted = self.surface.driver.act(&revealed, self.step.dialog).await;
        self.surface.append(EventKind::Outcome {
            failure: failure_of(&acted),
        })?;
        match acted? {
            InputOutcome::Done => Ok(true),
            InputOutcome::Returned(value) => {
                self.returned = value;
                Ok(true)
            }
            InputOutcome::Missed => Ok(false),
            InputOutcome::Refused(reason) => {
                self.surface.observe().await?;
                Err(Failure::new(FailureCode::ActionFailed, reason).into())
            }
        }
    }

    /// Replaces the placeholders in an input with the secrets that they stand for.
    fn with_secrets_revealed(&self, mut input: Input) -> Input {
        match &mut input {
            Input::Fill { text, .. }
            | Input::Text { text }
            | Input::Open { url: text }
            | Input::NewTab { url: text }
            | Input::SetClipboard { text }
            | Input::Select { option: text, .. } => {
                *text = self.recorder().secrets().reveal(text).into_owned();
            }
            Input::SeekInLists { texts } => {
                let secrets = self.recorder().secrets();
                for text in texts {
                    *text = secrets.reveal(text).into_owned();
                }
            }
            _ => {}
        }
        input
    }

    /// Waits until the surface is idle, for at most the driver's usual timeout.
    pub async fn settle(&mut self) -> Result<(), Halt> {
        let timeout = self.surface.driver.idle_policy().timeout;
        self.settle_within(timeout).await
    }

    async fn settle_within(&mut self, timeout: Duration) -> Result<(), Halt> {
        self.still_changing = self.surface.settle(timeout).await?;
        Ok(())
    }
}

/// Whether a step may begin while a timer is pending that is thought to do nothing. If the timer does something after
/// all, these steps wait for their targets. Any other could pass too early, or leave the page before the timer fires.
fn may_overtake_timers(step: &Step) -> bool {
    let waits_for_target = matches!(
        step.action,
        Action::Tap { .. }
            | Action::DoubleTap { .. }
            | Action::Hover { .. }
            | Action::Type {
                target: Some(_),
                ..
            }
            | Action::Press {
                target: Some(_),
                ..
            }
            | Action::Select { .. }
            | Action::Check { .. }
            | Action::Uncheck { .. }
            | Action::WaitFor { .. }
            | Action::AssertExists { .. }
    );
    waits_for_target && !step.teardown
}

/// Returns the failure that the log holds for an input that was not delivered.
fn failure_of(acted: &Result<InputOutcome>) -> Option<Failure> {
    match acted {
        Ok(InputOutcome::Done | InputOutcome::Returned(_)) => None,
        Ok(InputOutcome::Missed) => Some(Failure::new(
            FailureCode::NotHittable,
            "the target moved away, so nothing was sent",
        )),
        Ok(InputOutcome::Refused(reason)) => Some(Failure::new(FailureCode::ActionFailed, reason)),
        Err(error) => Some(Failure::new(error.code.clone(), &error.message)),
    }
}
