//! Rewrites a Task's conditions and a contract's expectations as assertion steps.

use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{Deferred, Entry, Node, Problem};
use super::selector::Selector;

const MAX_EVENTUALLY_MS: u64 = 120_000;
/// Each key of a condition, with the action that asserts it.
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
    _exists: Option<Deferred<Selector>>,
    #[serde(rename = "absent")]
    _absent: Option<Deferred<Selector>>,
    #[serde(rename = "text")]
    _text: Option<Text>,
    /// How long to wait for it to hold.
    timeout_ms: Option<u64>,
    eventually: Option<Eventually>,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    #[serde(rename = "of")]
    _of: Deferred<Selector>,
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

/// Returns the step that asserts the condition. A plain text is the name of a screen.
pub(super) fn assertion(condition: &Node) -> Result<Node, Problem> {
    let place = &condition.place;
    if condition.as_text().is_some() {
        let entry = Entry::new("assert_screen", condition.clone());
        return Ok(Node::map(place, vec![entry]));
    }
    let timeout_ms = read_timeout(condition)?;
    let mut entries = Vec::new();
    for (key, verb) in ASSERTIONS {
        if let Some(subject) = condition.get(key) {
            entries.push(Entry::new(verb, subject.clone()));
        }
    }
    if entries.len() != 1 {
        let problem = place
            .problem("a condition needs exactly one of `screen`, `exists`, `absent` and `text`");
        return Err(problem.hint("give each its own list item"));
    }
    if let Some(ms) = timeout_ms {
        entries.push(Entry::new("timeoutMs", Node::text(place, &ms.to_string())));
    }
    Ok(Node::map(place, entries))
}

/// Validates a condition's keys, and returns `eventually.timeoutMs` or else `timeoutMs`.
fn read_timeout(node: &Node) -> Result<Option<u64>, Problem> {
    let condition: Condition = node.read()?;
    let Some(eventually) = condition.eventually else {
        return Ok(condition.timeout_ms);
    };
    if !(1..=MAX_EVENTUALLY_MS).contains(&eventually.timeout_ms) {
        let problem = node
            .place_of("eventually")
            .problem("`eventually.timeoutMs` is out of range");
        return Err(problem.hint(format!("give it 1 to {MAX_EVENTUALLY_MS}")));
    }
    Ok(Some(eventually.timeout_ms))
}
