//! Recognises a sign-in form.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Tree};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    pub email: String,
    pub password: String,
}

/// Compiles a pattern that is ASCII and ignores case.
fn ascii_regex(pattern: &str) -> Regex {
    static_regex(&format!("(?i-u){pattern}"))
}

static USER: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex("mail|user|login|account|phone|identifier"));
static PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex(r"^(?:enter |your )*pass(?:word|code)\b"));
static SUBMIT: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex(r"\b(?:sign|log)[ \-]?(?:in|on)\b|submit|continue|next"));
static NOT_SUBMIT: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(
        r"forg[oe]t|reset|cancel|regist|sign[ \-]?up|create|help|terms|skip|show|hide|reveal|toggle|(?:continue|in|on) with|google|apple|github|facebook|microsoft|\bsso\b|passkey",
    )
});

/// The element indexes of a sign-in form's parts. A form that asks for the user first has no password field yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    pub user: Option<usize>,
    pub password: Option<usize>,
    pub submit: Option<usize>,
}

impl Form {
    pub fn find(tree: &Tree) -> Self {
        let fields: Vec<usize> = (0..tree.elements.len())
            .filter(|&index| tree.elements[index].editable)
            .collect();
        let password = password_field(tree, &fields);
        let user = user_field(tree, &fields, password);
        let last_field = password.or(user);
        let submit = last_field.and_then(|last_field| submit_button(tree, last_field));
        Self {
            user,
            password,
            submit,
        }
    }
}

/// Whether the field says that it takes a user's name, or is the only one beside the password.
///
/// [`Form::find`] guesses more freely, which is wrong for a longer form that has a password among its fields.
pub fn is_surely_user_field(tree: &Tree, field: usize) -> bool {
    let elements = tree.elements.iter();
    let fields = elements.filter(|element| element.editable && element.role != "searchbox");
    fields.count() <= 2 || tree.elements.get(field).is_some_and(asks_for_user)
}

fn password_field(tree: &Tree, fields: &[usize]) -> Option<usize> {
    let secure = fields.iter().find(|&&index| tree.elements[index].secure);
    let is_named_password = |&&index: &&usize| PASSWORD.is_match(tree.elements[index].name());
    secure
        .or_else(|| fields.iter().find(is_named_password))
        .copied()
}

/// Returns the last field before the password that asks for the user, or else the field just before the password.
fn user_field(tree: &Tree, fields: &[usize], password: Option<usize>) -> Option<usize> {
    let end = password.unwrap_or(tree.elements.len());
    let candidates: Vec<usize> = fields
        .iter()
        .copied()
        .filter(|&index| index < end && tree.elements[index].role != "searchbox")
        .collect();
    let named = candidates
        .iter()
        .rfind(|&&index| asks_for_user(&tree.elements[index]));
    if named.is_none() && password.is_some() {
        return candidates.last().copied();
    }
    named.copied()
}

fn asks_for_user(element: &Element) -> bool {
    let declared = element
        .field
        .iter()
        .flat_map(|field| [&field.kind, &field.name, &field.autocomplete]);
    declared
        .map(String::as_str)
        .chain([element.name(), &element.id])
        .any(|hint| USER.is_match(hint))
}

/// Finds the button that submits the form. It may be disabled until the fields are filled.
fn submit_button(tree: &Tree, last_field: usize) -> Option<usize> {
    let name_of = |index: usize| format!("{} {}", tree.elements[index].name(), tree.text_of(index));
    let is_candidate = |&index: &usize| {
        let element = &tree.elements[index];
        let is_button = element.clickable
            && !element.editable
            && element.checked.is_none()
            && element.role != "link";
        is_button && !name_of(index).trim().is_empty() && !NOT_SUBMIT.is_match(&name_of(index))
    };
    let has_submit_name = |&index: &usize| SUBMIT.is_match(&name_of(index));
    let has_submit_type = |&index: &usize| {
        let field = tree.elements[index].field.as_ref();
        field.is_some_and(|field| field.kind == "submit")
    };
    let buttons: Vec<usize> = (0..tree.elements.len()).filter(is_candidate).collect();
    let buttons_after_fields = || buttons.iter().copied().filter(|&index| index > last_field);
    buttons_after_fields()
        .find(has_submit_name)
        .or_else(|| buttons_after_fields().find(has_submit_type))
        .or_else(|| buttons.iter().copied().find(has_submit_name))
        .or_else(|| buttons_after_fields().next())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn a_button_that_only_shows_the_password_does_not_submit() {
        let tree = sketch(
            "/",
            "textbox Email\npassword Password\nbutton Show\nbutton Go",
        );
        let expected = Form {
            user: Some(0),
            password: Some(1),
            submit: Some(3),
        };
        assert_eq!(Form::find(&tree), expected);
    }
}
