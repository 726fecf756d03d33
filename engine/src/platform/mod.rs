//! One driver for each platform, with the protocols and tools that it needs.

pub mod android;
pub mod check;
pub mod ios;
pub mod key_names;
pub(crate) mod launch_arguments;
mod launch_options;
pub mod web;

pub use launch_options::LaunchOptions;
