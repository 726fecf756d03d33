//! The binary, end to end. One module for each topic.
#![allow(clippy::unwrap_used)]

mod android;
mod assert_ai;
mod audit;
mod browser;
mod bundle;
mod ci;
mod comparing;
mod diff;
mod explore;
mod faults;
mod feedback;
mod flow;
mod flows;
mod hostile_text;
mod interruption;
mod ios;
mod limits;
mod look;
mod matching;
mod mcp;
mod offline;
mod recordings;
mod report;
mod requests;
mod secrets;
mod session;
mod shrink;
mod step_loop;
mod suites;
mod targets;
mod terminal;
mod verify;
mod video;
