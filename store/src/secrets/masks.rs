//! Paints over the elements of a screenshot that show a secret.

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ImageFormat, Rgb};

use super::names_in;
use crate::event::{Element, Rect, Tree};

const MASK: Rgb<u8> = Rgb([70, 70, 78]);

/// The bounds of the innermost elements whose text or value holds a placeholder.
pub fn places(tree: &Tree) -> Vec<Rect> {
    let counts: Vec<usize> = tree.elements.iter().map(secrets_shown).collect();
    if counts.iter().all(|&count| count == 0) {
        return Vec::new();
    }
    // How many of an element's secrets the elements inside it account for. Children come after their parent.
    let mut inside = vec![0; counts.len()];
    for (index, parent) in tree.parents().into_iter().enumerate().rev() {
        if let Some(parent) = parent {
            inside[parent] += counts[index].max(inside[index]);
        }
    }
    let mut places = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        let shows_own_secret = counts[index] > inside[index];
        if shows_own_secret && let Some(visible) = element.bounds.visible_in(tree.viewport) {
            places.push(visible);
        }
    }
    places
}

fn secrets_shown(element: &Element) -> usize {
    let count = |text: &str| {
        if text.contains("__RETAP_") {
            names_in(text).count()
        } else {
            0
        }
    };
    let value = element.value.as_deref().unwrap_or_default();
    if element.text.is_empty() && value.is_empty() {
        return count(&element.label);
    }
    count(&element.text).max(count(value))
}

/// Masks the secrets in a PNG. Returns `None` if it shows a secret and cannot be decoded or
/// encoded.
pub fn apply(png: Vec<u8>, tree: &Tree) -> Option<Vec<u8>> {
    let places = places(tree);
    if places.is_empty() {
        return Some(png);
    }
    let mut picture = image::load_from_memory_with_format(&png, ImageFormat::Png)
        .ok()?
        .into_rgb8();
    // On iOS, bounds are in points.
    let scale = f64::from(picture.width()) / f64::from(tree.viewport.width.max(1));
    let pixels = |start: i32, length: i32, limit: u32| {
        let first = (f64::from(start) * scale) as u32;
        let end = (f64::from(start + length) * scale).ceil() as u32;
        first..end.min(limit)
    };
    for place in places {
        for y in pixels(place.y, place.height, picture.height()) {
            for x in pixels(place.x, place.width, picture.width()) {
                picture.put_pixel(x, y, MASK);
            }
        }
    }
    let mut masked = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut masked, CompressionType::Fast, FilterType::Up);
    picture.write_with_encoder(encoder).ok()?;
    Some(masked)
}
