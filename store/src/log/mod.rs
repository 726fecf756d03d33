//! The hash chain of events, the sled database that holds it while recording, and its timeline.

pub(crate) mod chain;
pub(crate) mod database;
pub(crate) mod newer_events;
pub(crate) mod timeline;
