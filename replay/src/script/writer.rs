//! Writes steps as a Flow that a person would be glad to commit, and that loads to the same steps.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use retap_store::{
    Action, DialogAnswer, Error, FailureCode, Locator, Platform, Result, Step, secrets,
};
use serde_json::{Value, json};

use super::variables::{DOLLAR, TEST_EMAIL, TEST_PASSWORD};
use super::verbs::{DEFAULT_HOLD_MS, is_coordinates};
use crate::support::text::acts_on_display;

/// What a written Flow says before its steps.
pub struct FlowHeader {
    pub name: String,
    pub platform: Platform,
    /// The start URL or the app id, as a run's provenance has it.
    pub target: String,
    /// Text equal to this is written as `$TEST_EMAIL`.
    pub email: Option<String>,
    /// Written above the Flow.
    pub comment: Option<String>,
}

/// A first `Launch` is left out, since every Flow begins with one. The placeholder of the password becomes
/// `$TEST_PASSWORD`, and any other a variable listed under `secrets`. Sources and actors are not written.
pub fn write_flow(header: &FlowHeader, steps: &[Step]) -> Result<String> {
    let opening = steps
        .iter()
        .position(|step| !matches!(step.action, Action::Request(_)))
        .unwrap_or(0);
    let (setup, reset, steps) = match steps.get(opening).map(|step| &step.action) {
        Some(Action::Launch { reset }) => (&steps[..opening], *reset, &steps[opening + 1..]),
        _ => (&[][..], false, steps),
    };
    // A Flow needs a step, and what went wrong at launch needs none.
    let idle = [Action::Settle.into()];
    let steps = if steps.is_empty() { &idle } else { steps };
    let everything = json!([header.target, setup, steps]).to_string();
    let secret: BTreeSet<String> = secrets::names_in(&everything)
        .filter(|&name| name != secrets::PASSWORD)
        .map(str::to_owned)
        .collect();
    let writer = Writer {
        email: header.email.as_deref(),
    };
    let target = quoted(&writer.with_variables(&header.target));
    let (setup, steps) = (writer.list("setup", setup)?, writer.list("steps", steps)?);

    let mut flow = String::new();
    for line in header
        .comment
        .iter()
        .flat_map(|comment| comment.split(is_unprintable))
    {
        writeln!(flow, "# {line}").ok();
    }
    writeln!(
        flow,
        "name: {}\nplatform: {}",
        quoted(&header.name),
        header.platform
    )
    .ok();
    writeln!(
        flow,
        "{}: {target}",
        if header.platform == Platform::Web {
            "url"
        } else {
            "app"
        }
    )
    .ok();
    if reset {
        flow.push_str("reset: clear\n");
    }
    if !secret.is_empty() {
        writeln!(flow, "secrets: [{}]", Vec::from_iter(secret).join(", ")).ok();
    }
    Ok(flow + &setup + &steps)
}

/// A locator as it stands after an action's colon.
pub fn write_selector(locator: &Locator) -> String {
    Writer { email: None }.inline(&json!(locator))
}

struct Writer<'a> {
    email: Option<&'a str>,
}

impl Writer<'_> {
    fn list(&self, key: &str, steps: &[Step]) -> Result<String> {
        let mut list = if steps.is_empty() {
            String::new()
        } else {
            format!("{key}:\n")
        };
        for step in steps {
            let (verb, parameters) = spelling(&step.action)?;
            writeln!(list, "  - {verb}: {}", self.inline(&parameters)).ok();
            if let Some(timeout_ms) = step.timeout_ms {
                writeln!(list, "    timeoutMs: {timeout_ms}").ok();
            }
            if step.optional {
                list.push_str("    optional: true\n");
            }
            if step.dialog == DialogAnswer::Dismiss {
                list.push_str("    dialog: dismiss\n");
            } else if let Some(text) = &step.prompt_text {
                writeln!(
                    list,
                    "    dialog: {}",
                    self.inline(&json!({ "text": text }))
                )
                .ok();
            }
        }
        Ok(list)
    }

    fn inline(&self, value: &Value) -> String {
        match value {
            Value::String(text) => quoted(&self.with_variables(text)),
            Value::Array(items) => format!(
                "[{}]",
                Vec::from_iter(items.iter().map(|it| self.inline(it))).join(", ")
            ),
            Value::Object(members) => {
                let members = members
                    .iter()
                    .map(|(key, value)| format!("{}: {}", quoted(key), self.inline(value)));
                format!("{{{}}}", Vec::from_iter(members).join(", "))
            }
            other => other.to_string(),
        }
    }

    fn with_variables(&self, text: &str) -> String {
        if self
            .email
            .is_some_and(|email| !email.is_empty() && email == text)
        {
            return format!("${TEST_EMAIL}");
        }
        let is_in_name = |next: char| next.is_ascii_alphanumeric() || next == '_';
        let mut parts = text.split('$');
        let mut written = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            if part.starts_with(|next: char| next.is_ascii_alphabetic() || "_{".contains(next)) {
                write!(written, "${{{DOLLAR}}}{part}").ok();
            } else {
                write!(written, "${part}").ok();
            }
        }
        for name in secrets::names_in(text) {
            let variable = if name == secrets::PASSWORD {
                TEST_PASSWORD
            } else {
                name
            };
            let placeholder = secrets::placeholder(name);
            while let Some((before, after)) = written.split_once(&placeholder) {
                written = if after.starts_with(is_in_name) {
                    format!("{before}${{{variable}}}{after}")
                } else {
                    format!("{before}${variable}{after}")
                };
            }
        }
        written
    }
}

/// An action's name and what follows its colon.
fn spelling(action: &Action) -> Result<(&'static str, Value)> {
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
        Action::Press { key, target, times } => (
            "press",
            json!({"key": key, "target": target, "times": (*times != 1).then_some(times)}),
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
        Action::AssertNoFinding { finding } => (
            "assert_no_finding",
            finding.as_ref().map_or(json!(true), |it| json!(it)),
        ),
        Action::AssertAi { claim } => ("assert_ai", json!(claim)),
        Action::Request(request) => {
            let body = request
                .body
                .as_ref()
                .and_then(|body| serde_json::from_str::<Value>(body).ok());
            let headers = (!request.headers.is_empty()).then_some(&request.headers);
            let (method, path, status) = (&request.method, &request.path, request.http_status);
            (
                "request",
                json!({"method": method, "path": path, "status": status, "headers": headers, "body": body}),
            )
        }
    };
    if let Value::Object(members) = &mut parameters {
        members.retain(|_, value| !value.is_null());
    }
    Ok((verb, parameters))
}

fn is_unprintable(character: char) -> bool {
    acts_on_display(character)
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Bare if every YAML parser, of version 1.1 too, reads it as this very text wherever it stands.
fn quoted(text: &str) -> String {
    let starts_well =
        text.starts_with(|first: char| first.is_alphabetic() || matches!(first, '/' | '$' | '_'));
    let is_tame =
        |character: char| character.is_alphanumeric() || " _-./$@()+':".contains(character);
    let is_keyword =
        ["true", "false", "yes", "no", "on", "off", "null"].contains(&text.to_lowercase().as_str());
    if starts_well
        && text.chars().all(is_tame)
        && !text.contains(": ")
        && !text.ends_with([' ', ':'])
        && !is_keyword
    {
        return text.to_owned();
    }
    let escape = |character: char| match is_unprintable(character) {
        true => format!("\\u{:04x}", character as u32),
        false => character.to_string(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}
