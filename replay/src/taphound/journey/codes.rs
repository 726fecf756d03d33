//! Translates the runner's failures into TapHound's codes and phases.

use retap_store::{Action, Failure, FailureCode, JourneyRole, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A failure as TapHound's report lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JourneyFailure {
    pub code: FailureCode,
    pub message: String,
    pub phase: Phase,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_index: Option<usize>,
}

/// The part of a run in which a failure happened.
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
    /// Translates the failure of a compiled step.
    pub fn of(step: &Step, failure: &Failure) -> Self {
        let place = step.journey.as_ref();
        let role = place.map_or(JourneyRole::Action, |place| place.role);
        let (phase, step_index) = match role {
            JourneyRole::Launch => (Phase::Run, None),
            JourneyRole::Readiness => (Phase::Readiness, None),
            _ => (Phase::Replay, place.map(|place| place.step)),
        };
        Self {
            code: journey_code(&failure.code, role, &step.action),
            message: failure.message.clone(),
            phase,
            step_index,
        }
    }

    /// Creates the failure for an artifact that could not be collected.
    pub(super) fn collection_failed(message: impl Into<String>) -> Self {
        Self {
            code: FailureCode::CollectionFailed,
            message: message.into(),
            phase: Phase::Collection,
            step_index: None,
        }
    }

    /// Returns the exit code of a run whose primary failure this is.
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

/// Picks TapHound's code for a failure. The first arm that matches wins, so their order matters.
fn journey_code(code: &FailureCode, role: JourneyRole, action: &Action) -> FailureCode {
    match (code, role, action) {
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
        (FailureCode::NotFound | FailureCode::EvidenceDiffers, ..) => FailureCode::LocatorNotFound,
        (FailureCode::Ambiguous, ..) => FailureCode::LocatorAmbiguous,
        (FailureCode::ScrolledInVain, ..) => FailureCode::ScrollTargetNotFound,
        (FailureCode::NotIdle, ..) => FailureCode::IdleTimeout,
        _ => FailureCode::JourneyActionFailed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_during_launch_is_a_launch_failure() {
        let crash_in = |role| journey_code(&FailureCode::Crashed, role, &Action::Back);
        assert_eq!(
            crash_in(JourneyRole::Readiness),
            FailureCode::AppLaunchFailed
        );
        assert_eq!(crash_in(JourneyRole::After), FailureCode::AppCrashed);
    }

    #[test]
    fn a_missing_element_is_coded_by_the_role_of_its_step() {
        let missing_in = |role| journey_code(&FailureCode::NotFound, role, &Action::Back);
        assert_eq!(
            missing_in(JourneyRole::Action),
            FailureCode::LocatorNotFound
        );
        assert_eq!(
            missing_in(JourneyRole::Expect),
            FailureCode::ExpectElementFailed
        );
        assert_eq!(
            missing_in(JourneyRole::External),
            FailureCode::ExternalStepFailed
        );
    }
}
