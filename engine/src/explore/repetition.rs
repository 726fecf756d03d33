//! Tells a control that is meant to be used again, such as Next or a counter, from one that has done its work.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::Tree;

use crate::screen::hazards::{pattern, words};
use crate::screen::moves::{Move, MoveKind};
use crate::screen::outline::{self, Change};
use crate::screen::volatile::stable_form;

/// A counter changes a line or two. A larger change means that a list was paged or sorted.
const MAX_COUNTER_LINES: usize = 2;

static NEXT_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:next|continue|proceed|more|deeper|further|weiter|suivant|siguiente)\b|далее|下一步|次へ",
    )
});

/// Whether `other` is the move just `made` under another name, as `Theme: dark` is `Theme: light`.
///
/// A similar name counts only in the same state. In a new state, it may be the next of several steps.
pub(super) fn is_renamed(
    made: &Move,
    before: &Tree,
    other: &Move,
    after: &Tree,
    is_same_state: bool,
) -> bool {
    if made.kind != MoveKind::Tap || other.kind != MoveKind::Tap || made.key == other.key {
        return false;
    }
    let old = &before.elements[made.element];
    let new = &after.elements[other.element];
    let is_in_same_place =
        made.element == other.element && old.role == new.role && old.depth == new.depth;
    let is_toggled = old.expanded.is_some() && old.expanded != new.expanded;
    is_in_same_place && (is_toggled || (is_same_state && share_most_words(old.name(), new.name())))
}

/// Whether the move just made has opened what `other` opens, as a heading does for the arrow beside it.
pub(super) fn has_been_opened(other: &Move, before: &Tree, after: &Tree) -> bool {
    let Some(old) = before.elements.get(other.element) else {
        return false;
    };
    let Some(new) = after.elements.get(other.element) else {
        return false;
    };
    let is_same = old.role == new.role && old.depth == new.depth && old.name() == new.name();
    other.kind == MoveKind::Tap
        && is_same
        && old.expanded == Some(false)
        && new.expanded == Some(true)
}

fn share_most_words(one: &str, other: &str) -> bool {
    let one = words(one);
    let other = words(other);
    let one: HashSet<&str> = one.split(' ').collect();
    let other: HashSet<&str> = other.split(' ').collect();
    2 * one.intersection(&other).count() > one.len().max(other.len())
}

/// Whether a move is worth making again, judged by its name and by how it changed the screen.
pub(super) fn is_repeatable(made: &Move, before: &Tree, after: &Tree) -> bool {
    // A second tap on a `More` that opens a menu would only close the menu.
    if before.elements[made.element].expanded.is_some() {
        return false;
    }
    let lines_before = outline::lines(before);
    let lines_after = outline::lines(after);
    let changes = outline::changes(&lines_before, &lines_after);
    if NEXT_WORDS.is_match(&words(&made.name)) {
        return !changes.is_empty();
    }
    let changed_lines: usize = changes.iter().map(|change| change.after.len()).sum();
    made.kind == MoveKind::Tap
        && (1..=MAX_COUNTER_LINES).contains(&changed_lines)
        && changes.iter().all(changes_only_numbers)
}

fn changes_only_numbers(change: &Change<'_>) -> bool {
    let mut pairs = change.before.iter().zip(&change.after);
    change.before.len() == change.after.len()
        && pairs.all(|(old, new)| stable_form(&old.key) == stable_form(&new.key))
}
