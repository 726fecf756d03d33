//! Writes steps as a readable Flow that loads back to the same steps.

use std::collections::BTreeSet;

use retap_store::{
    Action, DialogAnswer, Error, FailureCode, HttpRequest, Locator, Platform, Result, Step, secrets,
};
use serde_json::{Value, json};

use super::variables::{DOLLAR, TEST_EMAIL, TEST_PASSWORD, is_name_character};
use super::verbs::{DEFAULT_HOLD_MS, is_coordinates};
use crate::support::text::is_unsafe_to_display;

/// The settings that a written Flow has before its steps.
pub struct FlowHeader {
    pub name: String,
    pub platform: Platform,
    /// The start URL or the app id, as a run's provenance has it.
    pub target: String,
    /// Text equal to this is written as `$TEST_EMAIL`.
    pub email: Option<String>,
    /// A comment to write above the Flow.
    pub comment: Option<String>,
}

/// Writes the steps as a Flow in YAML.
///
/// A first `Launch` is left out, since every Flow begins with one. The password's placeholder
/// becomes `$TEST_PASSWORD`, and any other placeholder becomes a variable listed under `secrets`.
/// The steps' sources and actors are not written.
pub fn write_flow(header: &FlowHeader, steps: &[Step]) -> Result<String> {
    let sections = Sections::of(steps);
    // A Flow must have a step, even if it reproduces a failure that happens at launch.
    let only_settle = [Action::Settle.into()];
    let steps = if sections.steps.is_empty() {
        &only_settle
    } else {
        sections.steps
    };
    let writer = Writer {
        email: header.email.as_deref(),
    };

    let mut lines = Vec::new();
    if let Some(comment) = &header.comment {
        for line in comment.split(is_unprintable) {
            lines.push(format!("# {line}"));
        }
    }
    lines.push(format!("name: {}", quoted(&header.name)));
    lines.push(format!("platform: {}", header.platform));
    let target_key = if header.platform == Platform::Web {
        "url"
    } else {
        "app"
    };
    lines.push(format!("{target_key}: {}", writer.text(&header.target)));
    if sections.reset {
        lines.push("reset: clear".to_owned());
    }
    let secret_names = secret_names(&json!([header.target, sections.setup, steps]));
    if !secret_names.is_empty() {
        lines.push(format!("secrets: [{}]", secret_names.join(", ")));
    }
    writer.write_list("setup", sections.setup, &mut lines)?;
    writer.write_list("steps", steps, &mut lines)?;
    Ok(lines.join("\n") + "\n")
}

/// A run's steps, divided at the launch that opens the app.
struct Sections<'a> {
    /// The requests before the launch.
    setup: &'a [Step],
    /// Whether the launch wipes the app's data.
    reset: bool,
    steps: &'a [Step],
}

impl<'a> Sections<'a> {
    fn of(steps: &'a [Step]) -> Self {
        let after_requests = steps
            .iter()
            .position(|step| !matches!(step.action, Action::Request(_)));
        if let Some(position) = after_requests
            && let Action::Launch { reset } = steps[position].action
        {
            return Self {
                setup: &steps[..position],
                reset,
                steps: &steps[position + 1..],
            };
        }
        Self {
            setup: &[],
            reset: false,
            steps,
        }
    }
}

/// Returns the sorted names of the secrets in `content`, except for the password.
fn secret_names(content: &Value) -> Vec<String> {
    let text = content.to_string();
    let mut names: BTreeSet<&str> = secrets::names_in(&text).collect();
    names.remove(secrets::PASSWORD);
    names.into_iter().map(str::to_owned).collect()
}

/// Writes a locator in the form that follows an action's colon.
pub fn write_selector(locator: &Locator) -> String {
    Writer { email: None }.inline(&json!(locator))
}

struct Writer<'a> {
    email: Option<&'a str>,
}

