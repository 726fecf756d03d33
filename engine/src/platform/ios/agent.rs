//! A client of WebDriverAgent's HTTP interface.

use std::mem;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use retap_store::{Error, FailureCode, Rect, Result, Size};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::debug;

use super::screen::Screen;
use super::source::Frame;
use crate::support::http;

const TIMEOUT: Duration = Duration::from_secs(90);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: u64 = 128 << 20;
/// The deepest snapshot that XCTest takes; the agent's default of 50 cuts React Native apps short.
const SNAPSHOT_DEPTH: u32 = 62;
/// `XCUIApplicationStateRunningForeground`.
const RUNNING_FOREGROUND: u8 = 4;

#[derive(Clone)]
pub(super) struct Agent {
    url: String,
    http: ureq::Agent,
    /// The session's path, `/session/ID`, or an empty string if there is no session.
    session: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ActiveApp {
    pub bundle_id: String,
    pub pid: u32,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "ELEMENT")]
    id: String,
}

#[derive(Deserialize)]
struct Envelope<T> {
    value: T,
}

#[derive(Deserialize)]
struct ErrorReply {
    error: String,
    message: String,
}

impl Agent {
    pub fn at(url: &str) -> Self {
        // No connection is reused, because the agent drops idle ones and an input that may have been
        // delivered cannot be sent again.
        let http = http::settings(url, TIMEOUT)
            .proxy(None)
            .max_idle_connections(0)
            .build()
            .new_agent();
        Self {
            url: url.trim_end_matches('/').to_owned(),
            http,
            session: String::new(),
        }
    }

    async fn request<T: DeserializeOwned>(
        &self,
        method: &'static str,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        let client = self.http.clone();
        let url = format!("{}{path}", self.url);
        let response = spawn_blocking(move || send(&client, method, &url, body))
            .await
            .map_err(|error| Error::internal(error.to_string()))?
            .map_err(|error| self.lost(format!("does not answer: {error}")))?;
        let unreadable = |error| {
            self.lost(format!(
                "gave an answer to {method} {path} that retap cannot read: {error}"
            ))
        };
        if response.is_success {
            let reply: Envelope<T> = serde_json::from_slice(&response.body).map_err(unreadable)?;
            return Ok(reply.value);
        }
        let reply: Envelope<ErrorReply> =
            serde_json::from_slice(&response.body).map_err(unreadable)?;
        Err(self.error_from(reply.value))
    }

    fn error_from(&self, reply: ErrorReply) -> Error {
        let ErrorReply { error, message } = reply;
        if error == "invalid session id" {
            return self.lost("was restarted, or another client took it over".into());
        }
        if message.contains("is not running, possibly crashed") {
            return Error::check_failed(FailureCode::AppCrashed, message);
        }
        let message = format!("WebDriverAgent says {error}: {message}");
        Error::environment(FailureCode::WdaRefused, message)
            .hint("try again; if it persists, restart the simulator")
    }

    fn lost(&self, cause: String) -> Error {
        let message = format!("WebDriverAgent at {} {cause}", self.url);
        let hint = "check that the simulator is still booted and try again; with --wda-url, start the agent again";
        Error::environment(FailureCode::WdaLost, message).hint(hint)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let path = format!("{}{path}", self.session);
        self.request("GET", &path, None).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<()> {
        let path = format!("{}{path}", self.session);
        self.request::<IgnoredAny>("POST", &path, Some(body))
            .await?;
        Ok(())
    }

    /// Fails unless the agent answers.
    pub async fn status(&self) -> Result<()> {
        self.request::<IgnoredAny>("GET", "/status", None).await?;
        Ok(())
    }

    /// Attaches to a running app or, without one, to whatever is in front. Any earlier session ends.
    pub async fn open_session(&mut self, bundle_id: Option<&str>) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Session {
            session_id: String,
        }
        let mut capabilities = json!({
            "forceAppLaunch": false,
            "shouldTerminateApp": false,
            "shouldWaitForQuiescence": false,
        });
        if let Some(bundle_id) = bundle_id {
            capabilities["bundleId"] = bundle_id.into();
        }
        let body = json!({"capabilities": {"alwaysMatch": capabilities, "firstMatch": [{}]}});
        let Session { session_id } = self.request("POST", "/session", Some(body)).await?;
        self.session = format!("/session/{session_id}");
        // The runner decides when the screen is idle, so the agent's own waits are turned off.
        let settings = json!({
            "waitForIdleTimeout": 0,
            "animationCoolOffTimeout": 0,
            "snapshotMaxDepth": SNAPSHOT_DEPTH,
            "respectSystemAlerts": true,
            "mjpegServerFramerate": 5,
        });
        self.post("/appium/settings", json!({"settings": settings}))
            .await
    }

    pub async fn close_session(&mut self) {
        let session = mem::take(&mut self.session);
        if !session.is_empty() {
            let closing = self.request::<IgnoredAny>("DELETE", &session, None);
            timeout(CLOSE_TIMEOUT, closing).await.ok();
        }
    }

