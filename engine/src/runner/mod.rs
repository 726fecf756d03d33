//! The step loop: observe, resolve the locator, act, wait until idle, observe.
//!
//! Everything that a runner holds or returns reads as it does in the log, with placeholders for
//! secrets. The secrets are filled in only on the way to a driver.
//!
//! # How the files fit together
//!
//! - This file opens a [`Runner`], and `finish` closes it and seals its run.
//! - [`sequence`] performs a list of steps, and `step` performs one step and records its result.
//! - `attempt` holds the step that is under way and sends its inputs. `actions` chooses what to do
//!   for each kind of action, and `waiting` retries until an element or a condition is there.
//! - The longer actions have their own files, such as `typing`, `login`, `pointer`, `request`,
//!   `readings` and `branches`. `variables` fills the values that a run has read into its later steps.
//! - `surface` reads one surface, `idle` waits for it to stop changing, and `capture` records it as
//!   a screen. `typed_secrets` removes secrets from the fields that they were typed into.
//! - On a device, `covers` clears away what the system shows in place of the app, and `transients`
//!   keeps the messages that come and go.
//! - [`read_back()`], [`log_lines`], [`model`] and [`links`] need no runner, so audits and the
//!   explorer use them too.
//! - `expectation` lets a caller add conditions to a step, `halt` says why a step stopped early,
//!   and `diagnostics` writes what `retap -v` shows about a step.
//!
//! `docs/contributing/architecture.md` says how to add a kind of step.

mod actions;
mod assert_ai;
mod assert_log;
mod attempt;
mod branches;
mod capture;
mod covers;
mod diagnostics;
pub mod downloads;
mod expectation;
mod finish;
mod gestures;
mod guidance;
mod halt;
mod idle;
mod inspection;
pub mod links;
mod lists;
pub mod log_lines;
mod login;
pub mod model;
mod pointer;
mod read_back;
mod readings;
mod request;
pub mod screenshots;
pub mod sent_requests;
pub mod sequence;
mod shell;
mod step;
mod surface;
#[cfg(test)]
mod tests;
mod transients;
mod typed_secrets;
mod typing;
pub mod variables;
mod waiting;

use std::collections::HashMap;
use std::sync::Arc;

use retap_store::secrets::Secrets;
use retap_store::{
    Action, EventCounts, EventKind, Failure, Purpose, Recorder, RepositoryApp, Result, Run,
    RunOptions, Step, StorageState, Surface, SurfaceId, WritePolicy,
};
use tokio::time::{Duration, Instant};

pub use self::expectation::Expectation;
use self::halt::{Halt, within_deadline};
use self::model::RecordedAnswers;
pub use self::read_back::read_back;
pub use self::step::is_unreadable;
pub use self::surface::Observation;
use self::surface::SurfaceState;
use self::variables::Variables;
use crate::driver::{Driver, Feed};
use crate::support::Context;
use crate::target::{BrowserChoice, Launcher, Target};

/// The time that an ordinary step needs to finish if it began just before the run's deadline.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// The description of a run that has not started yet.
pub struct Plan {
    pub purpose: Purpose,
    pub target: Target,
    pub name: Option<String>,
    pub secrets: Secrets,
    /// The name of the first surface.
    pub actor: String,
    pub browser: BrowserChoice,
}

impl Plan {
    pub fn new(purpose: Purpose, target: Target) -> Self {
        Self {
            purpose,
            target,
            name: None,
            secrets: Secrets::default(),
            actor: "main".into(),
            browser: BrowserChoice::default(),
        }
    }
}

