//! The hash chain: which bytes are hashed, and how a sequence of them is checked.
//!
//! An event's id is the BLAKE3 of its MessagePack bytes exactly as stored. Those bytes hold the id of
//! the event before, so the last id, the head, covers the whole log.

use serde::{Deserialize, Serialize};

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

/// How much of a log is decoded. All of it is hashed either way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Whole,
    Landmarks,
}

const LANDMARKS: [&str; 5] = ["started", "surface", "step", "screen", "result"];

/// The part of an event that places it in the chain.
#[derive(Deserialize)]
struct Link {
    seq: u64,
    prev: Hash,
    kind: String,
}

/// Decodes stored events in order, and names the first one that does not follow from those before.
pub(crate) fn follow<B: AsRef<[u8]>>(records: impl Iterator<Item = Result<B>>, depth: Depth) -> Result<Vec<Logged>> {
    let (mut events, mut head, mut records) = (Vec::new(), Hash::default(), (0..).zip(records).peekable());
    while let Some((seq, record)) = records.next() {
        let record = record?;
        let undecodable = |error| Error::damaged(format!("event {seq} is damaged: it cannot be decoded: {error}"));
        let link: Link = decode(record.as_ref()).map_err(undecodable)?;
        if link.seq != seq {
            return Err(Error::damaged(format!("event {seq} is missing: event {} stands in its place", link.seq)));
        }
        if link.prev != head {
            return Err(Error::damaged(broken_link(seq, Hash::of(record.as_ref()), records.next())));
        }
        head = Hash::of(record.as_ref());
        if depth == Depth::Whole || LANDMARKS.contains(&link.kind.as_str()) || records.peek().is_none() {
            events.push(Logged { id: head, event: decode(record.as_ref()).map_err(undecodable)? });
        }
    }
    Ok(events)
}

/// Either event of a broken link may be the damaged one. The event after them vouches for the second, or does not.
fn broken_link<B: AsRef<[u8]>>(seq: u64, id: Hash, next: Option<(u64, Result<B>)>) -> String {
    let next = next.and_then(|(_, record)| decode::<Link>(record.ok()?.as_ref()).ok());
    match (seq.checked_sub(1), next.map(|next| next.prev == id)) {
        (Some(before), Some(true)) => format!("event {before} is damaged: its hash is not what event {seq} names"),
        (Some(before), None) => format!("event {before} or event {seq} is damaged: the link between them is broken"),
        _ => format!("event {seq} is damaged: it does not name the event before it"),
    }
}
