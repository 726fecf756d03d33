//! Writes a report's folder beside its place, and publishes it by one rename.

use std::fs;
use std::path::Path;

use retap_store::{IoContext, Result, Run, files};

use super::canonical;
use super::report::Report;

pub fn publish(run: &Run, project: &Path, reports: &Path) -> Result<Report> {
    let (report, mut attachments) = Report::of(run, project, reports)?;
    attachments.push((
        report.artifacts.report.into(),
        canonical::pretty(&report).into(),
    ));
    attachments.push((report.artifacts.summary.into(), report.summary().into()));
    fs::create_dir_all(reports).while_trying("create the folder", reports)?;
    let draft = tempfile::tempdir_in(reports).while_trying("write in", reports)?;
    let folder = draft.path().join("report");
    for (name, bytes) in attachments {
        files::write_atomically(&folder.join(name), &bytes)?;
    }
    fs::rename(&folder, &report.artifacts.directory)
        .while_trying("publish", &report.artifacts.directory)?;
    Ok(report)
}
