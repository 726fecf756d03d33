//! `ui-map.json`: an app's states and the transitions between them, merged across runs.
//!
//! This file defines the format, which is Tapp's, and reads and writes it. `merge` adds a run to a
//! map, and `routes` finds the steps that lead to a state.

mod merge;
mod routes;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use retap_store::{Catalogue, Error, FailureCode, Result, Run, RunState, Step, files, is_default};
use serde::{Deserialize, Serialize};
use tracing::debug;

pub use self::routes::Leg;

const FILE: &str = "ui-map.json";
const SCHEMA_VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;
/// How many of a project's newest runs are merged into its map, if it lacks them.
const MAX_RUNS_TO_MERGE: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct UiMap {
    pub schema_version: u32,
    pub app: App,
    pub provenance: Observed,
    /// Sorted by id, as are the edges.
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct App {
    pub target: String,
    pub platforms: Vec<String>,
    /// By platform, the node that a launch shows.
    pub entry_nodes: BTreeMap<String, String>,
}

/// When, and in which runs, something was seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Observed {
    pub run_ids: Vec<String>,
    pub first_observed_at: Option<String>,
    pub last_observed_at: Option<String>,
    pub count: usize,
}

/// One state of the app.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Node {
    pub id: String,
    pub semantic_key: String,
    pub name: String,
    /// The dialog or tab that sets it apart from its page.
    #[serde(skip_serializing_if = "is_default")]
    pub state_label: Option<String>,
    /// Its other names and its headings.
    pub aliases: Vec<String>,
    pub platforms: Vec<String>,
    pub fingerprints: Vec<String>,
    pub controls: Vec<MapControl>,
    pub routes: Vec<Address>,
    pub source_paths: Vec<String>,
    pub observation: Observed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MapControl {
    pub id: String,
    pub semantic_key: String,
    pub kind: String,
    pub label: String,
    pub secure: bool,
    pub enabled: bool,
    pub selectors: Vec<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selector {
    pub kind: String,
    pub value: String,
}

/// A URL path at which a state was seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    pub platform: String,
    pub path: String,
    /// Opening the path was seen to give this state.
    pub replayable: bool,
}

/// A transition from one state to another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Edge {
    pub id: String,
    pub from: String,
    pub to: String,
    pub platforms: Vec<String>,
    pub action: EdgeAction,
    /// The steps that were seen to cause the transition. Tapp's maps have none.
    pub steps: Vec<Step>,
    /// The actors whose credentials the transition needs, if it needs any.
    pub actors: Vec<String>,
    pub observation: Observed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EdgeAction {
    #[serde(rename = "type")]
    pub kind: String,
    pub target: String,
    pub selectors: Vec<Selector>,
}

/// Which node each of a run's screens belongs to, by the screen's index.
pub type Placement = BTreeMap<usize, String>;

impl UiMap {
    /// The map of one run.
    pub fn of(run: &Run) -> Result<(Self, Placement)> {
        let mut map = Self::default();
        let placement = map.merge_run(run)?;
        Ok((map, placement))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let invalid = |cause: String| {
            Error::input(
                FailureCode::MapInvalid,
                format!("{} is no UI map: {cause}", path.display()),
            )
            .hint("`retap explore` makes one, and names it as uiMap")
        };
        let text = files::read_text(path, MAX_BYTES)?;
        let map: Self = serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))?;
        match map.schema_version {
            SCHEMA_VERSION => Ok(map),
            other => Err(invalid(format!(
                "its schemaVersion is {other}, not {SCHEMA_VERSION}"
            ))),
        }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_string_pretty(self)
            .map_err(|error| Error::internal(format!("cannot write the map: {error}")))?;
        files::write_atomically(path, (json + "\n").as_bytes())
    }

    /// The project's map, brought up to date with its runs, and the file in which it is kept.
    pub fn of_project(catalogue: &Catalogue) -> Result<(Self, PathBuf)> {
        let path = catalogue.folder().join(FILE);
        // The file is only a cache. If it is missing or damaged, the map is rebuilt from the runs.
        let mut map = Self::read(&path).unwrap_or_default();
        let runs = catalogue
            .list()
            .into_iter()
            .filter(|entry| entry.can_be_latest() && entry.state == RunState::Sealed);
        let unmerged: Vec<_> = runs
            .take(MAX_RUNS_TO_MERGE)
            .filter(|entry| !map.provenance.run_ids.contains(&entry.id))
            .collect();
        for entry in unmerged.iter().rev() {
            // A damaged run must not keep the others out of the map. `bundle verify` reports it.
            if let Err(error) = entry.open().and_then(|run| map.merge_run(&run)) {
                debug!(run = %entry.id, code = %error.code, "skipping a run that cannot be merged into the map");
            }
        }
        if !unmerged.is_empty() {
            map.write(&path)?;
        }
        Ok((map, path))
    }

    /// The map that the project has committed, if any.
    pub fn committed(catalogue: &Catalogue) -> Result<Option<Self>> {
        let path = catalogue.project().inputs().join(FILE);
        if !path.is_file() {
            return Ok(None);
        }
        Self::read(&path).map(Some)
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }
}
