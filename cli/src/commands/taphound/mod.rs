//! The commands that come from TapHound. They print its JSON.

pub mod align;
pub mod context;
pub mod generation;
pub mod journey;
pub mod observe;
pub mod picker;
pub mod project;
pub mod record;
pub mod ui_cache;
pub mod verify;
