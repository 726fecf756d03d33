//! A surface's video, encoded and decoded by the `retap-video` helper process.
//!
//! `track` feeds frames to the helper during a run. `clip` locates the frames of a recorded video,
//! and `player` has the helper decode them.

mod clip;
mod player;
mod track;

use std::env;
use std::fmt::Display;
use std::fs;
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
    // On macOS, `current_exe` may be the link that retap was started by.
    if let Ok(binary) = env::current_exe().and_then(fs::canonicalize) {
        let beside = binary.with_file_name(HELPER);
        if beside.is_file() {
            return Some(beside);
        }
    }
    which::which(HELPER).ok()
}

/// The versions of the helper and of its FFmpeg, or why video is off.
pub fn version() -> Result<String> {
    let output = command("--version")?
        .stdin(Stdio::null())
        .output()
        .map_err(video_off)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(video_off(text(&output.stderr)))
    }
}

fn command(mode: &str) -> Result<Command> {
    let helper = helper().ok_or_else(|| video_off("retap-video is not beside retap or on PATH"))?;
    let mut command = Command::new(helper);
    command.arg(mode);
    Ok(command)
}

fn video_off(cause: impl Display) -> Error {
    Error::environment(FailureCode::VideoOff, format!("video is off: {cause}"))
        .hint("`retap doctor` says how to turn it on")
}
