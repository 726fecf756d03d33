//! What `run` answers.

use std::fmt::{self, Write as _};
use std::path::PathBuf;

use retap_engine::support::Context;
use retap_store::{Error, Provenance, Result, Run};
use schemars::JsonSchema;
use serde::Serialize;

use super::Proposal;
use crate::inspect::diff::{self, Diff};
use crate::inspect::verdict::{PrimaryFailure, Status, Verdict};
use crate::report::junit::{Case, Remark, RemarkKind, Suite};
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
    /// Set if its last attempt has no video. A suite tells it once, among its warnings.
    #[serde(skip)]
    pub video_notice: Option<String>,
    /// What cut its last attempt short, if the app is not to blame.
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
        warnings.extend(
            results
                .iter()
                .find_map(|result| result.video_notice.clone()),
        );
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

    /// If an error stopped every script, that error is the whole answer.
    pub(super) fn unless_nothing_ran(self) -> Result<Self> {
        let errors: Option<Vec<_>> = self
            .results
            .iter()
            .map(|result| result.error.clone())
            .collect();
        errors
            .and_then(|errors| errors.into_iter().next())
            .map_or(Ok(self), Err)
    }

    /// A step that failed outranks a script that could not run.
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

impl ScriptResult {
    /// As much as the runs of a script's attempts tell. There must be one at least.
    pub(crate) fn of(context: &Context, attempts: &[Run]) -> Result<Self> {
        let mut verdicts = attempts
            .iter()
            .map(Verdict::of)
            .collect::<Result<Vec<_>>>()?;
        let verdict = verdicts
            .pop()
            .ok_or_else(|| Error::internal("a script has a result but no run"))?;
        let failed = |it: Verdict| {
            Some(FailedAttempt {
                run_id: it.run_id,
                primary_failure: it.primary_failure?,
            })
        };
        let failed_attempts: Vec<_> = verdicts.into_iter().filter_map(failed).collect();
        let flaky = verdict.passed() && !failed_attempts.is_empty();
        let file = |run: &Run| {
            run.path()
                .map_or(run.id().to_owned(), |path| path.display().to_string())
        };
        let diff = match attempts {
            [.., failed, passed] if flaky => Some(diff::compare(
                context,
                &diff::Request {
                    before: file(passed),
                    after: file(failed),
                    out: None,
                },
            )?),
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
            video_notice: attempts
                .last()
                .and_then(retap_engine::target::doctor::video_notice),
            error: None,
        })
    }

    /// As in `step 3, tap "Save": nothing matches "Save"`.
    pub fn failure_sentence(&self) -> Option<String> {
        let message = &self.verdict.primary_failure.as_ref()?.failure.message;
        let step = self
            .verdict
            .failed_step()
            .map(|step| format!("step {}, {}: ", step.number, step.description));
        Some(step.unwrap_or_default() + message)
    }

    /// For a flaky script, where the attempt that failed first differed from the one that passed.
    pub fn divergence_sentence(&self) -> Option<String> {
        let divergence = self.diff.as_ref()?.first_divergence.as_ref()?;
        let cause = divergence
            .cause
            .as_ref()
            .map(|cause| format!("; likely cause: {}", cause.message));
        Some(format!(
            "at {}: {}{}",
            divergence.action,
            divergence.difference.message,
            cause.unwrap_or_default()
        ))
    }

    fn junit_case(&self) -> Case {
        let flaky = self
            .failed_attempts
            .iter()
            .filter(|_| self.flaky)
            .map(|attempt| Remark {
                kind: RemarkKind::Flaky,
                code: attempt.primary_failure.failure.code.to_string(),
                message: attempt.primary_failure.failure.message.clone(),
                detail: format!(
                    "{}\nretap diff {} {}",
                    self.divergence_sentence().unwrap_or_default(),
                    self.verdict.run_id,
                    attempt.run_id
                ),
            });
        let failure = self.verdict.primary_failure.as_ref().map(|primary| {
            let lines = [
                self.failure_sentence(),
                self.verdict
                    .failed_step()
                    .and_then(|step| Some(format!("at {}", step.source.as_ref()?))),
                primary
                    .failure
                    .expected
                    .as_ref()
                    .map(|expected| format!("expected: {expected}")),
                primary
                    .failure
                    .actual
                    .as_ref()
                    .map(|actual| format!("actual: {actual}")),
                self.proposal
                    .as_ref()
                    .map(|proposal| format!("proposal: {proposal}")),
            ];
            Remark {
                kind: if self.verdict.was_cut_short() {
                    RemarkKind::Error
                } else {
                    RemarkKind::Failure
                },
                code: primary.failure.code.to_string(),
                message: primary.failure.message.clone(),
                detail: lines.into_iter().flatten().collect::<Vec<_>>().join("\n"),
            }
        });
        let mut output = format!("run {}", self.verdict.run_id);
        for step in &self.verdict.steps {
            write!(
                output,
                "\n{} {:?}: {}",
                step.number, step.status, step.description
            )
            .ok();
        }
        for finding in &self.verdict.findings {
            let note = if finding.expected { " (expected)" } else { "" };
            output += &format!(
                "\n{} {}: {}{note}",
                finding.severity, finding.kind, finding.title
            );
        }
        Case {
            name: self.name.clone(),
            file: Some(self.script.display().to_string()),
            duration_ms: self.verdict.duration_ms,
            remarks: flaky.chain(failure).collect(),
            output,
        }
    }
}

pub(crate) fn junit_suite(name: &str, results: &[ScriptResult]) -> Suite {
    Suite {
        name: name.to_owned(),
        cases: results.iter().map(ScriptResult::junit_case).collect(),
    }
}

impl fmt::Display for FailedAttempt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = self
            .primary_failure
            .step_number()
            .map(|number| format!(" at step {number}"))
            .unwrap_or_default();
        write!(
            formatter,
            "run {} failed{step}: {}",
            self.run_id, self.primary_failure.failure.message
        )
    }
}
