//! Recognises a sign-in form.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Element, Tree};

#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Credentials {
    pub email: String,
    pub password: String,
}

fn words(pattern: &str) -> Regex {
    compiled(&format!("(?i-u){pattern}"))
}

static USER: LazyLock<Regex> = LazyLock::new(|| words("mail|user|login|account|phone|identifier"));
static PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| words(r"^(?:enter |your )*pass(?:word|code)\b"));
static SUBMIT: LazyLock<Regex> =
    LazyLock::new(|| words(r"\b(?:sign|log)[ \-]?(?:in|on)\b|submit|continue|next"));
static DETOUR: LazyLock<Regex> = LazyLock::new(|| {
    words(
        r"forg[oe]t|reset|cancel|regist|sign[ \-]?up|create|help|terms|skip|show|hide|reveal|toggle|(?:continue|in|on) with|google|apple|github|facebook|microsoft|\bsso\b|passkey",
    )
});

/// The indexes of a sign-in form's parts. One that asks for the user first has no password yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    pub user: Option<usize>,
    pub password: Option<usize>,
    pub submit: Option<usize>,
}

impl Form {
    pub fn find(tree: &Tree) -> Self {
        let fields = || {
            tree.elements
                .iter()
                .enumerate()
                .filter(|(_, element)| element.editable)
        };
        let password = fields()
            .find(|(_, it)| it.secure)
            .or_else(|| fields().find(|(_, it)| PASSWORD.is_match(it.name())));
        let password = password.map(|(index, _)| index);
        let before = || {
            fields().filter(|(index, it)| {
                password.is_none_or(|password| *index < password) && it.role != "searchbox"
            })
        };
        let user = before()
            .rfind(|(_, it)| asks_for_user(it))
            .or_else(|| before().next_back().filter(|_| password.is_some()));
        let user = user.map(|(index, _)| index);
        Self {
            user,
            password,
            submit: password
                .or(user)
                .and_then(|last_field| submit_button(tree, last_field)),
        }
    }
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

/// The button may be disabled until the fields are filled.
fn submit_button(tree: &Tree, last_field: usize) -> Option<usize> {
    let name_of = |index: usize| format!("{} {}", tree.elements[index].name(), tree.text_of(index));
    let buttons: Vec<usize> = (0..tree.elements.len())
        .filter(|&index| {
            let element = &tree.elements[index];
            let is_button = element.clickable
                && !element.editable
                && element.checked.is_none()
                && element.role != "link";
            is_button && !name_of(index).trim().is_empty() && !DETOUR.is_match(&name_of(index))
        })
        .collect();
    let after = || buttons.iter().copied().filter(|&index| index > last_field);
    let says_submit = |index: &usize| SUBMIT.is_match(&name_of(*index));
    let submits = |index: &usize| {
        tree.elements[*index]
            .field
            .as_ref()
            .is_some_and(|field| field.kind == "submit")
    };
    after()
        .find(says_submit)
        .or_else(|| after().find(submits))
        .or_else(|| buttons.iter().copied().find(says_submit))
        .or_else(|| after().next())
}
