//! The results of `run`, for the suite and for each script.

use std::fmt;
use std::path::PathBuf;

use retap_engine::support::Context;
use retap_engine::target::doctor::video_notice;
use retap_store::{Error, Provenance, Result, Run};
use schemars::JsonSchema;
use serde::Serialize;

use super::Proposal;
use crate::inspect::diff::{self, Diff};
use crate::inspect::verdict::{PrimaryFailure, Status, Verdict};
use crate::script::{Guarantee, Kind};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SuiteResult {
    pub status: Status,
    /// That of the first script that failed, or else of the last.
    pub run_id: Option<String>,
    pub provenance: Option<Provenance>,
    pub results: Vec<ScriptResult>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScriptResult {
    pub name: String,
    pub kind: Kind,
    pub script: PathBuf,
    /// How many steps the script has; `steps` holds those that ran.
    pub total: usize,
    /// That of its last attempt.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// It failed, and passed when it was tried again.
    pub flaky: bool,
    /// The attempts before the last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_attempts: Vec<FailedAttempt>,
    /// For a flaky script, the attempt that passed beside the last one that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<Diff>,
    /// What a locator that no longer matches may now have to say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Proposal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<Guarantee>,
    /// What its `screenshot` steps saved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub screenshots: Vec<PathBuf>,
    /// Why the last attempt has no video. A suite reports this once, among its warnings.
    #[serde(skip)]
    pub video_notice: Option<String>,
    /// The error that cut the last attempt short, if the app did not cause it.
    #[serde(skip)]
    pub error: Option<Error>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailedAttempt {
    pub run_id: String,
    pub primary_failure: PrimaryFailure,
}

impl SuiteResult {
    pub(super) fn new(results: Vec<ScriptResult>, mut warnings: Vec<String>) -> Self {
        if let Some(notice) = results
            .iter()
            .find_map(|result| result.video_notice.clone())
        {
            warnings.push(notice);
        }
        let failed = results.iter().find(|result| !result.verdict.passed());
        let named = failed.or(results.last()).map(|result| &result.verdict);
        Self {
            status: if failed.is_some() {
                Status::Failed
            } else {
                Status::Passed
            },
            run_id: named.map(|verdict| verdict.run_id.clone()),
            provenance: named.map(|verdict| verdict.provenance.clone()),
            results,
            warnings,
        }
    }

    /// Returns the process's exit code. A failed step takes priority over a script that could not
    /// run.
    pub fn exit_code(&self) -> u8 {
        let failed = self
            .results
            .iter()
            .filter(|result| !result.verdict.passed());
        failed
            .map(|result| result.error.as_ref().map_or(1, Error::exit_code))
            .min()
            .unwrap_or(0)
    }
}

/// Returns the first error if every run was stopped by one. That error then replaces the results.
pub(crate) fn error_if_all_stopped<'a>(
    errors: impl IntoIterator<Item = Option<&'a Error>>,
) -> Option<Error> {
    let mut first = None;
    for error in errors {
        first.get_or_insert(error?);
    }
    first.cloned()
}

impl ScriptResult {
    /// Builds as much of a result as the attempts' logs hold. There must be at least one attempt.
    pub(crate) fn of(context: &Context, attempts: &[Run]) -> Result<Self> {
        let mut verdicts = attempts
            .iter()
            .map(Verdict::of)
            .collect::<Result<Vec<_>>>()?;
        let verdict = verdicts
            .pop()
            .ok_or_else(|| Error::internal("a script has a result but no run"))?;
        let mut failed_attempts = Vec::new();
        for earlier in verdicts {
            if let Some(primary_failure) = earlier.primary_failure {
                failed_attempts.push(FailedAttempt {
                    run_id: earlier.run_id,
                    primary_failure,
                });
            }
        }
        let flaky = verdict.passed() && !failed_attempts.is_empty();
        let diff = match attempts {
            [.., failed, passed] if flaky => {
                let request = diff::Request {
                    before: path_or_id(passed),
                    after: path_or_id(failed),
                    out: None,
                };
                Some(diff::compare(context, &request)?)
            }
            _ => None,
        };
        Ok(Self {
            name: verdict.provenance.name.clone().unwrap_or_default(),
            kind: Kind::default(),
            script: PathBuf::new(),
            total: verdict.steps.len(),
            flaky,
            diff,
            verdict,
            failed_attempts,
            proposal: None,
            contract: None,
            screenshots: Vec::new(),
            video_notice: attempts.last().and_then(video_notice),
            error: None,
        })
    }

    /// Describes the failure, as in `step 3, tap "Save": nothing matches "Save"`.
    pub fn failure_sentence(&self) -> Option<String> {
        let message = &self.verdict.primary_failure.as_ref()?.failure.message;
        match self.verdict.failed_step() {
            Some(step) => Some(format!(
                "step {}, {}: {message}",
                step.number, step.description
            )),
            None => Some(message.clone()),
        }
    }

    /// Describes where a flaky script's failed attempt first differed from the one that passed.
    pub fn divergence_sentence(&self) -> Option<String> {
        let divergence = self.diff.as_ref()?.first_divergence.as_ref()?;
        let mut sentence = format!(
            "at {}: {}",
            divergence.action, divergence.difference.message
        );
        if let Some(cause) = &divergence.cause {
            sentence += &format!("; likely cause: {}", cause.message);
        }
        Some(sentence)
    }
}

fn path_or_id(run: &Run) -> String {
    match run.path() {
        Some(path) => path.display().to_string(),
        None => run.id().to_owned(),
    }
}

impl fmt::Display for FailedAttempt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "run {} failed", self.run_id)?;
        if let Some(number) = self.primary_failure.step_number() {
            write!(formatter, " at step {number}")?;
        }
        write!(formatter, ": {}", self.primary_failure.failure.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_replaces_the_results_only_if_every_run_had_one() {
        let first = Error::internal("first");
        let second = Error::internal("second");
        assert_eq!(error_if_all_stopped([Some(&first), None]), None);
        assert_eq!(error_if_all_stopped([]), None);
        assert_eq!(
            error_if_all_stopped([Some(&first), Some(&second)]),
            Some(first)
        );
    }
}
