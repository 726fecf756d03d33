//! A surface's video, encoded and decoded by the `retap-video` helper process.

mod clip;
mod track;

use std::path::PathBuf;

pub use clip::Clip;
pub use track::Frame;
pub(crate) use track::Track;

const HELPER: &str = "retap-video";

/// The helper beside this binary, else the one on PATH.
pub fn helper() -> Option<PathBuf> {
    let beside = std::env::current_exe().ok().map(|binary| binary.with_file_name(HELPER));
    beside.filter(|helper| helper.is_file()).or_else(|| which::which(HELPER).ok())
}
