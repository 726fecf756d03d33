//! Reads recorded runs. Nothing here starts an app.
//!
//! `verdict` says whether a run passed, `audit` checks that its conclusions follow from its
//! observations, and `look` shows its screens. `compare` defines what counts as a difference
//! between two runs, and `diff` reports those differences. `runs` and `bundle` manage the stored
//! runs.

pub mod audit;
pub mod body;
pub mod bundle;
pub(crate) mod compare;
pub mod diff;
pub mod look;
pub mod runs;
pub mod verdict;
