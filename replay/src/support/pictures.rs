//! Decodes, scales, compares and encodes screenshots.

use std::io::Cursor;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ImageFormat, ImageReader, RgbImage, imageops};
use retap_store::{Error, FailureCode, Hash, Result, Run};

/// Decodes one of a run's screenshots. One that cannot be decoded is reported as a damaged bundle.
pub(crate) fn screenshot(run: &Run, hash: Hash) -> Result<RgbImage> {
    decode(&run.blob(hash)?).map_err(|error| {
        Error::check_failed(
            FailureCode::BundleDamaged,
            format!("blob {hash}: {}", error.message),
        )
        .hint("get a fresh copy of the bundle from its source")
    })
}

/// Decodes a PNG. The decoder refuses an image that would take more than 512 MiB.
pub(crate) fn decode(png: &[u8]) -> Result<RgbImage> {
    match ImageReader::with_format(Cursor::new(png), ImageFormat::Png).decode() {
        Ok(picture) => Ok(picture.into_rgb8()),
        Err(error) => Err(Error::internal(format!("this is no screenshot: {error}"))),
    }
}

/// Scales a picture down so that no side exceeds `longest_side`, keeping its aspect ratio.
pub(crate) fn reduced(picture: &RgbImage, longest_side: u32) -> RgbImage {
    let (width, height) = picture.dimensions();
    let scale = (f64::from(longest_side) / f64::from(width.max(height))).min(1.0);
    let scaled = |side: u32| ((f64::from(side) * scale).round() as u32).max(1);
    imageops::thumbnail(picture, scaled(width), scaled(height))
}

/// Whether two pixels differ by more than `level` in any channel.
pub(crate) fn are_apart(one: &[u8; 3], other: &[u8; 3], level: u8) -> bool {
    one[0].abs_diff(other[0]) > level
        || one[1].abs_diff(other[1]) > level
        || one[2].abs_diff(other[2]) > level
}

pub(crate) fn png(picture: &RgbImage) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    picture
        .write_with_encoder(PngEncoder::new_with_quality(
            &mut bytes,
            CompressionType::Fast,
            FilterType::Up,
        ))
        .map_err(|error| Error::internal(format!("cannot encode a PNG: {error}")))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reduced_picture_keeps_its_aspect_ratio_and_never_grows() {
        let picture = RgbImage::new(400, 100);
        assert_eq!(reduced(&picture, 200).dimensions(), (200, 50));
        assert_eq!(reduced(&picture, 800).dimensions(), (400, 100));
    }
}
