//! The result of a regression suite: what became of each run, the changes, and the review page.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_store::text::counted;
use retap_store::{Error, Failure, FailureCode, Finding, Provenance, Result, Run, StepStatus};
use schemars::JsonSchema;
use serde::Serialize;

use super::{RegressionRequest, recordings};
use crate::inspect::changes::{self, Change, RunSightings};
use crate::inspect::verdict::{PrimaryFailure, Status, StepVerdict, Verdict};
use crate::report::review::{self, Review, ReviewedRun};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Regression {
    /// `passed` if nothing changed, or if the changes were accepted.
    pub status: Status,
    pub results: Vec<RunResult>,
    /// One for each distinct change, the most serious first.
    pub changes: Vec<Change>,
    /// The path of the review page.
    pub page: PathBuf,
    /// The baselines that were written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Vec<PathBuf>>,
    /// The runs whose replay ended in an error.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<Unverified>,
    #[serde(flatten)]
    only_run: Option<OnlyRun>,
}

/// The keys that the verification of one run always has. A suite of one run has them too.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OnlyRun {
    run_id: String,
    provenance: Provenance,
    steps: Vec<StepVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    primary_failure: Option<PrimaryFailure>,
    findings: Vec<Finding>,
    screens_compared: usize,
    screens_identical: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    /// The run as the command named it, or its path in a folder that the command named.
    pub run: String,
    pub name: String,
    /// Of the replay. A step has failed if it shows a change.
    #[serde(flatten)]
    pub verdict: Verdict,
    pub verified_run_id: String,
    /// The accepted baseline that it was compared with, if not with the recording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<PathBuf>,
    /// The ids of the changes that it shows.
    pub change_ids: Vec<String>,
    pub screens_compared: usize,
    pub screens_identical: usize,
    /// The inputs that could not be performed. What they lead to was not checked.
    pub steps_not_performed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pixels_not_compared: Option<String>,
    pub unanswered_requests: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unverified {
    pub run: String,
    pub failure: Failure,
}

/// A run that has been replayed and compared with its baseline.
pub(super) struct Replayed {
    pub result: RunResult,
    pub sightings: RunSightings,
}

impl OnlyRun {
    fn of(result: &RunResult, has_passed: bool) -> Self {
        let verdict = result.verdict.clone();
        Self {
            run_id: verdict.run_id,
            provenance: verdict.provenance,
            steps: verdict.steps,
            primary_failure: if has_passed {
                None
            } else {
                verdict.primary_failure
            },
            findings: verdict.findings,
            screens_compared: result.screens_compared,
            screens_identical: result.screens_identical,
        }
    }
}

impl Unverified {
    pub(super) fn of(run: String, error: &Error) -> Self {
        Self {
            run,
            failure: Failure::new(error.code.clone(), &error.message),
        }
    }
}

impl RunResult {
    pub(super) fn new(
        run: String,
        recording: &Run,
        baseline: &Run,
        replay: &Run,
        sightings: &RunSightings,
    ) -> Result<Self> {
        let is_accepted = baseline.id() != recording.id();
        Ok(Self {
            name: recording.provenance().name.clone().unwrap_or(run.clone()),
            run,
            verdict: Verdict::of(replay)?,
            verified_run_id: recording.id().to_owned(),
            baseline: if is_accepted {
                baseline.path().map(PathBuf::from)
            } else {
                None
            },
            change_ids: Vec::new(),
            screens_compared: sightings.screens_compared,
            screens_identical: sightings.screens_identical,
            steps_not_performed: sightings.steps_not_performed,
            pixels_not_compared: None,
            unanswered_requests: Vec::new(),
        })
    }

    /// Has the verdict say what the finished comparison found. While it ran, the replay compared no pixels, and could
    /// not look ahead to excuse a difference of timing.
    fn judge(&mut self, position: usize, changes: &[Change]) {
        let mut failures = Vec::new();
        for change in changes {
            let own = change
                .occurrences
                .iter()
                .filter(|occurrence| occurrence.result == position);
            let mut failure = Failure::new(FailureCode::Diverged, &change.title);
            if !change.before.lines.is_empty() || !change.after.lines.is_empty() {
                failure = failure.comparing(
                    change.before.lines.join("\n"),
                    change.after.lines.join("\n"),
                );
            }
            let count = failures.len();
            failures.extend(own.map(|occurrence| (occurrence.log_index, failure.clone())));
            if failures.len() > count {
                self.change_ids.push(change.id.clone());
            }
        }
        failures.sort_by_key(|(log_index, _)| *log_index);

        let verdict = &mut self.verdict;
        for step in &mut verdict.steps {
            let has_own_failure = step
                .failure
                .as_ref()
                .is_some_and(|failure| failure.code != FailureCode::Diverged);
            if !has_own_failure {
                let found = failures
                    .iter()
                    .find(|(log_index, _)| *log_index == step.log_index);
                step.failure = found.map(|(_, failure)| failure.clone());
                step.status = if found.is_some() {
                    StepStatus::Failed
                } else {
                    StepStatus::Passed
                };
            }
        }
        verdict.status = if failures.is_empty() {
            Status::Passed
        } else {
            Status::Failed
        };
        verdict.primary_failure = failures.into_iter().next().map(|(log_index, failure)| {
            let step = verdict
                .steps
                .iter()
                .find(|step| step.log_index == log_index);
            PrimaryFailure {
                failure,
                step_index: step.map(|step| step.index),
                screen_index: step.and_then(|step| step.screen_index),
            }
        });
    }

