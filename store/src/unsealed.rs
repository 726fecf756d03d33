//! A run's folder while it is recording or suspended: a sled log, loose blobs and growing videos.
//!
//! Whoever holds the lock on the folder owns the run. The lock dies with its process, so a folder
//! that can be locked, and is not marked as suspended, is a run that was interrupted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::bundle::BundleWriter;
use crate::chain::Depth;
use crate::{Body, Ended, Ending, Error, Event, Hash, IoContext, Logged, Result, Run, SurfaceId, Video};
use crate::{chain, files, sharing};

const SUSPENDED: &str = "suspended";
/// How long a sealer waits for a video helper that outlived its owner to write its last frames.
const HELPER_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Unsealed {
    pub folder: PathBuf,
    log: sled::Db,
    pub length: u64,
    head: Hash,
    pub last_ms: u64,
    _lock: File,
}

impl Unsealed {
    /// Takes ownership of the folder; `None` if another process has it, or it has just been sealed.
    pub fn claim(folder: &Path) -> Result<Option<Self>> {
        let Some(lock) = File::open(folder).ok().filter(|lock| lock.try_lock().is_ok() && folder.exists()) else {
            return Ok(None);
        };
        files::create_private_folder(&folder.join("blobs"))?;
        let log = open_log(folder)?;
        let (mut length, mut head, mut last_ms) = (0, Hash::default(), 0);
        if let Some((_, bytes)) = log.last().while_trying("read the log", folder)? {
            let last: Event =
                chain::decode(&bytes).map_err(|error| Error::damaged(format!("the log is damaged: {error}")))?;
            (length, head, last_ms) = (last.seq + 1, Hash::of(&bytes), last.at_ms);
        }
        Ok(Some(Self { folder: folder.to_owned(), log, length, head, last_ms, _lock: lock }))
    }

    pub fn is_suspended(folder: &Path) -> bool {
        folder.join(SUSPENDED).exists()
    }

    pub fn mark_suspended(&self) -> Result<()> {
        fs::write(self.folder.join(SUSPENDED), "").while_trying("write in", &self.folder)
    }

    /// `conceal` is the last to touch the bytes before they are hashed.
    pub fn append(
        &mut self,
        at_ms: u64,
        surface: Option<SurfaceId>,
        body: Body,
        conceal: impl FnOnce(Vec<u8>) -> Vec<u8>,
    ) -> Result<u64> {
        let (seq, at_ms) = (self.length, at_ms.max(self.last_ms));
        let bytes = conceal(chain::encode(&Event { seq, prev: self.head, at_ms, surface, body })?);
        let id = Hash::of(&bytes);
        self.log.insert(seq.to_be_bytes(), bytes).while_trying("append to the log", &self.folder)?;
        (self.length, self.head, self.last_ms) = (seq + 1, id, at_ms);
        Ok(seq)
    }

    /// After this, what was appended survives the death of the process.
    pub fn flush(&self) -> Result<()> {
        self.log.flush().map(drop).while_trying("append to the log", &self.folder)
    }

    pub fn events_since(&self, seq: u64) -> Result<Vec<Logged>> {
        let decode = |entry: sled::Result<(sled::IVec, sled::IVec)>| {
            let (_, bytes) = entry.while_trying("read the log", &self.folder)?;
            let event =
                chain::decode(&bytes).map_err(|error| Error::damaged(format!("the log is damaged: {error}")))?;
            Ok(Logged { id: Hash::of(&bytes), event })
        };
        self.log.range(seq.to_be_bytes()..).map(decode).collect()
    }

    pub fn view(&self) -> Result<Run> {
        Run::loose(self.events_since(0)?, self.folder.join("blobs"))
    }

    pub fn put_blob(&self, bytes: &[u8]) -> Result<Hash> {
        let hash = Hash::of(bytes);
        let (draft, path) = (self.folder.join("blob.draft"), self.folder.join("blobs").join(hash.to_string()));
        if !path.exists() {
            fs::write(&draft, bytes)
                .and_then(|()| fs::rename(&draft, &path))
                .while_trying("store a blob in", &self.folder)?;
        }
        Ok(hash)
    }

    pub fn video_path(&self, surface: SurfaceId) -> PathBuf {
        self.folder.join(format!("video-{surface}.mp4"))
    }

