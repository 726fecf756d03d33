//! Has the helper decode frames, so that a fault in the decoder cannot take retap down.
//!
//! `retap-video decode` reads frames: the longest side wanted, the frame's length, and its H.264. Unless that side
//! is 0, it answers with a width, a height and RGB pixels. Each number is a big-endian u32.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use image::RgbImage;

use super::{Clip, Sample, off};
use crate::support::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Player {
    helper: Child,
    channel: UnixStream,
}

impl Player {
    /// Returns at once. Loading FFmpeg takes longer than decoding a frame, so call this before other work.
    pub fn start() -> Result<Self> {
        let mut command = super::command("decode")?;
        let mut spawn = || {
            let (channel, far_end) = UnixStream::pair()?;
            channel.set_read_timeout(Some(PATIENCE))?;
            channel.set_write_timeout(Some(PATIENCE))?;
            command
                .stdin(OwnedFd::from(far_end.try_clone()?))
                .stdout(OwnedFd::from(far_end))
                .stderr(Stdio::null());
            // Ended by Ctrl-C, it would make the video look damaged. It ends when its input does.
            command.process_group(0);
            io::Result::Ok(Self {
                helper: command.spawn()?,
                channel,
            })
        };
        spawn().map_err(off)
    }

    /// The last of `samples`, which are those of the clip up to it. Only frames since its keyframe are decoded.
    pub fn seek(&mut self, clip: &Clip, samples: &[Sample]) -> Result<RgbImage> {
        let (wanted, earlier) = samples
            .split_last()
            .ok_or_else(|| Error::internal("there is no frame to seek"))?;
        for sample in earlier.iter().skip(
            samples
                .iter()
                .rposition(|sample| sample.is_key)
                .unwrap_or(0),
        ) {
            self.send(clip, sample, 0).map_err(failed)?;
        }
        self.play(clip, wanted, u32::MAX)
    }

    /// A keyframe, or the frame after the one last decoded, reduced so that no side exceeds `longest_side`.
    pub fn play(&mut self, clip: &Clip, sample: &Sample, longest_side: u32) -> Result<RgbImage> {
        self.send(clip, sample, longest_side)
            .and_then(|()| self.receive())
            .map_err(failed)
    }

    /// Lets the helper exit while the caller goes on to other work. No more frames can be had.
    pub fn dismiss(&mut self) {
        self.helper.kill().ok();
    }

    fn send(&mut self, clip: &Clip, sample: &Sample, longest_side: u32) -> io::Result<()> {
        let bytes = clip.annex_b(sample)?;
        self.channel.write_all(
            &[
                &longest_side.to_be_bytes()[..],
                &(bytes.len() as u32).to_be_bytes(),
                &bytes,
            ]
            .concat(),
        )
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

/// Tells a helper that cannot run from a video that it cannot decode.
fn failed(error: io::Error) -> Error {
    super::version()
        .err()
        .unwrap_or_else(|| Error::damaged(format!("the video cannot be decoded: {error}")))
}
