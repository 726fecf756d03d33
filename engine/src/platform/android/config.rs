//! Reads `.taphound/config.json`.
//!
//! A config serializes as TapHound hashes it, with defaults filled in and absent keys left out.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::Path;
use std::str::FromStr;

use retap_store::{Error, FailureCode, Project, Result, trimmed};
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::AndroidApp;
use super::strict::{self, QualifiedName, Version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub version: Version<1>,
    pub run: Launch,
    pub idle: Idle,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ui: Option<Ui>,
    #[serde(default = "default_artifacts", deserialize_with = "trimmed")]
    pub artifacts_dir: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Launch {
    pub package_name: QualifiedName,
    /// A whole class name, or one that starts with a dot.
    #[serde(deserialize_with = "trimmed")]
    pub activity: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Idle {
    #[serde(default)]
    pub strategy: IdleStrategy,
    pub poll_interval_ms: NonZeroU64,
    pub stable_polls: NonZeroU32,
    pub timeout_ms: NonZeroU64,
}

impl Default for Idle {
    fn default() -> Self {
        Self {
            strategy: IdleStrategy::Hybrid,
            poll_interval_ms: const { NonZeroU64::new(150).expect("it is not zero") },
            stable_polls: const { NonZeroU32::new(2).expect("it is not zero") },
            timeout_ms: const { NonZeroU64::new(10_000).expect("it is not zero") },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum IdleStrategy {
    #[default]
    Hybrid,
    LayoutDiff,
    FrameStats,
    /// Another name for `layoutDiff`.
    Structural,
}

impl IdleStrategy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hybrid => "hybrid",
            Self::LayoutDiff => "layoutDiff",
            Self::FrameStats => "frameStats",
            Self::Structural => "structural",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ui {
    pub backend: Backend,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_timeout_ms: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_enabled: Option<bool>,
}

/// A way to read an Android screen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    #[default]
    Auto,
    U2,
    SystemUiautomator,
    AppiumUiautomator2,
    AndroidCli,
}

impl FromStr for Backend {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

fn default_artifacts() -> String {
    ".taphound/build/runs".into()
}

impl Config {
    pub const PATH: &str = ".taphound/config.json";

    /// Returns the settings for an app whose project has no config.
    pub fn assumed(run: Launch) -> Self {
        Self {
            version: Version,
            run,
            idle: Idle::default(),
            ui: None,
            artifacts_dir: default_artifacts(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let config: Self =
            strict::read(path, FailureCode::ConfigInvalid).map_err(explain_older_format)?;
        if let Err(cause) = config.app() {
            let cause = format!("run.activity: {cause}");
            return Err(strict::invalid(path, FailureCode::ConfigInvalid, cause));
        }
        Ok(config)
    }

    /// Reads the project's own config, if it has one.
    pub fn of(project: &Project) -> Result<Option<Self>> {
        let path = project.dir.join(Self::PATH);
        if !path.exists() {
            return Ok(None);
        }
        Ok(Some(Self::read(&path)?))
    }

    pub fn launch_activity(&self) -> Result<QualifiedName, String> {
        self.run.package_name.class(&self.run.activity)
    }

    pub fn app(&self) -> Result<AndroidApp, String> {
        Ok(AndroidApp {
            id: self.run.package_name.clone(),
            activity: Some(self.launch_activity()?),
            apk: None,
        })
    }
}

/// Adds a hint if the error is about a key that only TapHound's older config had.
fn explain_older_format(error: Error) -> Error {
    let is_older_format = error.message.contains("unknown field `build`")
        || error.message.contains("unknown field `artifact`");
    if !is_older_format {
        return error;
    }
    error.hint(format!(
        "this is TapHound's older config: remove `build` and `artifact`, and move it to {}",
        Config::PATH
    ))
}
