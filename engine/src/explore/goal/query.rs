//! Parses a goal into search terms, and matches names and screens against them.

use retap_store::{Element, Error, FailureCode, Result, Tree};

use crate::screen::hazards::words;
use crate::screen::moves::{Move, MoveKind};
use crate::screen::name;
use crate::screen::page::{decoded, local_part};

const STOP_WORDS: [&str; 26] = [
    "a", "an", "the", "to", "of", "on", "in", "for", "and", "my", "me", "is", "go", "open", "show",
    "find", "reach", "see", "navigate", "screen", "page", "view", "button", "tab", "dialog",
    "visible",
];

#[derive(Clone, Debug)]
pub struct GoalQuery {
    pub text: String,
    /// The words of the text without its stop words, or all of them if it has no others.
    pub terms: Vec<String>,
}

impl GoalQuery {
    pub fn new(text: &str) -> Result<Self> {
        let mut terms: Vec<String> = words(text).split_whitespace().map(str::to_owned).collect();
        let is_meaningful = |word: &String| !STOP_WORDS.contains(&word.as_str());
        if terms.iter().any(is_meaningful) {
            terms.retain(is_meaningful);
        }
        if terms.is_empty() {
            return Err(
                Error::input(FailureCode::GoalInvalid, "the goal has no words")
                    .hint("name a screen, as in --goal \"Order history\""),
            );
        }
        Ok(Self {
            text: text.trim().to_owned(),
            terms,
        })
    }

    /// Returns the share of the terms that a text contains, from 0 to 1.
    pub(super) fn matched_share(&self, text: &str) -> f64 {
        let text = words(text);
        let matched = self.terms.iter().filter(|term| contains_term(&text, term));
        matched.count() as f64 / self.terms.len() as f64
    }

    /// Whether the text contains every term.
    pub fn is_named_by(&self, text: &str) -> bool {
        self.matched_share(text) >= 1.0
    }

    /// Returns how well the name and the URL of a move match the goal, from 0 to 1.
    pub(in crate::explore) fn relevance(&self, candidate: &Move) -> f64 {
        let path = match &candidate.kind {
            MoveKind::Follow(url) => decoded(local_part(url)),
            _ => String::new(),
        };
        self.matched_share(&format!("{} {path}", candidate.name))
            .powi(2)
    }

    /// Whether the screen is the goal, rather than one that leads to it.
    ///
    /// That is so if its title, a dialog or the open tab has the goal's name. It is also so if a heading or a field
    /// has the name and no control with the name leads elsewhere.
    pub fn is_met(&self, tree: &Tree) -> bool {
        if self.is_named_by(&name::of(tree)) {
            return true;
        }
        let named: Vec<&Element> = tree
            .elements
            .iter()
            .filter(|element| element.role != "text" && self.is_named_by(element.name()))
            .collect();
        if named.iter().any(|element| is_title(element)) {
            return true;
        }
        named.iter().any(|element| is_heading_or_field(element))
            && !named.iter().any(|element| leads_elsewhere(element))
    }
}

/// Whether the words of `text` include the term, in the singular or the plural.
fn contains_term(text: &str, term: &str) -> bool {
    let singular = term.trim_end_matches('s');
    let has_word = text
        .split(' ')
        .any(|word| word.trim_end_matches('s') == singular);
    // A script that is written without spaces has no words to compare.
    has_word || (!term.is_ascii() && text.contains(term))
}

fn is_title(element: &Element) -> bool {
    element.class == "h1" || element.is_dialog() || (element.role == "tab" && element.selected)
}

fn is_heading_or_field(element: &Element) -> bool {
    element.role == "heading" || element.editable || element.checked.is_some()
}

fn leads_elsewhere(element: &Element) -> bool {
    element.clickable && !is_heading_or_field(element) && element.expanded != Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn stop_words_are_dropped_unless_nothing_else_is_left() {
        assert_eq!(
            GoalQuery::new("open the Orders page").unwrap().terms,
            ["orders"]
        );
        assert_eq!(GoalQuery::new("View").unwrap().terms, ["view"]);
        assert!(GoalQuery::new("?!").is_err());
    }

    #[test]
    fn a_screen_that_only_links_to_the_goal_is_not_the_goal() {
        let goal = GoalQuery::new("order").unwrap();
        assert!(goal.is_met(&sketch("/", "h1 Orders")));
        assert!(!goal.is_met(&sketch(
            "/",
            "h1 Home\nheading Orders\nlink Orders -> /orders"
        )));
    }
}
