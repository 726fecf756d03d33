//! Driving an app: drivers, the step loop, locators, idle, checks and the explorer.
//!
//! A [`Runner`] performs steps on surfaces, each behind a [`Driver`]. Everything above that trait is
//! platform-neutral. This crate serves the `retap` binaries only and has no stable API.
#![doc(hidden)]

pub mod android;
pub mod apps;
pub mod assertions;
pub mod checks;
mod context;
pub mod doctor;
mod driver;
pub mod error_page;
pub mod explore;

pub mod fake;
mod http;
pub mod ios;
pub mod key_names;
mod launch_arguments;
mod launcher;
mod links;
pub mod locate;
pub mod log_lines;
pub mod map;
pub mod model;
pub mod outline;
pub mod page;
mod process;
mod runner;
pub mod screen_name;
pub mod sign_in;
pub mod state;
mod target;
pub mod volatile;
pub mod web;

pub use context::{Context, Progress};
pub use doctor::video_notice;
pub use driver::{Acted, Annotated, Driver, Feed, IdlePolicy, Probe};
pub use launcher::{LaunchOptions, Launcher};
pub use links::Robots;
pub use process::quoted;
pub use runner::sequence::{Next, Supervisor, Then, perform_sequence};
pub use runner::{Expectation, OUT_OF_TIME, Observation, Plan, Runner, read_back};
pub use sign_in::Credentials;
pub use target::Target;
