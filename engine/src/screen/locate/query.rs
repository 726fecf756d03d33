//! Matches a locator that is a map. Every part that it gives must hold.

use std::ops::Range;

use super::contents::ContentMatcher;
use super::coverage::has_all_possible_matches;
use super::pattern::PatternMatcher;
use retap_store::{Element, Locator, Query, TextPattern, Tree};

use super::closeness::{Closeness, TextMatcher, prose};
use super::{IntendedUse, has_id, innermost_best};

pub(super) fn matches(query: &Query, tree: &Tree, need: IntendedUse) -> Vec<usize> {
    // An index counts the same elements whatever the step does with the one that it picks.
    if query.index.is_some() && need != IntendedUse::Anything {
        return matches(query, tree, IntendedUse::Anything)
            .into_iter()
            .filter(|&index| need.is_met_by(&tree.elements[index]))
            .collect();
    }
    let matcher = QueryMatcher::new(query, tree);
    let rank = |index: usize| {
        let element = &tree.elements[index];
        if !need.is_met_by(element) || !is_of_kind(query, element) {
            return None;
        }
        let by_name = matcher.closeness(tree, index)?;
        let by_content = matcher.by_content(tree, index)?;
        let closeness = if need == IntendedUse::Count {
            by_name
        } else {
            by_name.max(by_content)
        };
        let is_mere_text =
            !matcher.names_a_kind && need == IntendedUse::Tap && !element.is_control();
        Some(((closeness, is_mere_text), index))
    };
    let ranked: Vec<_> = scope(query, tree).into_iter().filter_map(rank).collect();
    let found = if query.depends_on_text() {
        innermost_best(tree, ranked)
    } else {
        ranked.into_iter().map(|(_, index)| index).collect()
    };
    let Some(index) = query.index else {
        return found;
    };
    let position = if index >= 0 {
        Some(index.unsigned_abs())
    } else if has_all_possible_matches(&query.clone().into(), tree) {
        found.len().checked_sub(index.unsigned_abs())
    } else {
        // The last match may be in the part of the screen that was not read.
        None
    };
    let chosen = position.and_then(|position| found.get(position));
    chosen.copied().into_iter().collect()
}

/// Returns the query's `label`, `text` or `has` if it is only a part of what the element says.
pub(super) fn partial_text<'a>(query: &'a Query, tree: &Tree, index: usize) -> Option<&'a str> {
    let matcher = QueryMatcher::new(query, tree);
    if matcher.by_label(tree, index) == Some(Closeness::Contained) {
        return query.label.as_ref()?.as_text();
    }
    if matcher.by_text(tree, index) == Some(Closeness::Contained) {
        return query.text.as_ref()?.as_text();
    }
    if let Some(Locator::Phrase(text)) = &query.has
        && matcher.by_content(tree, index) == Some(Closeness::Contained)
    {
        return Some(text);
    }
    None
}

struct QueryMatcher<'a> {
    label: Option<PatternMatcher<'a>>,
    text: Option<PatternMatcher<'a>>,
    regex: Option<PatternMatcher<'a>>,
    has: Option<ContentMatcher<'a>>,
    has_not: Option<ContentMatcher<'a>>,
    /// Whether the query gives a role, CSS or an id. The element's whole content then counts as its text.
    names_a_kind: bool,
}

impl<'a> QueryMatcher<'a> {
    fn new(query: &'a Query, tree: &Tree) -> Self {
        let wanted = |pattern: &'a TextPattern| PatternMatcher::new(pattern, query.exact);
        let content = |content: &'a Locator| ContentMatcher::new(content, query.exact, tree);
        Self {
            label: query.label.as_ref().map(wanted),
            text: query.text.as_ref().map(wanted),
            regex: query.regex.as_deref().map(PatternMatcher::of_regex),
            has: query.has.as_ref().map(content),
            has_not: query.has_not.as_ref().map(content),
            names_a_kind: query.role.is_some() || query.css.is_some() || query.id.is_some(),
        }
    }

    fn closeness(&self, tree: &Tree, index: usize) -> Option<Closeness> {
        let by_label = self.by_label(tree, index)?;
        let by_text = self.by_text(tree, index)?;
        let by_regex = self.by_regex(&tree.elements[index])?;
        Some(by_label.max(by_text).max(by_regex))
    }

