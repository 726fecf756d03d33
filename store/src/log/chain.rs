//! The hash chain: which bytes are hashed, and how a sequence of them is checked.
//!
//! An event's id is the BLAKE3 of its MessagePack bytes exactly as stored. Those bytes hold the id of
//! the event before, so the last id, the head, covers the whole log.

use rmp_serde::decode::Error as DecodeError;
use serde::{Deserialize, Serialize};

use crate::event::{Event, EventKind, Signal, Step, SurfaceId};
use crate::support::{Error, Hash, Result};

/// No event nests this deep; the limit keeps a hostile one from exhausting the stack.
pub(crate) const MAX_NESTING: usize = 128;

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
    Whole,
    Landmarks,
    Ends,
}

impl Depth {
    fn keeps(self, kind: &str) -> bool {
        match self {
            Self::Whole => true,
            Self::Landmarks => ["started", "surface", "step", "screen", "result"].contains(&kind),
            Self::Ends => kind == "started",
        }
    }
}

/// The keys that every event has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Link<'a> {
    seq: u64,
    prev: Hash,
    at_ms: u64,
    surface: Option<SurfaceId>,
    pub kind: &'a str,
}

impl<'a> Link<'a> {
    pub fn of(record: &'a [u8]) -> Result<Self, DecodeError> {
        Self::leading(record).map_or_else(|| decode(record), Ok)
    }

    /// retap writes these keys first and in this order, so the rest of its own events need not be walked.
    fn leading(mut rest: &'a [u8]) -> Option<Self> {
        fn after<'a, T>(
            rest: &mut &'a [u8],
            key: &[u8],
            read: fn(&mut &'a [u8]) -> Option<T>,
        ) -> Option<T> {
            *rest = rest.strip_prefix(key)?;
            read(rest)
        }

        rmp::decode::read_map_len(&mut rest).ok()?;
        let seq = after(&mut rest, b"\xa3seq", |rest| {
            rmp::decode::read_int(rest).ok()
        })?;
        let prev = after(&mut rest, b"\xa4prev\xc4\x20", |rest| {
            rest.split_off(..32)?.try_into().ok().map(Hash)
        })?;
        let at_ms = after(&mut rest, b"\xa4atMs", |rest| {
            rmp::decode::read_int(rest).ok()
        })?;
        let surface = after(&mut rest, b"\xa7surface", |rest| {
            rmp::decode::read_int(rest).ok()
        });
        let kind = after(&mut rest, b"\xa4kind", |rest| {
            Some(rmp::decode::read_str_from_slice(*rest).ok()?.0)
        })?;
        // Without a surface here, one may yet follow among the other keys.
        surface.map(|_| Self {
            seq,
            prev,
            at_ms,
            surface,
            kind,
        })
    }

    /// The commonest kinds are decoded directly. For the others serde copies the whole event twice to find its kind.
    fn event(self, record: &[u8]) -> Result<Event, DecodeError> {
        #[derive(Deserialize)]
        struct Announced {
            index: usize,
            step: Box<Step>,
        }

        let kind = match self.kind {
            "step" => {
                decode(record).map(|Announced { index, step }| EventKind::Step { index, step })?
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
pub(crate) fn logged(record: &[u8]) -> Result<Logged> {
    let event = Link::of(record).and_then(|link| link.event(record));
    let event = event.map_err(|error| Error::damaged(format!("the log is damaged: {error}")))?;
    Ok(Logged {
        id: Hash::of(record),
        event,
    })
}

/// Decodes stored events in order, and names the first one that does not follow from those before.
pub(crate) fn follow<B: AsRef<[u8]>>(
    records: impl Iterator<Item = Result<B>>,
    depth: Depth,
) -> Result<Vec<Logged>> {
    let (mut events, mut head, mut records) =
        (Vec::new(), Hash::default(), (0..).zip(records).peekable());
    while let Some((seq, record)) = records.next() {
        let record = record?;
        let undecodable = |error| {
            Error::damaged(format!(
                "event {seq} is damaged: it cannot be decoded: {error}"
            ))
        };
        let link = Link::of(record.as_ref()).map_err(undecodable)?;
        if link.seq != seq {
            return Err(Error::damaged(format!(
                "event {seq} is missing: event {} stands in its place",
                link.seq
            )));
        }
        if link.prev != head {
            return Err(Error::damaged(broken_link(
                seq,
                Hash::of(record.as_ref()),
                records.next(),
            )));
        }
        head = Hash::of(record.as_ref());
        if depth.keeps(link.kind) || records.peek().is_none() {
            events.push(Logged {
                id: head,
                event: link.event(record.as_ref()).map_err(undecodable)?,
            });
        }
    }
    Ok(events)
}

/// Either event of a broken link may be the damaged one. The event after them vouches for the second, or does not.
fn broken_link<B: AsRef<[u8]>>(seq: u64, id: Hash, next: Option<(u64, Result<B>)>) -> String {
    let next = next.and_then(|(_, record)| Some(Link::of(record.ok()?.as_ref()).ok()?.prev));
    match (seq.checked_sub(1), next.map(|named| named == id)) {
        (Some(before), Some(true)) => {
            format!("event {before} is damaged: its hash is not what event {seq} names")
        }
        (Some(before), None) => {
            format!("event {before} or event {seq} is damaged: the link between them is broken")
        }
        _ => format!("event {seq} is damaged: it does not name the event before it"),
    }
}
