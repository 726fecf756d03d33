//! Keeps uploaded files in the log, and writes them out again for a replay.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use retap_store::secrets::Secrets;
use retap_store::{Error, FailureCode, IoContext, Result, Run, Signal, StepSpan, Upload, files};

use super::network::MAX_BODY_BYTES;
use crate::driver::Feed;

/// Logs the files of an upload. A file that cannot be read is left out, and the input then refuses it.
pub(super) fn record(feed: &Feed, paths: &[String]) {
    for path in paths.iter().map(Path::new) {
        let Ok((content, modified_ms)) = read(path) else {
            continue;
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut upload = Upload {
            name: name.into_owned(),
            body: None,
            body_omitted: None,
            modified_ms,
        };
        if content.len() as u64 > MAX_BODY_BYTES {
            let reason = format!("it is larger than {} MiB", MAX_BODY_BYTES >> 20);
            let what = format!(
                "the content of the upload {}, because {reason}",
                upload.name
            );
            feed.signal(Signal::Dropped { what });
            upload.body_omitted = Some(reason);
        } else if !content.is_empty() {
            match feed.recorder.put_blob(&content) {
                Ok(hash) => upload.body = Some(hash),
                Err(error) => upload.body_omitted = Some(error.message),
            }
        }
        feed.signal(Signal::Upload(upload));
    }
}

/// Returns the content of a file and when it was modified. One byte more than is kept is read, to detect a file that is
/// too large.
fn read(path: &Path) -> io::Result<(Vec<u8>, u64)> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let modified = metadata.modified()?.duration_since(UNIX_EPOCH);
    let mut content = Vec::new();
    File::open(path)?
        .take(MAX_BODY_BYTES + 1)
        .read_to_end(&mut content)?;
    Ok((content, modified.unwrap_or_default().as_millis() as u64))
}

/// Writes the `count` files that a step uploaded below `folder`, and returns their paths.
///
/// Returns `None` if the run does not hold them, as a run of format 1 does not.
pub fn restore(
    run: &Run,
    span: &StepSpan<'_>,
    count: usize,
    secrets: &Secrets,
    folder: &Path,
) -> Result<Option<Vec<PathBuf>>> {
    let uploads = span.signals().filter_map(|(event, signal)| match signal {
        Signal::Upload(upload) => Some((event.seq, upload)),
        _ => None,
    });
    let uploads: Vec<_> = uploads.collect();
    // An input that missed its target was logged too, before the one that counts.
    let Some(first) = uploads.len().checked_sub(count) else {
        return Ok(None);
    };
    let mut paths = Vec::new();
    for (seq, upload) in &uploads[first..] {
        // Each file gets a folder of its own, since two may have the same name.
        let own_folder = folder.join(seq.to_string());
        paths.push(write(run, upload, secrets, &own_folder)?);
    }
    Ok(Some(paths))
}

/// Writes one file into `folder` with its recorded name and time, and returns its path.
fn write(run: &Run, upload: &Upload, secrets: &Secrets, folder: &Path) -> Result<PathBuf> {
    if let Some(reason) = &upload.body_omitted {
        let message = format!(
            "the upload {:?} was not recorded, because {reason}",
            upload.name
        );
        return Err(Error::input(FailureCode::UploadNotRecorded, message)
            .hint("record the run with a smaller file"));
    }
    // The name comes from the bundle, and must not lead out of the folder.
    let name = Path::new(&upload.name).file_name();
    let path = folder.join(name.unwrap_or("upload".as_ref()));
    let content = upload.body.map(|hash| run.blob(hash)).transpose()?;
    files::create_private_folder(folder)?;
    let content = match String::from_utf8(content.unwrap_or_default()) {
        Ok(text) => secrets.reveal(&text).into_owned().into_bytes(),
        Err(binary) => binary.into_bytes(),
    };
    files::write_atomically(&path, &content)?;
    if let Some(modified) = UNIX_EPOCH.checked_add(Duration::from_millis(upload.modified_ms)) {
        File::open(&path)
            .and_then(|file| file.set_modified(modified))
            .while_trying("set the time of", &path)?;
    }
    Ok(path)
}
