//! The `retap_diff` and `retap_report` tools, which read recorded runs.

use std::path::PathBuf;

use retap_replay::inspect::diff;
use retap_replay::inspect::runs::{self, ListRequest, Listing};
use retap_replay::report;
use retap_store::{FailureCode, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::answer::Answer;
use crate::mcp::tool::{Call, Tool};
use crate::terminal::output::{Present, Terminal};

const RUNS_LISTED: usize = 10;

/// Compare two runs step by step, and name the first divergence with its likely cause.
#[derive(Deserialize, JsonSchema)]
pub struct Diff {
    /// The earlier run: an id or a .retap file.
    before: String,
    /// Default: latest.
    after: Option<String>,
}

impl Tool for Diff {
    const NAME: &str = "diff";
    const IS_READ_ONLY: bool = true;
    type Output = diff::Diff;

    async fn call(self, call: &Call) -> Result<Answer<diff::Diff>> {
        let request = diff::Request {
            before: call.run(Some(self.before)),
            after: call.run(self.after),
            out: None,
        };
        diff::compare(&call.context, &request).map(Answer::quoting_app)
    }
}

/// Write a run's report.html for a person to open, and list the project's newest runs.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// latest (the default), a run id or a .retap file.
    run: Option<String>,
    /// The folder to write.
    out: Option<PathBuf>,
    /// How many runs to list.
    limit: Option<usize>,
    #[serde(default)]
    all_projects: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ReportResult {
    /// Absent if there is no run yet.
    #[serde(flatten)]
    report: Option<report::Report>,
    #[serde(flatten)]
    listing: Option<Listing>,
}

impl Tool for Report {
    const NAME: &str = "report";
    const ALIASES: &[(&str, &str)] = &[("captureId", "run"), ("runPath", "run")];
    const IGNORED: &[&str] = &["journeys"];
    type Output = ReportResult;

    async fn call(self, call: &Call) -> Result<Answer<ReportResult>> {
        let mut listing = None;
        if self.run.is_none() {
            let request = ListRequest {
                all_projects: self.all_projects,
                limit: Some(self.limit.unwrap_or(RUNS_LISTED)),
            };
            listing = Some(runs::list(&call.context, &request));
        }
        let request = report::Request {
            runs: vec![call.run(self.run)],
            all_projects: self.all_projects,
            out: self.out.map(|out| call.path(out)),
        };
        let report = match report::write(&call.context, &request) {
            Ok(report) => Some(report),
            Err(error) if error.code == FailureCode::RunNotFound && listing.is_some() => None,
            Err(error) => return Err(error),
        };
        Ok(Answer::quoting_app(ReportResult { report, listing }))
    }
}

impl Present for ReportResult {
    fn present(&self, out: &mut Terminal) {
        if let Some(report) = &self.report {
            report.present(out);
        }
        if let Some(listing) = &self.listing {
            listing.present(out);
        }
    }
}
