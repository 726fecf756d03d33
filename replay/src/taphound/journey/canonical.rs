//! TapHound's canonical hash: SHA-256 of compact JSON as JavaScript writes it, with keys in locale order.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

pub fn hash(value: &impl Serialize) -> String {
    sha256(text(value))
}

pub fn text(value: &impl Serialize) -> String {
    write(&serde_json::to_value(value).unwrap_or_default())
}

/// A file as TapHound writes one: indented by two spaces, with a final newline.
pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

fn write(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(write).collect::<Vec<_>>().join(",")
        ),
        Value::Object(object) => {
            let mut members: Vec<_> = object.iter().collect();
            members.sort_by(|a, b| locale_order(a.0, b.0));
            let member = |(key, value): (&String, _)| {
                format!("{}:{}", Value::from(key.as_str()), write(value))
            };
            format!(
                "{{{}}}",
                members
                    .into_iter()
                    .map(member)
                    .collect::<Vec<_>>()
                    .join(",")
            )
        }
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(tiny) if tiny != 0.0 && tiny.abs() < 1e-6 => format!("{tiny:e}"),
            Some(float) => float.to_string(),
            None => number.to_string(),
        },
        other => other.to_string(),
    }
}

/// JavaScript's `localeCompare`, for ASCII: punctuation, digits, then letters, with case deciding only ties.
pub fn locale_order(a: &str, b: &str) -> Ordering {
    const PUNCTUATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
    let rank = |it: char| {
        PUNCTUATION
            .find(it)
            .unwrap_or(PUNCTUATION.len() + it.to_ascii_lowercase() as usize)
    };
    a.chars()
        .map(rank)
        .cmp(b.chars().map(rank))
        .then_with(|| b.cmp(a))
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
