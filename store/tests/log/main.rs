//! The log and its bundles, through the crate's own interface.
#![allow(clippy::unwrap_used)]

mod fixtures;
mod lifecycle;
mod limits;
mod redaction;
mod round_trip;
mod tampering;
