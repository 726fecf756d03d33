//! The web driver: Chromium over its DevTools protocol.

mod allowance;
mod attaching;
mod browser;
mod camera;
mod commands;
mod connection;
mod console;
mod discover;
pub(crate) mod doctor;
mod driver;
mod events;
mod idle;
mod input;
mod inspect;
mod intercept;
mod keys;
mod navigation;
mod network;
mod observe;
mod playback;
mod protocol;
mod realm;
mod reports;
mod screencast;
mod scripts;
mod tabs;
mod traffic;
mod typing;
pub mod uploads;

pub use browser::Browser;
pub use discover::find_browser;
pub use driver::{ChromiumDriver, PageOptions};
pub use keys::check_key;
pub use playback::Playback;
