//! Writes each finding's screenshot, with a frame around the element at fault.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::{ImageFormat, Rgb};
use retap_store::{Error, Finding, Rect, Result, Run, files};

const COLOUR: Rgb<u8> = Rgb([230, 0, 60]);
const THICKNESS: i64 = 4;
/// Only this many findings, the most severe, get a file. The report shows them all.
const MAX_WRITTEN: usize = 60;

/// Writes the screenshots into `folder`, and returns their paths by finding id.
pub(super) fn write(
    run: &Run,
    findings: &[Finding],
    folder: &Path,
) -> Result<BTreeMap<String, PathBuf>> {
    let timeline = run.timeline();
    let mut written = BTreeMap::new();
    for finding in findings.iter().take(MAX_WRITTEN) {
        let screen = finding
            .screen_index
            .and_then(|index| timeline.screen(index));
        let Some(screen) = screen else {
            continue;
        };
        let Some(screenshot) = screen.screenshot else {
            continue;
        };
        let mut png = run.blob(screenshot)?;
        if let Some(bounds) = finding.bounds {
            let viewport_width = run.tree(screen.tree)?.viewport.width;
            png = draw_frame(&png, bounds, viewport_width)
                .map_err(|error| Error::internal(format!("cannot mark a screenshot: {error}")))?;
        }
        let path = folder.join(format!("finding-{}.png", files::slug(&finding.id)));
        files::write_atomically(&path, &png)?;
        written.insert(finding.id.clone(), path);
    }
    Ok(written)
}

/// Draws a frame around `bounds`, which are in the viewport's units rather than the picture's pixels.
fn draw_frame(png: &[u8], bounds: Rect, viewport_width: u32) -> image::ImageResult<Vec<u8>> {
    let mut picture = image::load_from_memory_with_format(png, ImageFormat::Png)?.into_rgb8();
    let width = i64::from(picture.width());
    let height = i64::from(picture.height());
    let to_pixels = |units: i32| i64::from(units) * width / i64::from(viewport_width.max(1));
    let left = (to_pixels(bounds.x) - THICKNESS).max(0);
    let top = (to_pixels(bounds.y) - THICKNESS).max(0);
    let right = (to_pixels(bounds.x) + to_pixels(bounds.width) + THICKNESS).min(width);
    let bottom = (to_pixels(bounds.y) + to_pixels(bounds.height) + THICKNESS).min(height);
    for y in top..bottom {
        for x in left..right {
            let to_side = (x - left).min(right - 1 - x);
            let to_top_or_bottom = (y - top).min(bottom - 1 - y);
            if to_side < THICKNESS || to_top_or_bottom < THICKNESS {
                picture.put_pixel(x as u32, y as u32, COLOUR);
            }
        }
    }
    let mut encoded = Cursor::new(Vec::new());
    picture.write_to(&mut encoded, ImageFormat::Png)?;
    Ok(encoded.into_inner())
}
