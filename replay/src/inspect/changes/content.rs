//! Turns the differences between two outlines into sightings.

use std::collections::HashSet;

use retap_engine::screen::locate;
use retap_engine::screen::outline;
use retap_engine::screen::state::Routes;
use retap_engine::screen::volatile::{mask, stable_form};
use similar::{Algorithm, DiffOp};

use super::{ChangeKind, Sighting};
use crate::inspect::compare::bodies::{common_start, shortened};
use crate::inspect::compare::{ComparableScreen, ScreenChanges, ScreenPart};
use crate::support::html::Mark;

/// How many of an edit's lines tie it to other sightings.
const MAX_KEYED_LINES: usize = 50;

/// One line in place of another of the same role, or lines that only one of the screens has there.
pub(super) struct Edit<'a> {
    pub before: Vec<&'a ScreenPart>,
    pub after: Vec<&'a ScreenPart>,
    pub is_rewording: bool,
}

/// Cuts the differences into edits, so that two changes that happen to be neighbours stay two.
pub(super) fn edits<'a>(changes: &ScreenChanges<'a>) -> Vec<Edit<'a>> {
    let mut edits = Vec::new();
    for change in &changes.differences {
        let old_roles: Vec<&str> = change.before.iter().map(|part| role(part)).collect();
        let new_roles: Vec<&str> = change.after.iter().map(|part| role(part)).collect();
        let aligned = outline::edits(Algorithm::Myers, &old_roles, &new_roles);
        // Where most lines have no counterpart, one part of the screen has replaced another.
        let paired: usize = aligned.iter().map(equal_length).sum();
        if paired * 2 < old_roles.len().max(new_roles.len()) {
            edits.push(Edit {
                before: change.before.clone(),
                after: change.after.clone(),
                is_rewording: false,
            });
            continue;
        }
        for operation in aligned {
            let before = &change.before[operation.old_range()];
            let after = &change.after[operation.new_range()];
            if equal_length(&operation) == 0 {
                edits.push(Edit {
                    before: before.to_vec(),
                    after: after.to_vec(),
                    is_rewording: false,
                });
                continue;
            }
            edits.extend(before.iter().zip(after).map(|(&old, &new)| Edit {
                before: vec![old],
                after: vec![new],
                is_rewording: true,
            }));
        }
    }
    edits
}

fn equal_length(operation: &DiffOp) -> usize {
    match operation {
        DiffOp::Equal { len, .. } => *len,
        _ => 0,
    }
}

fn role(part: &ScreenPart) -> &str {
    part.text.split(' ').next().unwrap_or_default()
}

/// A form of a line that is the same whatever its numbers and ids are.
pub(super) fn line_key(line: &str) -> String {
    let words: Vec<String> = mask(line).split(' ').map(stable_form).collect();
    words.join(" ")
}

