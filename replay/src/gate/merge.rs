//! `ci merge`: judges the bundles of a gate's shards together.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, Run, files};
use serde::Deserialize;

use super::evidence::ExportScope;
use super::logs::{GateLogs, record_of};
use super::target_key::TargetKey;
use super::{FailOn, Outputs, Report, baseline};

const MAX_REPORT_BYTES: u64 = 256 << 20;

#[derive(Clone, Default)]
pub struct MergeRequest {
    /// Folders of bundles, bundles, or the JSON reports of shards that ran on this machine.
    pub sources: Vec<PathBuf>,
    /// A baseline to use in place of the one that the shards were given.
    pub baseline: Option<PathBuf>,
    /// A policy to use in place of the one that the shards were given.
    pub fail_on: Option<FailOn>,
    pub outputs: Outputs,
}

/// Reads the shards' bundles and judges them as one gate.
pub fn merge(context: &Context, request: MergeRequest) -> Result<Report> {
    request.outputs.check(context)?;
    let mut gates = Vec::new();
    let mut run_files = HashMap::new();
    let mut warnings = Vec::new();
    for source in &request.sources {
        // A shard that never uploaded leaves no folder, and one that was cut off leaves half a
        // file.
        if !source.exists() {
            warnings.push(format!("there is no {}", source.display()));
            continue;
        }
        for file in bundles_in(source)? {
            match open_verified(&file) {
                Ok(run) if record_of(&run).is_some() => gates.push(run),
                Ok(run) => {
                    run_files.insert(run.id().to_owned(), file);
                }
                Err(error) => warnings.push(format!("{} is left out: {error}", file.display())),
            }
        }
    }
    let mut logs = GateLogs::of_shards(context, gates, &run_files).map_err(|mut error| {
        // The skipped files are often the cause.
        for warning in &warnings {
            error.message += &format!("\n{warning}");
        }
        error
    })?;
    if let Some(path) = &request.baseline {
        let key = TargetKey {
            name: logs.terms.target_key.clone(),
            aliases: logs.terms.target_aliases.clone(),
        };
        logs.terms.baseline = baseline::find(
            context.project(),
            Some(path),
            logs.provenance.platform,
            &key,
        )?;
    }
    if let Some(policy) = request.fail_on {
        logs.terms.fail_on = Some(policy.to_string());
    }
    Report::publish(
        context,
        logs,
        &request.outputs,
        ExportScope::Failures,
        warnings,
    )
}

fn open_verified(file: &Path) -> Result<Run> {
    let run = Run::open(file)?;
    run.verify()?;
    Ok(run)
}

fn bundles_in(source: &Path) -> Result<Vec<PathBuf>> {
    if source.is_dir() {
        Ok(bundles_in_folder(source))
    } else if source
        .extension()
        .is_some_and(|extension| extension == "json")
    {
        bundles_in_report(source)
    } else {
        Ok(vec![source.to_owned()])
    }
}

fn bundles_in_folder(folder: &Path) -> Vec<PathBuf> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    let Ok(matches) = glob::glob(&format!("{folder}/**/*.retap")) else {
        return Vec::new();
    };
    matches.flatten().filter(|path| path.is_file()).collect()
}

fn bundles_in_report(report: &Path) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Listing {
        bundles: Vec<Listed>,
    }
    #[derive(Deserialize)]
    struct Listed {
        path: PathBuf,
    }

    let json = files::read_text(report, MAX_REPORT_BYTES)?;
    let listing: Listing = serde_json::from_str(&json).map_err(|error| {
        let message = format!("{} is no report of `retap ci`: {error}", report.display());
        Error::input(FailureCode::ShardsNotFound, message).hint("give the shards' evidence folders")
    })?;
    let mut bundles = Vec::new();
    for Listed { path } in listing.bundles {
        // If the report was copied together with its bundles, they are now beside it.
        match path.file_name().map(|name| report.with_file_name(name)) {
            Some(beside) if beside.is_file() => bundles.push(beside),
            _ => bundles.push(path),
        }
    }
    Ok(bundles)
}
