//! A Playwright locator as data, and the code for it.

use retap_store::States;

use super::javascript::{self, Helper, JavaScript};
use super::patterns::Pattern;

/// How a locator's text is compared.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Name {
    /// Playwright's default: any part of the text, in any case.
    Part(String),
    Words(String),
    Exact(String),
    /// The whole text, where a style may have changed its case.
    AnyCase(String),
    /// The same, where an icon or another symbol may stand beside it.
    Whole(String),
    /// A regular expression in Rust's syntax, and the same in JavaScript's.
    Regex(String, Pattern),
}

/// One call in a locator's chain.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Call {
    Role(String, Option<Name>),
    TestId(String),
    Id(String),
    /// An id or a test id.
    AnyId(String),
    Label(Name),
    Placeholder(Name),
    Title(Name),
    Text(Name),
    /// A selector that the run's author wrote.
    Css(String),
    Tag(String),
    /// A form control, by its `name` attribute.
    Field(String),
    /// Enters the frame that the chain has found so far.
    Frame,
    HasText(Name),
    HasNotText(Name),
    Has(Selector),
    HasNot(Selector),
    And(Selector),
    Or(Selector),
    States(States),
    Visible,
    Nth(isize),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Selector(pub Vec<Call>);

impl Selector {
    pub fn then(mut self, call: Call) -> Self {
        self.0.push(call);
        self
    }

    pub fn followed_by(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    /// Writes the chain. `page` is the expression that it starts from.
    pub fn code(&self, page: &str, js: &JavaScript) -> String {
        let mut code = page.to_owned();
        for (position, call) in self.0.iter().enumerate() {
            if *call == Call::Visible && searches_for_visible(&self.0[position + 1..]) {
                continue;
            }
            code.push('.');
            code.push_str(&call.code(page, js));
        }
        code
    }
}

/// Whether a chain goes on to what is visible inside, so that it does not matter if its scope is.
fn searches_for_visible(rest: &[Call]) -> bool {
    let mut before_choice = rest
        .iter()
        .take_while(|call| !matches!(call, Call::Nth(_) | Call::Frame));
    before_choice.any(|call| matches!(call, Call::Role(..) | Call::Visible))
}

impl From<Call> for Selector {
    fn from(call: Call) -> Self {
        Self(vec![call])
    }
}

impl Name {
    /// Returns the text or the regular expression, and whether it needs `exact`.
    fn code(&self, js: &JavaScript) -> (String, bool) {
        match self {
            Self::Part(text) => (js.text(text), false),
            Self::Exact(text) => (js.text(text), true),
            Self::Words(text) => (Pattern::of_words(text).code(js), false),
            Self::AnyCase(text) | Self::Whole(text) => (Pattern::of_whole(text).code(js), false),
            Self::Regex(_, pattern) => (pattern.code(js), false),
        }
    }

    /// As [`Self::code`]. An accessible name has single spaces, and none around it.
    fn role_code(&self, js: &JavaScript) -> (String, bool) {
        let pattern = match self {
            Self::AnyCase(text) => Pattern::of_name(text),
            Self::Words(text) => Pattern::of_words(text),
            Self::Whole(text) => Pattern::of_whole(text),
            _ => return self.code(js),
        };
        (pattern.with_single_spaces().code(js), false)
    }

    fn arguments(&self, js: &JavaScript) -> String {
        match self.code(js) {
            (text, true) => format!("{text}, {{ exact: true }}"),
            (text, false) => text,
        }
    }
}

impl Call {
    fn code(&self, page: &str, js: &JavaScript) -> String {
        let css = |selector: &str| {
            format!(
                "locator({})",
                js.interpolated(selector, Some(Helper::EscapeCss))
            )
        };
        match self {
            Self::Role(role, None) => format!("getByRole({})", javascript::string(role)),
            Self::Role(role, Some(name)) => {
                let (name, is_exact) = name.role_code(js);
                let exact = if is_exact { ", exact: true" } else { "" };
                format!(
                    "getByRole({}, {{ name: {name}{exact} }})",
                    javascript::string(role)
                )
            }
            Self::TestId(id) => format!("getByTestId({})", js.text(id)),
            Self::Id(id) => css(&id_selector(id)),
            Self::AnyId(id) => css(&format!(
                "{}, {}",
                attribute("data-testid", id),
                id_selector(id)
            )),
            Self::Label(name) => format!("getByLabel({})", name.arguments(js)),
            Self::Placeholder(name) => format!("getByPlaceholder({})", name.arguments(js)),
            Self::Title(name) => format!("getByTitle({})", name.arguments(js)),
            Self::Text(name) => format!("getByText({})", name.arguments(js)),
            Self::Css(selector) | Self::Tag(selector) => css(selector),
            Self::Field(name) => css(&attribute("name", name)),
            Self::Frame => "contentFrame()".to_owned(),
            Self::HasText(name) => format!("filter({{ hasText: {} }})", name.code(js).0),
            Self::HasNotText(name) => format!("filter({{ hasNotText: {} }})", name.code(js).0),
            Self::Has(inner) => format!("filter({{ has: {} }})", inner.code(page, js)),
            Self::HasNot(inner) => format!("filter({{ hasNot: {} }})", inner.code(page, js)),
            Self::And(other) => format!("and({})", other.code(page, js)),
            Self::Or(other) => format!("or({})", other.code(page, js)),
            Self::States(states) => format!("and({page}.{})", css(&state_selector(*states))),
            Self::Visible => "filter({ visible: true })".to_owned(),
            Self::Nth(0) => "first()".to_owned(),
            Self::Nth(-1) => "last()".to_owned(),
            Self::Nth(index) => format!("nth({index})"),
        }
    }
}

/// Whether an id can follow `#` without an escape.
pub(super) fn is_plain_id(id: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
    id.starts_with(|first: char| first.is_ascii_alphabetic()) && id.chars().all(is_plain)
}

fn id_selector(id: &str) -> String {
    if is_plain_id(id) {
        format!("#{id}")
    } else {
        attribute("id", id)
    }
}

/// Writes a CSS selector for an attribute's value. `name` may end in an operator such as `$`.
pub(super) fn attribute(name: &str, value: &str) -> String {
    let escaped = value
        .replace('\\', r"\\")
        .replace('"', r#"\""#)
        .replace('\n', r"\a ");
    format!(r#"[{name}="{escaped}"]"#)
}

fn state_selector(states: States) -> String {
    let selectors = [
        (states.checked, ":checked, [aria-checked=true]"),
        (
            states.enabled.map(|enabled| !enabled),
            ":disabled, [aria-disabled=true]",
        ),
        (states.focused, ":focus"),
        (states.selected, "option:checked, [aria-selected=true]"),
        (
            states.expanded,
            "[aria-expanded=true], details[open] > summary",
        ),
        (states.editable, ":read-write"),
    ];
    let mut css = String::new();
    for (wanted, selector) in selectors {
        match wanted {
            Some(true) => css += &format!(":is({selector})"),
            Some(false) => css += &format!(":not({selector})"),
            None => {}
        }
    }
    css
}
