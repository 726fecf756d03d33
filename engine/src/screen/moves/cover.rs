//! Popovers, menus and dialogs that keep taps from the rest of a screen, and the ways out of them.

use retap_store::{Action, Element, Point, Tree};

use crate::screen::state::{self, Control};

/// How many points along each side of the viewport are considered for a tap outside.
const GRID: i32 = 12;
const MARGIN: i32 = 4;

/// Drops the controls that lie behind a cover, and says whether there is one.
pub(crate) fn keep_reachable(tree: &Tree, controls: &mut Vec<Control>) -> bool {
    let top_dialog = tree.elements.iter().rposition(state::is_dialog);
    let is_on_top = |control: &Control| top_dialog.is_some() && control.within.dialog == top_dialog;
    // A popover may have no backdrop, and make the rest of the page inert instead.
    let behind = controls
        .iter()
        .filter(|control| !is_on_top(control))
        .map(|control| &tree.elements[control.index]);
    let in_view: Vec<_> = behind
        .filter(|it| it.enabled && it.bounds.visible_in(tree.viewport).is_some())
        .collect();
    let is_inert = top_dialog.is_some()
        && !in_view.is_empty()
        && in_view.iter().all(|element| !element.hittable);
    let is_covered = tree.overlaid || is_inert;
    if is_covered {
        controls.retain(|control| tree.elements[control.index].hittable || is_on_top(control));
    }
    is_covered
}

/// Whether scrolling is unlikely to bring an element under the pointer, as with a link for screen readers.
pub(crate) fn is_tucked_away(tree: &Tree, index: usize) -> bool {
    let Element {
        bounds, hittable, ..
    } = tree.elements[index];
    let is_beside =
        bounds.x.saturating_add(bounds.width) <= 0 || bounds.x >= tree.viewport.width as i32;
    let may_scroll = || {
        tree.ancestors(index)
            .any(|holder| tree.elements[holder].scrollable)
    };
    let is_skip_link =
        bounds.y.saturating_add(bounds.height) <= 0 && tree.elements[index].href.contains('#');
    !hittable
        && (bounds.width <= 1 || bounds.height <= 1 || is_skip_link || (is_beside && !may_scroll()))
}

/// What a person would try on a page, in order. Neither answers the question that a dialog may ask.
pub(crate) const WAYS_OUT: [fn(&Tree) -> Option<Action>; 2] = [
    |_| {
        Some(Action::Press {
            key: "Escape".into(),
            target: None,
            times: 1,
        })
    },
    |tree| outside(tree).map(|point| Action::TapAt { point }),
];

/// A point with no dialog and no control at it, covered or not, since a cover may let a tap through.
fn outside(tree: &Tree) -> Option<Point> {
    let (width, height) = (tree.viewport.width as i32, tree.viewport.height as i32);
    let is_backdrop = |it: &Element| {
        it.name().is_empty() && it.bounds.width >= width && it.bounds.height >= height
    };
    let taken: Vec<_> = tree
        .elements
        .iter()
        .filter(|it| (it.is_control() || state::is_dialog(it)) && !is_backdrop(it))
        .collect();
    let along = |length: i32, step: i32| MARGIN + (length - 2 * MARGIN) / GRID * step;
    let mut points = (0..=GRID).flat_map(|x| {
        (1..GRID).map(move |y| Point {
            x: along(width, x),
            y: along(height, y),
        })
    });
    points.find(|point| !taken.iter().any(|element| element.bounds.contains(*point)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn a_dialog_covers_the_page_only_if_nothing_else_can_be_hit() {
        let mut tree = sketch("/", "button Save\ndialog Calendar\n button Today");
        assert!(!keep_reachable(&tree, &mut state::controls(&tree, "")));
        tree.elements[0].hittable = false;
        let mut controls = state::controls(&tree, "");
        assert!(keep_reachable(&tree, &mut controls));
        assert_eq!(
            Vec::from_iter(controls.iter().map(|control| control.name.as_str())),
            ["today"]
        );
    }

    #[test]
    fn a_tap_outside_lands_on_no_control() {
        let mut tree = sketch("/", "button Delete\ndialog Calendar");
        tree.elements[0].bounds.height = 600;
        assert!(outside(&tree).is_some_and(|point| point.x > 100));
        tree.elements[0].bounds.width = 800;
        assert_eq!(outside(&tree), None);
    }
}
