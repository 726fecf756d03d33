//! From a run's folder to a bundle.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, ScopedJoinHandle};

use super::{BLOBS, Unsealed};
use crate::bundle::BundleWriter;
use crate::event::{SurfaceId, Video};
use crate::log::chain::{self, Logged};
use crate::log::database::HANDOVER_TIMEOUT;
use crate::run::{self, Run};
use crate::support::{Hash, IoContext, Result};

const DRAFT: &str = "sealing";

/// Replaces the folder by a sealed file, once that verifies. `end` ends the log, which `view` holds the start of.
/// It mostly waits for the video helper, so the blobs are packed meanwhile.
pub(crate) fn seal(
    folder: &Path,
    view: Run,
    end: impl FnOnce() -> Result<Unsealed>,
) -> Result<Run> {
    fs::remove_file(folder.join(DRAFT)).ok();
    // It is removed on failure, so that it does not keep a disk full.
    let permissions = fs::Permissions::from_mode(0o666);
    let draft = tempfile::Builder::new()
        .prefix(DRAFT)
        .rand_bytes(0)
        .permissions(permissions)
        .tempfile_in(folder);
    let draft = match draft.while_trying("write in", folder) {
        Ok(draft) => draft,
        Err(error) => return end().and(Err(error)),
    };
    let mut packer = Packer::new(folder, draft.as_file());
    let (store, packed) = thread::scope(|scope| {
        let packing = scope.spawn(|| packer.add_blobs(view.events()));
        (end(), joined(packing))
    });
    let store = store?;
    packed?;
    let mut events = view.into_events();
    let latest = store.events_since(events.len() as u64)?;
    events.reserve_exact(latest.len());
    events.extend(latest);
    let run = Run::loose(events, folder.join(BLOBS))?;
    packer.finish(&run, &store.contents())?;

    let sealed = folder.with_extension("retap");
    // As a reader's does, this lock keeps the run from being pruned while its maker still uses it.
    let reader = draft
        .reopen()
        .inspect(|file| drop(file.lock_shared()))
        .while_trying("read", draft.path())?;
    let run = thread::scope(|scope| {
        let syncing = scope.spawn(|| draft.as_file().sync_all());
        let run = run.bundled_in(reader);
        joined(syncing).while_trying("write", &sealed).and(run)
    })?;
    draft.persist(&sealed).while_trying("write", &sealed)?;
    File::open(folder.join(".."))
        .and_then(|runs| runs.sync_all())
        .while_trying("write", &sealed)?;
    store.discard()?;
    Ok(run.moved_to(sealed))
}

fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The events recorded up to some moment, and the folder that holds their blobs and videos.
pub(crate) struct Contents {
    pub(super) folder: PathBuf,
    pub(super) log: sled::Db,
    pub(super) length: u64,
    pub(super) log_bytes: u64,
}

impl Contents {
    pub fn view(&self) -> Result<Run> {
        // With room for the few events that end a run.
        let mut events = Vec::with_capacity(self.length as usize + 8);
        for record in self.records() {
            events.push(chain::logged(
                &record.while_trying("read the log", &self.folder)?,
            )?);
        }
        Run::loose(events, self.folder.join(BLOBS))
    }

    /// A bundle in a temporary file with no name.
    pub fn copy(&self) -> Result<File> {
        let file = tempfile::tempfile().while_trying("write in", &std::env::temp_dir())?;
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

    fn add_blobs(&mut self, events: &[Logged]) -> Result<()> {
        let blobs = self.folder.join(BLOBS);
        for hash in events
            .iter()
            .flat_map(|event| event.kind.blobs())
            .filter(|&hash| self.packed.insert(hash))
        {
            self.writer
                .blob(hash, &run::loose_blob(&blobs, hash)?)
                .while_trying("seal", self.folder)?;
        }
        Ok(())
    }

    fn finish(mut self, run: &Run, contents: &Contents) -> Result<()> {
        self.add_blobs(run.events())?;
        for (surface, video) in videos(self.folder) {
            if run
                .ended()
                .is_none_or(|ended| ended.videos.iter().any(|named| named.surface == surface))
            {
                self.writer
                    .video(surface, video)
                    .while_trying("seal", self.folder)?;
            }
        }
        self.writer
            .finish(run.manifest(), contents.records(), contents.log_bytes)
            .while_trying("seal", self.folder)
    }
}

fn videos(folder: &Path) -> BTreeMap<SurfaceId, File> {
    let video = |entry: fs::DirEntry| {
        let surface = entry
            .file_name()
            .to_str()?
            .strip_prefix("video-")?
            .strip_suffix(".mp4")?
            .parse()
            .ok()?;
        if super::redaction::revealing_mark(folder, surface).exists() {
            return None;
        }
        Some((surface, File::open(entry.path()).ok()?))
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(video)
        .collect()
}

/// A helper keeps its file locked until it has written the last frame.
pub(super) fn finished_videos(folder: &Path) -> Vec<Video> {
    let finished = |(surface, file): (SurfaceId, File)| {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(file.lock_shared().map(|()| file)));
        let file = receiver.recv_timeout(HANDOVER_TIMEOUT).ok()?.ok()?;
        (file.metadata().ok()?.len() > 0).then_some(Video {
            surface,
            hash: Hash::of_reader(&file).ok()?,
        })
    };
    videos(folder).into_iter().filter_map(finished).collect()
}
