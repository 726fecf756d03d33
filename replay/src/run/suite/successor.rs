//! Finds the element that has taken the place of one on an earlier screen.

use std::collections::HashSet;

use retap_engine::screen::hazards;
use retap_engine::screen::locate::{self, IntendedUse, fold};
use retap_store::{Element, Locator, Query, Tree};

const MIN_RESEMBLANCE: f64 = 0.45;
/// The distance from the old element at which position no longer adds to the score.
const FAR_PIXELS: f64 = 400.0;
/// How many characters of a text are compared.
const MAX_COMPARED: usize = 200;

/// Returns the index and the score of the new element that most resembles the old one.
///
/// An element that already existed beside the old one cannot be its replacement. Nor can one in another row, or one
/// that does harm where the old one did none.
pub(super) fn most_alike(
    old_tree: &Tree,
    old_index: usize,
    new_tree: &Tree,
    within: Option<&Locator>,
) -> Option<(usize, f64)> {
    let old = &old_tree.elements[old_index];
    let mut others: HashSet<_> = old_tree.elements.iter().map(identity).collect();
    others.remove(&identity(old));

    // The author's own `within` holds this run's values, such as the name of a row that the script has just made.
    let same_record = match within {
        Some(within) => Some(inside(within, new_tree)),
        None => in_same_record(old_tree, old_index, new_tree),
    };
    let old_hazard = hazards::of_element(old_tree, old_index);

    let is_named_by_row = within.is_some_and(|within| names_a_row(within, new_tree));
    let old_row = if is_named_by_row {
        None
    } else {
        row_caption(old_tree, old_index)
    };
    // If a row has only its button, as in "Delete Bob", a new name may mean a new row.
    if old_hazard.is_some() && old_row == Some("") {
        return None;
    }

    let mut best = None;
    for (index, element) in new_tree.elements.iter().enumerate() {
        let is_same_kind =
            element.is_control() == old.is_control() && element.editable == old.editable;
        if !is_same_kind || others.contains(&identity(element)) {
            continue;
        }
        if same_record
            .as_ref()
            .is_some_and(|record| !record.contains(&index))
        {
            continue;
        }
        let score = resemblance(old, element);
        if score < MIN_RESEMBLANCE || best.is_some_and(|(_, best_score)| score <= best_score) {
            continue;
        }
        if old_row.is_some() && old_row != row_caption(new_tree, index) {
            continue;
        }
        let hazard = hazards::of_element(new_tree, index);
        if hazard.is_none() || hazard == old_hazard {
            best = Some((index, score));
        }
    }
    best
}

fn names_a_row(locator: &Locator, tree: &Tree) -> bool {
    locate::resolve(locator, tree, IntendedUse::Anything)
        .is_some_and(|index| locate::is_record(tree, index))
}

/// Returns the first text of the element's row apart from its own, which may be empty. It is `None` outside a row.
fn row_caption(tree: &Tree, element: usize) -> Option<&str> {
    let row = tree
        .ancestors(element)
        .find(|&outer| locate::is_record(tree, outer))?;
    let own = &tree.elements[element];
    let own_extent = element..tree.descendants(element).end;
    for index in row..tree.descendants(row).end {
        let other = &tree.elements[index];
        // The text of a row or a cell includes that of the controls in it.
        let caption = match other.text.split_once(own.name()) {
            Some((before, _)) if !own.name().is_empty() => before.trim(),
            _ => other.text.as_str(),
        };
        if !own_extent.contains(&index) && !caption.is_empty() && !other.ticking {
            return Some(caption);
        }
    }
    Some("")
}

fn inside(container: &Locator, tree: &Tree) -> HashSet<usize> {
    let containers = locate::matches(container, tree, IntendedUse::Anything);
    containers
        .into_iter()
        .flat_map(|index| tree.descendants(index))
        .collect()
}

