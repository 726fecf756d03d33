//! Commands that execute steps against an app, or against a recording of one.

pub mod look;
pub mod session;
pub mod shrink;
pub mod suite;
pub mod verify;
