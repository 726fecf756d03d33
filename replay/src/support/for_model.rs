//! Pictures at the size that a model reads them.

use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use retap_store::{IoContext, Result};

const QUALITY: u8 = 80;
/// Models shrink anything with a longer side than this themselves.
const LONGEST_SIDE: u32 = 1568;

/// The picture in a file, at most `width` wide.
pub fn scaled_jpeg(path: &Path, width: u32) -> Result<Vec<u8>> {
    let scaled = || {
        let picture = image::ImageReader::open(path)?
            .with_guessed_format()?
            .decode()?
            .into_rgb8();
        let longest = u64::from(picture.width().max(picture.height()));
        let at_that_width = longest * u64::from(width) / u64::from(picture.width().max(1));
        let picture = crate::support::pictures::reduced(
            &picture,
            at_that_width.min(LONGEST_SIDE.into()) as u32,
        );
        let mut jpeg = Vec::new();
        picture
            .write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, QUALITY))
            .map(|()| jpeg)
    };
    scaled()
        .map_err(std::io::Error::other)
        .while_trying("scale the picture", path)
}
