//! Finds the recordings of a regression suite, and keeps the baselines that were accepted for them.
//!
//! A recording is never changed. Its accepted baseline is a replay of it, kept as a bundle among the project's inputs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, Run, files};
use walkdir::{DirEntry, WalkDir};

use crate::run::verify::offline::require_replayable;

const MAX_FOLDER_DEPTH: usize = 8;

/// Whether a `RUN` argument names a folder of bundles.
pub(crate) fn is_folder(name: &str) -> bool {
    name != "latest" && Path::new(name).is_dir()
}

/// Returns a name for each run that can be replayed, once. It fails before any browser starts if one cannot.
pub(super) fn find(context: &Context, arguments: &[String]) -> Result<Vec<String>> {
    let mut given = Vec::new();
    for argument in arguments {
        if is_folder(argument) {
            given.extend(bundles_in(context, Path::new(argument))?);
        } else {
            given.push(argument.clone());
        }
    }
    let mut heads = HashSet::new();
    let mut names = Vec::new();
    for name in given {
        let run = context.catalogue.open(&name)?;
        require_replayable(&run).map_err(|error| Error {
            message: format!("{}: {name}", error.message),
            ..error
        })?;
        if heads.insert(run.manifest().head) {
            // Another command could move `latest` in the meantime.
            names.push(if name == "latest" {
                run.id().to_owned()
            } else {
                name
            });
        }
    }
    Ok(names)
}

/// Lists the bundles in a folder and below it, apart from those in hidden folders and the accepted baselines.
fn bundles_in(context: &Context, folder: &Path) -> Result<Vec<String>> {
    let baselines = baseline_folder(context);
    let is_searched = |entry: &DirEntry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let holds_baselines = entry.file_type().is_dir()
            && entry
                .path()
                .canonicalize()
                .is_ok_and(|path| path == baselines);
        !is_hidden && !holds_baselines
    };
    let entries = WalkDir::new(folder)
        .max_depth(MAX_FOLDER_DEPTH)
        .sort_by_file_name();
    let mut bundles = Vec::new();
    for entry in entries.into_iter().filter_entry(is_searched) {
        let entry = entry.map_err(|error| {
            Error::input(
                FailureCode::FileUnreadable,
                format!("cannot list the runs: {error}"),
            )
            .hint("check that you may read the folder")
        })?;
        let path = entry.path();
        if path
            .extension()
            .is_some_and(|extension| extension == "retap")
            && path.is_file()
        {
            bundles.push(path.to_string_lossy().into_owned());
        }
    }
    if bundles.is_empty() {
        let message = format!("the folder holds no .retap file: {}", folder.display());
        return Err(Error::input(FailureCode::RunNotFound, message)
            .hint("put recordings there with `retap bundle export RUN --out FILE`"));
    }
    Ok(bundles)
}

fn baseline_folder(context: &Context) -> PathBuf {
    context
        .project()
        .inputs()
        .join("baselines")
        .join("frontend")
}

fn baseline_path(context: &Context, recording_id: &str) -> PathBuf {
    baseline_folder(context).join(format!("{}.retap", files::slug(recording_id)))
}

pub(crate) fn has_accepted_baseline(context: &Context, name: &str) -> bool {
    if !baseline_folder(context).is_dir() {
        return false;
    }
    let recording = context.catalogue.skim(name);
    recording.is_ok_and(|recording| baseline_path(context, recording.id()).is_file())
}

pub(super) fn accepted_baseline(context: &Context, recording: &Run) -> Result<Option<Run>> {
    let path = baseline_path(context, recording.id());
    if !path.is_file() {
        return Ok(None);
    }
    let hint = "remove the file, and accept the changes again";
    let baseline = Run::open(&path).map_err(|error| error.hint(hint))?;
    if baseline.provenance().name.as_deref() != Some(recording.id()) {
        let message = format!(
            "the baseline is no replay of run {}: {}",
            recording.id(),
            path.display()
        );
        return Err(Error::input(FailureCode::ConfigInvalid, message).hint(hint));
    }
    Ok(Some(baseline))
}

/// Makes a replay the baseline of its recording, and returns the file.
pub(super) fn accept(context: &Context, recording_id: &str, replay: &Run) -> Result<PathBuf> {
    let path = baseline_path(context, recording_id);
    replay.export(&path, false)?;
    Ok(path)
}
