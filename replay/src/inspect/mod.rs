//! Reads recorded runs. Nothing here starts an app.
//!
//! `verdict` says whether a run passed, `audit` checks that its conclusions follow from its
//! observations, and `look` shows its screens. `compare` defines what counts as a difference
//! between two runs, and `diff` reports those differences. `runs` and `bundle` manage the stored
//! runs. `changes` finds what a new front end has changed over many runs, and `legibility` what it has made unreadable.

pub mod audit;
pub mod body;
pub mod bundle;
pub mod changes;
pub(crate) mod compare;
pub mod diff;
pub(crate) mod legibility;
pub mod look;
pub mod runs;
pub mod verdict;
