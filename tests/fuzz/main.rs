//! Seeded mutation fuzzing of all that retap parses. As a test it runs a fixed, short slice; `scripts/fuzz` runs on.
//!
//! Any input may be refused. None may panic, overflow, hang, or be blamed on retap with exit code 4.
#![allow(clippy::unwrap_used)]

mod bundles;
mod campaign;
mod devices;
mod forgery;
mod mutation;
mod scripts;
