//! TapHound's `report.json`, version 3, and its `summary.txt`.
//!
//! This file has the report's types and its summary. `build` derives the report from a run's log,
//! and `steps` derives the entry for each step.

mod build;
mod steps;

use std::collections::BTreeMap;
use std::path::PathBuf;

use retap_store::UiBackend;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::steps::StepReport;
use super::JourneyFailure;

/// How a run, a layer, a step or a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Passed,
    Failed,
    NotRun,
    /// A manual bridge was reached with nobody at the terminal.
    ManualRequired,
    /// Something other than the app stopped the run. Only a whole run has this outcome.
    Error,
}

impl Outcome {
    /// Returns the name that the JSON uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::NotRun => "notRun",
            Self::ManualRequired => "manualRequired",
            Self::Error => "error",
        }
    }
}

/// The contents of `report.json`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub schema_version: u32,
    /// The run's id in TapHound's form, which is also the name of the report's folder.
    pub run_id: String,
    pub status: Outcome,
    pub started_at: String,
    pub finished_at: String,
    pub duration_ms: u64,
    pub project: ReportedProject,
    pub journey: ReportedJourney,
    pub environment: Environment,
    pub layers: Layers,
    /// The steps that were started.
    pub steps: Vec<StepReport>,
    pub artifacts: Artifacts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary_failure: Option<JourneyFailure>,
    pub secondary_errors: Vec<JourneyFailure>,
    pub fallback_used: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReportedProject {
    pub root: PathBuf,
    pub package_name: String,
    pub launch_activity: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportedJourney {
    pub name: String,
    pub sha256: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub device_serial: String,
    pub tools: BTreeMap<String, String>,
    pub ui_backend: UiBackend,
}

/// The outcome of each kind of check.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Layers {
    pub run: Outcome,
    pub structural: Outcome,
    pub activity_checkpoint: Outcome,
    pub explicit_expect: Outcome,
    pub collection: Outcome,
}

/// The files of the report. Their paths are relative to `directory`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Artifacts {
    pub directory: PathBuf,
    pub report: &'static str,
    pub summary: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<&'static str>,
    pub logcat: &'static str,
    pub step_logs: Vec<String>,
}

/// The files beside the report: each one's path in the report's folder, and its contents.
type Attachments = Vec<(String, Vec<u8>)>;

impl Report {
    /// Returns the contents of `summary.txt`.
    pub(super) fn summary(&self) -> String {
        let mut text = format!(
            "TapHound run {}: {}\nJourney: {}\nPackage: {}\nDevice: {}\n\nLayers:\n",
            self.run_id,
            self.status.name().to_uppercase(),
            self.journey.name,
            self.project.package_name,
            self.environment.device_serial,
        );
        let layers = [
            ("run", self.layers.run),
            ("structural", self.layers.structural),
            ("activityCheckpoint", self.layers.activity_checkpoint),
            ("explicitExpect", self.layers.explicit_expect),
            ("collection", self.layers.collection),
        ];
        for (name, outcome) in layers {
            text += &format!("- {name}: {}\n", outcome.name());
        }
        if let Some(failure) = &self.primary_failure {
            text += &format!("\nPrimary failure: {}: {}\n", failure.code, failure.message);
        }
        if !self.secondary_errors.is_empty() {
            text += "\nSecondary errors:\n";
            for error in &self.secondary_errors {
                text += &format!("- {}: {}\n", error.code, error.message);
            }
        }
        text
    }
}
