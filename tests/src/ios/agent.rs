//! The part of WebDriverAgent that retap uses. Anything else is an unknown command, as it is there.

use axum::body::{Body, Bytes};
use axum::extract::{Path, RawQuery, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use base64::Engine;
use retap_store::Point;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::Shared;
use super::phone::{Phone, Session};
use crate::small_app::{APP_ID, PORTRAIT, Widget};

struct AgentError {
    status: u16,
    /// The W3C WebDriver error code.
    code: &'static str,
    message: String,
}

impl AgentError {
    fn new(status: u16, code: &'static str, message: String) -> Self {
        Self {
            status,
            code,
            message,
        }
    }
}

pub(super) fn routes() -> Router<Shared> {
    Router::new().route("/{*path}", any(handle))
}

/// Starts the agent as `xcodebuild test-without-building` would.
pub(super) async fn start(phone: &Shared, commands: &str, frames: &str) {
    let commands = TcpListener::bind(commands).await.unwrap();
    let frames = TcpListener::bind(frames).await.unwrap();
    let app = routes().with_state(phone.clone());
    let serving = tokio::spawn(async move { axum::serve(commands, app).await });
    let streaming = tokio::spawn(stream_frames(phone.clone(), frames));
    phone.lock().unwrap().agent_tasks = vec![serving.abort_handle(), streaming.abort_handle()];
}

/// One frame for each client is enough to show that they reach the video.
async fn stream_frames(phone: Shared, listener: TcpListener) -> std::io::Result<()> {
    loop {
        let (mut client, _) = listener.accept().await?;
        client.read_u8().await?;
        let jpeg = phone.lock().unwrap().picture(image::ImageFormat::Jpeg);
        let head = "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=--BoundaryString\r\n\r\n";
        let part = format!(
            "--BoundaryString\r\nContent-type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
            jpeg.len()
        );
        client
            .write_all(&[head.as_bytes(), part.as_bytes(), &jpeg, b"\r\n\r\n"].concat())
            .await?;
        client.read_to_end(&mut Vec::new()).await.ok();
    }
}

async fn handle(
    State(phone): State<Shared>,
    method: Method,
    Path(path): Path<String>,
    RawQuery(query): RawQuery,
    body: Bytes,
) -> Response {
    let mut phone = phone.lock().unwrap();
    if phone.agent_touches_left == 0 && path.ends_with("/actions") {
        // A body that fails cuts the connection.
        return Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>("died")]))
            .into_response();
    }
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let outcome = route(
        &mut phone,
        method.as_str(),
        &path.split('/').collect::<Vec<_>>(),
        &query.unwrap_or_default(),
        &body,
    );
    let session = phone.session.as_ref().map(|session| &session.id);
    let (status, value) = match outcome {
        Ok(value) => (200, value),
        Err(error) => (
            error.status,
            json!({"error": error.code, "message": error.message, "traceback": ""}),
        ),
    };
    (
        StatusCode::from_u16(status).unwrap(),
        Json(json!({"value": value, "sessionId": session})),
    )
        .into_response()
}

fn route(
    phone: &mut Phone,
    method: &str,
    path: &[&str],
    query: &str,
    body: &Value,
) -> Result<Value, AgentError> {
    match (method, path) {
        ("GET", ["status"]) => Ok(json!({"ready": true, "state": "success"})),
        ("GET", ["window", "size"]) => Ok(json!(PORTRAIT)),
        ("GET", ["screenshot"]) => Ok(base64::prelude::BASE64_STANDARD
            .encode(phone.picture(image::ImageFormat::Png))
            .into()),
        ("GET", ["wda", "locked"]) => Ok(phone.is_locked.into()),
        ("POST", ["wda", "unlock"]) if phone.has_passcode => Err(AgentError::new(
            500,
            "unknown error",
            "Timed out while waiting until the screen gets unlocked".into(),
        )),
        ("POST", ["wda", "unlock"]) => {
            phone.is_locked = false;
            Ok(Value::Null)
        }
        ("POST", ["session"]) => open_session(phone, &body["capabilities"]["alwaysMatch"]),
        (_, ["session", id, ..])
            if phone
                .session
                .as_ref()
                .is_none_or(|session| session.id != *id) =>
        {
            Err(AgentError::new(
                404,
                "invalid session id",
                "Session does not exist".into(),
            ))
        }
        ("DELETE", ["session", _]) => {
            phone.session = None;
            Ok(Value::Null)
        }
        (_, ["session", _, rest @ ..]) => in_session(phone, method, rest, query, body),
        _ => Err(unknown_command(path)),
    }
}

fn unknown_command(path: &[&str]) -> AgentError {
    AgentError::new(
        404,
        "unknown command",
        format!("Unhandled endpoint: {}", path.join("/")),
    )
}

/// Unless told not to, the agent restarts an app that is running.
fn open_session(phone: &mut Phone, capabilities: &Value) -> Result<Value, AgentError> {
    let has_app = capabilities["bundleId"] == APP_ID;
    phone.session = None;
    if has_app && (phone.pid.is_none() || capabilities["forceAppLaunch"] != false) {
        phone.start_app();
        if phone.pid.is_none() {
            return Err(AgentError::new(
                500,
                "session not created",
                format!("Cannot launch {APP_ID} application"),
            ));
        }
    }
    phone.last_id += 1;
    let id = format!("SESSION-{}", phone.last_id);
    phone.session = Some(Session {
        id: id.clone(),
        has_app,
        respects_system_alerts: false,
        prefers_app: false,
    });
    Ok(json!({"sessionId": id, "capabilities": {}}))
}

