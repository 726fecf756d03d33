//! Compiles a release contract: a business guarantee that is composed of Tasks.

use std::collections::BTreeMap;
use std::path::Path;

use retap_store::{BrowserOptions, Platform, Result, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::actors::ActorScopes;
use super::compiler::{Compiler, StepContext};
use super::conditions::{Condition, assertion};
use super::document::{Deferred, Entry, Node, Problem};
use super::normalize::{StepOptions, check_duration};
use super::schema::RequestSchema;
use super::task::{Coverage, check_lower_camel_case};
use super::{Bindings, Kind, Script};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "retap release contract")]
pub(super) struct ContractFile {
    #[serde(rename = "kind")]
    _kind: Option<ContractKind>,
    #[schemars(range(min = 1, max = 1))]
    version: Option<u32>,
    /// A lower-case letter, then letters and digits.
    name: String,
    /// The guarantee, in a sentence.
    title: String,
    /// What is lost if it breaks.
    business_value: String,
    /// A critical contract runs on every pull request.
    criticality: Severity,
    platforms: Vec<Platform>,
    #[serde(rename = "description")]
    _description: Option<String>,
    url: Option<String>,
    app: Option<String>,
    #[serde(rename = "browser")]
    _browser: Option<Deferred<BrowserOptions>>,
    /// How long a step waits for its target or condition; 6000 if absent.
    timeout_ms: Option<u64>,
    /// `$UPPER` in a value is an earlier variable, or else one of the environment.
    #[serde(default, rename = "variables")]
    _variables: BTreeMap<String, String>,
    /// Several must all be isolated, and run only on the web.
    actors: BTreeMap<String, ContractActor>,
    #[serde(default, rename = "setup")]
    _setup: Vec<Deferred<RequestSchema>>,
    #[serde(rename = "steps")]
    _steps: Vec<ContractStep>,
    #[serde(default, rename = "teardown")]
    _teardown: Vec<Deferred<RequestSchema>>,
    #[serde(default)]
    policy: Policy,
    #[serde(default)]
    coverage: Coverage,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ContractKind {
    ReleaseContract,
}

#[derive(Deserialize, JsonSchema)]
struct ContractActor {
    session: Option<Session>,
    #[serde(rename = "role")]
    _role: Option<String>,
    /// `email` and `password`, as in `$ALICE_EMAIL`; they become `$EMAIL` and `$PASSWORD`.
    #[serde(default, rename = "credentials")]
    _credentials: BTreeMap<String, String>,
    #[serde(default, rename = "vars")]
    _vars: BTreeMap<String, String>,
    /// These override the contract's own.
    #[serde(rename = "browser")]
    _browser: Option<Deferred<BrowserOptions>>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Session {
    Default,
    Isolated,
    Shared,
}

/// Either a `task` or an `expect`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ContractStep {
    #[serde(rename = "actor")]
    _actor: Option<String>,
    #[serde(rename = "task")]
    _task: Option<String>,
    #[serde(default, rename = "with")]
    _with: BTreeMap<String, String>,
    #[serde(default, rename = "save")]
    _save: BTreeMap<String, String>,
    #[serde(rename = "expect")]
    _expect: Option<Condition>,
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Policy {
    /// Run on every pull request, whatever it changes.
    always: bool,
    #[serde(rename = "prRelevant")]
    _pr_relevant: bool,
    #[serde(rename = "nightly")]
    _nightly: bool,
    #[serde(rename = "tags")]
    _tags: Vec<String>,
}

/// The business guarantee that a contract states.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Guarantee {
    pub name: String,
    pub business_value: String,
    pub criticality: Severity,
    pub platforms: Vec<Platform>,
    /// It runs on every pull request.
    pub always: bool,
}

pub(crate) fn compile_contract(path: &Path, root: &Node, bindings: &Bindings) -> Result<Script> {
    let mut compiler = Compiler::new(path, bindings);
    let (file, unknown_keys) = root.read_leniently::<ContractFile>()?;
    compiler.check_keys(&unknown_keys)?;
    check(&file, root)?;
    compiler.add_coverage(&file.coverage);
    compiler.platform = match bindings.platform {
        Some(requested) if file.platforms.contains(&requested) => Some(requested),
        _ => file.platforms.first().copied(),
    };
    let mut shared = compiler.initial_variables(&[]);
    compiler.define_with_environment(&mut shared, root.entries_of("variables"))?;
    compiler.resolve_secrets(&mut shared, &[], &root.place)?;
    let (url, app) = compiler.expand_target(
        file.url.as_deref(),
        file.app.as_deref(),
        &shared,
        &root.place,
    )?;

    // If a contract is for the web and for other platforms, its requests and its browser apply only to the web.
    let skips_web_parts =
        file.platforms.contains(&Platform::Web) && compiler.platform != Some(Platform::Web);
    let browser = if skips_web_parts {
        None
    } else {
        root.get("browser")
    };
    let mut scopes = ActorScopes::new(browser);
    for actor in root.entries_of("actors") {
        scopes.add(&mut compiler, actor, &actor_variables(&actor.node), &shared)?;
    }
    let options = StepOptions {
        timeout_ms: file.timeout_ms,
        ..StepOptions::default()
    };
    let context = StepContext {
        options,
        ..StepContext::default()
    };
    let steps = compiler.compile_each(root.items("steps"), |compiler, written, steps| {
        scopes.compile_step(compiler, written, &as_flow_step(written)?, &context, steps)
    })?;

    let mut setup = Vec::new();
    let mut teardown = Vec::new();
    if !skips_web_parts {
        setup = compiler.compile_phase("setup", root, true, &context, &mut shared)?;
        teardown = compiler.compile_phase("teardown", root, true, &context, &mut shared)?;
    }
    let guarantee = Guarantee {
        name: file.name,
        business_value: file.business_value,
        criticality: file.criticality,
        platforms: file.platforms,
        always: file.policy.always,
    };
    Ok(Script {
        url,
        app,
        browser: scopes.sole_browser(),
        actors: scopes.into_actors(),
        setup,
        steps,
        teardown,
        contract: Some(guarantee),
        ..compiler.finish(file.title, Kind::Contract)
    })
}

/// Returns an actor's credentials, under upper-case names, followed by its `vars`.
fn actor_variables(actor: &Node) -> Vec<Entry> {
    let mut definitions = Vec::new();
    for credential in actor.entries_of("credentials") {
        definitions.push(credential.clone().with_key(&credential.key.to_uppercase()));
    }
    definitions.extend_from_slice(actor.entries_of("vars"));
    definitions
}

/// Rewrites a contract's step as the Task call or the assertion that a Flow would have.
fn as_flow_step(step: &Node) -> Result<Node, Problem> {
    match (step.get("task"), step.get("expect")) {
        (Some(_), None) => Ok(step.clone()),
        (None, Some(expectation)) => assertion(expectation),
        _ => Err(step
            .place
            .problem("a contract's step needs either `task` or `expect`")),
    }
}

/// Checks the rules for a contract that its types do not express.
fn check(file: &ContractFile, root: &Node) -> Result<(), Problem> {
    check_lower_camel_case(&file.name, root)?;
    check_duration(file.timeout_ms, root.place_of("timeoutMs"))?;
    let refuse = |key: &str, reason: &str| {
        let problem = root.place_of(key).problem(format!("`{key}` {reason}"));
        Err(problem.hint(format!("mend `{key}`")))
    };
    if file.version.is_some_and(|version| version != 1) {
        return refuse("version", "must be 1");
    }
    if file.title.trim().is_empty() {
        return refuse("title", "is empty");
    }
    if file.business_value.trim().is_empty() {
        return refuse("businessValue", "is empty");
    }
    if file.platforms.is_empty() {
        return refuse("platforms", "is empty");
    }
    if file.actors.is_empty() {
        return refuse("actors", "is empty");
    }
    if file.actors.len() > 1 {
        if file.platforms != [Platform::Web] {
            return refuse("platforms", "must be only web, as there are several actors");
        }
        let is_isolated = |actor: &ContractActor| actor.session == Some(Session::Isolated);
        if !file.actors.values().all(is_isolated) {
            return refuse(
                "actors",
                "must each have `session: isolated`, as there are several",
            );
        }
    }
    if !root.items("steps").iter().any(|step| step.has("task")) {
        return refuse("steps", "must call at least one Task");
    }
    Ok(())
}
