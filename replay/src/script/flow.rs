//! Compiles a Flow: one user's steps through one app. A Scenario's file has the same keys, plus
//! `actors`.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use retap_store::{BrowserOptions, DialogAnswer, Platform, Result, Step};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::compiler::{Compiler, StepContext};
use super::dialog::Dialog;
use super::document::{Deferred, Node, Problem, TextOr, closest};
use super::environment::PASSWORD_FALLBACK;
use super::expected::{self, Expected};
use super::normalize::{StepOptions, check_duration};
use super::project_config::ProjectConfig;
use super::schema::{RequestSchema, StepSchema};
use super::variables::{TEST_EMAIL, TEST_PASSWORD, Variables};
use super::{Bindings, Kind, Script, ScriptBrowser, scenario};

const MAX_EXAMPLES: usize = 1000;

// A field that starts with `_` is here to be validated and to appear in the schema. If its value
// is needed, it is read from the document, which keeps line numbers.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "retap Flow or Scenario")]
pub(super) struct FlowFile {
    name: Option<String>,
    /// If absent: web if there is a `url` or a `browser`, iOS if there is an `app`, else that of the target.
    platform: Option<Platform>,
    /// A bundle id or an application id.
    app: Option<String>,
    /// The start page: a URL, or a path on the target.
    url: Option<String>,
    #[serde(rename = "browser")]
    _browser: Option<Deferred<BrowserOptions>>,
    /// Defaults for `$NAME`.
    #[serde(default)]
    vars: BTreeMap<String, String>,
    /// Words by which `run --tag` and `--grep` choose the script.
    tags: Option<TextOr<Vec<String>>>,
    /// The script runs once for each of these, with its values as variables.
    #[serde(default, rename = "examples")]
    _examples: Vec<Deferred<BTreeMap<String, String>>>,
    /// Variables to keep out of everything retap writes. One that has no value is read from the environment.
    #[serde(default)]
    secrets: Vec<String>,
    /// How long a step waits for its target or condition; 6000 if absent.
    #[serde(alias = "timeout")]
    timeout_ms: Option<u64>,
    reset: Option<Reset>,
    /// Go on after a step fails.
    #[serde(default)]
    continue_on_failure: bool,
    /// Faults that the steps provoke on purpose, which then do not fail the gate.
    #[serde(default, rename = "expectFindings")]
    _expect_findings: Vec<Deferred<Expected>>,
    /// How to answer the system's prompts on Android and iOS.
    alerts: Option<Alerts>,
    /// The actor in `project.json` to sign in as, if the command names nobody.
    actor: Option<String>,
    /// A Scenario's users: at least two.
    #[serde(default, rename = "actors")]
    _actors: BTreeMap<String, ScenarioActor>,
    /// Requests, commands and stubs that come before the app starts.
    #[serde(default, rename = "setup")]
    _setup: Vec<Deferred<RequestSchema>>,
    #[serde(rename = "steps")]
    _steps: Vec<Deferred<StepSchema>>,
    /// Requests and commands that come at the end, whatever happened.
    #[serde(default, rename = "teardown")]
    _teardown: Vec<Deferred<RequestSchema>>,
    /// `flow` or `scenario`.
    #[serde(default, rename = "kind")]
    _kind: Option<String>,
    #[serde(default, rename = "description")]
    _description: Option<String>,
    #[schemars(skip)]
    #[serde(default, rename = "taskPlan")]
    _task_plan: IgnoredAny,
    #[schemars(skip)]
    #[serde(default, rename = "releaseContract")]
    _release_contract: IgnoredAny,
}

