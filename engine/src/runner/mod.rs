//! The step loop: observe, resolve the locator, act, wait until idle, observe.
//!
//! Everything a runner holds or returns reads as it does in the log, with placeholders for secrets.
//! They are filled in only on the way to a driver.

mod actions;
mod asking;
mod device_log;
mod gestures;
mod inspection;
pub mod links;
mod lists;
pub mod log_lines;
mod login;
pub mod model;
mod read_back;
mod request;
pub mod sequence;
mod surface;
mod typed_secrets;
mod typing;

use retap_store::secrets::Secrets;
use retap_store::{
    Action, Ending, Error, ErrorKind, EventKind, Failure, FailureCode, Managed, Opening, Purpose,
    Recorder, Result, Run,
};
use retap_store::{Step, StepResult, StepStatus, Surface, SurfaceId, Tally, Tree};

use tokio::time::{Duration, Instant, timeout_at};

use self::actions::Attempt;
pub use self::read_back::read_back;
pub use self::surface::Observation;
use self::surface::SurfaceState;
use crate::checks;
use crate::driver::{Driver, Feed};
use crate::support::Context;
use crate::target::{Launcher, Target};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(6);
/// Enough for an ordinary step that began just before the deadline.
const GRACE: Duration = Duration::from_secs(5);

/// What a run is going to be.
pub struct Plan {
    pub purpose: Purpose,
    pub target: Target,
    pub name: Option<String>,
    pub secrets: Secrets,
    /// The name of the first surface.
    pub actor: String,
}

impl Plan {
    pub fn new(purpose: Purpose, target: Target) -> Self {
        Self {
            purpose,
            target,
            name: None,
            secrets: Secrets::default(),
            actor: "main".into(),
        }
    }
}

/// What the screen must show once a step is done. The step waits for it, and fails without it.
pub trait Expectation: Send + Sync {
    fn judge(&self, tree: &Tree) -> Result<(), Failure>;

    /// How long to wait for such a screen, if that is longer than the step's own timeout.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// What is wrong with a step that passed, whatever the screen shows.
    fn objection(&self) -> Option<Failure> {
        None
    }

    /// Whether the step's screenshot should be taken again. It must say no before long.
    fn wants_retake(&self, _png: &[u8]) -> bool {
        false
    }

    /// What is wrong with the way the screen is drawn.
    fn judge_screenshot(&self, _tree: &Tree, _png: &[u8]) -> Option<Failure> {
        None
    }
}

/// Performs steps and records them. It must be ended with [`Runner::finish`] or [`Runner::suspend`].
pub struct Runner {
    context: Context,
    recorder: Recorder,
    stages: Vec<SurfaceState>,
    active: usize,
    /// The steps that the run held when it was reopened.
    earlier_steps: usize,
    /// When whatever is under way is given up.
    limit: Option<Instant>,
    screens: usize,
    has_failed: bool,
    searches_lists: bool,
    /// Set for a replay, which asks no model.
    recorded_answers: Option<model::RecordedAnswers>,
}

/// Why a step stopped short.
enum Halt {
    Failed(Failure),
    Fatal(Error),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        let code = match (error.kind, &error.code) {
            (ErrorKind::CheckFailed, FailureCode::UiSnapshotFailed) => FailureCode::SnapshotFailed,
            (ErrorKind::CheckFailed, FailureCode::UiSnapshotInvalid) => {
                FailureCode::SnapshotInvalid
            }
            (ErrorKind::CheckFailed, _) => FailureCode::Crashed,
            _ => return Self::Fatal(error),
        };
        Self::Failed(Failure::new(code, error.message))
    }
}

async fn within<T>(
    limit: Option<Instant>,
    work: impl Future<Output = Result<T, impl Into<Halt>>>,
) -> Result<T, Halt> {
    let outcome = match limit {
        None => Some(work.await),
        Some(limit) if Instant::now() >= limit => None,
        Some(limit) => timeout_at(limit, work).await.ok(),
    };
    outcome
        .ok_or_else(|| {
            Failure::new(
                FailureCode::OutOfTime,
                "the time budget ran out while the app was still busy",
            )
        })?
        .map_err(Into::into)
}

impl Runner {
    /// Opens a run on the plan's target. The app starts with the first `Launch` step.
    pub async fn start(launcher: &Launcher, plan: Plan) -> Result<Self> {
        Self::start_guarded(launcher, plan, None).await
    }

    /// The same, with a guard on what a web app may write.
    pub(crate) async fn start_guarded(
        launcher: &Launcher,
        plan: Plan,
        writes: Option<retap_store::WritePolicy>,
    ) -> Result<Self> {
        let context = launcher.context();
        let driver = context
            .unless_cancelled(launcher.driver_for(plan.purpose, &plan.target, writes))
            .await?;
        let managed = launcher.managed(&plan.target).await;
        Self::open(context, plan, managed, driver).await
    }

    pub async fn start_on(context: &Context, plan: Plan, driver: Box<dyn Driver>) -> Result<Self> {
        Self::open(context, plan, None, driver).await
    }

