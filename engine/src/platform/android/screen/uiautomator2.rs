//! A session of Appium's UiAutomator2 server.
//!
//! If the server is installed on the device, retap starts it and talks to it directly. Otherwise it
//! goes through a running Appium.

use std::env;
use std::time::Duration;

use hyper::Method;
use retap_store::{Point, Result};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tracing::debug;
use url::Url;

use super::http::{RequestError, exchange};
use super::{failed, unavailable};
use crate::platform::android::adb::{Device, Socket};
use crate::platform::touch;

pub const PACKAGES: [&str; 2] = [
    "io.appium.uiautomator2.server",
    "io.appium.uiautomator2.server.test",
];
/// The server's own waits are turned off, because the runner decides when the screen is idle.
pub(super) const SETTINGS: &str =
    r#"{"settings":{"waitForIdleTimeout":0,"waitForSelectorTimeout":0,"snapshotMaxDepth":200}}"#;
const INSTRUMENT: &str = "am instrument -w -e disableAnalytics true io.appium.uiautomator2.server.test/androidx.test.runner.AndroidJUnitRunner";
const TIMEOUT: Duration = Duration::from_secs(30);
/// The time to create a session, which is long because Appium sets the device up first.
const SESSION_TIMEOUT: Duration = Duration::from_secs(180);
const CLOSING_TIMEOUT: Duration = Duration::from_secs(5);
const STARTUP_POLL: Duration = Duration::from_millis(50);

pub(crate) struct Session {
    device: Device,
    appium: Option<Url>,
    id: String,
    /// The server on the device runs for as long as this stream is open.
    instrumentation: Option<Mutex<Socket>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CreatedSession {
    session_id: String,
}

#[derive(Deserialize)]
struct ElementReference {
    #[serde(rename = "element-6066-11e4-a52e-4f735466cecf")]
    id: String,
}

pub async fn is_installed(device: &Device) -> Result<bool> {
    Ok(device.has_package(PACKAGES[0]).await? && device.has_package(PACKAGES[1]).await?)
}

/// Returns the URL of Appium. An empty `RETAP_APPIUM_URL` rules Appium out.
fn appium_url() -> Option<Url> {
    let url = env::var("RETAP_APPIUM_URL").unwrap_or("http://127.0.0.1:4723".into());
    Url::parse(&url).ok()
}

pub async fn appium_answers() -> bool {
    let Some(url) = appium_url() else {
        return false;
    };
    let asking = ask_appium::<IgnoredAny>(&url, Method::GET, "/status", String::new());
    timeout(CLOSING_TIMEOUT, asking)
        .await
        .is_ok_and(|answer| answer.is_ok())
}

async fn ask_appium<T: DeserializeOwned>(
    url: &Url,
    method: Method,
    path: &str,
    body: String,
) -> Result<T, RequestError> {
    let addresses = url.socket_addrs(|| None)?;
    let socket = TcpStream::connect(addresses.as_slice()).await?;
    let full_path = format!("{}{path}", url.path().trim_end_matches('/'));
    exchange(Box::new(socket), method, &full_path, body).await
}

impl Session {
    pub async fn open(device: &Device) -> Result<Self> {
        const NOT_INSTALLED: &str = "the UiAutomator2 server is not installed on it";
        let cannot_open = |cause: &str| {
            unavailable(device, cause)
                .hint("run `retap doctor android --install`, or start an Appium server")
        };
        let appium = if is_installed(device).await? {
            None
        } else {
            Some(appium_url().ok_or_else(|| cannot_open(NOT_INSTALLED))?)
        };
        debug!(
            through_appium = appium.is_some(),
            "opening a UiAutomator2 session"
        );
        let started_at = Instant::now();
        let mut session = Self {
            device: device.clone(),
            appium,
            id: String::new(),
            instrumentation: None,
        };
        let begun = session.begin().await;
        debug!(
            is_open = begun.is_ok(),
            duration_ms = started_at.elapsed().as_millis(),
            "waited for the UiAutomator2 session"
        );
        let Err(error) = begun else {
            return Ok(session);
        };
        let cause = error.cause();
        let message = match &session.appium {
            Some(url) => format!("{NOT_INSTALLED}, and Appium at {url} failed: {cause}"),
            None => format!("the UiAutomator2 server did not start: {cause}"),
        };
        Err(cannot_open(&message))
    }

