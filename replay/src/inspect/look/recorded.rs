//! A run's screens, and the picture at one of its moments.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_store::video::Player;
use retap_store::{
    Action, Ending, Error, EventKind, FailureCode, Hash, Provenance, Result, Run, Screen,
    StepNumbers, SurfaceId, files,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::elements::{self, ElementView};
use super::moment::{self, Moment};
use super::storyboard;
use crate::support::pictures;

#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    pub run: String,
    /// A screen's number or name, the name of a `screenshot` step, `step 3`, or a time such as `12.5s`.
    pub at: Option<String>,
    /// Take the screen's screenshot in place of the video's frame.
    pub lossless: bool,
    pub tree: bool,
    pub out: Option<PathBuf>,
    pub frames: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunLook {
    pub run_id: String,
    pub provenance: Provenance,
    pub head: Hash,
    pub interrupted: bool,
    /// Absent while the run is recording or suspended.
    pub outcome: Option<Ending>,
    pub duration_ms: u64,
    pub screens: Vec<ScreenEntry>,
    /// Why pictures come from screenshots, when they would have come from the video.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub video_notice: Option<String>,
    /// The index of the screen at the moment asked for, or of the last one before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screen: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elements: Option<Vec<ElementView>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheets: Option<Vec<PathBuf>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScreenEntry {
    /// From 1.
    pub index: usize,
    pub name: String,
    pub at_ms: u64,
    pub location: String,
    pub stable: bool,
    /// The name of its surface.
    pub actor: String,
    /// The step that led to it: its index in the log, its number as people see it, and what it did.
    pub step: Option<usize>,
    pub step_number: Option<usize>,
    pub action: Option<String>,
}

/// Where a picture came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Video,
    Screenshot,
}

/// A screen with its place in the run.
pub(super) struct Placed<'a> {
    pub screen: &'a Screen,
    pub surface: SurfaceId,
    pub at_ms: u64,
    pub step: Option<(usize, &'a Action)>,
    pub step_number: Option<usize>,
}

pub fn at_run(context: &Context, request: &RunRequest) -> Result<RunLook> {
    if request.at.is_none() && (request.lossless || request.tree || request.out.is_some()) {
        return Err(Error::input(
            FailureCode::ConfigInvalid,
            "--lossless, --tree and --out need a moment of the run",
        )
        .hint(
            "add --step or --at with a number; without them, `retap look RUN` lists the screens",
        ));
    }
    let seeks = request.at.is_some() && !request.lossless;
    // The helper loads while the log is read.
    let mut player = (seeks || request.frames).then(Player::start);
    let run = context.catalogue.skim(&request.run)?;
    let screens = placed_screens(&run);
    let mut look = overview(&run, &screens);
    let folder = || context.catalogue.output_folder(run.id());
    if let Some(at) = &request.at {
        let moment = moment::find(&run, &screens, at)?;
        let frame = player
            .as_mut()
            .filter(|_| seeks)
            .map(|player| frame_at(&run, &moment, player, !request.frames));
        let (source, png) =
            match frame.map(|frame| unless_video_is_off(frame, &mut look.video_notice)) {
                Some(Err(error)) => return Err(error),
                Some(Ok(Some(png))) => (Source::Video, png),
                _ => (Source::Screenshot, screenshot(&run, moment.placed.screen)?),
            };
        let path = match &request.out {
            Some(path) => path.clone(),
            None => folder()?.join(moment.file_name(source)),
        };
        files::write_derived(&path, &png)?;
        (look.screen, look.screenshot, look.source) =
            (Some(moment.placed.screen.index), Some(path), Some(source));
        if request.tree {
            look.elements = Some(elements::of(&run.tree(moment.placed.screen.tree)?));
        }
    }
    if let Some(player) = player.filter(|_| request.frames) {
        let folder = folder()?;
        let filmed = player.and_then(|mut player| {
            storyboard::write(context, &run, &screens, Some(&mut player), &folder)
        });
        look.sheets = Some(match unless_video_is_off(filmed, &mut look.video_notice)? {
            Some(sheets) => sheets,
            None => storyboard::write(context, &run, &screens, None, &folder)?,
        });
    }
    Ok(look)
}

