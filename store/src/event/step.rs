//! The one step type that every script format and caller compiles to, and a step's result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, ExpectedFinding, JourneyPlace, is_default};
use crate::support::FailureCode;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    #[serde(flatten)]
    pub action: Action,
    /// How long to wait for the target or the condition; absent, the run's default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout_ms: Option<u64>,
    /// A failure becomes a skip.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// The name of the surface to act on; absent, the one last used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    /// The answer to any question that the step has the browser ask.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dialog: DialogAnswer,
    /// What is entered in a `prompt`; absent, what the page proposes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt_text: Option<String>,
    /// Where the step was written, as in `smoke.yml:12`, or why the explorer chose it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
    /// The step fails if the screen does not come to rest after it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_settle: bool,
    /// It cleans up after a script, so it runs even after a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub teardown: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub journey: Option<JourneyPlace>,
    /// What the script provokes on purpose, at any point of its run. Its first step carries these.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub expected_findings: Vec<ExpectedFinding>,
    /// The step is performed only if an earlier `If` turned out this way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_if: Option<Guard>,
    /// The action before the run's own variables were filled in. It is present only if it had any.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub template: Option<Box<Action>>,
}

/// Ties a step to one outcome of the `If` with the same `branch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Guard {
    pub branch: u32,
    pub holds: bool,
}

impl Step {
    /// Returns the action as its script had it, so that another run fills in its own values.
    pub fn written_action(&self) -> &Action {
        self.template.as_deref().unwrap_or(&self.action)
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self {
            action,
            timeout_ms: None,
            optional: false,
            actor: None,
            dialog: DialogAnswer::Accept,
            prompt_text: None,
            source: None,
            must_settle: false,
            teardown: false,
            journey: None,
            expected_findings: Vec::new(),
            only_if: None,
            template: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DialogAnswer {
    #[default]
    Accept,
    Dismiss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Passed,
    Failed,
    Skipped,
}

/// Why a step did not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub code: FailureCode,
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub actual: Option<String>,
}

impl Failure {
    pub fn new(code: FailureCode, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            expected: None,
            actual: None,
        }
    }

    #[must_use]
    pub fn comparing(self, expected: impl Into<String>, actual: impl Into<String>) -> Self {
        Self {
            expected: Some(expected.into()),
            actual: Some(actual.into()),
            ..self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepResult {
    /// The step's position in the run, from 0.
    pub index: usize,
    pub status: StepStatus,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    /// The `seq` of the observation that the step ended on; an assertion was judged on it.
    pub observation: Option<u64>,
    /// The index of the screen that the step ended on.
    pub screen: Option<usize>,
    /// What was still changing when the wait for idle ran out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub still_changing: Vec<String>,
    /// For an `If`: whether its condition held.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: Option<bool>,
}
