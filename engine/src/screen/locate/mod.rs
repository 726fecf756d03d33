//! Finds the element that a locator means. All of this is a pure function of one observation.
//!
//! - `phrase`, `query` and `layout` match the three kinds of locator. The first two compare text through `closeness`
//!   and `words`.
//! - `android_fields` finds a field by words that Android does not tie to it.
//! - `choose` picks the one element to act on, and `nearest` explains why nothing matched.
//! - `coverage` deals with a screen that was read only in part.
//! - `describe` and `durable` go the other way, and write a locator for an element. `nearby` helps with one that has
//!   no name.

mod android_fields;
mod choose;
mod closeness;
mod contents;
mod coverage;
mod describe;
mod durable;
pub mod layout;
mod nearby;
mod nearest;
mod pattern;
mod phrase;
mod query;
mod roles;
#[cfg(test)]
pub(crate) mod tests;
mod words;

use std::iter::successors;

use retap_store::{Action, Element, Locator, Tree};
use unicode_normalization::UnicodeNormalization;

use super::icons;

pub use choose::{Choice, Refusal, choose};
pub use coverage::{has_all_possible_matches, sought_by};
pub use describe::{describe, is_record};
pub use durable::{describe_durable, has_index, make_durable};
pub use nearby::nearby_text;
pub use nearest::not_found;
pub use roles::ROLES;
pub use words::contains_whole;

/// What the step will do with the element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntendedUse {
    Anything,
    /// A control is preferred to text that reads the same.
    Tap,
    Type,
    Select,
    /// Something that can be checked.
    Toggle,
    /// A field whose value is read.
    ReadValue,
    /// Every element that `has` something counts, not only those that have it most closely.
    Count,
}

impl IntendedUse {
    pub fn of(action: &Action) -> Self {
        match action {
            Action::Type { .. } => Self::Type,
            Action::Select { .. } => Self::Select,
            Action::Hover { .. } | Action::Reveal { .. } | Action::Swipe { .. } => Self::Anything,
            Action::Check { .. } | Action::Uncheck { .. } => Self::Toggle,
            Action::AssertState { states, .. } if states.checked.is_some() => Self::Toggle,
            Action::AssertValue { .. } => Self::ReadValue,
            Action::AssertCount { .. } | Action::AssertList { .. } => Self::Count,
            action if action.is_passive() => Self::Anything,
            _ => Self::Tap,
        }
    }

    fn is_met_by(self, element: &Element) -> bool {
        match self {
            Self::Anything | Self::Tap | Self::Count => true,
            Self::Toggle => element.checked.is_some(),
            Self::ReadValue => element.holds_value() || element.value.is_some(),
            Self::Type => element.editable,
            Self::Select => {
                ["combobox", "listbox"].contains(&element.role.as_str())
                    || element.expanded.is_some()
            }
        }
    }
}

/// Returns the first of the locator's best matches. An action must use [`choose`] instead, which refuses to guess.
pub fn resolve(locator: &Locator, tree: &Tree, need: IntendedUse) -> Option<usize> {
    best_matches(locator, tree, need).first().copied()
}

/// Returns the matches that a person could mean: those that are in front, in sight and enabled, if any are.
pub(super) fn best_matches(locator: &Locator, tree: &Tree, need: IntendedUse) -> Vec<usize> {
    let candidates = closest_with_icons(locator, tree, need);
    if candidates.len() < 2 {
        return candidates;
    }
    let dialog = tree
        .elements
        .iter()
        .rposition(Element::is_dialog)
        .map_or(0..0, |dialog| tree.descendants(dialog));
    let is_dialog_in_front = tree.elements[dialog.clone()]
        .iter()
        .any(|element| element.hittable);
    let parents = tree.parents();
    let self_and_ancestors = |index: usize| successors(Some(index), |&inner| parents[inner]);
    // The penalties are compared in order, so an earlier one outweighs all later ones.
    let penalties = |index: usize| {
        let element = &tree.elements[index];
        let in_dialog = dialog.contains(&index);
        // What is only scrolled out of view in the front dialog is not behind anything.
        let is_behind = tree.overlaid && !element.hittable && !(in_dialog && is_dialog_in_front);
        let is_disabled = need != IntendedUse::Anything && !element.enabled;
        // A closed drawer lies beside the screen, where no scrolling reaches it.
        let is_off_canvas = element.bounds.x.saturating_add(element.bounds.width) < 0
            && !self_and_ancestors(index).any(|outer| tree.elements[outer].scrollable);
        let is_out_of_sight = element.bounds.is_empty() || is_off_canvas;
        // A native tab's caption often reads the same as the screen's title.
        let takes_no_taps = need == IntendedUse::Tap
            && !self_and_ancestors(index).any(|outer| tree.elements[outer].is_control());
        [
            is_behind,
            !in_dialog,
            is_disabled,
            is_out_of_sight,
            takes_no_taps,
        ]
    };
    let lowest = candidates.iter().map(|&index| penalties(index)).min();
    candidates
        .into_iter()
        .filter(|&index| Some(penalties(index)) == lowest)
        .collect()
}

