//! The commands that come from TapHound. With `--json`, they print TapHound's JSON.
//!
//! Each file has one command's arguments and shows its result. `picker` is the prompt that `record`
//! and `generation manual` share, and `verify` is only the `--journey` part of `retap verify`.

pub mod align;
pub mod context;
pub mod generation;
pub mod journey;
pub mod observe;
mod picker;
pub mod project;
pub mod record;
pub mod ui_cache;
pub mod verify;