    async fn open(
        context: &Context,
        plan: Plan,
        managed: Option<Managed>,
        driver: Box<dyn Driver>,
    ) -> Result<Self> {
        let Plan {
            purpose,
            target,
            name,
            mut secrets,
            actor,
        } = plan;
        let Surface {
            platform, build, ..
        } = driver.surface();
        let target = secrets.scrub_url(&target.to_string());
        let mut runner = Self::on(
            context,
            context.catalogue.record(Opening {
                purpose,
                platform,
                target,
                name,
                managed,
                build,
                secrets,
            })?,
        )?;
        match runner.attach(&actor, driver).await {
            Ok(()) => Ok(runner),
            Err(error) => runner
                .finish::<Self>(Err(error))
                .await
                .map(|(runner, _)| runner),
        }
    }

    /// Continues whatever the recorder holds; surfaces are then attached.
    pub fn on(context: &Context, recorder: Recorder) -> Result<Self> {
        let Tally { steps, screens, .. } = recorder.tally()?;
        // The explorer names only what it has seen, and a miss must cost it little.
        let searches_lists = recorder.provenance()?.purpose != Purpose::Explore;
        Ok(Self {
            context: context.clone(),
            recorder,
            stages: Vec::new(),
            active: 0,
            earlier_steps: steps,
            limit: None,
            screens,
            has_failed: false,
            searches_lists,
            recorded_answers: None,
        })
    }

    /// Adds a surface that steps reach by naming `actor`.
    pub async fn attach(&mut self, actor: &str, mut driver: Box<dyn Driver>) -> Result<()> {
        let id = self.recorder.tally()?.surfaces as SurfaceId;
        let feed = Feed {
            recorder: self.recorder.clone(),
            surface: id,
        };
        let started = driver.start(feed.clone()).await;
        let surface = Surface {
            name: actor.to_owned(),
            ..driver.surface()
        };
        self.stages.push(SurfaceState::new(actor, driver, feed));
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

    /// The latest observation of the surface last used.
    pub fn observation(&self) -> Option<&Observation> {
        self.stages.get(self.active)?.latest.as_ref()
    }

    /// Gives up a step that is still under way well after `deadline`. It fails as [`FailureCode::OutOfTime`], as do all later ones.
    pub(crate) fn end_by(&mut self, deadline: Instant) {
        self.limit = Some(deadline + GRACE);
    }

    /// Call after a pause, so that the next step reads the screen anew.
    pub fn forget_observations(&mut self) {
        self.stages.iter_mut().for_each(|stage| stage.latest = None);
    }

    /// The same before a step that acts on an element, which spares reading a screen that has stood still.
    #[doc(hidden)]
    pub async fn forget_outdated_observations(&mut self) {
        for stage in &mut self.stages {
            if stage.latest.is_some() && !stage.driver.is_unchanged().await {
                stage.latest = None;
            }
        }
    }

    /// Reads the screen outside any step. The inner error is that of an app which has died.
    pub async fn observe(&mut self) -> Result<Result<Observation, Failure>> {
        match within(self.limit, self.stages[self.active].observe()).await {
            Ok(observation) => Ok(Ok(observation)),
            Err(Halt::Failed(failure)) => Ok(Err(failure)),
            Err(Halt::Fatal(error)) => Err(error),
        }
    }

    /// Has each `assert_ai` step take the answer that the step of the same index got in `run`.
    pub fn reuse_model_answers(&mut self, run: &Run) {
        self.recorded_answers = Some(model::recorded_answers(run));
    }

    /// Tells the runner of steps to come, which saves an extra observation for each CSS selector.
    pub fn anticipate<'a>(&mut self, steps: impl IntoIterator<Item = &'a Step>) {
        for step in steps {
            self.stages
                .iter_mut()
                .for_each(|stage| stage.watch(&step.action));
        }
    }

    /// A step that fails is a result; an error means that the run cannot go on.
    pub async fn perform(&mut self, step: &Step) -> Result<StepResult> {
        self.perform_expecting(step, None).await
    }

    pub async fn perform_expecting(
        &mut self,
        step: &Step,
        expected: Option<&dyn Expectation>,
    ) -> Result<StepResult> {
        let cancel = self.context.cancel.clone();
        cancel
            .run_until_cancelled(self.execute(step, expected))
            .await
            .ok_or_else(Error::interrupted)?
    }