fn placed_screens(run: &Run) -> Vec<Placed<'_>> {
    let mut screens = Vec::new();
    let mut numbers = StepNumbers::default();
    let mut current = None;
    let mut step_number = None;
    for event in run.events() {
        match &event.kind {
            EventKind::Step { index, step } => {
                current = Some((*index, &step.action));
                step_number = numbers.assign(step);
            }
            EventKind::Screen(screen) => {
                screens.push(Placed {
                    screen,
                    surface: event.surface.unwrap_or(0),
                    at_ms: event.at_ms,
                    step: current,
                    step_number,
                });
            }
            _ => {}
        }
    }
    screens
}

fn overview(run: &Run, screens: &[Placed<'_>]) -> RunLook {
    let actors: Vec<_> = run.surfaces().map(|surface| &surface.name).collect();
    let entry = |Placed {
                     screen,
                     surface,
                     at_ms,
                     step,
                     step_number,
                 }: &Placed<'_>| ScreenEntry {
        index: screen.index,
        name: screen.name.clone(),
        at_ms: *at_ms,
        location: screen.location.clone(),
        stable: screen.stable,
        actor: actors
            .get(*surface as usize)
            .map(|&name| name.clone())
            .unwrap_or_default(),
        step: step.map(|(index, _)| index),
        step_number: *step_number,
        action: step.map(|(_, action)| action.to_string()),
    };
    RunLook {
        run_id: run.id().to_owned(),
        provenance: run.provenance().clone(),
        head: run.manifest().head,
        interrupted: run.is_interrupted(),
        outcome: run.manifest().outcome,
        duration_ms: run.manifest().duration_ms,
        screens: screens.iter().map(entry).collect(),
        video_notice: retap_engine::target::doctor::video_notice(run),
        screen: None,
        screenshot: None,
        source: None,
        elements: None,
        sheets: None,
    }
}

fn frame_at(
    run: &Run,
    moment: &Moment<'_>,
    player: &mut Result<Player>,
    is_last_use: bool,
) -> Result<Vec<u8>> {
    let absent = || {
        Error::environment(
            FailureCode::VideoAbsent,
            "the video does not hold that moment",
        )
    };
    let clip = run.video(moment.placed.surface)?.ok_or_else(absent)?;
    let samples = match moment.placed.screen.video_ms {
        Some(video_ms) => clip.samples_until(video_ms.max(moment.time_ms.unwrap_or(0))),
        None => clip.samples(),
    };
    // Without the screen's own keyframe, the frame before it would be passed off as the screen.
    let keyframe = moment
        .placed
        .screen
        .video_ms
        .filter(|&at_ms| samples.iter().any(|sample| sample.at_ms == at_ms));
    // A device that gives no screenshot may have streamed its screen all the same.
    let streamed =
        moment.placed.screen.screenshot.is_none() && samples.iter().any(|sample| !sample.is_key);
    let keyframe_ms = keyframe
        .or(streamed.then_some(moment.placed.at_ms))
        .ok_or_else(absent)?;
    let at_ms = match moment.time_ms {
        Some(time_ms) if time_ms < moment.placed.at_ms => time_ms,
        Some(time_ms) => time_ms.max(keyframe_ms),
        None => keyframe_ms,
    };
    let shown = samples
        .partition_point(|sample| sample.at_ms <= at_ms)
        .max(1);
    let player = player.as_mut().map_err(|error| error.clone())?;
    let picture = player.seek(&clip, &samples[..shown])?;
    if is_last_use {
        player.dismiss();
    }
    pictures::png(&picture)
}

/// Turns a lack of video into a notice. Damage stays an error.
fn unless_video_is_off<T>(outcome: Result<T>, notice: &mut Option<String>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.code, FailureCode::VideoAbsent | FailureCode::VideoOff) => {
            notice.get_or_insert(error.message);
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

fn screenshot(run: &Run, screen: &Screen) -> Result<Vec<u8>> {
    run.blob(screen.screenshot.ok_or_else(|| {
        Error::input(
            FailureCode::ScreenshotAbsent,
            format!("the app gave no screenshot of screen {}", screen.index),
        )
        .hint("try the screen before or after it")
    })?)
}
