//! Driving an app: drivers, the step loop, locators, idle, checks and the explorer.
//!
//! A [`runner::Runner`] performs steps on surfaces, each behind a [`driver::Driver`]. Everything above that trait is
//! platform-neutral. This crate serves the `retap` binaries only and has no stable API.
#![doc(hidden)]

pub mod checks;
pub mod driver;
pub mod explore;
pub mod fake;
pub mod map;
pub mod platform;
pub mod runner;
pub mod screen;
pub mod support;
pub mod target;
