//! iOS simulators: `xcrun simctl` for apps and logs, WebDriverAgent for the screen and input.

mod agent;
pub(crate) mod doctor;
mod driver;
mod gestures;
mod host;
mod input;
mod installation;
pub mod listings;
mod reach;
pub mod screen;
pub(crate) mod simctl;
mod source;
mod streams;
pub mod xcode;

use serde::{Deserialize, Serialize};

pub(crate) use driver::IosDriver;
pub(crate) use host::Host;
pub use listings::Simulator;

/// The home screen. As a target it stands for whatever the simulator shows.
pub(crate) const SPRINGBOARD: &str = "com.apple.springboard";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IosOptions {
    /// A name or a UDID; absent, the one that is booted.
    pub simulator: Option<String>,
    /// A WebDriverAgent that is already running on that simulator.
    pub wda_url: Option<String>,
}
