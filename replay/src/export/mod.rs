//! `export`: writes a run as a Flow or as a Playwright test. It reads only the log.
//!
//! `steps` chooses what the test repeats. `flow` and `playwright` each write one format.

mod flow;
mod playwright;
mod steps;

use std::path::{self, Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, files};
use schemars::JsonSchema;
use serde::Serialize;

use self::steps::TestPlan;
use crate::run::verify::trust;

/// What follows the comment sign on the first line of an exported file.
const HEADING: &str = "Exported from retap run";

pub struct Request {
    pub run: String,
    pub flow: Option<PathBuf>,
    pub playwright: Option<PathBuf>,
    /// The test's name. `None` means the run's own, or else the file's.
    pub name: Option<String>,
    pub replace: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exported {
    /// The run that was exported.
    pub run_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub playwright: Option<PathBuf>,
    pub name: String,
    /// How many of the run's steps the test has, without the launch.
    pub steps: usize,
    /// Why the run failed. The test has that step, and fails until the cause is fixed.
    pub failure: Option<String>,
    /// The variables that the test needs. A Playwright test reads them from the environment.
    pub variables: Vec<String>,
    /// Whatever the test leaves out, or does in another way than the run did.
    pub warnings: Vec<String>,
}

/// A test's text, and what its writer has to say about it.
struct Written {
    text: String,
    steps: usize,
    variables: Vec<String>,
    warnings: Vec<String>,
}

/// Writes the run in the one format that the request names.
pub fn export(context: &Context, request: Request) -> Result<Exported> {
    let ((Some(path), None) | (None, Some(path))) = (&request.flow, &request.playwright) else {
        let message = "export needs one file to write";
        return Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint("give either --flow or --playwright"));
    };
    let is_flow = request.flow.is_some();
    let extensions = if is_flow {
        flow::EXTENSIONS
    } else {
        playwright::EXTENSIONS
    };
    check_destination(path, extensions, request.replace)?;

    let run = context.catalogue.open(&request.run)?;
    trust::require_no_foreign_commands(context, &run, &request.run)?;
    let timeline = run.timeline();
    let plan = TestPlan::of(context, &run, &timeline)?;
    let name = request.name.or(plan.name.clone());
    let name = name.unwrap_or_else(|| name_of_file(path));
    let written = if is_flow {
        flow::write(context, &plan, &name, path)?
    } else {
        playwright::write(&plan, &name, path)?
    };
    files::write_atomically(path, written.text.as_bytes())?;

    let mut warnings = [plan.warnings, written.warnings].concat();
    if !plan.variable_prefix.is_empty() && !written.variables.is_empty() {
        warnings.push(format!(
            "the run was recorded elsewhere, so the names of its secrets begin with {}; read the test before you set them",
            plan.variable_prefix
        ));
    }
    let absolute = |path: PathBuf| path::absolute(&path).unwrap_or(path);
    Ok(Exported {
        run_id: run.id().to_owned(),
        flow: request.flow.map(absolute),
        playwright: request.playwright.map(absolute),
        name,
        steps: written.steps,
        failure: plan.failure,
        variables: written.variables,
        warnings,
    })
}

fn check_destination(path: &Path, extensions: &[&str], may_replace: bool) -> Result<()> {
    let extension = path.extension().unwrap_or_default();
    if !extensions
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
    {
        let message = format!("this format cannot be written to {}", path.display());
        let hint = format!("end the file's name with .{}", extensions.join(", ."));
        return Err(Error::input(FailureCode::ConfigInvalid, message).hint(hint));
    }
    if path.exists() && !may_replace {
        let message = format!("there is already a file at {}", path.display());
        return Err(Error::input(FailureCode::OutputWouldOverwrite, message)
            .hint("name another file, or overwrite it with --replace (`replace` over MCP)"));
    }
    Ok(())
}

/// Gives "add group" for `tests/add-group.spec.ts`.
fn name_of_file(path: &Path) -> String {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = file_name.split('.').find(|part| !part.is_empty());
    stem.unwrap_or_default().replace(['-', '_'], " ")
}
