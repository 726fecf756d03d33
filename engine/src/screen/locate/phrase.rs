//! Matches a locator that is one string: by test id, id, exact name, exact text, then the same in any case,
//! then in part.

use retap_store::{Element, Tree};

use super::closeness::{Closeness, TextMatcher};
use super::{IntendedUse, has_id, innermost_best};

/// How a phrase matches an element, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    TestId,
    Id,
    Description,
    Name(Closeness, Part),
}

/// The part of an element that a phrase matches, best first.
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

pub(super) fn matches(phrase: &str, tree: &Tree, need: IntendedUse) -> Vec<usize> {
    let wanted = TextMatcher::new(phrase, false);
    let mut ranked = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        if need.is_met_by(element)
            && let Some(rule) = rule(&wanted, element, need)
        {
            ranked.push((rule, index));
        }
    }
    innermost_best(tree, ranked)
}

/// Whether the phrase is only a part of the element's name; `None` if it does not match the element at all.
pub(super) fn is_partial(phrase: &str, element: &Element, need: IntendedUse) -> Option<bool> {
    let rule = rule(&TextMatcher::new(phrase, false), element, need)?;
    Some(matches!(rule, Rule::Name(Closeness::Contained, _)))
}

fn rule(wanted: &TextMatcher<'_>, element: &Element, need: IntendedUse) -> Option<Rule> {
    if !element.test_id.is_empty() && element.test_id == wanted.text {
        return Some(Rule::TestId);
    }
    if has_id(element, wanted.text) {
        return Some(Rule::Id);
    }
    if !element.description.is_empty() && element.description == wanted.text {
        return Some(Rule::Description);
    }
    let (label_part, text_part) = match element.role.as_str() {
        "button" => (Part::ButtonLabel, Part::ControlText),
        // A search box and its button often share a name, and only the button is meant to be tapped.
        _ if element.field.is_some() && !(need == IntendedUse::Tap && element.editable) => {
            (Part::FieldLabel, Part::ControlText)
        }
        _ if element.is_control() => (Part::ControlLabel, Part::ControlText),
        _ => (Part::Label, Part::Text),
    };
    let mut names = vec![
        (element.label.as_str(), label_part),
        (&element.text, text_part),
        (element.placeholder(), Part::Placeholder),
    ];
    // Text that was typed into a search box must not pass for a result, so the value of a text field does not count.
    if let Some(value) = &element.value
        && !element.editable
    {
        names.push((value, Part::Value));
    }
    names
        .into_iter()
        .filter_map(|(name, part)| Some(Rule::Name(wanted.closeness(name)?, part)))
        .min()
}