    /// Quick, so that the owner can go on recording while they are written out.
    pub fn contents(&self) -> Result<Contents> {
        let records = self.log.iter().values().collect::<Result<_, _>>().while_trying("read the log", &self.folder)?;
        Ok(Contents { folder: self.folder.clone(), records })
    }

    /// Ends the log, unless it has ended, and replaces the folder by a sealed file once that verifies.
    pub fn seal(mut self, at_ms: u64, outcome: Ending, message: Option<String>) -> Result<Run> {
        let last = self.events_since(self.length.saturating_sub(1))?;
        if !last.iter().any(|event| matches!(event.body, Body::Ended(_))) {
            let videos = videos(&self.folder).into_iter().filter_map(finished_video).collect();
            self.append(at_ms, None, Body::Ended(Ended { outcome, message, videos }), |bytes| bytes)?;
            self.flush()?;
        }
        let (draft, sealed) = (self.folder.join("sealing"), self.folder.with_extension("retap"));
        let file = File::create(&draft).while_trying("write", &draft)?;
        self.contents()?.write_bundle(&file)?;
        file.sync_all().while_trying("write", &draft)?;
        let run = Run::open(&draft)?;
        run.verify()?;
        fs::rename(&draft, &sealed).while_trying("write", &sealed)?;
        File::open(self.folder.join("..")).and_then(|runs| runs.sync_all()).while_trying("write", &sealed)?;
        self.discard()?;
        Ok(run.moved_to(sealed))
    }

    pub fn discard(self) -> Result<()> {
        sharing::remove_socket(&self.folder);
        drop(self.log);
        fs::remove_dir_all(&self.folder).while_trying("remove", &self.folder)
    }
}

/// sled has a lock of its own, which the last owner's threads, or its death, may release after the folder's.
fn open_log(folder: &Path) -> Result<sled::Db> {
    let config = sled::Config::new().path(folder.join("log")).cache_capacity(2 << 20).flush_every_ms(None);
    let deadline = Instant::now() + HELPER_PATIENCE;
    loop {
        match config.open() {
            Err(error) if error.to_string().contains("could not acquire lock") && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(5));
            }
            opened => return opened.while_trying("open the log", folder),
        }
    }
}

/// The events recorded up to some moment, and the folder that holds their blobs and videos.
pub(crate) struct Contents {
    folder: PathBuf,
    records: Vec<sled::IVec>,
}

impl Contents {
    /// A bundle in a file with no name.
    pub fn copy(&self) -> Result<File> {
        let file = tempfile::tempfile_in(&self.folder).while_trying("write in", &self.folder)?;
        self.write_bundle(&file)?;
        Ok(file)
    }

    fn write_bundle(&self, file: &File) -> Result<()> {
        let view = Run::loose(chain::follow(self.records.iter().map(Ok), Depth::Whole)?, self.folder.join("blobs"))?;
        let mut writer =
            BundleWriter::new(file, view.manifest(), self.records.iter().map(Ok)).while_trying("seal", &self.folder)?;
        for hash in view.events().iter().flat_map(|event| event.body.blobs()).collect::<BTreeSet<_>>() {
            writer.blob(hash, &view.blob(hash)?).while_trying("seal", &self.folder)?;
        }
        for (surface, video) in videos(&self.folder) {
            if view.ended().is_none_or(|ended| ended.videos.iter().any(|named| named.surface == surface)) {
                writer.video(surface, video).while_trying("seal", &self.folder)?;
            }
        }
        writer.finish().while_trying("seal", &self.folder)
    }
}

fn videos(folder: &Path) -> BTreeMap<SurfaceId, File> {
    let video = |entry: fs::DirEntry| {
        let surface = entry.file_name().to_str()?.strip_prefix("video-")?.strip_suffix(".mp4")?.parse().ok()?;
        Some((surface, File::open(entry.path()).ok()?))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(video).collect()
}

/// A helper keeps its file locked until it has written the last frame.
fn finished_video((surface, file): (SurfaceId, File)) -> Option<Video> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(file.lock_shared().map(|()| file)));
    let file = receiver.recv_timeout(HELPER_PATIENCE).ok()?.ok()?;
    (file.metadata().ok()?.len() > 0).then_some(Video { surface, hash: Hash::of_reader(&file).ok()? })
}
