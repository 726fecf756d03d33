//! Chooses the one element that an action is done to, and refuses where that would be a guess.

use std::collections::HashSet;
use std::iter::{once, successors};
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::{clip, static_regex};
use retap_store::{Element, Failure, FailureCode, Hazard, Locator, TextPattern, Tree};
use url::Url;

use super::durable::describe_durable;
use super::{IntendedUse, best_matches, fold, matches, not_found, phrase, query};
use crate::screen::{hazards, icons};

const MAX_LISTED: usize = 6;
const MAX_SHOWN_CHARS: usize = 80;
/// Tags that style some words of a control's name.
const STYLING_TAGS: [&str; 7] = ["span", "b", "strong", "em", "i", "u", "mark"];

/// Actions that the explorer may take, since they can be undone, but that must not happen to the wrong record.
static REVERSIBLE_HARM: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"\b(?:unpublish|disable|suspend|block|reject|decline|disconnect|unlink|unassign|overwrite|void|cancel|reset|clear)\b",
    )
});

#[derive(Debug, PartialEq, Eq)]
pub struct Choice {
    pub element: usize,
    /// A sentence about what the locator matched, if it gave only a part of a name.
    pub partial_match: Option<String>,
}

/// Why no element may be acted on.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    NotFound,
    /// One element for each of the different controls that match equally well.
    Ambiguous(Vec<usize>),
    /// The only match is partial, and acting on it would destroy something or cost money.
    Destructive {
        element: usize,
        partial_match: String,
    },
}

/// Chooses the element to act on. Unless it refuses, that is the element that [`super::resolve`] returns.
pub fn choose(locator: &Locator, tree: &Tree, need: IntendedUse) -> Result<Choice, Refusal> {
    if let Some(with_icons) = icons::restored_for(locator, tree) {
        return choose(locator, &with_icons, need);
    }
    let candidates = best_matches(locator, tree, need);
    let element = *candidates.first().ok_or(Refusal::NotFound)?;
    let alternatives = different_controls(tree, &candidates, need);
    if alternatives.len() > 1 {
        return Err(Refusal::Ambiguous(alternatives));
    }
    let control = control_around(tree, element).unwrap_or(element);
    match partial_match(locator, tree, element, need) {
        Some(partial_match) if need == IntendedUse::Tap && is_destructive(tree, control) => {
            Err(Refusal::Destructive {
                element: control,
                partial_match,
            })
        }
        partial_match => Ok(Choice {
            element,
            partial_match,
        }),
    }
}

impl Refusal {
    pub fn into_failure(self, locator: &Locator, tree: &Tree, need: IntendedUse) -> Failure {
        let selector = |element: usize| describe_durable(tree, element).to_yaml();
        match self {
            Self::NotFound => not_found(locator, tree, need),
            Self::Ambiguous(alternatives) => {
                let mut message = format!(
                    "{locator} matches {} different controls, so nothing was done. Name one of them:",
                    alternatives.len()
                );
                for &alternative in alternatives.iter().take(MAX_LISTED) {
                    message += &format!("\n{}", selector(alternative));
                }
                if alternatives.len() > MAX_LISTED {
                    message += &format!("\nand {} more", alternatives.len() - MAX_LISTED);
                }
                Failure::new(FailureCode::Ambiguous, message)
            }
            Self::Destructive {
                element,
                partial_match,
            } => Failure::new(
                FailureCode::PartialMatch,
                format!(
                    "{partial_match}. {} looks destructive, so nothing was done. If it is the one, write:\n{}",
                    tree.elements[element].summary(),
                    selector(element)
                ),
            ),
        }
    }
}

/// Returns the nearest control among the element and its ancestors.
fn control_around(tree: &Tree, element: usize) -> Option<usize> {
    once(element)
        .chain(tree.ancestors(element))
        .find(|&index| tree.elements[index].is_control())
}

/// What makes two matches the same thing to act on.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Element(usize),
    Destination(&'a str),
}

