//! Writes steps as a readable Flow that loads back to the same steps.

use std::collections::{BTreeMap, BTreeSet};

use retap_store::{Action, BrowserOptions, DialogAnswer, Locator, Platform, Result, Step, secrets};
use serde_json::{Value, json};

use super::variables::{DOLLAR, TEST_EMAIL, TEST_PASSWORD, is_name_character};
use super::written_forms::verb_and_parameters;
use crate::support::text::is_unsafe_to_display;
use retap_engine::runner::variables;
use retap_store::variable_marker;

/// The settings that a written Flow has before its steps.
pub struct FlowHeader {
    pub name: String,
    pub platform: Platform,
    /// The start URL or the app id, as a run's provenance has it.
    pub target: String,
    /// With placeholders for its secrets.
    pub browser: BrowserOptions,
    /// Text equal to this is written as `$TEST_EMAIL`.
    pub email: Option<String>,
    /// A comment to write above the Flow.
    pub comment: Option<String>,
}

/// One of the actors of a Scenario that is written.
pub(crate) struct WrittenActor {
    pub name: String,
    /// Where this actor starts, if not on the Scenario's start page.
    pub url: Option<String>,
    pub browser: BrowserOptions,
}

/// Writes the steps as a Flow in YAML.
///
/// A first `Launch` is left out, since every Flow begins with one. The password's placeholder
/// becomes `$TEST_PASSWORD`, and any other placeholder becomes a variable listed under `secrets`.
/// The steps' sources and actors are not written.
pub fn write_flow(header: &FlowHeader, steps: &[Step]) -> Result<String> {
    write_scenario(header, &[], steps)
}

/// As [`write_flow`], for steps that each name one of these actors. With no actors, it writes a Flow.
pub(crate) fn write_scenario(
    header: &FlowHeader,
    actors: &[WrittenActor],
    steps: &[Step],
) -> Result<String> {
    let expected_findings: Vec<_> = steps
        .iter()
        .flat_map(|step| &step.expected_findings)
        .collect();
    let sections = Sections::of(steps);
    // A Flow must have a step, even if it reproduces a failure that happens at launch.
    let only_settle = [Action::Settle.into()];
    let mut steps = if sections.steps.is_empty() {
        only_settle.to_vec()
    } else {
        sections.steps.to_vec()
    };
    if !actors.is_empty() {
        // Each actor is launched before its first step. `Sections` has taken the first of those launches.
        let mut launched = BTreeSet::from([sections.launched_actor]);
        steps.retain(|step| {
            !matches!(step.action, Action::Launch { .. }) || !launched.insert(step.actor.clone())
        });
    }
    let writer = Writer {
        email: header.email.as_deref(),
        timeout_ms: shared_timeout(sections.setup.iter().chain(&steps).chain(sections.teardown)),
    };

    let mut lines = Vec::new();
    if let Some(comment) = &header.comment {
        for line in comment.split(is_unprintable) {
            lines.push(format!("# {line}"));
        }
    }
    lines.push(format!("name: {}", quoted(&header.name)));
    if !actors.is_empty() {
        lines.push("kind: scenario".to_owned());
    }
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
    if header.browser != BrowserOptions::default() {
        lines.push(format!(
            "browser: {}",
            writer.inline(&json!(header.browser))
        ));
    }
    if let Some(timeout_ms) = writer.timeout_ms {
        lines.push(format!("timeoutMs: {timeout_ms}"));
    }
    if !expected_findings.is_empty() {
        lines.push(format!(
            "expectFindings: {}",
            writer.inline(&json!(expected_findings))
        ));
    }
    let actor_browsers: Vec<_> = actors.iter().map(|actor| &actor.browser).collect();
    let secret_names = secret_names(&json!([
        header.target,
        header.browser,
        actor_browsers,
        sections.setup,
        steps,
        sections.teardown
    ]));
    if !secret_names.is_empty() {
        lines.push(format!("secrets: [{}]", secret_names.join(", ")));
    }
    writer.write_actors(actors, &mut lines);
    writer.write_list("setup", sections.setup, false, &mut lines)?;
    writer.write_list("steps", &steps, !actors.is_empty(), &mut lines)?;
    writer.write_list("teardown", sections.teardown, false, &mut lines)?;
    Ok(lines.join("\n") + "\n")
}

/// Returns the commonest timeout, if there are several steps and each has one, as when a Flow sets `timeoutMs`.
pub(crate) fn shared_timeout<'a>(steps: impl Iterator<Item = &'a Step>) -> Option<u64> {
    let mut counts: BTreeMap<u64, usize> = BTreeMap::new();
    for step in steps.filter(|step| takes_flows_timeout(&step.action)) {
        *counts.entry(step.timeout_ms?).or_default() += 1;
    }
    let (timeout_ms, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
    (count > 1).then_some(timeout_ms)
}

fn takes_flows_timeout(action: &Action) -> bool {
    !matches!(action, Action::Wait { .. } | Action::Shell { .. })
}

/// A run's steps, divided at the launch that opens the app.
struct Sections<'a> {
    /// The requests before the launch.
    setup: &'a [Step],
    /// Whether the launch wipes the app's data.
    reset: bool,
    launched_actor: Option<String>,
    steps: &'a [Step],
    teardown: &'a [Step],
}

