//! The types of a Journey's file.
//!
//! They serialize to what TapHound hashes: defaults are filled in, and absent keys are left out.

use std::num::NonZeroU64;
use std::path::Path;

use retap_engine::platform::android::strict::{self, QualifiedName};
use retap_store::{
    Direction, Error, FailureCode, LayoutLocator, Result, files, some_trimmed, trimmed,
};
use serde::{Deserialize, Serialize};

use super::{canonical, rules};

/// A named list of steps to replay on an Android app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Journey {
    pub version: u32,
    #[serde(deserialize_with = "trimmed")]
    pub name: String,
    /// The devices that the steps use. Only version 2 has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<Vec<DeviceRole>>,
    pub steps: Vec<JourneyStep>,
}

/// A device that a version 2 Journey declares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceRole {
    #[serde(deserialize_with = "trimmed")]
    pub role: String,
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "some_trimmed"
    )]
    pub description: Option<String>,
}

/// One action, with the checks around it.
///
/// Every key that is not named here goes to the action, which rejects the keys that it does not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JourneyStep {
    #[serde(flatten)]
    pub action: JourneyAction,
    pub activity: Activities,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_mode: Option<ReplayMode>,
    /// The role of the device to act on. Only version 2 has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
}

/// The activities that must be in front before and after a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Activities {
    pub before: QualifiedName,
    pub after: QualifiedName,
}

/// Whether retap or a person performs the part of a bridge that is in the other app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReplayMode {
    Auto,
    Manual,
}

/// A step's `action`, with the fields that belong to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "action",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
pub enum JourneyAction {
    Click {
        locator: LayoutLocator,
        #[serde(skip_serializing_if = "Option::is_none")]
        fallback: Option<LabelFallback>,
    },
    LongClick {
        locator: LayoutLocator,
        #[serde(default = "milliseconds::<800>")]
        duration_ms: NonZeroU64,
        #[serde(skip_serializing_if = "Option::is_none")]
        fallback: Option<LabelFallback>,
    },
    InputText {
        text: String,
    },
    Swipe {
        locator: LayoutLocator,
        direction: Direction,
        #[serde(default = "default_distance")]
        distance_percent: f64,
        #[serde(default = "milliseconds::<300>")]
        duration_ms: NonZeroU64,
    },
    ScrollTo {
        locator: LayoutLocator,
        container: LayoutLocator,
        direction: Direction,
        #[serde(default = "default_swipes")]
        max_swipes: u32,
        #[serde(default = "default_distance")]
        distance_percent: f64,
        #[serde(default = "milliseconds::<300>")]
        duration_ms: NonZeroU64,
    },
    Back {},
    Wait {},
    Bridge(Bridge),
}

pub(super) fn milliseconds<const COUNT: u64>() -> NonZeroU64 {
    const { NonZeroU64::new(COUNT).expect("a default duration is not zero") }
}

pub(super) fn default_distance() -> f64 {
    0.6
}

pub(super) fn default_swipes() -> u32 {
    20
}

/// What to tap if a locator fails: a label on an annotated screenshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
pub enum LabelFallback {
    AnnotatedLabel { label: String },
}

/// A condition that must hold after a step, within a timeout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Expect {
    #[serde(flatten)]
    pub condition: Condition,
    pub timeout_ms: NonZeroU64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package_name: Option<QualifiedName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
pub enum Condition {
    Activity {
        value: QualifiedName,
    },
    Element {
        locator: LayoutLocator,
    },
    Logcat {
        #[serde(deserialize_with = "trimmed")]
        tag: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        level: Option<String>,
        pattern: String,
        #[serde(rename = "match", default)]
        matching: PatternKind,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PatternKind {
    #[default]
    Literal,
    Regex,
}

/// An action that opens another app and returns from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Bridge {
    pub scenario: BridgeScenario,
    #[serde(deserialize_with = "trimmed")]
    pub description: String,
    pub trigger_locator: LayoutLocator,
    pub return_timeout_ms: NonZeroU64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escape_timeout_ms: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escaped_package_name: Option<QualifiedName>,
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "some_trimmed"
    )]
    pub flow: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_steps: Option<Vec<ExternalStep>>,
}

/// The kind of app that a bridge opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BridgeScenario {
    PhotoCapture,
    PickImage,
    PickFile,
    Custom,
}

/// A step that a bridge performs in the other app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExternalStep {
    #[serde(flatten)]
    pub action: JourneyAction,
    pub expected_activity: QualifiedName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
}

impl JourneyAction {
    /// Returns the value of the `action` key.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Click { .. } => "click",
            Self::LongClick { .. } => "longClick",
            Self::InputText { .. } => "inputText",
            Self::Swipe { .. } => "swipe",
            Self::ScrollTo { .. } => "scrollTo",
            Self::Back {} => "back",
            Self::Wait {} => "wait",
            Self::Bridge(_) => "bridge",
        }
    }

    /// Returns the action's locators. The first is its target.
    pub fn locators(&self) -> Vec<&LayoutLocator> {
        match self {
            Self::Click { locator, .. }
            | Self::LongClick { locator, .. }
            | Self::Swipe { locator, .. } => {
                vec![locator]
            }
            Self::ScrollTo {
                locator, container, ..
            } => vec![locator, container],
            Self::Bridge(bridge) => vec![&bridge.trigger_locator],
            Self::InputText { .. } | Self::Back {} | Self::Wait {} => Vec::new(),
        }
    }

    pub fn fallback_label(&self) -> Option<&str> {
        let (Self::Click { fallback, .. } | Self::LongClick { fallback, .. }) = self else {
            return None;
        };
        let LabelFallback::AnnotatedLabel { label } = fallback.as_ref()?;
        Some(label)
    }

    pub fn is_bridge(&self) -> bool {
        matches!(self, Self::Bridge(_))
    }
}

impl Journey {
    /// Creates a version 1 Journey, which is the version that retap writes.
    pub fn new(name: String, steps: Vec<JourneyStep>) -> Self {
        Self {
            version: 1,
            name,
            devices: None,
            steps,
        }
    }

    /// Reads and checks a Journey's file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, strict::MAX_FILE_BYTES).map_err(|error| Error {
            code: FailureCode::ConfigInvalid,
            ..error
        })?;
        Self::parse(path, &text)
    }

    /// Parses and checks a Journey. `path` is only used in error messages.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let invalid = |cause: String| invalid_journey(path, &cause);
        let mut journey: Self = strict::parse(text).map_err(invalid)?;
        journey.check().map_err(invalid)?;
        Ok(journey)
    }

    /// Returns the Journey's canonical hash.
    pub fn sha256(&self) -> String {
        canonical::hash(self)
    }
}

fn invalid_journey(path: &Path, cause: &str) -> Error {
    let error = strict::invalid(path, FailureCode::ConfigInvalid, cause);
    match rules::later_feature(cause) {
        Some(feature) => error.hint(format!(
            "`{feature}` belongs to a later Journey version 2; retap reads version 1, and version 2 files \
             for one device that use nothing more"
        )),
        None => error,
    }
}
