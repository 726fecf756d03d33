//! Says whether a run's steps passed. This is the result of `verify RUN`, and of each script of
//! `run`.

use std::fmt;
use std::path::PathBuf;

use retap_engine::checks;
use retap_store::{
    DialogAnswer, Ending, EventKind, Failure, FailureCode, Finding, Provenance, Result, Run,
    Signal, StepSpan, StepStatus,
};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub status: Status,
    pub run_id: String,
    pub provenance: Provenance,
    pub duration_ms: u64,
    /// The steps that ran, without the launch that opens each surface.
    pub steps: Vec<StepVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary_failure: Option<PrimaryFailure>,
    pub findings: Vec<Finding>,
    /// The sealed run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepVerdict {
    /// From 1, as people see it. `look RUN --step` takes it.
    pub number: usize,
    /// From 0, the first step that the script's author wrote.
    pub index: usize,
    /// Its index in the log, which counts launches too. A finding's `step` is one of these.
    pub log_index: usize,
    /// Its name in a Flow, such as `tap`.
    pub action: String,
    pub description: String,
    pub status: StepStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    pub start_ms: u64,
    pub end_ms: u64,
    /// The screen that it ended on, for `look RUN --at`.
    pub screen_index: Option<usize>,
    /// What was still changing when the wait for idle timed out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub still_changing: Vec<String>,
    /// The alerts and questions that it met.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dialogs: Vec<Dialog>,
    /// What it acted on, where its selector gave only a part of a name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partial_matches: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Dialog {
    pub message: String,
    pub answer: DialogAnswer,
}

impl Dialog {
    pub(crate) fn all_in(span: &StepSpan<'_>) -> Vec<Self> {
        let dialogs = span.events.iter().filter_map(|event| match &event.kind {
            EventKind::Signal(Signal::Dialog { message, dialog }) => Some(Self {
                message: message.clone(),
                answer: *dialog,
            }),
            _ => None,
        });
        dialogs.collect()
    }
}

impl fmt::Display for Dialog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.answer == DialogAnswer::Accept {
            "accepted"
        } else {
            "dismissed"
        };
        write!(formatter, "{verb} the dialog {:?}", self.message)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrimaryFailure {
    #[serde(flatten)]
    pub failure: Failure,
    /// An index into `steps`; null if the run failed outside them, as at launch.
    pub step_index: Option<usize>,
    pub screen_index: Option<usize>,
}

impl PrimaryFailure {
    /// Returns the step's number as output shows it, counted from 1.
    pub fn step_number(&self) -> Option<usize> {
        self.step_index.map(|index| index + 1)
    }
}

impl Verdict {
    pub fn of(run: &Run) -> Result<Self> {
        let mut steps = Vec::new();
        let mut primary_failure = None;
        for span in &run.timeline().steps {
            let step = StepVerdict::of(span, steps.len(), run);
            if step.status == StepStatus::Failed
                && primary_failure.is_none()
                && let Some(failure) = &step.failure
            {
                primary_failure = Some(PrimaryFailure {
                    failure: failure.clone(),
                    step_index: span.number.map(|number| number - 1),
                    screen_index: step.screen_index,
                });
            }
            if span.number.is_some() {
                steps.push(step);
            }
        }
        if primary_failure.is_none()
            && let Some(failure) = early_end_failure(run)
        {
            primary_failure = Some(PrimaryFailure {
                failure,
                step_index: None,
                screen_index: None,
            });
        }
        let findings = match run.recorded_findings() {
            Some((_, findings)) => findings.to_vec(),
            None => checks::findings(run)?,
        };
        Ok(Self {
            status: if primary_failure.is_some() {
                Status::Failed
            } else {
                Status::Passed
            },
            run_id: run.id().to_owned(),
            provenance: run.provenance().clone(),
            duration_ms: run.manifest().duration_ms,
            steps,
            primary_failure,
            findings,
            bundle: run.path().map(PathBuf::from),
        })
    }

    pub fn passed(&self) -> bool {
        self.status == Status::Passed
    }

    /// Whether the run failed because it could not continue, which says nothing about the app.
    pub fn was_cut_short(&self) -> bool {
        self.primary_failure.as_ref().is_some_and(|primary| {
            matches!(
                primary.failure.code,
                FailureCode::RunError | FailureCode::RunInterrupted
            )
        })
    }

    pub fn failed_step(&self) -> Option<&StepVerdict> {
        self.steps.get(self.primary_failure.as_ref()?.step_index?)
    }
}

impl StepVerdict {
    fn of(span: &StepSpan<'_>, index: usize, run: &Run) -> Self {
        let failure = match span.result {
            Some(result) => result.failure.clone(),
            None => Some(unfinished_step_failure(run)),
        };
        Self {
            number: index + 1,
            index,
            log_index: span.index,
            action: span.step.action.name(),
            description: span.step.action.to_string(),
            status: span
                .result
                .map_or(StepStatus::Failed, |result| result.status),
            failure,
            actor: span.step.actor.clone(),
            source: span.step.source.clone(),
            start_ms: span.started_ms,
            end_ms: span.ended_ms,
            screen_index: span.result.and_then(|result| result.screen),
            still_changing: span
                .result
                .map(|result| result.still_changing.clone())
                .unwrap_or_default(),
            dialogs: Dialog::all_in(span),
            partial_matches: partial_matches(span),
        }
    }
}

fn partial_matches(span: &StepSpan<'_>) -> Vec<String> {
    let mut matches: Vec<String> = span
        .events
        .iter()
        .filter_map(|event| match &event.kind {
            EventKind::Intent { target, .. } => target.as_ref()?.partial_match.clone(),
            _ => None,
        })
        .collect();
    matches.dedup();
    matches
}

fn unfinished_step_failure(run: &Run) -> Failure {
    early_end_failure(run)
        .unwrap_or_else(|| Failure::new(FailureCode::Unfinished, "the step has not ended"))
}

/// Returns why the run stopped early, if it ended in an error or was interrupted.
fn early_end_failure(run: &Run) -> Option<Failure> {
    let ended = run.ended()?;
    let (code, fallback) = match ended.outcome {
        Ending::Completed | Ending::Failed => return None,
        Ending::Error => (FailureCode::RunError, "the run ended in an error"),
        Ending::Interrupted => (FailureCode::RunInterrupted, "the run was interrupted"),
    };
    Some(Failure::new(
        code,
        ended.message.as_deref().unwrap_or(fallback),
    ))
}
