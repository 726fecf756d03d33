//! Recognises text and shapes that were drawn again a fraction of a pixel away.
//!
//! A browser keeps the picture of a layer that it drew during an animation, so the same screen comes out with slightly
//! different edges from run to run.

use image::imageops::crop_imm;
use image::{GrayImage, RgbImage, imageops};
use retap_store::Rect;

use super::screens::widened;

/// A move by a whole pixel changes some edge by the whole contrast. Half a pixel stays below this share of it.
const MAX_SHARE_OF_CONTRAST: f64 = 0.6;
/// What one side of a stroke loses, the other gains. A change of colour or weight leaves more than this share over.
const MAX_UNBALANCED_SHARE: f64 = 0.1;
/// How much rounding may add to the change of a pixel.
const ROUNDING: u8 = 6;
/// The darkest part of a letter lies within this many pixels of any other.
const LETTER_REACH: u32 = 3;

/// Whether all that differs in the area is explained by a move of half a pixel or less.
pub(super) fn is_shifted(before: &RgbImage, after: &RgbImage, area: Rect) -> bool {
    let before = brightness_around(before, area);
    let after = brightness_around(after, area);
    let mut largest_change = 0;
    let mut total_change = 0.0;
    let mut balance = 0.0;
    for (x, y, old) in before.enumerate_pixels() {
        let new = after.get_pixel(x, y);
        let change = old[0].abs_diff(new[0]);
        let contrast =
            |reach| contrast_at(&before, x, y, reach).max(contrast_at(&after, x, y, reach));
        if change > ROUNDING {
            let is_on_edge = change <= contrast(1);
            let limit = MAX_SHARE_OF_CONTRAST * f64::from(contrast(LETTER_REACH));
            if !is_on_edge || f64::from(change) > limit {
                return false;
            }
        }
        largest_change = largest_change.max(change);
        total_change += f64::from(change);
        balance += f64::from(new[0]) - f64::from(old[0]);
    }
    // Two hues of one brightness differ in nothing that is measured here.
    largest_change > ROUNDING && balance.abs() <= MAX_UNBALANCED_SHARE * total_change
}

/// Returns the area in grey, with a margin.
fn brightness_around(picture: &RgbImage, area: Rect) -> GrayImage {
    let area = widened(area, LETTER_REACH as i32);
    let x = area.x.max(0) as u32;
    let y = area.y.max(0) as u32;
    let part = crop_imm(picture, x, y, area.width as u32, area.height as u32);
    imageops::grayscale(&*part)
}

/// Returns the contrast among the pixels that lie within `reach` of one.
fn contrast_at(picture: &GrayImage, x: u32, y: u32, reach: u32) -> u8 {
    let mut darkest = u8::MAX;
    let mut brightest = u8::MIN;
    for row in y.saturating_sub(reach)..=y + reach {
        for column in x.saturating_sub(reach)..=x + reach {
            if let Some(pixel) = picture.get_pixel_checked(column, row) {
                darkest = darkest.min(pixel[0]);
                brightest = brightest.max(pixel[0]);
            }
        }
    }
    brightest.saturating_sub(darkest)
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    const AREA: Rect = Rect {
        x: 2,
        y: 2,
        width: 36,
        height: 6,
    };

    /// A bar on white, with smoothed edges.
    fn bar(left: f64, width: f64, ink: [u8; 3]) -> RgbImage {
        RgbImage::from_fn(40, 10, |x, _| {
            let x = f64::from(x);
            let covered = ((x + 1.0).min(left + width) - x.max(left)).max(0.0);
            Rgb(ink.map(|level| (255.0 - covered * f64::from(255 - level)).round() as u8))
        })
    }

    #[test]
    fn a_shape_that_moved_by_a_fraction_of_a_pixel_is_the_same() {
        for left in [9.75, 10.25, 10.5] {
            let moved = bar(left, 3.0, [0; 3]);
            assert!(is_shifted(&bar(10.0, 3.0, [0; 3]), &moved, AREA), "{left}");
        }
    }

    #[test]
    fn a_grey_line_that_jumped_across_black_text_is_not() {
        let [before, after] = [5.0, 35.0].map(|left| {
            let mut picture = bar(left, 1.0, [136; 3]);
            picture.put_pixel(20, 5, Rgb([0; 3]));
            picture
        });
        assert!(!is_shifted(&before, &after, AREA));
    }

    #[test]
    fn a_shape_that_moved_further_or_changed_its_weight_or_colour_is_not() {
        let before = bar(10.0, 3.0, [90; 3]);
        let changed = [
            bar(11.0, 3.0, [90; 3]),
            bar(20.0, 3.0, [90; 3]),
            bar(10.0, 3.4, [90; 3]),
            bar(10.0, 3.0, [120; 3]),
            bar(10.0, 3.0, [200, 60, 60]),
        ];
        for (position, after) in changed.iter().enumerate() {
            assert!(!is_shifted(&before, after, AREA), "{position}");
        }
    }
}
