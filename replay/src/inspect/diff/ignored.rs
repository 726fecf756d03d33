//! Finds the areas of a screen whose pixels two runs cannot be expected to share: volatile text,
//! the focus ring and animations.

use retap_store::{Rect, Result, Timeline};

use crate::inspect::compare::{ComparableScreen, Moment, ScreenChanges};

/// Bytes that mark an image file as animated: a looping GIF, a PNG, a WebP, and two kinds of SVG.
const MARKERS: [&[u8]; 5] = [b"NETSCAPE2.0", b"acTL", b"ANMF", b"<animate", b"@keyframes"];
/// The first marker in Base64, at each of the three offsets that it can have.
const ENCODED_MARKERS: [&str; 3] = ["TkVUU0NBUEUy", "RVRTQ0FQRTIu", "VFNDQVBFMi4w"];

/// Returns where volatile text is drawn, and what it displaces by taking more room in one run.
pub(super) fn volatile_areas(
    old: &ComparableScreen,
    new: &ComparableScreen,
    changes: &ScreenChanges<'_>,
) -> Vec<Rect> {
    let excused = &changes.excused;
    let old_areas: Vec<Rect> = excused
        .before
        .iter()
        .filter_map(|fact| old.bounds_of(fact))
        .collect();
    let new_areas: Vec<Rect> = excused
        .after
        .iter()
        .filter_map(|fact| new.bounds_of(fact))
        .collect();
    let mut shifts_layout = old_areas != new_areas;
    let mut areas = [old_areas, new_areas].concat();

    let mut moved = Vec::new();
    for (old_fact, new_fact) in &changes.same {
        let (Some(old_bounds), Some(new_bounds)) =
            (old.bounds_of(old_fact), new.bounds_of(new_fact))
        else {
            continue;
        };
        let has_moved = old_bounds != new_bounds;
        if old_fact.text != new_fact.text {
            areas.extend([old_bounds, new_bounds]);
            if has_moved {
                shifts_layout = true;
            }
        } else if has_moved {
            moved.extend([old_bounds, new_bounds]);
        }
    }
    if shifts_layout {
        areas.extend(moved);
    }

    // The comparison of trees ignores which element has the focus, so the focus ring is ignored too.
    let old_focus = focused_bounds(old);
    let new_focus = focused_bounds(new);
    if old_focus != new_focus {
        areas.extend([old_focus, new_focus].into_iter().flatten());
    }
    for element in old.tree.elements.iter().chain(&new.tree.elements) {
        if element.ticking {
            areas.push(element.bounds);
        }
    }
    areas
}

fn focused_bounds(screen: &ComparableScreen) -> Option<Rect> {
    let focused = screen
        .tree
        .elements
        .iter()
        .find(|element| element.focused)?;
    Some(focused.bounds)
}

/// Returns the areas that the app redraws by itself, and those of animated images.
pub(super) fn animated_areas(moment: Moment<'_>, timeline: &Timeline<'_>) -> Result<Vec<Rect>> {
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
    let has_marker = |marker: &&[u8]| bytes.windows(marker.len()).any(|window| window == *marker);
    Ok(MARKERS.iter().any(has_marker))
}
