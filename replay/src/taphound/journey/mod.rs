//! TapHound's Journeys: their format, their replay through the step loop, and the report projected from its log.

mod bridge;
pub mod canonical;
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

pub use bridge::{compile_action, demand_capability, is_attended};
pub use codes::{JourneyFailure, Phase};
pub use compile::{compile_deed, compile_expect, compile_steps, opening_steps};
pub use format::*;
pub use observe::{ObserveRequest, Observed, observe};
pub use record::{Choice, RecordRequest, Recorded, Recording, save_recording};
pub(crate) use script::script;
pub use verify::{JourneyRequest, JourneyVerdict, replay, verify};
pub(crate) use verify::{require_secrets, secrets_for};
