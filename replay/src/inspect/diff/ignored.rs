//! Finds the areas of a screen whose pixels two runs cannot be expected to share: volatile text,
//! the focus ring and animations.

use retap_store::{Rect, Result, Timeline};

use super::screens::{contains, widened, with_halo};
use crate::inspect::compare::{ComparableScreen, Comparison, Moment, ScreenChanges, ScreenPart};

/// How far the shadow, the padding or the arrow of a toast or a tooltip may reach beyond its element.
const FRINGE: i32 = 30;
const PADDING: i32 = 10;
/// Bytes that mark an image file as animated: a looping GIF, a PNG, a WebP, and two kinds of SVG.
const MARKERS: [&[u8]; 5] = [b"NETSCAPE2.0", b"acTL", b"ANMF", b"<animate", b"@keyframes"];
/// The first marker in Base64, at each of the three offsets that it can have.
const ENCODED_MARKERS: [&str; 3] = ["TkVUU0NBUEUy", "RVRTQ0FQRTIu", "VFNDQVBFMi4w"];

/// Areas in the coordinates of the tree.
pub(super) struct IgnoredAreas {
    pub all: Vec<Rect>,
    /// Those that hold a message or a tooltip which comes or goes by itself.
    passing: Vec<Rect>,
}

impl IgnoredAreas {
    pub fn of(
        comparison: &Comparison<'_>,
        timelines: [&Timeline<'_>; 2],
        [old, new]: [&ComparableScreen; 2],
        changes: &ScreenChanges<'_>,
    ) -> Result<Self> {
        let mut moving = animated_areas(comparison.before, timelines[0])?;
        moving.extend(animated_areas(comparison.after, timelines[1])?);
        let mut passing = passing_areas(old, &changes.excused.before, &moving);
        passing.extend(passing_areas(new, &changes.excused.after, &moving));
        let mut all = volatile_areas(old, new, changes);
        if !passing.is_empty() {
            let displaced = displaced_messages(comparison, [old, new], changes);
            all.extend(&displaced);
            passing.extend(displaced);
        }
        all.extend(moving);
        let leaving = leaving_messages(comparison, old);
        all.extend(&leaving);
        passing.extend(leaving);
        Ok(Self { all, passing })
    }

    /// Whether a changed region is only the outer edge of something that comes or goes by itself.
    pub fn is_fringe(&self, region: Rect) -> bool {
        self.passing.iter().any(|&area| {
            contains(widened(area, FRINGE), region) && overlap(widened(with_halo(area), 2), region)
        })
    }
}

/// Returns the areas of what only this screen has, clocks aside, and of its messages that are fading.
fn passing_areas(screen: &ComparableScreen, excused: &[&ScreenPart], moving: &[Rect]) -> Vec<Rect> {
    let elements = excused.iter().filter_map(|fact| fact.element);
    let elements = elements.map(|index| &screen.tree.elements[index]);
    let mut areas: Vec<Rect> = elements
        .filter(|element| !element.ticking)
        .map(|element| element.bounds)
        .collect();
    // Stacked messages are alike, so the one that only this screen has may be any of them.
    let has_lone_notice = excused.iter().any(|fact| screen.is_notice(fact));
    for fact in screen.facts.iter().filter(|fact| screen.is_notice(fact)) {
        if let Some(bounds) = screen.bounds_of(fact)
            && (has_lone_notice || moving.iter().any(|&area| overlap(area, bounds)))
        {
            areas.push(bounds);
        }
    }
    areas
}

/// Returns the areas, with their padding, of the texts that a timer is changing and that stand elsewhere in the other
/// run, as a message does when the one above it goes.
fn displaced_messages(
    comparison: &Comparison<'_>,
    [old, new]: [&ComparableScreen; 2],
    changes: &ScreenChanges<'_>,
) -> Vec<Rect> {
    let mut areas = Vec::new();
    for (old_fact, new_fact) in &changes.same {
        let (Some(old_index), Some(new_index)) = (old_fact.element, new_fact.element) else {
            continue;
        };
        let before = &old.tree.elements[old_index];
        let after = &new.tree.elements[new_index];
        if before.bounds != after.bounds && comparison.changes_by_itself(&before.text) {
            areas.extend([before.bounds, after.bounds].map(|area| widened(area, PADDING)));
        }
    }
    areas
}

/// Returns the areas of the messages that a timer has just begun to take away.
fn leaving_messages(comparison: &Comparison<'_>, screen: &ComparableScreen) -> Vec<Rect> {
    let tree = &screen.tree;
    let notices = screen.facts.iter().filter(|fact| screen.is_notice(fact));
    let indexes = notices.filter_map(|fact| fact.element);
    let leaving = indexes.filter(|&index| comparison.is_changing_now(&tree.text_of(index)));
    leaving.map(|index| tree.elements[index].bounds).collect()
}

fn overlap(one: Rect, other: Rect) -> bool {
    let right = |area: Rect| area.x.saturating_add(area.width);
    let bottom = |area: Rect| area.y.saturating_add(area.height);
    one.x < right(other) && other.x < right(one) && one.y < bottom(other) && other.y < bottom(one)
}

fn areas_of(facts: &[&ScreenPart], screen: &ComparableScreen) -> Vec<Rect> {
    let areas = facts.iter().filter_map(|fact| screen.bounds_of(fact));
    areas.collect()
}

/// Returns where volatile text is drawn, and what it displaces by taking more room in one run.
fn volatile_areas(
    old: &ComparableScreen,
    new: &ComparableScreen,
    changes: &ScreenChanges<'_>,
) -> Vec<Rect> {
    let old_areas = areas_of(&changes.excused.before, old);
    let new_areas = areas_of(&changes.excused.after, new);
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
fn animated_areas(moment: Moment<'_>, timeline: &Timeline<'_>) -> Result<Vec<Rect>> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edge_of_a_toast_is_its_fringe_but_a_change_beside_it_is_not() {
        let rect = |x, y, width, height| Rect {
            x,
            y,
            width,
            height,
        };
        let areas = IgnoredAreas {
            all: Vec::new(),
            passing: vec![rect(100, 10, 80, 40)],
        };
        assert!(areas.is_fringe(rect(98, 56, 84, 3)));
        assert!(!areas.is_fringe(rect(98, 64, 84, 3)), "it does not touch");
        assert!(!areas.is_fringe(rect(98, 56, 84, 40)), "it reaches too far");
    }
}
