//! `verify RUN --offline`: replays a run from its log, in a browser that has no network.

use std::path::Path;
use std::sync::Arc;

use retap_engine::platform::web::{
    self, Browser, ChromiumDriver, FrontendBuild, Isolation, Playback,
};
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::{BrowserChoice, Target};
use retap_store::secrets::Secrets;
use retap_store::{
    Action, Error, EventKind, FailureCode, LoggedEvent, Platform, Purpose, Result, Run, Signal,
    Step, StepSpan, files,
};
use tracing::debug;

use super::pixels::{self, PixelReport};
use super::replay::{self, Mode};
use super::script::{self, RecordedStep};
use super::stand_ins::stand_in_secrets;
use super::trust::upload_paths;
use super::{Verification, captured, no_surface};

#[derive(Clone, Default)]
pub struct OfflineRequest {
    pub run: String,
    /// The URL or the folder of a new build to take documents, scripts and styles from.
    pub frontend: Option<String>,
    pub watch: bool,
    /// The number of the step to stop after. With `watch`, the browser then stays open until it is
    /// closed.
    pub until: Option<usize>,
}

/// Performs a recorded web run again, answering its requests from the log.
pub async fn offline(context: &Context, request: OfflineRequest) -> Result<Verification> {
    let recording = Arc::new(context.catalogue.open(&request.run)?);
    require_replayable(&recording)?;
    let frontend = request
        .frontend
        .as_deref()
        .map(frontend_build)
        .transpose()?;
    let uploads = context.catalogue.scratch()?;
    let mut steps = detached_steps(&recording, uploads.path())?;
    if let Some(until) = request.until {
        steps.truncate(recording.timeline().numbered(until)?.index + 1);
    }

    let has_frontend = frontend.is_some();
    debug!(steps = steps.len(), has_frontend, "replaying offline");
    let profile = context.catalogue.scratch()?;
    let browser = Arc::new(Browser::launch_to_replay(&recording, profile, request.watch).await?);
    let playbacks = playbacks(&recording, frontend.as_ref());
    let isolation = Isolation::Fresh.unless_watched(request.watch);
    let mut runner = start(context, &browser, &recording, &playbacks, isolation).await?;
    let work = async {
        let report = perform(&mut runner, &recording, &steps, &playbacks, has_frontend).await?;
        if request.until.is_some() && request.watch {
            context.progress(
                "stopped; press F12 for DevTools, and close the window or press Ctrl-C to end",
            );
            context
                .cancel
                .run_until_cancelled(browser.windows_closed())
                .await;
        }
        Ok(report)
    };
    let outcome = work.await;
    let (mut report, replay) = runner.finish(outcome).await?;
    report.compare(context, &recording, &replay, &steps)?;
    Ok(Verification {
        pixels: Some(report),
        stopped_after: request.until,
        ..Verification::of(&recording, &replay)?
    })
}

/// Reads the value of `--frontend`.
pub(super) fn frontend_build(text: &str) -> Result<FrontendBuild> {
    if Path::new(text).is_dir() {
        return FrontendBuild::folder(Path::new(text));
    }
    if let Ok(Target::Web(url)) = Target::parse(text) {
        return Ok(FrontendBuild::server(url));
    }
    let message = format!("the front end is neither a folder nor an http or https URL: {text}");
    Err(Error::input(FailureCode::TargetInvalid, message)
        .hint("give the folder of a build, such as dist, or a URL such as http://127.0.0.1:4173"))
}

/// Returns the recording's steps, as a replay with no server performs them. Their uploads are put in that folder.
pub(super) fn detached_steps<'a>(
    recording: &'a Run,
    uploads: &Path,
) -> Result<Vec<RecordedStep<'a>>> {
    let mut steps = script::steps(recording)?;
    for (recorded, span) in steps.iter_mut().zip(&recording.timeline().steps) {
        detach_from_machine(recording, span, &mut recorded.step.action, uploads)?;
        // There is no server to clean up, and timers run at another pace than they did.
        recorded.step.teardown = false;
        recorded.extend_timeout();
    }
    captured::adapt_for_offline(recording, &mut steps);
    Ok(steps)
}

/// Returns the same steps as [`detached_steps`] without their expectations, provided that the run can be replayed.
pub(crate) fn offline_steps(recording: &Run, uploads: &Path) -> Result<Vec<Step>> {
    require_replayable(recording)?;
    let steps = detached_steps(recording, uploads)?;
    Ok(steps.into_iter().map(|recorded| recorded.step).collect())
}

/// Returns a playback for each of the recording's surfaces.
pub(super) fn playbacks(
    recording: &Arc<Run>,
    frontend: Option<&FrontendBuild>,
) -> Vec<Arc<Playback>> {
    let mut playbacks = Vec::new();
    for (id, surface) in (0..).zip(recording.surfaces()) {
        let playback = Playback::new(
            Arc::clone(recording),
            id,
            surface.clone(),
            frontend.cloned(),
        );
        playbacks.push(Arc::new(playback));
    }
    playbacks
}

