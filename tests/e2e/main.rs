//! The binary, end to end. One module for each topic.
#![allow(clippy::unwrap_used)]

mod feedback;
mod mcp;
mod session;
