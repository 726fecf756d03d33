//! Flows, which are reusable runs of steps, and the Sources that compose them into a Journey.

mod compose;
mod external;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use retap_engine::platform::android::strict::{self, QualifiedName};
use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, files};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) use self::compose::Resolution;
pub use self::external::{ExternalFlow, ExternalFlowBinding, inline_external_flows};
use super::walk::{files_below, spelt_from};
use super::{Digest, Fault, FlowName, malformed};
use crate::taphound::journey::canonical;
use crate::taphound::journey::workspace::Workspace;

const FLOWS: &str = ".taphound/flows";
const MAX_BYTES: u64 = 1 << 20;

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
    /// Of an External Flow: `builtin` or `project`.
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

/// A file that is not valid is listed with its fault.
pub fn list(context: &Context, includes_external: bool) -> Result<FlowListing> {
    let workspace = Workspace::open(context.project())?;
    let listed = |name: String| {
        let state = state_of(&name, |name| {
            let Resolution { journey, manifest } = Resolution::of_flow(&workspace, name)?;
            Ok(FlowState::Valid {
                entry_activity: journey.steps[0].activity.before.clone(),
                exit_activity: journey.steps[journey.steps.len() - 1]
                    .activity
                    .after
                    .clone(),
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
    };
    let names = names_in(&workspace.path(FLOWS))?
        .into_iter()
        .filter(|name| !name.starts_with("external/"));
    let external_flows = includes_external
        .then(|| external::list(&workspace))
        .transpose()?;
    Ok(FlowListing {
        status: "listed",
        exit_code: 0,
        flows: names.map(listed).collect(),
        external_flows,
    })
}

pub fn resolve(context: &Context, source: &Path, output: &Path) -> Result<Resolved> {
    let workspace = Workspace::open(context.project())?;
    let journey_path = workspace.path(output);
    if !journey_path.starts_with(workspace.path(".taphound/journeys"))
        || !is_journey_name(&journey_path)
    {
        return Err(Error::input(
            FailureCode::ConfigInvalid,
            format!(
                "a resolved Journey cannot be written to {}",
                output.display()
            ),
        )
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

/// Whether a Journey may have that file name, which its companions' names rule out for some.
pub(super) fn is_journey_name(path: &Path) -> bool {
    let stem = path
        .file_name()
        .and_then(|name| name.to_str()?.strip_suffix(".json"));
    stem.is_some_and(|stem| {
        !stem.trim().is_empty() && !stem.ends_with(".meta") && !stem.ends_with(".resolve")
    })
}

fn state_of(name: &str, read: impl Fn(&FlowName) -> Result<FlowState>) -> FlowState {
    let name = name
        .parse()
        .map_err(|cause| malformed(FailureCode::FlowInvalid, format!("{name}.json"), cause));
    name.and_then(|name| read(&name))
        .unwrap_or_else(|error| FlowState::Invalid {
            failure: Fault::from(&error),
        })
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let name = |file: &PathBuf| {
        spelt_from(folder, file)
            .strip_suffix(".json")
            .map(str::to_owned)
    };
    Ok(files_below(folder, &[])?.iter().filter_map(name).collect())
}

/// The bytes of a regular file with no link on the way to it from the project's folder.
fn read_bytes(workspace: &Workspace, path: &str, code: FailureCode) -> Result<Vec<u8>> {
    let file = workspace.path(path);
    if file
        .canonicalize()
        .is_ok_and(|real| real != file || !real.is_file())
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
        return Err(malformed(
            code,
            path,
            format!("it is larger than the limit of {MAX_BYTES} bytes"),
        ));
    }
    Ok(bytes)
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    strict::parse(
        str::from_utf8(bytes)
            .map_err(|_| "it is not UTF-8 text")?
            .trim_start_matches('\u{feff}'),
    )
}
