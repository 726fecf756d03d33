//! The step loop's failures under TapHound's codes.

use retap_store::{Action, Failure, FailureCode, JourneyRole, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JourneyFailure {
    pub code: FailureCode,
    pub message: String,
    pub phase: Phase,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_index: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Run,
    Readiness,
    Replay,
    Runtime,
    Collection,
}

impl JourneyFailure {
    pub fn of(step: &Step, failure: &Failure) -> Self {
        let role = step
            .journey
            .as_ref()
            .map_or(JourneyRole::Action, |place| place.role);
        let code = match (&failure.code, role, &step.action) {
            (FailureCode::SnapshotFailed, ..) => FailureCode::UiSnapshotFailed,
            (FailureCode::SnapshotInvalid, ..) => FailureCode::UiSnapshotInvalid,
            (_, JourneyRole::Launch | JourneyRole::Readiness, _) => FailureCode::AppLaunchFailed,
            (FailureCode::Crashed, ..) => FailureCode::AppCrashed,
            (_, JourneyRole::Before, _) => FailureCode::ActivityBeforeMismatch,
            (_, JourneyRole::Escape, _) => FailureCode::BridgeNoEscape,
            (_, JourneyRole::Visit, Action::AssertPackage { .. }) => {
                FailureCode::ExternalPackageMismatch
            }
            (_, JourneyRole::Visit, _) => FailureCode::ExternalActivityMismatch,
            (_, JourneyRole::External, _) => FailureCode::ExternalStepFailed,
            (_, JourneyRole::Return, _) => FailureCode::BridgeNotReturned,
            (_, JourneyRole::After, _) => FailureCode::ActivityAfterMismatch,
            (_, JourneyRole::Expect, Action::AssertActivity { .. }) => {
                FailureCode::ExpectActivityFailed
            }
            (_, JourneyRole::Expect, Action::AssertLog { .. }) => FailureCode::ExpectLogcatFailed,
            (_, JourneyRole::Expect, _) => FailureCode::ExpectElementFailed,
            (FailureCode::NotFound | FailureCode::EvidenceDiffers, ..) => {
                FailureCode::LocatorNotFound
            }
            (FailureCode::Ambiguous, ..) => FailureCode::LocatorAmbiguous,
            (FailureCode::ScrolledInVain, ..) => FailureCode::ScrollTargetNotFound,
            (FailureCode::NotIdle, ..) => FailureCode::IdleTimeout,
            _ => FailureCode::JourneyActionFailed,
        };
        let (phase, step_index) = match role {
            JourneyRole::Launch => (Phase::Run, None),
            JourneyRole::Readiness => (Phase::Readiness, None),
            _ => (Phase::Replay, step.journey.as_ref().map(|place| place.step)),
        };
        Self {
            code,
            message: failure.message.clone(),
            phase,
            step_index,
        }
    }

    pub(super) fn in_collecting(message: impl Into<String>) -> Self {
        Self {
            code: FailureCode::CollectionFailed,
            message: message.into(),
            phase: Phase::Collection,
            step_index: None,
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self.code {
            FailureCode::InternalError => 4,
            FailureCode::DeviceUnavailable
            | FailureCode::UiBackendUnavailable
            | FailureCode::EnvironmentMissingTool
            | FailureCode::AppNotInstalled => 3,
            _ => 1,
        }
    }
}
