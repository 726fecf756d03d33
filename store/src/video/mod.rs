//! A surface's video, encoded and decoded by the `retap-video` helper process.

mod clip;
mod player;
mod track;

use std::path::PathBuf;
use std::process::{Command, Stdio};

pub use clip::{Clip, Sample};
pub use player::Player;
pub use track::Frame;
pub(crate) use track::Track;

use crate::support::{Error, FailureCode, Result};

const HELPER: &str = "retap-video";

/// The helper beside this binary, else the one on PATH.
pub fn helper() -> Option<PathBuf> {
    let beside = std::env::current_exe()
        .ok()
        .map(|binary| binary.with_file_name(HELPER));
    beside
        .filter(|helper| helper.is_file())
        .or_else(|| which::which(HELPER).ok())
}

/// The versions of the helper and of its FFmpeg, or why video is off.
pub fn version() -> Result<String> {
    let answer = command("--version")?
        .stdin(Stdio::null())
        .output()
        .map_err(off)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if answer.status.success() {
        Ok(text(&answer.stdout))
    } else {
        Err(off(text(&answer.stderr)))
    }
}

fn command(mode: &str) -> Result<Command> {
    let mut command =
        Command::new(helper().ok_or_else(|| off("retap-video is not beside retap or on PATH"))?);
    command.arg(mode);
    Ok(command)
}

fn off(cause: impl std::fmt::Display) -> Error {
    Error::environment(FailureCode::VideoOff, format!("video is off: {cause}"))
        .hint("`retap doctor` says how to turn it on")
}
