//! Explains why a locator matches nothing, and names the elements that come closest.

use retap_store::{Element, Failure, FailureCode, Locator, Query, Tree};
use strsim::{normalized_damerau_levenshtein, sorensen_dice};

use super::{IntendedUse, fold, has_all_possible_matches, layout, matches};

const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.25;
const MAX_COMPARED_CHARS: usize = 200;

/// Builds the failure for a locator that matches nothing in this tree.
pub fn not_found(locator: &Locator, tree: &Tree, need: IntendedUse) -> Failure {
    let explanation = match locator {
        Locator::Phrase(_) => None,
        Locator::Query(query) => explain_scope_or_index(locator, query, tree, need),
        Locator::Layout(target) => match layout::resolve(target, tree) {
            Ok(_) => None,
            Err(failure) if failure.code != FailureCode::NotFound => return failure,
            Err(failure) => Some(failure.message + &suggestions(locator, tree, need)),
        },
    };
    let mut message = explanation.unwrap_or_else(|| {
        let subject = match need {
            IntendedUse::Type => "no text field matches",
            IntendedUse::Select => "no list of options matches",
            IntendedUse::Toggle => "nothing that can be checked matches",
            IntendedUse::ReadValue => "no field matches",
            IntendedUse::Anything | IntendedUse::Tap | IntendedUse::Count => "nothing matches",
        };
        format!("{subject} {locator}{}", suggestions(locator, tree, need))
    });
    if !locator.css_selectors().is_empty() {
        message += "; `css` matches only what is shown, and does not cross a shadow root";
    }
    if !has_all_possible_matches(locator, tree) {
        message += "; the screen is too large, and only a part of it was read";
    }
    Failure::new(FailureCode::NotFound, message)
}

/// Explains a query that fails only because its `within` matches nothing or its `index` is too high.
fn explain_scope_or_index(
    locator: &Locator,
    query: &Query,
    tree: &Tree,
    need: IntendedUse,
) -> Option<String> {
    if let Some(within) = &query.within
        && matches(within, tree, IntendedUse::Anything).is_empty()
    {
        let suggestions = suggestions(within, tree, IntendedUse::Anything);
        return Some(format!(
            "nothing matches {within}, in which to look{suggestions}"
        ));
    }
    let index = query.index?;
    let without_index = Query {
        index: None,
        ..query.clone()
    };
    let count = matches(&without_index.into(), tree, need).len();
    if count == 0 {
        return None;
    }
    Some(format!(
        "{locator} asks for match {index}, counted from 0, but there are {count}"
    ))
}

/// Returns the end of a message that names the most similar elements, or an empty string if none is similar.
fn suggestions(locator: &Locator, tree: &Tree, need: IntendedUse) -> String {
    let wanted = fold(main_text(locator));
    if wanted.is_empty() {
        return String::new();
    }
    let mut ranked: Vec<(f64, &Element)> = Vec::new();
    for element in &tree.elements {
        if element.name().is_empty() && element.id.is_empty() {
            continue;
        }
        let by_name = similarity(&wanted, element.name());
        let by_id = similarity(&wanted, layout::resource_id(element));
        let mut score = by_name.max(by_id);
        // A control that the step could use is worth suggesting whatever its name.
        if need != IntendedUse::Anything && element.is_control() && need.is_met_by(element) {
            score += MIN_SIMILARITY;
        }
        if score >= MIN_SIMILARITY {
            ranked.push((score, element));
        }
    }
    if ranked.is_empty() {
        return String::new();
    }
    ranked.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let mut names: Vec<String> = ranked
        .iter()
        .take(MAX_SUGGESTIONS * 4)
        .map(|(_, element)| element.summary())
        .collect();
    names.dedup();
    names.truncate(MAX_SUGGESTIONS);
    format!("; nearest: {}", names.join(", "))
}

/// Returns the part of a locator that says most about what it looks for.
fn main_text(locator: &Locator) -> &str {
    let fields = match locator {
        Locator::Phrase(phrase) => return phrase,
        Locator::Layout(target) => {
            let layout = &target.layout;
            vec![
                &layout.resource_id,
                &layout.text,
                &layout.content_description,
            ]
        }
        Locator::Query(query) => {
            if let Some(name) = query.plain_names().next() {
                return name;
            }
            if let Some(content) = &query.has {
                return main_text(content);
            }
            vec![&query.id, &query.role]
        }
    };
    fields.into_iter().find_map(Option::as_deref).unwrap_or("")
}

fn similarity(wanted: &str, name: &str) -> f64 {
    let start: String = name.chars().take(MAX_COMPARED_CHARS).collect();
    let name = fold(&start);
    sorensen_dice(wanted, &name).max(normalized_damerau_levenshtein(wanted, &name))
}
