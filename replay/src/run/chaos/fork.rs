//! Performs one fork: the recorded steps up to its fault, and then what shows how the app copes.

use std::sync::Arc;

use retap_engine::platform::web::{Browser, Cue, ForkOptions, Isolation, Playback};
use retap_engine::runner::Runner;
use retap_engine::runner::sequence::{AfterStep, BeforeStep, Supervisor, perform_sequence};
use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::support::Context;
use retap_store::{
    Action, Catalogue, EventKind, FaultKind, Input, Result, Run, Scratch, Signal, Step, StepResult,
    files,
};

use super::plan::Trial;
use super::recording::Recording;
use super::trace::{Phase, Shown, Trace};
use crate::run::verify;

/// How much of the page's time passes after a fault. It is longer than the usual timeouts of 30 and 60 seconds.
pub(super) const WAIT_MS: u64 = 65_000;
/// How long a step waits for something that the fault may have made impossible.
const SHORT_TIMEOUT_MS: u64 = 2000;
/// A fork goes on until this many actions other than typing are done, to show what the app does with what it lacks.
const FOLLOW_UP_ACTIONS: usize = 2;
const MAX_FOLLOW_UPS: usize = 8;

/// What all the forks of one command share.
#[derive(Clone)]
pub(super) struct Host {
    pub context: Context,
    pub browser: Arc<Browser>,
    pub watch: bool,
}

/// A fork that is under way. It must be ended with [`Fork::discard`] or [`Fork::seal`].
pub(super) struct Fork {
    runner: Runner,
    recording: Arc<Recording>,
    /// One for each surface.
    playbacks: Vec<Arc<Playback>>,
    /// Holds the fork's log.
    scratch: Scratch,
    phase: Phase,
    interaction: usize,
    screens: Vec<Shown>,
    /// Why a step failed that passed in the recording.
    failure: Option<String>,
}

impl Fork {
    /// Opens a fork with the trial's fault.
    pub async fn faulted(host: &Host, trial: &Trial, takes_screenshots: bool) -> Result<Self> {
        Self::start(host, &trial.recording, Some(trial), takes_screenshots).await
    }

    /// Opens a fork without a fault.
    pub async fn control(host: &Host, recording: &Arc<Recording>) -> Result<Self> {
        Self::start(host, recording, None, false).await
    }

    async fn start(
        host: &Host,
        recording: &Arc<Recording>,
        trial: Option<&Trial>,
        takes_screenshots: bool,
    ) -> Result<Self> {
        let run = &recording.run;
        let mut playbacks = Vec::new();
        for (id, surface) in (0..).zip(run.surfaces()) {
            let mut options = ForkOptions {
                fault: None,
                takes_screenshots,
            };
            if let Some(trial) = trial
                && trial.fault.surface == id
            {
                options.fault = Some(trial.injected.clone());
            }
            let playback = Playback::new(Arc::clone(run), id, surface.clone(), None);
            playbacks.push(Arc::new(playback.into_fork(options)));
        }
        let scratch = host.context.catalogue.scratch()?;
        let context = Context {
            catalogue: Catalogue::at(scratch.path().to_owned(), host.context.project().clone()),
            ..host.context.clone()
        };
        // A finding is confirmed in a context that no other fork has used.
        let isolation = if takes_screenshots {
            Isolation::Fresh
        } else {
            Isolation::Warm
        };
        let isolation = isolation.unless_watched(host.watch);
        let mut runner =
            verify::start_replay(&context, &host.browser, run, &playbacks, isolation).await?;
        runner.watch_selectors_of(recording.steps.iter().map(|step| &step.step));
        Ok(Self {
            runner,
            recording: Arc::clone(recording),
            playbacks,
            scratch,
            phase: Phase::Before,
            interaction: 0,
            screens: Vec::new(),
            failure: None,
        })
    }

