//! `project.json`: the project's actors and lifecycle. It holds names of environment variables, never values.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_engine::target::apps::WebSettings;
use retap_store::{Error, FailureCode, Result, files};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::script::RequestSchema;
use crate::script::document::{self, Later, Node, Problem};

const FILE_NAME: &str = "project.json";
const MAX_ACTOR_NAME: usize = 64;
const MAX_ENVIRONMENT_NAME: usize = 128;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "retap project")]
pub struct ProjectConfig {
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    #[serde(rename = "kind")]
    _kind: ConfigKind,
    #[schemars(range(min = 1, max = 1))]
    schema_version: u32,
    /// Identities for `--actor`.
    #[serde(default)]
    actors: BTreeMap<String, ActorConfig>,
    /// Requests around each Scenario and contract that has no `setup` or `teardown` of its own.
    #[serde(rename = "lifecycle")]
    _lifecycle: Option<Lifecycle>,
    #[serde(rename = "web")]
    _web: Option<WebSettings>,
    #[serde(default, rename = "provenance")]
    _provenance: BTreeMap<String, String>,
    #[serde(skip)]
    root: Option<Node>,
}

#[derive(Default, Deserialize, JsonSchema)]
enum ConfigKind {
    #[default]
    #[serde(rename = "tapp-project-config", alias = "retap-project-config")]
    Project,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Lifecycle {
    #[serde(default, rename = "setup")]
    _setup: Vec<Later<RequestSchema>>,
    #[serde(default, rename = "teardown")]
    _teardown: Vec<Later<RequestSchema>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ActorConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    pub session: Session,
    pub provisioning: Provisioning,
    /// Where `email` and `password` come from.
    pub credentials: BTreeMap<String, Binding>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Session {
    #[default]
    Default,
    Isolated,
}

/// How the account comes to exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Provisioning {
    #[default]
    Existing,
    Seeded,
    Api,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// The name of an environment variable.
    pub env: String,
}

impl<'de> Deserialize<'de> for Binding {
    /// What stands here by mistake may be the secret itself, so no complaint repeats it.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let members = BTreeMap::<String, String>::deserialize(deserializer)
            .ok()
            .filter(|members| members.len() == 1);
        let env = members
            .and_then(|mut members| members.remove("env"))
            .filter(|name| is_environment_name(name));
        env.map(|env| Self { env })
            .ok_or_else(|| serde::de::Error::custom(NOT_A_BINDING))
    }
}

const NOT_A_BINDING: &str =
    r#"a credential must name an environment variable, as in {"env": "ALICE_PASSWORD"}"#;

pub(crate) fn is_environment_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    starts_well && name.len() <= MAX_ENVIRONMENT_NAME && name.bytes().all(is_allowed)
}

fn check_actor_name(name: &str) -> Result<(), Problem> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic());
    if starts_well && name.len() <= MAX_ACTOR_NAME && name.bytes().all(is_allowed) {
        return Ok(());
    }
    let hint =
        format!("use a letter, then letters, digits, `_` or `-`, up to {MAX_ACTOR_NAME} in all");
    Err(Problem {
        place: None,
        message: format!("{name:?} cannot be an actor's name"),
        hint: Some(hint),
    })
}

fn invalid(problem: Problem) -> Error {
    let hint = problem
        .hint
        .clone()
        .unwrap_or_else(|| "`retap validate --schema project` describes the file".into());
    Error::input(FailureCode::ConfigInvalid, problem.to_string()).hint(hint)
}

impl ProjectConfig {
    pub(crate) fn is_its_file(path: &Path) -> bool {
        path.ends_with(FILE_NAME)
    }

    /// Empty if the folder has no `project.json`.
    pub(crate) fn of(inputs: &Path) -> Result<Self> {
        let path = inputs.join(FILE_NAME);
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = files::read_text(&path, document::MAX_BYTES)?;
        document::parse(&path, &text)
            .and_then(Self::read)
            .map_err(invalid)
    }

