//! TapHound's canonical hash: SHA-256 of compact JSON as JavaScript writes it, with keys in locale order.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

/// Returns the SHA-256 of `bytes` in lowercase hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Returns whether `text` has the form of a SHA-256: 64 lowercase hex digits.
pub fn is_sha256(text: &str) -> bool {
    text.len() == 64
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Returns the canonical hash of a value.
pub fn hash(value: &impl Serialize) -> String {
    sha256(text(value))
}

/// Returns the exact text that [`hash`] hashes.
pub(super) fn text(value: &impl Serialize) -> String {
    compact(&serde_json::to_value(value).unwrap_or_default())
}

/// Formats a value as TapHound writes a file: indented by two spaces, with a final newline.
pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

fn compact(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(compact).collect();
            format!("[{}]", items.join(","))
        }
        Value::Object(object) => {
            let mut entries: Vec<_> = object.iter().collect();
            entries.sort_by(|(left, _), (right, _)| locale_order(left, right));
            let members: Vec<_> = entries
                .into_iter()
                .map(|(key, value)| format!("{}:{}", Value::from(key.as_str()), compact(value)))
                .collect();
            format!("{{{}}}", members.join(","))
        }
        Value::Number(number) => javascript_number(number),
        other => other.to_string(),
    }
}

/// Formats a number as JavaScript does: 1.0 is `1`, and a very small one has an exponent.
fn javascript_number(number: &Number) -> String {
    if !number.is_f64() {
        return number.to_string();
    }
    let float = number.as_f64().unwrap_or_default();
    if float != 0.0 && float.abs() < 1e-6 {
        format!("{float:e}")
    } else {
        float.to_string()
    }
}

/// Compares ASCII text as JavaScript's `localeCompare` does.
///
/// Punctuation comes first, then digits, then letters. Case only decides ties, with lowercase first.
pub fn locale_order(left: &str, right: &str) -> Ordering {
    let left_ranks = left.chars().map(rank);
    let right_ranks = right.chars().map(rank);
    left_ranks.cmp(right_ranks).then_with(|| right.cmp(left))
}

fn rank(character: char) -> usize {
    const PUNCTUATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
    match PUNCTUATION.find(character) {
        Some(position) => position,
        None => PUNCTUATION.len() + character.to_ascii_lowercase() as usize,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn keys_are_in_locale_order_and_numbers_read_as_in_javascript() {
        let value = json!({"escapeTimeoutMs": 1.0, "escapedPackageName": [0.6, 1e-7, "é\n"], "B": {"A": 1, "a": 2}});
        assert_eq!(
            super::text(&value),
            r#"{"B":{"a":2,"A":1},"escapedPackageName":[0.6,1e-7,"é\n"],"escapeTimeoutMs":1}"#
        );
    }
}
