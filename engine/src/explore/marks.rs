//! Writes each finding's screenshot, with a frame around the element at fault.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::{ImageFormat, Rgb};
use retap_store::{Error, Finding, Rect, Result, Run, files};

const COLOUR: Rgb<u8> = Rgb([230, 0, 60]);
const THICKNESS: i64 = 4;
/// The most severe findings get a file; the report shows them all.
const MAX_WRITTEN: usize = 60;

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
        let Some((screen, screenshot)) =
            screen.and_then(|screen| Some((screen, screen.screenshot?)))
        else {
            continue;
        };
        let mut png = run.blob(screenshot)?;
        if let Some(bounds) = finding.bounds {
            png = marked(&png, bounds, run.tree(screen.tree)?.viewport.width)
                .map_err(|error| Error::internal(format!("cannot mark a screenshot: {error}")))?;
        }
        let path = folder.join(format!("finding-{}.png", files::slug(&finding.id)));
        files::write_atomically(&path, &png)?;
        written.insert(finding.id.clone(), path);
    }
    Ok(written)
}

fn marked(png: &[u8], bounds: Rect, viewport_width: u32) -> image::ImageResult<Vec<u8>> {
    let mut picture = image::load_from_memory_with_format(png, ImageFormat::Png)?.into_rgb8();
    let (width, height) = (i64::from(picture.width()), i64::from(picture.height()));
    let scaled = |units: i32| i64::from(units) * width / i64::from(viewport_width.max(1));
    let (left, top) = (
        (scaled(bounds.x) - THICKNESS).max(0),
        (scaled(bounds.y) - THICKNESS).max(0),
    );
    let right = (scaled(bounds.x) + scaled(bounds.width) + THICKNESS).min(width);
    let bottom = (scaled(bounds.y) + scaled(bounds.height) + THICKNESS).min(height);
    for (x, y) in (top..bottom).flat_map(|y| (left..right).map(move |x| (x, y))) {
        if (x - left)
            .min(right - 1 - x)
            .min(y - top)
            .min(bottom - 1 - y)
            < THICKNESS
        {
            picture.put_pixel(x as u32, y as u32, COLOUR);
        }
    }
    let mut encoded = Cursor::new(Vec::new());
    picture.write_to(&mut encoded, ImageFormat::Png)?;
    Ok(encoded.into_inner())
}
