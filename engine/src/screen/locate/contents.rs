//! Matches `has` and `hasNot`: what an element must hold, or must not.

use retap_store::{Locator, Query, Tree};

use super::IntendedUse;
use super::closeness::{Closeness, TextMatcher};
use super::pattern::PatternMatcher;

pub(super) enum ContentMatcher<'a> {
    Text(PatternMatcher<'a>),
    /// The elements that the inner selector matches, in document order.
    Elements(Vec<usize>),
}

impl<'a> ContentMatcher<'a> {
    pub fn new(content: &'a Locator, is_exact: bool, tree: &Tree) -> Self {
        match content {
            Locator::Phrase(text) => {
                Self::Text(PatternMatcher::Text(TextMatcher::new(text, is_exact)))
            }
            Locator::Query(query) => match only_regex(query) {
                Some(regex) => Self::Text(PatternMatcher::of_regex(regex)),
                None => Self::Elements(super::matches(content, tree, IntendedUse::Anything)),
            },
            Locator::Layout(_) => Self::Elements(Vec::new()),
        }
    }

    /// Returns `None` if the element does not hold the content.
    pub fn closeness(&self, tree: &Tree, index: usize) -> Option<Closeness> {
        let matched = match self {
            Self::Text(matcher) => return matcher.closeness_to_content(tree, index),
            Self::Elements(matched) => matched,
        };
        let next_match = matched.get(matched.partition_point(|&inner| inner <= index))?;
        if tree.descendants(index).contains(next_match) {
            Some(Closeness::Exact)
        } else {
            None
        }
    }
}

/// Returns the regular expression of a query that has nothing else.
fn only_regex(query: &Query) -> Option<&str> {
    let bare = Query {
        regex: query.regex.clone(),
        ..Query::default()
    };
    if *query != bare {
        return None;
    }
    query.regex.as_deref()
}
