//! The files that users write, compiled to steps, and steps written back as a Flow.
//!
//! A file goes through these stages:
//!
//! - `document` parses YAML, JSON or TypeScript into a tree that keeps line numbers.
//! - `flow`, `scenario`, `contract` and `standalone` each compile one kind of file. `crate::load`
//!   chooses among them.
//! - `compiler` turns one written step into a `Step`. It calls `normalize`, `variables`, `verbs`
//!   `validation` and `completion` in that order. `calls` expands a Task, and `control` an `if` or a `repeat`.
//!
//! `task` and `library` read Task files, `writer` writes steps as a Flow, and `schema` describes
//! the files to editors. `browser` reads the browser's settings.

mod actors;
mod browser;
mod calls;
mod compiler;
mod completion;
mod conditions;
mod contract;
mod control;
mod dialog;
pub(crate) mod document;
mod durable;
mod environment;
mod expected;
mod flow;
mod library;
mod normalize;
mod pattern;
pub mod project_config;
mod scenario;
mod schema;
mod selector;
pub(crate) mod selector_edit;
mod standalone;
mod task;
#[cfg(test)]
mod tests;
mod validation;
mod variables;
mod verbs;
mod writer;
mod written_forms;

use std::collections::BTreeMap;
use std::path::PathBuf;

use retap_store::secrets::Secrets;
use retap_store::{Error, FailureCode, Platform, Purpose, Result, Run, Step};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::actors::Actor;
pub(crate) use self::browser::browser_for_flow;
pub use self::browser::{ScriptBrowser, SignIn, parse_browser};
pub(crate) use self::compiler::INPUTS_FOLDER_NAMES;
pub(crate) use self::compiler::written_at;
pub use self::contract::Guarantee;
pub(crate) use self::contract::compile_contract;
pub(crate) use self::durable::durable_action;
pub(crate) use self::flow::compile_flow;
pub use self::library::Libraries;
pub use self::schema::{SCHEMA_NAMES, schema};
pub(crate) use self::standalone::compile_task;
pub use self::task::Coverage;
pub(crate) use self::variables::TEST_EMAIL;
pub use self::writer::{FlowHeader, write_flow, write_selector};
pub(crate) use self::writer::{WrittenActor, shared_timeout, write_scenario};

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
    /// Returns the name that the kind has in JSON.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Task => "task",
            Self::Scenario => "scenario",
            Self::Contract => "release-contract",
            Self::Journey => "journey",
        }
    }

    /// Returns the kind with this name, or `Flow` if there is none.
    pub(crate) fn named(name: &str) -> Self {
        [Self::Task, Self::Scenario, Self::Contract, Self::Journey]
            .into_iter()
            .find(|kind| kind.name() == name)
            .unwrap_or_default()
    }
}

/// The values that a script gets from the command line or another caller.
#[derive(Clone, Default)]
pub struct Bindings {
    /// The project's folder.
    pub project: PathBuf,
    pub email: Option<String>,
    pub password: Option<String>,
    /// Variables that override those which the script defines.
    pub variables: Vec<(String, String)>,
    /// The names of secret variables. A secret that has no value is read from the environment.
    pub secrets: Vec<String>,
    /// The platform to use if the script does not determine one.
    pub platform: Option<Platform>,
    /// The inputs of a Task that is run alone.
    pub inputs: BTreeMap<String, String>,
    pub libraries: Libraries,
    /// Whether the script is a file, and so may run commands. Text from an agent or a session may not.
    pub allows_shell: bool,
    /// Which of a Flow's `examples` to compile, from 0.
    pub example: usize,
}

/// A compiled script of any kind. [`Script::load`] and [`Script::parse`] create one.
#[derive(Clone, Default)]
pub struct Script {
    pub name: String,
    pub kind: Kind,
    pub path: PathBuf,
    pub platform: Option<Platform>,
    pub app: Option<String>,
    /// A URL, or a path on the target.
    pub url: Option<String>,
    /// Whether to wipe the app's data before the script starts.
    pub reset: bool,
    pub continue_on_failure: bool,
    pub tags: Vec<String>,
    /// The actors, if there are several. A script for one user has none.
    pub actors: Vec<Actor>,
    /// The browser of a script for one user. Each of several actors has their own.
    pub browser: ScriptBrowser,
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
    pub teardown: Vec<Step>,
    /// The values behind the placeholders in the steps.
    pub secrets: Secrets,
    pub contract: Option<Guarantee>,
    /// The files of the Tasks that the script calls.
    pub tasks: Vec<PathBuf>,
    /// What the script and the Tasks that it calls declare that they cover.
    pub coverage: Coverage,
    pub warnings: Vec<String>,
    /// A warning that the script signs in with the built-in account, if it does.
    pub missing_credentials: Option<String>,
    /// What the script needs in order to run but lacks here, such as an environment variable. The
    /// script is valid even so.
    pub unmet: Vec<Error>,
}

impl Script {
    /// Returns the warnings to show when the script is run.
    pub fn run_warnings(&self) -> impl Iterator<Item = String> {
        let all = self.warnings.iter().chain(&self.missing_credentials);
        all.cloned()
    }

    /// Adds the step's file and line to the browser's error about an invalid CSS selector.
    pub fn locate_error(&self, error: Error) -> Error {
        if error.code != FailureCode::SelectorInvalid {
            return error;
        }
        let is_refused = |css: &str| error.message.starts_with(&format!("{css:?} "));
        let has_refused_selector = |step: &&Step| {
            let locators = step.action.locators();
            let mut selectors = locators.iter().flat_map(|locator| locator.css_selectors());
            selectors.any(is_refused)
        };
        let refused_step = self.all_steps().find(has_refused_selector);
        match refused_step.and_then(|step| step.source.as_ref()) {
            Some(source) => Error {
                message: format!("{source}: {}", error.message),
                ..error
            },
            None => error,
        }
    }

    /// Returns the setup, main and teardown steps, in the order in which a result counts them.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain(&self.steps).chain(&self.teardown)
    }
}

/// Combines errors into one that has a line for each distinct message, and the code and hint of
/// the first. Returns `Ok` if there are none.
pub(crate) fn combine_errors(errors: Vec<Error>) -> Result<()> {
    let Some(first) = errors.first() else {
        return Ok(());
    };
    let mut messages: Vec<&str> = Vec::new();
    for error in &errors {
        if !messages.contains(&error.message.as_str()) {
            messages.push(&error.message);
        }
    }
    Err(Error {
        message: messages.join("\n"),
        ..first.clone()
    })
}

/// Whether a run's steps can be written as one Flow.
///
/// A Scenario's cannot, because its actors affect one another. The surfaces of an exploration are
/// independent, so each fits a Flow.
pub(crate) fn fits_a_flow(run: &Run) -> bool {
    run.surfaces().count() == 1 || run.provenance().purpose == Purpose::Explore
}
