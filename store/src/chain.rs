//! The hash chain: which bytes are hashed, and how a sequence of them is checked.
//!
//! An event's id is the BLAKE3 of its MessagePack bytes exactly as stored. Those bytes hold the id of
//! the event before, so the last id, the head, covers the whole log.

use serde::Serialize;

use crate::{Error, Event, Hash, Result};

/// No event nests this deep; the limit keeps a hostile one from exhausting the stack.
const MAX_NESTING: usize = 128;

/// An event with its id.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Logged {
    pub id: Hash,
    #[serde(flatten)]
    pub event: Event,
}

impl std::ops::Deref for Logged {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.event
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(|error| Error::internal(format!("cannot encode for the log: {error}")))
}

pub(crate) fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, rmp_serde::decode::Error> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_NESTING);
    T::deserialize(&mut deserializer)
}

/// Decodes stored events in order, and names the first one that does not follow from those before.
pub(crate) fn follow<B: AsRef<[u8]>>(records: impl Iterator<Item = Result<B>>) -> Result<Vec<Logged>> {
    let mut events: Vec<Logged> = Vec::new();
    for (seq, record) in (0..).zip(records) {
        let record = record?;
        let event: Event = decode(record.as_ref())
            .map_err(|error| Error::damaged(format!("event {seq} is damaged: it cannot be decoded: {error}")))?;
        if event.seq != seq {
            return Err(Error::damaged(format!("event {seq} is missing: event {} stands in its place", event.seq)));
        }
        if event.prev != events.last().map(|last| last.id).unwrap_or_default() {
            let before = seq.saturating_sub(1);
            return Err(Error::damaged(format!("event {before} is damaged: its hash is not what event {seq} names")));
        }
        events.push(Logged { id: Hash::of(record.as_ref()), event });
    }
    Ok(events)
}
