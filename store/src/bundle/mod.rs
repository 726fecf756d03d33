//! The `.retap` file: a zip of a manifest, the events, the blobs and the videos.
//!
//! This file defines the entries, the manifest and the size limits. `writer` writes a bundle within
//! those limits, and `reader` enforces them on a file that it does not trust.

mod reader;
mod writer;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use reader::Archive;
pub(crate) use writer::BundleWriter;

use crate::event::{Ending, EventKind, Provenance, SurfaceId, is_default};
use crate::log::chain::LoggedEvent;
use crate::support::Hash;

pub const FORMAT_VERSION: u32 = 2;

pub(crate) const MAX_EVENT_BYTES: usize = 16 << 20;
pub(crate) const MAX_BLOB_BYTES: usize = 128 << 20;
/// A bundle may unpack to this much, or to `MAX_EXPANSION` times its own size if that is more.
const ALWAYS_ALLOWED_BYTES: u64 = 256 << 20;
const MAX_EXPANSION: u64 = 100;
/// Each event is stored after its length, which is a big-endian `u32`.
pub(crate) const LENGTH_PREFIX_BYTES: u64 = 4;

/// An entry of the zip. It is displayed as its name there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Part {
    Manifest,
    Events,
    Blob(Hash),
    Video(SurfaceId),
}

impl Part {
    /// Parses an entry's name. Only the exact form that `Display` writes is accepted.
    fn parse(name: &str) -> Option<Self> {
        let part = if let Some(hex) = name.strip_prefix("blobs/") {
            Self::Blob(hex.parse().ok()?)
        } else if let Some(file) = name.strip_prefix("video/") {
            Self::Video(file.strip_suffix(".mp4")?.parse().ok()?)
        } else if name == "events" {
            Self::Events
        } else {
            Self::Manifest
        };
        if part.to_string() == name {
            Some(part)
        } else {
            None
        }
    }

    /// The part's name in error messages.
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

/// A summary of a run, which lets a catalogue list runs without reading their events. Every field
/// but `withheld` is checked against the events.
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
    /// Derives the manifest from the events. Returns `None` if they do not begin with `started`.
    pub(crate) fn of(events: &[LoggedEvent]) -> Option<Self> {
        let EventKind::Started(started) = &events.first()?.kind else {
            return None;
        };
        let last = events.last()?;
        let outcome = match &last.kind {
            EventKind::Ended(ended) => Some(ended.outcome),
            _ => None,
        };
        let screens = events
            .iter()
            .filter(|event| matches!(event.kind, EventKind::Screen(_)))
            .count();
        Some(Self {
            format: started.format,
            run_id: started.run_id.clone(),
            provenance: started.provenance.clone(),
            head: last.id,
            events: last.seq as usize + 1,
            screens,
            duration_ms: last.at_ms,
            outcome,
            withheld: Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_has_exactly_one_name() {
        let hash = Hash::of(b"blob");
        for part in [
            Part::Manifest,
            Part::Events,
            Part::Blob(hash),
            Part::Video(3),
        ] {
            assert_eq!(Part::parse(&part.to_string()), Some(part));
        }
        let upper_case = format!("blobs/{}", hash.to_string().to_uppercase());
        for name in [upper_case.as_str(), "video/03.mp4", "blobs/", "other"] {
            assert_eq!(Part::parse(name), None, "{name}");
        }
    }
}
