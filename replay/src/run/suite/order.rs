//! Decides how many of a suite's scripts run at once, and which start first.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::thread::available_parallelism;

use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_engine::target::apps::WebSettings;
use retap_store::{Ending, Platform, Purpose, Result, RunState};
use url::Url;

use super::placement::PlacedScript;
use crate::support::app_queue::AppQueue;

/// A script waits for its app about half of the time, so two keep a core busy.
const JOBS_PER_CORE: usize = 2;
/// One browser process serves all scripts, and each needs some hundred megabytes.
const MAX_DEFAULT_JOBS: usize = 12;
/// How many of the project's newest runs are read for each script of the suite.
const RUNS_SEARCHED_PER_SCRIPT: usize = 3;
/// The assumed time of a step in a script that has not passed on this machine.
const USUAL_STEP_MS: u64 = 250;

/// The scripts that have yet to start, each with its position in the suite.
type Queue = AppQueue<(usize, PlacedScript)>;

/// Returns the number of jobs and the queue. `asked_jobs` is the number that the command gave.
pub(super) fn plan(
    launcher: &Launcher,
    scripts: Vec<PlacedScript>,
    asked_jobs: Option<usize>,
) -> Result<(usize, Queue)> {
    let context = launcher.context();
    let mut scripts: Vec<_> = scripts.into_iter().enumerate().collect();
    let is_web = |(_, placed): &(usize, PlacedScript)| placed.target.platform() == Platform::Web;
    let may_overlap = scripts.len() > 1 && scripts.iter().any(is_web);
    if !may_overlap || !WebSettings::of(context.project())?.independent_scripts {
        return Ok((asked_jobs.unwrap_or(1), in_order(scripts)));
    }
    let jobs = asked_jobs.unwrap_or_else(jobs_for_this_machine);
    if scripts.len() > jobs {
        launcher.pass_contexts_on();
    }
    if jobs == 1 {
        return Ok((jobs, in_order(scripts)));
    }
    // A long script that starts last would run alone at the end.
    let durations = latest_durations(context, scripts.len() * RUNS_SEARCHED_PER_SCRIPT);
    scripts.sort_by_cached_key(|(_, placed)| Reverse(expected_ms(placed, &durations)));
    let by_app = scripts.into_iter().map(|(position, placed)| {
        let app = placed.target.url().map(Url::origin);
        (app, (position, placed))
    });
    Ok((jobs, AppQueue::new(by_app)))
}

fn in_order(scripts: Vec<(usize, PlacedScript)>) -> Queue {
    AppQueue::new(scripts.into_iter().map(|script| (None, script)))
}

fn jobs_for_this_machine() -> usize {
    let cores = available_parallelism().map_or(1, usize::from);
    (cores * JOBS_PER_CORE).min(MAX_DEFAULT_JOBS)
}

fn expected_ms(placed: &PlacedScript, durations: &HashMap<String, u64>) -> u64 {
    match durations.get(&placed.script.name) {
        Some(&duration) => duration,
        None => placed.script.all_steps().count() as u64 * USUAL_STEP_MS,
    }
}

/// Returns, by the script's name, how long its newest passing run took.
fn latest_durations(context: &Context, max_runs: usize) -> HashMap<String, u64> {
    let entries = context.catalogue.list().into_iter();
    let scripts =
        entries.filter(|entry| entry.state == RunState::Sealed && entry.is_for(Purpose::Script));
    let mut durations = HashMap::new();
    for entry in scripts.take(max_runs) {
        if let Ok(manifest) = entry.manifest()
            && manifest.outcome == Some(Ending::Completed)
            && let Some(name) = manifest.provenance.name
        {
            durations.entry(name).or_insert(manifest.duration_ms);
        }
    }
    durations
}
