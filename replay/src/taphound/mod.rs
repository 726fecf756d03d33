//! Everything that exists only for TapHound's formats.
//!
//! [`journey`] reads, replays and records Journeys. [`authoring`] holds the commands that compose
//! and generate them.

pub mod authoring;
pub mod journey;
