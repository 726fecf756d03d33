//! A Journey as its file holds it. It serializes as TapHound hashes it: defaults filled in, absent keys left out.

use std::num::NonZeroU64;
use std::path::Path;

use retap_engine::platform::android::strict::{self, QualifiedName};
use retap_store::{Direction, FailureCode, LayoutLocator, Result, some_trimmed, trimmed};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Journey {
    pub version: u32,
    #[serde(deserialize_with = "trimmed")]
    pub name: String,
    /// Version 2 only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<Vec<DeviceRole>>,
    pub steps: Vec<JourneyStep>,
}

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

/// Every key that is not named here goes to the deed, which refuses those it does not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JourneyStep {
    #[serde(flatten)]
    pub deed: JourneyAction,
    pub activity: Activities,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_mode: Option<ReplayMode>,
    /// Version 2 only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Activities {
    pub before: QualifiedName,
    pub after: QualifiedName,
}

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
    const { NonZeroU64::new(COUNT).expect("it is not zero") }
}

pub(super) fn default_distance() -> f64 {
    0.6
}

pub(super) fn default_swipes() -> u32 {
    20
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
pub enum LabelFallback {
    AnnotatedLabel { label: String },
}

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

/// A trip into another app and back.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BridgeScenario {
    PhotoCapture,
    PickImage,
    PickFile,
    Custom,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExternalStep {
    #[serde(flatten)]
    pub deed: JourneyAction,
    pub expected_activity: QualifiedName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
}

impl JourneyAction {
    /// Its `action`.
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

    /// The first is its target.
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
        fallback
            .as_ref()
            .map(|LabelFallback::AnnotatedLabel { label }| label.as_str())
    }
}

impl Journey {
    pub fn read(path: &Path) -> Result<Self> {
        let text = retap_store::files::read_text(path, strict::MAX_FILE_BYTES);
        Self::parse(
            path,
            &text.map_err(|error| retap_store::Error {
                code: FailureCode::ConfigInvalid,
                ..error
            })?,
        )
    }

    /// `path` is only named in errors.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let journey =
            strict::parse(text).and_then(|mut journey: Self| journey.check().map(|()| journey));
        journey.map_err(|cause| match super::rules::later_feature(&cause) {
            Some(feature) => strict::invalid(path, FailureCode::ConfigInvalid, cause).hint(format!(
                "`{feature}` belongs to a later Journey version 2; retap reads version 1, and version 2 files \
                 for one device that use nothing more"
            )),
            None => strict::invalid(path, FailureCode::ConfigInvalid, cause),
        })
    }

    pub fn sha256(&self) -> String {
        super::canonical::hash(self)
    }
}
