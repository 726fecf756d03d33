//! Logs each download, and moves its content from a scratch folder into the log.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use retap_store::{DownloadedFile, Hash, Signal};

use super::browser_context::{BrowserContext, State};
use super::commands::{CancelDownload, SetDownloadBehavior};
use super::protocol::{DownloadBegins, DownloadProgress};
use crate::driver::Feed;

/// A download's URL may be a `data:` URL that holds the whole file.
const MAX_URL_CHARACTERS: usize = 2000;
const MAX_BYTES: f64 = 50e6;

/// What becomes of a context's downloads.
pub(super) enum DownloadPolicy {
    Deny,
    /// The browser's files are on another machine, so a download is denied and counts as finished.
    NameOnly,
    Keep {
        folder: PathBuf,
        context_id: String,
    },
}

impl DownloadPolicy {
    pub fn command(&self, context_id: &str) -> SetDownloadBehavior {
        let download_path = match self {
            Self::Keep { folder, .. } => Some(folder.clone()),
            Self::Deny | Self::NameOnly => None,
        };
        SetDownloadBehavior {
            // The browser then names a file by its id, so a page has no say in the path.
            behavior: if download_path.is_some() {
                "allowAndName"
            } else {
                "deny"
            },
            download_path,
            events_enabled: true,
            browser_context_id: context_id.to_owned(),
        }
    }
}

/// A download that is being saved.
pub(super) struct OpenDownload {
    name: String,
}

impl BrowserContext {
    pub fn download_began(&self, state: &mut State, download: DownloadBegins) {
        // Every context gets this event, and the frame may belong to another.
        let Some(frame) = state.frames.get_mut(&download.frame_id) else {
            return;
        };
        frame.announced_until = None;
        let name = download.suggested_filename;
        self.feed.signal(Signal::Download {
            url: self.logged_url(&download.url),
            name: name.clone(),
        });
        match self.setup.downloads {
            DownloadPolicy::Deny => {}
            DownloadPolicy::NameOnly => {
                log_end(&self.feed, name, Err("the browser is a remote one".into()))
            }
            DownloadPolicy::Keep { .. } => {
                state.downloads.insert(download.guid, OpenDownload { name });
            }
        }
        self.close_if_unused(state, &download.frame_id);
    }

    /// The content of a `data:` URL is left out, since only a body can be withheld from an export.
    fn logged_url(&self, url: &str) -> String {
        let mut url = url;
        if url.starts_with("data:") {
            url = url.split_inclusive(',').next().unwrap_or(url);
        }
        let scrubbed = self.feed.recorder.secrets().scrub_url(url);
        scrubbed.chars().take(MAX_URL_CHARACTERS).collect()
    }

    pub fn download_progressed(self: &Arc<Self>, state: &mut State, progress: DownloadProgress) {
        let DownloadPolicy::Keep { folder, context_id } = &self.setup.downloads else {
            return;
        };
        let is_too_large = progress.received_bytes.max(progress.total_bytes) > MAX_BYTES;
        if progress.state == "inProgress" && !is_too_large {
            return;
        }
        let Some(OpenDownload { name }) = state.downloads.remove(&progress.guid) else {
            return;
        };
        let path = folder.join(&progress.guid);
        if is_too_large {
            let cancel = CancelDownload {
                guid: progress.guid,
                browser_context_id: context_id.clone(),
            };
            let cancelled = self.connection.send(None, cancel);
            tokio::spawn(async move {
                // The download may have finished first, and its file is then still there.
                cancelled.await.ok();
                fs::remove_file(path).ok();
            });
            log_end(&self.feed, name, Err("it is larger than 50 MB".into()));
        } else if progress.state == "completed" {
            self.keep_download(state, name, path);
        } else {
            let file = DownloadedFile {
                name,
                failed: true,
                ..DownloadedFile::default()
            };
            self.feed.signal(Signal::DownloadEnded(file));
        }
    }

    fn keep_download(self: &Arc<Self>, state: &mut State, name: String, path: PathBuf) {
        state.pending_bodies += 1;
        let context = Arc::clone(self);
        tokio::task::spawn_blocking(move || {
            let body = store(&context.feed, &path);
            fs::remove_file(&path).ok();
            log_end(&context.feed, name, body);
            context.state().pending_bodies -= 1;
            context.state_changed.notify_waiters();
        });
    }
}

/// Stores a file without its secrets, unless it is empty. The error says why it cannot.
fn store(feed: &Feed, path: &Path) -> Result<Option<Hash>, String> {
    let content = fs::read(path).map_err(|error| format!("its file cannot be read: {error}"))?;
    if content.is_empty() {
        return Ok(None);
    }
    let scrubbed = feed.recorder.secrets().scrub_body("", &content, false);
    let hash = feed
        .recorder
        .put_blob(&scrubbed)
        .map_err(|error| error.message)?;
    Ok(Some(hash))
}

fn log_end(feed: &Feed, name: String, body: Result<Option<Hash>, String>) {
    let mut file = DownloadedFile {
        name,
        ..DownloadedFile::default()
    };
    match body {
        Ok(body) => file.body = body,
        Err(reason) => file.body_omitted = Some(reason),
    }
    feed.signal(Signal::DownloadEnded(file));
}
