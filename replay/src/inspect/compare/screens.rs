//! Compares two screens by their outlines, titles and pages.

use std::collections::HashMap;

use retap_engine::screen::outline;
use retap_engine::screen::page::{Page, decoded, with_sorted_query};
use retap_engine::screen::volatile::mask;
use retap_store::{Rect, Result, Tree};
use similar::{Algorithm, DiffOp};

use super::Comparison;
use super::timing::Timing;

const NOTICE_ROLES: [&str; 3] = ["alert", "status", "log"];

/// One piece of a screen that is compared: a line of its outline, its title, or its page.
#[derive(Clone, Debug)]
pub(crate) struct ScreenPart {
    pub text: String,
    /// `text` without anything that may be volatile. Only facts with the same key can be the same.
    match_key: String,
    /// The index of the element. The title and the page have none.
    pub element: Option<usize>,
}

impl ScreenPart {
    fn new(text: String, element: Option<usize>) -> Self {
        let masked = mask(&text);
        let mut match_key = String::new();
        for word in masked.split(|character: char| !character.is_alphanumeric()) {
            // Words with a digit are left out, so that two random ids pair up whatever they look like.
            if !word.contains(|character: char| character.is_ascii_digit()) {
                match_key.extend(word.chars().filter(|character| character.is_alphabetic()));
            }
        }
        Self {
            text,
            match_key,
            element,
        }
    }
}

/// A screen, ready to be compared.
pub(crate) struct ComparableScreen {
    pub tree: Tree,
    /// The lines of the screen's outline, followed by its title.
    pub facts: Vec<ScreenPart>,
    pub(super) page: ScreenPart,
    /// The positions in `facts` for each match key.
    by_match_key: HashMap<String, Vec<usize>>,
}

impl ComparableScreen {
    pub(super) fn of(tree: Tree) -> Self {
        let mut facts = Vec::new();
        for index in with_sorted_alerts(&tree) {
            if let Some(line) = outline::line(&tree.elements[index]) {
                facts.push(ScreenPart::new(line, Some(index)));
            }
        }
        facts.push(ScreenPart::new(format!("title {:?}", tree.title), None));
        let mut by_match_key: HashMap<_, Vec<_>> = HashMap::new();
        for (position, fact) in facts.iter().enumerate() {
            by_match_key
                .entry(fact.match_key.clone())
                .or_default()
                .push(position);
        }
        let page = with_sorted_query(&Page::of(&tree.location).to_string());
        Self {
            page: ScreenPart::new(decoded(&page), None),
            tree,
            facts,
            by_match_key,
        }
    }

    /// Returns the facts of this screen that may be the same as `fact`.
    pub(super) fn candidates<'a>(
        &'a self,
        fact: &ScreenPart,
    ) -> impl Iterator<Item = &'a ScreenPart> + use<'a> {
        let positions = self.by_match_key.get(&fact.match_key).into_iter().flatten();
        positions
            .map(|&position| &self.facts[position])
            .chain([&self.page])
    }

    pub fn bounds_of(&self, fact: &ScreenPart) -> Option<Rect> {
        Some(self.tree.elements[fact.element?].bounds)
    }

    /// Whether the fact is, or lies inside, an alert, a status message or a log.
    pub fn is_notice(&self, fact: &ScreenPart) -> bool {
        self.is_within(fact, &NOTICE_ROLES)
    }

    pub(super) fn is_tooltip(&self, fact: &ScreenPart) -> bool {
        self.is_within(fact, &["tooltip"])
    }

    fn is_within(&self, fact: &ScreenPart, roles: &[&str]) -> bool {
        let Some(element) = fact.element else {
            return false;
        };
        let mut self_and_ancestors = [element].into_iter().chain(self.tree.ancestors(element));
        self_and_ancestors.any(|index| roles.contains(&self.tree.elements[index].role.as_str()))
    }
}

