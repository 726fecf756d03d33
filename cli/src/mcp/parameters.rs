//! Parameters that several tools share.

use std::borrow::Cow;

use retap_engine::{Context, Credentials, LaunchOptions};
use retap_replay::session::steps;
use retap_store::{Error, Locator, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use crate::options::{LoginArgs, SurfaceArgs, parse_viewport};

pub const PICTURE_WIDTH: u32 = 700;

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
    /// What is not given comes from the server's environment, as it would for a command.
    pub fn arguments(self) -> LoginArgs {
        let variable = |name| std::env::var(name).ok();
        LoginArgs {
            email: self.email.or(variable("RETAP_EMAIL")),
            password: self.password.or(variable("RETAP_PASSWORD")),
            actor: self.actor,
        }
    }

    pub fn credentials(self, context: &Context) -> Result<Option<Credentials>> {
        self.arguments().credentials(context)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Surface {
    /// As in 1280x900.
    viewport: Option<String>,
    /// Show the browser's window.
    #[serde(default)]
    watch: bool,
}

impl Surface {
    pub fn launch_options(self) -> Result<LaunchOptions> {
        let viewport = self.viewport.as_deref().map(parse_viewport).transpose();
        let viewport =
            viewport.map_err(|advice| Error::input("CONFIG_INVALID", "`viewport` is not valid").hint(advice))?;
        Ok(SurfaceArgs { viewport, watch: self.watch, ..SurfaceArgs::default() }.launch_options())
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
    Error::input("CONFIG_INVALID", format!("{what} needs {needed}")).hint("the tool's schema describes each parameter")
}
