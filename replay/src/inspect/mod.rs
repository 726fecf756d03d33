//! Reading recorded runs. Nothing here starts an app.

pub mod audit;
pub mod bundle;
pub(crate) mod compare;
pub mod diff;
pub mod look;
pub mod runs;
pub mod verdict;
