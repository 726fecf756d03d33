//! Appends events, blobs and video frames to a run, and seals it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::event::{
    Ending, EventKind, Platform, Provenance, Purpose, RepositoryApp, Screen, SurfaceId, Tree,
};
use crate::log::chain::{self, LoggedEvent};
use crate::recording::unsealed::{self, EventCounts, Unsealed};
use crate::recording::{portable_paths, sharing};
use crate::run::Run;
use crate::secrets::{Secrets, masks};
use crate::support::{Error, Hash, Result, lock};
use crate::video::{Frame, Track};

/// The most redaction passes that are made while a run is recording. Each one reads the whole run.
const MAX_EARLY_PASSES: usize = 8;

/// What a new run is about.
pub struct RunOptions {
    pub purpose: Purpose,
    pub platform: Platform,
    pub target: String,
    pub name: Option<String>,
    pub managed: Option<RepositoryApp>,
    pub build: String,
    pub secrets: Secrets,
}

/// A handle to a run that is being recorded. It is cheap to clone; the step loop and a driver's
/// background tasks append through clones of it.
///
/// Every event and blob passes through the run's [`Secrets`] before it is hashed.
#[derive(Clone)]
pub struct Recorder(Arc<Shared>);

struct Shared {
    id: String,
    opened: Instant,
    opened_at_ms: u64,
    store: Mutex<Option<Unsealed>>,
    secrets: Mutex<Secrets>,
    redaction: Mutex<RedactionProgress>,
    project_dir: PathBuf,
    /// The value is `None` for a surface whose video could not be started.
    tracks: Mutex<BTreeMap<SurfaceId, Option<Track>>>,
}

/// How far the redaction of earlier events has got.
struct RedactionProgress {
    /// The value of [`Secrets::searched_count`] at the last pass.
    searched: usize,
    /// The length of [`Secrets::first_sent`] at the last pass.
    first_sent: usize,
    passes: usize,
}

impl Recorder {
    pub(crate) fn new(
        id: String,
        store: Unsealed,
        secrets: Secrets,
        opened_at_ms: u64,
        project_dir: &Path,
    ) -> Self {
        let redaction = RedactionProgress {
            searched: secrets.searched_count(),
            first_sent: 0,
            passes: 0,
        };
        let folder = store.folder().to_owned();
        let shared = Arc::new(Shared {
            id,
            opened: Instant::now(),
            opened_at_ms,
            store: Mutex::new(Some(store)),
            secrets: Mutex::new(secrets),
            redaction: Mutex::new(redaction),
            project_dir: project_dir.to_owned(),
            tracks: Mutex::default(),
        });
        let weak = Arc::downgrade(&shared);
        let copy_run = move || {
            let snapshot = lock(&weak.upgrade()?.store).as_ref()?.snapshot();
            snapshot.copy().ok()
        };
        // If the socket cannot be created, the run is still recorded. It only cannot be read until it ends.
        sharing::serve(&folder, copy_run).ok();
        Self(shared)
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The current time on the log's clock.
    pub fn now_ms(&self) -> u64 {
        self.0.opened_at_ms + self.0.opened.elapsed().as_millis() as u64
    }

    pub fn secrets(&self) -> MutexGuard<'_, Secrets> {
        lock(&self.0.secrets)
    }

    /// Appends an event and returns its `seq`. The event is flushed, so it survives the death of
    /// the process. Signals are too frequent for that; they are flushed with the next event of
    /// another kind.
    pub fn append(&self, surface: Option<SurfaceId>, mut kind: EventKind) -> Result<u64> {
        portable_paths::shorten_paths(&mut kind, &self.0.project_dir);
        let is_signal = matches!(kind, EventKind::Signal(_));
        self.with_store(|store| {
            let seq = store.append(self.now_ms(), surface, kind, |bytes| {
                let mut secrets = self.secrets();
                secrets.learn_formats(&bytes);
                secrets.redact_encoded(bytes)
            })?;
            if !is_signal {
                store.flush()?;
            }
            Ok(seq)
        })
    }

