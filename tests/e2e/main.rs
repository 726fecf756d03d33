//! The binary, end to end. One module for each topic.
#![allow(clippy::unwrap_used)]

mod assert_ai;
mod browser;
mod feedback;
mod flow;
mod mcp;
mod offline;
mod secrets;
mod session;
mod step_loop;
mod verify;
