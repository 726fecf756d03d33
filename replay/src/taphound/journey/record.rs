//! `record`: performs chosen steps on the live app. The Journey is then read back from the run's log.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::strict::QualifiedName;
use retap_engine::runner::Runner;
use retap_engine::support::Context;
use retap_store::secrets::Secrets;
use retap_store::{
    Action, Error, EventKind, FailureCode, LayoutLocator, Locator, Provenance, Result, Run, Step,
    StepSpan, files,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::compile::compile_simple_action;
use super::workspace::{self, Workspace};
use super::{
    Activities, Choice, Journey, JourneyAction, JourneyFailure, JourneyStep, canonical, verify,
};
use crate::support::outputs::{self, Format};

/// The arguments of `record`.
#[derive(Clone, Debug, Default)]
pub struct RecordRequest {
    pub name: String,
    pub output: PathBuf,
    pub config: Option<PathBuf>,
    pub launch: LaunchOptions,
}

/// The result of `record`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recorded {
    /// `completed`, or `cancelled` if nothing was written.
    pub status: &'static str,
    pub exit_code: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journey_path: Option<PathBuf>,
    pub step_count: usize,
    pub run_id: String,
    pub provenance: Provenance,
}

/// A recording in progress. It must be ended with [`Recording::end`].
pub struct Recording {
    runner: Runner,
    output: PathBuf,
    timeout: NonZeroU64,
    step_count: usize,
}

impl Recording {
    /// Starts a recording with a cold launch of the app.
    pub async fn start(context: &Context, request: RecordRequest) -> Result<Self> {
        let workspace = Workspace::open(context.project())?;
        let config = workspace.config(request.config.as_deref())?;
        let name = request.name.trim();
        if name.is_empty() {
            return Err(workspace::invalid("the Journey's name is empty".into()));
        }
        let output = workspace.path(&request.output);
        outputs::check(context, Some(&output), Format::Journey)?;
        workspace.ignore_build()?;

        let secrets = Secrets::default();
        let mut runner =
            verify::start_runner(context, &config, request.launch, name, None, secrets).await?;
        if let Err(error) = verify::launch_app(&mut runner).await {
            // `finish` seals the run and returns the error with the run's id.
            return runner
                .finish(Err(error))
                .await
                .map(|(recording, _)| recording);
        }
        Ok(Self {
            runner,
            output,
            timeout: config.idle.timeout_ms,
            step_count: 0,
        })
    }

    /// Returns how many steps the Journey has so far.
    pub fn step_count(&self) -> usize {
        self.step_count
    }

    /// Returns `package/activity`, or `None` if the screen could not be read.
    pub fn location(&self) -> Option<&str> {
        Some(&self.runner.observation()?.tree.location)
    }

    /// Lists what can be acted on in the latest observation.
    pub fn choices(&self) -> Vec<Choice> {
        match self.runner.observation() {
            Some(observation) => Choice::all_in(&observation.tree),
            None => Vec::new(),
        }
    }

    /// Reads the screen again, without adding a step.
    pub async fn refresh(&mut self) -> Result<Option<JourneyFailure>> {
        self.run_step(&Action::Settle.into()).await
    }

    /// Performs an action, which becomes a step of the Journey only if it passes.
    pub async fn perform(&mut self, action: &JourneyAction) -> Result<Option<JourneyFailure>> {
        let step = compile_simple_action(self.step_count, action, self.timeout)?;
        let failure = self.run_step(&step).await?;
        if failure.is_none() {
            self.step_count += 1;
        }
        Ok(failure)
    }

    async fn run_step(&mut self, step: &Step) -> Result<Option<JourneyFailure>> {
        let result = self.runner.perform(step).await?;
        Ok(result
            .failure
            .map(|failure| JourneyFailure::of(step, &failure)))
    }

    /// Seals the run, and writes the Journey only if `is_finished` is `Ok(true)`.
    pub async fn end(self, mut is_finished: Result<bool>) -> Result<Recorded> {
        if self.step_count > 0 {
            let id = self.runner.recorder().id();
            let hint = format!("`retap record --from {id} --output FILE` saves the steps so far");
            is_finished = is_finished.map_err(|error| error.hint(hint));
        }
        let (is_finished, run) = self.runner.finish(is_finished).await?;
        if is_finished {
            return write_journey(&run, None, &self.output);
        }
        Ok(Recorded {
            status: "cancelled",
            journey_path: None,
            ..Recorded::completed(&run, self.step_count, &self.output)
        })
    }
}

