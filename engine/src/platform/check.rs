//! One check of `doctor`. Each platform supplies its own.

use std::path::PathBuf;

use retap_store::{Error, FailureCode, Platform, Result};
use schemars::JsonSchema;
use serde::Serialize;

/// Of several failures, the report names the one that comes first here.
pub(crate) const PRECEDENCE: [FailureCode; 3] = [
    FailureCode::EnvironmentMissingTool,
    FailureCode::DeviceUnavailable,
    FailureCode::AppNotInstalled,
];

#[derive(Clone, Debug, Default)]
pub struct DoctorRequest {
    /// Only these are checked, and all must pass. If empty, all are checked and the project's own must pass.
    pub platforms: Vec<Platform>,
    /// First install the helpers that those platforms need.
    pub install: bool,
    pub wda_url: Option<String>,
    /// The Android device to check, if there are several.
    pub device: Option<String>,
    /// In place of `.taphound/config.json`.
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
        let status = Status::NotRun;
        Self {
            name,
            status,
            platform: None,
            required: true,
            version: None,
            path: None,
            message: None,
            hint: None,
            code: None,
        }
    }

    /// `outcome` holds the version of what was found, if it has one.
    pub(crate) fn of(name: &'static str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(version) => Self {
                status: Status::Passed,
                version: Some(version).filter(|it| !it.is_empty()),
                ..Self::not_run(name)
            },
            Err(Error {
                code,
                message,
                hint,
                ..
            }) => {
                let code = PRECEDENCE
                    .into_iter()
                    .find(|known| *known == code)
                    .unwrap_or(FailureCode::EnvironmentMissingTool);
                Self {
                    status: Status::Failed,
                    message: Some(message),
                    hint,
                    code: Some(code),
                    ..Self::not_run(name)
                }
            }
        }
    }

    /// retap works without it, only less well.
    pub(crate) fn optional(self) -> Self {
        Self {
            required: false,
            ..self
        }
    }
}
