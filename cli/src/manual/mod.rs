//! Tests that keep the manual and the help text true to the code.
//!
//! `examples` parses the commands that they show, `links` follows their links, and `help` checks
//! that everything has help text. `generated` keeps two pages current, whose text comes from
//! `commands_page` and `codes_page`. `markdown` and `repository` read the files for all of them. The
//! examples that need the built binary are run in `tests/e2e/manual.rs`.

mod codes_page;
mod commands_page;
pub mod examples;
mod generated;
mod help;
mod links;
mod markdown;
mod repository;
