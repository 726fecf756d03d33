//! What a run holds if another program drove the browser: its test, and what its steps leave out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// One attempt at a test of another framework.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CapturedTest {
    /// With the names of its file and its groups.
    pub title: String,
    /// Relative to the project if it lies inside.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u32>,
    /// The project of Playwright Test.
    #[serde(skip_serializing_if = "is_default")]
    pub project: Option<String>,
    /// How many attempts came before this one.
    pub retry: u32,
    pub outcome: TestOutcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TestOutcome {
    Passed,
    Failed,
    TimedOut,
    Skipped,
    /// The run belongs to no test, and its command failed. Only a result says this, since the run is sealed earlier.
    Unknown,
    /// The test was stopped before it had an outcome.
    #[default]
    Interrupted,
}

impl CapturedTest {
    /// The name that all attempts at the test share.
    pub fn name(&self) -> String {
        match &self.project {
            Some(project) => format!("[{project}] {}", self.title),
            None => self.title.clone(),
        }
    }
}

impl TestOutcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

/// Something that the program did to the browser, which an offline replay does too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientEvent {
    /// A DevTools command for the pointer or for a setting. `params` is JSON.
    Command { method: String, params: String },
    /// A script that each document runs from now on, before its own.
    InitScript { source: String },
    /// How the page was scrolled when it was read.
    Scrolled { positions: Vec<ScrollPosition> },
    /// Something that a replay cannot do, in words that complete "it may differ, because".
    Unrepeatable { reason: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScrollPosition {
    /// The position of each child on the way from the document, or -1 for a shadow root. Empty for the page itself.
    pub path: Vec<i32>,
    pub x: f64,
    pub y: f64,
}
