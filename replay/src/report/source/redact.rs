//! Redacts a step's lines without knowing the run's secrets.
//!
//! The log holds the step with its secrets replaced, so a value is safe to show if the log has all its words. The text
//! ends at the first value that is not, because nothing tells where a secret with spaces or brackets stops. Comments
//! are left out, since the log never saw them.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::Step;
use retap_store::secrets::{self, Secrets};
use retap_store::text::static_regex;
use serde_json::Value;

/// In a step with a secret, only these keys keep their values. A password may be a word that the log has elsewhere.
const KEYS_WITHOUT_SECRETS: [&str; 13] = [
    "actor",
    "css",
    "email",
    "exact",
    "field",
    "id",
    "index",
    "label",
    "method",
    "of",
    "optional",
    "role",
    "timeoutMs",
];

/// Matches the next token of YAML or JSON.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r#"(?x)^(?:
            (?<comment> \ * \# .* )
          | (?<key> [\w-]+ : (?: \ | \n | $ ) | "[\w-]+" \ * : )
          | (?<value> "(?: [^"\\\n] | \\. )*" | '(?: [^'\n] | '' )*' | \{\{ [\w\ -]+ \}\} )
          | (?<structure> -\  | [\s,{}\[\]] )
          | (?<plain> (?: \ * \$\{\w+\} | [^\s,{}\[\]] | \ + [^\s,{}\[\]\#] )+ )
        )"#,
    )
});

/// Matches a variable, or a Task's input.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"\$[A-Z_][A-Z0-9_]*\b|\$\{\w+\}|\{\{[\w -]+\}\}"));

pub(super) struct Redacted {
    pub text: String,
    pub cut: Option<Cut>,
}

/// Why a text ends early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    Secret,
    NotInLog,
}

pub(super) fn redact(written: &str, step: &Step) -> Redacted {
    let logged = LoggedStep::of(step);
    let mut text = String::new();
    let mut closers = Vec::new();
    let mut key = "";
    let mut rest = written;
    while let Some(captures) = TOKEN.captures(rest) {
        let token = &rest[..captures[0].len()];
        rest = &rest[token.len()..];
        if captures.name("comment").is_some() {
            continue;
        }
        if captures.name("key").is_some() {
            key = token.trim_matches(['"', ':', ' ', '\n']);
        } else if captures.name("structure").is_some() {
            track_brackets(token, &mut closers);
        } else if let Some(cut) = logged.reason_to_hide(key, token) {
            text.push_str(if cut == Cut::Secret {
                "•••"
            } else {
                "…"
            });
            text.extend(closers.into_iter().rev());
            return Redacted {
                text,
                cut: Some(cut),
            };
        }
        text.push_str(token);
    }
    Redacted { text, cut: None }
}

fn track_brackets(token: &str, closers: &mut Vec<&'static str>) {
    match token {
        "{" => closers.push(" }"),
        "[" => closers.push("]"),
        "}" | "]" => closers.truncate(closers.len().saturating_sub(1)),
        _ => {}
    }
}

/// What the log says of a step.
struct LoggedStep {
    words: HashSet<String>,
    has_secret: bool,
}

impl LoggedStep {
    fn of(step: &Step) -> Self {
        let mut text = format!("true false null {}", step.action);
        append_text(&serde_json::to_value(step).unwrap_or_default(), &mut text);
        let has_secret = secrets::names_in(&text).next().is_some();
        Self {
            words: words(&text).collect(),
            has_secret,
        }
    }

    fn reason_to_hide(&self, key: &str, value: &str) -> Option<Cut> {
        let literal = VARIABLE.replace_all(value, "");
        if literal.trim_matches(['"', '\'']).is_empty() {
            return None;
        }
        if Secrets::is_secret_name(key) {
            return Some(Cut::Secret);
        }
        let is_in_log = words(&literal).all(|word| self.words.contains(&word));
        if KEYS_WITHOUT_SECRETS.contains(&key) || !self.has_secret {
            return if is_in_log { None } else { Some(Cut::NotInLog) };
        }
        Some(Cut::Secret)
    }
}

/// Appends every key and scalar of a value, without the escapes that JSON would add.
fn append_text(value: &Value, text: &mut String) {
    text.push(' ');
    match value {
        Value::String(string) => text.push_str(string),
        Value::Array(items) => {
            for item in items {
                append_text(item, text);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                text.push(' ');
                text.push_str(key);
                append_text(field, text);
            }
        }
        scalar => text.push_str(&scalar.to_string()),
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use retap_store::Action;

    use super::*;

    fn typed(written: &str, text: &str) -> String {
        let action = Action::Type {
            target: Some("Password".into()),
            text: text.into(),
        };
        redact(written, &action.into()).text
    }

    #[test]
    fn a_line_that_the_log_bears_out_is_shown_without_its_comment() {
        let line = r#"- type: { field: Password, value: "Ada #1, $NAME" }"#;
        assert_eq!(typed(&format!("{line} # hunter2"), "Ada #1, Bo"), line);
        let block = "- type:\n    field: Password\n    value: it's ${NAME}s";
        assert_eq!(typed(block, "it's Bos"), block);
    }

    #[test]
    fn no_part_of_a_secret_is_shown_whatever_it_is_made_of() {
        let placeholder = secrets::placeholder("PASSWORD");
        let values = [
            "hunter2",
            "password",
            "'a: b, }'",
            "-!?",
            "$ecret",
            "|\n  x",
            "\"a\nb\"",
        ];
        for value in values {
            assert_eq!(
                typed(
                    &format!("- type: {{ field: Password, value: {value} }}"),
                    &placeholder
                ),
                "- type: { field: Password, value: ••• }"
            );
        }
        let with_variable = "- type: {field: Password, value: $TEST_PASSWORD}";
        assert_eq!(typed(with_variable, &placeholder), with_variable);
    }

    #[test]
    fn another_step_on_the_same_line_is_left_out() {
        assert_eq!(
            typed("[{type: Ada}, {type: hunter2}, back]", "Ada"),
            "[{type: Ada}, {type: … }]"
        );
    }
}
