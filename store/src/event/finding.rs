//! Something wrong with the app, derived from a log.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Rect, SourceLocation, is_default};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Authority {
    Deterministic,
    Advisory,
    ModelObserved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The same for the same cause from run to run, whatever the host and port.
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub severity: Severity,
    pub authority: Authority,
    pub title: String,
    /// The name of the screen where it was first seen.
    pub screen: Option<String>,
    pub target: Option<String>,
    pub url: Option<String>,
    pub detail: String,
    /// The index of the step during which it was first seen.
    pub step: Option<usize>,
    /// The screen that shows it, and the element's place on it.
    pub screen_index: Option<usize>,
    pub bounds: Option<Rect>,
    pub occurrences: usize,
    /// What a later run must do again before the finding can count as resolved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trigger: Option<Trigger>,
    /// The script declared that it would show this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected: bool,
    /// Where an exception was thrown, if a source map says so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<Box<SourceLocation>>,
    /// The id that such an exception has without a source map.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_id: Option<String>,
}

impl Finding {
    pub fn has_id(&self, id: &str) -> bool {
        self.id == id || self.former_id.as_deref() == Some(id)
    }
}

/// What first showed a finding, in terms that mean the same in another run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Trigger {
    /// A URL without its origin, or the name of a native screen.
    pub page: String,
    /// What was entered just before the action.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
    /// Absent if being on the page was enough.
    #[serde(skip_serializing_if = "is_default")]
    pub action: Option<String>,
}

/// A control whose tap had an effect, and the situation in which it did. A baseline lists these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkingControl {
    /// The route of the page, or a native screen's location.
    pub page: String,
    /// Its role and its name, as in `button save`.
    pub control: String,
    /// How many controls of that role and name came before it on the screen.
    #[serde(skip_serializing_if = "is_default")]
    pub index: usize,
    /// The fields that were filled and the choices that were made.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
    /// The first lines that the tap brought on screen.
    #[serde(skip_serializing_if = "is_default")]
    pub shows: Vec<String>,
    /// The first lines that it took away.
    #[serde(skip_serializing_if = "is_default")]
    pub hides: Vec<String>,
    /// The action before the tap, if the effect may depend on it.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<String>,
}

/// Findings that a script provokes on purpose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExpectedFinding {
    /// A type or an id.
    #[serde(rename = "type")]
    pub kind: String,
    /// Only those whose title holds this text, in any case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contains: String,
}

impl ExpectedFinding {
    pub fn matches(&self, finding: &Finding) -> bool {
        let title = finding.title.to_lowercase();
        (self.kind == finding.kind || finding.has_id(&self.kind))
            && title.contains(&self.contains.to_lowercase())
    }
}

/// What a model said about the claim of an `assert_ai` step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelAnswer {
    /// Always `model-observed`.
    pub authority: Authority,
    pub model: String,
    /// The `seq` of the observation that it was shown.
    pub observation: u64,
    pub saw_screenshot: bool,
    pub holds: bool,
    pub reason: String,
    /// Taken from the run being replayed; no model was asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused: bool,
}