    /// Reads the screen as JSON or, if that fails, as XML.
    ///
    /// Only the JSON tells an identifier from a label, but only the XML can be read at any depth.
    pub async fn screen(&self) -> Result<Screen> {
        let path = "/source?format=json&excluded_attributes=frame,nativeFrame,focused,nativeAccessibilityElement";
        let json: Box<RawValue> = self.get(path).await?;
        if let Ok(screen) = Screen::parse(json.get()) {
            return Ok(screen);
        }
        debug!("the screen cannot be read as JSON, so it is read as XML");
        let xml: String = self.get("/source?format=xml").await?;
        Screen::parse(&xml).map_err(|cause| {
            self.lost(format!(
                "described the screen in a way that retap cannot read: {cause}"
            ))
        })
    }

    /// Returns the size of the screen in points.
    pub async fn viewport(&self) -> Result<Size> {
        #[derive(Deserialize)]
        struct Window {
            width: f64,
            height: f64,
        }
        let Window { width, height } = self.get("/window/size").await?;
        Ok(Size {
            width: width as u32,
            height: height as u32,
        })
    }

    pub async fn active_app(&self) -> Result<ActiveApp> {
        self.get("/wda/activeAppInfo").await
    }

    /// Says whether the app is in the foreground, as it also is behind a banner or an alert.
    pub async fn is_in_foreground(&self, bundle_id: &str) -> Result<bool> {
        let path = format!("{}/wda/apps/state", self.session);
        let body = json!({"bundleId": bundle_id});
        let state = unless_refused(self.request("POST", &path, Some(body)).await)?;
        Ok(state == Some(RUNNING_FOREGROUND))
    }

    /// Has the agent answer for that app while it is in the foreground, whatever the system shows over it.
    pub async fn prefer_app(&self, bundle_id: Option<&str>) -> Result<()> {
        let settings = json!({"defaultActiveApplication": bundle_id.unwrap_or("auto")});
        self.post("/appium/settings", json!({"settings": settings}))
            .await
    }

    pub async fn is_locked(&self) -> Result<bool> {
        let locked = unless_refused(self.request("GET", "/wda/locked", None).await)?;
        Ok(locked == Some(true))
    }

    /// Presses Home twice, which opens a lock screen that has no passcode.
    pub async fn unlock(&self) -> Result<()> {
        let unlocking = self.request::<IgnoredAny>("POST", "/wda/unlock", Some(json!({})));
        unless_refused(unlocking.await)?;
        Ok(())
    }

    /// Asks XCTest whether a touch would reach the element of that type and frame. `None` if it cannot say.
    pub async fn is_hittable(&self, kind: &str, frame: Rect) -> Result<Option<bool>> {
        let mut predicate = format!("type == 'XCUIElementType{kind}'");
        let lengths = [
            ("x", frame.x),
            ("y", frame.y),
            ("width", frame.width),
            ("height", frame.height),
        ];
        for (name, length) in lengths {
            // The frame was rounded.
            let length = i64::from(length);
            predicate += &format!(
                " AND rect.{name} > {} AND rect.{name} < {}",
                length - 1,
                length + 1
            );
        }
        let path = format!("{}/element", self.session);
        let body = json!({"using": "predicate string", "value": predicate});
        let found: Option<Reference> =
            unless_refused(self.request("POST", &path, Some(body)).await)?;
        let Some(element) = found else {
            return Ok(None);
        };
        let path = format!("/element/{}/attribute/hittable", element.id);
        let answer: Option<Value> = unless_refused(self.get(&path).await)?;
        Ok(answer.map(|answer| answer == true || answer == 1 || answer == "true" || answer == "1"))
    }

    /// Returns the id of the element with the keyboard's focus, which the source does not show.
    pub async fn focused(&self) -> Result<Option<String>> {
        let reference: Option<Reference> = unless_refused(self.get("/element/active").await)?;
        Ok(reference.map(|reference| reference.id))
    }

    pub async fn bounds(&self, element: &str) -> Result<Option<Rect>> {
        let path = format!("/element/{element}/rect");
        let frame = unless_refused(self.get(&path).await)?;
        Ok(frame.map(Frame::rounded))
    }

    pub async fn screenshot(&self) -> Result<Option<Vec<u8>>> {
        let answer = self.request::<String>("GET", "/screenshot", None).await;
        let Some(encoded) = unless_refused(answer)? else {
            return Ok(None);
        };
        // Older agents break the text into lines.
        let encoded = encoded.replace(['\r', '\n'], "");
        Ok(BASE64_STANDARD.decode(encoded).ok())
    }
}

struct Response {
    is_success: bool,
    body: Vec<u8>,
}

/// Sends one request and blocks until it is answered. A request with a body is a POST.
fn send(
    client: &ureq::Agent,
    method: &str,
    url: &str,
    body: Option<Value>,
) -> Result<Response, ureq::Error> {
    let mut response = match body {
        Some(body) => client.post(url).send_json(body)?,
        None if method == "DELETE" => client.delete(url).call()?,
        None => client.get(url).call()?,
    };
    let is_success = response.status().is_success();
    let body = response
        .body_mut()
        .with_config()
        .limit(MAX_ANSWER_BYTES)
        .read_to_vec()?;
    Ok(Response { is_success, body })
}

/// Turns a refusal by the agent into `None`, and keeps any other error.
pub(super) fn unless_refused<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.code == FailureCode::WdaRefused => Ok(None),
        other => other.map(Some),
    }
}