    async fn execute(
        &mut self,
        step: &Step,
        expected: Option<&dyn Expectation>,
    ) -> Result<StepResult> {
        if let Some(actor) = &step.actor {
            let named = self
                .stages
                .iter()
                .position(|stage| stage.actor == *actor)
                .ok_or_else(|| {
                    Error::input(
                        FailureCode::ActorUnknown,
                        format!("the run has no actor named {actor:?}"),
                    )
                    .hint("declare it under `actors`")
                })?;
            // What one actor did may have changed another's screen.
            if named != self.active {
                self.stages[named].latest = None;
            }
            self.active = named;
        }
        let index = self.earlier_steps + self.stages.iter().map(|stage| stage.steps).sum::<usize>();
        let (stage, limit) = (&mut self.stages[self.active], self.limit);
        stage.picture = None;
        stage.watch(&step.action);
        if !step.action.is_assertion() {
            stage.acted_at = self.recorder.length();
        }
        let timeout = step
            .timeout_ms
            .map_or(DEFAULT_TIMEOUT, Duration::from_millis);
        let mut attempt = Attempt::new(stage, self.recorder.redact(step.clone())?, index, timeout);
        let recorded = |answers: &mut model::RecordedAnswers| {
            answers.remove(&index).unwrap_or(Err(model::unconfigured()))
        };
        attempt.may_search_lists = self.searches_lists;
        attempt.recorded_answer = self.recorded_answers.as_mut().map(recorded);
        let outcome = within(limit, attempt.run(expected)).await;
        attempt.announce()?;
        let Attempt {
            still_changing,
            judged_on,
            ..
        } = attempt;
        let mut failure = match outcome.err() {
            Some(Halt::Fatal(error)) => return Err(error),
            Some(Halt::Failed(failure)) => Some(failure),
            None => None,
        };
        let observation = judged_on.or(stage.latest.as_ref().map(|observation| observation.seq));
        let forced = !step.action.is_assertion() || failure.is_some();
        let capture = stage.capture(
            &mut self.screens,
            still_changing.is_empty(),
            forced,
            expected,
        );
        match within(limit, capture).await {
            Err(Halt::Fatal(error)) => return Err(error),
            Err(Halt::Failed(crash)) => failure = failure.or(Some(crash)),
            Ok(misdrawn) => failure = failure.or(misdrawn),
        }
        let status = match &failure {
            None => StepStatus::Passed,
            Some(failure) if failure.code == FailureCode::ModelUnconfigured => StepStatus::Skipped,
            Some(failure) if step.optional && failure.code != FailureCode::Diverged => {
                StepStatus::Skipped
            }
            Some(_) => StepStatus::Failed,
        };
        self.has_failed |= status == StepStatus::Failed;
        let screen = stage.screen.as_ref().map(|screen| screen.index);
        let result = self.recorder.redact(StepResult {
            index,
            status,
            failure,
            observation,
            screen,
            still_changing,
        })?;
        stage.append(EventKind::Result(result.clone()))?;
        self.recorder.redact_earlier_if_due()?;
        Ok(result)
    }

    /// Records how the surface last used looks now, even if its app has died.
    pub async fn photograph(&mut self) -> Result<()> {
        let stage = &mut self.stages[self.active];
        let png = stage.screenshot().await.ok().flatten();
        let screenshot = png.map(|png| self.recorder.put_image(&png)).transpose()?;
        stage.append(EventKind::Picture { screenshot }).map(drop)
    }

    /// Starts the app on the surface last used.
    pub async fn launch(&mut self) -> Result<StepResult> {
        self.perform(&Action::Launch { reset: false }.into()).await
    }

    /// Closes the drivers and seals the run, whatever the outcome. An error comes back naming the run.
    pub async fn finish<T>(mut self, outcome: Result<T>) -> Result<(T, Run)> {
        self.close_drivers().await;
        let (recorder, run_id) = (self.recorder.clone(), self.recorder.id().to_owned());
        let has_failed = self.has_failed;
        let outcome = outcome.map_err(|error| {
            let message = recorder.secrets().redact_text(&error.message).into_owned();
            Error {
                message,
                run_id: Some(run_id),
                ..error
            }
        });
        let error = outcome.as_ref().err().cloned();
        let sealed = tokio::task::spawn_blocking(move || {
            if let Some(error) = &error {
                recorder.append(
                    None,
                    EventKind::Aborted {
                        code: error.code.clone(),
                    },
                )?;
            }
            // The findings must follow from the log as it will be sealed.
            recorder.redact_earlier()?;
            let view = recorder.view()?;
            recorder.append(
                None,
                EventKind::Findings {
                    rules: checks::RULES_VERSION,
                    findings: checks::findings(&view)?,
                },
            )?;
            let ending = match &error {
                Some(error) if error.kind == ErrorKind::Interrupted => Ending::Interrupted,
                Some(_) => Ending::Error,
                None if has_failed && view.provenance().purpose != Purpose::Explore => {
                    Ending::Failed
                }
                None => Ending::Completed,
            };
            recorder.seal_viewed(
                view,
                ending,
                error.as_ref().map(|error| error.message.as_str()),
            )
        });
        let sealed = sealed
            .await
            .map_err(|error| Error::internal(format!("sealing failed: {error}")))?;
        Ok((outcome?, sealed?))
    }

    /// Closes the drivers and leaves a resumable run to be reopened.
    pub async fn suspend(mut self) -> Result<()> {
        self.close_drivers().await;
        self.recorder.suspend()
    }

    async fn close_drivers(&mut self) {
        for mut stage in self.stages.drain(..) {
            stage.driver.close().await;
        }
    }
}
