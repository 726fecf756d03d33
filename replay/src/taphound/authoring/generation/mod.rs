//! A generation: a Journey that is built one proposed step at a time, and published only after a strict replay.
//!
//! A generation is a run that is suspended between commands. Each command takes the run's lock, folds
//! the log's changes into a [`State`], and appends more. Every file that it writes in the project is
//! derived from that log.
//!
//! - The commands are in `start`, `step`, `status`, `finalize` and `job`, and their results in `reply`.
//! - `state` defines the log's changes, and `session` opens the log for one command.
//! - A `proposal` is bound to a `snapshot`. `admission` checks it without the device, using `risk`,
//!   and issues a `challenge` if a person must confirm it.
//! - `attached` connects to the device and observes it, and `execute` performs an admitted step.
//! - `replay` verifies a Journey strictly. `bundle` and `meta` are published beside it.

mod admission;
mod attached;
mod bundle;
mod challenge;
mod execute;
mod finalize;
mod job;
mod meta;
mod proposal;
mod replay;
mod reply;
mod risk;
mod session;
mod snapshot;
mod start;
mod state;
mod status;
mod step;

pub use challenge::{Challenge, Decision};
pub use finalize::{FinalizeRequest, finalize};
pub use job::finalize_detached;
pub use meta::Meta;
pub use proposal::Binding;
pub use reply::{Inspection, ObservedSnapshot, Outcome, Reply, Success};
pub use session::SessionRequest;
pub use start::{StartRequest, start};
pub use state::{Lifecycle, Publication, State, Verification};
pub use status::{archive, list, pending_challenge, recover, status};
pub use step::{BridgeRequest, bridge, choices, confirm, manual, observe, step};
