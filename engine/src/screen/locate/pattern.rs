//! Matches a part of a query that is either a text or a regular expression.

use regex::Regex;
use retap_store::{TextPattern, Tree};

use super::closeness::{Closeness, TextMatcher};

/// A regular expression says exactly what its author means, so its matches are equally close and never partial.
const REGEX_CLOSENESS: Closeness = Closeness::Folded;

pub(super) enum PatternMatcher<'a> {
    Text(TextMatcher<'a>),
    /// `None` if the expression is invalid, which a compiled script rules out.
    Regex(Option<Regex>),
}

impl<'a> PatternMatcher<'a> {
    pub fn new(pattern: &'a TextPattern, is_exact: bool) -> Self {
        match pattern {
            TextPattern::Text(text) => Self::Text(TextMatcher::new(text, is_exact)),
            TextPattern::Regex { regex } => Self::of_regex(regex),
        }
    }

    pub fn of_regex(regex: &str) -> Self {
        Self::Regex(Regex::new(regex).ok())
    }

    pub fn closeness(&self, name: &str) -> Option<Closeness> {
        match self {
            Self::Text(matcher) => matcher.closeness(name),
            Self::Regex(Some(regex)) if !name.is_empty() && regex.is_match(name) => {
                Some(REGEX_CLOSENESS)
            }
            Self::Regex(_) => None,
        }
    }

    /// Returns how closely the whole content of an element, or one cell of it, matches.
    pub fn closeness_to_content(&self, tree: &Tree, index: usize) -> Option<Closeness> {
        if let Self::Text(matcher) = self {
            return matcher.closeness_to_content(tree, index);
        }
        if let Some(closeness) = self.closeness(&tree.content_of(index)) {
            return Some(closeness);
        }
        let mut cells = tree.elements[tree.descendants(index)].iter();
        cells.find_map(|cell| self.closeness(&cell.text))
    }
}
