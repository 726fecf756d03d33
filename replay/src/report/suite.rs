//! Writes the page that links the reports of several runs.

use std::collections::HashSet;
use std::path::Path;

use minijinja::context;
use retap_engine::support::Context;
use retap_store::{Ending, Error, Result, files};
use serde::Serialize;

use super::run::{self, Summary};
use super::{LinkedReport, PAGE_NAME, Report, Request, open};
use crate::support::html::Site;

#[derive(Serialize)]
struct Entry {
    /// The folder of the run's own report, inside the suite's.
    folder: String,
    summary: Summary,
}

impl Entry {
    fn has_completed(&self) -> bool {
        self.summary.manifest.outcome == Some(Ending::Completed)
    }
}

pub(super) fn write(context: &Context, request: &Request, folder: &Path) -> Result<Report> {
    let entries = write_runs(context, request, folder)?;
    let (completed, troubled): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| entry.has_completed());
    let Some(named) = troubled.first().or(completed.last()) else {
        return Err(Error::internal("a suite's report has no runs"));
    };
    let summaries = || entries.iter().map(|entry| &entry.summary);
    let findings: usize = summaries().map(|summary| summary.findings).sum();
    let duration_ms = summaries()
        .map(|summary| summary.manifest.duration_ms)
        .fold(0, u64::saturating_add);
    let provenance = &named.summary.manifest.provenance;
    let values = context! {
        project => &provenance.project.name,
        created => provenance.created_at.strftime("%-d %B %Y").to_string(),
        troubled,
        completed,
        findings,
        duration_ms,
    };
    let mut site = Site::create(folder)?;
    site.add_template("report.css", include_str!("page/report.css"))?;
    site.page(PAGE_NAME, include_str!("page/suite.html"), values)?;
    let linked = entries.iter().map(|entry| LinkedReport {
        run_id: entry.summary.manifest.run_id.clone(),
        report: folder.join(&entry.folder).join(PAGE_NAME),
    });
    Ok(Report {
        report: folder.join(PAGE_NAME),
        run_id: named.summary.manifest.run_id.clone(),
        provenance: provenance.clone(),
        steps: summaries().map(|summary| summary.logged_steps).sum(),
        findings,
        runs: linked.collect(),
    })
}

/// Writes each run's report. Only one run is open at a time, and one that is named twice is written once.
fn write_runs(context: &Context, request: &Request, folder: &Path) -> Result<Vec<Entry>> {
    let suite_page = format!("../../{PAGE_NAME}");
    let mut written = HashSet::new();
    let mut entries = Vec::new();
    for (position, name) in request.runs.iter().enumerate() {
        context.progress_at(position + 1, request.runs.len(), "writing reports");
        let run = open(context, name, request.all_projects)?;
        let run_folder = format!("runs/{}", files::slug(run.id()));
        if !written.insert(run_folder.clone()) {
            continue;
        }
        let summary = run::write(context, &run, &folder.join(&run_folder), Some(&suite_page))?;
        entries.push(Entry {
            folder: run_folder,
            summary,
        });
    }
    Ok(entries)
}