/// Opens the run of a replay, with a browser context for each playback.
pub(crate) async fn start(
    context: &Context,
    browser: &Arc<Browser>,
    recording: &Run,
    playbacks: &[Arc<Playback>],
    isolation: Isolation,
) -> Result<Runner> {
    let confine = recording.provenance().purpose == Purpose::Explore;
    let mut drivers = Vec::new();
    for (surface, playback) in recording.surfaces().zip(playbacks) {
        let browser = Arc::clone(browser);
        let driver =
            ChromiumDriver::replaying(browser, Arc::clone(playback), isolation, confine).await?;
        drivers.push((surface.name.clone(), Box::new(driver)));
    }
    let mut drivers = drivers.into_iter();
    let (actor, first) = drivers.next().ok_or_else(no_surface)?;
    let plan = Plan {
        purpose: Purpose::Verify,
        target: Target::web(&recording.provenance().target)?,
        name: Some(recording.id().to_owned()),
        secrets: stand_in_secrets(recording)?,
        actor,
        browser: BrowserChoice::default(),
    };
    let mut runner = Runner::start_on(context, plan, first).await?;
    for (actor, driver) in drivers {
        if let Err(error) = runner.attach(&actor, driver).await {
            // `finish` seals the run and returns the error, which then names the run.
            let finished = runner.finish::<Runner>(Err(error)).await;
            return finished.map(|(runner, _run)| runner);
        }
    }
    runner.reuse_model_answers(recording);
    for span in &recording.timeline().steps {
        if (reaches_outside(&span.step.action) || captured::has_foreign_failure(span))
            && let Some(failure) = span.result.and_then(|result| result.failure.clone())
        {
            runner.reuse_failure(span.index, failure);
        }
    }
    Ok(runner)
}

async fn perform(
    runner: &mut Runner,
    recording: &Arc<Run>,
    steps: &[RecordedStep<'_>],
    playbacks: &[Arc<Playback>],
    has_frontend: bool,
) -> Result<PixelReport> {
    let pixels_not_compared = pixels::why_not_comparable(recording, &runner.recorder().view()?);
    if pixels_not_compared.is_some() {
        debug!("pixels are not compared, because the browser build or the fonts differ");
    }
    // A new build is expected to look different, so its screenshots are never retaken.
    let mode = if has_frontend {
        Mode::NewFrontend {
            playbacks: playbacks.to_vec(),
        }
    } else {
        Mode::Offline {
            playbacks: playbacks.to_vec(),
            retakes_screens: pixels_not_compared.is_none(),
        }
    };
    let screenshots_retaken = replay::perform(runner, recording, steps, mode).await?;
    let unanswered = playbacks.iter().flat_map(|playback| playback.unanswered());
    Ok(PixelReport {
        pixels_not_compared,
        screenshots_retaken,
        unanswered_requests: unanswered.collect(),
        ..PixelReport::default()
    })
}

pub(super) fn require_replayable(recording: &Run) -> Result<()> {
    let provenance = recording.provenance();
    if provenance.platform != Platform::Web {
        let message = format!(
            "only a web run can be replayed offline, and this one is of {}",
            provenance.platform
        );
        return Err(Error::input(FailureCode::OfflineUnsupported, message)
            .hint("use `verify RUN` with a device, or --audit"));
    }
    if !recording.manifest().withheld.is_empty() {
        let message = "the bundle was exported without its network bodies";
        return Err(Error::input(FailureCode::BodyWithheld, message)
            .hint("ask for an export made without --no-network"));
    }
    if recording.events().iter().any(is_replayed_response) {
        let message = "this run is itself an offline replay, and holds no bodies";
        let original = provenance.name.as_deref().unwrap_or_default();
        let hint = format!("replay the original: retap verify {original} --offline");
        return Err(Error::input(FailureCode::OfflineUnsupported, message).hint(hint));
    }
    Ok(())
}

fn is_replayed_response(event: &LoggedEvent) -> bool {
    let EventKind::Signal(Signal::Response(response)) = &event.kind else {
        return false;
    };
    response.body_omitted.as_deref() == Some(Playback::BODY_ELSEWHERE)
}

/// Whether the action needs a server or this machine, so that a replay can only repeat its outcome.
fn reaches_outside(action: &Action) -> bool {
    matches!(
        action,
        Action::Request(_) | Action::Shell { .. } | Action::AssertDownload { .. }
    )
}

/// Removes from a step whatever would wait, reach a server, or read this machine's files.
fn detach_from_machine(
    run: &Run,
    span: &StepSpan<'_>,
    action: &mut Action,
    folder: &Path,
) -> Result<()> {
    match action {
        // The playback advances the clock for a wait if the page needs that.
        Action::Wait { .. } => *action = Action::Settle,
        _ if reaches_outside(action) => *action = Action::Settle,
        Action::Upload { files: uploads, .. } => {
            if let Some(copies) =
                web::uploads::restore(run, span, uploads.len(), &Secrets::default(), folder)?
            {
                *uploads = upload_paths(&copies);
                return Ok(());
            }
            // A run of format 1 holds only the names.
            for upload in uploads {
                let name = Path::new(upload).file_name().unwrap_or("upload".as_ref());
                let stand_in = folder.join(name);
                files::write_atomically(&stand_in, &[])?;
                *upload = stand_in.to_string_lossy().into_owned();
            }
        }
        _ => {}
    }
    Ok(())
}
