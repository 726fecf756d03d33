//! The `web` section of `project.json`.

use std::num::NonZeroU16;

use retap_store::{BrowserOptions, Error, FailureCode, Project, Result, files, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

const MAX_BYTES: u64 = 4 << 20;

/// How retap starts the project's web app, and where else that app runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebSettings {
    /// The port to serve on. It is an error if something else has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<NonZeroU16>,
    /// A shell command, run in the project, that serves the app on `$HOST` and `$PORT` until it is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// The page to begin on, as in `/admin/`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// How long the server may take to answer; 60,000 if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_timeout_ms: Option<u32>,
    /// Origins on other machines whose hosts an exploration may write to, as in `https://staging.example.test`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub allow_writes: Vec<Url>,
    /// Origins that get your credentials even in the replay of a run that someone else recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub trusted_origins: Vec<Url>,
    /// Whether the scripts can run at the same time and in any order. retap then runs as many at once as the machine can carry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub independent_scripts: bool,
    /// The browser's settings where a script and the command give none. `$NAME` in a header or a credential is an environment variable.
    #[serde(default, skip_serializing_if = "is_default")]
    pub browser: BrowserOptions,
}

impl WebSettings {
    pub fn of(project: &Project) -> Result<Self> {
        #[derive(Deserialize)]
        struct Config {
            web: Option<WebSettings>,
        }
        let path = project.inputs().join("project.json");
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = files::read_text(&path, MAX_BYTES)?;
        let invalid = |reason: String| {
            let message = format!(
                "cannot read the project's settings: {reason}: {}",
                path.display()
            );
            let hint = "`web` takes `start`, `port`, `path`, `readyTimeoutMs`, `allowWrites`, `trustedOrigins`, `independentScripts` and `browser`";
            Error::input(FailureCode::ConfigInvalid, message).hint(hint)
        };
        // The browser's settings are stored in runs too, so their type itself must let unknown keys pass.
        let mut unknown_keys = Vec::new();
        let mut json = serde_json::Deserializer::from_str(&text);
        let config: Config = serde_ignored::deserialize(&mut json, |key| {
            unknown_keys.push(key.to_string().replace(".?", ""))
        })
        .map_err(|error| invalid(error.to_string()))?;
        json.end().map_err(|error| invalid(error.to_string()))?;
        if let Some(key) = unknown_keys.iter().find(|key| key.starts_with("web.")) {
            return Err(invalid(format!("unknown key `{key}`")));
        }
        Ok(config.web.unwrap_or_default())
    }
}
