//! A run's folder while it is recording or suspended: a sled log, loose blobs and growing videos.
//!
//! This file reads and appends. `claim` locks the folder, `redaction` rewrites earlier events,
//! `sealing` turns the folder into a bundle, and `recovery` handles a folder without an owner.

mod amendment;
mod claim;
mod recovery;
mod redaction;
mod sealing;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use walkdir::WalkDir;

use crate::bundle::{LENGTH_PREFIX_BYTES, MAX_BLOB_BYTES, MAX_EVENT_BYTES};
use crate::event::{Ended, Ending, Event, EventKind, Provenance, Screen, Signal, SurfaceId};
use crate::log::chain::{self, EventHeader, LoggedEvent, MAX_NESTING};
use crate::log::database::Database;
use crate::run;
use crate::support::{Error, FailureCode, Hash, IoContext, Result, files};
pub(crate) use claim::Claim;
pub(crate) use recovery::{read_unowned, recover};
pub(crate) use sealing::{Snapshot, seal};

const LOG: &str = "log";
const BLOBS: &str = "blobs";

/// How many surfaces, steps and screens a log has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventCounts {
    pub surfaces: usize,
    pub steps: usize,
    pub screens: usize,
}

/// An open run folder that this process owns.
pub(crate) struct Unsealed {
    log: Database,
    pub length: u64,
    pub last_ms: u64,
    pub tally: EventCounts,
    head: Hash,
    /// The size of the log in a bundle.
    log_bytes: u64,
    /// This field is last, so that the folder stays locked until the log is closed.
    claim: Claim,
}

impl Unsealed {
    pub fn open(claim: Claim) -> Result<Self> {
        files::create_private_folder(&claim.folder.join(BLOBS))?;
        Self::with_log_at(&claim.folder.join(LOG), claim)
    }

    fn with_log_at(path: &Path, claim: Claim) -> Result<Self> {
        let mut store = Self {
            log: Database::open(path)?,
            length: 0,
            last_ms: 0,
            tally: EventCounts::default(),
            head: Hash::default(),
            log_bytes: 0,
            claim,
        };
        store.recount()?;
        Ok(store)
    }

    /// Derives the counts and the head from the log.
    fn recount(&mut self) -> Result<()> {
        self.length = 0;
        self.log_bytes = 0;
        self.tally = EventCounts::default();
        for record in self.log.iter().values() {
            self.count(&record.while_trying("read the log", self.folder())?);
        }
        let last = self.last_event()?;
        self.head = last.as_ref().map_or(Hash::default(), |last| last.id);
        self.last_ms = last.as_ref().map_or(0, |last| last.at_ms);
        Ok(())
    }

    fn count(&mut self, record: &[u8]) {
        self.length += 1;
        self.log_bytes += LENGTH_PREFIX_BYTES + record.len() as u64;
        match EventHeader::of(record).map(|header| header.kind) {
            Ok("surface") => self.tally.surfaces += 1,
            Ok("step") => self.tally.steps += 1,
            Ok("screen") => self.tally.screens += 1,
            _ => {}
        }
    }

    pub fn folder(&self) -> &Path {
        &self.claim.folder
    }

    pub fn mark_suspended(&self) -> Result<()> {
        self.claim.mark_suspended()
    }

    /// Appends an event. `redact` is applied to its encoded bytes just before they are hashed.
    ///
    /// An event that exceeds a limit of the bundle format is an error, except that such a signal is
    /// replaced by a [`Signal::Dropped`].
    pub fn append(
        &mut self,
        at_ms: u64,
        surface: Option<SurfaceId>,
        kind: EventKind,
        redact: impl FnOnce(Vec<u8>) -> Vec<u8>,
    ) -> Result<u64> {
        let mut event = Event {
            seq: self.length,
            prev: self.head,
            at_ms: at_ms.max(self.last_ms),
            surface,
            kind,
        };
        let mut bytes = redact(chain::encode(&event)?);
        if let Some(excess) = exceeded_limit(&bytes) {
            if !matches!(event.kind, EventKind::Signal(_)) {
                return Err(limit_error(format!("an event {excess}")));
            }
            event.kind = EventKind::Signal(Signal::Dropped {
                what: format!("a signal that {excess}"),
            });
            bytes = chain::encode(&event)?;
        }
        self.log
            .write(|log| log.insert(event.seq.to_be_bytes(), &*bytes))
            .while_trying("append to the log", self.folder())?;
        self.count(&bytes);
        self.head = Hash::of(&bytes);
        self.last_ms = event.at_ms;
        Ok(event.seq)
    }

