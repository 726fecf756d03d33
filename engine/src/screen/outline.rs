//! A tree as lines of text, for people to read and for two runs to be compared by.

use std::fmt::Write;

use retap_store::{Element, Tree};
use similar::{Algorithm, DiffOp};

use crate::screen::volatile::mask_but_colours;

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The element's index in the tree.
    pub element: usize,
    /// How many listed ancestors it has.
    pub depth: usize,
    pub text: String,
    /// `text` as it is compared.
    pub key: String,
    pub ticking: bool,
}

/// One line for each element that shows or does something. Geometry and focus are left out.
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

/// As in `checkbox "Remember me" checked`; `None` for a mere container or a part of another's line.
pub fn line(element: &Element) -> Option<String> {
    let is_plain = ["generic", "text"].contains(&element.role.as_str());
    if is_plain
        && !element.is_control()
        && element.label.is_empty()
        && (element.inline || element.text.is_empty())
    {
        return None;
    }
    let mut line = element.role.clone();
    if !element.name().is_empty() {
        write!(line, " {:?}", element.name()).ok();
    }
    if !element.text.is_empty()
        && !element
            .name()
            .to_lowercase()
            .contains(&element.text.to_lowercase())
    {
        write!(line, " showing {:?}", element.text).ok();
    }
    if let Some(value) = element.value.as_ref().filter(|value| !value.is_empty()) {
        write!(line, " = {:?}", if element.secure { "•••" } else { value }).ok();
    }
    let states = [
        (element.checked == Some(true), " checked"),
        (element.expanded == Some(true), " expanded"),
        (element.selected, " selected"),
        (!element.enabled, " disabled"),
    ];
    line.extend(
        states
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, state)| state),
    );
    Some(line)
}

/// Lines that one outline has in place of lines of the other. Either side may be empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Change<'a> {
    pub before: Vec<&'a Line>,
    pub after: Vec<&'a Line>,
}

/// What turns one list into the other. For two huge ones that share little, the edits are true but not the fewest.
#[doc(hidden)]
pub fn edits<T: Ord + std::hash::Hash>(
    algorithm: Algorithm,
    before: &[T],
    after: &[T],
) -> Vec<DiffOp> {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(2);
    similar::capture_diff_slices_deadline(algorithm, before, after, Some(deadline))
}

/// What differs between two outlines, apart from what merely ticks.
pub fn changes<'a>(before: &'a [Line], after: &'a [Line]) -> Vec<Change<'a>> {
    let keys = |lines: &'a [Line]| {
        lines
            .iter()
            .map(|line| line.key.as_str())
            .collect::<Vec<_>>()
    };
    let operations = edits(Algorithm::Patience, &keys(before), &keys(after));
    let differing = operations
        .iter()
        .filter(|operation| !matches!(operation, DiffOp::Equal { .. }));
    let changes = differing.map(|operation| {
        without_ticks(
            &before[operation.old_range()],
            &after[operation.new_range()],
        )
    });
    changes
        .filter(|change| !change.before.is_empty() || !change.after.is_empty())
        .collect()
}

/// An element may have been seen ticking in only one of the runs, if the other looked before its first tick.
fn without_ticks<'a>(before: &'a [Line], after: &'a [Line]) -> Change<'a> {
    let steady = |own: &'a [Line], other: &'a [Line]| {
        let shape = |line: &Line| {
            line.key
                .replace(|character: char| character.is_ascii_digit(), "")
        };
        let ticking_there: std::collections::HashSet<_> = other
            .iter()
            .filter(|line| line.ticking)
            .map(shape)
            .collect();
        let is_paired_with_ticking =
            |position: usize| own.len() == other.len() && other[position].ticking;
        let lines = own.iter().enumerate().filter(|&(position, line)| {
            !(line.ticking
                || is_paired_with_ticking(position)
                || ticking_there.contains(&shape(line)))
        });
        lines.map(|(_, line)| line).collect()
    };
    Change {
        before: steady(before, after),
        after: steady(after, before),
    }
}
