//! A run opened for reading.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::bundle::{Archive, BundleWriter, Manifest, Part};
use crate::event::{
    Ended, Ending, EventKind, Finding, Fork, Provenance, Screen, Surface, SurfaceId, Tree, Video,
};
use crate::log::chain::{self, Depth, LoggedEvent};
use crate::log::newer_events;
use crate::log::timeline::Timeline;
use crate::support::{Error, FailureCode, Hash, IoContext, Result, files};
use crate::video::Clip;

/// The events, blobs and videos of one run. Opening it checks the whole hash chain; each blob is
/// checked when it is read.
pub struct Run {
    manifest: Manifest,
    events: Vec<LoggedEvent>,
    blobs: Blobs,
    path: Option<PathBuf>,
}

enum Blobs {
    /// The blobs are entries of a bundle.
    Bundled(Box<Archive>),
    /// The blobs are files in this folder, because the run is not sealed.
    Loose(PathBuf),
}

impl Run {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with_depth(path, Depth::Whole)
    }

    pub(crate) fn open_with_depth(path: &Path, depth: Depth) -> Result<Self> {
        let file = File::open(path).and_then(refuse_folder).map_err(|error| {
            Error::input(
                FailureCode::RunNotFound,
                format!("cannot open the bundle: {error}: {}", path.display()),
            )
            .hint("check the path; `retap runs list` shows the project's runs")
        })?;
        Self::read_at(file, path, depth)
    }

    pub(crate) fn read_at(file: File, path: &Path, depth: Depth) -> Result<Self> {
        let run = Self::read_with_depth(file, depth).map_err(|error| Error {
            message: format!("{}: {}", error.message, path.display()),
            ..error
        })?;
        Ok(run.with_path(path.to_owned()))
    }

    pub(crate) fn with_path(self, path: PathBuf) -> Self {
        Self {
            path: Some(path),
            ..self
        }
    }

    pub(crate) fn read(file: File) -> Result<Self> {
        Self::read_with_depth(file, Depth::Whole)
    }

    fn read_with_depth(file: File, depth: Depth) -> Result<Self> {
        let archive = Archive::open(file)?;
        let manifest = archive.manifest()?;
        let events = archive.events(depth).map_err(|damage| {
            let Ok(records) = archive.records() else {
                return damage;
            };
            newer_events::unreadable_event(records, manifest.head).unwrap_or(damage)
        })?;
        check_manifest(&manifest, &events)?;
        Ok(Self {
            manifest,
            events,
            blobs: Blobs::Bundled(Box::new(archive)),
            path: None,
        })
    }

    /// Checks all of a bundle that was just written from this run, and from then on reads its blobs there.
    /// The same head means the same events, so they are not decoded again.
    pub(crate) fn bundled_in(self, file: File) -> Result<Self> {
        let archive = Archive::open(file)?;
        let head = archive.events(Depth::Ends)?.last().map(|last| last.id);
        if head != Some(self.manifest.head) || archive.manifest()? != self.manifest {
            return Err(Error::damaged(
                "the sealed file does not hold what was written to it",
            ));
        }
        let run = Self {
            blobs: Blobs::Bundled(Box::new(archive)),
            ..self
        };
        run.verify()?;
        Ok(run)
    }

    pub(crate) fn into_events(self) -> Vec<LoggedEvent> {
        self.events
    }

    pub(crate) fn from_unsealed(events: Vec<LoggedEvent>, blobs: PathBuf) -> Result<Self> {
        let manifest =
            Manifest::of(&events).ok_or_else(|| Error::damaged("event 0 does not start a run"))?;
        Ok(Self {
            manifest,
            events,
            blobs: Blobs::Loose(blobs),
            path: None,
        })
    }

    pub fn id(&self) -> &str {
        &self.manifest.run_id
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn provenance(&self) -> &Provenance {
        &self.manifest.provenance
    }

    /// The sealed file, unless the run is still recording or suspended.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The run's events. There is at least one, and they are indexed by `seq` unless the run was
    /// only skimmed.
    pub fn events(&self) -> &[LoggedEvent] {
        &self.events
    }

    pub fn ended(&self) -> Option<&Ended> {
        if let EventKind::Ended(ended) = &self.events.last()?.kind {
            Some(ended)
        } else {
            None
        }
    }

    /// The findings that the run concluded, and the version of the checks that gave them.
    pub fn recorded_findings(&self) -> Option<(u32, &[Finding])> {
        self.events
            .iter()
            .rev()
            .find_map(|event| match &event.kind {
                EventKind::Findings { rules, findings } => Some((*rules, findings.as_slice())),
                _ => None,
            })
    }

    pub fn is_interrupted(&self) -> bool {
        self.manifest.outcome == Some(Ending::Interrupted)
    }

    /// The run's surfaces, in the order of their ids.
    pub fn surfaces(&self) -> impl Iterator<Item = &Surface> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Surface(surface) => Some(surface.as_ref()),
            _ => None,
        })
    }

    /// The run's screens with their events, in the order of their indexes.
    pub fn screens(&self) -> impl Iterator<Item = (&LoggedEvent, &Screen)> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Screen(screen) => Some((event, screen)),
            _ => None,
        })
    }

    /// The run's fault and findings, if it is a fork that `chaos` kept.
    pub fn fork(&self) -> Option<&Fork> {
        self.events
            .iter()
            .rev()
            .find_map(|event| match &event.kind {
                EventKind::Fork(fork) => Some(fork.as_ref()),
                _ => None,
            })
    }

    pub fn timeline(&self) -> Timeline<'_> {
        Timeline::of(&self.events)
    }

    pub fn blob(&self, hash: Hash) -> Result<Vec<u8>> {
        if self.manifest.withheld.contains(&hash) {
            return Err(Error::input(
                FailureCode::BodyWithheld,
                "the bundle was exported without its network bodies",
            )
            .hint("ask for an export made without --no-network"));
        }
        match &self.blobs {
            Blobs::Bundled(archive) => check_hash(hash, archive.blob(hash)?),
            Blobs::Loose(folder) => read_loose_blob(folder, hash),
        }
    }

    pub fn tree(&self, hash: Hash) -> Result<Tree> {
        chain::decode(&self.blob(hash)?)
            .map_err(|error| Error::damaged(format!("blob {hash} is no tree: {error}")))
    }

    /// The tree of the observation with that `seq`.
    pub fn observed(&self, seq: u64) -> Result<Tree> {
        match self.events.get(seq as usize).map(|event| &event.kind) {
            Some(EventKind::Observation { tree }) => self.tree(*tree),
            _ => Err(Error::damaged(format!(
                "event {seq} is named as an observation but is none"
            ))),
        }
    }

    pub fn video(&self, surface: SurfaceId) -> Result<Option<Clip>> {
        let Blobs::Bundled(archive) = &self.blobs else {
            return Ok(None);
        };
        archive.video(surface)
    }

    /// Reads every blob and video, and names the first that is damaged, missing or not part of the run.
    pub fn verify(&self) -> Result<()> {
        let withheld: BTreeSet<Hash> = self.manifest.withheld.iter().copied().collect();
        if !withheld.is_empty() && !withheld.is_subset(&self.network_bodies()) {
            return Err(Error::damaged(
                "the manifest is damaged: it withholds more than network bodies",
            ));
        }
        let mut expected = BTreeSet::new();
        for event in &self.events {
            for hash in event.kind.blobs() {
                if withheld.contains(&hash) || !expected.insert(Part::Blob(hash)) {
                    continue;
                }
                if let Err(error) = self.blob(hash) {
                    return Err(Error::damaged(format!(
                        "{error} (named by event {})",
                        event.seq
                    )));
                }
            }
        }
        for video in self.listed_videos() {
            self.verify_video(video)?;
            expected.insert(Part::Video(video.surface));
        }
        let Blobs::Bundled(archive) = &self.blobs else {
            return Ok(());
        };
        let unexpected = archive
            .attachments()
            .filter(|part| !expected.contains(part));
        match unexpected.min() {
            Some(name) => Err(Error::damaged(format!(
                "the bundle holds {name}, which no event names"
            ))),
            None => Ok(()),
        }
    }

    fn verify_video(&self, video: &Video) -> Result<()> {
        let what = format!("the video of surface {}", video.surface);
        let Some(clip) = self.video(video.surface)? else {
            return Err(Error::damaged(format!("{what} is missing")));
        };
        if Hash::of_reader(clip.reader()).ok() != Some(video.hash) {
            return Err(Error::damaged(format!(
                "{what} is damaged: its content has another hash"
            )));
        }
        Ok(())
    }

    /// The videos that the run's last event lists.
    fn listed_videos(&self) -> &[Video] {
        match self.ended() {
            Some(ended) => &ended.videos,
            None => &[],
        }
    }

    /// Writes the run as a bundle, withholding the network bodies if asked to. The head stays the same.
    pub fn export(&self, destination: &Path, withhold_network: bool) -> Result<Manifest> {
        let Blobs::Bundled(archive) = &self.blobs else {
            return Err(Error::internal("a view cannot be exported"));
        };
        let mut withheld: BTreeSet<Hash> = self.manifest.withheld.iter().copied().collect();
        if withhold_network {
            withheld.extend(self.network_bodies());
        }
        let manifest = Manifest {
            withheld: withheld.iter().copied().collect(),
            ..self.manifest.clone()
        };
        files::write_atomically_with(destination, |file| {
            let mut writer = BundleWriter::new(file);
            let blobs: BTreeSet<Hash> = self
                .events
                .iter()
                .flat_map(|event| event.kind.blobs())
                .collect();
            for &hash in blobs.difference(&withheld) {
                writer
                    .blob(hash, &self.blob(hash)?)
                    .while_trying("write", destination)?;
            }
            for video in self.listed_videos() {
                if let Some(clip) = self.video(video.surface)? {
                    writer
                        .video(video.surface, clip.reader())
                        .while_trying("write", destination)?;
                }
            }
            let records = archive
                .records()?
                .map(|record| record.map_err(io::Error::other));
            writer
                .finish(&manifest, records, archive.log_bytes()?)
                .while_trying("write", destination)
        })?;
        Ok(manifest)
    }

    /// The blobs that are network bodies and nothing else.
    fn network_bodies(&self) -> BTreeSet<Hash> {
        let mut bodies = BTreeSet::new();
        let mut others = BTreeSet::new();
        for event in &self.events {
            if let Some(body) = event.kind.network_body() {
                bodies.insert(body);
            } else {
                others.extend(event.kind.blobs());
            }
        }
        bodies.difference(&others).copied().collect()
    }
}

