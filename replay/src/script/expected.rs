//! Reads `expectFindings`: the faults that a Flow provokes on purpose.

use retap_store::{ExpectedFinding, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::Node;

/// A finding's type or id, or a map that also says what its title holds.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the file to an editor")]
pub(super) enum Expected {
    Named(String),
    Described(Description),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Description {
    /// A finding's type, such as `network_error`, or its id.
    #[serde(rename = "type")]
    kind: String,
    /// A part of the finding's title, in any case.
    #[serde(default)]
    contains: String,
}

pub(super) fn read(items: &[Node]) -> Result<Vec<ExpectedFinding>> {
    let mut expected = Vec::new();
    for item in items {
        let Description { kind, contains } = match item.as_text() {
            Some(kind) => Description {
                kind: kind.to_owned(),
                contains: String::new(),
            },
            None => item.read()?,
        };
        expected.push(ExpectedFinding { kind, contains });
    }
    Ok(expected)
}