impl Recorded {
    fn completed(run: &Run, step_count: usize, path: &Path) -> Self {
        Self {
            status: "completed",
            exit_code: 0,
            journey_path: Some(path.to_owned()),
            step_count,
            run_id: run.id().to_owned(),
            provenance: run.provenance().clone(),
        }
    }
}

/// Writes the Journey of a recording that was never finished.
pub fn save_recording(
    context: &Context,
    run: &str,
    name: Option<&str>,
    output: &Path,
) -> Result<Recorded> {
    let output = Workspace::open(context.project())?.path(output);
    outputs::check(context, Some(&output), Format::Journey)?;
    let run = context.catalogue.open(run)?;
    write_journey(&run, name, &output)
}

fn write_journey(run: &Run, name: Option<&str>, output: &Path) -> Result<Recorded> {
    let unusable = |why: &str| {
        Error::input(
            FailureCode::ConfigInvalid,
            format!("run {} {why}", run.id()),
        )
        .hint("`retap runs list` shows recordings as sessions")
    };
    let opened = run.events().iter().find_map(|event| match &event.kind {
        EventKind::Journey(opened) => Some(opened),
        _ => None,
    });
    // Only a replay has the hash of a Journey.
    let Some(opened) = opened.filter(|opened| opened.sha256.is_none()) else {
        return Err(unusable("is not a recording"));
    };
    let steps = recorded_steps(run)?;
    if steps.is_empty() {
        return Err(unusable("holds no step that passed"));
    }
    let journey = Journey::new(name.unwrap_or(&opened.name).to_owned(), steps);
    files::write_atomically(output, canonical::pretty(&journey).as_bytes())?;
    Ok(Recorded::completed(run, journey.steps.len(), output))
}

/// Reads the steps that passed from a recording's log.
fn recorded_steps(run: &Run) -> Result<Vec<JourneyStep>> {
    let mut steps = Vec::new();
    let mut previous_activity = None;
    for span in &run.timeline().steps {
        let Some(after) = activity_after(run, span)? else {
            continue;
        };
        if let Some(before) = previous_activity
            && let Some(action) = recorded_action(span)
        {
            steps.push(JourneyStep {
                action,
                activity: Activities {
                    before,
                    after: after.clone(),
                },
                expect: None,
                replay_mode: None,
                device: None,
            });
        }
        previous_activity = Some(after);
    }
    Ok(steps)
}

/// Returns the activity that was in front when a step ended, if it was observed.
fn activity_after(run: &Run, span: &StepSpan<'_>) -> Result<Option<QualifiedName>> {
    let Some(seq) = span.result.and_then(|result| result.observation) else {
        return Ok(None);
    };
    let tree = run.observed(seq)?;
    Ok(tree
        .activity()
        .and_then(|(_, activity)| activity.parse().ok()))
}

fn layout_locator(locator: &Locator) -> Option<LayoutLocator> {
    match locator {
        Locator::Layout(target) => Some(target.layout.clone()),
        _ => None,
    }
}

/// Reverses [`compile_simple_action`]. Returns `None` unless the step is the Journey's and passed.
fn recorded_action(span: &StepSpan<'_>) -> Option<JourneyAction> {
    let has_passed = span.result.is_some_and(|result| result.failure.is_none());
    if span.step.journey.is_none() || !has_passed {
        return None;
    }
    Some(match &span.step.action {
        Action::Tap { target } => JourneyAction::Click {
            locator: layout_locator(target)?,
            fallback: None,
        },
        Action::LongPress {
            target,
            duration_ms,
        } => JourneyAction::LongClick {
            locator: layout_locator(target)?,
            duration_ms: NonZeroU64::new(*duration_ms)?,
            fallback: None,
        },
        Action::Type { text, .. } => JourneyAction::InputText { text: text.clone() },
        Action::Stroke { target, stroke } => JourneyAction::Swipe {
            locator: layout_locator(target)?,
            direction: stroke.direction,
            distance_percent: stroke.distance,
            duration_ms: NonZeroU64::new(stroke.duration_ms)?,
        },
        Action::ScrollTo {
            target,
            container,
            stroke,
            max_swipes,
        } => JourneyAction::ScrollTo {
            locator: layout_locator(target)?,
            container: layout_locator(container)?,
            direction: stroke.direction,
            max_swipes: *max_swipes,
            distance_percent: stroke.distance,
            duration_ms: NonZeroU64::new(stroke.duration_ms)?,
        },
        Action::Back => JourneyAction::Back {},
        Action::Settle => JourneyAction::Wait {},
        _ => return None,
    })
}
