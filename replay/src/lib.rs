//! What is built on logs: scripts, verification, diffs, gates and reports.
//!
//! This crate serves the `retap` binaries only and has no stable API.
#![doc(hidden)]

pub mod feedback;
pub mod script;
pub mod session;
pub mod suite;
pub mod verdict;
