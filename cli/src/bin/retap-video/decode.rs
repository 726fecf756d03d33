//! `retap-video decode`: answers each frame of H.264 with its pixels.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::Pixel;

use crate::Result;
use crate::picture::{Converter, Decoder, fitted};

pub fn run() -> Result<()> {
    let (mut decoder, mut converter) = (Decoder::new(Id::H264)?, Converter::default());
    // `Stdout` would search every picture for line ends.
    let (mut input, mut output) = (
        io::stdin().lock(),
        File::from(io::stdout().as_fd().try_clone_to_owned()?),
    );
    while let Ok(longest_side) = number(&mut input) {
        let mut bytes = vec![0; number(&mut input)? as usize];
        input.read_exact(&mut bytes)?;
        let picture = decoder.decode(&bytes)?;
        if longest_side == 0 {
            continue;
        }
        let size = (picture.width(), picture.height());
        let (width, height) = if size.0.max(size.1) > longest_side {
            fitted(size, (longest_side, longest_side))
        } else {
            size
        };
        let rgb = converter.convert(&picture, Pixel::RGB24, (width, height))?;
        let mut answer = [width.to_be_bytes(), height.to_be_bytes()].concat();
        answer.reserve(rgb.data(0).len());
        rgb.data(0)
            .chunks(rgb.stride(0))
            .for_each(|row| answer.extend_from_slice(&row[..width as usize * 3]));
        output.write_all(&answer)?;
    }
    Ok(())
}

fn number(input: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    input
        .read_exact(&mut bytes)
        .map(|()| u32::from_be_bytes(bytes))
}