/// If the old element was in a row or a card, returns what is in that row or card now.
fn in_same_record(old_tree: &Tree, old_index: usize, new_tree: &Tree) -> Option<HashSet<usize>> {
    let Locator::Query(described) = locate::describe_durable(old_tree, old_index) else {
        return None;
    };
    if described.within.is_none() && described.after.is_none() {
        return None;
    }
    let in_record = Query {
        role: Some(old_tree.elements[old_index].role.clone()),
        within: described.within,
        after: described.after,
        ..Query::default()
    };
    let found = locate::matches(&in_record.into(), new_tree, IntendedUse::Anything);
    Some(found.into_iter().collect())
}

fn identity(element: &Element) -> [&str; 4] {
    [&element.role, element.name(), &element.id, &element.test_id]
}

/// Scores two elements from 0 to 1, as a weighted mean over the properties that the old one had.
fn resemblance(old: &Element, new: &Element) -> f64 {
    let weighted_scores = [
        (3.0, similarity(&old.test_id, &new.test_id)),
        (3.0, similarity(&old.id, &new.id)),
        (3.0, similarity(old.name(), new.name())),
        (2.0, similarity(field_name(old), field_name(new))),
        (2.0, similarity(&old.href, &new.href)),
        (2.0, equality(&old.role, &new.role)),
        (1.0, equality(&old.class, &new.class)),
        (2.0, Some(proximity(old, new))),
    ];
    let mut total = 0.0;
    let mut total_weight = 0.0;
    for (weight, score) in weighted_scores {
        if let Some(score) = score {
            total += weight * score;
            total_weight += weight;
        }
    }
    total / total_weight
}

fn similarity(old: &str, new: &str) -> Option<f64> {
    if old.is_empty() {
        return None;
    }
    let normalise = |text: &str| fold(&text.chars().take(MAX_COMPARED).collect::<String>());
    Some(strsim::sorensen_dice(&normalise(old), &normalise(new)))
}

fn equality(old: &str, new: &str) -> Option<f64> {
    if old.is_empty() {
        return None;
    }
    Some(if old == new { 1.0 } else { 0.0 })
}

fn proximity(old: &Element, new: &Element) -> f64 {
    let from = old.bounds.center();
    let to = new.bounds.center();
    let horizontal = f64::from(from.x) - f64::from(to.x);
    let vertical = f64::from(from.y) - f64::from(to.y);
    1.0 - (horizontal.hypot(vertical) / FAR_PIXELS).min(1.0)
}

fn field_name(element: &Element) -> &str {
    element.field.as_ref().map_or("", |field| &field.name)
}

#[cfg(test)]
mod tests {
    use retap_store::Rect;

    use super::*;

    fn buttons(labels: &[&str]) -> Tree {
        let button = |(position, label): (usize, &&str)| Element {
            role: "button".into(),
            class: "button".into(),
            label: label.to_string(),
            clickable: true,
            bounds: Rect {
                x: 100 * position as i32,
                y: 0,
                width: 80,
                height: 30,
            },
            ..Element::default()
        };
        Tree {
            elements: labels.iter().enumerate().map(button).collect(),
            ..Tree::default()
        }
    }

    #[test]
    fn a_renamed_button_is_proposed_even_if_a_neighbour_reads_more_alike() {
        let then = buttons(&["Save as", "Save"]);
        let now = buttons(&["Save as", "Apply"]);
        assert_eq!(most_alike(&then, 1, &now, None).unwrap().0, 1);
    }

    #[test]
    fn a_destructive_button_never_succeeds_a_harmless_one() {
        assert!(most_alike(&buttons(&["Save"]), 0, &buttons(&["Delete"]), None).is_none());
        assert!(most_alike(&buttons(&["Remove"]), 0, &buttons(&["Delete"]), None).is_some());
    }

    #[test]
    fn a_removed_button_gets_no_proposal() {
        assert!(
            most_alike(
                &buttons(&["Save", "Delete"]),
                0,
                &buttons(&["Delete"]),
                None
            )
            .is_none()
        );
    }
}
