//! A run's folder while it is recording or suspended: a sled log, loose blobs and growing videos.

mod claim;
mod recovery;
mod redaction;
mod sealing;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use crate::bundle::{MAX_BLOB_BYTES, MAX_EVENT_BYTES};
use crate::event::{Ended, Ending, Event, EventKind, Provenance, Screen, Signal, SurfaceId};
use crate::log::chain::{self, Link, Logged, MAX_NESTING};
use crate::log::database::Log;
use crate::run;
use crate::support::{Error, FailureCode, Hash, IoContext, Result, files};
pub(crate) use claim::Claim;
pub(crate) use recovery::{read_unowned, recover};
pub(crate) use sealing::{Contents, seal};

const LOG: &str = "log";
const BLOBS: &str = "blobs";

/// How many of each a log has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub surfaces: usize,
    pub steps: usize,
    pub screens: usize,
}

pub(crate) struct Unsealed {
    log: Log,
    pub length: u64,
    pub last_ms: u64,
    pub tally: Tally,
    head: Hash,
    /// The size of the log in a bundle.
    log_bytes: u64,
    /// Last, so that the folder is owned until the log is closed.
    claim: Claim,
}

impl Unsealed {
    pub fn open(claim: Claim) -> Result<Self> {
        files::create_private_folder(&claim.folder.join(BLOBS))?;
        Self::with_log_at(&claim.folder.join(LOG), claim)
    }

    fn with_log_at(path: &Path, claim: Claim) -> Result<Self> {
        let (log, head, tally) = (Log::open(path)?, Hash::default(), Tally::default());
        let mut store = Self {
            log,
            length: 0,
            last_ms: 0,
            tally,
            head,
            log_bytes: 0,
            claim,
        };
        store.take_stock()?;
        Ok(store)
    }

    fn take_stock(&mut self) -> Result<()> {
        (self.length, self.log_bytes, self.tally) = (0, 0, Tally::default());
        for record in self.log.iter().values() {
            self.count(&record.while_trying("read the log", self.folder())?);
        }
        let last = self.last_event()?;
        (self.head, self.last_ms) = last.map(|last| (last.id, last.at_ms)).unwrap_or_default();
        Ok(())
    }

