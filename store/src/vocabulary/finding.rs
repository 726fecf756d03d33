//! Something wrong with the app, derived from a log.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Rect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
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
}
