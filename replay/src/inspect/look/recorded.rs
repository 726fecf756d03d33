//! Lists a run's screens, and extracts the picture at one of its moments.

use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_engine::target::doctor;
use retap_store::video::{Player, Sample};
use retap_store::{
    Action, Ending, Error, EventKind, FailureCode, Hash, Provenance, Result, Run, Screen,
    StepNumbers, SurfaceId, files,
};
use schemars::JsonSchema;
use serde::Serialize;
use tracing::debug;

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

/// A screen, with when and where in the run it was logged.
pub(super) struct LoggedScreen<'a> {
    pub screen: &'a Screen,
    pub surface: SurfaceId,
    pub at_ms: u64,
    /// The index in the log and the action of the step that led to the screen.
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
    let needs_frame = request.at.is_some() && !request.lossless;
    // The player is started first, so that its helper process loads while the log is read.
    let mut player = if needs_frame || request.frames {
        Some(Player::start())
    } else {
        None
    };
    let run = context.catalogue.skim(&request.run)?;
    let screens = logged_screens(&run);
    let mut look = overview(&run, &screens);

    if let Some(at) = &request.at {
        let moment = moment::find(&run, &screens, at)?;
        let mut frame = None;
        if needs_frame && let Some(player) = &mut player {
            let is_last_use = !request.frames;
            let decoded = frame_at(&run, &moment, player, is_last_use);
            frame = unless_video_is_off(decoded, &mut look.video_notice)?;
        }
        add_moment(context, request, &run, &moment, frame, &mut look)?;
    }
    if request.frames
        && let Some(player) = player
    {
        let folder = context.catalogue.output_folder(run.id())?;
        let sheets = write_sheets(
            context,
            &run,
            &screens,
            player,
            &folder,
            &mut look.video_notice,
        )?;
        look.sheets = Some(sheets);
    }
    Ok(look)
}

/// Writes the moment's picture, which is `frame` or else the screenshot, and adds it to `look`.
fn add_moment(
    context: &Context,
    request: &RunRequest,
    run: &Run,
    moment: &Moment<'_>,
    frame: Option<Vec<u8>>,
    look: &mut RunLook,
) -> Result<()> {
    let screen = moment.logged.screen;
    let (source, png) = match frame {
        Some(png) => (Source::Video, png),
        None => (Source::Screenshot, screenshot(run, screen)?),
    };
    let path = match &request.out {
        Some(path) => path.clone(),
        None => {
            let folder = context.catalogue.output_folder(run.id())?;
            folder.join(moment.file_name(source))
        }
    };
    files::write_derived(&path, &png)?;
    look.screen = Some(screen.index);
    look.screenshot = Some(path);
    look.source = Some(source);
    if request.tree {
        look.elements = Some(elements::of(&run.tree(screen.tree)?));
    }
    Ok(())
}

/// Writes contact sheets from the video, or from the screenshots if the video is unavailable.
fn write_sheets(
    context: &Context,
    run: &Run,
    screens: &[LoggedScreen<'_>],
    player: Result<Player>,
    folder: &Path,
    video_notice: &mut Option<String>,
) -> Result<Vec<PathBuf>> {
    let from_video = player
        .and_then(|mut player| storyboard::write(context, run, screens, Some(&mut player), folder));
    match unless_video_is_off(from_video, video_notice)? {
        Some(sheets) => Ok(sheets),
        None => storyboard::write(context, run, screens, None, folder),
    }
}

fn logged_screens(run: &Run) -> Vec<LoggedScreen<'_>> {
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
                screens.push(LoggedScreen {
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

fn overview(run: &Run, screens: &[LoggedScreen<'_>]) -> RunLook {
    let actors: Vec<_> = run.surfaces().map(|surface| &surface.name).collect();
    let entry = |logged: &LoggedScreen<'_>| {
        let screen = logged.screen;
        let actor = actors.get(logged.surface as usize).copied();
        ScreenEntry {
            index: screen.index,
            name: screen.name.clone(),
            at_ms: logged.at_ms,
            location: screen.location.clone(),
            stable: screen.stable,
            actor: actor.cloned().unwrap_or_default(),
            step: logged.step.map(|(index, _)| index),
            step_number: logged.step_number,
            action: logged.step.map(|(_, action)| action.to_string()),
        }
    };
    RunLook {
        run_id: run.id().to_owned(),
        provenance: run.provenance().clone(),
        head: run.manifest().head,
        interrupted: run.is_interrupted(),
        outcome: run.manifest().outcome,
        duration_ms: run.manifest().duration_ms,
        screens: screens.iter().map(entry).collect(),
        video_notice: doctor::video_notice(run),
        screen: None,
        screenshot: None,
        source: None,
        elements: None,
        sheets: None,
    }
}

/// Decodes the video's frame at the moment, and returns it as a PNG.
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
    let clip = run.video(moment.logged.surface)?.ok_or_else(absent)?;
    let samples = match moment.logged.screen.video_ms {
        Some(video_ms) => clip.samples_until(video_ms.max(moment.time_ms.unwrap_or(0))),
        None => clip.samples(),
    };
    let keyframe_ms = time_in_video(moment.logged, &samples).ok_or_else(absent)?;
    let at_ms = match moment.time_ms {
        Some(time_ms) if time_ms < moment.logged.at_ms => time_ms,
        Some(time_ms) => time_ms.max(keyframe_ms),
        None => keyframe_ms,
    };
    let sample_count = samples
        .partition_point(|sample| sample.at_ms <= at_ms)
        .max(1);
    let player = player.as_mut().map_err(|error| error.clone())?;
    let picture = player.seek(&clip, &samples[..sample_count])?;
    if is_last_use {
        player.dismiss();
    }
    pictures::png(&picture)
}

/// Returns the time at which the video shows the screen, or `None` if it never does.
fn time_in_video(logged: &LoggedScreen<'_>, samples: &[Sample]) -> Option<u64> {
    // The screen's own keyframe must be there, or the frame before it would be taken for the screen.
    if let Some(video_ms) = logged.screen.video_ms
        && samples.iter().any(|sample| sample.at_ms == video_ms)
    {
        return Some(video_ms);
    }
    // A device that gives no screenshot may still have streamed its screen.
    if logged.screen.screenshot.is_none() && samples.iter().any(|sample| !sample.is_key) {
        return Some(logged.at_ms);
    }
    None
}

/// Turns an error about missing video into a notice and `None`. A damaged video stays an error.
fn unless_video_is_off<T>(outcome: Result<T>, notice: &mut Option<String>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.code, FailureCode::VideoAbsent | FailureCode::VideoOff) => {
            debug!(code = ?error.code, "no video, so pictures come from screenshots");
            notice.get_or_insert(error.message);
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

fn screenshot(run: &Run, screen: &Screen) -> Result<Vec<u8>> {
    let Some(hash) = screen.screenshot else {
        let message = format!("the app gave no screenshot of screen {}", screen.index);
        let error = Error::input(FailureCode::ScreenshotAbsent, message);
        return Err(error.hint("try the screen before or after it"));
    };
    run.blob(hash)
}
