//! The `.retap` file: a zip of a manifest, the events, the blobs and the videos.

mod reader;
mod writer;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use reader::Archive;
pub(crate) use writer::BundleWriter;

use crate::event::{Ending, EventKind, Provenance, SurfaceId, is_default};
use crate::log::chain::Logged;
use crate::support::Hash;

pub const FORMAT_VERSION: u32 = 2;

pub(crate) const MAX_EVENT_BYTES: usize = 16 << 20;
pub(crate) const MAX_BLOB_BYTES: usize = 128 << 20;
/// A bundle may unpack to this much, or to `MAX_EXPANSION` times its own size if that is more.
const ALWAYS_ALLOWED_BYTES: u64 = 256 << 20;
const MAX_EXPANSION: u64 = 100;

/// An entry of the zip. It is displayed as its name there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Part {
    Manifest,
    Events,
    Blob(Hash),
    Video(SurfaceId),
}

impl Part {
    fn named(name: &str) -> Option<Self> {
        if let Some(hex) = name
            .strip_prefix("blobs/")
            .filter(|hex| !hex.bytes().any(|it| it.is_ascii_uppercase()))
        {
            return hex.parse().ok().map(Self::Blob);
        }
        let surface = name
            .strip_prefix("video/")
            .and_then(|name| name.strip_suffix(".mp4")?.parse().ok());
        [Self::Manifest, Self::Events]
            .into_iter()
            .chain(surface.map(Self::Video))
            .find(|it| it.to_string() == name)
    }

    /// What a message calls it.
    fn description(self) -> String {
        match self {
            Self::Manifest => "the manifest".into(),
            Self::Events => "the event log".into(),
            Self::Blob(hash) => format!("blob {hash}"),
            Self::Video(surface) => format!("the video of surface {surface}"),
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Manifest => formatter.write_str("manifest.json"),
            Self::Events => formatter.write_str("events"),
            Self::Blob(hash) => write!(formatter, "blobs/{hash}"),
            Self::Video(surface) => write!(formatter, "video/{surface}.mp4"),
        }
    }
}

/// Lets a catalogue list runs without reading their events. All but `withheld` is checked against them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Manifest {
    pub format: u32,
    pub run_id: String,
    pub provenance: Provenance,
    pub head: Hash,
    pub events: usize,
    pub screens: usize,
    pub duration_ms: u64,
    /// Absent in a copy of a run that had not ended.
    pub outcome: Option<Ending>,
    /// Network bodies that were left out of the bundle on purpose.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withheld: Vec<Hash>,
}

impl Manifest {
    /// `None` if the events do not begin with `started`.
    pub(crate) fn of(events: &[Logged]) -> Option<Self> {
        let (EventKind::Started(started), last) = (&events.first()?.kind, events.last()?) else {
            return None;
        };
        Some(Self {
            format: started.format,
            run_id: started.run_id.clone(),
            provenance: started.provenance.clone(),
            head: last.id,
            events: last.seq as usize + 1,
            screens: events
                .iter()
                .filter(|event| matches!(event.kind, EventKind::Screen(_)))
                .count(),
            duration_ms: last.at_ms,
            outcome: if let EventKind::Ended(ended) = &last.kind {
                Some(ended.outcome)
            } else {
                None
            },
            withheld: Vec::new(),
        })
    }
}
