//! `look` at a live app: a target that is opened for the purpose, or the live session.

mod session;
mod target;

pub(crate) use session::LiveSession;
pub use target::TargetLook;
pub(crate) use target::{TargetRequest, actions, at_target};
