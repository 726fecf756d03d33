//! `report`: writes runs as a folder that opens in any browser, with no server.
//!
//! `run` writes one run's page, from the parts that `steps`, `evidence` and `map` prepare, and `suite` writes the page
//! that links several. `detail` writes what a step shows once it is chosen, with the help of `source`, `screens`,
//! `elements`, `console`, `requests`, `bodies` and `mismatch`. The templates and scripts are in `page/`.
//!
//! `junit` is the XML writer that `run` and `ci` use for their own reports, and `review` writes the page of a new front
//! end's changes.

mod bodies;
mod console;
mod detail;
mod elements;
mod evidence;
pub(crate) mod junit;
mod map;
mod mismatch;
mod requests;
pub(crate) mod review;
mod run;
mod screens;
mod source;
mod steps;
pub(crate) mod suite;

use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Catalogue, Error, FailureCode, Provenance, Result, Run};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::source::redacted_source;

const PAGE_NAME: &str = "report.html";

#[derive(Default)]
pub struct Request {
    /// With several runs, the report is a page that links theirs.
    pub runs: Vec<String>,
    /// Whether to look for the runs among those of every project.
    pub all_projects: bool,
    /// The folder to write.
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The path of report.html. Its folder holds all that it shows.
    pub report: PathBuf,
    /// Of several runs, the first that did not complete, or else the last.
    pub run_id: String,
    pub provenance: Provenance,
    pub steps: usize,
    pub findings: usize,
    /// The page of each run, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<LinkedReport>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LinkedReport {
    pub run_id: String,
    pub report: PathBuf,
}

/// Finds the runs, checks their hashes, and writes their report.
pub fn write(context: &Context, request: &Request) -> Result<Report> {
    match request.runs.as_slice() {
        [] => Err(
            Error::input(FailureCode::RunNotFound, "there is no run to report")
                .hint("name one; `retap runs list` shows them"),
        ),
        [name] => {
            let run = open(context, name, request.all_projects)?;
            write_run(context, &run, request.out.as_deref())
        }
        [first, ..] => {
            let folder = match &request.out {
                Some(folder) => folder.clone(),
                None => {
                    let run = open(context, first, request.all_projects)?;
                    context.catalogue.output_folder(run.id())?.join("suite")
                }
            };
            suite::write(context, request, &folder)
        }
    }
}

/// Writes the report of a run that is already open.
pub fn write_run(context: &Context, run: &Run, out: Option<&Path>) -> Result<Report> {
    let folder = match out {
        Some(folder) => folder.to_owned(),
        None => context.catalogue.output_folder(run.id())?.join("report"),
    };
    let summary = run::write(context, run, &folder, None)?;
    Ok(Report {
        report: folder.join(PAGE_NAME),
        run_id: run.id().to_owned(),
        provenance: run.provenance().clone(),
        steps: summary.logged_steps,
        findings: summary.findings,
        runs: Vec::new(),
    })
}

fn open(context: &Context, name: &str, all_projects: bool) -> Result<Run> {
    let is_file = Path::new(name).is_file() || name.contains('/');
    let run = if all_projects && !is_file {
        let entries = context.catalogue.list_all_projects();
        Catalogue::pick(entries, name)?.open()?
    } else {
        context.catalogue.open(name)?
    };
    // Only this check notices a damaged video. An unfinished run's video has no hash yet.
    if run.path().is_some() {
        run.verify()?;
    }
    Ok(run)
}

/// Returns what to call the run in a command. One outside this project's catalogue is found only by its path.
fn name_in_commands(context: &Context, run: &Run) -> String {
    match run.path() {
        Some(path) if !path.starts_with(context.catalogue.folder()) => path.display().to_string(),
        _ => run.id().to_owned(),
    }
}
