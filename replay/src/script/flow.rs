//! A Flow: one user's steps through one app. A Scenario's file has the same keys, and `actors`.

use std::collections::BTreeMap;

use retap_store::{DialogAnswer, Platform, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::compiler::{Compiler, Frame};
use super::document::{Later, Node, Problem, closest};
use super::expected::{self, Expected};
use super::schema::{RequestSchema, StepSchema};
use super::shapes::{StepOptions, within_a_day};
use super::variables::{TEST_EMAIL, TEST_PASSWORD, Variables};
use super::{Kind, Script, scenario};
use crate::script::project_config::ProjectConfig;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "retap Flow or Scenario")]
pub(super) struct FlowFile {
    name: Option<String>,
    /// If absent: web if there is a `url`, iOS if there is an `app`, else that of the target.
    platform: Option<Platform>,
    /// A bundle id or an application id.
    app: Option<String>,
    /// The start page: a URL, or a path on the target.
    url: Option<String>,
    /// Defaults for `$NAME`.
    #[serde(default)]
    vars: BTreeMap<String, String>,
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
    _expect_findings: Vec<Later<Expected>>,
    /// How to answer system alerts (iOS only).
    alerts: Option<Alerts>,
    /// The actor in `project.json` to sign in as, if the command names nobody.
    actor: Option<String>,
    /// A Scenario's users: at least two.
    #[serde(default, rename = "actors")]
    _actors: BTreeMap<String, ScenarioActor>,
    /// Requests to send before the app starts.
    #[serde(default, rename = "setup")]
    _setup: Vec<Later<RequestSchema>>,
    #[serde(rename = "steps")]
    _steps: Vec<Later<StepSchema>>,
    /// Requests to send at the end, whatever happened.
    #[serde(default, rename = "teardown")]
    _teardown: Vec<Later<RequestSchema>>,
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

pub(super) fn compile(mut compiler: Compiler<'_>, root: &Node, kind: Kind) -> Result<Script> {
    if root.entries().is_none() {
        let problem = root
            .place
            .problem("a Flow must be a map with a list of `steps`");
        return Err(problem.into());
    }
    let kinds = ["flow", "task", "scenario", "release-contract"];
    let written = root
        .get("kind")
        .and_then(Node::as_text)
        .filter(|it| !kinds.contains(&it.to_lowercase().as_str()));
    // In a Flow, `kind` is only a label. Without steps, it is the likely mistake.
    if let Some(written) =
        written.filter(|it| root.get("steps").is_none() || closest(it, &kinds[1..]).is_some())
    {
        return Err(Problem::unknown("kind", written, &kinds)
            .or_at(root.place_of("kind"))
            .into());
    }
    let (file, unknown): (FlowFile, _) = root.read_leniently()?;
    compiler.check_keys(&unknown)?;
    within_a_day(file.timeout_ms, root.place_of("timeoutMs"))?;
    if root.items("steps").is_empty() {
        return Err(root
            .place_of("steps")
            .problem("`steps` is empty")
            .hint("add one, like `- tap: Save`")
            .into());
    }
    let mut variables = compiler.given_variables(&file.secrets);
    let signed_in = file.actor.as_ref().map_or(Ok(()), |actor| {
        sign_in_as(actor, &mut compiler, &mut variables)
    });
    match kind {
        Kind::Scenario => {
            compiler.define_with_environment(&mut variables, root.entries_of("vars"))?
        }
        _ => file
            .vars
            .iter()
            .for_each(|(name, value)| variables.define(name, value)),
    }
    compiler.settle_secrets(&mut variables, &file.secrets, root.place_of("secrets"))?;
    let (url, app) = compiler.locate(file.url, file.app, &variables, &root.place)?;
    let declared = file
        .platform
        .or((kind == Kind::Scenario).then_some(Platform::Web));
    compiler.decide_platform(declared, url.as_deref(), app.as_deref());
    if file.alerts.is_some()
        && compiler
            .platform
            .is_some_and(|platform| platform != Platform::Ios)
    {
        let problem = root
            .place_of("alerts")
            .problem("`alerts` works only on iOS");
        return Err(problem
            .hint("on the web, put `dialog: accept` or `dialog: dismiss` on the step")
            .into());
    }
    let alerts = file.alerts.map(|alerts| match alerts {
        Alerts::Allow => DialogAnswer::Accept,
        Alerts::Dismiss => DialogAnswer::Dismiss,
    });
    let options = StepOptions {
        timeout_ms: file.timeout_ms,
        dialog: alerts.map(super::dialog::Dialog::Answer),
        optional: None,
    };
    let frame = Frame {
        options,
        ..Frame::default()
    };
    let (actors, mut steps) = match kind {
        Kind::Scenario => scenario::compile(&mut compiler, root, &frame, &variables)?,
        _ => {
            let step = |compiler: &mut Compiler<'_>, node: &Node, steps: &mut Vec<_>| {
                compiler.step(node, &frame, &mut variables, steps)
            };
            (Vec::new(), compiler.each(root.items("steps"), step)?)
        }
    };
    if let Some(first) = steps.first_mut() {
        first.expected_findings = expected::read(root.items("expectFindings"))?;
    }
    let [setup, teardown] =
        compiler.lifecycle(root, kind == Kind::Scenario, &frame, &mut variables)?;
    compiler
        .unmet
        .extend(signed_in.err().filter(|_| compiler.expansion.used_login));
    let name = file.name.unwrap_or_else(|| {
        compiler
            .path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    });
    let (reset, continue_on_failure) = (file.reset == Some(Reset::Clear), file.continue_on_failure);
    Ok(Script {
        app,
        url,
        reset,
        continue_on_failure,
        actors,
        setup,
        steps,
        teardown,
        ..compiler.finish(name, kind)
    })
}

fn sign_in_as(actor: &str, compiler: &mut Compiler<'_>, variables: &mut Variables) -> Result<()> {
    if compiler.bindings.password.is_some() || std::env::var_os("OCQA_TEST_PASSWORD").is_some() {
        return Ok(());
    }
    if let Some(credentials) = ProjectConfig::of(&compiler.inputs)?.credentials(actor)? {
        variables.define_final(TEST_EMAIL, &credentials.email);
        variables.define_final(TEST_PASSWORD, &credentials.password);
    }
    Ok(())
}