    /// Stores bytes that came from the app, without the secrets in them.
    pub fn put_blob(&self, bytes: &[u8]) -> Result<Hash> {
        self.secrets().learn_formats(bytes);
        let redacted = self.secrets().redact_bytes(bytes);
        self.with_store(|store| store.put_blob(&redacted))
    }

    /// Stores an image unchanged. Searching its bytes cannot find a secret, and could corrupt it.
    pub fn put_image(&self, bytes: &[u8]) -> Result<Hash> {
        self.with_store(|store| store.put_blob(bytes))
    }

    /// Stores a tree and returns it as stored, without its secrets.
    pub fn put_tree(&self, surface: SurfaceId, tree: Tree) -> Result<(Hash, Tree)> {
        let (bytes, tree) = self.encode_redacted(tree)?;
        if !masks::places(&tree).is_empty() {
            self.with_store(|store| store.mark_video_as_showing_secret(surface))?;
        }
        let hash = self.with_store(|store| store.put_blob(&bytes))?;
        Ok((hash, tree))
    }

    /// Returns the value as it would read in the log, without its secrets.
    pub fn redact<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        let (_, redacted) = self.encode_redacted(value)?;
        Ok(redacted)
    }

    /// Returns the value's encoding and the value itself, both without secrets.
    fn encode_redacted<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<(Vec<u8>, T)> {
        let bytes = chain::encode(&value)?;
        let mut secrets = self.secrets();
        secrets.learn_formats(&bytes);
        if !secrets.occur_in(&bytes) {
            return Ok((bytes, value));
        }
        let bytes = secrets.redact_encoded(bytes);
        let value = chain::decode(&bytes)
            .map_err(|error| Error::internal(format!("redaction broke a value: {error}")))?;
        Ok((bytes, value))
    }

    /// Redacts the secrets that are known now from what was recorded before they were known.
    /// Returns whether the log changed.
    pub fn redact_earlier(&self) -> Result<bool> {
        self.with_store(|store| {
            let secrets = self.secrets();
            let mut progress = lock(&self.0.redaction);
            if progress.searched == secrets.searched_count() {
                return Ok(false);
            }
            let newly_sent = &secrets.first_sent()[progress.first_sent..];
            let has_changed = store.redact(&secrets, newly_sent)?;
            progress.searched = secrets.searched_count();
            progress.first_sent = secrets.first_sent().len();
            progress.passes += 1;
            Ok(has_changed)
        })
    }

    /// Calls [`Self::redact_earlier`] if the app has sent a new credential, in case the run is
    /// killed before it ends.
    pub fn redact_earlier_if_due(&self) -> Result<()> {
        if self.is_redaction_due() {
            self.redact_earlier()?;
        }
        Ok(())
    }

    pub fn is_redaction_due(&self) -> bool {
        let first_sent = self.secrets().first_sent().len();
        let progress = lock(&self.0.redaction);
        progress.first_sent < first_sent && progress.passes < MAX_EARLY_PASSES
    }

    /// Lets `edit` change each event so far, for a caller that learns only later what an event should have said.
    ///
    /// It reads the whole log. `edit` must not use the recorder.
    pub fn amend(&self, mut edit: impl FnMut(u64, &mut EventKind)) -> Result<()> {
        let edit_portably = |seq, kind: &mut EventKind| {
            edit(seq, kind);
            portable_paths::shorten_paths(kind, &self.0.project_dir);
        };
        self.with_store(|store| store.amend(&self.secrets(), edit_portably))
    }

    /// Adds a frame to a surface's video and returns its time there; `None` if there is no video.
    pub fn frame(&self, surface: SurfaceId, frame: Frame) -> Option<u64> {
        let mut tracks = lock(&self.0.tracks);
        let track = tracks
            .entry(surface)
            .or_insert_with(|| self.start_track(surface));
        track.as_mut()?.push(self.now_ms(), frame)
    }

    fn start_track(&self, surface: SurfaceId) -> Option<Track> {
        let path = self
            .with_store(|store| Ok(store.video_path(surface)))
            .ok()?;
        Track::start(&path)
    }

    /// The `seq` that the next event will have.
    pub fn length(&self) -> u64 {
        lock(&self.0.store).as_ref().map_or(0, |store| store.length)
    }

    /// How many surfaces, steps and screens the log has.
    pub fn counts(&self) -> Result<EventCounts> {
        self.with_store(|store| Ok(store.tally))
    }

    pub fn provenance(&self) -> Result<Provenance> {
        self.with_store(|store| store.provenance())
    }

    pub fn last_screen(&self) -> Result<Option<Screen>> {
        self.with_store(|store| store.last_screen())
    }

    pub fn blob(&self, hash: Hash) -> Result<Vec<u8>> {
        self.with_store(|store| store.blob(hash))
    }

    pub fn tree(&self, hash: Hash) -> Result<Tree> {
        chain::decode(&self.blob(hash)?)
            .map_err(|error| Error::internal(format!("blob {hash} is no tree: {error}")))
    }

    pub fn events_since(&self, seq: u64) -> Result<Vec<LoggedEvent>> {
        self.with_store(|store| store.events_since(seq))
    }

    /// The run so far, without video. This decodes the whole log. Its blobs can be read until the run is sealed.
    pub fn view(&self) -> Result<Run> {
        self.with_store(|store| Ok(store.snapshot()))?.view()
    }

    /// Ends the run and seals it. Blocks while the video is finished and the file is written.
    pub fn seal(&self, outcome: Ending, message: Option<&str>) -> Result<Run> {
        self.seal_viewed(self.view()?, outcome, message)
    }

    /// As [`Self::seal`], for a caller that has a [`Self::view`]. Only the events since then are decoded.
    pub fn seal_viewed(&self, view: Run, outcome: Ending, message: Option<&str>) -> Result<Run> {
        let view = if self.redact_earlier()? {
            self.view()?
        } else {
            view
        };
        let at_ms = self.now_ms();
        let message = message.map(|message| {
            let message = portable_paths::shorten_paths_in_message(message, &self.0.project_dir);
            self.secrets().redact_text(&message).into_owned()
        });
        let folder = self.with_store(|store| Ok(store.folder().to_owned()))?;
        unsealed::seal(&folder, view, || {
            let mut store = self.release(at_ms)?;
            store.end(at_ms, outcome, message)?;
            Ok(store)
        })
    }

    /// Marks the run as one to be reopened, so that nobody seals it when this process ends or dies.
    pub fn make_resumable(&self) -> Result<()> {
        self.with_store(|store| store.mark_suspended())
    }

    /// Writes a resumable run to disk and releases it.
    pub fn suspend(&self) -> Result<()> {
        self.release(self.now_ms())?.sync()
    }

    /// Finishes the videos, stops serving readers and takes the store out of the recorder.
    fn release(&self, at_ms: u64) -> Result<Unsealed> {
        let mut tracks = lock(&self.0.tracks);
        for track in tracks.values_mut().filter_map(Option::take) {
            track.finish(at_ms);
        }
        let store = lock(&self.0.store).take().ok_or_else(closed)?;
        sharing::remove_socket(store.folder());
        Ok(store)
    }

    fn with_store<T>(&self, work: impl FnOnce(&mut Unsealed) -> Result<T>) -> Result<T> {
        work(lock(&self.0.store).as_mut().ok_or_else(closed)?)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(store) = lock(&self.store).as_ref() {
            sharing::remove_socket(store.folder());
        }
    }
}

fn closed() -> Error {
    Error::internal("the run is no longer recording")
}
