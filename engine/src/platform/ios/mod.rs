//! The driver for iOS simulators. It uses `xcrun simctl` for apps and logs, and WebDriverAgent for
//! the screen and for input.
//!
//! - `driver` implements the driver. `input` delivers its inputs, `reach` brings an element into
//!   view, and `streams` follows the app's log and the video.
//! - `covers` tells the system's lock screen, alerts and banners from the app.
//! - `installation` builds WebDriverAgent, `host` starts it, and `agent` and `gestures` send it
//!   requests. `source` parses its description of the screen, and [`screen`] turns that into a tree.
//! - `simctl` runs simctl, [`listings`] parses what it prints, and [`xcode`] reads and builds projects.
//! - `doctor` checks that all of these are ready.

mod agent;
mod covers;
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

/// The bundle id of the home screen. As a target it stands for whatever the simulator shows.
pub(crate) const SPRINGBOARD: &str = "com.apple.springboard";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IosOptions {
    /// The simulator's name or UDID. The default is the one that is booted.
    pub simulator: Option<String>,
    /// The URL of a WebDriverAgent that is already running on that simulator.
    pub wda_url: Option<String>,
}
