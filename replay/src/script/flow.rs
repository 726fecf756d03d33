//! A Flow: one user's steps through one app.

use std::collections::BTreeMap;

use retap_store::{Action, DialogAnswer, Platform, Result, Step};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::compiler::{Compiler, Frame};
use super::document::{Later, Node};
use super::shapes::{StepOptions, within_a_day};
use super::variables::Variables;
use super::verbs::Verb;
use super::{Kind, Script};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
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
    /// How to answer system alerts (iOS only).
    alerts: Option<Alerts>,
    /// Requests to send before the app starts.
    #[serde(default, rename = "setup")]
    _setup: Vec<Later<Verb>>,
    #[serde(rename = "steps")]
    _steps: Vec<Later<Verb>>,
    /// Requests to send at the end, whatever happened.
    #[serde(default, rename = "teardown")]
    _teardown: Vec<Later<Verb>>,
    #[serde(default, rename = "kind")]
    _kind: Option<String>,
    #[serde(default, rename = "description")]
    _description: Option<String>,
    #[schemars(skip)]
    #[serde(default, rename = "$schema")]
    _schema: IgnoredAny,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Reset {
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

pub(super) fn compile(mut compiler: Compiler<'_>, root: &Node) -> Result<Script> {
    if root.entries().is_none() {
        let problem = root.place.problem("a Flow must be a map with a list of `steps`");
        return Err(problem.into());
    }
    let (file, unknown): (FlowFile, _) = root.read_leniently()?;
    compiler.ignore(unknown);
    within_a_day(file.timeout_ms, root.place_of("timeoutMs"))?;
    if root.items("steps").is_empty() {
        return Err(root.place_of("steps").problem("`steps` is empty").hint("add one, like `- tap: Save`").into());
    }
    let mut variables = compiler.given_variables(&file.secrets);
    file.vars.iter().for_each(|(name, value)| variables.define(name, value));
    compiler.settle_secrets(&mut variables, &file.secrets, root.place_of("secrets"))?;

    let is_address = |app: &String| app.starts_with("http://") || app.starts_with("https://");
    let (address, app) = if file.app.as_ref().is_some_and(is_address) { (file.app, None) } else { (None, file.app) };
    let url = file.url.or(address).map(|url| variables.expand(&url, &root.place, &mut compiler.expansion));
    let url = url.transpose()?;
    let implied = url.as_ref().map(|_| Platform::Web).or(app.as_ref().map(|_| Platform::Ios));
    compiler.platform = file.platform.or(implied).or(compiler.bindings.platform);
    if file.alerts.is_some() && compiler.platform.is_some_and(|platform| platform != Platform::Ios) {
        let problem = root.place_of("alerts").problem("`alerts` works only on iOS");
        return Err(problem.hint("on the web, put `dialog: accept` or `dialog: dismiss` on the step").into());
    }
    let alerts = file.alerts.map(|alerts| match alerts {
        Alerts::Allow => DialogAnswer::Accept,
        Alerts::Dismiss => DialogAnswer::Dismiss,
    });
    let options = StepOptions { timeout_ms: file.timeout_ms, dialog: alerts, optional: None };
    let frame = Frame { options, ..Frame::default() };
    let setup = requests(&mut compiler, root.items("setup"), &frame, &mut variables)?;
    let steps = compiler
        .each(root.items("steps"), |compiler, node, steps| compiler.step(node, &frame, &mut variables, steps))?;
    let teardown = requests(&mut compiler, root.items("teardown"), &frame, &mut variables)?;
    let stem = compiler.path.file_stem().unwrap_or_default().to_string_lossy();
    Ok(Script {
        name: file.name.unwrap_or_else(|| stem.into_owned()),
        kind: Kind::Flow,
        path: compiler.path.to_owned(),
        platform: compiler.platform,
        app,
        url,
        reset: file.reset == Some(Reset::Clear),
        continue_on_failure: file.continue_on_failure,
        setup,
        steps,
        teardown,
        secrets: compiler.expansion.secrets,
        warnings: compiler.warnings,
        unmet: compiler.unmet,
    })
}

fn requests(
    compiler: &mut Compiler<'_>,
    nodes: &[Node],
    frame: &Frame,
    variables: &mut Variables,
) -> Result<Vec<Step>> {
    compiler.each(nodes, |compiler, node, steps| {
        compiler.step(node, frame, variables, steps)?;
        if steps.pop_if(|step| !matches!(step.action, Action::Request(_))).is_some() {
            let problem = node.place.problem("`setup` and `teardown` take only request steps");
            return Err(problem.hint("write it like `- request: {path: /reset}`, or move it to `steps`").into());
        }
        Ok(())
    })
}
