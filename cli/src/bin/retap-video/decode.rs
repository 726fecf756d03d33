//! `retap-video decode`: answers each frame of H.264 with its pixels.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::Pixel;

use crate::Result;
use crate::picture::{Converter, Decoder, limited};

pub fn run() -> Result<()> {
    let mut decoder = Decoder::new(Id::H264)?;
    let mut converter = Converter::default();
    let mut input = io::stdin().lock();
    // `Stdout` would search every picture for line ends.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    while let Ok(longest_side) = read_u32(&mut input) {
        let mut bytes = vec![0; read_u32(&mut input)? as usize];
        input.read_exact(&mut bytes)?;
        let picture = decoder.decode(&bytes)?;
        // Zero asks for no pixels: the frame is only a reference for later ones.
        if longest_side == 0 {
            continue;
        }
        let size = (picture.width(), picture.height());
        let (width, height) = limited(size, longest_side);
        let rgb = converter.convert(&picture, Pixel::RGB24, (width, height))?;
        let mut answer = [width.to_be_bytes(), height.to_be_bytes()].concat();
        answer.reserve(rgb.data(0).len());
        for row in rgb.data(0).chunks(rgb.stride(0)) {
            answer.extend_from_slice(&row[..width as usize * 3]);
        }
        output.write_all(&answer)?;
    }
    Ok(())
}

fn read_u32(input: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    input.read_exact(&mut bytes)?;
    Ok(u32::from_be_bytes(bytes))
}
