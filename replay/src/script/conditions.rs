//! A Task's conditions and a contract's expectations, which are assertions spelt another way.

use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{Entry, Later, Node, Problem};
use super::verbs::Selector;

const MAX_EVENTUALLY_MS: u64 = 120_000;
const ASSERTIONS: [(&str, &str); 4] = [
    ("screen", "assert_screen"),
    ("exists", "assert_exists"),
    ("absent", "assert_absent"),
    ("text", "assert_text"),
];

/// Exactly one of `screen`, `exists`, `absent` and `text`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Condition {
    #[serde(rename = "screen")]
    _screen: Option<String>,
    #[serde(rename = "exists")]
    _exists: Option<Later<Selector>>,
    #[serde(rename = "absent")]
    _absent: Option<Later<Selector>>,
    #[serde(rename = "text")]
    _text: Option<Text>,
    /// How long to wait for it to hold.
    timeout_ms: Option<u64>,
    eventually: Option<Eventually>,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    #[serde(rename = "of")]
    _of: Later<Selector>,
    #[serde(rename = "contains")]
    _contains: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Eventually {
    /// How long to wait for it to hold.
    #[schemars(range(min = 1, max = 120_000))]
    timeout_ms: u64,
    /// Has no effect: retap looks again whenever the screen changes.
    #[serde(rename = "pollMs")]
    _poll_ms: Option<u64>,
}

/// The step that asserts the condition.
pub(super) fn assertion(condition: &Node) -> Result<Node, Problem> {
    let place = &condition.place;
    if condition.as_text().is_some() {
        return Ok(Node::map(
            place,
            vec![Entry::new("assert_screen", condition.clone())],
        ));
    }
    let Condition {
        timeout_ms,
        eventually,
        ..
    } = condition.read()?;
    let eventually_ms = eventually.map(|eventually| eventually.timeout_ms);
    if eventually_ms.is_some_and(|ms| !(1..=MAX_EVENTUALLY_MS).contains(&ms)) {
        let problem = condition
            .place_of("eventually")
            .problem("`eventually.timeoutMs` is out of range");
        return Err(problem.hint(format!("give it 1 to {MAX_EVENTUALLY_MS}")));
    }
    let mut step: Vec<_> = ASSERTIONS
        .iter()
        .filter_map(|(key, verb)| Some(Entry::new(verb, condition.get(key)?.clone())))
        .collect();
    if step.len() != 1 {
        let problem = place
            .problem("a condition needs exactly one of `screen`, `exists`, `absent` and `text`");
        return Err(problem.hint("give each its own list item"));
    }
    step.extend(
        eventually_ms
            .or(timeout_ms)
            .map(|ms| Entry::new("timeoutMs", Node::text(place, &ms.to_string()))),
    );
    Ok(Node::map(place, step))
}