    fn read(root: Node) -> Result<Self, Problem> {
        let config: Self = root.read()?;
        if config.schema_version != 1 {
            return Err(root
                .place_of("schemaVersion")
                .problem("`schemaVersion` must be 1")
                .hint("upgrade retap"));
        }
        for actor in root.entries_of("actors") {
            check_actor_name(&actor.key).map_err(|problem| problem.or_at(&actor.place))?;
        }
        let config = Self {
            root: Some(root),
            ..config
        };
        for step in config
            .lifecycle("setup")
            .iter()
            .chain(config.lifecycle("teardown"))
        {
            let path = step
                .get("request")
                .and_then(|request| request.get("path")?.as_text());
            if !path.is_some_and(|path| path.starts_with('/') && !path.starts_with("//")) {
                let problem = step
                    .place
                    .problem("a lifecycle step must be a request whose path starts with one `/`");
                return Err(problem.hint(r#"write it like {"request": {"path": "/reset"}}"#));
            }
        }
        Ok(config)
    }

    /// `phase` is `setup` or `teardown`.
    pub(crate) fn lifecycle(&self, phase: &str) -> &[Node] {
        self.root
            .as_ref()
            .and_then(|root| root.get("lifecycle"))
            .map_or(&[], |lifecycle| lifecycle.items(phase))
    }

    /// Reads the actor's variables. An actor who is bound to no password signs in nowhere.
    pub(crate) fn credentials(&self, name: &str) -> Result<Option<Credentials>> {
        let actor = self.actors.get(name).ok_or_else(|| {
            let problem = Problem::unknown("actor", name, &Vec::from_iter(self.actors.keys().map(String::as_str)));
            Error::input(FailureCode::ActorUnknown, problem.message)
                .hint("`retap plan actor list` shows the project's actors, and `retap plan actor set` adds one")
        })?;
        if let unset @ [_, ..] = actor.unset().as_slice() {
            let unset = unset.join(" and ");
            return Err(Error::input(
                FailureCode::VariableUnset,
                format!("the actor {name} needs {unset} in the environment"),
            )
            .hint(format!("export {unset}")));
        }
        let value = |key: &str| std::env::var(&actor.credentials.get(key)?.env).ok();
        let email = value("email")
            .or_else(|| value("username"))
            .unwrap_or_default();
        Ok(value("password").map(|password| Credentials { email, password }))
    }
}

impl ActorConfig {
    fn unset(&self) -> Vec<String> {
        let is_set = |name: &String| std::env::var(name).is_ok_and(|value| !value.is_empty());
        self.credentials
            .values()
            .map(|binding| binding.env.clone())
            .filter(|name| !is_set(name))
            .collect()
    }
}

/// The credentials of one of the project's actors.
pub fn credentials(context: &Context, actor: &str) -> Result<Option<Credentials>> {
    ProjectConfig::of(&context.project().inputs())?.credentials(actor)
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Actors {
    pub path: PathBuf,
    pub actors: Vec<ListedActor>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedActor {
    pub name: String,
    #[serde(flatten)]
    pub config: ActorConfig,
    /// Those of its variables that this environment lacks.
    pub unset: Vec<String>,
}

pub fn list_actors(context: &Context) -> Result<Actors> {
    let inputs = context.project().inputs();
    let actors = ProjectConfig::of(&inputs)?.actors.into_iter();
    let actors = actors
        .map(|(name, config)| ListedActor {
            name,
            unset: config.unset(),
            config,
        })
        .collect();
    Ok(Actors {
        path: inputs.join(FILE_NAME),
        actors,
    })
}

pub struct SetActorRequest {
    pub name: String,
    pub actor: ActorConfig,
    pub replace: bool,
}

/// Leaves the rest of the file as it is, in its order.
pub fn set_actor(context: &Context, request: SetActorRequest) -> Result<Actors> {
    let SetActorRequest {
        name,
        actor,
        replace,
    } = request;
    check_actor_name(&name).map_err(invalid)?;
    if let Some((key, _)) = actor
        .credentials
        .iter()
        .find(|(_, binding)| !is_environment_name(&binding.env))
    {
        return Err(Error::input(
            FailureCode::ConfigInvalid,
            format!("the {key} must be the name of an environment variable"),
        )
        .hint("give a name such as ALICE_PASSWORD, without `$`; retap never stores the value"));
    }
    let inputs = context.project().inputs();
    let (path, config) = (inputs.join(FILE_NAME), ProjectConfig::of(&inputs)?);
    if !replace
        && config
            .actors
            .get(&name)
            .is_some_and(|known| *known != actor)
    {
        return Err(Error::input(
            FailureCode::ActorExists,
            format!("the project already has an actor named {name}"),
        )
        .hint("pass --replace to overwrite it"));
    }
    let mut file: Value = match config.root {
        Some(root) => root.read().map_err(invalid)?,
        None => json!({"kind": "tapp-project-config", "schemaVersion": 1}),
    };
    file["actors"][&name] = json!(actor);
    files::write_atomically(&path, format!("{file:#}\n").as_bytes())?;
    list_actors(context)
}