pub(crate) fn read_loose_blob(folder: &Path, hash: Hash) -> Result<Vec<u8>> {
    match fs::read(folder.join(hash.to_string())) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(Error::damaged(format!("blob {hash} is missing")))
        }
        read => check_hash(hash, read.while_trying("read a blob in", folder)?),
    }
}

fn check_hash(hash: Hash, bytes: Vec<u8>) -> Result<Vec<u8>> {
    if Hash::of(&bytes) != hash {
        return Err(Error::damaged(format!(
            "blob {hash} is damaged: its content has another hash"
        )));
    }
    Ok(bytes)
}

/// Checks that a bundle's manifest says what its events do.
fn check_manifest(manifest: &Manifest, events: &[LoggedEvent]) -> Result<()> {
    let length = events.last().map_or(0, |last| last.seq as usize + 1);
    if length < manifest.events {
        return Err(Error::damaged(format!(
            "event {length} is missing: the log ends before it"
        )));
    }
    let Some(mut derived) = Manifest::of(events) else {
        return Err(Error::damaged("event 0 does not start a run"));
    };
    if derived.head != manifest.head {
        let last = length - 1;
        return Err(Error::damaged(format!(
            "event {last} is damaged: its hash is not the manifest's head"
        )));
    }
    derived.withheld = manifest.withheld.clone();
    if derived != *manifest {
        return Err(Error::damaged(
            "the manifest is damaged: it disagrees with the events",
        ));
    }
    Ok(())
}

fn refuse_folder(file: File) -> io::Result<File> {
    if file.metadata()?.is_dir() {
        Err(io::ErrorKind::IsADirectory.into())
    } else {
        Ok(file)
    }
}