fn in_session(
    phone: &mut Phone,
    method: &str,
    path: &[&str],
    query: &str,
    body: &Value,
) -> Result<Value, AgentError> {
    let bad_state = |message: &str| AgentError::new(400, "invalid element state", message.into());
    if phone.pid.is_none()
        && phone
            .session
            .as_ref()
            .is_some_and(|session| session.has_app)
    {
        return Err(bad_state(&format!(
            "The application under test with bundle id '{APP_ID}' is not running, possibly crashed"
        )));
    }
    let focused = phone.focused();
    match (method, path) {
        ("GET", ["source"]) if query.contains("format=json") => {
            let source = phone.source();
            if phone.front() != APP_ID {
                phone.banner_reads = phone.banner_reads.saturating_sub(1);
            }
            return Ok(source);
        }
        ("POST", ["wda", "apps", "state"]) => {
            let is_in_foreground =
                body["bundleId"] == APP_ID && phone.pid.is_some() && !phone.is_locked;
            return Ok(if is_in_foreground { 4 } else { 1 }.into());
        }
        ("POST", ["element"]) if body["using"] == "predicate string" => {
            let predicate = body["value"].as_str().unwrap_or_default();
            let is_meant =
                |widget: &Widget| predicate.contains(&format!("rect.y > {} ", widget.bounds.y - 1));
            let found = phone.app.widgets().into_iter().find(is_meant);
            let missing =
                AgentError::new(404, "no such element", "unable to find an element".into());
            return Ok(json!({"ELEMENT": found.ok_or(missing)?.id}));
        }
        ("GET", ["element", id, "attribute", "hittable"]) => {
            return Ok((!phone
                .invisible
                .iter()
                .any(|(other, is_hittable)| other == id && !is_hittable))
            .into());
        }
        ("GET", ["wda", "activeAppInfo"]) => {
            return Ok(json!({"bundleId": phone.front(), "pid": phone.pid.unwrap_or(1)}));
        }
        ("GET", ["element", "active"]) => {
            let reference = focused.map(|field| {
 json!({"ELEMENT": field.id, "element-6066-11e4-a52e-4f735466cecf": field.id})
});
            return reference.ok_or(AgentError::new(
                404,
                "no such element",
                "unable to find an element".into(),
            ));
        }
        (_, ["element", id, _]) if focused.as_ref().is_none_or(|field| field.id != *id) => {
            return Err(AgentError::new(
                404,
                "stale element reference",
                format!("The element {id} is not present"),
            ));
        }
        ("GET", ["element", _, "rect"]) => return Ok(json!(focused.map(|field| field.bounds))),
        ("POST", ["element", _, "clear"]) => phone.app.focused_field().unwrap().clear(),
        ("POST", ["appium", "settings"]) => {
            let session = phone.session.as_mut().unwrap();
            if let Some(respects) = body["settings"]["respectSystemAlerts"].as_bool() {
                session.respects_system_alerts = respects;
            }
            if let Some(app) = body["settings"]["defaultActiveApplication"].as_str() {
                session.prefers_app = app == APP_ID;
            }
        }
        ("POST", ["actions"]) => perform_touch(phone, &body["actions"][0])?,
        ("POST", ["wda", "keys"]) => {
            if focused.is_none() {
                return Err(bad_state("Keyboard is not present"));
            }
            let field = phone.app.focused_field().unwrap();
            for character in body["value"]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|text| text.as_str().unwrap().chars())
            {
                match character {
                    '\u{8}' => {
                        field.pop();
                    }
                    '\n' => {}
                    other => field.push(other),
                }
            }
        }
        ("POST", ["wda", "keyboard", "dismiss"]) => {
            if !phone.keyboard_has_done_key
                || !body["keyNames"]
                    .as_array()
                    .is_some_and(|keys| keys.contains(&json!("Done")))
            {
                return Err(bad_state("Did not know how to dismiss the keyboard"));
            }
            phone.keyboard_is_up = false;
            phone.calls.push("pressed Done".into());
        }
        ("POST", ["alert", _]) if !phone.prompt_is_open => {
            return Err(AgentError::new(
                404,
                "no such alert",
                "No alert is open".into(),
            ));
        }
        ("POST", ["alert", verb]) => {
            let allow = match body["name"].as_str() {
                Some(button) => button == "Allow",
                None => *verb == "accept",
            };
            phone.answer_prompt(allow);
        }
        _ => return Err(unknown_command(path)),
    }
    Ok(Value::Null)
}

fn perform_touch(phone: &mut Phone, pointer: &Value) -> Result<(), AgentError> {
    let items = pointer["actions"].as_array().cloned().unwrap_or_default();
    let kinds: Vec<&str> = items
        .iter()
        .filter_map(|item| item["type"].as_str())
        .collect();
    let is_touch = pointer["type"] == "pointer"
        && pointer["id"].is_string()
        && pointer["parameters"]["pointerType"] == "touch";
    if !is_touch || !matches!(kinds[..], ["pointerMove", "pointerDown", .., "pointerUp"]) {
        return Err(AgentError::new(
            500,
            "unknown error",
            format!("The action item must be preceded by pointerMove: {pointer}"),
        ));
    }
    let points: Vec<Point> = items
        .iter()
        .filter_map(|item| serde_json::from_value(item.clone()).ok())
        .collect();
    phone.agent_touches_left -= 1;
    if let ["pointerMove", "pointerDown", "pause", "pointerMove", ..] = kinds[..] {
        phone.rest_before_drag_ms = items[2]["duration"].as_u64().unwrap_or(0);
    }
    for contact in items.split_inclusive(|item| item["type"] == "pointerUp") {
        let while_down = contact
            .iter()
            .skip_while(|item| item["type"] != "pointerDown");
        let held_ms = while_down
            .filter_map(|item| item["duration"].as_u64())
            .sum();
        phone.touch(points[0], points[points.len() - 1], held_ms);
    }
    Ok(())
}
