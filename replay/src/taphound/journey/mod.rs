//! TapHound's Journeys: their format, their replay, and the report that is built from a replay's log.
//!
//! - `format` is a Journey's file, and `rules` is what the file must satisfy beyond its shape.
//! - `compile` and `bridge` turn a Journey's steps into steps of the runner.
//! - `verify`, `record` and `observe` are the commands, and `script` loads a Journey for `run`.
//! - `choice` lists what a person can act on while recording.
//! - `report` builds TapHound's report with the failure `codes`, and `publish` writes its folder.
//! - `canonical`, `layout` and `workspace` are TapHound's hashes, screen layout and project folder.

mod bridge;
pub mod canonical;
mod choice;
mod codes;
mod compile;
mod format;
pub mod layout;
mod observe;
mod publish;
mod record;
pub mod report;
mod rules;
mod script;
mod verify;
pub mod workspace;

pub(super) use bridge::{compile_action, is_attended, require_capability};
pub use choice::Choice;
pub use codes::{JourneyFailure, Phase};
pub(super) use compile::{compile_expect, compile_from_launch};
pub use format::*;
pub use observe::{ObserveRequest, Observed, observe};
pub use record::{RecordRequest, Recorded, Recording, save_recording};
pub(crate) use script::script;
pub use verify::{JourneyRequest, JourneyVerdict, verify};
pub(super) use verify::{launch_app, replay, require_secrets, secrets_for};
