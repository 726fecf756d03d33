//! Renders a tree as lines of text, for people to read and for comparing two runs.

use std::collections::HashSet;
use std::hash::Hash;
use std::time::{Duration, Instant};

use retap_store::{Element, Tree};
use similar::{Algorithm, DiffOp};

use crate::screen::volatile::mask_but_colours;

const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The element's index in the tree.
    pub element: usize,
    /// How many of the element's ancestors have a line.
    pub depth: usize,
    pub text: String,
    /// `text` with its volatile parts masked, which is what comparisons use.
    pub key: String,
    pub ticking: bool,
}

/// Returns a line for each element that shows or does something. Geometry and focus are left out.
pub fn lines(tree: &Tree) -> Vec<Line> {
    let mut listed_depths: Vec<u32> = Vec::new();
    let mut lines = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        listed_depths.truncate(listed_depths.partition_point(|&depth| depth < element.depth));
        if let Some(text) = line(element) {
            let key = mask_but_colours(&text).into_owned();
            lines.push(Line {
                element: index,
                depth: listed_depths.len(),
                text,
                key,
                ticking: element.ticking,
            });
            listed_depths.push(element.depth);
        }
    }
    lines
}

/// Describes an element, as in `checkbox "Remember me" checked`. A mere container or a part of a line gives `None`.
pub fn line(element: &Element) -> Option<String> {
    let is_plain = ["generic", "text"].contains(&element.role.as_str())
        && !element.is_control()
        && element.label.is_empty();
    if is_plain && (element.inline || element.text.is_empty()) {
        return None;
    }
    let name = element.name();
    let mut line = element.role.clone();
    if !name.is_empty() {
        line += &format!(" {name:?}");
    }
    if !element.text.is_empty() && !name.to_lowercase().contains(&element.text.to_lowercase()) {
        line += &format!(" showing {:?}", element.text);
    }
    if let Some(value) = &element.value
        && !value.is_empty()
    {
        let shown = if element.secure { "•••" } else { value };
        line += &format!(" = {shown:?}");
    }
    if element.checked == Some(true) {
        line += " checked";
    }
    if element.expanded == Some(true) {
        line += " expanded";
    }
    if element.selected {
        line += " selected";
    }
    if !element.enabled {
        line += " disabled";
    }
    Some(line)
}

/// Lines that one outline has in place of lines of the other. Either side may be empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Change<'a> {
    pub before: Vec<&'a Line>,
    pub after: Vec<&'a Line>,
}

/// Returns the edits that turn one list into the other.
///
/// For two huge lists that share little, the edits are correct but may not be the fewest.
#[doc(hidden)]
pub fn edits<T: Ord + Hash>(algorithm: Algorithm, before: &[T], after: &[T]) -> Vec<DiffOp> {
    let deadline = Instant::now() + DIFF_TIMEOUT;
    similar::capture_diff_slices_deadline(algorithm, before, after, Some(deadline))
}

/// Returns the differences between two outlines, apart from lines that change by themselves, as a clock does.
pub fn changes<'a>(before: &'a [Line], after: &'a [Line]) -> Vec<Change<'a>> {
    let keys_before: Vec<&str> = before.iter().map(|line| line.key.as_str()).collect();
    let keys_after: Vec<&str> = after.iter().map(|line| line.key.as_str()).collect();
    let mut changes = Vec::new();
    for edit in edits(Algorithm::Patience, &keys_before, &keys_after) {
        if matches!(edit, DiffOp::Equal { .. }) {
            continue;
        }
        let removed = &before[edit.old_range()];
        let added = &after[edit.new_range()];
        let change = Change {
            before: without_ticking(removed, added),
            after: without_ticking(added, removed),
        };
        if !change.before.is_empty() || !change.after.is_empty() {
            changes.push(change);
        }
    }
    changes
}

/// Returns the lines that are ticking neither here nor on the other side of a change.
///
/// Only one of two runs may have seen an element tick, if the other observed it before its first tick.
fn without_ticking<'a>(lines: &'a [Line], other_side: &[Line]) -> Vec<&'a Line> {
    let without_digits = |line: &Line| {
        line.key
            .replace(|character: char| character.is_ascii_digit(), "")
    };
    let ticking_on_other_side: HashSet<String> = other_side
        .iter()
        .filter(|line| line.ticking)
        .map(without_digits)
        .collect();
    let mut kept = Vec::new();
    for (position, line) in lines.iter().enumerate() {
        let is_partner_ticking = lines.len() == other_side.len() && other_side[position].ticking;
        let is_ticking = line.ticking
            || is_partner_ticking
            || ticking_on_other_side.contains(&without_digits(line));
        if !is_ticking {
            kept.push(line);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn a_line_that_ticks_in_only_one_outline_is_no_change() {
        let before = lines(&sketch("/", "text 5 left"));
        let mut after = sketch("/", "text 4 left");
        assert_eq!(changes(&before, &lines(&after)).len(), 1);
        after.elements[0].ticking = true;
        assert!(changes(&before, &lines(&after)).is_empty());
    }
}