impl Edit<'_> {
    pub fn parts(&self) -> impl Iterator<Item = &ScreenPart> {
        self.before.iter().chain(&self.after).copied()
    }

    pub fn sighting(&self, screens: [&ComparableScreen; 2]) -> Sighting {
        let mut sighting = Sighting::new(ChangeKind::Text, &self.key(), self.title());
        for (side, parts) in [&self.before, &self.after].into_iter().enumerate() {
            let screen = screens[side];
            let elements: HashSet<usize> = parts.iter().filter_map(|part| part.element).collect();
            for part in parts {
                sighting.lines[side].push(shortened(&part.text, self.focus()));
                // The mark of a dialog or a row stands for all that is in it.
                let mut ancestors = part
                    .element
                    .into_iter()
                    .flat_map(|index| screen.tree.ancestors(index));
                if ancestors.any(|outer| elements.contains(&outer)) {
                    continue;
                }
                let bounds = screen.bounds_of(part);
                let mark = bounds.and_then(|bounds| Mark::new(bounds, screen.tree.viewport));
                sighting.marks[side].extend(mark);
            }
            if let Some(key) = parts.first().and_then(|part| column_key(screen, part)) {
                sighting.add_key(&format!("{}|{key}", self.is_rewording));
            }
        }
        if !self.is_rewording {
            // A line that has moved is gone in one place and new in another, and so ties the two.
            for part in self
                .parts()
                .filter(|part| part.text.contains('"'))
                .take(MAX_KEYED_LINES)
            {
                sighting.add_key(&format!("presence|{}", line_key(&part.text)));
            }
        }
        sighting
    }

    fn key(&self) -> String {
        if self.is_rewording {
            return rewording_key(&self.before[0].text, &self.after[0].text);
        }
        let lines: Vec<String> = self.parts().map(|part| line_key(&part.text)).collect();
        format!("presence|{}", lines.join("\n"))
    }

    /// Where in a long line the difference begins.
    fn focus(&self) -> usize {
        if !self.is_rewording {
            return 0;
        }
        common_start(&self.before[0].text, &self.after[0].text)
    }

    fn title(&self) -> String {
        let describe = |parts: &[&ScreenPart]| {
            let named = parts.iter().find(|part| part.text.contains('"'));
            let first = shortened(&named.or(parts.first())?.text, self.focus());
            Some(match parts.len() {
                1 => first,
                count => format!("{first}, with {} more,", count - 1),
            })
        };
        match (describe(&self.before), describe(&self.after)) {
            (Some(old), Some(new)) => format!("{old} became {}", new.trim_end_matches(',')),
            (Some(old), None) => format!("{old} is gone"),
            (None, new) => format!("{} is new", new.unwrap_or_default()),
        }
    }
}

/// The words that were replaced, so that `Hello Ada` and `Hello Bob` show the same change if both now say `Hi`.
fn rewording_key(before: &str, after: &str) -> String {
    let old_key = line_key(before);
    let new_key = line_key(after);
    let old = words(&old_key);
    let new = words(&new_key);
    let mut replacements = Vec::new();
    for operation in outline::edits(Algorithm::Myers, &old, &new) {
        let removed = old[operation.old_range()].concat();
        let added = new[operation.new_range()].concat();
        if removed != added {
            replacements.push(format!("{}>{}", removed.trim(), added.trim()));
        }
    }
    replacements.sort();
    replacements.dedup();
    // If only numbers or capitals differ, the rest of the line tells one such change from another.
    if replacements.is_empty() {
        return old_key;
    }
    replacements.join("|")
}

/// Cuts a line into its words and the single characters between them.
fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    for (position, separator) in line.match_indices(|character: char| !character.is_alphabetic()) {
        words.extend([&line[start..position], separator]);
        start = position + separator.len();
    }
    words.push(&line[start..]);
    words.retain(|word| !word.is_empty());
    words
}

/// For a part of a row or a card, a key that the same part of the other rows has too. One template draws them all.
fn column_key(screen: &ComparableScreen, part: &ScreenPart) -> Option<String> {
    let tree = &screen.tree;
    let index = part.element?;
    let mut self_and_ancestors = [index].into_iter().chain(tree.ancestors(index));
    if !self_and_ancestors.any(|outer| locate::is_record(tree, outer)) {
        return None;
    }
    let element = &tree.elements[index];
    let page = Routes::default().template(&tree.location).path;
    Some(format!(
        "column|{page}|{}|{}|{}",
        element.role, element.depth, element.bounds.x
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewording_has_one_key_whatever_surrounds_it() {
        assert_eq!(
            rewording_key(r#"heading "Hello Ada""#, r#"heading "Hi Ada""#),
            rewording_key(r#"link "Hello Bob, 3 new""#, r#"link "Hi Bob, 3 new""#)
        );
        assert_ne!(
            rewording_key(r#"text "Hello Ada""#, r#"text "Hi Ada""#),
            rewording_key(r#"text "Hello Ada""#, r#"text "Hello Eve""#)
        );
    }

    #[test]
    fn changed_numbers_are_one_change_only_under_the_same_words() {
        let total = rewording_key(r#"text "Total 12""#, r#"text "Total 13""#);
        assert_eq!(
            total,
            rewording_key(r#"text "Total 7""#, r#"text "Total 8""#)
        );
        assert_ne!(
            total,
            rewording_key(r#"text "Stock 12""#, r#"text "Stock 13""#)
        );
    }
}
