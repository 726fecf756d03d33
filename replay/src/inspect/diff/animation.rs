//! The areas of a screen that move by themselves, whose pixels two runs cannot be expected to share.

use retap_store::{Rect, Result, Timeline};

use crate::inspect::compare::Moment;

/// What the file of an animated picture holds: a GIF that loops, a PNG, a WebP, and two kinds of SVG.
const MARKERS: [&[u8]; 5] = [b"NETSCAPE2.0", b"acTL", b"ANMF", b"<animate", b"@keyframes"];
/// The first marker in Base64, at each of the three offsets that it can have.
const ENCODED_MARKERS: [&str; 3] = ["TkVUU0NBUEUy", "RVRTQ0FQRTIu", "VFNDQVBFMi4w"];

pub(super) fn areas(moment: Moment<'_>, timeline: &Timeline<'_>) -> Result<Vec<Rect>> {
    let mut areas = moment.moving_areas();
    for image in moment.images() {
        if is_animated(&image.url, moment, timeline)? {
            areas.push(image.bounds);
        }
    }
    Ok(areas)
}

fn is_animated(url: &str, moment: Moment<'_>, timeline: &Timeline<'_>) -> Result<bool> {
    if url.starts_with("data:") {
        return Ok(ENCODED_MARKERS.iter().any(|marker| url.contains(marker)));
    }
    let exchanges = timeline.exchanges.iter();
    let mut fetches = exchanges.filter(|exchange| exchange.request.url == url);
    let Some(hash) = fetches.find_map(|exchange| exchange.response?.body) else {
        return Ok(false);
    };
    let bytes = moment.history.body(hash)?.unwrap_or_default();
    let holds = |marker: &&[u8]| bytes.windows(marker.len()).any(|window| window == *marker);
    Ok(MARKERS.iter().any(holds))
}
