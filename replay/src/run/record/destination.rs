//! Writes a recorded Flow without overwriting a file or losing the recording.

use std::fs;
use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{BrowserOptions, Error, FailureCode, IoContext, Platform, Result};

use super::steps::Recording;
use super::{RecordRequest, RecordedFlow};
use crate::run::session::Destination;
use crate::script::FlowHeader;

/// Refuses a file that could not be saved, before a person spends any time on recording.
pub(super) fn check(request: &RecordRequest) -> Result<()> {
    let out = &request.out;
    let extension = out.extension().unwrap_or_default();
    if (extension != "yml" && extension != "yaml") || out.is_dir() {
        let message = format!("--out must name a YAML file: {}", out.display());
        return Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint("name one such as .retap/flows/checkout.yml"));
    }
    if out.exists() && !request.replace {
        let message = format!("there is already a file at {}", out.display());
        return Err(Error::input(FailureCode::FlowExists, message)
            .hint("choose another name, or overwrite it with --replace"));
    }
    // Missing folders are made only when there is something to save.
    let mut folders = out.ancestors().skip(1);
    let folder = folders.find(|folder| fs::exists(folder).unwrap_or(true));
    let folder = folder.unwrap_or(Path::new("."));
    tempfile::tempfile_in(folder).while_trying("write in", folder)?;
    Ok(())
}

pub(super) fn save(
    context: &Context,
    request: RecordRequest,
    recording: Recording,
) -> Result<RecordedFlow> {
    let mut warnings = recording.warnings;
    if recording.steps.is_empty() {
        return Ok(RecordedFlow {
            saved: None,
            warnings,
        });
    }
    let stem = request.out.file_stem().unwrap_or_default();
    let name = stem.to_string_lossy().into_owned();
    let mut out = request.out;
    if out.exists() && !request.replace {
        warnings.push(format!(
            "{} appeared during the recording, so the Flow was saved beside it",
            out.display()
        ));
        out = unused_path(&out, &name);
    }
    let header = FlowHeader {
        name: name.clone(),
        platform: Platform::Web,
        target: recording.url,
        browser: BrowserOptions::default(),
        email: None,
        comment: None,
    };
    let destination = Destination {
        name,
        out: Some(out),
        replace: request.replace,
    };
    let saved = destination.write(context, "flows", &header, &recording.steps)?;
    Ok(RecordedFlow {
        saved: Some(saved),
        warnings,
    })
}

fn unused_path(taken: &Path, name: &str) -> PathBuf {
    let mut number = 2;
    loop {
        let path = taken.with_file_name(format!("{name}-{number}.yml"));
        if !path.exists() {
            return path;
        }
        number += 1;
    }
}
