//! Compares two screens by their outlines, titles and pages.

use std::collections::HashMap;

use retap_engine::screen::outline;
use retap_engine::screen::page::{Page, decoded};
use retap_engine::screen::volatile::mask;
use retap_store::{Rect, Result, Tree};
use similar::{Algorithm, DiffOp};

use super::Comparison;
use super::timing::Timing;

const NOTICE_ROLES: [&str; 3] = ["alert", "status", "log"];

/// One thing that a screen says: a line of its outline, its title, or which page it is.
#[derive(Clone, Debug)]
pub(crate) struct Fact {
    pub text: String,
    /// `text` without whatever may be volatile. Only facts with the same outline can be the same.
    pub(super) outline: String,
    /// Absent for the title and the page.
    pub element: Option<usize>,
}

impl Fact {
    fn new(text: String, element: Option<usize>) -> Self {
        // A word with a digit in it stands for any other, so that two random ids pair up however they look.
        let masked = mask(&text);
        let words = masked.split_inclusive(|character: char| !character.is_alphanumeric());
        let is_steady = |word: &&str| !word.contains(|character: char| character.is_ascii_digit());
        let outline = words.filter(is_steady).flat_map(str::chars);
        Self {
            outline: outline
                .filter(|character| character.is_alphabetic())
                .collect(),
            text,
            element,
        }
    }
}

/// A screen, ready to be compared.
pub(crate) struct Shown {
    pub tree: Tree,
    /// The lines of its outline, and then its title.
    pub facts: Vec<Fact>,
    pub(super) page: Fact,
    by_outline: HashMap<String, Vec<usize>>,
}

impl Shown {
    pub(super) fn of(tree: Tree) -> Self {
        let elements = tree.elements.iter().enumerate();
        let lines = elements
            .filter_map(|(index, element)| Some(Fact::new(outline::line(element)?, Some(index))));
        let mut facts: Vec<Fact> = lines.collect();
        facts.push(Fact::new(format!("title {:?}", tree.title), None));
        let mut by_outline: HashMap<_, Vec<_>> = HashMap::new();
        for (position, fact) in facts.iter().enumerate() {
            by_outline
                .entry(fact.outline.clone())
                .or_default()
                .push(position);
        }
        Self {
            page: Fact::new(decoded(&Page::of(&tree.location).to_string()), None),
            tree,
            facts,
            by_outline,
        }
    }

    /// Those of its facts that may be the same as that one.
    pub(super) fn candidates<'a>(
        &'a self,
        fact: &Fact,
    ) -> impl Iterator<Item = &'a Fact> + use<'a> {
        let positions = self.by_outline.get(&fact.outline).into_iter().flatten();
        positions
            .map(|&position| &self.facts[position])
            .chain([&self.page])
    }

    pub fn bounds_of(&self, fact: &Fact) -> Option<Rect> {
        Some(self.tree.elements[fact.element?].bounds)
    }

    pub(super) fn is_notice(&self, fact: &Fact) -> bool {
        let Some(element) = fact.element else {
            return false;
        };
        let mut holders = [element].into_iter().chain(self.tree.ancestors(element));
        holders.any(|index| NOTICE_ROLES.contains(&self.tree.elements[index].role.as_str()))
    }
}

/// Facts that one screen has in place of facts of the other. Either side may be empty.
#[derive(Default)]
pub(crate) struct Change<'a> {
    pub before: Vec<&'a Fact>,
    pub after: Vec<&'a Fact>,
}

impl Change<'_> {
    fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct ScreenChanges<'a> {
    pub is_other_page: bool,
    pub differences: Vec<Change<'a>>,
    /// The facts that say the same in both screens, in the same or in other words.
    pub same: Vec<(&'a Fact, &'a Fact)>,
    /// The facts that only one screen has because of when it was caught.
    pub excused: Change<'a>,
}

impl Comparison<'_> {
    pub fn screens<'s>(&self, before: &'s Shown, after: &'s Shown) -> Result<ScreenChanges<'s>> {
        let mut changes = ScreenChanges::default();
        let mut timing = Timing::new(*self, before, after);
        if !self.is_same_text(&before.page.text, &after.page.text) {
            let mut change = Change {
                before: vec![&before.page],
                after: vec![&after.page],
            };
            timing.excuse(&mut change)?;
            changes.is_other_page = !change.is_empty();
        }
        for mut change in self.pair_up(&before.facts, &after.facts, &mut changes.same) {
            let excused = timing.excuse(&mut change)?;
            changes.excused.before.extend(excused.before);
            changes.excused.after.extend(excused.after);
            if !change.is_empty() {
                changes.differences.push(change);
            }
        }
        Ok(changes)
    }

    /// Aligns the facts by their exact text first, so that an inserted row does not shift those below it.
    fn pair_up<'s>(
        &self,
        before: &'s [Fact],
        after: &'s [Fact],
        same: &mut Vec<(&'s Fact, &'s Fact)>,
    ) -> Vec<Change<'s>> {
        let mut changes = Vec::new();
        for exact in edits(before, after, |fact| &fact.text) {
            let old = &before[exact.old_range()];
            let new = &after[exact.new_range()];
            if matches!(exact, DiffOp::Equal { .. }) {
                same.extend(old.iter().zip(new));
                continue;
            }
            let mut change = Change::default();
            for loose in edits(old, new, |fact| &fact.outline) {
                let old = &old[loose.old_range()];
                let new = &new[loose.new_range()];
                if old.len() != new.len() {
                    change.before.extend(old);
                    change.after.extend(new);
                    continue;
                }
                for (one, other) in old.iter().zip(new) {
                    if self.is_same_text(&one.text, &other.text) {
                        same.push((one, other));
                    } else {
                        change.before.push(one);
                        change.after.push(other);
                    }
                }
            }
            if !change.is_empty() {
                changes.push(change);
            }
        }
        changes
    }
}

fn edits(before: &[Fact], after: &[Fact], key: fn(&Fact) -> &String) -> Vec<DiffOp> {
    let before: Vec<_> = before.iter().map(key).collect();
    let after: Vec<_> = after.iter().map(key).collect();
    outline::edits(Algorithm::Patience, &before, &after)
}
