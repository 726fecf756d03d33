//! Writes the page that links the reports of several runs.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use minijinja::context;
use retap_engine::support::Context;
use retap_store::{Ending, Error, Result, Run, files};
use serde::Serialize;

use super::run::{self, Summary};
use super::{LinkedReport, PAGE_NAME, Report, Request, open};
use crate::support::html::Site;

/// A run whose own report has been written.
#[derive(Serialize)]
pub(crate) struct SuiteEntry {
    /// The folder of that report, inside the suite's.
    folder: String,
    summary: Summary,
}

impl SuiteEntry {
    /// Writes a run's report inside the suite's folder.
    pub fn write(context: &Context, run: &Run, suite_folder: &Path) -> Result<Self> {
        let folder = format!("runs/{}", files::slug(run.id()));
        let suite_page = format!("../../{PAGE_NAME}");
        let summary = run::write(context, run, &suite_folder.join(&folder), Some(&suite_page))?;
        Ok(Self { folder, summary })
    }

    pub fn run_id(&self) -> &str {
        &self.summary.manifest.run_id
    }

    pub fn page(&self, suite_folder: &Path) -> PathBuf {
        suite_folder.join(&self.folder).join(PAGE_NAME)
    }

    fn has_completed(&self) -> bool {
        self.summary.manifest.outcome == Some(Ending::Completed)
    }
}

/// Writes the suite's page, and returns its path. `capture` is the result of that command, if the runs are its.
pub(crate) fn write_page(
    context: &Context,
    folder: &Path,
    entries: &[SuiteEntry],
    capture: Option<&impl Serialize>,
) -> Result<PathBuf> {
    let (completed, troubled): (Vec<&SuiteEntry>, Vec<&SuiteEntry>) =
        entries.iter().partition(|entry| entry.has_completed());
    let summaries = || entries.iter().map(|entry| &entry.summary);
    let findings: usize = summaries().map(|summary| summary.findings).sum();
    let duration_ms = summaries()
        .map(|summary| summary.manifest.duration_ms)
        .fold(0, u64::saturating_add);
    let provenance = leading(entries).map(|entry| &entry.summary.manifest.provenance);
    let project = provenance.map_or(context.project(), |provenance| &provenance.project);
    let created_at = provenance.map_or_else(Timestamp::now, |provenance| provenance.created_at);
    let values = context! {
        project => &project.name,
        created => created_at.strftime("%-d %B %Y").to_string(),
        troubled,
        completed,
        findings,
        duration_ms,
        capture,
    };
    let mut site = Site::create(folder)?;
    site.add_template("report.css", include_str!("page/report.css"))?;
    site.add_template("capture.html", include_str!("page/capture.html"))?;
    site.page(PAGE_NAME, include_str!("page/suite.html"), values)?;
    Ok(folder.join(PAGE_NAME))
}

/// The file that a suite's page would replace in this folder, unless retap wrote it.
pub(crate) fn foreign_page(folder: &Path) -> Option<PathBuf> {
    const HEAD_BYTES: u64 = 4096;
    let page = folder.join(PAGE_NAME);
    if !page.is_file() {
        return None;
    }
    let mut head = Vec::new();
    // A file that cannot be read counts as the user's.
    File::open(&page)
        .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
        .ok();
    let is_own = String::from_utf8_lossy(&head).contains(" · retap report</title>");
    (!is_own).then_some(page)
}

/// The first run that did not complete, or else the last.
fn leading(entries: &[SuiteEntry]) -> Option<&SuiteEntry> {
    let troubled = entries.iter().find(|entry| !entry.has_completed());
    troubled.or(entries.last())
}

pub(super) fn write(context: &Context, request: &Request, folder: &Path) -> Result<Report> {
    let entries = write_runs(context, request, folder)?;
    let Some(named) = leading(&entries) else {
        return Err(Error::internal("a suite's report has no runs"));
    };
    let report = write_page(context, folder, &entries, None::<&()>)?;
    let summaries = || entries.iter().map(|entry| &entry.summary);
    let linked = entries.iter().map(|entry| LinkedReport {
        run_id: entry.run_id().to_owned(),
        report: entry.page(folder),
    });
    Ok(Report {
        report,
        run_id: named.run_id().to_owned(),
        provenance: named.summary.manifest.provenance.clone(),
        steps: summaries().map(|summary| summary.logged_steps).sum(),
        findings: summaries().map(|summary| summary.findings).sum(),
        runs: linked.collect(),
    })
}

/// Writes each run's report. Only one run is open at a time, and one that is named twice is written once.
fn write_runs(context: &Context, request: &Request, folder: &Path) -> Result<Vec<SuiteEntry>> {
    let mut written = HashSet::new();
    let mut entries = Vec::new();
    for (position, name) in request.runs.iter().enumerate() {
        context.progress_at(position + 1, request.runs.len(), "writing reports");
        let run = open(context, name, request.all_projects)?;
        if written.insert(run.id().to_owned()) {
            entries.push(SuiteEntry::write(context, &run, folder)?);
        }
    }
    Ok(entries)
}