    fn reviewed(&self) -> ReviewedRun<'_> {
        let baseline = self.baseline.as_ref();
        ReviewedRun {
            name: &self.name,
            run: &self.run,
            baseline: baseline.map_or(self.run.clone(), |path| path.to_string_lossy().into_owned()),
            replay_id: &self.verdict.run_id,
            change_ids: &self.change_ids,
            screens: self.screens_compared,
            notes: self.notes(),
        }
    }

    /// Says what was not checked, and why.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.steps_not_performed > 0 {
            let steps = counted(self.steps_not_performed, "step");
            notes.push(format!(
                "{steps} could not be performed; if that is intended, record the run again"
            ));
        }
        if let Some(reason) = &self.pixels_not_compared {
            notes.push(format!(
                "layout and pixels were not compared, since {reason}"
            ));
        }
        if let Some(first) = self.unanswered_requests.first() {
            let mut note = format!("the recording has no response to {first}");
            if self.unanswered_requests.len() > 1 {
                note += &format!(" and {} more", self.unanswered_requests.len() - 1);
            }
            notes.push(note);
        }
        notes
    }
}

impl Regression {
    /// Groups the sightings, writes the review page, and then any baselines. `replayed` is not empty.
    pub(super) fn conclude(
        context: &Context,
        request: &RegressionRequest,
        frontend: Option<String>,
        replayed: Vec<Replayed>,
        unverified: Vec<Unverified>,
    ) -> Result<Self> {
        let sightings: Vec<&RunSightings> = replayed.iter().map(|run| &run.sightings).collect();
        let mut changes = changes::group(&sightings);
        let mut results: Vec<RunResult> = replayed.into_iter().map(|run| run.result).collect();
        for (position, result) in results.iter_mut().enumerate() {
            result.judge(position, &changes);
        }

        let folder = match &request.out {
            Some(folder) => folder.clone(),
            None => context
                .catalogue
                .output_folder(&results[0].verdict.run_id)?
                .join("review"),
        };
        let review = Review {
            accept_command: accept_command(&request.runs, frontend.as_deref()),
            frontend,
            runs: results.iter().map(RunResult::reviewed).collect(),
            errors: unverified
                .iter()
                .map(|run| format!("{}: {}", run.run, run.failure.message))
                .collect(),
            is_accepted: request.accept,
        };
        let page = review::write(context, &review, &mut changes, &folder)?;

        let accepted = if request.accept {
            Some(accept(context, &results)?)
        } else {
            None
        };
        let has_passed = unverified.is_empty() && (changes.is_empty() || request.accept);
        let only_run = match results.as_slice() {
            [only] => Some(OnlyRun::of(only, has_passed)),
            _ => None,
        };
        Ok(Self {
            only_run,
            status: if has_passed {
                Status::Passed
            } else {
                Status::Failed
            },
            results,
            changes,
            page,
            accepted,
            unverified,
        })
    }
}

/// Writes a baseline for each run that differs, or whose pixels can be compared only with a baseline from this machine.
fn accept(context: &Context, results: &[RunResult]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for result in results {
        if !result.change_ids.is_empty() || result.pixels_not_compared.is_some() {
            let replay = context.catalogue.open(&result.verdict.run_id)?;
            paths.push(recordings::accept(
                context,
                &result.verified_run_id,
                &replay,
            )?);
        }
    }
    Ok(paths)
}

/// `frontend` is not the argument as it was typed, since a URL may hold a password and the page gets uploaded.
fn accept_command(runs: &[String], frontend: Option<&str>) -> Option<String> {
    let mut words = vec!["retap", "verify"];
    words.extend(runs.iter().map(String::as_str));
    words.extend(["--offline", "--frontend", frontend?, "--accept"]);
    shlex::try_join(words).ok()
}
