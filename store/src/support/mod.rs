//! Utilities that every layer may use: errors and their codes, hashes, files, text and the project.
//! None of them knows about events or runs.

mod error;
mod failure_code;
pub mod files;
mod hash;
mod mutex;
mod project;
mod scratch;
pub mod text;

pub use error::{Error, ErrorKind, IoContext, Result};
pub use failure_code::{CodeDescription, FailureCode};
pub use hash::Hash;
pub use mutex::lock;
pub use project::Project;
pub use scratch::Scratch;
