//! Cuts a screenshot down to what a step compares, and compares it with an accepted picture.

use std::ops::Range;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ImageFormat, ImageResult, RgbImage};
use retap_store::text::counted;
use retap_store::{Failure, FailureCode, Rect, Size};

/// A colour channel may differ by this much, as the smoothed edges of text and curves do between machines.
const CHANNEL_TOLERANCE: u8 = 8;
const CHANNELS: usize = 3;
const MASK: [u8; CHANNELS] = [255, 0, 255];
const HIGHLIGHT: [u8; CHANNELS] = [230, 0, 0];

#[derive(PartialEq)]
pub struct Picture(RgbImage);

/// The pixels of a picture that some bounds cover.
struct Area {
    columns: Range<usize>,
    rows: Range<usize>,
}

/// Where a pixel is, from the top left corner.
struct Pixel {
    column: usize,
    row: usize,
}

impl Picture {
    pub fn decode(png: &[u8]) -> ImageResult<Self> {
        let image = image::load_from_memory_with_format(png, ImageFormat::Png)?;
        Ok(Self(image.into_rgb8()))
    }

    pub fn encode(&self) -> ImageResult<Vec<u8>> {
        let mut png = Vec::new();
        let encoder =
            PngEncoder::new_with_quality(&mut png, CompressionType::Default, FilterType::Up);
        self.0.write_with_encoder(encoder)?;
        Ok(png)
    }

    /// Paints over a part of a screenshot of this viewport.
    pub fn mask(&mut self, bounds: Rect, viewport: Size) {
        let Some(area) = self.area_of(bounds, viewport) else {
            return;
        };
        let paint = MASK.repeat(area.columns.len());
        for row in area.rows {
            let bytes = self.bytes_of(row, &area.columns);
            self.bytes_mut()[bytes].copy_from_slice(&paint);
        }
    }

    /// Returns a part of a screenshot of this viewport, or `None` if none of it is in view.
    pub fn crop(&self, bounds: Rect, viewport: Size) -> Option<Self> {
        let area = self.area_of(bounds, viewport)?;
        let mut bytes = Vec::new();
        for row in area.rows.clone() {
            bytes.extend_from_slice(&self.0.as_raw()[self.bytes_of(row, &area.columns)]);
        }
        RgbImage::from_raw(area.columns.len() as u32, area.rows.len() as u32, bytes).map(Self)
    }

    /// Fails if the sizes differ, or if more than `tolerance` pixels do.
    pub fn compare(&self, baseline: &Self, tolerance: u32) -> Result<(), Failure> {
        if self.0.dimensions() != baseline.0.dimensions() {
            let message = format!(
                "it is {}, and the accepted picture is {}",
                self.size(),
                baseline.size()
            );
            return Err(Failure::new(FailureCode::AssertionFailed, message)
                .comparing(baseline.size(), self.size()));
        }
        let changed = self.changed_pixels(baseline);
        if changed.len() <= tolerance as usize {
            return Ok(());
        }
        let columns = span_of(changed.iter().map(|pixel| pixel.column));
        let rows = span_of(changed.iter().map(|pixel| pixel.row));
        let count = counted(changed.len(), "changed pixel");
        let message = format!(
            "it has {count}, within {}x{} at {},{}",
            columns.len(),
            rows.len(),
            columns.start,
            rows.start
        );
        let allowed = format!("at most {}", counted(tolerance as usize, "changed pixel"));
        Err(Failure::new(FailureCode::AssertionFailed, message).comparing(allowed, count))
    }

    /// Returns a pale copy with the changed pixels in red, or `None` if the sizes differ.
    pub fn highlight_changes(&self, baseline: &Self) -> Option<Self> {
        if self.0.dimensions() != baseline.0.dimensions() {
            return None;
        }
        let mut highlighted = Self(self.0.clone());
        for channel in highlighted.bytes_mut() {
            *channel = 192 + *channel / 4;
        }
        for Pixel { column, row } in self.changed_pixels(baseline) {
            let bytes = self.bytes_of(row, &(column..column + 1));
            highlighted.bytes_mut()[bytes].copy_from_slice(&HIGHLIGHT);
        }
        Some(highlighted)
    }

