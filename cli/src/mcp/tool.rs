//! What a tool is, and how one is listed and called.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use retap_engine::support::Context;
use retap_replay::run::session::Host;
use retap_store::{Catalogue, Project, Result};
use rmcp::model::{CallToolResult, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::answer::{self, Answer};
use super::arguments::{self, Names};
use super::parameters::Surface;
use super::schema;
use crate::terminal::output::Present;

/// The parameters of a call. The type's doc comment is the tool's description.
pub trait Tool: DeserializeOwned + JsonSchema {
    /// The tool's name, without `retap_`.
    const NAME: &str;
    /// Whether the tool changes neither the app nor the project.
    const IS_READ_ONLY: bool = false;
    /// Whether the schema lists the browser and device parameters. The other tools that take them
    /// only say so, which keeps the tool list small.
    const LISTS_SURFACE: bool = false;
    /// Other names of parameters, such as Tapp's, each with retap's own.
    const ALIASES: &[(&str, &str)] = &[];
    /// Tapp's parameters that have no counterpart. A call may carry them, and is told that they did nothing.
    const IGNORED: &[&str] = &[];

    type Output: Present + JsonSchema;

    async fn call(self, call: &Call) -> Result<Answer<Self::Output>>;
}

pub struct Call {
    pub context: Context,
    pub session: SharedSession,
    /// Whether the client called the tool by its `tapp_` name.
    pub has_tapp_name: bool,
    /// Whether the client gave `projectDir`.
    pub has_project_dir: bool,
    /// Whether the client asked for structured content.
    pub is_structured: bool,
}

pub type SharedSession = Arc<Mutex<ClientSession>>;

#[derive(Default)]
pub struct ClientSession {
    pub host: Host,
    /// The run of the session last started, live or not, and where it is kept.
    pub last: Option<(String, Catalogue)>,
}

impl Call {
    /// A client does not know the server's working directory, so its paths start at the project.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.context.project().dir.join(path)
    }

    /// Resolves a `TARGET` against the project if it names a file or folder there.
    pub fn target(&self, target: Option<String>) -> Option<String> {
        let target = target?;
        let path = self.path(&target);
        if path.exists() {
            Some(path.display().to_string())
        } else {
            Some(target)
        }
    }

    /// Resolves a `RUN` against the project if it is the path of a bundle. The default is `latest`.
    pub fn run(&self, run: Option<String>) -> String {
        match run {
            Some(bundle) if bundle.ends_with(".retap") => self.path(bundle).display().to_string(),
            Some(run) => run,
            None => "latest".into(),
        }
    }
}

/// A tool with its type erased, so that all tools fit in one list.
pub struct RegisteredTool {
    pub name: &'static str,
    pub describe: fn() -> rmcp::model::Tool,
    pub output_schema: fn() -> JsonObject,
    /// Blocks until the call is over.
    pub run: fn(Call, JsonObject) -> CallToolResult,
}

impl RegisteredTool {
    pub fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            describe: describe::<T>,
            output_schema: schema::of_result::<T::Output>,
            run: run::<T>,
        }
    }
}

fn describe<T: Tool>() -> rmcp::model::Tool {
    let (mut description, mut input) = schema::of_parameters::<T>();
    let has_surface = input["properties"].get("viewport").is_some();
    if has_surface && !T::LISTS_SURFACE {
        schema::remove_parameters(&mut input, Surface::BROWSER_AND_DEVICE);
        description.push_str(" Also takes retap_look's browser and device parameters.");
    }
    let mut tool = rmcp::model::Tool::new(format!("retap_{}", T::NAME), description, input);
    if T::IS_READ_ONLY {
        tool.annotations = Some(ToolAnnotations::new().read_only(true));
    }
    tool
}

fn run<T: Tool>(mut call: Call, arguments: JsonObject) -> CallToolResult {
    let is_structured = call.is_structured;
    let names = Names {
        tool: T::NAME,
        aliases: T::ALIASES,
        ignored: T::IGNORED,
    };
    let attempt = async {
        let (parameters, common) = arguments::read::<T>(&names, arguments)?;
        if let Some(dir) = &common.project_dir {
            call.has_project_dir = true;
            let project = Project::find(Some(&call.path(dir)))?;
            call.context.catalogue =
                Catalogue::at(call.context.catalogue.home().to_owned(), project);
        }
        parameters
            .call(&call)
            .await?
            .into_result(&common, is_structured)
    };
    tokio::runtime::Handle::current()
        .block_on(attempt)
        .unwrap_or_else(|error| answer::of_error(&error, is_structured))
}
