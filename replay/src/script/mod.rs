//! The files that users write, compiled to steps, and steps written back as a Flow.

mod calls;
mod cast;
mod compiler;
mod conditions;
mod contract;
mod dialog;
pub(crate) mod document;
mod expected;
mod flow;
mod lasting;
mod names;
pub mod project_config;
mod scenario;
mod schema;
mod shapes;
mod task;
#[cfg(test)]
mod tests;
mod variables;
mod verbs;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use retap_store::secrets::Secrets;
use retap_store::{Error, FailureCode, Platform, Result, Step};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::cast::Actor;
use self::compiler::Compiler;
pub use self::contract::Guarantee;
use self::document::Node;
pub(crate) use self::lasting::lasting_action;
pub(crate) use self::schema::RequestSchema;
pub use self::schema::{SCHEMA_NAMES, schema};
pub use self::task::{Coverage, Libraries};
pub(crate) use self::variables::TEST_EMAIL;
pub use self::writer::{FlowHeader, write_flow, write_selector};

/// A Flow that shows the commonest steps.
pub const EXAMPLE: &str = include_str!("example.yml");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Flow,
    Task,
    Scenario,
    #[serde(rename = "release-contract")]
    Contract,
    Journey,
}

impl Kind {
    /// As it is serialised.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Task => "task",
            Self::Scenario => "scenario",
            Self::Contract => "release-contract",
            Self::Journey => "journey",
        }
    }

    pub(crate) fn named(name: &str) -> Self {
        [Self::Task, Self::Scenario, Self::Contract, Self::Journey]
            .into_iter()
            .find(|kind| kind.name() == name)
            .unwrap_or_default()
    }

    fn of(path: &Path, root: &Node) -> Self {
        let is_named_contract = path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains(".contract."));
        // A Flow's steps may have an `action` too, but never these.
        let is_journey_step = |step: &Node| step.get("activity").or(step.get("locator")).is_some();
        match root
            .get("kind")
            .and_then(Node::as_text)
            .map(str::to_ascii_lowercase)
            .as_deref()
        {
            _ if document::is_module(path) => Self::Contract,
            None if root.get("version").is_some()
                && root.items("steps").iter().any(is_journey_step) =>
            {
                Self::Journey
            }
            Some("task") => Self::Task,
            Some("scenario") => Self::Scenario,
            Some("flow") => Self::Flow,
            // What Tapp compiled from a contract is a Flow or a Scenario again.
            _ if root.get("releaseContract").is_some() && root.get("actors").is_none() => {
                Self::Flow
            }
            _ if root.get("releaseContract").is_some() => Self::Scenario,
            Some("release-contract" | "contract") => Self::Contract,
            _ if is_named_contract || root.get("businessValue").is_some() => Self::Contract,
            None if root
                .items("steps")
                .iter()
                .any(|step| step.get("actor").is_some()) =>
            {
                Self::Scenario
            }
            _ => Self::Flow,
        }
    }
}

/// What a script is given from outside.
#[derive(Clone, Default)]
pub struct Bindings {
    /// The project's folder.
    pub project: PathBuf,
    pub email: Option<String>,
    pub password: Option<String>,
    /// These override the script's own.
    pub variables: Vec<(String, String)>,
    /// The names of secret variables. One that has no value is read from the environment.
    pub secrets: Vec<String>,
    /// The platform of a script that does not tell its own.
    pub platform: Option<Platform>,
    /// The inputs of a Task that is run alone.
    pub inputs: BTreeMap<String, String>,
    pub libraries: Libraries,
}

/// Any kind of script, ready to run.
#[derive(Clone, Default)]
pub struct Script {
    pub name: String,
    pub kind: Kind,
    pub path: PathBuf,
    pub platform: Option<Platform>,
    pub app: Option<String>,
    /// A URL, or a path on the target.
    pub url: Option<String>,
    /// Wipe the app's data before it starts.
    pub reset: bool,
    pub continue_on_failure: bool,
    /// Empty unless there are several.
    pub actors: Vec<Actor>,
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
    pub teardown: Vec<Step>,
    /// The values behind the placeholders in the steps.
    pub secrets: Secrets,
    pub contract: Option<Guarantee>,
    /// The files of the Tasks that it calls.
    pub tasks: Vec<PathBuf>,
    /// Its own, and that of those Tasks.
    pub coverage: Coverage,
    pub warnings: Vec<String>,
    /// Says that it signs in with the built-in account, if it does.
    pub missing_credentials: Option<String>,
    /// What it needs in order to run and does not have here, such as an environment variable. It is valid without.
    pub unmet: Vec<Error>,
}

impl Script {
    pub fn load(path: &Path, bindings: &Bindings) -> Result<Self> {
        Self::compile(path, None, &document::read(path)?, bindings)
    }

    /// Reads a script that is not on disk, as if it were at `path`.
    pub fn parse(path: &Path, text: &str, bindings: &Bindings) -> Result<Self> {
        Self::compile(path, Some(text), &document::parse(path, text)?, bindings)
    }

    /// The one place that tells the kinds of script apart.
    fn compile(path: &Path, text: Option<&str>, root: &Node, bindings: &Bindings) -> Result<Self> {
        let compiler = Compiler::new(path, bindings);
        match Kind::of(path, root) {
            kind @ (Kind::Flow | Kind::Scenario) => flow::compile(compiler, root, kind),
            Kind::Journey => match text {
                Some(text) => crate::taphound::journey::script(path, text, bindings),
                None => crate::taphound::journey::script(
                    path,
                    &retap_store::files::read_text(path, document::MAX_BYTES)?,
                    bindings,
                ),
            },
            Kind::Task => calls::compile_alone(compiler, root),
            Kind::Contract => contract::compile(compiler, root),
        }
    }

    /// What to tell whoever runs it.
    pub fn run_warnings(&self) -> impl Iterator<Item = String> {
        let all = self.warnings.iter().chain(&self.missing_credentials);
        all.cloned()
    }

    /// Adds the file and line to the browser's refusal of a CSS selector.
    pub fn locate_error(&self, error: Error) -> Error {
        let is_refused = |css: &str| error.message.starts_with(&format!("{css:?} "));
        let has_refused_selector = |step: &&Step| {
            let locators = step.action.locators();
            let mut selectors = locators.iter().flat_map(|locator| locator.css_selectors());
            selectors.any(is_refused)
        };
        let culprit = self.all_steps().find(has_refused_selector);
        match culprit.and_then(|step| step.source.as_ref()) {
            Some(source) if error.code == FailureCode::SelectorInvalid => Error {
                message: format!("{source}: {}", error.message),
                ..error
            },
            _ => error,
        }
    }

    /// In the order they are counted in a result.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain(&self.steps).chain(&self.teardown)
    }
}

/// One error that tells of all of these, a line each.
pub(crate) fn together(errors: Vec<Error>) -> Result<()> {
    let mut messages: Vec<&str> = Vec::new();
    for error in &errors {
        if !messages.contains(&error.message.as_str()) {
            messages.push(&error.message);
        }
    }
    errors.first().map_or(Ok(()), |first| {
        Err(Error {
            message: messages.join("\n"),
            ..first.clone()
        })
    })
}

/// Whether a run's steps can be written as one Flow.
///
/// A Scenario's cannot, because its actors affect one another. The surfaces of an exploration are
/// independent, so each fits a Flow.
pub(crate) fn fits_a_flow(run: &retap_store::Run) -> bool {
    run.surfaces().count() == 1 || run.provenance().purpose == retap_store::Purpose::Explore
}
