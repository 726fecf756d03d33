//! What is built on logs: scripts, verification, diffs, gates and reports.
//!
//! This crate serves the `retap` binaries only and has no stable API.
#![doc(hidden)]

pub mod bundle;
pub mod feedback;
pub mod for_model;
pub mod look;
mod pictures;
pub mod runs;
pub mod script;
pub mod session;
pub mod suite;
pub mod verdict;
