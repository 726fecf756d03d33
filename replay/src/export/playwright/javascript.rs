//! Writes values as JavaScript. Whatever comes from a run goes through here, so that it stays data.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{MARKER_START, secrets};
use serde_json::Value;

use crate::support::text::is_unsafe_to_display;

pub(super) const EMAIL_VARIABLE: &str = "TEST_EMAIL";
const PASSWORD_VARIABLE: &str = "TEST_PASSWORD";
/// The globals that a test uses, and that a variable must not hide.
const GLOBALS: [&str; 2] = ["URL", "JSON"];

/// Matches a variable's marker or a secret's placeholder.
static HOLE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"⟦\$([A-Za-z0-9_]+)⟧|__RETAP_([A-Za-z0-9_]+?)__"));
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| static_regex(r"^[A-Za-z][A-Za-z0-9_]*$"));

/// A function that a test defines if it needs it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Helper {
    EscapeRegExp,
    EscapeCss,
    EscapeString,
    AsText,
}

impl Helper {
    /// Returns its name, its parameter's type and its body.
    fn parts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::EscapeRegExp => (
                "escapeRegExp",
                "string",
                r"value.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')",
            ),
            Self::EscapeCss => (
                "escapeCss",
                "string",
                r"value.replace(/[^\p{L}_-]/gu, (c) => `\\${c.codePointAt(0)?.toString(16)} `)",
            ),
            Self::EscapeString => (
                "escapeString",
                "string",
                r"value.replace(/[^\w ]/g, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`)",
            ),
            Self::AsText => (
                "asText",
                "unknown",
                "(value == null ? '' : typeof value === 'object' ? JSON.stringify(value) : String(value))",
            ),
        }
    }
}

/// Writes expressions, and notes the names that they use.
#[derive(Default)]
pub(super) struct JavaScript {
    pub is_typescript: bool,
    /// A text equal to this is written as a variable.
    pub email: Option<String>,
    /// Goes before the name of each environment variable.
    pub variable_prefix: &'static str,
    pub used: RefCell<UsedNames>,
}

#[derive(Clone, Default)]
pub(super) struct UsedNames {
    pub helpers: BTreeSet<Helper>,
    /// The variables that the test reads from the environment.
    pub environment: BTreeSet<String>,
    /// The variables that the test sets itself.
    pub variables: BTreeSet<String>,
    pub has_email: bool,
}

impl JavaScript {
    /// Returns a type annotation, or nothing in plain JavaScript.
    pub fn typed(&self, type_name: &str) -> String {
        if self.is_typescript {
            format!(": {type_name}")
        } else {
            String::new()
        }
    }

    pub fn call(&self, helper: Helper, argument: &str) -> String {
        self.used.borrow_mut().helpers.insert(helper);
        format!("{}({argument})", helper.parts().0)
    }

    pub fn definition(&self, helper: Helper) -> String {
        let (name, parameter_type, body) = helper.parts();
        format!(
            "const {name} = (value{}) => {body};",
            self.typed(parameter_type)
        )
    }

    /// Returns the identifier that holds an environment variable.
    pub fn environment(&self, name: &str) -> String {
        let name = format!("{}{name}", self.variable_prefix);
        let variable = identifier(&name);
        self.used.borrow_mut().environment.insert(name);
        variable
    }

    /// Writes a text, with variables in place of its markers and placeholders.
    pub fn text(&self, text: &str) -> String {
        self.interpolated(text, None)
    }

    /// As [`Self::text`], for what is typed into a field.
    pub fn typed_text(&self, text: &str) -> String {
        if !text.is_empty() && self.email.as_deref() == Some(text) {
            self.used.borrow_mut().has_email = true;
            return EMAIL_VARIABLE.to_owned();
        }
        self.text(text)
    }

    /// As [`Self::text`]. Each variable's value goes through `escape` first.
    pub fn interpolated(&self, text: &str, escape: Option<Helper>) -> String {
        if !has_variables(text) {
            return string(text);
        }
        let mut template = String::new();
        let mut end = 0;
        for found in HOLE.captures_iter(text) {
            let hole = found.get_match();
            let mut value = match (found.get(1), found.get(2)) {
                (Some(variable), _) => {
                    self.used
                        .borrow_mut()
                        .variables
                        .insert(variable.as_str().to_owned());
                    identifier(variable.as_str())
                }
                (_, Some(secret)) if secret.as_str() != secrets::PASSWORD => {
                    self.environment(secret.as_str())
                }
                _ => self.environment(PASSWORD_VARIABLE),
            };
            if let Some(helper) = escape {
                value = self.call(helper, &value);
            }
            if hole.len() == text.len() {
                return value;
            }
            template += &escaped(&text[end..hole.start()], '`');
            template += &format!("${{{value}}}");
            end = hole.end();
        }
        format!("`{template}{}`", escaped(&text[end..], '`'))
    }

