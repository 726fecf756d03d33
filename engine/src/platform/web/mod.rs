//! The web driver: Chromium over its DevTools protocol.
//!
//! From the outside in:
//!
//! - `driver` implements [`Driver`](crate::driver::Driver). It sends inputs through `actions`, `navigation`, `input`,
//!   `typing`, `keys`, `tabs`, `evaluation` and `uploads`. It reads the page through `observe`, `inspect`,
//!   `screenshot` and `screencast`, and asks `idle` whether the page is at rest, which leaves out `inert_timers`.
//!   `reveal` fills in a step's secrets.
//! - `browser_context` holds what is known of one isolated context. `events` keeps that up to date, and `attaching`
//!   sets up each new tab, frame and worker with the `settings`. Each context has its own `clipboard` and `cookies`.
//! - `options` checks the settings that a user chose. `devices` has the phones, `touch` their input, `access` what only
//!   the app's own origins get, and `storage_state` the cookies and storage that a context starts with.
//! - `network`, `console`, `downloads` and `reports` turn what a page does into signals, within a `quota`. `traffic`
//!   decides which requests an idle wait includes, and `source_maps` where an exception lies in the app's source.
//! - `intercept` can block or answer a request. `playback` uses it to replay a recording with no network.
//!   Such replays, and independent scripts, may share `warm_contexts`.
//! - `page/` is the runtime that is injected into every document and worker. `scripts` assembles it and `realm`
//!   calls it.
//! - `record` opens a window that a person drives in place of `driver`, and reports what they do.
//! - `capture` watches a browser that another program drives. A `preset` repeats that program's set-up in a live replay.
//! - `browser` starts or reaches a browser. `connection` carries the `commands` to it and the `protocol` messages back.

mod access;
mod actions;
mod affordances;
mod attaching;
mod browser;
mod browser_context;
pub mod capture;
mod clipboard;
mod commands;
mod connection;
mod console;
mod cookies;
mod coverage;
mod devices;
pub(crate) mod doctor;
mod downloads;
mod driver;
mod evaluation;
mod events;
mod idle;
mod inert_timers;
mod input;
mod inspect;
mod intercept;
mod keys;
mod navigation;
mod network;
mod observe;
mod options;
mod playback;
mod preset;
mod protocol;
mod quota;
mod realm;
pub mod record;
mod reports;
mod reveal;
mod screencast;
mod screenshot;
mod scripts;
mod settings;
mod source_maps;
mod storage_state;
mod tabs;
mod touch;
mod traffic;
mod typing;
pub mod uploads;
mod warm_contexts;

pub use browser::{Browser, find_browser};
pub use devices::device_name;
pub use driver::{ChromiumDriver, Isolation, PageOptions};
pub use intercept::changes_data;
pub use keys::{check_key, standard_key_name};
pub use options::{
    InvalidOption, VIEWPORT_SIDES, check_no_sign_in, check_options, recorded_options,
};
pub use playback::{Cue, ForkOptions, FrontendBuild, InjectedFault, Injection, Playback};
pub use preset::Preset;
pub use storage_state::{has_state_for, read_storage_state};
