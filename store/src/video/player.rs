//! Decodes frames in the helper process, so that a fault in the decoder cannot crash retap.
//!
//! `retap-video decode` reads frames: the longest side wanted, the frame's length, and its H.264. Unless that side
//! is 0, it answers with a width, a height and RGB pixels. Each number is a big-endian u32.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use image::RgbImage;

use super::{Clip, Sample, video_off};
use crate::support::{Error, Result};

const IO_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Player {
    helper: Child,
    channel: UnixStream,
}

impl Player {
    /// Starts the helper without waiting for it. Loading FFmpeg takes longer than decoding a frame,
    /// so call this before other work.
    pub fn start() -> Result<Self> {
        let command = super::command("decode")?;
        Self::spawn(command).map_err(video_off)
    }

    fn spawn(mut command: Command) -> io::Result<Self> {
        let (channel, helper_end) = UnixStream::pair()?;
        channel.set_read_timeout(Some(IO_TIMEOUT))?;
        channel.set_write_timeout(Some(IO_TIMEOUT))?;
        command
            .stdin(OwnedFd::from(helper_end.try_clone()?))
            .stdout(OwnedFd::from(helper_end))
            .stderr(Stdio::null());
        // The helper gets its own process group, because the video would look damaged if Ctrl-C
        // killed it. It exits when its input closes.
        command.process_group(0);
        let helper = command.spawn()?;
        Ok(Self { helper, channel })
    }

    /// Decodes the last of `samples`, which lists the clip's frames up to the wanted one. Only the
    /// frames since its keyframe are decoded.
    pub fn seek(&mut self, clip: &Clip, samples: &[Sample]) -> Result<RgbImage> {
        let (wanted, earlier) = samples
            .split_last()
            .ok_or_else(|| Error::internal("there is no frame to seek"))?;
        let keyframe = samples
            .iter()
            .rposition(|sample| sample.is_key)
            .unwrap_or(0);
        for sample in earlier.iter().skip(keyframe) {
            self.send(clip, sample, 0).map_err(decode_error)?;
        }
        self.play(clip, wanted, u32::MAX)
    }

    /// Decodes a keyframe, or the frame after the one last decoded, and scales it so that no side
    /// exceeds `longest_side`.
    pub fn play(&mut self, clip: &Clip, sample: &Sample, longest_side: u32) -> Result<RgbImage> {
        self.send(clip, sample, longest_side)
            .and_then(|()| self.receive())
            .map_err(decode_error)
    }

    /// Stops the helper without waiting for it to exit. No more frames can be decoded.
    pub fn dismiss(&mut self) {
        self.helper.kill().ok();
    }

    fn send(&mut self, clip: &Clip, sample: &Sample, longest_side: u32) -> io::Result<()> {
        let bytes = clip.annex_b(sample)?;
        let mut message = Vec::new();
        message.extend(longest_side.to_be_bytes());
        message.extend((bytes.len() as u32).to_be_bytes());
        message.extend(bytes);
        self.channel.write_all(&message)
    }

    fn receive(&mut self) -> io::Result<RgbImage> {
        let mut size = [[0; 4]; 2];
        self.channel.read_exact(size.as_flattened_mut())?;
        let mut picture = RgbImage::new(u32::from_be_bytes(size[0]), u32::from_be_bytes(size[1]));
        self.channel.read_exact(&mut picture)?;
        Ok(picture)
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        self.dismiss();
        self.helper.wait().ok();
    }
}

/// Reports that video is off if the helper cannot run at all, and otherwise that the video is damaged.
fn decode_error(error: io::Error) -> Error {
    match super::version() {
        Err(unavailable) => unavailable,
        Ok(_) => Error::damaged(format!("the video cannot be decoded: {error}")),
    }
}