impl<'a> Sections<'a> {
    fn of(steps: &'a [Step]) -> Self {
        let teardown_start = steps
            .iter()
            .rposition(|step| !step.teardown)
            .map_or(0, |last| last + 1);
        let (steps, teardown) = steps.split_at(teardown_start);
        let after_requests = steps.iter().position(|step| !step.action.is_preparation());
        if let Some(position) = after_requests
            && let Action::Launch { reset } = steps[position].action
        {
            return Self {
                setup: &steps[..position],
                reset,
                launched_actor: steps[position].actor.clone(),
                steps: &steps[position + 1..],
                teardown,
            };
        }
        Self {
            setup: &[],
            reset: false,
            launched_actor: None,
            steps,
            teardown,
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
    write_inline(&json!(locator))
}

/// Writes a value as YAML on one line.
pub(super) fn write_inline(value: &Value) -> String {
    Writer::default().inline(value)
}

/// As [`write_inline`], for a script in JSON.
pub(super) fn write_json(value: &Value) -> String {
    with_variables(&value.to_string())
}

#[derive(Default)]
struct Writer<'a> {
    email: Option<&'a str>,
    /// The Flow's own timeout, which a step need not repeat.
    timeout_ms: Option<u64>,
}

impl Writer<'_> {
    fn write_actors(&self, actors: &[WrittenActor], lines: &mut Vec<String>) {
        if !actors.is_empty() {
            lines.push("actors:".to_owned());
        }
        for actor in actors {
            let mut settings = serde_json::Map::new();
            if let Some(url) = &actor.url {
                settings.insert("url".into(), json!(url));
            }
            if actor.browser != BrowserOptions::default() {
                settings.insert("browser".into(), json!(actor.browser));
            }
            lines.push(format!(
                "  {}",
                self.member(&actor.name, &Value::Object(settings))
            ));
        }
    }

    /// Appends a list of steps under `key`, unless the list is empty.
    fn write_list(
        &self,
        key: &str,
        steps: &[Step],
        has_actors: bool,
        lines: &mut Vec<String>,
    ) -> Result<()> {
        if !steps.is_empty() {
            lines.push(format!("{key}:"));
        }
        for step in steps {
            let (verb, parameters) = verb_and_parameters(step.written_action())?;
            lines.push(format!("  - {verb}: {}", self.parameters(&parameters)));
            if has_actors && let Some(actor) = &step.actor {
                lines.push(format!("    actor: {}", quoted(actor)));
            }
            let is_implied =
                step.timeout_ms == self.timeout_ms && takes_flows_timeout(&step.action);
            if !is_implied && let Some(timeout_ms) = step.timeout_ms {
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
                    .map(|(key, value)| self.member(key, value))
                    .collect();
                format!("{{{}}}", members.join(", "))
            }
            other => other.to_string(),
        }
    }

    fn member(&self, key: &str, value: &Value) -> String {
        format!("{}: {}", quoted(key), self.inline(value))
    }

    /// Writes what follows an action's colon. Variables are not expanded in code, so its dollars need no escape.
    fn parameters(&self, parameters: &Value) -> String {
        let Value::Object(members) = parameters else {
            return self.inline(parameters);
        };
        let mut written = Vec::new();
        for (key, value) in members {
            match value {
                Value::String(code) if key == "script" || key == "command" => {
                    written.push(format!("{key}: {}", quoted(code)))
                }
                _ => written.push(self.member(key, value)),
            }
        }
        format!("{{{}}}", written.join(", "))
    }

    /// Writes a text as a YAML scalar, with variables in place of the email and of secrets.
    fn text(&self, text: &str) -> String {
        if !text.is_empty() && self.email == Some(text) {
            return quoted(&format!("${TEST_EMAIL}"));
        }
        quoted(&with_variables(text))
    }
}

/// Puts variables in place of secrets and of the values that a run made, and escapes every other `$`.
fn with_variables(text: &str) -> String {
    let mut written = escape_dollars(text);
    for name in secrets::names_in(text) {
        written = replace_placeholder(written, name);
    }
    for name in variables::names_in(text) {
        written = replace_with_variable(written, &escape_dollars(&variable_marker(name)), name);
    }
    written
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
fn replace_placeholder(text: String, name: &str) -> String {
    let variable = if name == secrets::PASSWORD {
        TEST_PASSWORD
    } else {
        name
    };
    replace_with_variable(text, &secrets::placeholder(name), variable)
}

fn replace_with_variable(mut text: String, old: &str, variable: &str) -> String {
    while let Some((before, after)) = text.split_once(old) {
        text = if after.starts_with(is_name_character) {
            format!("{before}${{{variable}}}{after}")
        } else {
            format!("{before}${variable}{after}")
        };
    }
    text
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