/// Performs steps and records them. It must be ended with [`Runner::finish`] or [`Runner::suspend`].
pub struct Runner {
    context: Context,
    recorder: Recorder,
    surfaces: Vec<SurfaceState>,
    /// The index of the surface that was used last.
    active: usize,
    /// The number of steps that the run held when it was reopened.
    earlier_steps: usize,
    /// The time at which the runner abandons whatever is under way.
    deadline: Option<Instant>,
    screen_count: usize,
    has_failed: bool,
    purpose: Purpose,
    /// The actions that will follow the next step, if it is part of a sequence.
    upcoming: Vec<Action>,
    /// The answers that a replay uses instead of asking a model.
    recorded_answers: Option<RecordedAnswers>,
    variables: Variables,
    /// The run that this one repeats, whose accepted pictures it uses.
    recording: Option<Arc<Run>>,
    /// The failures of the steps that an offline replay cannot perform, by their index.
    recorded_failures: HashMap<usize, Failure>,
}

impl Runner {
    /// Opens a run on the plan's target. The app starts with the first `Launch` step.
    pub async fn start(launcher: &Launcher, plan: Plan) -> Result<Self> {
        Self::start_in(launcher.context(), launcher, plan).await
    }

    /// Opens a run as [`Self::start`] does, in the catalogue of `context`.
    pub async fn start_in(context: &Context, launcher: &Launcher, plan: Plan) -> Result<Self> {
        Self::start_guarded(context, launcher, plan, None).await
    }

    /// Opens a run as [`Self::start_in`] does, with a guard on what a web app may write.
    pub(crate) async fn start_guarded(
        context: &Context,
        launcher: &Launcher,
        mut plan: Plan,
        writes: Option<WritePolicy>,
    ) -> Result<Self> {
        // An exploration judges each tap by all of its effects, and a replay compares screens.
        plan.browser.skips_inert_timers =
            matches!(plan.purpose, Purpose::Script | Purpose::Session);
        let connecting = launcher.driver_for(plan.purpose, &plan.target, &plan.browser, writes);
        let driver = context.unless_cancelled(connecting).await?;
        let managed = launcher.managed(&plan.target).await;
        Self::open(context, plan, managed, driver).await
    }

    /// Opens a run on a driver that the caller has made.
    pub async fn start_on(context: &Context, plan: Plan, driver: Box<dyn Driver>) -> Result<Self> {
        Self::open(context, plan, None, driver).await
    }

    async fn open(
        context: &Context,
        mut plan: Plan,
        managed: Option<RepositoryApp>,
        driver: Box<dyn Driver>,
    ) -> Result<Self> {
        let surface = driver.surface();
        let target = plan.secrets.scrub_url(&plan.target.to_string());
        let recorder = context.catalogue.record(RunOptions {
            purpose: plan.purpose,
            platform: surface.platform,
            target,
            name: plan.name,
            managed,
            build: surface.build,
            secrets: plan.secrets,
        })?;
        let mut runner = Self::on(context, recorder)?;
        let Err(error) = runner.attach(&plan.actor, driver).await else {
            return Ok(runner);
        };
        // `finish` seals the run and returns the error, which then names the run.
        let finished = runner.finish::<Self>(Err(error)).await;
        finished.map(|(runner, _run)| runner)
    }

    /// Continues the run that the recorder holds. The caller then attaches the surfaces.
    pub fn on(context: &Context, recorder: Recorder) -> Result<Self> {
        let EventCounts { steps, screens, .. } = recorder.counts()?;
        let purpose = recorder.provenance()?.purpose;
        Ok(Self {
            context: context.clone(),
            recorder,
            surfaces: Vec::new(),
            active: 0,
            earlier_steps: steps,
            deadline: None,
            screen_count: screens,
            has_failed: false,
            purpose,
            upcoming: Vec::new(),
            recorded_answers: None,
            variables: Variables::default(),
            recording: None,
            recorded_failures: HashMap::new(),
        })
    }

