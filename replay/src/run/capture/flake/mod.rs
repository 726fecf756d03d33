//! Says why one attempt at a test failed although another passed.
//!
//! `trace` lists what reached the page in each of the two runs, and `causes` compares those lists. No list shows whether
//! the date or a random number mattered, so `experiment` replays the failed run with those of the other.

mod causes;
mod experiment;
mod trace;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use retap_engine::support::Context;
use retap_store::{Ending, Purpose, Result, Run, RunState, TestOutcome};
use schemars::JsonSchema;
use serde::Serialize;

use self::experiment::Laboratory;
use self::trace::Trace;
use super::CapturedRun;

/// An experiment takes a few replays, so a suite in which everything fails gets only this many.
const MAX_EXPERIMENTS: usize = 10;
/// How many of the project's earlier captured runs are searched for one that passed.
const MAX_EARLIER_RUNS: usize = 10_000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flake {
    pub name: String,
    pub failed_run_id: String,
    pub passed_run_id: String,
    /// The run that passed is from an earlier capture, so the app or the test may have changed since.
    pub passed_earlier: bool,
    pub first_divergence: Divergence,
}

/// Where a failed attempt first differs from one that passed, in a way that matters.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Divergence {
    pub cause: Cause,
    pub message: String,
    /// The number of the step in the failed run. It is null for the launch.
    pub step: Option<usize>,
    /// That step in words.
    pub description: String,
    /// The line of the test.
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    ResponseOrder,
    SlowResponse,
    Timer,
    Date,
    Randomness,
    /// A server gave another answer to the same request.
    DifferentResponse,
    /// A script or a style sheet of the app is not the same.
    ChangedCode,
    /// The test itself took other steps.
    DifferentSteps,
    Unknown,
}

/// A cause, before it is tied to a step for the result.
struct Explanation {
    cause: Cause,
    message: String,
    /// The position of a step of the failed run.
    step: usize,
}

/// Explains each test that failed in this capture, and passed in it or in an earlier one.
pub(super) async fn explain_all(
    context: &Context,
    runs: &[&CapturedRun],
    problems: &mut Vec<String>,
) -> Vec<Flake> {
    let mut passed: HashMap<&str, &str> = HashMap::new();
    for run in runs
        .iter()
        .filter(|run| run.test.outcome == TestOutcome::Passed)
    {
        passed.entry(&run.name).or_insert(&run.run_id);
    }
    let mut names = HashSet::new();
    // A script has no file of a test, and each of its runs may do something else.
    let failed: Vec<&&CapturedRun> = runs
        .iter()
        .filter(|run| run.test.outcome.is_failure() && run.test.file.is_some())
        .filter(|run| names.insert(run.name.as_str()))
        .collect();
    names.retain(|name| !passed.contains_key(name));
    let earlier = earlier_passes(context, names);
    let mut laboratory = Laboratory::new(context);
    let mut flakes = Vec::new();
    for run in failed {
        let own = passed.get(run.name.as_str()).map(|id| (*id).to_owned());
        let passed_earlier = own.is_none();
        let Some(passed_run_id) = own.or_else(|| earlier.get(&run.name).cloned()) else {
            continue;
        };
        let may_experiment = flakes.len() < MAX_EXPERIMENTS && !context.cancel.is_cancelled();
        let laboratory = may_experiment.then_some(&mut laboratory);
        match explain(context, &run.run_id, &passed_run_id, laboratory, problems).await {
            Ok(first_divergence) => flakes.push(Flake {
                name: run.name.clone(),
                failed_run_id: run.run_id.clone(),
                passed_run_id,
                passed_earlier,
                first_divergence,
            }),
            Err(error) => problems.push(format!(
                "the attempts at {} could not be compared: {}",
                run.name, error.message
            )),
        }
    }
    flakes
}

/// The id of the newest run that passed, for each of these tests that has one.
fn earlier_passes(context: &Context, mut names: HashSet<&str>) -> HashMap<String, String> {
    let mut found = HashMap::new();
    if names.is_empty() {
        return found;
    }
    let entries = context.catalogue.list().into_iter();
    let captured =
        entries.filter(|entry| entry.is_for(Purpose::Capture) && entry.state == RunState::Sealed);
    for entry in captured.take(MAX_EARLIER_RUNS) {
        if let Ok(manifest) = entry.manifest()
            && manifest.outcome == Some(Ending::Completed)
            && let Some(name) = manifest.provenance.name
            && names.contains(name.as_str())
            // The run of a test that skipped itself is completed too.
            && let Ok(run) = entry.open()
            && CapturedRun::of(&run).test.outcome == TestOutcome::Passed
        {
            names.remove(name.as_str());
            found.insert(name, entry.id);
        }
        if names.is_empty() {
            break;
        }
    }
    found
}

async fn explain(
    context: &Context,
    failed_id: &str,
    passed_id: &str,
    laboratory: Option<&mut Laboratory>,
    problems: &mut Vec<String>,
) -> Result<Divergence> {
    let open = |id| Run::open(&context.catalogue.sealed_path(id));
    let failed_run = Arc::new(open(failed_id)?);
    let passed_run = open(passed_id)?;
    let failed = Trace::of(&failed_run);
    let passed = Trace::of(&passed_run);
    let mut explanation = causes::certain(&failed, &passed);
    // Most pages have responses that come in either order to no effect, so an experiment's answer counts for more.
    if explanation.is_none()
        && let Some(laboratory) = laboratory
    {
        match laboratory.explain(&failed_run, &failed, &passed).await {
            Ok(found) => explanation = found,
            Err(error) => problems.push(format!(
                "run {failed_id} could not be replayed to try another date and other random numbers: {}",
                error.message
            )),
        }
    }
    let Explanation {
        cause,
        message,
        step,
    } = explanation.unwrap_or_else(|| causes::likely(&failed, &passed));
    let span = failed.timeline.steps.get(step);
    Ok(Divergence {
        cause,
        message,
        step: span.and_then(|span| span.number),
        description: span
            .map(|span| span.step.action.to_string())
            .unwrap_or_default(),
        source: span.and_then(|span| span.step.source.clone()),
    })
}
