//! The features that retap builds on recorded logs: scripts, verification, diffs, gates and reports.
//!
//! This crate serves the `retap` binaries only and has no stable API.
#![doc(hidden)]

pub mod export;
pub mod feedback;
pub mod gate;
pub mod inspect;
mod load;
pub mod report;
pub mod request;
pub mod run;
pub mod script;
pub mod support;
pub mod taphound;
