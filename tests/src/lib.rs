//! What the tests share: a sandbox that runs the `retap` binary, fixture servers and simulated devices.
#![allow(clippy::unwrap_used)]

pub mod android;
mod display;
pub mod faulty_app;
pub mod ios;
pub mod kiosk;
mod mcp_client;
mod real_app;
mod sandbox;
pub mod secure_site;
pub mod seeded_run;
mod server;
pub mod small_app;
pub mod small_web;
pub mod social_app;

use std::path::{Path, PathBuf};

pub use display::Display;
pub use mcp_client::McpClient;
pub use real_app::RealApp;
pub use sandbox::{Outcome, Sandbox, binary, wait_until};
pub use server::{Server, fixture_files, free_port};

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// A path in the corpus: `$RETAP_CORPUS`, else `../shared/corpus`.
pub fn corpus(path: &str) -> PathBuf {
    let root = std::env::var_os("RETAP_CORPUS")
        .map_or_else(|| repository("../shared/corpus"), PathBuf::from);
    assert!(
        root.is_dir(),
        "the corpus is not at {}; set RETAP_CORPUS",
        root.display()
    );
    root.join(path)
}