    fn count(&mut self, record: &[u8]) {
        self.length += 1;
        self.log_bytes += 4 + record.len() as u64;
        match Link::of(record).map(|link| link.kind) {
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

    /// `conceal` is the last to touch the bytes before they are hashed. An event that a reader would refuse is
    /// an error, except that a signal gives way to a note of its loss.
    pub fn append(
        &mut self,
        at_ms: u64,
        surface: Option<SurfaceId>,
        body: EventKind,
        conceal: impl FnOnce(Vec<u8>) -> Vec<u8>,
    ) -> Result<u64> {
        let mut event = Event {
            seq: self.length,
            prev: self.head,
            at_ms: at_ms.max(self.last_ms),
            surface,
            kind: body,
        };
        let mut bytes = conceal(chain::encode(&event)?);
        if let Some(excess) = excess(&bytes) {
            if !matches!(event.kind, EventKind::Signal(_)) {
                return Err(past_limit(format!("an event {excess}")));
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
        (self.head, self.last_ms) = (Hash::of(&bytes), event.at_ms);
        Ok(event.seq)
    }

    /// After this, what was appended survives the death of the process.
    pub fn flush(&self) -> Result<()> {
        self.log
            .write(|log| log.flush())
            .while_trying("append to the log", self.folder())
    }

    /// After this, what was recorded survives a power cut.
    pub fn sync(&self) -> Result<()> {
        fn sync_tree(path: &Path) -> std::io::Result<()> {
            if path.is_dir() {
                fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
            }
            File::open(path)?.sync_all()
        }

        self.flush()?;
        let runs = File::open(self.folder().join(".."));
        sync_tree(self.folder())
            .and_then(|()| runs?.sync_all())
            .while_trying("write", self.folder())
    }

    /// Ends the log, unless it has ended. It waits for any video helper that is still writing.
    pub fn end(&mut self, at_ms: u64, outcome: Ending, message: Option<String>) -> Result<()> {
        if !self
            .last_event()?
            .is_some_and(|last| matches!(last.kind, EventKind::Ended(_)))
        {
            self.remake_revealing_videos(at_ms)?;
            let videos = sealing::finished_videos(self.folder());
            self.append(
                at_ms,
                None,
                EventKind::Ended(Ended {
                    outcome,
                    message,
                    videos,
                }),
                |bytes| bytes,
            )?;
        }
        self.flush()
    }

    pub fn events_since(&self, seq: u64) -> Result<Vec<Logged>> {
        self.log
            .range(seq.to_be_bytes()..)
            .values()
            .map(|record| self.decoded(record))
            .collect()
    }

    fn last_event(&self) -> Result<Option<Logged>> {
        self.log
            .iter()
            .values()
            .next_back()
            .map(|record| self.decoded(record))
            .transpose()
    }

    pub fn provenance(&self) -> Result<Provenance> {
        match self
            .log
            .iter()
            .values()
            .next()
            .map(|record| self.decoded(record))
            .transpose()?
        {
            Some(Logged {
                event:
                    Event {
                        kind: EventKind::Started(started),
                        ..
                    },
                ..
            }) => Ok(started.provenance),
            _ => Err(Error::damaged("event 0 does not start a run")),
        }
    }

    pub fn last_screen(&self) -> Result<Option<Screen>> {
        for record in self.log.iter().values().rev() {
            if let EventKind::Screen(screen) = self.decoded(record)?.event.kind {
                return Ok(Some(screen));
            }
        }
        Ok(None)
    }

    fn decoded(&self, record: sled::Result<sled::IVec>) -> Result<Logged> {
        chain::logged(&record.while_trying("read the log", self.folder())?)
    }

    pub fn put_blob(&self, bytes: &[u8]) -> Result<Hash> {
        if bytes.len() > MAX_BLOB_BYTES {
            return Err(past_limit(format!(
                "a screen or a body is larger than {} MiB",
                MAX_BLOB_BYTES >> 20
            )));
        }
        let hash = Hash::of(bytes);
        let (draft, path) = (
            self.folder().join("blob.draft"),
            self.folder().join(BLOBS).join(hash.to_string()),
        );
        if !path.exists() {
            fs::write(&draft, bytes)
                .and_then(|()| fs::rename(&draft, &path))
                .inspect_err(|_| drop(fs::remove_file(&draft)))
                .while_trying("store a blob in", self.folder())?;
        }
        Ok(hash)
    }

    pub fn blob(&self, hash: Hash) -> Result<Vec<u8>> {
        run::loose_blob(&self.folder().join(BLOBS), hash)
    }

    pub fn video_path(&self, surface: SurfaceId) -> PathBuf {
        self.folder().join(format!("video-{surface}.mp4"))
    }

    /// Reads nothing yet, so that the owner can go on recording while they are.
    pub fn contents(&self) -> Contents {
        let (folder, log) = (self.folder().to_owned(), self.log.clone());
        Contents {
            folder,
            log,
            length: self.length,
            log_bytes: self.log_bytes,
        }
    }

    fn discard(self) -> Result<()> {
        drop(self.log);
        self.claim.discard()
    }
}

/// Completes "an event ..." if it is past a limit of the bundle format.
fn excess(record: &[u8]) -> Option<String> {
    if record.len() > MAX_EVENT_BYTES {
        return Some(format!("is larger than {} MiB", MAX_EVENT_BYTES >> 20));
    }
    chain::decode::<IgnoredAny>(record)
        .err()
        .map(|_| format!("is nested {MAX_NESTING} deep or more"))
}

fn past_limit(what: String) -> Error {
    Error::input(
        FailureCode::RecordingLimit,
        format!("{what}, which a run cannot hold"),
    )
    .hint("use a smaller input or screen; what was recorded so far is kept")
}
