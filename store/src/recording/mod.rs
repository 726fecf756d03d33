//! The life of a run: it is claimed, recorded, shared, sealed or recovered, and listed.

pub(crate) mod catalogue;
pub(crate) mod portable_paths;
pub(crate) mod recorder;
pub(crate) mod sharing;
pub(crate) mod unsealed;
