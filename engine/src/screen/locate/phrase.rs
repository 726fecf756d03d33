//! A one-string selector: test id, id, exact name, exact text, then the same in any case, then in part.

use retap_store::{Element, Tree};

use super::wanted::{Closeness, Wanted};
use super::{Need, best, has_id};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    TestId,
    Id,
    Description,
    Name(Closeness, Part),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    FieldLabel,
    ButtonLabel,
    ControlLabel,
    Placeholder,
    ControlText,
    Text,
    Label,
    Value,
}

pub(super) fn matches(phrase: &str, tree: &Tree, need: Need) -> Vec<usize> {
    let wanted = Wanted::new(phrase, false);
    let candidates = tree
        .elements
        .iter()
        .enumerate()
        .filter(|(_, element)| need.is_met_by(element));
    best(
        tree,
        candidates
            .filter_map(|(index, element)| Some((rule(&wanted, element, need)?, index)))
            .collect(),
    )
}

/// Whether the phrase is only a part of the element's name; `None` if it does not match the element at all.
pub(super) fn is_partial(phrase: &str, element: &Element, need: Need) -> Option<bool> {
    let rule = rule(&Wanted::new(phrase, false), element, need)?;
    Some(matches!(rule, Rule::Name(Closeness::Contained, _)))
}

fn rule(wanted: &Wanted<'_>, element: &Element, need: Need) -> Option<Rule> {
    if !element.test_id.is_empty() && element.test_id == wanted.text {
        return Some(Rule::TestId);
    }
    if has_id(element, wanted.text) {
        return Some(Rule::Id);
    }
    if !element.description.is_empty() && element.description == wanted.text {
        return Some(Rule::Description);
    }
    let (label, text) = match element.role.as_str() {
        "button" => (Part::ButtonLabel, Part::ControlText),
        // A search box and its button often share a name, and only the button is meant to be tapped.
        _ if element.field.is_some() && !(need == Need::Tap && element.editable) => {
            (Part::FieldLabel, Part::ControlText)
        }
        _ if element.is_control() => (Part::ControlLabel, Part::ControlText),
        _ => (Part::Label, Part::Text),
    };
    // What was typed into a search box must not pass for a result, so a value counts only on a closed control.
    let value = element
        .value
        .as_deref()
        .filter(|_| !element.editable)
        .unwrap_or("");
    [
        (element.label.as_str(), label),
        (&element.text, text),
        (element.placeholder(), Part::Placeholder),
        (value, Part::Value),
    ]
    .into_iter()
    .filter_map(|(name, part)| Some(Rule::Name(wanted.closeness(name)?, part)))
    .min()
}