impl Writer<'_> {
    /// Appends a list of steps under `key`, unless the list is empty.
    fn write_list(&self, key: &str, steps: &[Step], lines: &mut Vec<String>) -> Result<()> {
        if !steps.is_empty() {
            lines.push(format!("{key}:"));
        }
        for step in steps {
            let (verb, parameters) = verb_and_parameters(&step.action)?;
            lines.push(format!("  - {verb}: {}", self.inline(&parameters)));
            if let Some(timeout_ms) = step.timeout_ms {
                lines.push(format!("    timeoutMs: {timeout_ms}"));
            }
            if step.optional {
                lines.push("    optional: true".to_owned());
            }
            if step.dialog == DialogAnswer::Dismiss {
                lines.push("    dialog: dismiss".to_owned());
            } else if let Some(text) = &step.prompt_text {
                let prompt = self.inline(&json!({ "text": text }));
                lines.push(format!("    dialog: {prompt}"));
            }
        }
        Ok(())
    }

    /// Writes a value as YAML on one line.
    fn inline(&self, value: &Value) -> String {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|item| self.inline(item)).collect();
                format!("[{}]", items.join(", "))
            }
            Value::Object(members) => {
                let members: Vec<_> = members
                    .iter()
                    .map(|(key, value)| format!("{}: {}", quoted(key), self.inline(value)))
                    .collect();
                format!("{{{}}}", members.join(", "))
            }
            other => other.to_string(),
        }
    }

    /// Writes a text as a YAML scalar, with variables in place of the email and of secrets.
    fn text(&self, text: &str) -> String {
        if !text.is_empty() && self.email == Some(text) {
            return quoted(&format!("${TEST_EMAIL}"));
        }
        let mut written = escape_dollars(text);
        for name in secrets::names_in(text) {
            written = replace_placeholder(written, name);
        }
        quoted(&written)
    }
}

/// Escapes each `$` that could be read as the start of a variable.
fn escape_dollars(text: &str) -> String {
    let starts_variable = |next: char| next.is_ascii_alphabetic() || next == '_' || next == '{';
    let mut parts = text.split('$');
    let mut escaped = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if part.starts_with(starts_variable) {
            escaped.push_str(&format!("${{{DOLLAR}}}"));
        } else {
            escaped.push('$');
        }
        escaped.push_str(part);
    }
    escaped
}

/// Replaces each placeholder of the secret `name` by a reference to its variable.
fn replace_placeholder(mut text: String, name: &str) -> String {
    let variable = if name == secrets::PASSWORD {
        TEST_PASSWORD
    } else {
        name
    };
    let placeholder = secrets::placeholder(name);
    while let Some((before, after)) = text.split_once(&placeholder) {
        text = if after.starts_with(is_name_character) {
            format!("{before}${{{variable}}}{after}")
        } else {
            format!("{before}${variable}{after}")
        };
    }
    text
}

