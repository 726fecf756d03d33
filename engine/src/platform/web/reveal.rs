//! Fills in the secrets of a step's text that has a syntax, in which a secret must stay plain text.

use retap_store::TextPattern;
use retap_store::secrets::{self, Secrets};

/// Replaces each placeholder with its escaped secret.
pub(super) fn escaped(known: &Secrets, text: &str, escape: impl Fn(&str) -> String) -> String {
    let mut revealed = text.to_owned();
    for name in secrets::names_in(text).filter(|name| known.knows(name)) {
        let placeholder = secrets::placeholder(name);
        revealed = revealed.replace(&placeholder, &escape(&known.reveal(&placeholder)));
    }
    revealed
}

pub(super) fn pattern(known: &Secrets, pattern: &TextPattern) -> TextPattern {
    match pattern {
        TextPattern::Text(text) => TextPattern::Text(known.reveal(text).into_owned()),
        TextPattern::Regex { regex } => TextPattern::Regex {
            regex: escaped(known, regex, regex::escape),
        },
    }
}

/// Escapes a text so that it stays text in JSON, and in any string or template literal of JavaScript.
pub(super) fn escape_for_literal(text: &str) -> String {
    let mut escaped = String::new();
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() || b".-".contains(&byte) => {
                escaped.push(byte.into())
            }
            _ => escaped.push_str(&format!("\\u{unit:04x}")),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_with_quotes_stays_one_string_in_json() {
        let secret = "a\"b\\ \u{1f600}";
        let known = Secrets::given(&[("KEY".into(), secret.into())]);
        let json = escaped(&known, r#"["__RETAP_KEY__"]"#, escape_for_literal);
        assert_eq!(
            serde_json::from_str::<Vec<String>>(&json).unwrap(),
            [secret]
        );
    }
}