    /// Adds a surface that steps reach by naming `actor`.
    pub async fn attach(&mut self, actor: &str, mut driver: Box<dyn Driver>) -> Result<()> {
        let id = self.recorder.counts()?.surfaces as SurfaceId;
        let feed = Feed {
            recorder: self.recorder.clone(),
            surface: id,
        };
        // A driver that fails to start is kept all the same, so that `finish` closes it.
        let started = driver.start(feed.clone()).await;
        let surface = Surface {
            name: actor.to_owned(),
            ..driver.surface()
        };
        let mut state = SurfaceState::new(actor, driver, feed);
        state.cover_policy.leaves_questions = self.purpose == Purpose::Look;
        self.surfaces.push(state);
        self.recorder
            .append(Some(id), EventKind::Surface(Box::new(surface)))?;
        started
    }

    pub fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Returns the latest observation of the surface that was used last.
    pub fn observation(&self) -> Option<&Observation> {
        self.surfaces.get(self.active)?.latest.as_ref()
    }

    /// Has the runner abandon a step that is still under way well after `deadline`.
    ///
    /// That step and all later ones fail as [`retap_store::FailureCode::OutOfTime`].
    pub(crate) fn set_deadline(&mut self, deadline: Instant) {
        self.deadline = Some(deadline + GRACE_PERIOD);
    }

    /// Has the next step read the screen again. Call this after a pause.
    pub fn forget_observations(&mut self) {
        for surface in &mut self.surfaces {
            surface.latest = None;
        }
    }

    /// Has the next step read the screen again, unless the driver knows that it has not changed.
    ///
    /// This is enough before a step that acts on an element, and saves a reading.
    pub async fn forget_outdated_observations(&mut self) {
        for surface in &mut self.surfaces {
            if surface.latest.is_some() && !surface.driver.is_unchanged().await {
                surface.latest = None;
            }
        }
    }

    /// Reads the screen outside any step. The inner error means that the app has died.
    pub async fn observe(&mut self) -> Result<Result<Observation, Failure>> {
        let observing = self.surfaces[self.active].observe();
        Halt::separate(within_deadline(self.deadline, observing).await)
    }

    /// Has each `assert_ai` step take the answer that the step of the same index got in `run`.
    pub fn reuse_model_answers(&mut self, run: &Run) {
        self.recorded_answers = Some(model::recorded_answers(run));
    }

    /// Has `assert_screenshot` steps compare with the pictures that `run` holds, and touch no file.
    pub fn reuse_baselines(&mut self, run: Arc<Run>) {
        self.recording = Some(run);
    }

    /// Has the step of that index fail, whatever it does.
    pub fn reuse_failure(&mut self, index: usize, failure: Failure) {
        self.recorded_failures.insert(index, failure);
    }

    /// Tells the runner of steps to come, which saves an extra observation for each CSS selector.
    pub fn watch_selectors_of<'a>(&mut self, steps: impl IntoIterator<Item = &'a Step>) {
        for step in steps {
            for surface in &mut self.surfaces {
                surface.watch_selectors(&step.action);
            }
        }
    }

    /// Records a screenshot of the surface that was used last, even if its app has died.
    pub async fn record_screenshot(&mut self) -> Result<()> {
        let surface = &mut self.surfaces[self.active];
        let screenshot = match surface.screenshot().await {
            Ok(Some(png)) => Some(self.recorder.put_image(&png)?),
            Ok(None) | Err(_) => None,
        };
        surface.append(EventKind::Picture { screenshot })?;
        Ok(())
    }

    /// Returns the cookies and local storage of the surface that was used last, and keeps their secrets out of this run.
    pub async fn storage_state(&mut self) -> Result<StorageState> {
        let surface = &mut self.surfaces[self.active];
        surface.finish_skipped_waits().await?;
        let storage = surface.driver.storage_state().await?;
        self.recorder
            .secrets()
            .scrub_storage_state(&mut storage.clone());
        Ok(storage)
    }

    /// Logs an event about the surface that was used last.
    pub(crate) fn note(&self, event: EventKind) -> Result<()> {
        self.surfaces[self.active].append(event)?;
        Ok(())
    }
}
