//! Utilities that every layer may use: the command's `context`, supervised child processes
//! (`process`), `http` outside the browser, and the user's `selection` of an app or a device.

mod context;
pub mod http;
pub mod process;
pub(crate) mod pypi;
pub mod selection;

pub use context::{Context, Progress, SIGNAL_COPY_WINDOW};
