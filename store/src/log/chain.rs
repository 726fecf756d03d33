//! The hash chain: which bytes are hashed, and how a sequence of them is checked.
//!
//! An event's id is the BLAKE3 of its MessagePack bytes exactly as stored. Those bytes hold the id of
//! the event before, so the last id, the head, covers the whole log.

use std::ops::Deref;

use rmp::decode::{read_int, read_map_len, read_str_from_slice};
use rmp_serde::decode::Error as DecodeError;
use serde::{Deserialize, Serialize};

use crate::event::{Event, EventKind, Signal, Step, SurfaceId};
use crate::support::{Error, Hash, Result};

/// No event nests this deep; the limit keeps a hostile one from exhausting the stack.
pub(crate) const MAX_NESTING: usize = 128;

/// An event with its id.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LoggedEvent {
    pub id: Hash,
    #[serde(flatten)]
    pub event: Event,
}

impl Deref for LoggedEvent {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.event
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|error| Error::internal(format!("cannot encode for the log: {error}")))
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_NESTING);
    T::deserialize(&mut deserializer)
}

/// How much of a log is decoded. All of it is hashed, and its first and last events are decoded, either way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Every event.
    Whole,
    /// The surfaces, steps, screens and results.
    Outline,
    /// Only the first and the last event.
    Ends,
}

impl Depth {
    fn keeps(self, kind: &str) -> bool {
        match self {
            Self::Whole => true,
            Self::Outline => ["started", "surface", "step", "screen", "result"].contains(&kind),
            Self::Ends => kind == "started",
        }
    }
}

/// The keys that every event has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EventHeader<'a> {
    seq: u64,
    prev: Hash,
    at_ms: u64,
    surface: Option<SurfaceId>,
    pub kind: &'a str,
}

impl<'a> EventHeader<'a> {
    pub fn of(record: &'a [u8]) -> Result<Self, DecodeError> {
        match Self::read_leading_keys(record) {
            Some(header) => Ok(header),
            None => decode(record),
        }
    }

    /// The fast path. retap writes these keys first and in this order, so the rest of the event
    /// need not be parsed. The byte strings are the keys as MessagePack encodes them.
    ///
    /// Returns `None` for any other layout. That includes an event with no surface at this
    /// position, because one may still follow among the other keys.
    fn read_leading_keys(record: &'a [u8]) -> Option<Self> {
        let mut rest = record;
        read_map_len(&mut rest).ok()?;

        rest = rest.strip_prefix(b"\xa3seq")?;
        let seq = read_int(&mut rest).ok()?;

        rest = rest.strip_prefix(b"\xa4prev\xc4\x20")?;
        let (prev, after_prev) = rest.split_first_chunk::<32>()?;

        rest = after_prev.strip_prefix(b"\xa4atMs")?;
        let at_ms = read_int(&mut rest).ok()?;

        rest = rest.strip_prefix(b"\xa7surface")?;
        let surface: SurfaceId = read_int(&mut rest).ok()?;

        rest = rest.strip_prefix(b"\xa4kind")?;
        let (kind, _) = read_str_from_slice(rest).ok()?;

        Some(Self {
            seq,
            prev: Hash(*prev),
            at_ms,
            surface: Some(surface),
            kind,
        })
    }

    /// Decodes the rest of the event. The most common kinds are decoded directly, because serde
    /// otherwise copies the whole event twice to find its kind.
    fn into_event(self, record: &[u8]) -> Result<Event, DecodeError> {
        #[derive(Deserialize)]
        struct StepFields {
            index: usize,
            step: Box<Step>,
        }

        let kind = match self.kind {
            "step" => {
                let StepFields { index, step } = decode(record)?;
                EventKind::Step { index, step }
            }
            "idle" => EventKind::Idle(decode(record)?),
            "screen" => EventKind::Screen(decode(record)?),
            "result" => EventKind::Result(decode(record)?),
            "request" => EventKind::Signal(Signal::Request(decode(record)?)),
            "response" => EventKind::Signal(Signal::Response(decode(record)?)),
            "timer" => EventKind::Signal(Signal::Timer(decode(record)?)),
            _ => return decode(record),
        };
        Ok(Event {
            seq: self.seq,
            prev: self.prev,
            at_ms: self.at_ms,
            surface: self.surface,
            kind,
        })
    }
}

/// Decodes one stored event, without regard to those around it.
pub(crate) fn decode_event(record: &[u8]) -> Result<LoggedEvent> {
    let event = EventHeader::of(record).and_then(|header| header.into_event(record));
    let event = event.map_err(|error| Error::damaged(format!("the log is damaged: {error}")))?;
    Ok(LoggedEvent {
        id: Hash::of(record),
        event,
    })
}

/// Decodes stored events in order, and names the first one that does not follow from those before.
pub(crate) fn decode_chain<B: AsRef<[u8]>>(
    records: impl Iterator<Item = Result<B>>,
    depth: Depth,
) -> Result<Vec<LoggedEvent>> {
    let mut events = Vec::new();
    let mut head = Hash::default();
    let mut records = (0u64..).zip(records).peekable();
    while let Some((seq, record)) = records.next() {
        let record = record?;
        let record = record.as_ref();
        let undecodable = |error| {
            Error::damaged(format!(
                "event {seq} is damaged: it cannot be decoded: {error}"
            ))
        };
        let header = EventHeader::of(record).map_err(undecodable)?;
        if header.seq != seq {
            return Err(Error::damaged(format!(
                "event {seq} is missing: event {} stands in its place",
                header.seq
            )));
        }
        let id = Hash::of(record);
        if header.prev != head {
            let next_prev = records.next().and_then(|(_, next)| prev_of(next));
            return Err(Error::damaged(describe_broken_link(seq, id, next_prev)));
        }
        head = id;
        if depth.keeps(header.kind) || records.peek().is_none() {
            let event = header.into_event(record).map_err(undecodable)?;
            events.push(LoggedEvent { id, event });
        }
    }
    Ok(events)
}

/// The `prev` hash of a record, if the record can be read.
fn prev_of(record: Result<impl AsRef<[u8]>>) -> Option<Hash> {
    let record = record.ok()?;
    let header = EventHeader::of(record.as_ref()).ok()?;
    Some(header.prev)
}

/// Says which event is damaged when event `seq` does not hold the hash of the one before it.
///
/// Either of the two may be. If the next event holds `id` as its `prev`, event `seq` is intact.
fn describe_broken_link(seq: u64, id: Hash, next_prev: Option<Hash>) -> String {
    match (seq.checked_sub(1), next_prev) {
        (Some(before), Some(next_prev)) if next_prev == id => {
            format!("event {before} is damaged: its hash is not what event {seq} names")
        }
        (Some(before), None) => {
            format!("event {before} or event {seq} is damaged: the link between them is broken")
        }
        _ => format!("event {seq} is damaged: it does not name the event before it"),
    }
}
