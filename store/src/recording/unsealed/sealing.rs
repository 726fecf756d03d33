//! Turns a run's folder into a bundle.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, ScopedJoinHandle};
use std::{env, io, panic};

use tempfile::NamedTempFile;

use super::redaction::secret_marker_path;
use super::{BLOBS, Unsealed};
use crate::bundle::BundleWriter;
use crate::event::{SurfaceId, Video};
use crate::log::chain::{self, LoggedEvent};
use crate::log::database::HANDOVER_TIMEOUT;
use crate::run::{self, Run};
use crate::support::{Hash, IoContext, Result, files};

const DRAFT: &str = "sealing";

/// Writes the run as a bundle, verifies the bundle, and then removes the folder.
///
/// `view` holds the events so far, and `end` appends the last one. `end` mostly waits for the video
/// helper, so the blobs are packed on another thread meanwhile.
pub(crate) fn seal(
    folder: &Path,
    view: Run,
    end: impl FnOnce() -> Result<Unsealed>,
) -> Result<Run> {
    let draft = match create_draft(folder) {
        Ok(draft) => draft,
        Err(error) => {
            // The log is still ended, so that the run keeps its outcome when it is sealed later.
            end()?;
            return Err(error);
        }
    };
    let mut packer = Packer::new(folder, draft.as_file());
    let (store, packed) = thread::scope(|scope| {
        let packing = scope.spawn(|| packer.add_blobs(view.events()));
        (end(), join(packing))
    });
    let store = store?;
    packed?;
    let mut events = view.into_events();
    let latest = store.events_since(events.len() as u64)?;
    events.reserve_exact(latest.len());
    events.extend(latest);
    let run = Run::from_unsealed(events, folder.join(BLOBS))?;
    packer.finish(&run, &store.snapshot())?;

    let run = publish(run, draft, folder)?;
    store.discard()?;
    Ok(run)
}

/// Creates the file that becomes the bundle. It is removed on drop, so that a failed attempt does
/// not keep a disk full.
fn create_draft(folder: &Path) -> Result<NamedTempFile> {
    fs::remove_file(folder.join(DRAFT)).ok();
    tempfile::Builder::new()
        .prefix(DRAFT)
        .rand_bytes(0)
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .while_trying("write in", folder)
}

/// Verifies the draft while it is synced to disk, and then gives it its final name.
fn publish(run: Run, draft: NamedTempFile, folder: &Path) -> Result<Run> {
    let sealed = folder.with_extension("retap");
    let reader = draft.reopen().while_trying("read", draft.path())?;
    // Like any reader's lock, this one keeps the run from being pruned while the caller uses it.
    reader.lock_shared().ok();
    let (verified, synced) = thread::scope(|scope| {
        let syncing = scope.spawn(|| draft.as_file().sync_all());
        (run.bundled_in(reader), join(syncing))
    });
    synced.while_trying("write", &sealed)?;
    let run = verified?;
    draft.persist(&sealed).while_trying("write", &sealed)?;
    File::open(folder.join(".."))
        .and_then(|runs| runs.sync_all())
        .while_trying("write", &sealed)?;
    Ok(run.with_path(sealed))
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// The events recorded up to some moment, and the folder that holds their blobs and videos.
pub(crate) struct Snapshot {
    pub(super) folder: PathBuf,
    pub(super) log: sled::Db,
    pub(super) length: u64,
    pub(super) log_bytes: u64,
}

impl Snapshot {
    pub fn view(&self) -> Result<Run> {
        // The extra capacity is for the few events that end a run.
        let mut events = Vec::with_capacity(self.length as usize + 8);
        for record in self.records() {
            let record = record.while_trying("read the log", &self.folder)?;
            events.push(chain::decode_event(&record)?);
        }
        Run::from_unsealed(events, self.folder.join(BLOBS))
    }

    /// Writes the snapshot as a bundle to an unnamed temporary file.
    pub fn copy(&self) -> Result<File> {
        let file = tempfile::tempfile().while_trying("write in", &env::temp_dir())?;
        Packer::new(&self.folder, &file).finish(&self.view()?, self)?;
        Ok(file)
    }

    fn records(&self) -> impl Iterator<Item = io::Result<sled::IVec>> {
        self.log
            .range(..self.length.to_be_bytes())
            .values()
            .map(|record| record.map_err(io::Error::from))
    }
}

/// Copies a run's blobs, videos and events from its folder into a bundle.
struct Packer<'a> {
    folder: &'a Path,
    writer: BundleWriter<'a>,
    packed: HashSet<Hash>,
}

impl<'a> Packer<'a> {
    fn new(folder: &'a Path, file: &'a File) -> Self {
        Self {
            folder,
            writer: BundleWriter::new(file),
            packed: HashSet::new(),
        }
    }

    fn add_blobs(&mut self, events: &[LoggedEvent]) -> Result<()> {
        let blobs = self.folder.join(BLOBS);
        for hash in events.iter().flat_map(|event| event.kind.blobs()) {
            if self.packed.insert(hash) {
                let bytes = run::read_loose_blob(&blobs, hash)?;
                self.writer
                    .blob(hash, &bytes)
                    .while_trying("seal", self.folder)?;
            }
        }
        Ok(())
    }

    fn finish(mut self, run: &Run, snapshot: &Snapshot) -> Result<()> {
        self.add_blobs(run.events())?;
        for (surface, video) in videos(self.folder) {
            let belongs_to_run = match run.ended() {
                Some(ended) => ended.videos.iter().any(|listed| listed.surface == surface),
                None => true,
            };
            if belongs_to_run {
                self.writer
                    .video(surface, video)
                    .while_trying("seal", self.folder)?;
            }
        }
        self.writer
            .finish(run.manifest(), snapshot.records(), snapshot.log_bytes)
            .while_trying("seal", self.folder)
    }
}

/// Opens the videos in the folder, except those that show a secret.
fn videos(folder: &Path) -> BTreeMap<SurfaceId, File> {
    let mut videos = BTreeMap::new();
    for path in files::children(folder) {
        if let Some(surface) = surface_of_video(&path)
            && !secret_marker_path(folder, surface).exists()
            && let Ok(file) = File::open(&path)
        {
            videos.insert(surface, file);
        }
    }
    videos
}

fn surface_of_video(path: &Path) -> Option<SurfaceId> {
    let name = path.file_name()?.to_str()?;
    let number = name.strip_prefix("video-")?.strip_suffix(".mp4")?;
    number.parse().ok()
}

/// Waits for the folder's videos and hashes them. Empty and unfinished ones are left out.
pub(super) fn finished_videos(folder: &Path) -> Vec<Video> {
    let mut finished = Vec::new();
    for (surface, file) in videos(folder) {
        if let Some(hash) = hash_when_finished(file) {
            finished.push(Video { surface, hash });
        }
    }
    finished
}

/// The helper keeps the file locked until it has written the last frame. Locking has no timeout of
/// its own, so another thread waits for the lock.
fn hash_when_finished(file: File) -> Option<Hash> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(file.lock_shared().map(|()| file)));
    let locked = receiver.recv_timeout(HANDOVER_TIMEOUT).ok()?;
    let file = locked.ok()?;
    if file.metadata().ok()?.len() == 0 {
        return None;
    }
    Hash::of_reader(&file).ok()
}
