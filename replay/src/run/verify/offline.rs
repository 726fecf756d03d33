//! `verify RUN --offline`: the same run again in a browser that has no network.

use std::path::Path;
use std::sync::Arc;

use retap_engine::platform::web::{self, Browser, ChromiumDriver, Playback};
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::Target;
use retap_store::secrets::{self, Secrets};
use retap_store::{
    Action, Error, EventKind, FailureCode, Hash, Input, Platform, Purpose, Result, Run, Signal,
    StepSpan, files,
};

use super::Verification;
use super::pixels::{self, PixelReport};
use super::replay::{self, Mode};
use super::script::{self, Recorded};

#[derive(Clone, Default)]
pub struct OfflineRequest {
    pub run: String,
    /// A new build to take documents, scripts and styles from.
    pub frontend: Option<String>,
    pub watch: bool,
    /// Stop after the step with this number, and keep the browser open until it is closed.
    pub until: Option<usize>,
}

pub async fn offline(context: &Context, request: OfflineRequest) -> Result<Verification> {
    let recording = Arc::new(context.catalogue.open(&request.run)?);
    require_replayable(&recording)?;
    let frontend = request
        .frontend
        .as_deref()
        .map(Target::parse)
        .transpose()?
        .and_then(|target| target.url().cloned());
    let stand_ins = context.catalogue.scratch()?;
    let mut steps = script::steps(&recording)?;
    let secrets = stand_in_secrets(&recording)?;
    for (recorded, span) in steps.iter_mut().zip(&recording.timeline().steps) {
        detach_from_machine(
            &recording,
            span,
            &mut recorded.step.action,
            stand_ins.path(),
        )?;
        // There is no server to clean up, and timers run at another pace than they did.
        recorded.step.teardown = false;
        recorded.extend_timeout();
    }
    if let Some(until) = request.until {
        steps.truncate(recording.timeline().numbered(until)?.index + 1);
    }

    let browser =
        Arc::new(Browser::launch_offline(context.catalogue.scratch()?, request.watch).await?);
    let confine = recording.provenance().purpose == Purpose::Explore;
    let (mut playbacks, mut drivers) = (Vec::new(), Vec::new());
    for (id, surface) in (0..).zip(recording.surfaces()) {
        let playback = Arc::new(Playback::new(
            Arc::clone(&recording),
            id,
            surface.clone(),
            frontend.clone(),
        ));
        let driver = ChromiumDriver::replaying(
            Arc::clone(&browser),
            Arc::clone(&playback),
            request.watch,
            confine,
        )
        .await?;
        drivers.push((surface.name.clone(), Box::new(driver)));
        playbacks.push(playback);
    }
    let mut drivers = drivers.into_iter();
    let (actor, first) = drivers
        .next()
        .ok_or_else(|| Error::input(FailureCode::RunEmpty, "the run has no surface"))?;
    let (target, name) = (
        Target::web(&recording.provenance().target)?,
        Some(recording.id().to_owned()),
    );
    let plan = Plan {
        purpose: Purpose::Verify,
        target,
        name,
        secrets,
        actor,
    };
    let mut runner = Runner::start_on(context, plan, first).await?;
    let outcome = async {
        for (actor, driver) in drivers {
            runner.attach(&actor, driver).await?;
        }
        let report = perform(
            &mut runner,
            &recording,
            &steps,
            &playbacks,
            frontend.is_some(),
        )
        .await?;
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
    let outcome = outcome.await;
    let (mut report, replay) = runner.finish(outcome).await?;
    report.compare(context, &recording, &replay, &steps)?;
    Ok(Verification {
        pixels: Some(report),
        stopped_after: request.until,
        ..Verification::of(&recording, &replay)?
    })
}

async fn perform(
    runner: &mut Runner,
    recording: &Arc<Run>,
    steps: &[Recorded<'_>],
    playbacks: &[Arc<Playback>],
    has_frontend: bool,
) -> Result<PixelReport> {
    runner.reuse_model_answers(recording);
    let pixels_not_compared = pixels::obstacle(recording, &runner.recorder().view()?);
    // A new build is expected to look different, so waiting for it to look the same would be waste.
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

fn require_replayable(recording: &Run) -> Result<()> {
    let refuse = |code, message: String, hint: &str| Err(Error::input(code, message).hint(hint));
    let provenance = recording.provenance();
    let is_replay = |event: &retap_store::Logged| matches!(&event.kind, EventKind::Signal(retap_store::Signal::Response(it)) if it.body_omitted.as_deref() == Some(Playback::BODY_ELSEWHERE));
    if provenance.platform != Platform::Web {
        refuse(
            FailureCode::OfflineUnsupported,
            format!(
                "only a web run can be replayed offline, and this one is of {}",
                provenance.platform
            ),
            "use `verify RUN` with a device, or --audit",
        )
    } else if !recording.manifest().withheld.is_empty() {
        refuse(
            FailureCode::BodyWithheld,
            "the bundle was exported without its network bodies".into(),
            "ask for an export made without --no-network",
        )
    } else if recording.events().iter().any(is_replay) {
        let original = provenance.name.as_deref().unwrap_or_default();
        refuse(
            FailureCode::OfflineUnsupported,
            "this run is itself an offline replay, and holds no bodies".into(),
            &format!("replay the original: retap verify {original} --offline"),
        )
    } else {
        Ok(())
    }
}

/// Takes out of a step whatever would wait, reach a server, or read this machine's files.
fn detach_from_machine(
    run: &Run,
    span: &StepSpan<'_>,
    action: &mut Action,
    folder: &Path,
) -> Result<()> {
    match action {
        // The playback passes the time of a wait, if anything needs it.
        Action::Wait { .. } | Action::Request(_) => *action = Action::Settle,
        Action::Upload { files: uploads, .. } => {
            if let Some(copies) =
                web::uploads::restore(run, span, uploads.len(), &Secrets::default(), folder)?
            {
                *uploads = copies
                    .iter()
                    .map(|copy| copy.display().to_string())
                    .collect();
                return Ok(());
            }
            // A run of format 1 holds only the names.
            for upload in uploads {
                let stand_in =
                    folder.join(Path::new(upload).file_name().unwrap_or("upload".as_ref()));
                files::write_atomically(&stand_in, &[])?;
                *upload = stand_in.to_string_lossy().into_owned();
            }
        }
        _ => {}
    }
    Ok(())
}

/// A made-up value for each secret typed into a secure field, as long as the real one, so that it shows as many dots.
fn stand_in_secrets(recording: &Run) -> Result<Secrets> {
    let (mut stand_ins, mut typed) = (Secrets::default(), None);
    for event in recording.events() {
        match &event.kind {
            EventKind::Intent {
                input: Input::Fill { text, .. } | Input::Text { text },
                ..
            } => {
                typed = secrets::names_in(text)
                    .next()
                    .filter(|name| *text == secrets::placeholder(name) && !stand_ins.knows(name));
            }
            EventKind::Signal(Signal::SecretShape { name, shape }) if !stand_ins.knows(name) => {
                let mut digits = "7391852046".chars().cycle();
                let mut letters = "qzxkvjwb".chars().cycle();
                let made_up = shape.chars().filter_map(|class| match class {
                    '9' => digits.next(),
                    'a' => letters.next(),
                    _ => Some('-'),
                });
                stand_ins.add(name, &made_up.collect::<String>());
                typed = None;
            }
            EventKind::Observation { tree } => {
                let Some(name) = typed.take() else { continue };
                let field = recording
                    .tree(*tree)?
                    .elements
                    .into_iter()
                    .find(|element| element.secure && element.focused);
                if let Some(dots) = field.and_then(|field| field.value) {
                    // Strong enough for a page's own rules, and different for each name.
                    let value = format!("Zq7!{}", Hash::of(name.as_bytes()));
                    stand_ins.add(
                        name,
                        &value
                            .chars()
                            .cycle()
                            .take(dots.chars().count())
                            .collect::<String>(),
                    );
                }
            }
            _ => {}
        }
    }
    Ok(stand_ins)
}
