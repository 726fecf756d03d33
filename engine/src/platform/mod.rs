//! One driver for each platform, with the protocols and tools that it needs.
//!
//! [`web`], [`android`] and [`ios`] each implement [`crate::driver::Driver`]. The files beside them
//! serve all platforms: `launch_options` holds the user's choices, `launch_arguments` logs and
//! restores a native app's arguments, `device_lock` keeps a device to one run,
//! [`key_names`] knows the keys of `press`, and [`check`] has
//! the result type of `doctor`.
//!
//! `docs/contributing/architecture.md` says how to add a platform.

pub mod android;
pub mod check;
pub(crate) mod device_lock;
pub mod ios;
pub mod key_names;
pub(crate) mod launch_arguments;
mod launch_options;
mod touch;
pub mod web;

pub use launch_options::LaunchOptions;