/// Of several matches, keeps those that are the closest when icons count: "Save" before an icon and "Save".
fn closest_with_icons(locator: &Locator, tree: &Tree, need: IntendedUse) -> Vec<usize> {
    let candidates = matches(locator, tree, need);
    if candidates.len() > 1
        && let Some(with_icons) = icons::restored(tree)
    {
        let mut closest = matches(locator, &with_icons, need);
        closest.retain(|index| candidates.binary_search(index).is_ok());
        if !closest.is_empty() {
            return closest;
        }
    }
    candidates
}

/// Returns every element that the locator's best rule matches, in document order.
pub fn matches(locator: &Locator, tree: &Tree, need: IntendedUse) -> Vec<usize> {
    if let Some(with_icons) = icons::restored_for(locator, tree) {
        return matches(locator, &with_icons, need);
    }
    let direct = direct_matches(locator, tree, need);
    let needs_a_field = !matches!(
        need,
        IntendedUse::Anything | IntendedUse::Tap | IntendedUse::Count
    );
    if !direct.is_empty() || !needs_a_field {
        return direct;
    }
    // Toolkits often put the name on a wrapper of the field, or on a hint inside it.
    let named = direct_matches(locator, tree, IntendedUse::Anything);
    let near: Vec<usize> = named
        .into_iter()
        .filter_map(|element| field_near(tree, element, need))
        .collect();
    let needs_text_field = matches!(need, IntendedUse::Type | IntendedUse::ReadValue);
    match locator {
        Locator::Phrase(words) if near.is_empty() && needs_text_field => {
            android_fields::matches(words, tree)
        }
        _ => near,
    }
}

fn direct_matches(locator: &Locator, tree: &Tree, need: IntendedUse) -> Vec<usize> {
    match locator {
        Locator::Phrase(phrase) => phrase::matches(phrase, tree, need),
        Locator::Query(query) => query::matches(query, tree, need),
        Locator::Layout(target) => match layout::resolve(target, tree) {
            Ok(matched) => vec![matched.element],
            Err(_) => Vec::new(),
        },
    }
}

/// Returns the only suitable field inside an element, or else the nearest one around it.
fn field_near(tree: &Tree, element: usize, need: IntendedUse) -> Option<usize> {
    let is_suitable = |&index: &usize| need.is_met_by(&tree.elements[index]);
    let inside: Vec<usize> = tree.descendants(element).filter(is_suitable).collect();
    match inside[..] {
        [only] => Some(only),
        _ => tree.ancestors(element).find(is_suitable),
    }
}

/// Whether the locator matches this element and no other.
fn matches_only(locator: &Locator, tree: &Tree, element: usize) -> bool {
    matches(locator, tree, IntendedUse::Anything) == [element]
}

/// Normalises text for a comparison in which case and spacing do not matter.
pub fn fold(text: &str) -> String {
    let text = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        let normalized: String = text.nfkc().map(straighten_quote).collect();
        normalized.to_lowercase()
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A keyboard gives straight quotes, while apps often show curly ones.
fn straighten_quote(character: char) -> char {
    match character {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        other => other,
    }
}

/// Whether the element has this id. An Android id may be given without its `package:id/` prefix.
fn has_id(element: &Element, id: &str) -> bool {
    !id.is_empty() && (element.id == id || layout::resource_id(element) == id)
}

/// Keeps the elements with the lowest rank, except any that contains another. If a word matches, its line is not meant.
fn innermost_best<R: Ord + Copy>(tree: &Tree, ranked: Vec<(R, usize)>) -> Vec<usize> {
    let Some(best_rank) = ranked.iter().map(|(rank, _)| *rank).min() else {
        return Vec::new();
    };
    let contains = |outer: usize, inner: usize| {
        let depth = tree.elements[outer].depth;
        (outer + 1..=inner).all(|index| tree.elements[index].depth > depth)
    };
    let mut kept = Vec::new();
    for (rank, index) in ranked {
        if rank != best_rank {
            continue;
        }
        if kept
            .last()
            .is_some_and(|&previous| contains(previous, index))
        {
            kept.pop();
        }
        kept.push(index);
    }
    kept
}
