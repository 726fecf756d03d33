//! Android, through the socket of an adb server.
//!
//! The modules that only parse what a device prints are public so that they can be run on real captures.

pub mod adb;
mod apk;
mod app;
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
mod video;

pub use app::{AndroidApp, start_failure};
pub use config::{Backend, Config, Idle, IdleStrategy, Launch, Ui};
pub(crate) use driver::AndroidDriver;
pub use observe::{Glance, glance};
