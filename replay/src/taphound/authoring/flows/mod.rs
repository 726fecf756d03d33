//! Flows, which are reusable sequences of steps, and the Sources that compose them into a Journey.
//!
//! This file has the `journey list-flows` and `journey resolve` commands and reads the Flows' files.
//! `compose` expands includes, and `external` has the Flows that a bridge performs in another app.

mod compose;
mod external;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use retap_engine::platform::android::strict::QualifiedName;
use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, files};
use serde::Serialize;

pub(super) use self::compose::Resolution;
pub use self::external::{ExternalFlow, ExternalFlowBinding, inline_external_flows};
use super::walk::{display_relative, files_below};
use super::{Digest, Fault, FlowName, malformed};
use crate::taphound::journey::canonical;
use crate::taphound::journey::workspace::Workspace;

const FLOWS: &str = ".taphound/flows";
const MAX_BYTES: u64 = 1 << 20;

/// The result of `journey list-flows`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FlowListing {
    pub status: &'static str,
    pub exit_code: u8,
    pub flows: Vec<ListedFlow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_flows: Option<Vec<ListedFlow>>,
}

#[derive(Debug, Serialize)]
pub struct ListedFlow {
    pub name: String,
    /// Where an External Flow comes from: `builtin` or `project`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<&'static str>,
    pub path: String,
    #[serde(flatten)]
    pub state: FlowState,
}

#[derive(Debug, Serialize)]
#[serde(
    tag = "status",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum FlowState {
    Valid {
        entry_activity: QualifiedName,
        exit_activity: QualifiedName,
        step_count: usize,
        resolution_sha256: Digest,
    },
    #[serde(rename = "valid")]
    ValidExternal {
        escaped_package_name: QualifiedName,
        step_count: usize,
    },
    Invalid {
        failure: Fault,
    },
}

/// The result of `journey resolve`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resolved {
    pub status: &'static str,
    pub exit_code: u8,
    pub journey_path: PathBuf,
    pub manifest_path: PathBuf,
    pub journey_sha256: Digest,
    pub resolution_sha256: Digest,
    pub step_count: usize,
    pub flows: Vec<FlowName>,
}

/// Lists the project's Flows. A file that is not valid is listed with its failure.
pub fn list(context: &Context, includes_external: bool) -> Result<FlowListing> {
    let workspace = Workspace::open(context.project())?;
    let mut names = names_in(&workspace.path(FLOWS))?;
    names.retain(|name| !name.starts_with("external/"));
    let external_flows = if includes_external {
        Some(external::list(&workspace)?)
    } else {
        None
    };
    let flows = names.into_iter().map(|name| listed_flow(&workspace, name));
    Ok(FlowListing {
        status: "listed",
        exit_code: 0,
        flows: flows.collect(),
        external_flows,
    })
}

fn listed_flow(workspace: &Workspace, name: String) -> ListedFlow {
    let state = state_of(&name, |name| {
        let Resolution { journey, manifest } = Resolution::of_flow(workspace, name)?;
        let first_step = &journey.steps[0];
        let last_step = &journey.steps[journey.steps.len() - 1];
        Ok(FlowState::Valid {
            entry_activity: first_step.activity.before.clone(),
            exit_activity: last_step.activity.after.clone(),
            step_count: journey.steps.len(),
            resolution_sha256: manifest.resolution_sha256,
        })
    });
    ListedFlow {
        path: format!("{FLOWS}/{name}.json"),
        name,
        source: None,
        state,
    }
}

/// Expands a Source into a Journey, and writes the Journey and its manifest.
pub fn resolve(context: &Context, source: &Path, output: &Path) -> Result<Resolved> {
    let workspace = Workspace::open(context.project())?;
    let journey_path = workspace.path(output);
    let is_in_journeys = journey_path.starts_with(workspace.path(".taphound/journeys"));
    if !is_in_journeys || !is_journey_name(&journey_path) {
        let message = format!(
            "a resolved Journey cannot be written to {}",
            output.display()
        );
        return Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint("name a file such as .taphound/journeys/search.json"));
    }
    let Resolution { journey, manifest } =
        Resolution::of_source(&workspace, &workspace.path(source))?;
    let manifest_path = journey_path.with_extension("resolve.json");
    files::write_atomically(&journey_path, canonical::pretty(&journey).as_bytes())?;
    files::write_atomically(&manifest_path, canonical::pretty(&manifest).as_bytes())?;
    Ok(Resolved {
        status: "resolved",
        exit_code: 0,
        journey_path,
        manifest_path,
        journey_sha256: manifest.inputs.journey.sha256,
        resolution_sha256: manifest.resolution_sha256,
        step_count: journey.steps.len(),
        flows: manifest.inputs.expansion,
    })
}

/// Returns whether a Journey may have this file name.
///
/// Names that end in `.meta.json` or `.resolve.json` are kept for the files beside a Journey.
pub(super) fn is_journey_name(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    let Some(stem) = name.and_then(|name| name.strip_suffix(".json")) else {
        return false;
    };
    !stem.trim().is_empty() && !stem.ends_with(".meta") && !stem.ends_with(".resolve")
}

/// Reads a Flow with `read`. A bad name or a failure to read gives [`FlowState::Invalid`].
fn state_of(name: &str, read: impl Fn(&FlowName) -> Result<FlowState>) -> FlowState {
    let state = match name.parse() {
        Ok(name) => read(&name),
        Err(cause) => Err(malformed(
            FailureCode::FlowInvalid,
            format!("{name}.json"),
            cause,
        )),
    };
    state.unwrap_or_else(|error| FlowState::Invalid {
        failure: Fault::from(error),
    })
}

/// Lists the JSON files below a folder, as relative paths without `.json`.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for file in files_below(folder, &[])? {
        if let Some(name) = display_relative(folder, &file).strip_suffix(".json") {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

/// Reads a regular file. It fails if there is a link on the way to it from the project's folder.
fn read_bytes(workspace: &Workspace, path: &str, code: FailureCode) -> Result<Vec<u8>> {
    let file = workspace.path(path);
    if let Ok(real) = file.canonicalize()
        && (real != file || !real.is_file())
    {
        return Err(malformed(
            code,
            path,
            "it must be a regular file, and not behind a link",
        ));
    }
    let mut bytes = Vec::new();
    File::open(&file)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| malformed(code.clone(), path, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        let cause = format!("it is larger than the limit of {MAX_BYTES} bytes");
        return Err(malformed(code, path, cause));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journey_cannot_take_the_name_of_a_file_beside_one() {
        assert!(is_journey_name(Path::new("journeys/search.json")));
        for name in [
            "search.meta.json",
            "search.resolve.json",
            " .json",
            "search",
        ] {
            assert!(!is_journey_name(Path::new(name)), "{name}");
        }
    }
}
