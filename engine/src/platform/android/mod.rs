//! Android, through the socket of an adb server.
//!
//! The modules that only parse what a device prints are public so that they can be run on real captures.

pub mod adb;
mod apk;
mod app;
mod camera;
mod config;
pub(crate) mod doctor;
mod driver;
mod idle;
mod input;
pub mod logcat;
mod observe;
pub mod screen;
pub mod status;
pub mod strict;
mod survey;
mod video;

pub use app::{AndroidApp, start_failure};
pub use camera::Camera;
pub use config::{Backend, Config, Idle, IdleStrategy, Launch, Ui};
pub(crate) use driver::AndroidDriver;
pub(crate) use input::is_key;
pub use observe::{Glance, glance};
pub use survey::{Survey, survey};
