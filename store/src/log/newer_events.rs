//! Tells an event that a newer retap wrote from one that is damaged.

use serde::Deserialize;

use crate::log::chain;
use crate::support::{Error, FailureCode, Hash, Result, text};

#[derive(Deserialize)]
struct Envelope {
    prev: Hash,
    kind: String,
}

/// Returns an "upgrade retap" error if every hash up to `head` is correct but an event cannot be
/// decoded. Damage would have broken a hash, so a newer version must have written that event.
pub(crate) fn unreadable_event<B: AsRef<[u8]>>(
    records: impl Iterator<Item = Result<B>>,
    head: Hash,
) -> Option<Error> {
    let mut latest = Hash::default();
    let mut unreadable = None;
    for (seq, record) in records.enumerate() {
        let record = record.ok()?;
        let envelope: Envelope = chain::decode(record.as_ref()).ok()?;
        if envelope.prev != latest {
            return None;
        }
        latest = Hash::of(record.as_ref());
        if unreadable.is_none() && chain::decode_event(record.as_ref()).is_err() {
            unreadable = Some((seq, envelope.kind));
        }
    }
    if latest != head {
        return None;
    }
    let (seq, kind) = unreadable?;
    let kind = text::clip(&kind, 60);
    let message = format!(
        "the log is intact, but event {seq} ({kind:?}) is from a newer version of retap than this one"
    );
    Some(Error::input(FailureCode::BundleTooNew, message).hint("upgrade retap"))
}
