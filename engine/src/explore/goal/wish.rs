//! A goal's words, and how well a name answers them.

use retap_store::{Element, Error, FailureCode, Result, Tree};

use crate::screen::hazards::words;
use crate::screen::moves::{Kind, Move};
use crate::screen::page::{decoded, local_part};
use crate::screen::state::is_dialog;

const FILLER: [&str; 26] = [
    "a", "an", "the", "to", "of", "on", "in", "for", "and", "my", "me", "is", "go", "open", "show",
    "find", "reach", "see", "navigate", "screen", "page", "view", "button", "tab", "dialog",
    "visible",
];

#[derive(Clone, Debug)]
pub struct GoalQuery {
    pub text: String,
    pub terms: Vec<String>,
}

impl GoalQuery {
    pub fn new(text: &str) -> Result<Self> {
        let spoken = words(text);
        let all = || spoken.split_whitespace().map(str::to_owned);
        let meant: Vec<String> = all()
            .filter(|word| !FILLER.contains(&word.as_str()))
            .collect();
        let terms = if meant.is_empty() {
            all().collect()
        } else {
            meant
        };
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

    /// The share of the terms that a text holds, from 0 to 1.
    pub fn share(&self, text: &str) -> f64 {
        let text = words(text);
        let singular = |word: &'_ str| word.trim_end_matches('s').to_owned();
        // Scripts without spaces have no words to compare.
        let holds = |term: &&String| {
            text.split(' ').any(|word| singular(word) == singular(term))
                || (!term.is_ascii() && text.contains(*term))
        };
        self.terms.iter().filter(holds).count() as f64 / self.terms.len() as f64
    }

    pub fn is_named_by(&self, text: &str) -> bool {
        self.share(text) >= 1.0
    }

    pub(in crate::explore) fn affinity(&self, offered: &Move) -> f64 {
        let address = if let Kind::Follow(url) = &offered.kind {
            decoded(local_part(url))
        } else {
            String::new()
        };
        self.share(&format!("{} {address}", offered.name)).powi(2)
    }

    /// Whether the screen is the goal, rather than one that leads to it: its title, a dialog, the open tab or a
    /// field bears the name, or a heading does and no control offers to go there.
    pub fn is_met(&self, tree: &Tree) -> bool {
        let named = || {
            tree.elements
                .iter()
                .filter(|it| it.role != "text" && self.is_named_by(it.name()))
        };
        let is_place =
            |it: &Element| it.class == "h1" || is_dialog(it) || (it.role == "tab" && it.selected);
        let is_part = |it: &Element| it.role == "heading" || it.editable || it.checked.is_some();
        let leads_on = |it: &Element| it.clickable && !is_part(it) && it.expanded != Some(true);
        self.is_named_by(&crate::screen::name::of(tree))
            || named().any(is_place)
            || (named().any(is_part) && !named().any(leads_on))
    }
}
