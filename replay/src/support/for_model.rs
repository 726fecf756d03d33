//! Scales pictures to the size at which a vision model reads them.

use std::io;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{ImageReader, ImageResult};
use retap_store::{IoContext, Result};

use super::pictures;

const QUALITY: u8 = 80;
/// Models scale down any picture that has a longer side than this.
const LONGEST_SIDE: u32 = 1568;

/// Reads a picture from a file and returns it as a JPEG that is at most `width` pixels wide.
pub fn scaled_jpeg(path: &Path, width: u32) -> Result<Vec<u8>> {
    read_and_scale(path, width)
        .map_err(io::Error::other)
        .while_trying("scale the picture", path)
}

fn read_and_scale(path: &Path, width: u32) -> ImageResult<Vec<u8>> {
    let reader = ImageReader::open(path)?.with_guessed_format()?;
    let picture = reader.decode()?.into_rgb8();
    let longest_side = u64::from(picture.width().max(picture.height()));
    let scaled_side = longest_side * u64::from(width) / u64::from(picture.width().max(1));
    let scaled = pictures::reduced(&picture, scaled_side.min(LONGEST_SIDE.into()) as u32);
    let mut jpeg = Vec::new();
    scaled.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, QUALITY))?;
    Ok(jpeg)
}
