//! The step loop's failures under TapHound's codes.

use retap_store::{Action, Failure, JourneyRole, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JourneyFailure {
    pub code: String,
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
        let code = match (failure.code.as_str(), role, &step.action) {
            (Failure::SNAPSHOT_FAILED, ..) => "UI_SNAPSHOT_FAILED",
            (Failure::SNAPSHOT_INVALID, ..) => "UI_SNAPSHOT_INVALID",
            (_, JourneyRole::Launch | JourneyRole::Readiness, _) => "APP_LAUNCH_FAILED",
            (Failure::CRASHED, ..) => "APP_CRASHED",
            (_, JourneyRole::Before, _) => "ACTIVITY_BEFORE_MISMATCH",
            (_, JourneyRole::Escape, _) => "BRIDGE_NO_ESCAPE",
            (_, JourneyRole::Visit, Action::AssertPackage { .. }) => "EXTERNAL_PACKAGE_MISMATCH",
            (_, JourneyRole::Visit, _) => "EXTERNAL_ACTIVITY_MISMATCH",
            (_, JourneyRole::External, _) => "EXTERNAL_STEP_FAILED",
            (_, JourneyRole::Return, _) => "BRIDGE_NOT_RETURNED",
            (_, JourneyRole::After, _) => "ACTIVITY_AFTER_MISMATCH",
            (_, JourneyRole::Expect, Action::AssertActivity { .. }) => "EXPECT_ACTIVITY_FAILED",
            (_, JourneyRole::Expect, Action::AssertLog { .. }) => "EXPECT_LOGCAT_FAILED",
            (_, JourneyRole::Expect, _) => "EXPECT_ELEMENT_FAILED",
            (Failure::NOT_FOUND | Failure::EVIDENCE_DIFFERS, ..) => "LOCATOR_NOT_FOUND",
            (Failure::AMBIGUOUS, ..) => "LOCATOR_AMBIGUOUS",
            (Failure::SCROLLED_IN_VAIN, ..) => "SCROLL_TARGET_NOT_FOUND",
            (Failure::NOT_IDLE, ..) => "IDLE_TIMEOUT",
            _ => "ACTION_FAILED",
        };
        let (phase, step_index) = match role {
            JourneyRole::Launch => (Phase::Run, None),
            JourneyRole::Readiness => (Phase::Readiness, None),
            _ => (Phase::Replay, step.journey.as_ref().map(|place| place.step)),
        };
        Self {
            code: code.into(),
            message: failure.message.clone(),
            phase,
            step_index,
        }
    }

    pub(super) fn in_collecting(message: impl Into<String>) -> Self {
        Self {
            code: "COLLECTION_FAILED".into(),
            message: message.into(),
            phase: Phase::Collection,
            step_index: None,
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self.code.as_str() {
            "INTERNAL_ERROR" => 4,
            "DEVICE_UNAVAILABLE"
            | "UI_BACKEND_UNAVAILABLE"
            | "ENVIRONMENT_MISSING_TOOL"
            | "APP_NOT_INSTALLED" => 3,
            _ => 1,
        }
    }
}
