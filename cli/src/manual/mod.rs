//! Tests that hold the manual and the help text to the real commands.

pub mod examples;