    fn by_regex(&self, element: &Element) -> Option<Closeness> {
        let Some(regex) = &self.regex else {
            return Some(Closeness::Exact);
        };
        let names = [element.label.as_str(), &element.text, element.placeholder()];
        names.into_iter().find_map(|name| regex.closeness(name))
    }

    fn by_content(&self, tree: &Tree, index: usize) -> Option<Closeness> {
        if let Some(unwanted) = &self.has_not
            && unwanted.closeness(tree, index).is_some()
        {
            return None;
        }
        match &self.has {
            Some(wanted) => wanted.closeness(tree, index),
            None => Some(Closeness::Exact),
        }
    }

    fn by_label(&self, tree: &Tree, index: usize) -> Option<Closeness> {
        let Some(label) = &self.label else {
            return Some(Closeness::Exact);
        };
        let element = &tree.elements[index];
        let by_name = label
            .closeness(&element.label)
            .or_else(|| label.closeness(element.placeholder()));
        // Rows and list items are named by what they hold.
        let is_unnamed_container =
            element.label.is_empty() && self.names_a_kind && !element.is_control();
        if by_name.is_none() && is_unnamed_container {
            return label.closeness_to_content(tree, index);
        }
        by_name
    }

    fn by_text(&self, tree: &Tree, index: usize) -> Option<Closeness> {
        match &self.text {
            None => Some(Closeness::Exact),
            Some(text) if self.names_a_kind => text.closeness_to_content(tree, index),
            Some(text) => text.closeness(&tree.elements[index].text),
        }
    }
}

fn is_of_kind(query: &Query, element: &Element) -> bool {
    let has_role = |role: &String| is_role(&element.role, role);
    let has_any_id = |id: &String| has_id(element, id) || element.test_id == *id;
    let matches_css = |css: &String| element.css.contains(css);
    query.role.as_ref().is_none_or(has_role)
        && query.id.as_ref().is_none_or(has_any_id)
        && query.css.as_ref().is_none_or(matches_css)
        && query.states().hold_for(element)
}

/// Returns the elements that `within` and `after` leave to choose from, in document order.
fn scope(query: &Query, tree: &Tree) -> Vec<usize> {
    let mut inside: Vec<usize> = Vec::new();
    match &query.within {
        None => inside.extend(0..tree.elements.len()),
        Some(within) => {
            for container in super::matches(within, tree, IntendedUse::Anything) {
                // A container inside an earlier one adds nothing.
                if inside.last().is_none_or(|&last| last < container) {
                    inside.extend(tree.descendants(container));
                }
            }
        }
    }
    let Some(after) = &query.after else {
        return inside;
    };
    let title = TextMatcher::new(after, query.exact);
    let mut follows_title = vec![false; tree.elements.len()];
    let mut end = 0;
    for (index, element) in tree.elements.iter().enumerate() {
        if index >= end
            && title.may_match_part_of(&element.text)
            && title.matches_whole(&prose(tree, index))
        {
            let card = card_after(tree, index);
            end = card.end;
            follows_title[card].fill(true);
        }
    }
    inside.retain(|&index| follows_title[index]);
    inside
}

/// Returns the elements that belong to a title when no container holds them together.
///
/// They are the text that follows the title, and then the first run of controls. A heading, or text after those
/// controls, begins the next card.
pub(super) fn card_after(tree: &Tree, title: usize) -> Range<usize> {
    let title_role = &tree.elements[title].role;
    let mut has_control = false;
    let mut index = title + 1;
    while let Some(element) = tree.elements.get(index) {
        let is_prose = || !element.is_control() && !prose(tree, index).is_empty();
        let begins_next = has_control && (is_prose() || element.role == *title_role);
        if element.role == "heading" || begins_next {
            break;
        }
        if element.is_control() {
            has_control = true;
            index = tree.descendants(index).end;
        } else {
            index += 1;
        }
    }
    title + 1..index
}

/// Compares roles. ARIA has two names for a picture, and the platforms differ in which they use.
fn is_role(actual: &str, wanted: &str) -> bool {
    let is_picture = |role: &str| {
        ["image", "img"]
            .iter()
            .any(|name| role.eq_ignore_ascii_case(name))
    };
    actual.eq_ignore_ascii_case(wanted) || (is_picture(actual) && is_picture(wanted))
}

#[test]
fn a_picture_answers_to_both_of_its_roles() {
    assert!(is_role("img", "image") && is_role("image", "IMG") && !is_role("button", "img"));
}
