//! The `retap_run` and `retap_validate` tools, which take scripts.

use std::collections::BTreeMap;

use retap_replay::request::Variables;
use retap_replay::run::suite::{self, RunRequest, SuiteResult, ValidateRequest, Validation};
use retap_replay::script::{Bindings, Script};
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
    /// A script, a folder or a glob.
    path: Option<String>,
    /// Or the script itself, as YAML or an object.
    flow: Option<Inline>,
    /// Values for $NAME.
    #[serde(default)]
    variables: BTreeMap<String, Value>,
    /// For a Task.
    #[serde(default)]
    inputs: BTreeMap<String, Value>,
    /// Names of variables to redact.
    #[serde(default)]
    secrets: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "YAML text or an object")]
enum Inline {
    Text(String),
    Object(JsonObject),
}

impl Scripts {
    fn bindings(&self, call: &Call) -> Bindings {
        let variables = Variables {
            values: Vec::from_iter(Variables::texts_of(self.variables.clone())),
            secrets: self.secrets.clone(),
            inputs: Variables::texts_of(self.inputs.clone()),
        };
        Bindings {
            project: call.context.project().dir.clone(),
            ..variables.bindings()
        }
    }

    fn paths(&self, call: &Call) -> Vec<String> {
        let paths = self.path.iter().map(|path| call.path(path));
        paths.map(|path| path.display().to_string()).collect()
    }

    fn inline(self, call: &Call, bindings: &Bindings) -> Result<Vec<Script>> {
        let (name, text) = match self.flow {
            Some(Inline::Text(text)) => ("inline.yml", text),
            Some(Inline::Object(object)) => ("inline.json", Value::Object(object).to_string()),
            None if self.path.is_none() => return Err(missing("the call", "`path` or `flow`")),
            None => return Ok(Vec::new()),
        };
        let path = call.context.project().inputs().join("flows").join(name);
        Script::parse_each(&path, &text, bindings)
    }
}

/// Run scripts against the app and say which step failed, if one did.
#[derive(Deserialize, JsonSchema)]
pub struct Run {
    #[serde(flatten)]
    scripts: Scripts,
    /// Where the app is, if not where the script says.
    url: Option<String>,
    /// Only scripts with this in their name or tags.
    grep: Option<String>,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

impl Tool for Run {
    const NAME: &str = "run";
    const LISTS_SURFACE: bool = true;
    const ALIASES: &[(&str, &str)] = ALIASES;
    type Output = SuiteResult;

    async fn call(self, call: &Call) -> Result<Answer<SuiteResult>> {
        let bindings = self.scripts.bindings(call);
        let mut request = RunRequest {
            scripts: self.scripts.paths(call),
            url: self.url,
            filter: suite::Filter {
                grep: self.grep,
                ..suite::Filter::default()
            },
            bindings: self.login.login().bind(&call.context, bindings)?,
            launch: self.surface.launch_options(call)?,
            ..RunRequest::default()
        };
        let bindings = request.effective_bindings(&call.context);
        request.inline = self.scripts.inline(call, &bindings)?;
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
    platform: Option<Platform>,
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
        let bindings = Bindings {
            platform: self.platform,
            ..self.scripts.bindings(call)
        };
        let request = ValidateRequest {
            scripts: self.scripts.paths(call),
            inline: self.scripts.inline(call, &bindings)?,
            bindings,
            compile: self.compile,
        };
        suite::validate(&call.context, request).map(Answer::plain)
    }
}
