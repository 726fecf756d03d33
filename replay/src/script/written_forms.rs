//! The way that a Flow writes each action.

use retap_store::{
    Action, Bounds, Error, ExpectedRequest, FailureCode, HttpRequest, Locator, PageScript, Result,
    Stub, StubContent, StubReply, TextCheck, ValueSource,
};
use serde_json::{Map, Value, json};

use super::verbs::{DEFAULT_HOLD_MS, is_coordinates};

/// Returns an action's name and the value that follows its colon, in the shortest form that the
/// action has.
pub(super) fn verb_and_parameters(action: &Action) -> Result<(&'static str, Value)> {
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
        Action::DoubleTap { target } => ("double_tap", json!(target)),
        Action::RightTap { target } => ("right_tap", json!(target)),
        Action::ModifiedTap { target, modifiers } => {
            ("tap", json!({"target": target, "modifiers": modifiers}))
        }
        Action::Check { target } => ("check", json!(target)),
        Action::Uncheck { target } => ("uncheck", json!(target)),
        Action::Clipboard { text } => ("clipboard", json!({"text": text})),
        Action::NewTab { url } => ("new_tab", json!(url)),
        Action::SwitchTab { tab } => ("switch_tab", json!(tab)),
        Action::CloseTab => ("close_tab", json!(true)),
        Action::Stub(stub) => ("stub", stub_parameters(stub)),
        Action::Unstub { url: None } => ("unstub", json!(true)),
        Action::Unstub { url } => ("unstub", json!({"url": url})),
        Action::Shell { command, env, into } => (
            "shell",
            json!({"command": command, "env": as_map(env), "into": into}),
        ),
        Action::Evaluate { script, into } => (
            "evaluate",
            merged(script_parameters(script), json!({"into": into})),
        ),
        Action::Read {
            from,
            extract,
            into,
        } => (
            "read",
            merged(
                source_parameters(from),
                json!({"extract": extract, "into": into}),
            ),
        ),
        Action::If {
            condition,
            required: Some(true),
            ..
        } => return verb_and_parameters(condition),
        Action::If { .. } => {
            let message = format!(
                "a Flow cannot express this step without the loop or the branch around it: {action}"
            );
            return Err(
                Error::input(FailureCode::StepUnwritable, message).hint("edit the Flow itself")
            );
        }
        Action::AssertText { target, check } => {
            ("assert_text", with_check(json!({"of": target}), check))
        }
        Action::AssertList { target, items } => {
            ("assert_list", json!({"of": target, "equals": items}))
        }
        Action::AssertCount { target, count } => (
            "assert_count",
            merged(json!({"of": target}), bounds_parameters("equals", *count)),
        ),
        Action::AssertValue { target, check } => {
            ("assert_value", with_check(json!({"of": target}), check))
        }
        Action::AssertState { target, states } => {
            ("assert_state", merged(json!({"of": target}), json!(states)))
        }
        Action::AssertAttribute {
            target,
            name,
            check,
        } => (
            "assert_attribute",
            with_check(json!({"of": target, "name": name}), check),
        ),
        Action::AssertStyle {
            target,
            name,
            check,
        } => (
            "assert_style",
            with_check(json!({"of": target, "name": name}), check),
        ),
        Action::AssertTitle { check } => ("assert_title", json!(check)),
        Action::AssertClipboard { check } => ("assert_clipboard", json!(check)),
        Action::AssertScript { script, check } => (
            "assert_script",
            with_check(script_parameters(script), check),
        ),
        Action::AssertThat { value, check } => {
            ("assert_that", with_check(json!({"value": value}), check))
        }
        Action::AssertRequest(expected) => {
            ("assert_request", expected_request_parameters(expected))
        }
        Action::AssertDownload { name, content } => (
            "assert_download",
            merged(json!({"name": name}), json!(content)),
        ),
        Action::AssertScreenshot {
            name,
            target,
            masks,
            tolerance,
            ..
        } => (
            "assert_screenshot",
            json!({"name": name, "of": target, "mask": masks, "tolerance": tolerance}),
        ),
        Action::AssertUrlMatches { regex } => ("assert_url", json!({"regex": regex})),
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
    let session = if request.session { Some(true) } else { None };
    let more = json!({"form": as_map(&request.form), "session": session, "expect": parsed(request.json.as_deref()), "save": as_map(&request.save)});
    merged(parameters, more)
}

fn stub_parameters(stub: &Stub) -> Value {
    let mut parameters = json!({"url": stub.url, "method": stub.method, "times": stub.times});
    if stub.delay_ms > 0 {
        parameters["delayMs"] = json!(stub.delay_ms);
    }
    let reply = match &stub.reply {
        StubReply::Network => Value::Null,
        StubReply::Failure => json!({"fail": true}),
        StubReply::Response {
            http_status,
            headers,
            content,
        } => {
            let content = match content {
                StubContent::Json(json) => json!({"json": parsed(Some(json))}),
                StubContent::Text(text) => json!({"body": text}),
                StubContent::Base64(text) => json!({"base64": text}),
            };
            merged(
                json!({"status": http_status, "headers": as_map(headers)}),
                content,
            )
        }
    };
    merged(parameters, reply)
}

fn expected_request_parameters(expected: &ExpectedRequest) -> Value {
    let parameters = json!({
        "method": expected.method,
        "url": expected.url,
        "json": parsed(expected.json.as_deref()),
        "status": expected.http_status,
    });
    let count = expected
        .count
        .map(|count| bounds_parameters("count", count));
    merged(merged(parameters, json!(expected.content)), json!(count))
}

fn source_parameters(source: &ValueSource) -> Value {
    match source {
        ValueSource::Text { target } => json!({"of": target}),
        ValueSource::Count { target } => json!({"of": target, "count": true}),
        ValueSource::Attribute { target, name } => json!({"of": target, "attribute": name}),
        ValueSource::Style { target, name } => json!({"of": target, "style": name}),
        ValueSource::Url => json!({"from": "url"}),
        ValueSource::Title => json!({"from": "title"}),
        ValueSource::Clipboard => json!({"from": "clipboard"}),
        ValueSource::Script { script } => script_parameters(script),
    }
}

fn script_parameters(script: &PageScript) -> Value {
    json!({"script": script.source, "with": as_map(&script.variables)})
}

/// `exact_key` is the parameter for a count whose two bounds are the same.
fn bounds_parameters(exact_key: &str, bounds: Bounds) -> Value {
    if bounds.max == Some(bounds.min) {
        return json!({exact_key: bounds.min});
    }
    json!(bounds)
}

fn with_check(parameters: Value, check: &TextCheck) -> Value {
    merged(parameters, json!(check))
}

/// Adds the members of `more`, if it is an object.
fn merged(mut parameters: Value, more: Value) -> Value {
    if let (Value::Object(members), Value::Object(more)) = (&mut parameters, more) {
        members.extend(more);
    }
    parameters
}

/// Returns null for no pairs, so that the parameter is left out.
fn as_map(pairs: &[(String, String)]) -> Value {
    if pairs.is_empty() {
        return Value::Null;
    }
    let members: Map<String, Value> = pairs
        .iter()
        .map(|(name, value)| (name.clone(), json!(value)))
        .collect();
    members.into()
}

fn parsed(json: Option<&str>) -> Value {
    json.and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}
