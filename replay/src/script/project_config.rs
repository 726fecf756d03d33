//! Reads and edits `project.json`, which holds the project's actors and its setup and teardown.
//!
//! The file holds the names of environment variables, never their values.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_engine::target::apps::WebSettings;
use retap_store::{Error, FailureCode, Result, files};
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::browser::check_defaults;
use super::document::{self, Deferred, Node, Problem};
use super::schema::RequestSchema;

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
    web: Option<WebSettings>,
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
    _setup: Vec<Deferred<RequestSchema>>,
    #[serde(default, rename = "teardown")]
    _teardown: Vec<Deferred<RequestSchema>>,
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
    /// A user may have written the secret itself here by mistake, so the error never quotes the value.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if let Ok(mut members) = BTreeMap::<String, String>::deserialize(deserializer)
            && members.len() == 1
            && let Some(env) = members.remove("env")
            && is_environment_name(&env)
        {
            return Ok(Self { env });
        }
        Err(D::Error::custom(NOT_A_BINDING))
    }
}

const NOT_A_BINDING: &str =
    r#"a credential must name an environment variable, as in {"env": "ALICE_PASSWORD"}"#;

pub(super) fn is_environment_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    let has_valid_start = name.starts_with(|first: char| !first.is_ascii_digit());
    has_valid_start && name.len() <= MAX_ENVIRONMENT_NAME && name.bytes().all(is_allowed)
}

fn check_actor_name(name: &str) -> Result<(), Problem> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let has_valid_start = name.starts_with(|first: char| first.is_ascii_alphabetic());
    if has_valid_start && name.len() <= MAX_ACTOR_NAME && name.bytes().all(is_allowed) {
        return Ok(());
    }
    let hint =
        format!("use a letter, then letters, digits, `_` or `-`, up to {MAX_ACTOR_NAME} in all");
    Err(Problem::custom(format!("{name:?} cannot be an actor's name")).hint(hint))
}

fn check_lifecycle_step(step: &Node) -> Result<(), Problem> {
    let path = step
        .get("request")
        .and_then(|request| request.get("path")?.as_text());
    if path.is_some_and(|path| path.starts_with('/') && !path.starts_with("//")) {
        return Ok(());
    }
    let problem = step
        .place
        .problem("a lifecycle step must be a request whose path starts with one `/`");
    Err(problem.hint(r#"write it like {"request": {"path": "/reset"}}"#))
}

fn invalid(problem: Problem) -> Error {
    let hint = problem
        .hint
        .clone()
        .unwrap_or_else(|| "`retap validate --schema project` describes the file".into());
    Error::input(FailureCode::ConfigInvalid, problem.to_string()).hint(hint)
}

impl ProjectConfig {
    pub(crate) fn is_config_file(path: &Path) -> bool {
        path.ends_with(FILE_NAME)
    }

    /// Reads the `project.json` in a `.retap/` folder. Without that file, the configuration is
    /// empty.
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
        if let Some(web) = &config.web
            && let Some(node) = root.get("web").and_then(|web| web.get("browser"))
        {
            check_defaults(&web.browser, node)?;
        }
        let config = Self {
            root: Some(root),
            ..config
        };
        for phase in ["setup", "teardown"] {
            for step in config.lifecycle(phase) {
                check_lifecycle_step(step)?;
            }
        }
        Ok(config)
    }

    /// Returns the steps of a phase, which is `setup` or `teardown`.
    pub(super) fn lifecycle(&self, phase: &str) -> &[Node] {
        match self.root.as_ref().and_then(|root| root.get("lifecycle")) {
            Some(lifecycle) => lifecycle.items(phase),
            None => &[],
        }
    }

    /// Reads an actor's credentials from the environment. Returns `None` for an actor without a
    /// password, who does not sign in.
    pub(super) fn credentials(&self, name: &str) -> Result<Option<Credentials>> {
        let Some(actor) = self.actors.get(name) else {
            let problem = Problem::unknown_among("actor", name, &self.actors);
            let hint = "`retap plan actor list` shows the project's actors, and `retap plan actor set` adds one";
            return Err(Error::input(FailureCode::ActorUnknown, problem.message).hint(hint));
        };
        let unset = actor.unset_variables();
        if !unset.is_empty() {
            let unset = unset.join(" and ");
            let message = format!("the actor {name} needs {unset} in the environment");
            let hint = format!("export {unset}");
            return Err(Error::input(FailureCode::VariableUnset, message).hint(hint));
        }
        let value = |key: &str| env::var(&actor.credentials.get(key)?.env).ok();
        let email = value("email")
            .or_else(|| value("username"))
            .unwrap_or_default();
        Ok(value("password").map(|password| Credentials { email, password }))
    }
}

impl ActorConfig {
    /// Returns the actor's environment variables that are missing or empty.
    fn unset_variables(&self) -> Vec<String> {
        let is_set = |name: &String| env::var(name).is_ok_and(|value| !value.is_empty());
        self.credentials
            .values()
            .map(|binding| binding.env.clone())
            .filter(|name| !is_set(name))
            .collect()
    }
}

/// Returns the credentials of one of the project's actors.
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
    /// The actor's environment variables that are not set here.
    pub unset: Vec<String>,
}

pub fn list_actors(context: &Context) -> Result<Actors> {
    let inputs = context.project().inputs();
    let actors = ProjectConfig::of(&inputs)?.actors.into_iter();
    let actors = actors
        .map(|(name, config)| ListedActor {
            name,
            unset: config.unset_variables(),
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

/// Adds or replaces an actor. The rest of the file keeps its content and order.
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
    let config = ProjectConfig::of(&inputs)?;
    let would_overwrite = config
        .actors
        .get(&name)
        .is_some_and(|existing| *existing != actor);
    if would_overwrite && !replace {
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
    files::write_atomically(&inputs.join(FILE_NAME), format!("{file:#}\n").as_bytes())?;
    list_actors(context)
}
