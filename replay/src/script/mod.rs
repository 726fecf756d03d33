//! The files that users write, compiled to steps, and steps written back as a Flow.

mod compiler;
pub(crate) mod document;
mod flow;
mod shapes;
mod variables;
mod verbs;
mod writer;

use std::path::{Path, PathBuf};

use retap_store::secrets::Secrets;
use retap_store::{Error, Platform, Result, Step};
use schemars::JsonSchema;
use serde::Serialize;

use self::compiler::Compiler;
use self::document::Node;
pub use self::writer::{FlowHeader, write_flow};

/// A Flow that shows the commonest steps.
pub const EXAMPLE: &str = include_str!("example.yml");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Flow,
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
}

/// Any kind of script, ready to run.
#[derive(Clone)]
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
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
    pub teardown: Vec<Step>,
    /// The values behind the placeholders in the steps.
    pub secrets: Secrets,
    pub warnings: Vec<String>,
    /// What it needs in order to run and does not have here, such as an environment variable. It is valid without.
    pub unmet: Vec<Error>,
}

impl Script {
    pub fn load(path: &Path, bindings: &Bindings) -> Result<Self> {
        Self::compile(path, &document::read(path)?, bindings)
    }

    /// Reads a script that is not on disk, as if it were at `path`.
    pub fn parse(path: &Path, text: &str, bindings: &Bindings) -> Result<Self> {
        Self::compile(path, &document::parse(path, text)?, bindings)
    }

    /// The one place that tells the kinds of script apart.
    fn compile(path: &Path, root: &Node, bindings: &Bindings) -> Result<Self> {
        flow::compile(Compiler::new(path, bindings), root)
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
    errors.first().map_or(Ok(()), |first| Err(Error { message: messages.join("\n"), ..first.clone() }))
}
