//! A generation: a Journey built one proposed step at a time, and published only after a strict replay.
//!
//! It is a run that is suspended between commands. Each command takes the run's lock, folds its
//! [`state::Change`]s into a [`State`], and appends more. Every file in the project is a projection.

mod bundle;
mod finalize;
mod job;
mod live;
mod meta;
mod proposal;
mod reply;
mod risk;
mod session;
mod snapshot;
mod start;
mod state;
mod status;
mod step;
mod strict;

pub use finalize::{FinalizeRequest, finalize};
pub use job::finalize_detached;
pub use meta::Meta;
pub use proposal::{Binding, Challenge, Decision};
pub use reply::{Outcome, Reply, Sight};
pub(super) use risk::words;
pub use session::SessionRequest;
pub use start::{StartRequest, start};
pub use state::{Publication, Standing, State, Verification};
pub use status::{archive, list, pending_challenge, recover, status};
pub use step::{BridgeRequest, bridge, choices, confirm, manual, observe, step};
