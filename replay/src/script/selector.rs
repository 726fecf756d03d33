//! Reads the selectors by which a script names elements.

use super::pattern::{Pattern, non_empty_pattern, regex};
use retap_store::{Locator, Query};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::Error as _;

use super::document::{Problem, TextOr};

/// A test id, id, label or text; or a map of conditions that must all hold.
pub type Selector = TextOr<Box<SelectorMap>>;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SelectorMap {
    /// An ARIA role, such as `button` or `link`.
    role: Option<String>,
    /// The accessible name.
    label: Option<Pattern>,
    /// The text that it shows.
    text: Option<Pattern>,
    /// A regular expression for its name or its text.
    regex: Option<String>,
    /// An id or a test id.
    id: Option<String>,
    /// A CSS selector (web only).
    css: Option<String>,
    /// An element that holds it.
    within: Option<Selector>,
    /// The whole title of the card that it belongs to, where no element holds the two together.
    after: Option<String>,
    /// Some text that it holds, or a selector for an element inside it.
    has: Option<Selector>,
    has_not: Option<Selector>,
    checked: Option<bool>,
    enabled: Option<bool>,
    focused: Option<bool>,
    selected: Option<bool>,
    expanded: Option<bool>,
    editable: Option<bool>,
    /// In the viewport, and not covered.
    hittable: Option<bool>,
    /// Which of the matches, from 0. The last is -1.
    index: Option<i32>,
    /// `label` and `text` must be the very same, as a whole or as one cell of a row.
    #[serde(default)]
    exact: bool,
}

pub const SELECTOR_KEYS: &[&str] = &[
    "role", "label", "text", "id", "css", "within", "after", "index", "exact", "regex", "has",
    "hasNot",
];

/// More keys of a selector. Some steps have parameters of the same names.
pub const STATE_KEYS: &[&str] = &[
    "checked", "enabled", "focused", "selected", "expanded", "editable", "hittable",
];

/// Validates a selector and converts it to the form that a log stores.
pub fn locator(selector: Selector) -> Result<Locator, Problem> {
    let map = match selector {
        TextOr::Text(phrase) => return Ok(Locator::Phrase(non_empty("target", phrase)?)),
        TextOr::Other(map) => *map,
    };
    let has_kind = map.role.is_some() || map.id.is_some() || map.css.is_some();
    let has_name = map.label.is_some() || map.text.is_some() || map.regex.is_some();
    if !has_kind && !has_name && map.focused != Some(true) {
        let problem = Problem::custom("the selector names no element");
        return Err(problem.hint("give it a role, label, text, id or css"));
    }
    // An empty part matches nothing, so `assert_absent` with it would always pass.
    let part = |key: &str, text: Option<String>| text.map(|text| non_empty(key, text)).transpose();
    let name = |key: &str, written: Option<Pattern>| {
        written
            .map(|written| non_empty_pattern(key, written))
            .transpose()
    };
    let query = Query {
        role: map.role,
        label: name("label", map.label)?,
        text: name("text", map.text)?,
        regex: map.regex.map(regex).transpose()?,
        has: optional_locator(map.has)?,
        has_not: optional_locator(map.has_not)?,
        checked: map.checked,
        enabled: map.enabled,
        focused: map.focused,
        selected: map.selected,
        expanded: map.expanded,
        editable: map.editable,
        hittable: map.hittable,
        id: part("id", map.id)?,
        css: part("css", map.css)?,
        after: part("after", map.after)?,
        within: optional_locator(map.within)?,
        index: map.index.map(|index| index as isize),
        exact: map.exact,
    };
    Ok(query.into())
}

pub fn optional_locator(selector: Option<Selector>) -> Result<Option<Locator>, Problem> {
    selector.map(locator).transpose()
}

/// Returns the value of `key`, or refuses it if it is blank.
pub fn non_empty(key: &str, text: String) -> Result<String, Problem> {
    if text.trim().is_empty() {
        let problem = Problem::custom(format!("`{key}` is empty"));
        return Err(problem.hint("give it a value; quote one that starts with `#`"));
    }
    Ok(text)
}
