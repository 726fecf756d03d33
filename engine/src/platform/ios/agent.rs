//! WebDriverAgent's HTTP interface.

use std::time::Duration;

use base64::Engine;
use retap_store::{Error, FailureCode, Rect, Result, Size};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::screen::Screen;
use super::source::Frame;

const TIMEOUT: Duration = Duration::from_secs(90);
const MAX_ANSWER_BYTES: u64 = 128 << 20;
/// The deepest snapshot that XCTest takes; the agent's default of 50 cuts React Native apps short.
const SNAPSHOT_DEPTH: u32 = 62;

#[derive(Clone)]
pub(super) struct Agent {
    url: String,
    http: ureq::Agent,
    /// `/session/ID`, or nothing before the first session.
    session: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ActiveApp {
    pub bundle_id: String,
    pub pid: u32,
}

#[derive(Deserialize)]
struct Envelope<T> {
    value: T,
}

#[derive(Deserialize)]
struct Complaint {
    error: String,
    message: String,
}

impl Agent {
    pub fn at(url: &str) -> Self {
        // The agent drops idle connections, and an input that may have been delivered cannot be sent again.
        let http = crate::support::http::settings(url, TIMEOUT)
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
        let (http, url) = (self.http.clone(), format!("{}{path}", self.url));
        let exchange = tokio::task::spawn_blocking(move || {
            let mut answer = match (method, body) {
                (_, Some(body)) => http.post(url).send_json(body),
                ("DELETE", None) => http.delete(url).call(),
                (_, None) => http.get(url).call(),
            }?;
            Ok((
                answer.status(),
                answer
                    .body_mut()
                    .with_config()
                    .limit(MAX_ANSWER_BYTES)
                    .read_to_vec()?,
            ))
        });
        let exchanged: Result<_, ureq::Error> = exchange
            .await
            .map_err(|error| Error::internal(error.to_string()))?;
        let (status, answer) =
            exchanged.map_err(|error| self.lost(format!("does not answer: {error}")))?;
        let foreign = |error| {
            self.lost(format!(
                "gave an answer to {method} {path} that retap cannot read: {error}"
            ))
        };
        if status.is_success() {
            return serde_json::from_slice(&answer)
                .map(|Envelope { value }| value)
                .map_err(foreign);
        }
        let Envelope {
            value: Complaint { error, message },
        } = serde_json::from_slice(&answer).map_err(foreign)?;
        Err(match &*error {
            "invalid session id" => {
                self.lost("was restarted, or another client took it over".into())
            }
            _ if message.contains("is not running, possibly crashed") => {
                Error::check_failed(FailureCode::AppCrashed, message)
            }
            _ => Error::environment(
                FailureCode::WdaRefused,
                format!("WebDriverAgent says {error}: {message}"),
            )
            .hint("try again; if it persists, restart the simulator"),
        })
    }

    fn lost(&self, cause: String) -> Error {
        Error::environment(FailureCode::WdaLost, format!("WebDriverAgent at {} {cause}", self.url))
            .hint("check that the simulator is still booted and try again; with --wda-url, start the agent again")
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.request("GET", &format!("{}{path}", self.session), None)
            .await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<()> {
        self.request::<IgnoredAny>("POST", &format!("{}{path}", self.session), Some(body))
            .await
            .map(drop)
    }

    pub async fn status(&self) -> Result<()> {
        self.request::<IgnoredAny>("GET", "/status", None)
            .await
            .map(drop)
    }

    /// Attaches to an app that is running, or without one to whatever is in front. Any earlier session ends.
    pub async fn open_session(&mut self, bundle_id: Option<&str>) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Session {
            session_id: String,
        }
        let mut wanted = json!({"forceAppLaunch": false, "shouldTerminateApp": false, "shouldWaitForQuiescence": false});
        if let Some(bundle_id) = bundle_id {
            wanted["bundleId"] = bundle_id.into();
        }
        let body = json!({"capabilities": {"alwaysMatch": wanted, "firstMatch": [{}]}});
        let Session { session_id } = self.request("POST", "/session", Some(body)).await?;
        self.session = format!("/session/{session_id}");
        // The step loop decides when the screen is at rest, so the agent's own waits are turned off.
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
        let session = std::mem::take(&mut self.session);
        if !session.is_empty() {
            tokio::time::timeout(
                Duration::from_secs(5),
                self.request::<IgnoredAny>("DELETE", &session, None),
            )
            .await
            .ok();
        }
    }

    /// Only the JSON tells an identifier from a label, but only the XML can be read at any depth.
    pub async fn screen(&self) -> Result<Screen> {
        let json: Box<RawValue> = self
            .get("/source?format=json&excluded_attributes=frame,nativeFrame,focused,nativeAccessibilityElement")
            .await?;
        match Screen::parse(json.get()) {
            Ok(screen) => Ok(screen),
            Err(_) => {
                Screen::parse(&self.get::<String>("/source?format=xml").await?).map_err(|cause| {
                    self.lost(format!(
                        "described the screen in a way that retap cannot read: {cause}"
                    ))
                })
            }
        }
    }

    /// In points.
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

    /// The id of the element with the keyboard's focus, which the source does not show.
    pub async fn focused(&self) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Reference {
            #[serde(rename = "ELEMENT")]
            id: String,
        }
        Ok(unless_refused(self.get("/element/active").await)?.map(|Reference { id }| id))
    }

    pub async fn bounds(&self, element: &str) -> Result<Option<Rect>> {
        Ok(
            unless_refused(self.get(&format!("/element/{element}/rect")).await)?
                .map(Frame::rounded),
        )
    }

    pub async fn screenshot(&self) -> Result<Option<Vec<u8>>> {
        let encoded = unless_refused(self.request::<String>("GET", "/screenshot", None).await)?;
        // Older agents break the text into lines.
        Ok(encoded.and_then(|text| {
            base64::prelude::BASE64_STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .ok()
        }))
    }
}

pub(super) fn unless_refused<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.code == FailureCode::WdaRefused => Ok(None),
        other => other.map(Some),
    }
}
