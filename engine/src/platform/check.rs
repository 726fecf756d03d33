//! The request and the result of a `doctor` check. Each platform supplies its own checks.

use std::path::PathBuf;

use retap_store::{FailureCode, Platform, Result};
use schemars::JsonSchema;
use serde::Serialize;

/// Of several failures, the report names the one that comes first here.
pub(crate) const FAILURE_CODES_BY_PRIORITY: [FailureCode; 3] = [
    FailureCode::EnvironmentMissingTool,
    FailureCode::DeviceUnavailable,
    FailureCode::AppNotInstalled,
];

#[derive(Clone, Debug, Default)]
pub struct DoctorRequest {
    /// The platforms to check, all of which must pass.
    ///
    /// If it is empty, all platforms are checked, and those of the project must pass.
    pub platforms: Vec<Platform>,
    /// Whether to first install the helpers that those platforms need.
    pub install: bool,
    pub wda_url: Option<String>,
    /// The Android device to check, if there are several.
    pub device: Option<String>,
    /// The file to read in place of `.taphound/config.json`.
    pub config: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Passed,
    Failed,
    NotRun,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    /// Whether its failure fails the whole.
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// What mends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip)]
    pub(crate) code: Option<FailureCode>,
}

impl Check {
    pub(crate) fn not_run(name: &'static str) -> Self {
        Self {
            name,
            status: Status::NotRun,
            platform: None,
            required: true,
            version: None,
            path: None,
            message: None,
            hint: None,
            code: None,
        }
    }

    /// Makes a check from an outcome that holds the version found, or an empty string for none.
    pub(crate) fn of(name: &'static str, outcome: Result<String>) -> Self {
        let mut check = Self::not_run(name);
        match outcome {
            Ok(version) => {
                check.status = Status::Passed;
                if !version.is_empty() {
                    check.version = Some(version);
                }
            }
            Err(error) => {
                check.status = Status::Failed;
                check.message = Some(error.message);
                check.hint = error.hint;
                check.code = Some(reported_code(error.code));
            }
        }
        check
    }

    /// Marks the check as one that retap can work without, although less well.
    pub(crate) fn optional(self) -> Self {
        Self {
            required: false,
            ..self
        }
    }
}

/// Maps any failure to one of the codes that `doctor` reports.
fn reported_code(code: FailureCode) -> FailureCode {
    if FAILURE_CODES_BY_PRIORITY.contains(&code) {
        code
    } else {
        FailureCode::EnvironmentMissingTool
    }
}
