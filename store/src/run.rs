//! A run opened for reading.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::bundle::{Archive, BundleWriter, Manifest, Part};
use crate::event::{
    Ended, Ending, EventKind, Finding, Provenance, Screen, Surface, SurfaceId, Tree,
};
use crate::log::chain::{self, Depth, Logged};
use crate::log::timeline::Timeline;
use crate::support::{Error, FailureCode, Hash, IoContext, Result, files};
use crate::video::Clip;

/// Opening checks the whole chain; each blob is checked when it is read.
pub struct Run {
    manifest: Manifest,
    events: Vec<Logged>,
    blobs: Blobs,
    path: Option<PathBuf>,
}

enum Blobs {
    Bundled(Box<Archive>),
    Loose(PathBuf),
}

impl Run {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_to(path, Depth::Whole)
    }

    pub(crate) fn open_to(path: &Path, depth: Depth) -> Result<Self> {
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
        let run = Self::read_to(file, depth).map_err(|error| Error {
            message: format!("{}: {}", error.message, path.display()),
            ..error
        })?;
        Ok(run.moved_to(path.to_owned()))
    }

    pub(crate) fn moved_to(self, path: PathBuf) -> Self {
        Self {
            path: Some(path),
            ..self
        }
    }

    pub(crate) fn read(file: File) -> Result<Self> {
        Self::read_to(file, Depth::Whole)
    }

    fn read_to(file: File, depth: Depth) -> Result<Self> {
        let archive = Archive::open(file)?;
        let manifest = archive.manifest()?;
        let events = archive.events(depth).map_err(|damage| {
            let records = archive.records().ok();
            let newer = records.and_then(|records| {
                crate::log::newer_events::unreadable_event(records, manifest.head)
            });
            newer.unwrap_or(damage)
        })?;
        let length = events.last().map_or(0, |last| last.seq as usize + 1);
        if length < manifest.events {
            return Err(Error::damaged(format!(
                "event {length} is missing: the log ends before it"
            )));
        }
        let derived =
            Manifest::of(&events).ok_or_else(|| Error::damaged("event 0 does not start a run"))?;
        if derived.head != manifest.head {
            let last = length - 1;
            return Err(Error::damaged(format!(
                "event {last} is damaged: its hash is not the manifest's head"
            )));
        }
        if (Manifest {
            withheld: manifest.withheld.clone(),
            ..derived
        }) != manifest
        {
            return Err(Error::damaged(
                "the manifest is damaged: it disagrees with the events",
            ));
        }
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
        run.verify().map(|()| run)
    }

    pub(crate) fn into_events(self) -> Vec<Logged> {
        self.events
    }

    pub(crate) fn loose(events: Vec<Logged>, blobs: PathBuf) -> Result<Self> {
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

    /// Never empty, and indexed by `seq` unless the run was only skimmed.
    pub fn events(&self) -> &[Logged] {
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
    pub fn concluded(&self) -> Option<(u32, &[Finding])> {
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

    /// In the order of their ids.
    pub fn surfaces(&self) -> impl Iterator<Item = &Surface> {
        self.events.iter().filter_map(|event| {
            if let EventKind::Surface(it) = &event.kind {
                Some(&**it)
            } else {
                None
            }
        })
    }

    /// In the order of their indexes.
    pub fn screens(&self) -> impl Iterator<Item = (&Logged, &Screen)> {
        self.events.iter().filter_map(|event| {
            if let EventKind::Screen(it) = &event.kind {
                Some((event, it))
            } else {
                None
            }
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
            Blobs::Bundled(archive) => checked(hash, archive.blob(hash)?),
            Blobs::Loose(folder) => loose_blob(folder, hash),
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
            for hash in event
                .kind
                .blobs()
                .into_iter()
                .filter(|hash| !withheld.contains(hash))
            {
                if expected.insert(Part::Blob(hash)) {
                    let named = |error: Error| {
                        Error::damaged(format!("{error} (named by event {})", event.seq))
                    };
                    self.blob(hash).map_err(named)?;
                }
            }
        }
        for video in self.ended().iter().flat_map(|ended| &ended.videos) {
            let what = format!("the video of surface {}", video.surface);
            let clip = self
                .video(video.surface)?
                .ok_or_else(|| Error::damaged(format!("{what} is missing")))?;
            if Hash::of_reader(clip.reader()).ok() != Some(video.hash) {
                return Err(Error::damaged(format!(
                    "{what} is damaged: its content has another hash"
                )));
            }
            expected.insert(Part::Video(video.surface));
        }
        let Blobs::Bundled(archive) = &self.blobs else {
            return Ok(());
        };
        match archive
            .attachments()
            .filter(|part| !expected.contains(part))
            .min()
        {
            Some(name) => Err(Error::damaged(format!(
                "the bundle holds {name}, which no event names"
            ))),
            None => Ok(()),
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
            for video in self.ended().iter().flat_map(|ended| &ended.videos) {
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
        let (network, other): (Vec<_>, Vec<_>) = self
            .events
            .iter()
            .partition(|it| it.kind.network_body().is_some());
        let blobs = |events: Vec<&Logged>| {
            events
                .iter()
                .flat_map(|event| event.kind.blobs())
                .collect::<BTreeSet<_>>()
        };
        &blobs(network) - &blobs(other)
    }
}

pub(crate) fn loose_blob(folder: &Path, hash: Hash) -> Result<Vec<u8>> {
    match fs::read(folder.join(hash.to_string())) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(Error::damaged(format!("blob {hash} is missing")))
        }
        read => checked(hash, read.while_trying("read a blob in", folder)?),
    }
}

fn checked(hash: Hash, bytes: Vec<u8>) -> Result<Vec<u8>> {
    match Hash::of(&bytes) == hash {
        true => Ok(bytes),
        false => Err(Error::damaged(format!(
            "blob {hash} is damaged: its content has another hash"
        ))),
    }
}

fn refuse_folder(file: File) -> io::Result<File> {
    if file.metadata()?.is_dir() {
        Err(io::ErrorKind::IsADirectory.into())
    } else {
        Ok(file)
    }
}
