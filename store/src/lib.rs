//! The record of a run: its events, the hash-chained log, blobs, video and bundles.
//!
//! A [`Recorder`] appends to a run and seals it; a [`Run`] reads one; the [`Catalogue`] finds them.
//! This crate serves the `retap` binaries only and has no stable API.
#![doc(hidden)]

mod bundle;
mod event;
mod log;
mod recording;
mod run;
pub mod secrets;
mod support;
pub mod video;

pub use bundle::{FORMAT_VERSION, Manifest};
pub use event::*;
pub use log::chain::LoggedEvent;
pub use log::timeline::{Exchange, StepNumbers, StepSpan, Timeline, step_name};
pub use recording::catalogue::Catalogue;
pub use recording::entry::{Entry, RunState};
pub use recording::recorder::{Recorder, RunOptions};
pub use recording::unsealed::EventCounts;
pub use run::Run;
pub use support::{
    CodeDescription, Error, ErrorKind, FailureCode, Hash, IoContext, Project, Result, Scratch,
    files, lock, text,
};
