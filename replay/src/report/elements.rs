//! Lists a screen's elements with their selectors, for the page to load when the reader points at one.

use retap_engine::screen::locate::describe_durable;
use retap_engine::screen::outline;
use retap_store::text::clip;
use retap_store::{Element, Rect, Size, Tree, is_default};
use serde::Serialize;

const MAX_ELEMENTS: usize = 2000;
const MAX_LINE: usize = 200;

// To prove a selector unique, retap compares its element with every other one. These budgets count those comparisons,
// so that a report's time grows with its run and not with the square of its screens' sizes.
/// What the screens of a run share.
const RUN_BUDGET: usize = 5_000_000;
const MIN_SCREEN_BUDGET: usize = 2_000;
const MAX_SCREEN_BUDGET: usize = 200_000;
/// For the screens of the step at which the page opens, and of a step with findings.
pub(super) const IMPORTANT_SCREEN_BUDGET: usize = 1_000_000;

#[derive(Serialize)]
pub(super) struct Listing {
    viewport: Size,
    elements: Vec<ListedElement>,
    omitted: usize,
}

#[derive(Serialize)]
struct ListedElement {
    #[serde(skip)]
    index: usize,
    /// How many of its ancestors are listed.
    depth: usize,
    line: String,
    bounds: Rect,
    #[serde(skip_serializing_if = "is_default")]
    hittable: bool,
    selector: String,
    /// The budget ran out, so the selector may match other elements too.
    #[serde(skip_serializing_if = "is_default")]
    unchecked: bool,
}

/// Returns the budget of an ordinary screen, in a run with that many.
pub(super) fn screen_budget(screens: usize) -> usize {
    (RUN_BUDGET / screens.max(1)).clamp(MIN_SCREEN_BUDGET, MAX_SCREEN_BUDGET)
}

/// Lists the elements in document order. What is in view comes first for both limits, and of that the controls do.
pub(super) fn list(tree: &Tree, budget: usize) -> Listing {
    let mut elements = worth_listing(tree);
    elements.sort_by_key(|listed| {
        let element = &tree.elements[listed.index];
        (!element.hittable, !element.is_control())
    });
    let omitted = elements.len().saturating_sub(MAX_ELEMENTS);
    elements.truncate(MAX_ELEMENTS);
    let affordable = budget / tree.elements.len().max(1);
    for (rank, listed) in elements.iter_mut().enumerate() {
        listed.unchecked = rank >= affordable;
        listed.selector = if listed.unchecked {
            unchecked_selector(&tree.elements[listed.index])
        } else {
            describe_durable(tree, listed.index).to_yaml()
        };
    }
    elements.sort_by_key(|listed| listed.index);
    Listing {
        viewport: tree.viewport,
        elements,
        omitted,
    }
}

/// Returns the elements that show or do something or have an id, without their selectors.
fn worth_listing(tree: &Tree) -> Vec<ListedElement> {
    let mut listed = Vec::new();
    let mut ancestor_depths: Vec<u32> = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        ancestor_depths.truncate(ancestor_depths.partition_point(|&depth| depth < element.depth));
        let line = match outline::line(element) {
            Some(line) => line,
            None if element.id.is_empty() && element.test_id.is_empty() => continue,
            None => element.summary(),
        };
        listed.push(ListedElement {
            index,
            depth: ancestor_depths.len(),
            line: clip(&line, MAX_LINE),
            bounds: element.bounds,
            hittable: element.hittable,
            selector: String::new(),
            unchecked: true,
        });
        ancestor_depths.push(element.depth);
    }
    listed
}

/// Describes the element as if it were alone on its screen.
fn unchecked_selector(element: &Element) -> String {
    let alone = Tree {
        elements: vec![element.clone()],
        ..Tree::default()
    };
    describe_durable(&alone, 0).to_yaml()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_goes_to_what_is_in_view_and_the_rest_is_marked_unchecked() {
        let button = |hittable| Element {
            role: "button".into(),
            label: "Save".into(),
            enabled: true,
            clickable: true,
            hittable,
            ..Element::default()
        };
        let tree = Tree {
            elements: vec![button(false), button(true)],
            ..Tree::default()
        };
        let listed = list(&tree, 2).elements;
        assert!(listed[0].unchecked && !listed[1].unchecked);
        assert_eq!(
            listed[0].selector,
            r#"{role: button, label: "Save", exact: true}"#
        );
        assert_eq!(
            listed[1].selector,
            r#"{role: button, label: "Save", exact: true, index: 1}"#
        );
    }
}
