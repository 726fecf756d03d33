//! Parameters that several tools share.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, FromArgMatches};
use retap_engine::platform::LaunchOptions;
use retap_replay::request;
use retap_replay::run::session::steps;
use retap_store::{Error, FailureCode, Locator, Platform, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use super::tool::Call;
use crate::args::shared::SurfaceArgs;

pub const PICTURE_WIDTH: u32 = 700;
const SEE_SCHEMA: &str = "the tool's schema describes each parameter";

#[derive(Deserialize, JsonSchema)]
pub struct Login {
    /// The email address or user name to sign in with.
    pub email: Option<String>,
    /// It is kept out of everything retap writes.
    pub password: Option<String>,
    /// In place of both: an actor in project.json.
    pub actor: Option<String>,
}

impl Login {
    pub fn login(self) -> request::Login {
        request::Login {
            email: self.email,
            password: self.password,
            actor: self.actor,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Surface {
    /// As in 1280x900.
    viewport: Option<String>,
    /// Show the browser's window.
    #[serde(default)]
    watch: bool,
    platform: Option<Platform>,
    /// An Android device's serial.
    device: Option<String>,
    /// An iOS simulator's name or UDID.
    simulator: Option<String>,
    #[serde(default)]
    launch_args: Vec<String>,
    launch_env: Option<BTreeMap<String, String>>,
    #[schemars(skip)]
    app_bundle_id: Option<String>,
    #[schemars(skip)]
    android_app_id: Option<String>,
    #[schemars(skip)]
    apk_path: Option<PathBuf>,
}

impl Surface {
    /// Tapp's ways to name an app, for which retap has `target`.
    pub const UNLISTED: &[&str] = &["appBundleId", "androidAppId", "apkPath"];

    pub fn launch_options(self, call: &Call) -> Result<LaunchOptions> {
        let flags = [
            ("viewport", self.viewport),
            (
                "platform",
                self.platform.map(|platform| platform.to_string()),
            ),
            ("device", self.device),
            ("simulator", self.simulator),
            (
                "launch-env",
                self.launch_env
                    .map(|variables| serde_json::json!(variables).to_string()),
            ),
            ("bundle-id", self.app_bundle_id),
            ("app-id", self.android_app_id),
            (
                "apk",
                self.apk_path
                    .map(|apk| call.path(apk).display().to_string()),
            ),
        ];
        let arguments = self
            .launch_args
            .into_iter()
            .map(|argument| ("launch-arg", Some(argument)));
        Ok(LaunchOptions {
            watch: self.watch,
            ..launch_options_from(flags.into_iter().chain(arguments))?
        })
    }
}

/// Going through the commands' own flags gives a tool the same checks, and the same defaults from the environment.
pub fn launch_options_from(
    flags: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> Result<LaunchOptions> {
    let words = flags
        .into_iter()
        .filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
    let matches = SurfaceArgs::augment_args(clap::Command::new("").no_binary_name(true))
        .try_get_matches_from(words);
    let surface = matches
        .and_then(|matches| SurfaceArgs::from_arg_matches(&matches))
        .map_err(|error| {
            let complaint = error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .replace("error: ", "");
            Error::input(FailureCode::ConfigInvalid, complaint).hint(SEE_SCHEMA)
        })?;
    Ok(surface.launch_options())
}

/// What an exploration may spend.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    max_actions: Option<usize>,
    /// In seconds.
    timeout: Option<u64>,
}

impl Budget {
    pub fn budget(self) -> request::Budget {
        request::Budget {
            actions: self.max_actions,
            timeout_seconds: self.timeout,
        }
    }
}

/// A string, or a map as a Flow writes it.
#[derive(Deserialize)]
pub struct Selector(Value);

impl Selector {
    pub fn locator(self) -> Result<Locator> {
        match self.0 {
            Value::String(text) => steps::selector(&text),
            map @ Value::Object(_) => steps::selector(&map.to_string()),
            _ => Err(missing("`target`", "to be a string or an object")),
        }
    }

    pub fn text(self) -> Option<String> {
        self.0.as_str().map(str::to_owned)
    }
}

impl JsonSchema for Selector {
    fn schema_name() -> Cow<'static, str> {
        "Selector".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, { "type": "object" }] })
    }
}

pub fn missing(what: &str, needed: &str) -> Error {
    Error::input(FailureCode::ConfigInvalid, format!("{what} needs {needed}")).hint(SEE_SCHEMA)
}