/// Returns the indexes of the elements, with each stack of alerts sorted by its texts. Alerts stack up in the order in
/// which requests happen to end.
fn with_sorted_alerts(tree: &Tree) -> Vec<usize> {
    let is_alert = |index: usize| {
        let element = tree.elements.get(index);
        element.is_some_and(|element| element.role == "alert")
    };
    let mut order = Vec::new();
    while order.len() < tree.elements.len() {
        let mut stack = Vec::new();
        let mut next = order.len();
        while is_alert(next) {
            let end = tree.descendants(next).end;
            stack.push(next..end);
            next = end;
        }
        if stack.is_empty() {
            order.push(next);
        }
        stack.sort_by_cached_key(|alert| mask(&tree.text_of(alert.start)).to_string());
        order.extend(stack.into_iter().flatten());
    }
    order
}

/// Facts that one screen has in place of facts of the other. Either side may be empty.
#[derive(Default)]
pub(crate) struct Change<'a> {
    pub before: Vec<&'a ScreenPart>,
    pub after: Vec<&'a ScreenPart>,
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
    /// The pairs of facts that are equal, or that differ only in volatile text.
    pub same: Vec<(&'a ScreenPart, &'a ScreenPart)>,
    /// The facts that only one screen has because of when it was observed.
    pub excused: Change<'a>,
}

impl Comparison<'_> {
    pub fn screens<'s>(
        &self,
        before: &'s ComparableScreen,
        after: &'s ComparableScreen,
    ) -> Result<ScreenChanges<'s>> {
        let mut changes = ScreenChanges::default();
        let mut timing = Timing::new(*self, before, after);
        if !self.is_same_text(&before.page.text, &after.page.text) {
            let mut change = Change {
                before: vec![&before.page],
                after: vec![&after.page],
            };
            timing.drop_timing_differences(&mut change)?;
            changes.is_other_page = !change.is_empty();
        }
        for mut change in self.pair_up(&before.facts, &after.facts, &mut changes.same) {
            let excused = timing.drop_timing_differences(&mut change)?;
            changes.excused.before.extend(excused.before);
            changes.excused.after.extend(excused.after);
            if !change.is_empty() {
                changes.differences.push(change);
            }
        }
        Ok(changes)
    }

    /// Adds the facts that match to `same`, and returns the rest as changes. Facts are aligned by
    /// their exact text first, so that an inserted row does not shift those below it.
    fn pair_up<'s>(
        &self,
        before: &'s [ScreenPart],
        after: &'s [ScreenPart],
        same: &mut Vec<(&'s ScreenPart, &'s ScreenPart)>,
    ) -> Vec<Change<'s>> {
        let mut changes = Vec::new();
        for exact in edits(before, after, |fact| &fact.text) {
            let old = &before[exact.old_range()];
            let new = &after[exact.new_range()];
            if matches!(exact, DiffOp::Equal { .. }) {
                same.extend(old.iter().zip(new));
                continue;
            }
            let change = self.pair_up_loosely(old, new, same);
            if !change.is_empty() {
                changes.push(change);
            }
        }
        changes
    }

    /// Aligns facts whose texts differ by their match keys, to find those that differ only in
    /// volatile text.
    fn pair_up_loosely<'s>(
        &self,
        before: &'s [ScreenPart],
        after: &'s [ScreenPart],
        same: &mut Vec<(&'s ScreenPart, &'s ScreenPart)>,
    ) -> Change<'s> {
        let mut change = Change::default();
        for edit in edits(before, after, |fact| &fact.match_key) {
            let old = &before[edit.old_range()];
            let new = &after[edit.new_range()];
            if old.len() != new.len() {
                change.before.extend(old);
                change.after.extend(new);
                continue;
            }
            for (old_fact, new_fact) in old.iter().zip(new) {
                if self.is_same_text(&old_fact.text, &new_fact.text) {
                    same.push((old_fact, new_fact));
                } else {
                    change.before.push(old_fact);
                    change.after.push(new_fact);
                }
            }
        }
        change
    }
}

fn edits(
    before: &[ScreenPart],
    after: &[ScreenPart],
    key: fn(&ScreenPart) -> &String,
) -> Vec<DiffOp> {
    let before: Vec<_> = before.iter().map(key).collect();
    let after: Vec<_> = after.iter().map(key).collect();
    outline::edits(Algorithm::Patience, &before, &after)
}