    /// Brings on the trial's fault and watches its effect. The inner error says why the fault could not be tried.
    pub async fn try_fault(&mut self, trial: &Trial) -> Result<Result<Trace, String>> {
        let kind = trial.fault.kind;
        let playback = Arc::clone(&self.playbacks[trial.fault.surface as usize]);
        if kind == FaultKind::SocketDrop {
            self.drop_channel(trial).await?;
        } else {
            // A response that was logged between two steps is delivered at the start of the second.
            let last = (trial.answered_in + 1).min(self.recording.interactions.len() - 1);
            self.perform_until(trial.sent_in, last, || playback.has_struck())
                .await?;
        }
        if !playback.has_struck() {
            let reason = self.failure.take();
            return Ok(Err(
                reason.unwrap_or_else(|| "the replay did not make the request".into())
            ));
        }
        if kind == FaultKind::Late
            && let Some(next) = self.recording.next_in_page(self.interaction)
            && self.is_possible(next)
        {
            self.perform_interaction(next).await?;
        }
        if kind == FaultKind::DoubleSubmit {
            self.submit_again(trial).await?;
        }
        if [FaultKind::Swap, FaultKind::Late, FaultKind::DoubleSubmit].contains(&kind) {
            self.phase = Phase::Released;
            self.cue(trial, Cue::Release, "the response arrives")
                .await?;
        }
        let through = self.interaction;
        self.wait(trial).await?;
        // One way of failing is enough to show what the app does without the data.
        let goes_on = match kind {
            FaultKind::ServerError => !trial.is_write,
            FaultKind::EmptyList | FaultKind::MissingScript | FaultKind::SocketDrop => true,
            _ => false,
        };
        if goes_on && !self.has_thrown()? {
            self.follow_up().await?;
        }
        self.trace(through).map(Ok)
    }

    /// Drops the channel before the action that sends a message on it, or else once it is open.
    async fn drop_channel(&mut self, trial: &Trial) -> Result<()> {
        let last = trial.sent_in.saturating_sub(usize::from(trial.is_write));
        self.perform_until(trial.sent_in, last, || false).await?;
        if self.failure.is_some() {
            return Ok(());
        }
        self.phase = Phase::Faulted;
        self.cue(trial, Cue::DropChannel, "the connection drops")
            .await?;
        if trial.is_write && self.is_possible(trial.sent_in) {
            self.perform_interaction(trial.sent_in).await?;
        }
        Ok(())
    }

    /// Does without a fault what a fork of the trial did, which acted up to the interaction `through`.
    pub async fn repeat_unfaulted(
        &mut self,
        trial: &Trial,
        through: usize,
    ) -> Result<Result<Trace, String>> {
        self.perform_until(trial.sent_in, through, || false).await?;
        if let Some(reason) = self.failure.take() {
            return Ok(Err(reason));
        }
        self.wait(trial).await?;
        self.follow_up().await?;
        self.trace(through).map(Ok)
    }

    /// Performs the interactions up to `last`, unless one fails or `is_done` holds. The fault belongs to `faulted`.
    async fn perform_until(
        &mut self,
        faulted: usize,
        last: usize,
        is_done: impl Fn() -> bool,
    ) -> Result<()> {
        for interaction in 0..=last {
            if interaction >= faulted {
                self.phase = Phase::Faulted;
            }
            self.perform_interaction(interaction).await?;
            if self.failure.is_some() || (interaction >= faulted && is_done()) {
                break;
            }
        }
        Ok(())
    }