    /// Flushes the log, so that its events survive the death of the process.
    pub fn flush(&self) -> Result<()> {
        self.log
            .write(|log| log.flush())
            .while_trying("append to the log", self.folder())
    }

    /// Syncs the whole folder to disk, so that the run survives a power cut.
    pub fn sync(&self) -> Result<()> {
        self.flush()?;
        sync_folder(self.folder()).while_trying("write", self.folder())
    }

    /// Ends the log, unless it has ended. It waits for any video helper that is still writing.
    pub fn end(&mut self, at_ms: u64, outcome: Ending, message: Option<String>) -> Result<()> {
        let last = self.last_event()?;
        let has_ended = last.is_some_and(|last| matches!(last.kind, EventKind::Ended(_)));
        if !has_ended {
            self.remake_videos_that_show_secrets(at_ms)?;
            let videos = sealing::finished_videos(self.folder());
            let ended = Ended {
                outcome,
                message,
                videos,
            };
            self.append(at_ms, None, EventKind::Ended(ended), |bytes| bytes)?;
        }
        self.flush()
    }

    pub fn events_since(&self, seq: u64) -> Result<Vec<LoggedEvent>> {
        self.log
            .range(seq.to_be_bytes()..)
            .values()
            .map(|record| self.decode(record))
            .collect()
    }

    fn last_event(&self) -> Result<Option<LoggedEvent>> {
        let last = self.log.iter().values().next_back();
        last.map(|record| self.decode(record)).transpose()
    }

    pub fn provenance(&self) -> Result<Provenance> {
        if let Some(first) = self.log.iter().values().next()
            && let EventKind::Started(started) = self.decode(first)?.event.kind
        {
            return Ok(started.provenance);
        }
        Err(Error::damaged("event 0 does not start a run"))
    }

    pub fn last_screen(&self) -> Result<Option<Screen>> {
        for record in self.log.iter().values().rev() {
            if let EventKind::Screen(screen) = self.decode(record)?.event.kind {
                return Ok(Some(screen));
            }
        }
        Ok(None)
    }

    fn decode(&self, record: sled::Result<sled::IVec>) -> Result<LoggedEvent> {
        chain::decode_event(&record.while_trying("read the log", self.folder())?)
    }

    pub fn put_blob(&self, bytes: &[u8]) -> Result<Hash> {
        if bytes.len() > MAX_BLOB_BYTES {
            return Err(limit_error(format!(
                "a screen or a body is larger than {} MiB",
                MAX_BLOB_BYTES >> 20
            )));
        }
        let hash = Hash::of(bytes);
        let path = self.folder().join(BLOBS).join(hash.to_string());
        if path.exists() {
            return Ok(hash);
        }
        let temporary = self.folder().join("blob.draft");
        let stored = fs::write(&temporary, bytes).and_then(|()| fs::rename(&temporary, &path));
        if stored.is_err() {
            fs::remove_file(&temporary).ok();
        }
        stored.while_trying("store a blob in", self.folder())?;
        Ok(hash)
    }

    pub fn blob(&self, hash: Hash) -> Result<Vec<u8>> {
        run::read_loose_blob(&self.folder().join(BLOBS), hash)
    }

    pub fn video_path(&self, surface: SurfaceId) -> PathBuf {
        self.folder().join(format!("video-{surface}.mp4"))
    }

    /// Returns a handle to the events recorded so far. It reads nothing yet, so the owner can go on
    /// recording while the snapshot is read.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            folder: self.folder().to_owned(),
            log: self.log.clone(),
            length: self.length,
            log_bytes: self.log_bytes,
        }
    }

    fn discard(self) -> Result<()> {
        drop(self.log);
        self.claim.discard()
    }
}

/// Syncs everything inside a folder, then the folder, then its parent.
fn sync_folder(folder: &Path) -> io::Result<()> {
    for entry in WalkDir::new(folder).contents_first(true) {
        File::open(entry?.path())?.sync_all()?;
    }
    File::open(folder.join(".."))?.sync_all()
}

/// Says which limit of the bundle format the record exceeds, in words that follow "an event".
fn exceeded_limit(record: &[u8]) -> Option<String> {
    if record.len() > MAX_EVENT_BYTES {
        return Some(format!("is larger than {} MiB", MAX_EVENT_BYTES >> 20));
    }
    if chain::decode::<IgnoredAny>(record).is_err() {
        return Some(format!("is nested {MAX_NESTING} deep or more"));
    }
    None
}

fn limit_error(what: String) -> Error {
    Error::input(
        FailureCode::RecordingLimit,
        format!("{what}, which a run cannot hold"),
    )
    .hint("use a smaller input or screen; what was recorded so far is kept")
}
