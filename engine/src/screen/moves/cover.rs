//! Recognises a cover, which is a popover, menu or dialog that blocks taps on the rest of a screen, and closes one.

use retap_store::{Action, Element, Point, Tree};

use crate::screen::state::Control;

/// How many points along each side of the viewport are considered for a tap outside.
const GRID: i32 = 12;
const MARGIN: i32 = 4;
const LIST_ENTRY_ROLES: [&str; 2] = ["option", "menuitem"];

/// Removes the controls that lie behind a cover, and returns whether there is a cover.
pub(super) fn keep_reachable(tree: &Tree, controls: &mut Vec<Control>) -> bool {
    let top_dialog = tree.elements.iter().rposition(Element::is_dialog);
    let is_on_top = |control: &Control| top_dialog.is_some() && control.within.dialog == top_dialog;
    // A popover may have no backdrop, and make the rest of the page inert instead.
    let visible_behind: Vec<&Element> = controls
        .iter()
        .filter(|control| !is_on_top(control))
        .map(|control| &tree.elements[control.index])
        .filter(|element| element.enabled && element.bounds.visible_in(tree.viewport).is_some())
        .collect();
    let is_page_inert = top_dialog.is_some()
        && !visible_behind.is_empty()
        && visible_behind.iter().all(|element| !element.hittable);
    let is_covered = tree.overlaid || is_page_inert;
    if is_covered {
        // A list that is open over a dialog covers the dialog too.
        let has_open_list = tree.elements.iter().any(|element| {
            element.hittable
                && element.class != "option"
                && LIST_ENTRY_ROLES.contains(&element.role.as_str())
        });
        controls.retain(|control| {
            let element = &tree.elements[control.index];
            let is_in_view = element.bounds.visible_in(tree.viewport).is_some();
            element.hittable || (is_on_top(control) && !(has_open_list && is_in_view))
        });
    }
    is_covered
}

/// Whether scrolling is unlikely to bring an element under the pointer, as with a link for screen readers.
pub(crate) fn is_visually_hidden(tree: &Tree, index: usize) -> bool {
    let element = &tree.elements[index];
    if element.hittable {
        return false;
    }
    let bounds = element.bounds;
    let is_tiny = bounds.width <= 1 || bounds.height <= 1;
    let is_skip_link = bounds.y.saturating_add(bounds.height) <= 0 && element.href.contains('#');
    if is_tiny || is_skip_link {
        return true;
    }
    let is_beside_viewport =
        bounds.x.saturating_add(bounds.width) <= 0 || bounds.x >= tree.viewport.width as i32;
    is_beside_viewport
        && !tree
            .ancestors(index)
            .any(|ancestor| tree.elements[ancestor].scrollable)
}

/// The ways to close a cover on a web page, in the order to try them. Neither answers a question that a dialog asks.
pub(crate) const DISMISSALS: [fn(&Tree) -> Option<Action>; 2] = [press_escape, tap_outside];

fn press_escape(_tree: &Tree) -> Option<Action> {
    Some(Action::Press {
        key: "Escape".into(),
        target: None,
        times: 1,
    })
}

fn tap_outside(tree: &Tree) -> Option<Action> {
    let point = free_point(tree)?;
    Some(Action::TapAt { point })
}

/// Finds a point outside every dialog and control. Covered controls count too, since a cover may let a tap through.
fn free_point(tree: &Tree) -> Option<Point> {
    let width = tree.viewport.width as i32;
    let height = tree.viewport.height as i32;
    let is_backdrop = |element: &Element| {
        element.name().is_empty()
            && element.bounds.width >= width
            && element.bounds.height >= height
    };
    let obstacles: Vec<&Element> = tree
        .elements
        .iter()
        .filter(|element| (element.is_control() || element.is_dialog()) && !is_backdrop(element))
        .collect();
    let grid_line = |length: i32, step: i32| MARGIN + (length - 2 * MARGIN) / GRID * step;
    for column in 0..=GRID {
        for row in 1..GRID {
            let point = Point {
                x: grid_line(width, column),
                y: grid_line(height, row),
            };
            if !obstacles
                .iter()
                .any(|element| element.bounds.contains(point))
            {
                return Some(point);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;
    use crate::screen::state;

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
        assert!(free_point(&tree).is_some_and(|point| point.x > 100));
        tree.elements[0].bounds.width = 800;
        assert_eq!(free_point(&tree), None);
    }
}
