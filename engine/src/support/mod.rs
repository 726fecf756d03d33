//! What every layer may use: the command's context, child processes, and HTTP outside the browser.

mod context;
pub(crate) mod http;
pub mod process;
pub mod selection;

pub use context::{Context, Progress};
