//! The Android driver, which talks to a device through the socket of an adb server.
//!
//! - `driver` implements the driver. It sends the commands that `app` and `input` build, samples
//!   with `idle`, reads through [`screen`], and follows [`logcat`] and `video`. `process` tells
//!   whether the app is still alive.
//! - `system` tells the system's windows from the app's, and `hints` keeps the names of filled fields.
//!   `host` holds a device for one command.
//! - [`adb`] is the client of the server, and [`status`] parses what the device's tools print.
//! - `config` and [`strict`] read TapHound's files, and `apk` reads an app's id from its APK.
//! - `observe`, `window_state`, `camera` and `doctor` serve commands that use a device outside a run.
//!
//! The modules that only parse a device's output are public, so that tests can run them on real
//! captures.

pub mod adb;
mod apk;
mod app;
mod camera;
mod config;
pub(crate) mod doctor;
mod driver;
mod hints;
mod host;
mod idle;
mod input;
pub mod logcat;
mod observe;
mod process;
pub mod screen;
pub mod status;
pub mod strict;
mod system;
mod video;
mod window_state;

pub use app::{AndroidApp, start_failure};
pub use camera::Camera;
pub use config::{Backend, Config, Idle, IdleStrategy, Launch, Ui};
pub(crate) use driver::AndroidDriver;
pub(crate) use host::Host;
pub(crate) use input::is_key;
pub use observe::{DeviceSnapshot, read_device};
pub use window_state::{WindowState, read_window_state};
