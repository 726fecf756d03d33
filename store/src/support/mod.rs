//! What every layer may use: errors, hashes, files, text and the project.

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