    async fn perform_interaction(&mut self, interaction: usize) -> Result<()> {
        self.interaction = interaction;
        let recording = Arc::clone(&self.recording);
        let recorded = &recording.steps[recording.interactions[interaction].steps.clone()];
        let steps: Vec<Step> = recorded.iter().map(|step| step.step.clone()).collect();
        perform_sequence(self, &steps).await?;
        match self
            .playbacks
            .iter()
            .find_map(|playback| playback.take_error())
        {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Whether the screen has the enabled control that an interaction acts on.
    fn is_possible(&self, interaction: usize) -> bool {
        let Some(observation) = self.runner.observation() else {
            return false;
        };
        let tree = &observation.tree;
        let action = &self.recording.acting_step(interaction).action;
        let Some(&target) = action.locators().first() else {
            return self.failure.is_none();
        };
        let found = locate::resolve(target, tree, IntendedUse::of(action));
        self.failure.is_none() && found.is_some_and(|index| tree.elements[index].enabled)
    }

    /// Taps the same point again, as a double tap does, or presses the same key again.
    async fn submit_again(&mut self, trial: &Trial) -> Result<()> {
        let events = self.runner.recorder().events_since(0)?;
        let action = events.iter().rev().find_map(|event| match &event.kind {
            EventKind::Intent {
                input: Input::Tap { point },
                ..
            } => Some(Action::TapAt { point: *point }),
            EventKind::Intent {
                input: Input::Key { key, .. },
                ..
            } => Some(Action::Press {
                key: key.clone(),
                target: None,
                times: 1,
            }),
            _ => None,
        });
        match action {
            Some(action) => self.perform_extra(trial, action, "the second submit").await,
            None => Ok(()),
        }
    }

    async fn wait(&mut self, trial: &Trial) -> Result<()> {
        self.phase = Phase::Waited;
        let purpose = format!("{} seconds pass", WAIT_MS / 1000);
        self.cue(trial, Cue::PassTime(WAIT_MS), &purpose).await
    }

    async fn cue(&mut self, trial: &Trial, cue: Cue, purpose: &str) -> Result<()> {
        self.playbacks[trial.fault.surface as usize].cue(cue);
        self.perform_extra(trial, Action::Settle, purpose).await
    }

    /// Performs a step that the recording does not have, on the fault's surface.
    async fn perform_extra(&mut self, trial: &Trial, action: Action, purpose: &str) -> Result<()> {
        let step = Step {
            optional: true,
            actor: self.recording.acting_step(trial.sent_in).actor.clone(),
            source: Some(purpose.to_owned()),
            ..action.into()
        };
        let result = self.runner.perform(&step).await?;
        self.note_screen(&result);
        Ok(())
    }

    fn has_thrown(&self) -> Result<bool> {
        let events = self.runner.recorder().events_since(0)?;
        let mut after_strike = events.iter().skip_while(|event| {
            !matches!(event.kind, EventKind::Signal(Signal::FaultStruck { .. }))
        });
        Ok(after_strike
            .any(|event| matches!(event.kind, EventKind::Signal(Signal::Exception { .. }))))
    }

    /// Takes the next few recorded actions, for as long as the screen allows them.
    async fn follow_up(&mut self) -> Result<()> {
        self.phase = Phase::FollowUp;
        let mut actions = 0;
        for _ in 0..MAX_FOLLOW_UPS {
            let Some(next) = self.recording.next_in_page(self.interaction) else {
                break;
            };
            if !self.is_possible(next) {
                break;
            }
            self.perform_interaction(next).await?;
            if !matches!(self.recording.acting_step(next).action, Action::Type { .. }) {
                actions += 1;
            }
            if actions == FOLLOW_UP_ACTIONS || self.recording.interactions[next].loads_page {
                break;
            }
        }
        Ok(())
    }

    fn note_screen(&mut self, result: &StepResult) {
        let observation = self.runner.observation();
        self.screens.push(Shown {
            phase: self.phase,
            interaction: self.interaction,
            step: result.index,
            screen_index: result.screen,
            tree: observation.map(|observation| Arc::clone(&observation.tree)),
        });
    }

    fn trace(&mut self, through: usize) -> Result<Trace> {
        let log = self.runner.recorder().view()?;
        Trace::read(&log, std::mem::take(&mut self.screens), through)
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// Closes the fork's browser context and removes its log.
    pub async fn discard(self) {
        // Nothing will read the log, so it does not matter whether it was written out.
        self.runner.suspend().await.ok();
    }

    /// Ends the fork and makes it a run of the project.
    pub async fn seal(self, context: &Context) -> Result<Run> {
        let ((), run) = self.runner.finish(Ok(())).await?;
        let path = context.catalogue.sealed_path(run.id());
        if let Some(folder) = path.parent() {
            files::create_private_folder(folder)?;
        }
        run.export(&path, false)?;
        drop(self.scratch);
        Run::open(&path)
    }

    fn position_of(&self, offset: usize) -> usize {
        self.recording.interactions[self.interaction].steps.start + offset
    }
}

/// Supervises the steps of one interaction.
impl Supervisor for Fork {
    fn runner(&mut self) -> &mut Runner {
        &mut self.runner
    }

    async fn before(&mut self, offset: usize, step: &mut Step) -> Result<BeforeStep> {
        let position = self.position_of(offset);
        if self.recording.steps[position].is_idle {
            return Ok(BeforeStep::Skip);
        }
        for playback in &self.playbacks {
            playback.begin_step(position);
        }
        let awaits_result = matches!(
            step.action,
            Action::Login { .. } | Action::Check { .. } | Action::Uncheck { .. }
        );
        let has_struck = self.playbacks.iter().any(|playback| playback.has_struck());
        if has_struck || (awaits_result && self.phase != Phase::Before) {
            step.timeout_ms = Some(SHORT_TIMEOUT_MS);
        }
        Ok(BeforeStep::Perform)
    }

    async fn after(&mut self, offset: usize, result: &StepResult) -> Result<AfterStep> {
        self.note_screen(result);
        let recorded = &self.recording.steps[self.position_of(offset)];
        if let Some(failure) = &result.failure
            && recorded.has_passed
        {
            let code = &failure.code;
            let action = recorded.step.action.name();
            self.failure = Some(format!(
                "the replay failed at a `{action}` step with {code}"
            ));
        }
        Ok(AfterStep::stop_if(self.failure.is_some()))
    }
}
