//! Runs many scripts, several at once, and again if they fail.

use std::sync::Arc;

use retap_engine::target::Launcher;
use retap_store::{Error, ErrorKind, Platform, Result, Run};
use tokio::task::JoinSet;

use super::perform::{perform, save_screenshots};
use super::placement::Placed;
use super::proposal::propose;
use super::result::ScriptResult;

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// How many web scripts may run at once.
    pub jobs: usize,
    /// How many more times a failed script is tried.
    pub retries: usize,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            jobs: 1,
            retries: 0,
        }
    }
}

/// The results are in the scripts' order. After an error that would stop any script, no more are started.
pub(crate) async fn perform_all(
    launcher: &Arc<Launcher>,
    scripts: Vec<Placed>,
    pace: Pace,
) -> Result<Vec<ScriptResult>> {
    let total = scripts.len();
    let (mut waiting, mut running) = (scripts.into_iter().enumerate().peekable(), JoinSet::new());
    let (mut results, mut fatal, mut is_device_busy) = (Vec::new(), None, false);
    let needs_device = |placed: &Placed| placed.target.platform() != Platform::Web;
    loop {
        while fatal.is_none() && running.len() < pace.jobs {
            let Some((position, placed)) =
                waiting.next_if(|(_, it)| !(is_device_busy && needs_device(it)))
            else {
                break;
            };
            let (launcher, holds_device) = (Arc::clone(launcher), needs_device(&placed));
            is_device_busy |= holds_device;
            running.spawn(async move {
                (
                    position,
                    holds_device,
                    attempt(&launcher, placed, pace.retries, total == 1).await,
                )
            });
        }
        let Some(joined) = running.join_next().await else {
            break;
        };
        let (position, held_device, outcome) =
            joined.map_err(|error| Error::internal(format!("a script broke: {error}")))?;
        is_device_busy &= !held_device;
        match outcome {
            Ok(result) => {
                if total > 1 {
                    let word = if result.verdict.passed() {
                        "passed"
                    } else {
                        "failed"
                    };
                    launcher.context().progress_at(
                        results.len() + 1,
                        total,
                        format!("{word} {}", result.name),
                    );
                }
                results.push((position, result));
            }
            Err(error) => fatal = fatal.or(Some(error)),
        }
    }
    results.sort_by_key(|(position, _)| *position);
    fatal.map_or(
        Ok(results.into_iter().map(|(_, result)| result).collect()),
        Err,
    )
}

async fn attempt(
    launcher: &Launcher,
    placed: Placed,
    retries: usize,
    narrates: bool,
) -> Result<ScriptResult> {
    let (context, mut runs) = (launcher.context().clone(), Vec::<Run>::new());
    let error = loop {
        let (run, error) = match perform(launcher, &placed, narrates).await {
            Ok(run) => (run, None),
            // Such an error, as of an app that cannot be reached, may be this script's alone.
            Err(error) => match &error.run_id {
                Some(id) if error.kind != ErrorKind::Interrupted => {
                    (context.catalogue.open(id)?, Some(error))
                }
                _ => return Err(error),
            },
        };
        let has_passed = run.manifest().outcome == Some(retap_store::Ending::Completed);
        runs.push(run);
        if has_passed || runs.len() > retries {
            break error;
        }
    };
    let judge = move || {
        let (script, last) = (&placed.script, runs.last().expect("it ran at least once"));
        let mut result = ScriptResult::of(&context, &runs)?;
        (result.kind, result.script, result.total) =
            (script.kind, script.path.clone(), script.all_steps().count());
        result.contract = script.contract.clone();
        result.screenshots = save_screenshots(&context, last)?;
        result.proposal = propose(&context, last);
        Ok(ScriptResult { error, ..result })
    };
    tokio::task::spawn_blocking(judge)
        .await
        .map_err(|error| Error::internal(format!("judging broke: {error}")))?
}
