//! Judges the count, the value and the state of the elements that a locator matches.

use retap_store::{Bounds, Failure, FailureCode, Locator, States, TextCheck, TextPattern, Tree};

use super::failed;
use crate::screen::locate::{self, IntendedUse};
use crate::screen::patterns;

const MAX_LISTED: usize = 6;

/// Returns the one element that the locator means. With several, what holds for one may not hold for another.
pub fn only_match(
    target: &Locator,
    tree: &Tree,
    intended_use: IntendedUse,
) -> Result<usize, Failure> {
    let matches = locate::best_matches(target, tree, intended_use);
    match matches[..] {
        [] => Err(failed(
            locate::not_found(target, tree, intended_use).message,
        )),
        [only] => Ok(only),
        _ => {
            let mut message = format!(
                "{target} matches {} elements. Name one of them:",
                matches.len()
            );
            for &element in matches.iter().take(MAX_LISTED) {
                message += &format!("\n{}", locate::describe_durable(tree, element).to_yaml());
            }
            Err(Failure::new(FailureCode::Ambiguous, message))
        }
    }
}

/// Returns a field's value, or else what the element shows. An icon has no text but its label.
pub fn text_of(tree: &Tree, index: usize) -> String {
    let element = &tree.elements[index];
    let text = tree.content_of(index);
    if text.is_empty() && !element.holds_value() {
        return element.label.clone();
    }
    text
}

/// Fails if some of the element's content was not read, since a check of the rest proves nothing.
pub fn require_read_whole(target: &Locator, tree: &Tree, index: usize) -> Result<(), Failure> {
    let subtree = &tree.elements[index..tree.descendants(index).end];
    if subtree.iter().any(|element| element.truncated) {
        return Err(failed(format!(
            "{target} is too large to be read whole; name a smaller part of it"
        )));
    }
    Ok(())
}

/// Returns every match, or fails if there may be more in a part of the screen that was not read.
pub fn all_matches(target: &Locator, tree: &Tree) -> Result<Vec<usize>, Failure> {
    if !locate::has_all_possible_matches(target, tree) {
        return Err(failed(format!(
            "the screen is too large to find every match of {target}; look `within` a smaller part"
        )));
    }
    Ok(locate::matches(target, tree, IntendedUse::Count))
}

pub(super) fn judge_count(target: &Locator, expected: Bounds, tree: &Tree) -> Result<(), Failure> {
    let known = locate::matches(target, tree, IntendedUse::Count).len();
    if expected.max.is_none() && known >= expected.min {
        return Ok(());
    }
    let count = all_matches(target, tree)?.len();
    if expected.allow(count) {
        return Ok(());
    }
    let message = format!("the count of {target} is {count}, not {expected}");
    Err(failed(message).comparing(expected.to_string(), count.to_string()))
}

pub(super) fn judge_list(
    target: &Locator,
    expected: &[TextPattern],
    tree: &Tree,
) -> Result<(), Failure> {
    let matches = all_matches(target, tree)?;
    let texts: Vec<String> = matches.iter().map(|&index| text_of(tree, index)).collect();
    let mut pairs = expected.iter().zip(&texts);
    let first_difference = pairs.position(|(pattern, text)| !patterns::equals(pattern, text));
    let message = match first_difference {
        Some(position) => format!(
            "match {position} of {target} is {:?}, not {}",
            texts[position], expected[position]
        ),
        None if texts.len() == expected.len() => return Ok(()),
        None => format!(
            "the count of {target} is {}, not {}",
            texts.len(),
            expected.len()
        ),
    };
    let expected_lines: Vec<String> = expected.iter().map(TextPattern::to_string).collect();
    let actual_lines: Vec<String> = texts.iter().map(|text| format!("{text:?}")).collect();
    Err(failed(message).comparing(expected_lines.join("\n"), actual_lines.join("\n")))
}

pub(super) fn judge_value(target: &Locator, check: &TextCheck, tree: &Tree) -> Result<(), Failure> {
    let index = only_match(target, tree, IntendedUse::ReadValue)?;
    require_read_whole(target, tree, index)?;
    let field = &tree.elements[index];
    let value = field.value.as_deref().unwrap_or_default();
    if field.secure && !value.is_empty() && !is_about_emptiness(check) {
        return Err(failed(format!(
            "{target} hides its value, so only whether it is empty can be checked"
        )));
    }
    super::judge_value(&format!("the value of {target}"), check, Some(value))
}

fn is_about_emptiness(check: &TextCheck) -> bool {
    match check {
        TextCheck::Equals(pattern) | TextCheck::NotEquals(pattern) => pattern.as_text() == Some(""),
        _ => false,
    }
}

pub(super) fn judge_states(target: &Locator, expected: States, tree: &Tree) -> Result<(), Failure> {
    let intended_use = if expected.checked.is_some() {
        IntendedUse::Toggle
    } else {
        IntendedUse::Anything
    };
    let element = &tree.elements[only_match(target, tree, intended_use)?];
    if expected.hold_for(element) {
        return Ok(());
    }
    let mut differences = Vec::new();
    for ((name, wanted), (_, actual)) in expected
        .named()
        .into_iter()
        .zip(States::of(element).named())
    {
        if wanted.is_none() || wanted == actual {
            continue;
        }
        differences.push(match actual {
            Some(true) => name.to_owned(),
            Some(false) => format!("not {name}"),
            None => format!("nothing that can be {name}"),
        });
    }
    let actual = differences.join(" and ");
    let message = format!("{} is {actual}", element.summary());
    Err(failed(message).comparing(expected.to_string(), actual))
}

#[cfg(test)]
mod tests {
    use retap_store::Query;

    use super::*;
    use crate::fake::sketch;

    fn by_role(role: &str) -> Query {
        Query {
            role: Some(role.into()),
            ..Query::default()
        }
    }

    #[test]
    fn a_count_is_not_concluded_from_a_screen_that_was_read_in_part() {
        let mut tree = sketch("/", "button A\nbutton B");
        let buttons = by_role("button").into();
        let exactly_two = Bounds {
            min: 2,
            max: Some(2),
        };
        assert!(judge_count(&buttons, exactly_two, &tree).is_ok());
        tree.truncated = true;
        assert!(judge_count(&buttons, exactly_two, &tree).is_err());
        assert!(judge_count(&buttons, Bounds { min: 2, max: None }, &tree).is_ok());
    }

    #[test]
    fn the_last_match_is_unknown_on_a_screen_that_was_read_in_part() {
        let mut tree = sketch("/", "button A\nbutton B");
        let last = Query {
            index: Some(-1),
            ..by_role("button")
        };
        let last = last.into();
        let found = only_match(&last, &tree, IntendedUse::Anything).unwrap();
        assert_eq!(tree.elements[found].name(), "B");
        tree.truncated = true;
        assert!(only_match(&last, &tree, IntendedUse::Anything).is_err());
    }

    #[test]
    fn a_state_is_not_judged_on_the_first_of_several_matches() {
        let tree = sketch("/", "button Save\nbutton Save");
        let enabled = States {
            enabled: Some(true),
            ..States::default()
        };
        let failure = judge_states(&"Save".into(), enabled, &tree).unwrap_err();
        assert_eq!(failure.code, FailureCode::Ambiguous);
    }
}
