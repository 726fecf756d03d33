//! Arguments that several commands share.

pub mod app;
pub mod shared;