    async fn begin(&mut self) -> Result<(), RequestError> {
        if self.appium.is_none() {
            let stream = timeout(TIMEOUT, self.start_server()).await??;
            self.instrumentation = Some(Mutex::new(stream));
        }
        let capabilities = json!({"capabilities": {"firstMatch": [{}], "alwaysMatch": {
            "platformName": "Android",
            "appium:automationName": "UiAutomator2",
            "appium:udid": self.device.serial,
            "appium:noReset": true,
            "appium:autoLaunch": false,
            "appium:newCommandTimeout": 0,
        }}});
        let created: CreatedSession = self
            .send(
                Method::POST,
                "/session",
                capabilities.to_string(),
                SESSION_TIMEOUT,
            )
            .await?;
        self.id = created.session_id;
        self.post("/appium/settings", SETTINGS.into()).await
    }

    /// Starts the server on the device, and polls until it answers.
    async fn start_server(&self) -> Result<Socket, RequestError> {
        // A server that an earlier process left running would answer just before this start kills it.
        let stop = format!("am force-stop {}", PACKAGES[0]);
        self.device.shell(&stop).await?;
        let mut stream = self.device.stream(INSTRUMENT).await?;
        let ready = async {
            while !self.answers().await {
                sleep(STARTUP_POLL).await;
            }
        };
        let mut output = String::new();
        let has_ended = tokio::select! {
            () = ready => false,
            _ = stream.read_to_string(&mut output) => true,
        };
        if has_ended {
            return Err(RequestError::Gone(format!(
                "it ended, saying {:?}",
                output.trim()
            )));
        }
        Ok(stream)
    }

    async fn answers(&self) -> bool {
        let status = self.send::<IgnoredAny>(Method::GET, "/status", String::new(), TIMEOUT);
        status.await.is_ok()
    }

    /// Returns the screen as XML. If the server has died, it is started again and the read fails.
    pub async fn source(&mut self, time_limit: Duration) -> Result<String> {
        let path = format!("/session/{}/source", self.id);
        let answer = self
            .send(Method::GET, &path, String::new(), time_limit)
            .await;
        match answer {
            Ok(source) => Ok(source),
            Err(RequestError::Refused(cause)) => Err(failed(&cause)),
            Err(RequestError::Gone(cause)) => {
                debug!("the UiAutomator2 session is gone, so a new one is opened");
                self.instrumentation = None;
                *self = Self::open(&self.device).await?;
                Err(failed(&format!(
                    "the UiAutomator2 server keeps dying: {cause}"
                )))
            }
        }
    }

    /// Adds any text, in any script, to the focused field.
    pub async fn append_text(&self, text: &str) -> Result<(), String> {
        let path = format!("/session/{}/element/active", self.id);
        let field: ElementReference = self
            .send(Method::GET, &path, String::new(), TIMEOUT)
            .await
            .map_err(RequestError::cause)?;
        let body = json!({"text": text, "replace": false}).to_string();
        self.post(&format!("/element/{}/value", field.id), body)
            .await
            .map_err(RequestError::cause)
    }

    pub async fn double_tap(&self, point: Point) -> Result<(), String> {
        let actions = touch::double_tap(point).to_string();
        self.post("/actions", actions)
            .await
            .map_err(RequestError::cause)
    }

    /// Ends the session. That also stops the server, which frees the device for `uiautomator dump`.
    pub async fn close(&mut self) {
        let path = format!("/session/{}", self.id);
        self.send::<IgnoredAny>(Method::DELETE, &path, String::new(), CLOSING_TIMEOUT)
            .await
            .ok();
        if let Some(stream) = self.instrumentation.take() {
            // The stream ends when the server has exited.
            let mut stream = stream.into_inner();
            let mut rest = Vec::new();
            timeout(CLOSING_TIMEOUT, stream.read_to_end(&mut rest))
                .await
                .ok();
        }
    }

    async fn post(&self, path: &str, body: String) -> Result<(), RequestError> {
        let path = format!("/session/{}{path}", self.id);
        self.send::<IgnoredAny>(Method::POST, &path, body, TIMEOUT)
            .await?;
        Ok(())
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: String,
        time_limit: Duration,
    ) -> Result<T, RequestError> {
        let sending = async {
            match &self.appium {
                Some(url) => ask_appium(url, method, path, body).await,
                None => exchange(self.device.open("tcp:6790").await?, method, path, body).await,
            }
        };
        timeout(time_limit, sending).await?
    }
}
