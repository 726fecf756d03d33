//! Writes a report's folder under a temporary name, and publishes it with one rename.

use std::fs;
use std::path::Path;

use retap_store::{IoContext, Result, Run, files};

use super::canonical;
use super::report::Report;

/// Builds the report of `run`, and publishes its folder in `reports`.
pub(super) fn publish(run: &Run, project: &Path, reports: &Path) -> Result<Report> {
    let (report, mut attachments) = Report::of(run, project, reports)?;
    let artifacts = &report.artifacts;
    attachments.push((artifacts.report.into(), canonical::pretty(&report).into()));
    attachments.push((artifacts.summary.into(), report.summary().into()));

    fs::create_dir_all(reports).while_trying("create the folder", reports)?;
    let draft = tempfile::tempdir_in(reports).while_trying("write in", reports)?;
    let folder = draft.path().join("report");
    for (name, bytes) in attachments {
        files::write_atomically(&folder.join(name), &bytes)?;
    }
    fs::rename(&folder, &artifacts.directory).while_trying("publish", &artifacts.directory)?;
    Ok(report)
}
