//! A release contract: a business guarantee, composed of Tasks.

use std::collections::BTreeMap;

use retap_store::{Platform, Result, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cast::Cast;
use super::compiler::{Compiler, Frame};
use super::conditions::{Condition, assertion};
use super::document::{Entry, Later, Node, Problem};
use super::schema::RequestSchema;
use super::shapes::{StepOptions, within_a_day};
use super::task::{Coverage, lower_camel_case};
use super::{Kind, Script};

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
    /// How long a step waits for its target or condition; 6000 if absent.
    timeout_ms: Option<u64>,
    /// `$UPPER` in a value is an earlier variable, or else one of the environment.
    #[serde(default, rename = "variables")]
    _variables: BTreeMap<String, String>,
    /// Several must all be isolated, and run only on the web.
    actors: BTreeMap<String, ContractActor>,
    #[serde(default, rename = "setup")]
    _setup: Vec<Later<RequestSchema>>,
    #[serde(rename = "steps")]
    _steps: Vec<ContractStep>,
    #[serde(default, rename = "teardown")]
    _teardown: Vec<Later<RequestSchema>>,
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

/// What a contract says of itself.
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

pub(super) fn compile(mut compiler: Compiler<'_>, root: &Node) -> Result<Script> {
    let (file, unknown): (ContractFile, _) = root.read_leniently()?;
    compiler.check_keys(&unknown)?;
    check(&file, root)?;
    compiler.cover(&file.coverage);
    let wanted = compiler
        .bindings
        .platform
        .filter(|platform| file.platforms.contains(platform));
    compiler.platform = wanted.or(file.platforms.first().copied());
    let mut shared = compiler.given_variables(&[]);
    compiler.define_with_environment(&mut shared, root.entries_of("variables"))?;
    compiler.settle_secrets(&mut shared, &[], &root.place)?;
    let (url, app) = compiler.locate(file.url, file.app, &shared, &root.place)?;

    let mut cast = Cast::default();
    for actor in root.entries_of("actors") {
        let credentials = actor.node.entries_of("credentials").iter();
        let credentials = credentials.map(|entry| Entry {
            key: entry.key.to_uppercase().into(),
            ..entry.clone()
        });
        let definitions: Vec<_> = credentials
            .chain(actor.node.entries_of("vars").iter().cloned())
            .collect();
        cast.add(&mut compiler, actor, &definitions, &shared)?;
    }
    let frame = Frame {
        options: StepOptions {
            timeout_ms: file.timeout_ms,
            ..Default::default()
        },
        ..Frame::default()
    };
    let steps = compiler.each(root.items("steps"), |compiler, written, steps| {
        let step = match (written.get("task"), written.get("expect")) {
            (Some(_), None) => written.clone(),
            (None, Some(expectation)) => assertion(expectation)?,
            _ => {
                return Err(written
                    .place
                    .problem("a contract's step needs either `task` or `expect`")
                    .into());
            }
        };
        cast.perform(compiler, written, &step, &frame, steps)
    })?;
    // A contract for several platforms has its requests for the web alone.
    let [setup, teardown] = match compiler.platform == Some(Platform::Web)
        || !file.platforms.contains(&Platform::Web)
    {
        true => compiler.lifecycle(root, true, &frame, &mut shared)?,
        false => Default::default(),
    };
    let ContractFile {
        name,
        title,
        business_value,
        criticality,
        platforms,
        policy,
        ..
    } = file;
    let contract = Some(Guarantee {
        name,
        business_value,
        criticality,
        platforms,
        always: policy.always,
    });
    let actors = cast.into_actors();
    Ok(Script {
        url,
        app,
        actors,
        setup,
        steps,
        teardown,
        contract,
        ..compiler.finish(title, Kind::Contract)
    })
}

fn check(file: &ContractFile, root: &Node) -> Result<(), Problem> {
    lower_camel_case(&file.name, root)?;
    within_a_day(file.timeout_ms, root.place_of("timeoutMs"))?;
    let several = file.actors.len() > 1;
    let rules = [
        (
            "version",
            file.version.is_some_and(|version| version != 1),
            "must be 1",
        ),
        ("title", file.title.trim().is_empty(), "is empty"),
        (
            "businessValue",
            file.business_value.trim().is_empty(),
            "is empty",
        ),
        ("platforms", file.platforms.is_empty(), "is empty"),
        (
            "platforms",
            several && file.platforms != [Platform::Web],
            "must be only web, as there are several actors",
        ),
        ("actors", file.actors.is_empty(), "is empty"),
        (
            "actors",
            several
                && file
                    .actors
                    .values()
                    .any(|actor| actor.session != Some(Session::Isolated)),
            "must each have `session: isolated`, as there are several",
        ),
        (
            "steps",
            root.items("steps")
                .iter()
                .all(|step| step.get("task").is_none()),
            "must call at least one Task",
        ),
    ];
    match rules.into_iter().find(|(_, is_broken, _)| *is_broken) {
        Some((key, _, rule)) => Err(root
            .place_of(key)
            .problem(format!("`{key}` {rule}"))
            .hint(format!("mend `{key}`"))),
        None => Ok(()),
    }
}
