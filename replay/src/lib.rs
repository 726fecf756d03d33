//! What is built on logs: scripts, verification, diffs, gates and reports.
//!
//! This crate serves the `retap` binaries only and has no stable API.
#![doc(hidden)]

pub mod audit;
pub mod authoring;
pub mod bundle;
mod compare;
pub mod config;
pub mod diff;
pub mod feedback;
pub mod for_model;
pub mod gate;
pub mod journey;
mod junit;
pub mod look;
pub mod outputs;
mod pages;
mod pictures;
pub mod report;
pub mod request;
pub mod runs;
pub mod script;
pub mod session;
pub mod shrink;
pub mod suite;
pub mod text;
pub mod verdict;
pub mod verify;
