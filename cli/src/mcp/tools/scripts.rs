use std::collections::BTreeMap;

use retap_replay::script::{Bindings, Script};
use retap_replay::suite::{self, RunRequest, SuiteResult, ValidateRequest, Validation};
use retap_store::{Platform, Result};
use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Login, Surface, missing};
use crate::mcp::tool::{Call, Tool};

const ALIASES: &[(&str, &str)] = &[
    ("flowPath", "path"),
    ("taskPath", "path"),
    ("contractPath", "path"),
    ("scenarioPath", "path"),
    ("scenario", "flow"),
];

#[derive(Deserialize, JsonSchema)]
struct Scripts {
    /// A Flow, Task, Scenario or contract, a folder or a glob, from the project's root.
    path: Option<String>,
    /// In place of path: the script itself, as YAML text or an object.
    flow: Option<Inline>,
    /// Values for $NAME.
    #[serde(default)]
    variables: BTreeMap<String, Value>,
    /// The inputs of a Task that is run alone.
    #[serde(default)]
    inputs: BTreeMap<String, Value>,
    /// Names of variables to keep out of everything retap writes.
    #[serde(default)]
    secrets: Vec<String>,
    platform: Option<Platform>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "YAML text or an object")]
enum Inline {
    Text(String),
    Object(JsonObject),
}

impl Scripts {
    fn read(self, call: &Call, given: Bindings) -> Result<(Vec<String>, Vec<Script>, Bindings)> {
        let as_text = |(name, value): (String, Value)| {
            (
                name,
                value.as_str().map_or(value.to_string(), str::to_owned),
            )
        };
        let bindings = Bindings {
            project: call.context.project().dir.clone(),
            variables: self.variables.into_iter().map(as_text).collect(),
            inputs: self.inputs.into_iter().map(as_text).collect(),
            secrets: self.secrets,
            platform: self.platform.or(given.platform),
            ..given
        };
        let place = |name: &str| call.context.project().inputs().join("flows").join(name);
        let inline = match self.flow {
            Some(Inline::Text(text)) => {
                Some(Script::parse(&place("inline.yml"), &text, &bindings)?)
            }
            Some(Inline::Object(object)) => Some(Script::parse(
                &place("inline.json"),
                &Value::Object(object).to_string(),
                &bindings,
            )?),
            None if self.path.is_none() => return Err(missing("the call", "`path` or `flow`")),
            None => None,
        };
        let paths = self.path.map(|path| call.path(path).display().to_string());
        Ok((Vec::from_iter(paths), Vec::from_iter(inline), bindings))
    }
}

/// Run scripts against the app and say which step failed, if one did.
#[derive(Deserialize, JsonSchema)]
pub struct Run {
    #[serde(flatten)]
    scripts: Scripts,
    /// Where the app is, if not where the script says.
    url: Option<String>,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

impl Tool for Run {
    const NAME: &str = "run";
    const ALIASES: &[(&str, &str)] = ALIASES;
    type Output = SuiteResult;

    async fn call(self, call: &Call) -> Result<Answer<SuiteResult>> {
        let (login, platform) = (
            self.login.arguments(),
            self.url.as_ref().map(|_| Platform::Web),
        );
        let given = login.bind(
            &call.context,
            Bindings {
                platform,
                ..Bindings::default()
            },
        )?;
        let (scripts, inline, bindings) = self.scripts.read(call, given)?;
        let request = RunRequest {
            scripts,
            inline,
            url: self.url,
            bindings,
            launch: self.surface.launch_options(call)?,
            ..RunRequest::default()
        };
        suite::run(&call.context, request)
            .await
            .map(Answer::quoting_app)
    }
}

/// Check scripts without starting anything. Errors name the line.
#[derive(Deserialize, JsonSchema)]
pub struct Validate {
    #[serde(flatten)]
    scripts: Scripts,
    /// Also give the steps that it compiles to.
    #[serde(default)]
    compile: bool,
}

impl Tool for Validate {
    const NAME: &str = "validate";
    const IS_READ_ONLY: bool = true;
    const ALIASES: &[(&str, &str)] = ALIASES;
    const IGNORED: &[&str] = &["mapPath", "updateMap", "outPath"];
    type Output = Validation;

    async fn call(self, call: &Call) -> Result<Answer<Validation>> {
        let (scripts, inline, bindings) = self.scripts.read(call, Bindings::default())?;
        suite::validate(
            &call.context,
            ValidateRequest {
                scripts,
                inline,
                bindings,
                compile: self.compile,
            },
        )
        .map(Answer::plain)
    }
}
