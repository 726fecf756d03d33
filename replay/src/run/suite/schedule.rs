//! Runs scripts concurrently, and retries those that fail.

use std::sync::Arc;

use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::{Ending, Error, ErrorKind, Platform, Result, Run};
use tokio::task::{JoinSet, spawn_blocking};
use tracing::debug;

use super::order;
use super::perform::{perform, save_screenshots};
use super::placement::PlacedScript;
use super::proposal::propose;
use super::result::ScriptResult;
use crate::run::sign_in::SignIns;
use crate::support::app_queue::App;

/// The concurrency and the retries of a suite.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schedule {
    /// How many web scripts may run at once. Without it, that depends on whether the project calls them independent.
    pub jobs: Option<usize>,
    /// How many more times a failed script is tried.
    pub retries: usize,
}

/// A script whose task has ended.
struct Finished {
    position: usize,
    app: App,
    used_device: bool,
    outcome: Result<ScriptResult>,
}

/// Runs the scripts and returns their results in the same order.
///
/// Only one script uses a device at a time. After an error that would stop every script, no more
/// are started.
pub(crate) async fn perform_all(
    launcher: &Arc<Launcher>,
    scripts: Vec<PlacedScript>,
    schedule: Schedule,
) -> Result<Vec<ScriptResult>> {
    let total = scripts.len();
    let (jobs, mut waiting) = order::plan(launcher, scripts, schedule.jobs)?;
    debug!(total, jobs, retries = schedule.retries, "running a suite");
    let reports_steps = total == 1;
    let sign_ins = Arc::new(SignIns::new(schedule.retries));
    let mut running = JoinSet::new();
    let mut results = Vec::new();
    let mut fatal_error = None;
    let mut is_device_busy = false;
    loop {
        while fatal_error.is_none() && running.len() < jobs {
            if let Some((position, next)) = waiting.peek()
                && is_device_busy
                && needs_device(next)
            {
                debug!(script = position + 1, "the script waits for the device");
                break;
            }
            let Some((app, (position, placed))) = waiting.start() else {
                break;
            };
            let used_device = needs_device(&placed);
            if used_device {
                is_device_busy = true;
            }
            debug!(
                script = position + 1,
                running = running.len(),
                "starting a script"
            );
            let launcher = Arc::clone(launcher);
            let sign_ins = Arc::clone(&sign_ins);
            running.spawn(async move {
                let outcome = perform_with_retries(
                    &launcher,
                    &sign_ins,
                    placed,
                    position,
                    schedule.retries,
                    reports_steps,
                )
                .await;
                Finished {
                    position,
                    app,
                    used_device,
                    outcome,
                }
            });
        }

        let Some(joined) = running.join_next().await else {
            break;
        };
        let finished =
            joined.map_err(|error| Error::internal(format!("a script broke: {error}")))?;
        waiting.end(finished.app);
        if finished.used_device {
            is_device_busy = false;
        }
        match finished.outcome {
            Ok(result) => {
                if total > 1 {
                    report_progress(launcher.context(), results.len() + 1, total, &result);
                }
                results.push((finished.position, result));
            }
            Err(error) => {
                debug!(script = finished.position + 1, code = %error.code, "an error stops the suite");
                fatal_error.get_or_insert(error);
            }
        }
    }
    if let Some(error) = fatal_error {
        return Err(error);
    }
    results.sort_by_key(|(position, _)| *position);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

fn needs_device(placed: &PlacedScript) -> bool {
    placed.target.platform() != Platform::Web
}

fn report_progress(context: &Context, done: usize, total: usize, result: &ScriptResult) {
    let status = if result.verdict.passed() {
        "passed"
    } else {
        "failed"
    };
    context.progress_at(done, total, format!("{status} {}", result.name));
}

async fn perform_with_retries(
    launcher: &Launcher,
    sign_ins: &SignIns,
    mut placed: PlacedScript,
    position: usize,
    retries: usize,
    reports_steps: bool,
) -> Result<ScriptResult> {
    let context = launcher.context().clone();
    let mut runs = Vec::new();
    let signed_in = sign_ins.apply(launcher, &mut placed).await;
    let last_error = loop {
        // The run of a sign-in that failed stands in for the script's.
        let outcome = match signed_in.clone() {
            Ok(()) => perform(launcher, &placed, reports_steps).await,
            Err(error) => Err(error),
        };
        let (run, error) = recover_run(&context, outcome)?;
        let passed = run.manifest().outcome == Some(Ending::Completed);
        runs.push(run);
        let will_retry = !passed && signed_in.is_ok() && runs.len() <= retries;
        debug!(
            script = position + 1,
            attempt = runs.len(),
            passed,
            will_retry,
            error_code = error.as_ref().map(|error| error.code.as_str()),
            "an attempt ended"
        );
        if !will_retry {
            break error;
        }
    };
    spawn_blocking(move || result_of(&context, &placed, &runs, last_error))
        .await
        .map_err(|error| Error::internal(format!("judging broke: {error}")))?
}

/// Returns the run, together with the error that cut it short if one did.
///
/// Such an error, as for an unreachable app, may concern this run alone. An interruption, or an
/// error that left no run, is returned as `Err`.
pub(crate) fn recover_run(context: &Context, outcome: Result<Run>) -> Result<(Run, Option<Error>)> {
    let error = match outcome {
        Ok(run) => return Ok((run, None)),
        Err(error) => error,
    };
    match &error.run_id {
        Some(id) if error.kind != ErrorKind::Interrupted => {
            let run = context.catalogue.open(id)?;
            Ok((run, Some(error)))
        }
        _ => Err(error),
    }
}

fn result_of(
    context: &Context,
    placed: &PlacedScript,
    runs: &[Run],
    error: Option<Error>,
) -> Result<ScriptResult> {
    let script = &placed.script;
    let last_run = runs.last().expect("a script runs at least once");
    let mut from_logs = ScriptResult::of(context, runs)?;
    if error.is_some() {
        // The run may be that of the script's sign-in.
        from_logs.name = script.secrets.redact_text(&script.name).into_owned();
    }
    Ok(ScriptResult {
        kind: script.kind,
        script: script.path.clone(),
        total: script.all_steps().count(),
        contract: script.contract.clone(),
        screenshots: save_screenshots(context, last_run)?,
        proposal: propose(context, script, last_run),
        error,
        ..from_logs
    })
}
