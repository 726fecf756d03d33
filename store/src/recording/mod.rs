//! Recording runs and finding them again.
//!
//! The `catalogue` starts a run and lists each run as an `entry`. The `recorder` appends to the
//! run's folder, which `unsealed` manages and finally seals into a bundle. `sharing` lets other
//! processes read a run while it records. `portable_paths` keeps local paths out of the log.

pub(crate) mod catalogue;
pub(crate) mod entry;
pub(crate) mod portable_paths;
pub(crate) mod recorder;
pub(crate) mod sharing;
pub(crate) mod unsealed;
