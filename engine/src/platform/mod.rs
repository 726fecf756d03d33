//! One driver for each platform, with the protocols and tools that it needs.
//!
//! [`web`], [`android`] and [`ios`] each implement [`crate::driver::Driver`]. The files beside them
//! serve all platforms: `launch_options` holds the user's choices, `launch_arguments` logs and
//! restores a native app's arguments, [`key_names`] knows the keys of `press`, and [`check`] has
//! the result type of `doctor`.
//!
//! # Adding a platform
//!
//! 1. Make a folder here with a type that implements [`crate::driver::Driver`], and a `doctor` module
//!    that returns its checks. [`crate::fake`] is the smallest example of a driver.
//! 2. Add a variant to [`retap_store::Platform`] and to [`crate::target::Target`]. The compiler then
//!    lists most places that must handle it, such as [`key_names`] and the `doctor` command.
//! 3. Create the driver in [`crate::target::Launcher::driver_for`], and put its options in
//!    [`LaunchOptions`].
//!
//! The runner, the checks and the explorer reach the platform only through the trait.

pub mod android;
pub mod check;
pub mod ios;
pub mod key_names;
pub(crate) mod launch_arguments;
mod launch_options;
pub mod web;

pub use launch_options::LaunchOptions;
