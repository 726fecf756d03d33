//! The event log.
//!
//! `chain` encodes events and checks their hashes, and `database` holds them while a run records.
//! `newer_events` explains an event that cannot be decoded. `timeline` groups events into steps and
//! requests for readers.

pub(crate) mod chain;
pub(crate) mod database;
pub(crate) mod newer_events;
pub(crate) mod timeline;
