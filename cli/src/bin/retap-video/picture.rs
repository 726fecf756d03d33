//! Compressed bytes to pixels, and pixels from one size and format to another.

use ffmpeg_next::codec::{self, Id};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::software::scaling;
use ffmpeg_next::{Dictionary, Packet, decoder, frame};
use image::{DynamicImage, ImageFormat};

use crate::Result;

/// Refuses a hostile header before it exhausts memory; 8192 by 8192 is the largest viewport.
const MAX_PIXELS: &str = "70000000";
/// Dark grey, in the luma plane and the two chroma planes.
const BACKDROP: [u8; 3] = [40, 128, 128];

/// How many pixels one sample covers along each side, in the same three planes.
const SUBSAMPLING: [usize; 3] = [1, 2, 2];

pub type Size = (u32, u32);

pub struct Decoder(decoder::Video);

impl Decoder {
    pub fn new(id: Id) -> Result<Self> {
        let codec =
            decoder::find(id).ok_or_else(|| format!("this FFmpeg cannot decode {}", id.name()))?;
        let mut context = codec::Context::new_with_codec(codec);
        context.set_flags(codec::Flags::LOW_DELAY);
        let options = Dictionary::from_iter([("max_pixels", MAX_PIXELS), ("threads", "1")]);
        Ok(Self(
            context.decoder().open_as_with(codec, options)?.video()?,
        ))
    }

    /// `bytes` hold exactly one picture.
    pub fn decode(&mut self, bytes: &[u8]) -> Result<frame::Video> {
        let mut picture = frame::Video::empty();
        self.0.send_packet(&Packet::copy(bytes))?;
        self.0.receive_frame(&mut picture)?;
        Ok(picture)
    }
}

/// The `image` crate inflates a screenshot several times faster than FFmpeg does.
pub fn from_png(bytes: &[u8]) -> Result<frame::Video> {
    let decoded = image::load_from_memory_with_format(bytes, ImageFormat::Png)?;
    let width = decoded.width();
    let height = decoded.height();
    let (format, pixels) = match decoded {
        DynamicImage::ImageRgba8(pixels) => (Pixel::RGBA, pixels.into_raw()),
        other => (Pixel::RGB24, other.into_rgb8().into_raw()),
    };
    let mut picture = frame::Video::new(format, width, height);
    let stride = picture.stride(0);
    let row_length = pixels.len() / height as usize;
    for (row, source) in picture
        .data_mut(0)
        .chunks_mut(stride)
        .zip(pixels.chunks(row_length))
    {
        row[..row_length].copy_from_slice(source);
    }
    Ok(picture)
}

/// Keeps its tables from one picture to the next.
#[derive(Default)]
pub struct Converter(Option<scaling::Context>);

impl Converter {
    pub fn convert(
        &mut self,
        picture: &frame::Video,
        format: Pixel,
        (width, height): Size,
    ) -> Result<frame::Video> {
        let source = scaling::context::Definition {
            format: picture.format(),
            width: picture.width(),
            height: picture.height(),
        };
        let destination = scaling::context::Definition {
            format,
            width,
            height,
        };
        let reusable = self
            .0
            .take()
            .filter(|scaler| *scaler.input() == source && *scaler.output() == destination);
        let method = if width < source.width {
            scaling::Flags::AREA
        } else {
            scaling::Flags::FAST_BILINEAR
        };
        let scaler = self.0.insert(match reusable {
            Some(scaler) => scaler,
            None => scaling::Context::get(
                source.format,
                source.width,
                source.height,
                format,
                width,
                height,
                method,
            )?,
        });
        let mut converted = frame::Video::empty();
        scaler.run(picture, &mut converted)?;
        Ok(converted)
    }

    /// Scales the picture to fit `area` without distortion, and centres it on a canvas with the even
    /// sides that H.264 needs.
    pub fn fit(&mut self, picture: &frame::Video, area: Size) -> Result<frame::Video> {
        let size = fitted((picture.width(), picture.height()), area);
        let converted = self.convert(picture, Pixel::YUV420P, size)?;
        if size == even(area) {
            return Ok(converted);
        }
        let mut canvas = blank(area);
        // The margins are even, because the chroma planes have half the resolution.
        let left = ((area.0 - size.0) / 4 * 2) as usize;
        let top = ((area.1 - size.1) / 4 * 2) as usize;
        for (plane, subsampling) in SUBSAMPLING.into_iter().enumerate() {
            let stride = canvas.stride(plane);
            let width = converted.plane_width(plane) as usize;
            let rows = canvas
                .data_mut(plane)
                .chunks_mut(stride)
                .skip(top / subsampling);
            for (row, source) in rows.zip(converted.data(plane).chunks(converted.stride(plane))) {
                row[left / subsampling..][..width].copy_from_slice(&source[..width]);
            }
        }
        Ok(canvas)
    }
}

pub fn blank(area: Size) -> frame::Video {
    let (width, height) = even(area);
    let mut canvas = frame::Video::new(Pixel::YUV420P, width, height);
    for (plane, level) in BACKDROP.into_iter().enumerate() {
        canvas.data_mut(plane).fill(level);
    }
    canvas
}

pub fn even((width, height): Size) -> Size {
    (width.next_multiple_of(2), height.next_multiple_of(2))
}

/// Scales a size down, if need be, so that neither side exceeds `max_side`.
pub fn limited((width, height): Size, max_side: u32) -> Size {
    if width.max(height) > max_side {
        fitted((width, height), (max_side, max_side))
    } else {
        (width, height)
    }
}

/// Returns the largest size of the same shape within `area`. A side that falls short only by
/// rounding is stretched to fill it.
fn fitted((width, height): Size, area: Size) -> Size {
    let horizontal_scale = f64::from(area.0) / f64::from(width);
    let vertical_scale = f64::from(area.1) / f64::from(height);
    let scale = horizontal_scale.min(vertical_scale);
    let scale_side = |side: u32, limit: u32| {
        let scaled = (f64::from(side) * scale).round() as u32;
        if scaled + 2 >= limit {
            limit
        } else {
            scaled.max(2)
        }
    };
    (scale_side(width, area.0), scale_side(height, area.1))
}
