//! `ci merge`: the bundles of a gate's shards, judged as one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, Run, files};
use serde::Deserialize;

use super::baseline::{self, TargetKey};
use super::case::{Case, record_of};
use super::{FailOn, Outputs, Report};

const MAX_REPORT_BYTES: u64 = 256 << 20;

#[derive(Clone, Default)]
pub struct MergeRequest {
    /// Folders of bundles, bundles, or the JSON reports of shards that ran on this machine.
    pub sources: Vec<PathBuf>,
    /// These two replace what the shards were given.
    pub baseline: Option<PathBuf>,
    pub fail_on: Option<FailOn>,
    pub outputs: Outputs,
}

pub fn merge(context: &Context, request: MergeRequest) -> Result<Report> {
    request.outputs.check(context)?;
    let (mut gates, mut members, mut warnings) = (Vec::new(), HashMap::new(), Vec::new());
    for source in &request.sources {
        // A shard that never uploaded leaves no folder, and one that was cut off leaves half a file.
        if !source.exists() {
            warnings.push(format!("there is no {}", source.display()));
            continue;
        }
        for file in bundles_in(source)? {
            match Run::open(&file).and_then(|run| run.verify().map(|()| run)) {
                Ok(run) if record_of(&run).is_some() => gates.push(run),
                Ok(run) => drop(members.insert(run.id().to_owned(), file)),
                Err(error) => warnings.push(format!("{} is left out: {error}", file.display())),
            }
        }
    }
    let explain = |error: Error| Error {
        message: [std::slice::from_ref(&error.message), &warnings]
            .concat()
            .join("\n"),
        ..error
    };
    let mut case = Case::of_shards(context, gates, &members).map_err(explain)?;
    if let Some(path) = &request.baseline {
        let key = TargetKey {
            name: case.terms.target_key.clone(),
            aliases: case.terms.target_aliases.clone(),
        };
        case.terms.baseline = baseline::find(
            context.project(),
            Some(path),
            case.provenance.platform,
            &key,
        )?;
    }
    case.terms.fail_on = request
        .fail_on
        .map(|policy| policy.to_string())
        .or(case.terms.fail_on);
    Report::publish(context, case, &request.outputs, warnings)
}

fn bundles_in(source: &Path) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Listing {
        bundles: Vec<Listed>,
    }
    #[derive(Deserialize)]
    struct Listed {
        path: PathBuf,
    }
    if source.is_dir() {
        let pattern = format!(
            "{}/**/*.retap",
            glob::Pattern::escape(&source.to_string_lossy())
        );
        return Ok(glob::glob(&pattern)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|path| path.is_file())
            .collect());
    }
    if source
        .extension()
        .is_none_or(|extension| extension != "json")
    {
        return Ok(vec![source.to_owned()]);
    }
    let listing: Listing = serde_json::from_str(&files::read_text(source, MAX_REPORT_BYTES)?)
        .map_err(|error| {
            Error::input(
                FailureCode::ShardsNotFound,
                format!("{} is no report of `retap ci`: {error}", source.display()),
            )
            .hint("give the shards' evidence folders")
        })?;
    // A report that travelled with its bundles lies beside them.
    let beside =
        |path: &Path| Some(source.with_file_name(path.file_name()?)).filter(|path| path.is_file());
    Ok(listing
        .bundles
        .into_iter()
        .map(|listed| beside(&listed.path).unwrap_or(listed.path))
        .collect())
}
