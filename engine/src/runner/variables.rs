//! The variables that a run sets as it goes, and how their values get into later steps.
//!
//! A compiled step holds a marker for each such variable. The log has the step with its values, and also its
//! template with the markers, from which a live replay gets values of its own.

use std::collections::HashMap;
use std::sync::LazyLock;

use rand::seq::IndexedRandom;
use regex::{Captures, Regex};
use retap_store::secrets::Secrets;
use retap_store::text::static_regex;
use retap_store::{Action, Error, EventKind, Failure, FailureCode, Result, Step, UNIQUE};
use serde_json::Value;

use super::Halt;
use super::attempt::Attempt;
use crate::driver::Feed;

pub(super) const MAX_VALUE_BYTES: usize = 1 << 20;
const UNIQUE_LENGTH: usize = 10;
/// Lower-case consonants are valid in a name, a slug and an email address, and spell no word.
const UNIQUE_LETTERS: &[u8] = b"bcdfghjkmnpqrstvwxz";

/// Matches what [`retap_store::variable_marker`] returns.
static MARKER: LazyLock<Regex> = LazyLock::new(|| static_regex(r"⟦\$([A-Za-z0-9_]+)⟧"));

/// The names of the variables whose markers a text holds.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    MARKER
        .captures_iter(text)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

/// Whether the action has a marker anywhere.
pub fn occur_in(action: &Action) -> bool {
    serde_json::to_string(action).is_ok_and(|json| MARKER.is_match(&json))
}

/// The values, as the log has them.
#[derive(Default)]
pub(super) struct Variables {
    values: HashMap<String, String>,
}

impl Variables {
    /// Returns the step with values in place of its markers. The inner error names a variable that has none.
    pub fn fill_in(&mut self, step: &Step, feed: &Feed) -> Result<Result<Step, Failure>> {
        let broken =
            |error| Error::internal(format!("a step's variables cannot be filled in: {error}"));
        let written = serde_json::to_string(&step.action).map_err(broken)?;
        let written = written + step.prompt_text.as_deref().unwrap_or_default();
        if names_in(&written).next().is_none() {
            return Ok(Ok(step.clone()));
        }
        for name in names_in(&written) {
            if self.values.contains_key(name) {
                continue;
            }
            if name != UNIQUE {
                let message =
                    format!("${name} has no value, because no step before this one has set it");
                return Ok(Err(Failure::new(FailureCode::VariableMissing, message)));
            }
            self.set(UNIQUE, unique_value(), feed)?;
        }
        let mut action = serde_json::to_value(&step.action).map_err(broken)?;
        self.replace_markers(&mut action, "");
        let action: Action = serde_json::from_value(action).map_err(broken)?;
        Ok(Ok(Step {
            action,
            template: Some(Box::new(step.action.clone())),
            prompt_text: step
                .prompt_text
                .as_deref()
                .map(|text| self.with_values(text, "")),
            ..step.clone()
        }))
    }

    fn set(&mut self, name: &str, value: String, feed: &Feed) -> Result<()> {
        let event = EventKind::Variable {
            name: name.to_owned(),
            value: value.clone(),
        };
        feed.recorder.append(Some(feed.surface), event)?;
        self.values.insert(name.to_owned(), value);
        Ok(())
    }

    /// Walks an action as JSON, so that no kind of action can be forgotten. `key` is the one that holds `json`.
    fn replace_markers(&self, json: &mut Value, key: &str) {
        match json {
            Value::String(text) => *text = self.with_values(text, key),
            Value::Array(items) => {
                for item in items {
                    self.replace_markers(item, key);
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    self.replace_markers(member, key);
                }
            }
            _ => {}
        }
    }

    fn with_values(&self, text: &str, key: &str) -> String {
        let replaced = MARKER.replace_all(text, |found: &Captures<'_>| {
            let value = self.values.get(&found[1]).map_or("", String::as_str);
            escaped_for(key, value)
        });
        replaced.into_owned()
    }
}

/// Escapes a value for the field that it goes into, so that text from the app stays text.
fn escaped_for(key: &str, value: &str) -> String {
    match key {
        "regex" | "extract" => regex::escape(value),
        "json" | "body" => {
            let quoted = Value::from(value).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
        "css" => value.chars().map(escaped_in_css).collect(),
        _ => value.to_owned(),
    }
}

fn escaped_in_css(character: char) -> String {
    if character.is_alphanumeric() || character == '-' || character == '_' {
        return character.to_string();
    }
    format!("\\{:x} ", u32::from(character))
}

fn unique_value() -> String {
    let mut random = rand::rng();
    let letters = (0..UNIQUE_LENGTH).filter_map(|_| UNIQUE_LETTERS.choose(&mut random));
    letters.copied().map(char::from).collect()
}

impl Attempt<'_> {
    /// Stores a value. It is a secret if its name says so.
    pub(super) fn set_variable(&mut self, name: &str, value: &str) -> Result<(), Halt> {
        if value.len() > MAX_VALUE_BYTES {
            let message = format!(
                "the value for ${name} is larger than {} MB",
                MAX_VALUE_BYTES >> 20
            );
            return Err(Failure::new(FailureCode::ActionFailed, message).into());
        }
        let mut value = value.to_owned();
        if Secrets::is_secret_name(name) {
            value = self.recorder().secrets().protect(name, &value);
        }
        let value = self.recorder().redact(value)?;
        Ok(self.variables.set(name, value, &self.surface.feed)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_text_in_a_regular_expression_in_json_and_in_css() {
        let value = "1+1\"]";
        assert!(
            Regex::new(&escaped_for("regex", value))
                .unwrap()
                .is_match(value)
        );
        let json = format!("\"{}\"", escaped_for("body", value));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), value);
        assert_eq!(escaped_for("css", value), "1\\2b 1\\22 \\5d ");
    }

    #[test]
    fn a_marker_gives_its_name_back() {
        let text = format!("Order {}", retap_store::variable_marker("ORDER_ID"));
        assert_eq!(Vec::from_iter(names_in(&text)), ["ORDER_ID"]);
    }
}
