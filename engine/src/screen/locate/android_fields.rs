//! Finds an Android field by words that a person sees in it or before it, but that Android does not tie to it.

use retap_store::{Element, Tree};

use super::closeness::TextMatcher;

/// A field often has a line of help between it and its caption.
const MAX_TEXTS_BEFORE: usize = 2;

/// Returns the fields whose hint may be these words or, without any, those that they are the caption of.
pub(super) fn matches(words: &str, tree: &Tree) -> Vec<usize> {
    if tree.activity().is_none() {
        return Vec::new();
    }
    let wanted = TextMatcher::new(words, false);
    let mut ranked = Vec::new();
    for (index, field) in tree.elements.iter().enumerate() {
        if !field.editable {
            continue;
        }
        let names = [possible_hint(field)]
            .into_iter()
            .chain(captions(tree, index));
        for (distance, name) in names.enumerate() {
            if let Some(closeness) = wanted.closeness(name) {
                ranked.push(((closeness, distance), index));
            }
        }
    }
    let best = ranked.iter().map(|(rank, _)| *rank).min();
    ranked.retain(|(rank, _)| Some(*rank) == best);
    ranked.into_iter().map(|(_, index)| index).collect()
}

fn possible_hint(field: &Element) -> &str {
    field
        .field
        .as_ref()
        .map_or("", |field| &field.possible_hint)
}

/// Returns the texts between the field and the control before it, nearest first.
fn captions(tree: &Tree, index: usize) -> impl Iterator<Item = &str> {
    let field = &tree.elements[index];
    tree.elements[..index]
        .iter()
        .rev()
        .take_while(|earlier| !earlier.is_control() || earlier.depth < field.depth)
        .filter(|earlier| !earlier.text.is_empty() && !earlier.is_control())
        .take(MAX_TEXTS_BEFORE)
        .take_while(|text| text.bounds.y < field.bounds.y.saturating_add(field.bounds.height))
        .map(|text| text.text.as_str())
}