/// Returns an action's name and the value that follows its colon, in the shortest form that the
/// action has.
fn verb_and_parameters(action: &Action) -> Result<(&'static str, Value)> {
    let only_in_journeys = || {
        Error::input(
            FailureCode::StepUnwritable,
            format!("a Flow cannot express this step of a Journey: {action}"),
        )
        .hint("edit the Journey itself")
    };
    if action
        .locators()
        .iter()
        .any(|locator| matches!(locator, Locator::Layout(_)))
    {
        return Err(only_in_journeys());
    }
    let (verb, mut parameters) = match action {
        Action::Stroke { .. }
        | Action::ScrollTo { .. }
        | Action::AssertActivity { .. }
        | Action::AssertPackage { .. }
        | Action::AssertLog { .. } => {
            return Err(only_in_journeys());
        }
        Action::Launch { reset: true } => ("launch", json!({"reset": true})),
        Action::Launch { reset: false } => ("launch", json!(true)),
        Action::Open { url } => ("open", json!(url)),
        Action::Reload => ("reload", json!(true)),
        Action::Back => ("back", json!(true)),
        Action::Tap {
            target: Locator::Phrase(text),
        } if is_coordinates(text) => ("tap", json!({"text": text})),
        Action::Tap { target } => ("tap", json!(target)),
        Action::TapAt { point } => ("tap_at", json!(point)),
        Action::LongPress {
            target,
            duration_ms: DEFAULT_HOLD_MS,
        } => ("long_press", json!(target)),
        Action::LongPress {
            target,
            duration_ms,
        } => (
            "long_press",
            json!({"target": target, "durationMs": duration_ms}),
        ),
        Action::Hover { target } => ("hover", json!(target)),
        Action::Type { target: None, text } => ("type", json!({"focused": true, "value": text})),
        Action::Type { target, text } => ("type", json!({"field": target, "value": text})),
        Action::Select { target, option } => ("select", json!({"field": target, "value": option})),
        Action::Upload { target, files } => ("upload", json!({"field": target, "files": files})),
        Action::Press {
            key,
            target: None,
            times: 1,
        } => ("press", json!(key)),
        Action::Press {
            key,
            target,
            times: 1,
        } => ("press", json!({"key": key, "target": target})),
        Action::Press { key, target, times } => (
            "press",
            json!({"key": key, "target": target, "times": times}),
        ),
        Action::Swipe {
            direction,
            within: None,
        } => ("swipe", json!(direction)),
        Action::Swipe { direction, within } => {
            ("swipe", json!({"direction": direction, "within": within}))
        }
        Action::Drag { from, to: None, by } => ("drag", json!({"from": from, "by": [by.x, by.y]})),
        Action::Drag { from, to, .. } => ("drag", json!({"from": from, "to": to})),
        Action::Login { email, password } => {
            ("login", json!({"email": email, "password": password}))
        }
        Action::Wait { ms } => ("wait", json!(ms)),
        Action::Settle => ("settle", json!(true)),
        Action::Screenshot { name } => ("screenshot", json!(name)),
        Action::WaitFor { target } => ("wait_for", json!(target)),
        Action::AssertScreen { name } => ("assert_screen", json!(name)),
        Action::AssertExists { target } => ("assert_exists", json!(target)),
        Action::AssertAbsent { target } => ("assert_absent", json!(target)),
        Action::AssertText { target, contains } => {
            ("assert_text", json!({"of": target, "contains": contains}))
        }
        Action::AssertUrl { url } => ("assert_url", json!(url)),
        Action::Reveal { target } => ("reveal", json!(target)),
        Action::AssertNoFinding { finding: None } => ("assert_no_finding", json!(true)),
        Action::AssertNoFinding { finding } => ("assert_no_finding", json!(finding)),
        Action::AssertAi { claim } => ("assert_ai", json!(claim)),
        Action::Request(request) => ("request", request_parameters(request)),
    };
    if let Value::Object(members) = &mut parameters {
        members.retain(|_, value| !value.is_null());
    }
    Ok((verb, parameters))
}

fn request_parameters(request: &HttpRequest) -> Value {
    let mut parameters = json!({
        "method": request.method,
        "path": request.path,
        "status": request.http_status,
    });
    if !request.headers.is_empty() {
        parameters["headers"] = json!(request.headers);
    }
    if let Some(body) = &request.body
        && let Ok(body) = serde_json::from_str(body)
    {
        parameters["body"] = body;
    }
    parameters
}

fn is_unprintable(character: char) -> bool {
    is_unsafe_to_display(character)
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Writes a text as a YAML scalar, in quotes unless it is safe without them.
fn quoted(text: &str) -> String {
    if is_safe_unquoted(text) {
        return text.to_owned();
    }
    let mut scalar = String::new();
    for character in Value::from(text).to_string().chars() {
        if is_unprintable(character) {
            scalar.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            scalar.push(character);
        }
    }
    scalar
}

/// Whether every YAML parser, including those of version 1.1, reads the unquoted text as itself in
/// any position.
fn is_safe_unquoted(text: &str) -> bool {
    const KEYWORDS: [&str; 7] = ["true", "false", "yes", "no", "on", "off", "null"];
    let is_safe_start = |first: char| first.is_alphabetic() || matches!(first, '/' | '$' | '_');
    let is_safe =
        |character: char| character.is_alphanumeric() || " _-./$@()+':".contains(character);
    text.starts_with(is_safe_start)
        && text.chars().all(is_safe)
        && !text.contains(": ")
        && !text.ends_with([' ', ':'])
        && !KEYWORDS.contains(&text.to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_quoted_only_where_yaml_would_misread_it() {
        assert_eq!(quoted("Save draft"), "Save draft");
        assert_eq!(quoted("No"), r#""No""#);
        assert_eq!(quoted("a: b"), r#""a: b""#);
        assert_eq!(quoted("a\u{2028}"), r#""a\u2028""#);
    }

    #[test]
    fn only_a_dollar_sign_that_could_start_a_variable_is_escaped() {
        assert_eq!(escape_dollars("$5 for $HOME"), "$5 for ${DOLLAR}HOME");
    }
}
