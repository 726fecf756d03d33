//! Parameters that several tools share.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, FromArgMatches};
use retap_engine::platform::LaunchOptions;
use retap_replay::request;
use retap_replay::run::session::steps;
use retap_replay::script::parse_browser;
use retap_store::{Error, FailureCode, Locator, Platform, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::tool::Call;
use crate::args::shared::SurfaceArgs;

pub const PICTURE_WIDTH: u32 = 700;
const SEE_SCHEMA: &str = "the tool's schema describes each parameter";

#[derive(Deserialize, JsonSchema)]
pub struct Login {
    /// Or user name.
    pub email: Option<String>,
    pub password: Option<String>,
    /// From project.json.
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
    /// As in a Flow: device, locale, clock, storageState...
    #[schemars(with = "Option<Map<String, Value>>")]
    browser: Option<Value>,
    /// Show the window.
    #[serde(default)]
    watch: bool,
    platform: Option<Platform>,
    /// Android serial.
    device: Option<String>,
    /// iOS name or UDID.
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
    pub const BROWSER_AND_DEVICE: &[&str] = &[
        "viewport",
        "browser",
        "watch",
        "device",
        "simulator",
        "launchArgs",
        "launchEnv",
    ];

    pub fn launch_options(self, call: &Call) -> Result<LaunchOptions> {
        let platform = self.platform.map(|platform| platform.to_string());
        let launch_env = self
            .launch_env
            .map(|variables| serde_json::json!(variables).to_string());
        let apk = self
            .apk_path
            .map(|apk| call.path(apk).display().to_string());
        let mut flags = vec![
            ("viewport", self.viewport),
            ("platform", platform),
            ("device", self.device),
            ("simulator", self.simulator),
            ("launch-env", launch_env),
            ("bundle-id", self.app_bundle_id),
            ("app-id", self.android_app_id),
            ("apk", apk),
        ];
        for argument in self.launch_args {
            flags.push(("launch-arg", Some(argument)));
        }
        let mut options = launch_options_from(flags)?;
        options.watch = self.watch;
        if let Some(browser) = self.browser {
            // Some clients send an object as its text.
            let text = match browser {
                Value::String(text) => text,
                other => other.to_string(),
            };
            options.browser = parse_browser(&text, &call.path(PathBuf::new()))?;
        }
        Ok(options)
    }
}

/// Parses the values as command-line flags, so that a tool gets the same checks as a command, and
/// the same defaults from the environment.
pub fn launch_options_from(
    flags: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> Result<LaunchOptions> {
    let mut words = Vec::new();
    for (flag, value) in flags {
        if let Some(value) = value {
            words.push(format!("--{flag}={value}"));
        }
    }
    let parser = SurfaceArgs::augment_args(clap::Command::new("").no_binary_name(true));
    let matches = parser.try_get_matches_from(words).map_err(invalid_flag)?;
    let surface = SurfaceArgs::from_arg_matches(&matches).map_err(invalid_flag)?;
    Ok(surface.launch_options())
}

fn invalid_flag(error: clap::Error) -> Error {
    let rendered = error.to_string();
    let first_line = rendered.lines().next().unwrap_or_default();
    Error::input(
        FailureCode::ConfigInvalid,
        first_line.replace("error: ", ""),
    )
    .hint(SEE_SCHEMA)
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

/// Returns the error for a call that lacks a parameter, as in "focus needs `goal`".
pub fn missing(what: &str, needed: &str) -> Error {
    Error::input(FailureCode::ConfigInvalid, format!("{what} needs {needed}")).hint(SEE_SCHEMA)
}
