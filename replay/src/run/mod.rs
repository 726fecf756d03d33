//! Commands that execute steps against an app, or against a recording of one.
//!
//! [`suite`] runs scripts, [`session`] takes its steps one request at a time, and [`look`] shows
//! one screen. [`verify`] repeats a recorded run, and [`shrink`] reduces a failing run to a short
//! Flow. [`record`] lets a person take the steps, and saves them as a Flow.
//! [`capture`] records the tests of another framework.
//! [`chaos`] replays a run offline with faults.
//! [`conformance`] checks what works on an attached device.
//! `sign_in` signs in ahead of a script or a replay that starts signed in.

pub mod capture;
pub mod chaos;
pub mod conformance;
pub mod look;
pub mod record;
pub mod session;
pub mod shrink;
mod sign_in;
pub mod suite;
pub mod verify;