    /// The pictures must have the same size.
    fn changed_pixels(&self, baseline: &Self) -> Vec<Pixel> {
        let all_columns = 0..self.0.width() as usize;
        let mut changed = Vec::new();
        for row in 0..self.0.height() as usize {
            let bytes = self.bytes_of(row, &all_columns);
            let new_row = &self.0.as_raw()[bytes.clone()];
            let old_row = &baseline.0.as_raw()[bytes];
            if new_row == old_row {
                continue;
            }
            let pairs = new_row.chunks(CHANNELS).zip(old_row.chunks(CHANNELS));
            for (column, (new, old)) in pairs.enumerate() {
                if new
                    .iter()
                    .zip(old)
                    .any(|(new, old)| new.abs_diff(*old) > CHANNEL_TOLERANCE)
                {
                    changed.push(Pixel { column, row });
                }
            }
        }
        changed
    }

    fn size(&self) -> String {
        format!("{}x{} pixels", self.0.width(), self.0.height())
    }

    fn area_of(&self, bounds: Rect, viewport: Size) -> Option<Area> {
        let visible = bounds.visible_in(viewport)?;
        // On iOS, bounds are in points.
        let scale = f64::from(self.0.width()) / f64::from(viewport.width.max(1));
        let pixels = |start: i32, length: i32, limit: u32| {
            let first = (f64::from(start) * scale) as usize;
            let end = (f64::from(start + length) * scale).ceil() as usize;
            first..end.min(limit as usize)
        };
        let columns = pixels(visible.x, visible.width, self.0.width());
        let rows = pixels(visible.y, visible.height, self.0.height());
        if columns.is_empty() || rows.is_empty() {
            return None;
        }
        Some(Area { columns, rows })
    }

    fn bytes_of(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let row_start = row * self.0.width() as usize;
        (row_start + columns.start) * CHANNELS..(row_start + columns.end) * CHANNELS
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// The shortest range that holds all of the numbers.
fn span_of(numbers: impl Iterator<Item = usize> + Clone) -> Range<usize> {
    let least = numbers.clone().min().unwrap_or_default();
    least..numbers.max().map_or(least, |greatest| greatest + 1)
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    /// Each of its points is two pixels wide.
    const VIEWPORT: Size = Size {
        width: 10,
        height: 10,
    };
    const CORNER: Rect = Rect {
        x: 8,
        y: 7,
        width: 5,
        height: 5,
    };

    fn grey(level: u8) -> Picture {
        Picture(RgbImage::from_pixel(20, 20, Rgb([level; 3])))
    }

    #[test]
    fn a_tiny_difference_in_a_channel_does_not_count() {
        assert!(grey(100 + CHANNEL_TOLERANCE).compare(&grey(100), 0).is_ok());
        assert!(
            grey(101 + CHANNEL_TOLERANCE)
                .compare(&grey(100), 0)
                .is_err()
        );
    }

    #[test]
    fn a_change_is_counted_and_located_in_pixels() {
        let mut changed = grey(100);
        changed.mask(CORNER, VIEWPORT);
        assert!(changed.compare(&grey(100), 24).is_ok());
        let failure = changed.compare(&grey(100), 23).unwrap_err();
        assert_eq!(
            failure.message,
            "it has 24 changed pixels, within 4x6 at 16,14"
        );
    }

    #[test]
    fn a_crop_keeps_what_is_in_view_and_no_tolerance_allows_another_size() {
        let corner = grey(100).crop(CORNER, VIEWPORT).unwrap();
        let failure = corner.compare(&grey(100), u32::MAX).unwrap_err();
        assert_eq!(failure.actual.as_deref(), Some("4x6 pixels"));
        assert!(grey(100).crop(Rect { x: 10, ..CORNER }, VIEWPORT).is_none());
    }
}
