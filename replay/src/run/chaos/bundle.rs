//! Keeps a fork as a bundle that holds its recording too, and replays such a bundle.

use std::sync::Arc;

use retap_engine::support::Context;
use retap_store::{Error, EventKind, Failure, FailureCode, Result, Run, files};

use super::findings::Sighting;
use super::fork::Fork;
use super::plan::{self, Trial};
use super::recording::Recording;
use super::search::Search;
use crate::inspect::verdict::{PrimaryFailure, Status, Verdict};
use crate::run::verify::{PixelReport, Verification};

/// The size of the largest blob that a bundle can hold.
pub(super) const MAX_RECORDING_BYTES: u64 = 128 << 20;

/// Seals a fork with its fault, its findings and its recording.
pub(super) async fn keep(
    context: &Context,
    fork: Fork,
    trial: &Trial,
    sightings: &[Sighting],
) -> Result<Run> {
    if let Err(error) = describe(&fork, trial, sightings) {
        fork.discard().await;
        return Err(error);
    }
    fork.seal(context).await
}

fn describe(fork: &Fork, trial: &Trial, sightings: &[Sighting]) -> Result<()> {
    let Some(path) = trial.recording.run.path() else {
        return Err(Error::internal("a recording that is forked has no file"));
    };
    let recorder = fork.runner().recorder();
    let findings = sightings.iter().map(|sighting| sighting.finding.clone());
    let described = retap_store::Fork {
        fault: trial.fault.clone(),
        // A sealed bundle has been redacted, and searching its bytes again could only damage it.
        recording: recorder.put_image(&files::read(path, MAX_RECORDING_BYTES)?)?,
        findings: findings.collect(),
    };
    recorder.append(None, EventKind::Fork(Box::new(described)))?;
    Ok(())
}

/// Performs a kept fork again. It passes if each of the fork's findings shows again.
pub async fn replay(
    context: &Context,
    bundle: &Run,
    kept: &retap_store::Fork,
    watch: bool,
) -> Result<Verification> {
    let folder = context.catalogue.scratch()?;
    let path = folder.path().join("recording.retap");
    files::write_derived(&path, &bundle.blob(kept.recording)?)?;
    let recording = Recording::of(context, Run::open(&path)?, &path.to_string_lossy())?;
    let Some(trial) = plan::trial_of(&Arc::new(recording), &kept.fault)? else {
        let message = "the bundle's fault fits no request of its recording";
        let error = Error::input(FailureCode::OfflineUnsupported, message);
        return Err(error.hint("run `retap chaos` on the recording again"));
    };
    context.progress(format!(
        "replaying the fork in which {}",
        trial.description()
    ));
    let search = Search::start(context.clone(), &trial.recording.run, watch).await?;
    let (fork, sightings) = search.record(&trial).await?;
    let replayed = keep(context, fork, &trial, &sightings).await?;

    let mut verdict = Verdict::of(&replayed)?;
    let missing = kept.findings.iter().find(|finding| {
        let mut shown = sightings.iter();
        shown.all(|sighting| sighting.finding.id != finding.id)
    });
    if let Some(finding) = missing {
        let message = format!("the fork does not show this again: {}", finding.title);
        verdict.status = Status::Failed;
        verdict.primary_failure = Some(PrimaryFailure {
            failure: Failure::new(FailureCode::NotReproduced, message),
            step_index: None,
            screen_index: None,
        });
    }
    Ok(Verification {
        verdict,
        verified_run_id: bundle.id().to_owned(),
        reproduced: Some(missing.is_none()),
        not_carried_over: Vec::new(),
        stopped_after: None,
        pixels: Some(compare_screens(bundle, &replayed)),
    })
}

fn compare_screens(bundle: &Run, replayed: &Run) -> PixelReport {
    let mut report = PixelReport::default();
    let recorded = bundle.timeline();
    let now = replayed.timeline();
    let mut previous = None;
    for (before, after) in recorded.steps.iter().zip(&now.steps) {
        let Some((before, after)) = recorded.screen_after(before).zip(now.screen_after(after))
        else {
            continue;
        };
        if previous.replace(before.index) == Some(before.index) {
            continue;
        }
        report.screens_compared += 1;
        if before.screenshot == after.screenshot {
            report.screens_identical += 1;
        }
    }
    report
}