    pub fn list<'a>(&self, texts: impl IntoIterator<Item = &'a String>) -> String {
        let items: Vec<String> = texts.into_iter().map(|text| self.text(text)).collect();
        format!("[{}]", items.join(", "))
    }

    /// Writes pairs of name and text as an object.
    pub fn record<'a>(&self, pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
        object(
            pairs
                .into_iter()
                .map(|(name, text)| member(name, &self.typed_text(text))),
        )
    }

    pub fn json(&self, value: &Value) -> String {
        self.json_with(value, &|members| members)
    }

    /// Writes a value that `expect` finds equal to any with these members and perhaps more.
    pub fn json_subset(&self, value: &Value) -> String {
        self.json_with(value, &|members| {
            format!("expect.objectContaining({members})")
        })
    }

    fn json_with(&self, value: &Value, wrap_object: &dyn Fn(String) -> String) -> String {
        match value {
            Value::String(text) => self.typed_text(text),
            Value::Array(items) => {
                let items: Vec<String> = items
                    .iter()
                    .map(|item| self.json_with(item, wrap_object))
                    .collect();
                format!("[{}]", items.join(", "))
            }
            Value::Object(members) => {
                let members = members
                    .iter()
                    .map(|(key, inner)| member(key, &self.json_with(inner, wrap_object)));
                wrap_object(object(members))
            }
            scalar => scalar.to_string(),
        }
    }
}

pub(super) fn has_variables(text: &str) -> bool {
    HOLE.is_match(text)
}

/// Variables are in capitals, so none can hide a name of the test's own.
pub(super) fn identifier(name: &str) -> String {
    let word = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    let capitals = word.to_ascii_uppercase();
    if IDENTIFIER.is_match(&capitals) && !GLOBALS.contains(&capitals.as_str()) {
        capitals
    } else {
        format!("VALUE_{capitals}")
    }
}

/// Writes a string literal, without looking for variables in the text.
pub(super) fn string(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    format!("{quote}{}{quote}", escaped(text, quote))
}

fn escaped(text: &str, quote: char) -> String {
    let mut written = String::new();
    for character in text.chars() {
        let starts_substitution = quote == '`' && character == '$';
        if character == quote || character == '\\' || starts_substitution {
            written.push('\\');
        }
        push_visibly(&mut written, character);
    }
    written
}

/// Escapes a text for a string literal in a page's script, and leaves its markers and placeholders alone.
pub(super) fn escaped_for_any_quote(text: &str) -> String {
    let mut written = String::new();
    for character in text.chars() {
        let is_in_marker = character == '$' && written.ends_with(MARKER_START);
        if "'\"`\\$".contains(character) && !is_in_marker {
            written.push('\\');
        }
        push_visibly(&mut written, character);
    }
    written
}

/// Writes a JSON Pointer as member accesses, such as `.user.id`.
pub(super) fn access(pointer: &str) -> String {
    let mut code = String::new();
    for token in pointer.split('/').skip(1) {
        let key = token.replace("~1", "/").replace("~0", "~");
        if IDENTIFIER.is_match(&key) {
            code += &format!(".{key}");
        } else if let Ok(index) = key.parse::<usize>() {
            code += &format!("[{index}]");
        } else {
            code += &format!("[{}]", string(&key));
        }
    }
    code
}

/// Appends the character, as an escape if it would end the line or mislead a reader.
pub(super) fn push_visibly(code: &mut String, character: char) {
    match character {
        '\n' => code.push_str("\\n"),
        '\t' => code.push_str("\\t"),
        _ if is_hidden(character) => code.push_str(&format!("\\u{:04x}", u32::from(character))),
        _ => code.push(character),
    }
}

fn is_hidden(character: char) -> bool {
    is_unsafe_to_display(character) || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

/// Writes a text as line comments.
pub(super) fn comment(text: &str) -> Vec<String> {
    text.split(is_hidden)
        .map(|line| format!("// {line}"))
        .collect()
}

pub(super) fn member(key: &str, value: &str) -> String {
    if IDENTIFIER.is_match(key) {
        format!("{key}: {value}")
    } else if key == "__proto__" {
        // Unless it is computed, this key sets the prototype.
        format!("['__proto__']: {value}")
    } else {
        format!("{}: {value}", string(key))
    }
}

pub(super) fn object(members: impl IntoIterator<Item = String>) -> String {
    let members: Vec<String> = members.into_iter().collect();
    if members.is_empty() {
        return "{}".to_owned();
    }
    format!("{{ {} }}", members.join(", "))
}

/// Writes the options of a call, with the comma before them, or nothing if there are none.
pub(super) fn options(members: Vec<String>) -> String {
    if members.is_empty() {
        return String::new();
    }
    format!(", {}", object(members))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_cannot_end_its_literal_or_its_comment() {
        assert_eq!(string("it's"), r#""it's""#);
        assert_eq!(string("'\"\\\n\u{2028}"), r#"'\'"\\\n\u2028'"#);
        assert_eq!(comment("a\u{2028}b()"), ["// a", "// b()"]);
        let js = JavaScript::default();
        assert_eq!(js.text("`${a}⟦$order⟧"), r"`\`\${a}${ORDER}`");
    }

    #[test]
    fn a_secret_is_read_from_the_environment() {
        let js = JavaScript::default();
        let body = json!({ "key": "Bearer __RETAP_TOKEN__", "a-b": [secrets::placeholder(secrets::PASSWORD)] });
        assert_eq!(
            js.json(&body),
            "{ key: `Bearer ${TOKEN}`, 'a-b': [TEST_PASSWORD] }"
        );
        assert_eq!(
            Vec::from_iter(&js.used.borrow().environment),
            ["TEST_PASSWORD", "TOKEN"]
        );
    }

    #[test]
    fn a_variable_hides_no_other_name() {
        assert_eq!(
            ["page", "url", "2nd", "a;b"].map(identifier),
            ["PAGE", "VALUE_URL", "VALUE_2ND", "A_B"]
        );
    }
}
