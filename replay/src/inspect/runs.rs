//! `runs`: listing a project's runs and removing old ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use retap_engine::support::Context;
use retap_store::{Catalogue, Ending, Entry, FailureCode, Hash, Provenance, Result, RunState};
use schemars::JsonSchema;
use serde::Serialize;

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
    /// How many there are, whatever the limit.
    pub total: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub run_id: String,
    pub state: RunState,
    /// Whether `latest` names it.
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
    let latest = latest(&context.catalogue, &entries);
    let listed = |entry: &Entry| {
        let manifest = entry.manifest();
        let is_removed = manifest
            .as_ref()
            .is_err_and(|error| error.code == FailureCode::RunNotFound);
        (!is_removed).then(|| Listed {
            run_id: entry.id.clone(),
            state: entry.state,
            latest: latest == Some(&entry.path),
            path: entry.path.clone(),
            bytes: size(entry),
            problem: manifest.as_ref().err().map(ToString::to_string),
            summary: manifest.ok().map(|manifest| Summary {
                provenance: manifest.provenance,
                head: manifest.head,
                outcome: manifest.outcome,
                screens: manifest.screens,
                duration_ms: manifest.duration_ms,
            }),
        })
    };
    Listing {
        runs: entries
            .iter()
            .take(request.limit.unwrap_or(usize::MAX))
            .filter_map(listed)
            .collect(),
        total: entries.len(),
    }
}

/// With no rule at all, sealed runs older than 14 days go, except `latest`.
#[derive(Clone, Debug, Default)]
pub struct PruneRequest {
    /// Remove just these, even if they are suspended.
    pub runs: Vec<String>,
    pub older_than: Option<Duration>,
    /// Spare this many of the newest sealed runs.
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
    let mut doomed = match request.runs.is_empty() {
        true => expired(&context.catalogue, &entries, request),
        false => request
            .runs
            .iter()
            .map(|name| Catalogue::pick(entries.clone(), name))
            .collect::<Result<_>>()?,
    };
    doomed.sort_by(|one, other| other.path.cmp(&one.path));
    doomed.dedup_by(|one, other| one.path == other.path);
    let mut pruned = Pruned {
        removed: Vec::new(),
        kept: entries.len(),
        bytes_freed: 0,
        dry_run: request.dry_run,
    };
    for entry in doomed {
        let bytes = size(&entry).unwrap_or(0);
        match if request.dry_run {
            Ok(())
        } else {
            entry.remove()
        } {
            // A rule passes over a run that another command is using.
            Err(error) if error.code == FailureCode::RunBusy && request.runs.is_empty() => continue,
            removed => removed?,
        }
        pruned.removed.push(entry.id);
        (pruned.kept, pruned.bytes_freed) = (pruned.kept - 1, pruned.bytes_freed + bytes);
    }
    if !request.dry_run && request.runs.is_empty() {
        remove_stray_output(
            &context.catalogue,
            request.older_than.unwrap_or(DEFAULT_AGE),
        );
    }
    Ok(pruned)
}

fn entries(context: &Context, all_projects: bool) -> Vec<Entry> {
    if all_projects {
        context.catalogue.list_all_projects()
    } else {
        context.catalogue.list()
    }
}

fn latest<'a>(catalogue: &Catalogue, entries: &'a [Entry]) -> Option<&'a PathBuf> {
    let is_latest =
        |entry: &&Entry| entry.moves_latest() && entry.path.starts_with(catalogue.folder());
    entries.iter().find(is_latest).map(|entry| &entry.path)
}

fn expired(catalogue: &Catalogue, entries: &[Entry], request: &PruneRequest) -> Vec<Entry> {
    let (age, spared) = match (request.older_than, request.keep) {
        (None, None) => (DEFAULT_AGE, latest(catalogue, entries)),
        (age, _) => (age.unwrap_or_default(), None),
    };
    let sealed = entries
        .iter()
        .filter(|entry| entry.state == RunState::Sealed)
        .skip(request.keep.unwrap_or(0));
    sealed
        .filter(|entry| Some(&entry.path) != spared && is_older(&entry.path, age))
        .cloned()
        .collect()
}

/// What was written from bundles that lie outside the catalogue has no run to be removed with.
fn remove_stray_output(catalogue: &Catalogue, age: Duration) {
    let folders: Vec<_> = fs::read_dir(catalogue.folder().join("output"))
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    // Listed after the folders, so that a run which began meanwhile is among them.
    let entries = catalogue.list();
    for folder in folders {
        if !entries.iter().any(|entry| folder.file_name() == *entry.id)
            && is_older(&folder.path(), age)
        {
            fs::remove_dir_all(folder.path()).ok();
        }
    }
}

/// By the file's time, so an imported run counts from its import.
fn is_older(path: &Path, age: Duration) -> bool {
    let modified = fs::metadata(path).and_then(|found| found.modified());
    modified.is_ok_and(|modified| modified.elapsed().unwrap_or_default() >= age)
}

fn size(entry: &Entry) -> Option<u64> {
    fs::metadata(&entry.path)
        .ok()
        .filter(fs::Metadata::is_file)
        .map(|file| file.len())
}
