//! Reads the selectors by which a script names elements.

use retap_store::{Locator, Query};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::Error as _;

use super::document::{Problem, TextOr};

/// A test id, id, label or text; or a map of conditions that must all hold.
pub type Selector = TextOr<Box<SelectorMap>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SelectorMap {
    /// An ARIA role, such as `button` or `link`.
    role: Option<String>,
    /// The accessible name.
    label: Option<String>,
    /// The text that it shows.
    text: Option<String>,
    /// An id or a test id.
    id: Option<String>,
    /// A CSS selector (web only).
    css: Option<String>,
    /// An element that holds it.
    within: Option<Selector>,
    /// The whole title of the card that it belongs to, where no element holds the two together.
    after: Option<String>,
    /// Which of the matches, from 0.
    index: Option<usize>,
    /// `label` and `text` must be the very same, as a whole or as one cell of a row.
    #[serde(default)]
    exact: bool,
}

pub const SELECTOR_KEYS: &[&str] = &[
    "role", "label", "text", "id", "css", "within", "after", "index", "exact",
];

/// Validates a selector and converts it to the form that a log stores.
pub fn locator(selector: Selector) -> Result<Locator, Problem> {
    let map = match selector {
        TextOr::Text(phrase) => return Ok(Locator::Phrase(non_empty("target", phrase)?)),
        TextOr::Other(map) => *map,
    };
    let identifying_parts = [&map.role, &map.label, &map.text, &map.id, &map.css];
    if identifying_parts.iter().all(|part| part.is_none()) {
        let problem = Problem::custom("the selector names no element");
        return Err(problem.hint("give it a role, label, text, id or css"));
    }
    // An empty part matches nothing, so `assert_absent` with it would always pass.
    let part = |key: &str, text: Option<String>| text.map(|text| non_empty(key, text)).transpose();
    let query = Query {
        role: map.role,
        label: part("label", map.label)?,
        text: part("text", map.text)?,
        id: part("id", map.id)?,
        css: part("css", map.css)?,
        after: part("after", map.after)?,
        within: optional_locator(map.within)?,
        index: map.index,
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
