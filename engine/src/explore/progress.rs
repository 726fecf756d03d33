//! Tells a control that is meant to be used again, such as Next or a counter, from one that has done its work.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::Tree;

use super::moves::{Kind, Move};
use super::safety::{pattern, words};
use crate::outline;
use crate::state::steady;

/// A counter changes a line or two; more is a list being turned or sorted.
const MAX_COUNTER_LINES: usize = 2;

static ONWARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:next|continue|proceed|more|deeper|further|weiter|suivant|siguiente)\b|далее|下一步|次へ")
});

pub(super) fn is_one_of_a_series(made: &Move, before: &Tree, after: &Tree) -> bool {
    let (before, after) = (outline::lines(before), outline::lines(after));
    let changes = outline::changes(&before, &after);
    if ONWARD.is_match(&words(&made.name)) {
        return !changes.is_empty();
    }
    let counts = |change: &outline::Change<'_>| {
        change.before.len() == change.after.len()
            && change.before.iter().zip(&change.after).all(|(old, new)| steady(&old.key) == steady(&new.key))
    };
    let lines: usize = changes.iter().map(|change| change.after.len()).sum();
    made.kind == Kind::Tap && (1..=MAX_COUNTER_LINES).contains(&lines) && changes.iter().all(counts)
}
