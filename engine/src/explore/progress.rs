//! Tells a control that is meant to be used again, such as Next or a counter, from one that has done its work.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::Tree;

use crate::screen::hazards::{pattern, words};
use crate::screen::moves::{Kind, Move};
use crate::screen::outline;
use crate::screen::volatile::steady;

/// A counter changes a line or two; more is a list being turned or sorted.
const MAX_COUNTER_LINES: usize = 2;

static ONWARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:next|continue|proceed|more|deeper|further|weiter|suivant|siguiente)\b|далее|下一步|次へ",
    )
});

/// Whether a move is the one just made under another name, as `Theme: dark` is `Theme: light`.
/// In a new state, a like name may be the next of several steps.
pub(super) fn is_renamed(
    made: &Move,
    before: &Tree,
    offered: &Move,
    after: &Tree,
    is_same_state: bool,
) -> bool {
    let (old, new) = (
        &before.elements[made.element],
        &after.elements[offered.element],
    );
    let names = [old, new].map(|element| words(element.name()));
    let [old_words, new_words] = names
        .each_ref()
        .map(|name| HashSet::<&str>::from_iter(name.split(' ')));
    let is_named_alike =
        2 * old_words.intersection(&new_words).count() > old_words.len().max(new_words.len());
    let is_in_its_place =
        made.element == offered.element && old.role == new.role && old.depth == new.depth;
    let is_flipped = old.expanded.is_some() && old.expanded != new.expanded;
    made.kind == Kind::Tap
        && made.key != offered.key
        && is_in_its_place
        && ((is_named_alike && is_same_state) || is_flipped)
}

pub(super) fn is_one_of_a_series(made: &Move, before: &Tree, after: &Tree) -> bool {
    // A `More` that opens a menu only closes it again.
    if before.elements[made.element].expanded.is_some() {
        return false;
    }
    let (before, after) = (outline::lines(before), outline::lines(after));
    let changes = outline::changes(&before, &after);
    if ONWARD.is_match(&words(&made.name)) {
        return !changes.is_empty();
    }
    let counts = |change: &outline::Change<'_>| {
        change.before.len() == change.after.len()
            && change
                .before
                .iter()
                .zip(&change.after)
                .all(|(old, new)| steady(&old.key) == steady(&new.key))
    };
    let lines: usize = changes.iter().map(|change| change.after.len()).sum();
    made.kind == Kind::Tap && (1..=MAX_COUNTER_LINES).contains(&lines) && changes.iter().all(counts)
}
