//! `runs`: lists a project's runs and removes old ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use retap_engine::support::Context;
use retap_store::{Catalogue, Ending, Entry, FailureCode, Hash, Provenance, Result, RunState};
use schemars::JsonSchema;
use serde::Serialize;
use tracing::debug;

const DEFAULT_AGE: Duration = Duration::from_secs(14 * 24 * 60 * 60);

#[derive(Clone, Debug, Default)]
pub struct ListRequest {
    pub all_projects: bool,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Listing {
    /// Newest first.
    pub runs: Vec<Listed>,
    /// The number of runs before the limit is applied.
    pub total: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub run_id: String,
    pub state: RunState,
    /// Whether this is the run that `latest` refers to.
    pub latest: bool,
    pub path: PathBuf,
    /// The size of a sealed run's file.
    pub bytes: Option<u64>,
    #[serde(flatten)]
    pub summary: Option<Summary>,
    /// Why the run cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub provenance: Provenance,
    pub head: Hash,
    pub outcome: Option<Ending>,
    pub screens: usize,
    pub duration_ms: u64,
}

pub fn list(context: &Context, request: &ListRequest) -> Listing {
    let entries = entries(context, request.all_projects);
    let latest = latest_path(&context.catalogue, &entries);
    let runs = entries
        .iter()
        .take(request.limit.unwrap_or(usize::MAX))
        .filter_map(|entry| Listed::of(entry, latest == Some(&entry.path)))
        .collect();
    Listing {
        runs,
        total: entries.len(),
    }
}

impl Listed {
    /// Returns `None` if the run has been removed since the folder was listed.
    fn of(entry: &Entry, is_latest: bool) -> Option<Self> {
        let mut listed = Self {
            run_id: entry.id.clone(),
            state: entry.state,
            latest: is_latest,
            path: entry.path.clone(),
            bytes: file_size(entry),
            summary: None,
            problem: None,
        };
        match entry.manifest() {
            Ok(manifest) => {
                listed.summary = Some(Summary {
                    provenance: manifest.provenance,
                    head: manifest.head,
                    outcome: manifest.outcome,
                    screens: manifest.screens,
                    duration_ms: manifest.duration_ms,
                });
            }
            Err(error) if error.code == FailureCode::RunNotFound => return None,
            Err(error) => listed.problem = Some(error.to_string()),
        }
        Some(listed)
    }
}

/// Which runs to remove. By default, these are the sealed runs older than 14 days, except `latest`.
#[derive(Clone, Debug, Default)]
pub struct PruneRequest {
    /// Remove exactly these runs, even if they are suspended.
    pub runs: Vec<String>,
    pub older_than: Option<Duration>,
    /// Keep this many of the newest sealed runs.
    pub keep: Option<usize>,
    pub all_projects: bool,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    pub removed: Vec<String>,
    pub kept: usize,
    /// The size of the removed runs' files.
    pub bytes_freed: u64,
    pub dry_run: bool,
}

pub fn prune(context: &Context, request: &PruneRequest) -> Result<Pruned> {
    let entries = entries(context, request.all_projects);
    let selects_by_rule = request.runs.is_empty();
    let mut selected = if selects_by_rule {
        expired(&context.catalogue, &entries, request)
    } else {
        let pick = |name: &String| Catalogue::pick(entries.clone(), name);
        request.runs.iter().map(pick).collect::<Result<_>>()?
    };
    selected.sort_by(|one, other| other.path.cmp(&one.path));
    selected.dedup_by(|one, other| one.path == other.path);

    let mut removed = Vec::new();
    let mut bytes_freed = 0;
    for entry in selected {
        let bytes = file_size(&entry).unwrap_or(0);
        if !request.dry_run
            && let Err(error) = entry.remove()
        {
            if selects_by_rule && error.code == FailureCode::RunBusy {
                debug!(run = %entry.id, "keeping an expired run that another command is using");
                continue;
            }
            return Err(error);
        }
        removed.push(entry.id);
        bytes_freed += bytes;
    }
    if selects_by_rule && !request.dry_run {
        let age = request.older_than.unwrap_or(DEFAULT_AGE);
        remove_orphaned_output(&context.catalogue, age);
    }
    Ok(Pruned {
        kept: entries.len() - removed.len(),
        removed,
        bytes_freed,
        dry_run: request.dry_run,
    })
}

fn entries(context: &Context, all_projects: bool) -> Vec<Entry> {
    if all_projects {
        context.catalogue.list_all_projects()
    } else {
        context.catalogue.list()
    }
}

fn latest_path<'a>(catalogue: &Catalogue, entries: &'a [Entry]) -> Option<&'a PathBuf> {
    let is_latest =
        |entry: &&Entry| entry.can_be_latest() && entry.path.starts_with(catalogue.folder());
    entries.iter().find(is_latest).map(|entry| &entry.path)
}

/// Returns the sealed runs that the request's rules select.
fn expired(catalogue: &Catalogue, entries: &[Entry], request: &PruneRequest) -> Vec<Entry> {
    let mut age = request.older_than.unwrap_or_default();
    let mut protected = None;
    if request.older_than.is_none() && request.keep.is_none() {
        age = DEFAULT_AGE;
        protected = latest_path(catalogue, entries);
    }
    let sealed = entries
        .iter()
        .filter(|entry| entry.state == RunState::Sealed);
    sealed
        .skip(request.keep.unwrap_or(0))
        .filter(|entry| Some(&entry.path) != protected && is_older(&entry.path, age))
        .cloned()
        .collect()
}

/// Removes old output folders that belong to no run in the catalogue. Commands create those when
/// they read a bundle from elsewhere.
fn remove_orphaned_output(catalogue: &Catalogue, age: Duration) {
    let Ok(folders) = fs::read_dir(catalogue.folder().join("output")) else {
        return;
    };
    let folders: Vec<_> = folders.flatten().collect();
    // The runs are listed after the folders, so that a run that began in between is among them.
    let entries = catalogue.list();
    for folder in folders {
        let has_run = entries.iter().any(|entry| folder.file_name() == *entry.id);
        if has_run || !is_older(&folder.path(), age) {
            continue;
        }
        if let Err(error) = fs::remove_dir_all(folder.path()) {
            debug!(kind = ?error.kind(), "could not remove an old output folder");
        }
    }
}

/// Uses the file's modification time, so the age of an imported run counts from its import.
fn is_older(path: &Path, age: Duration) -> bool {
    let modified = fs::metadata(path).and_then(|found| found.modified());
    modified.is_ok_and(|modified| modified.elapsed().unwrap_or_default() >= age)
}

fn file_size(entry: &Entry) -> Option<u64> {
    fs::metadata(&entry.path)
        .ok()
        .filter(fs::Metadata::is_file)
        .map(|file| file.len())
}
