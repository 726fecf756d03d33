//! Exports a gate's runs as bundles, for a reader of its report or for a later merge.

use std::path::{self, Path, PathBuf};

use retap_engine::support::Context;
use retap_engine::support::process::quoted;
use retap_store::{IoContext, Platform, Result, files};
use schemars::JsonSchema;
use serde::Serialize;

use super::Outputs;
use super::logs::GateLogs;
use super::policy::Reason;
use crate::inspect::bundle::{self, ExportRequest};

/// Which of a gate's runs are exported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExportScope {
    /// The runs that show why the gate did not pass, or the failure of a flaky script.
    Failures,
    /// Every run and the gate's own log, as `ci merge` needs them.
    All,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    pub run_id: String,
    pub name: String,
    pub path: PathBuf,
    /// It shows why the gate did not pass, or a flaky script's failure.
    pub failed: bool,
    /// Replays it offline or, where that is impossible, opens its report.
    pub command: String,
    #[serde(skip)]
    pub replays: bool,
}

impl Evidence {
    pub(super) fn command_for(path: &Path, replays: bool) -> String {
        let path = quoted(&path.to_string_lossy());
        if replays {
            format!("retap verify {path} --offline")
        } else {
            format!("retap report {path}")
        }
    }
}

/// A run that may be exported.
struct Candidate<'a> {
    run_id: &'a str,
    name: String,
    failed: bool,
}

pub(super) fn export(
    context: &Context,
    logs: &GateLogs,
    reasons: &[Reason],
    outputs: &Outputs,
    scope: ExportScope,
) -> Result<Vec<Evidence>> {
    let mut bundles = Vec::new();
    for Candidate {
        run_id,
        name,
        failed,
    } in candidates(logs, reasons)
    {
        if scope == ExportScope::Failures && !failed {
            continue;
        }
        let folder = match &outputs.evidence {
            Some(folder) => path::absolute(folder).while_trying("find", folder)?,
            None => context
                .catalogue
                .output_folder(&logs.run_id)?
                .join("evidence"),
        };
        let request = ExportRequest {
            run: logs.bundles[run_id].to_string_lossy().into_owned(),
            out: folder.join(format!("{}.retap", files::slug(run_id))),
            no_network: outputs.no_network,
        };
        let exported = bundle::export(context, &request)?;
        let replays = logs.provenance.platform == Platform::Web
            && exported.withheld.is_empty()
            && exported.screens > 0;
        let command = Evidence::command_for(&request.out, replays);
        bundles.push(Evidence {
            run_id: run_id.to_owned(),
            name,
            path: request.out,
            failed,
            command,
            replays,
        });
    }
    Ok(bundles)
}

fn candidates<'a>(logs: &'a GateLogs, reasons: &[Reason]) -> Vec<Candidate<'a>> {
    let is_cited = |run_id: &str| {
        reasons
            .iter()
            .any(|reason| reason.run_id.as_deref() == Some(run_id))
    };
    let mut candidates = vec![Candidate {
        run_id: &logs.run_id,
        name: "the gate".into(),
        failed: false,
    }];
    if let Some(exploration) = &logs.exploration {
        candidates.push(Candidate {
            run_id: &exploration.run_id,
            name: "the exploration".into(),
            failed: is_cited(&exploration.run_id),
        });
    }
    for result in &logs.results {
        for (number, attempt) in (1..).zip(&result.failed_attempts) {
            candidates.push(Candidate {
                run_id: &attempt.run_id,
                name: format!("{} (attempt {number})", result.name),
                failed: result.flaky,
            });
        }
        candidates.push(Candidate {
            run_id: &result.verdict.run_id,
            name: result.name.clone(),
            failed: is_cited(&result.verdict.run_id),
        });
    }
    for found in logs.forks.iter().flat_map(|forks| &forks.findings) {
        let run_id = found.run.run_id.as_str();
        // One fork may have confirmed several findings.
        if candidates.iter().all(|other| other.run_id != run_id) {
            candidates.push(Candidate {
                run_id,
                name: found.finding.title.clone(),
                failed: is_cited(run_id),
            });
        }
    }
    candidates
}
