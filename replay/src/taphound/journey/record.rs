//! `record`: performs chosen steps on the live app. The Journey is then read back from the run's log.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use retap_engine::platform::LaunchOptions;
use retap_engine::runner::Runner;
use retap_engine::support::Context;
use retap_store::secrets::Secrets;
use retap_store::{
    Action, Direction, Error, EventKind, FailureCode, LayoutLocator, Locator, Provenance, Result,
    Run, StepSpan, Tree, files,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::format::{default_distance, default_swipes, milliseconds};
use super::layout::locator_for;
use super::workspace::{self, Workspace};
use super::{
    Activities, Journey, JourneyAction, JourneyFailure, JourneyStep, canonical, compile_deed,
    verify,
};
use crate::support::outputs::{self, Format};

#[derive(Clone, Debug, Default)]
pub struct RecordRequest {
    pub name: String,
    pub output: PathBuf,
    pub config: Option<PathBuf>,
    pub launch: LaunchOptions,
}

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

/// Something on the screen to act on.
#[derive(Clone, Debug)]
pub struct Choice {
    /// As in `button "Save"`.
    pub summary: String,
    pub locator: LayoutLocator,
    pub scrollable: bool,
}

impl Choice {
    pub fn all_in(tree: &Tree) -> Vec<Self> {
        (0..tree.elements.len())
            .filter_map(|index| choice(tree, index))
            .collect()
    }

    pub fn click(&self) -> JourneyAction {
        JourneyAction::Click {
            locator: self.locator.clone(),
            fallback: None,
        }
    }

    pub fn long_click(&self) -> JourneyAction {
        JourneyAction::LongClick {
            locator: self.locator.clone(),
            duration_ms: milliseconds::<800>(),
            fallback: None,
        }
    }

    pub fn swipe(&self, direction: Direction) -> JourneyAction {
        let (distance_percent, duration_ms) = (default_distance(), milliseconds::<300>());
        JourneyAction::Swipe {
            locator: self.locator.clone(),
            direction,
            distance_percent,
            duration_ms,
        }
    }

    /// Swipes this until an element with that text is there.
    pub fn scroll_to(&self, direction: Direction, text: &str) -> JourneyAction {
        let locator = LayoutLocator {
            text: Some(text.trim().to_owned()),
            ..LayoutLocator::default()
        };
        let (max_swipes, distance_percent, duration_ms) =
            (default_swipes(), default_distance(), milliseconds::<300>());
        JourneyAction::ScrollTo {
            locator,
            container: self.locator.clone(),
            direction,
            max_swipes,
            distance_percent,
            duration_ms,
        }
    }
}

/// It must be ended with [`Recording::end`].
pub struct Recording {
    runner: Runner,
    output: PathBuf,
    patience: NonZeroU64,
    kept: usize,
}

impl Recording {
    /// Launches the app afresh.
    pub async fn start(context: &Context, request: RecordRequest) -> Result<Self> {
        let workspace = Workspace::open(context.project())?;
        let (config, name) = (
            workspace.config(request.config.as_deref())?,
            request.name.trim(),
        );
        if name.is_empty() {
            return Err(workspace::invalid("the Journey's name is empty".into()));
        }
        let output = workspace.path(&request.output);
        outputs::check(context, Some(&output), Format::Journey)?;
        workspace.ignore_build()?;
        let mut runner = verify::open(
            context,
            &config,
            request.launch,
            name,
            None,
            Secrets::default(),
        )
        .await?;
        let launched = runner
            .launch()
            .await
            .and_then(|launched| match launched.failure {
                Some(failure) => Err(Error::check_failed(
                    FailureCode::AppLaunchFailed,
                    failure.message,
                )
                .hint("check `run` in the config")),
                None => Ok(()),
            });
        match launched {
            Ok(()) => Ok(Self {
                runner,
                output: workspace.path(request.output),
                patience: config.idle.timeout_ms,
                kept: 0,
            }),
            Err(error) => runner
                .finish(Err(error))
                .await
                .map(|(recording, _)| recording),
        }
    }

    /// How many steps the Journey has so far.
    pub fn kept(&self) -> usize {
        self.kept
    }

    /// `package/activity`, unless the screen could not be read.
    pub fn location(&self) -> Option<&str> {
        Some(&self.runner.observation()?.tree.location)
    }

    pub fn choices(&self) -> Vec<Choice> {
        self.runner
            .observation()
            .map_or(Vec::new(), |observation| Choice::all_in(&observation.tree))
    }

    /// Reads the screen again, without adding a step.
    pub async fn refresh(&mut self) -> Result<Option<JourneyFailure>> {
        let step = Action::Settle.into();
        Ok(self
            .runner
            .perform(&step)
            .await?
            .failure
            .map(|failure| JourneyFailure::of(&step, &failure)))
    }

    /// A deed that fails is not kept.
    pub async fn perform(&mut self, deed: &JourneyAction) -> Result<Option<JourneyFailure>> {
        let step = compile_deed(self.kept, deed, self.patience)?;
        let failure = self.runner.perform(&step).await?.failure;
        self.kept += usize::from(failure.is_none());
        Ok(failure.map(|failure| JourneyFailure::of(&step, &failure)))
    }

    /// Seals the run, and writes the Journey only if `is_finished` is `Ok(true)`.
    pub async fn end(self, is_finished: Result<bool>) -> Result<Recorded> {
        let (id, output) = (self.runner.recorder().id().to_owned(), self.output);
        let rescue = format!("`retap record --from {id} --output FILE` saves the steps so far");
        let is_finished = is_finished.map_err(|error| {
            if self.kept > 0 {
                error.hint(rescue)
            } else {
                error
            }
        });
        match self.runner.finish(is_finished).await? {
            (true, run) => write(&run, None, &output),
            (false, run) => Ok(Recorded {
                status: "cancelled",
                journey_path: None,
                ..Recorded::of(&run, self.kept, &output)
            }),
        }
    }
}

impl Recorded {
    fn of(run: &Run, step_count: usize, path: &Path) -> Self {
        let (run_id, provenance) = (run.id().to_owned(), run.provenance().clone());
        Self {
            status: "completed",
            exit_code: 0,
            journey_path: Some(path.to_owned()),
            step_count,
            run_id,
            provenance,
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
    write(&context.catalogue.open(run)?, name, &output)
}

fn write(run: &Run, name: Option<&str>, output: &Path) -> Result<Recorded> {
    let opened = run.events().iter().find_map(|event| {
        if let EventKind::Journey(it) = &event.kind {
            Some(it)
        } else {
            None
        }
    });
    let nothing = |why: &str| {
        Error::input(
            FailureCode::ConfigInvalid,
            format!("run {} {why}", run.id()),
        )
        .hint("`retap runs list` shows recordings as sessions")
    };
    let opened = opened
        .filter(|opened| opened.sha256.is_none())
        .ok_or_else(|| nothing("is not a recording"))?;
    let (mut steps, mut before) = (Vec::new(), None);
    for span in &run.timeline().steps {
        let seen = span
            .result
            .and_then(|result| result.observation)
            .map(|seq| run.observed(seq))
            .transpose()?;
        let after = seen.and_then(|tree| tree.activity()?.1.parse().ok());
        if let (Some(deed), Some(before), Some(after)) =
            (kept_deed(span), before.clone(), after.clone())
        {
            steps.push(JourneyStep {
                deed,
                activity: Activities { before, after },
                expect: None,
                replay_mode: None,
                device: None,
            });
        }
        before = after.or(before);
    }
    if steps.is_empty() {
        return Err(nothing("holds no step that passed"));
    }
    let journey = Journey {
        version: 1,
        name: name.unwrap_or(&opened.name).to_owned(),
        devices: None,
        steps,
    };
    files::write_atomically(output, canonical::pretty(&journey).as_bytes())?;
    Ok(Recorded::of(run, journey.steps.len(), output))
}

/// The reverse of [`compile_deed`], for a step that passed.
fn kept_deed(span: &StepSpan<'_>) -> Option<JourneyAction> {
    span.step
        .journey
        .as_ref()
        .and(span.result)
        .filter(|result| result.failure.is_none())?;
    let layout = |locator: &Locator| {
        if let Locator::Layout(it) = locator {
            Some(it.layout.clone())
        } else {
            None
        }
    };
    Some(match &span.step.action {
        Action::Tap { target } => JourneyAction::Click {
            locator: layout(target)?,
            fallback: None,
        },
        Action::LongPress {
            target,
            duration_ms,
        } => JourneyAction::LongClick {
            locator: layout(target)?,
            duration_ms: NonZeroU64::new(*duration_ms)?,
            fallback: None,
        },
        Action::Type { text, .. } => JourneyAction::InputText { text: text.clone() },
        Action::Stroke { target, stroke } => JourneyAction::Swipe {
            locator: layout(target)?,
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
            locator: layout(target)?,
            container: layout(container)?,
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

/// A control that only an index could name is reached through a text inside it, which lies over it.
fn choice(tree: &Tree, index: usize) -> Option<Choice> {
    let element = Some(&tree.elements[index])
        .filter(|it| it.enabled && it.hittable && (it.is_control() || it.scrollable))?;
    let inside = tree
        .descendants(index)
        .take_while(|&inner| !element.scrollable && !tree.elements[inner].is_control());
    let locators = [index]
        .into_iter()
        .chain(inside.filter(|&inner| tree.elements[inner].hittable));
    let locator = locators
        .filter_map(|index| locator_for(tree, index))
        .min_by_key(|locator| locator.index.is_some())?;
    Some(Choice {
        summary: element.summary(),
        locator,
        scrollable: element.scrollable,
    })
}