/// Keeps one candidate for each distinct control or link destination.
fn different_controls(tree: &Tree, candidates: &[usize], need: IntendedUse) -> Vec<usize> {
    if candidates.len() < 2 {
        return candidates.to_vec();
    }
    let parents = tree.parents();
    let mut seen = HashSet::new();
    let mut alternatives = Vec::new();
    for &index in candidates {
        // A clickable page or panel does not make the texts in it one control.
        let control = successors(Some(index), |&inner| parents[inner]).find(|&outer| {
            let element = &tree.elements[outer];
            element.is_control() && (outer == index || element.role != "generic")
        });
        let identity = match control {
            Some(link) if leads_to_a_page(&tree.elements[link]) => {
                Identity::Destination(&tree.elements[link].href)
            }
            Some(control) => Identity::Element(control),
            // Pointing at text or scrolling it changes nothing, so any of several will do.
            None if need == IntendedUse::Anything => continue,
            None => Identity::Element(index),
        };
        if seen.insert(identity) {
            alternatives.push(index);
        }
    }
    alternatives
}

/// Whether the element is a link to a page. A link to `#` or to a script is a button, whose URL says nothing.
fn leads_to_a_page(element: &Element) -> bool {
    let is_page =
        |url: Url| url.has_host() && !matches!(url.fragment(), Some("" | "!" | "/" | "0"));
    element.role == "link" && Url::parse(&element.href).is_ok_and(is_page)
}

/// Describes how the locator matched the element, if it gave only a part of a name.
fn partial_match(
    locator: &Locator,
    tree: &Tree,
    element: usize,
    need: IntendedUse,
) -> Option<String> {
    match locator {
        Locator::Layout(_) => None,
        Locator::Phrase(text) => {
            // A field may have been found by the name of its wrapper.
            let named = match phrase::is_partial(text, &tree.elements[element], need) {
                None => *matches(locator, tree, IntendedUse::Anything).first()?,
                Some(_) => element,
            };
            if phrase::is_partial(text, &tree.elements[named], need)? {
                return Some(partial_match_message(text, tree, named));
            }
            let control = control_with_longer_name(tree, element, text)?;
            Some(partial_match_message(text, tree, control))
        }
        Locator::Query(query) => {
            if let Some(text) = query::partial_text(query, tree, element) {
                return Some(partial_match_message(text, tree, element));
            }
            if let Some(TextPattern::Text(text)) = &query.text
                && let Some(control) = control_with_longer_name(tree, element, text)
            {
                return Some(partial_match_message(text, tree, control));
            }
            let within = query.within.as_ref()?;
            let containers = matches(within, tree, IntendedUse::Anything);
            let container = tree
                .ancestors(element)
                .find(|ancestor| containers.contains(ancestor))?;
            partial_match(within, tree, container, IntendedUse::Anything)
        }
    }
}

fn partial_match_message(text: &str, tree: &Tree, index: usize) -> String {
    let element = &tree.elements[index];
    let mut name = element.label.clone();
    if name.is_empty() {
        name = tree.text_of(index);
    }
    if name.is_empty() {
        name = element.name().to_owned();
    }
    let shown = clip(&name, MAX_SHOWN_CHARS);
    format!("{text:?} matched only a part of {} {shown:?}", element.role)
}

/// Returns the control around a styled word, if the name of the control has other words too.
///
/// In `<button><b>Delete</b> my account</button>`, "Delete" is all of one element but only a part of the control.
fn control_with_longer_name(tree: &Tree, element: usize, text: &str) -> Option<usize> {
    let styled = &tree.elements[element];
    let text = fold(text);
    let is_styled_word = styled.inline
        && !styled.is_control()
        && STYLING_TAGS.contains(&styled.class.as_str())
        && fold(&styled.text) == text;
    if !is_styled_word {
        return None;
    }
    let control = control_around(tree, element)?;
    let name = fold(tree.elements[control].name());
    let has_other_words = name.replace(&text, "").contains(char::is_alphabetic);
    if has_other_words { Some(control) } else { None }
}

fn is_destructive(tree: &Tree, index: usize) -> bool {
    let element = &tree.elements[index];
    let takes_files = element
        .field
        .as_ref()
        .is_some_and(|field| field.kind == "file");
    if element.editable || takes_files {
        return false;
    }
    // A native row or a clickable card has its words in the elements inside it.
    let words = if element.name().is_empty() {
        tree.text_of(index)
    } else {
        element.name().to_owned()
    };
    let is_choice = ["checkbox", "radio", "option", "tab"].contains(&element.role.as_str());
    let only_selects_or_opens = is_choice || leads_to_a_page(element);
    let hazards = [hazards::of_element(tree, index), hazards::of_text(&words)];
    hazards.contains(&Some(Hazard::Deletes))
        || (hazards.contains(&Some(Hazard::Pays)) && !only_selects_or_opens)
        || (REVERSIBLE_HARM.is_match(&fold(&words)) && !is_choice)
}
