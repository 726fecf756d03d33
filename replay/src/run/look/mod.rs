//! `look` at a live app.
//!
//! `target` opens an app for one look and describes its screen. `session` gives the same
//! description for a session that is already running.

mod session;
mod target;

pub(crate) use session::LiveSession;
pub use target::TargetLook;
pub(crate) use target::{TargetRequest, actions, at_target};
