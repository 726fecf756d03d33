//! Everything that exists only for TapHound's formats.
//!
//! [`journey`] reads, replays and records Journeys. [`authoring`] holds the commands that compose
//! and generate them. `file_kinds` recognises the files that are not scripts.

pub mod authoring;
pub(crate) mod file_kinds;
pub mod journey;
