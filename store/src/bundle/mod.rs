//! The `.retap` file: a zip of a manifest, the events, the blobs and the videos.

mod reader;
mod writer;

use serde::{Deserialize, Serialize};

pub(crate) use reader::Archive;
pub(crate) use writer::BundleWriter;

use crate::{Body, Ending, Hash, Logged, Provenance, SurfaceId, is_default};

pub const FORMAT_VERSION: u32 = 1;

const MANIFEST: &str = "manifest.json";
const EVENTS: &str = "events";

fn blob_name(hash: Hash) -> String {
    format!("blobs/{hash}")
}

fn video_name(surface: SurfaceId) -> String {
    format!("video/{surface}.mp4")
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
        let (Body::Started(started), last) = (&events.first()?.body, events.last()?) else { return None };
        Some(Self {
            format: started.format,
            run_id: started.run_id.clone(),
            provenance: started.provenance.clone(),
            head: last.id,
            events: last.seq as usize + 1,
            screens: events.iter().filter(|event| matches!(event.body, Body::Screen(_))).count(),
            duration_ms: last.at_ms,
            outcome: if let Body::Ended(ended) = &last.body { Some(ended.outcome) } else { None },
            withheld: Vec::new(),
        })
    }
}