#[derive(Deserialize, JsonSchema)]
struct ScenarioActor {
    /// These override the shared ones. `$UPPER` in a value is an earlier variable, or else one of the environment.
    #[serde(default, rename = "vars")]
    _vars: BTreeMap<String, String>,
    /// Where this actor starts.
    #[serde(rename = "url")]
    _url: Option<String>,
    /// These override the Scenario's own.
    #[serde(rename = "browser")]
    _browser: Option<Deferred<BrowserOptions>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reset {
    /// Start the app as it is.
    #[serde(alias = "app", alias = "none")]
    Launch,
    /// Wipe the app's data first.
    Clear,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Alerts {
    Allow,
    Dismiss,
}

/// Compiles a Flow or a Scenario, as `kind` says.
pub(crate) fn compile_flow(
    path: &Path,
    root: &Node,
    kind: Kind,
    bindings: &Bindings,
) -> Result<Script> {
    let mut compiler = Compiler::new(path, bindings);
    let file = read_file(&mut compiler, root)?;
    let is_scenario = kind == Kind::Scenario;

    let mut variables = compiler.initial_variables(&file.secrets);
    // Missing credentials matter only if a step uses them, which is not known yet.
    let actor_credentials = match &file.actor {
        Some(actor) => define_actor_credentials(actor, &compiler, &mut variables),
        None => Ok(()),
    };
    if is_scenario {
        compiler.define_with_environment(&mut variables, root.entries_of("vars"))?;
    } else {
        for (name, value) in &file.vars {
            variables.define(name, value);
        }
    }
    let example = root.items("examples").get(bindings.example);
    if let Some(example) = example {
        for (name, value) in example.read::<BTreeMap<String, String>>()? {
            variables.define(&name, &value);
        }
    }
    compiler.resolve_secrets(&mut variables, &file.secrets, root.place_of("secrets"))?;

    let (url, app) = compiler.expand_target(
        file.url.as_deref(),
        file.app.as_deref(),
        &variables,
        &root.place,
    )?;
    let declared_platform = match file.platform {
        None if is_scenario || (root.has("browser") && app.is_none()) => Some(Platform::Web),
        platform => platform,
    };
    compiler.decide_platform(declared_platform, url.as_deref(), app.as_deref());
    let context = default_context(&file, &compiler, root)?;
    let browser = match root.get("browser") {
        Some(node) if !is_scenario => compiler.compile_browser(&[node], &variables, false)?,
        _ => ScriptBrowser::default(),
    };

    let setup = compiler.compile_phase("setup", root, is_scenario, &context, &mut variables)?;
    let (actors, mut steps) = if is_scenario {
        scenario::compile(&mut compiler, root, &context, &variables)?
    } else {
        (
            Vec::new(),
            compile_steps(&mut compiler, root, &context, &mut variables)?,
        )
    };
    if let Some(first) = steps.first_mut() {
        first.expected_findings = expected::read(root.items("expectFindings"))?;
    }
    let teardown =
        compiler.compile_phase("teardown", root, is_scenario, &context, &mut variables)?;
    if let Err(error) = actor_credentials
        && compiler.expansion.used_login
    {
        compiler.unmet.push(error);
    }

    let file_stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut name = file.name.unwrap_or_else(|| file_stem.into_owned());
    if example.is_some() {
        let expanded = variables.expand(&name, root.place_of("name"), &mut compiler.expansion)?;
        name = format!("{expanded} [{}]", bindings.example + 1);
    }
    let tags = match file.tags {
        None => Vec::new(),
        Some(TextOr::Text(tag)) => vec![tag],
        Some(TextOr::Other(tags)) => tags,
    };
    Ok(Script {
        app,
        url,
        reset: file.reset == Some(Reset::Clear),
        continue_on_failure: file.continue_on_failure,
        actors,
        browser,
        tags,
        setup,
        steps,
        teardown,
        ..compiler.finish(name, kind)
    })
}

/// Reads and checks the top-level keys.
fn read_file(compiler: &mut Compiler<'_>, root: &Node) -> Result<FlowFile> {
    if root.entries().is_none() {
        let problem = root
            .place
            .problem("a Flow must be a map with a list of `steps`");
        return Err(problem.into());
    }
    check_kind(root)?;
    let (file, unknown_keys) = root.read_leniently::<FlowFile>()?;
    compiler.check_keys(&unknown_keys)?;
    check_duration(file.timeout_ms, root.place_of("timeoutMs"))?;
    if root.has("examples") && !(1..=MAX_EXAMPLES).contains(&root.items("examples").len()) {
        let problem = root
            .place_of("examples")
            .problem(format!("`examples` must have 1 to {MAX_EXAMPLES} items"));
        return Err(problem.into());
    }
    if root.items("steps").is_empty() {
        let problem = root.place_of("steps").problem("`steps` is empty");
        return Err(problem.hint("add one, like `- tap: Save`").into());
    }
    Ok(file)
}

/// Refuses an unknown `kind` if the file was probably not meant to be a Flow: it has no steps, or
/// the word is close to another kind. Otherwise a Flow's `kind` is only a label.
fn check_kind(root: &Node) -> Result<(), Problem> {
    const KINDS: [&str; 4] = ["flow", "task", "scenario", "release-contract"];
    let Some(kind) = root.get("kind").and_then(Node::as_text) else {
        return Ok(());
    };
    if KINDS.contains(&kind.to_lowercase().as_str()) {
        return Ok(());
    }
    let resembles_other_kind = closest(kind, &KINDS[1..]).is_some();
    if resembles_other_kind || !root.has("steps") {
        return Err(Problem::unknown("kind", kind, &KINDS).or_at(root.place_of("kind")));
    }
    Ok(())
}

/// Returns the options that the file sets for all of its steps.
fn default_context(
    file: &FlowFile,
    compiler: &Compiler<'_>,
    root: &Node,
) -> Result<StepContext, Problem> {
    if file.alerts.is_some() && compiler.platform == Some(Platform::Web) {
        let problem = root
            .place_of("alerts")
            .problem("`alerts` works only on Android and iOS");
        return Err(
            problem.hint("on the web, put `dialog: accept` or `dialog: dismiss` on the step")
        );
    }
    let dialog = file.alerts.map(|alerts| match alerts {
        Alerts::Allow => Dialog::Answer(DialogAnswer::Accept),
        Alerts::Dismiss => Dialog::Answer(DialogAnswer::Dismiss),
    });
    let options = StepOptions {
        timeout_ms: file.timeout_ms,
        dialog,
        optional: None,
    };
    Ok(StepContext {
        options,
        ..StepContext::default()
    })
}

fn compile_steps(
    compiler: &mut Compiler<'_>,
    root: &Node,
    context: &StepContext,
    variables: &mut Variables,
) -> Result<Vec<Step>> {
    compiler.compile_each(root.items("steps"), |compiler, node, steps| {
        compiler.compile_step(node, context, variables, steps)
    })
}

/// Defines `$TEST_EMAIL` and `$TEST_PASSWORD` from an actor in `project.json`, unless the user gave
/// a password.
fn define_actor_credentials(
    actor: &str,
    compiler: &Compiler<'_>,
    variables: &mut Variables,
) -> Result<()> {
    if compiler.bindings.password.is_some() || env::var_os(PASSWORD_FALLBACK).is_some() {
        return Ok(());
    }
    let config = ProjectConfig::of(&compiler.inputs_folder)?;
    if let Some(credentials) = config.credentials(actor)? {
        variables.define_literal(TEST_EMAIL, &credentials.email);
        variables.define_literal(TEST_PASSWORD, &credentials.password);
    }
    Ok(())
}
