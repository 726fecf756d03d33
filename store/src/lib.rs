//! What happened: the event vocabulary, the hash-chained log, blobs, video and bundles.
//!
//! A [`Recorder`] appends to a run and seals it; a [`Run`] reads one; the [`Catalogue`] finds them.
//! This crate serves the `retap` binaries only and has no stable API.
#![doc(hidden)]

mod bundle;
mod catalogue;
mod chain;
mod error;
pub mod files;
mod hash;
mod mutex;
mod newer;
mod portable;
mod project;
mod recorder;
mod run;
mod scratch;
pub mod secrets;
mod sharing;
pub mod text;
mod timeline;
mod unsealed;
pub mod video;
mod vocabulary;

pub use bundle::{FORMAT_VERSION, Manifest};
pub use catalogue::{Catalogue, Entry, RunState};
pub use chain::Logged;
pub use error::{Error, ErrorKind, IoContext, Result};
pub use hash::Hash;
pub use mutex::lock;
pub use project::Project;
pub use recorder::{Opening, Recorder};
pub use run::Run;
pub use scratch::Scratch;
pub use timeline::{Exchange, StepNumbers, StepSpan, Timeline, step_name};
pub use unsealed::Tally;
pub use vocabulary::*;
