//! A session of Appium's UiAutomator2 server: on the device itself if it is installed, else through Appium.

use std::time::Duration;

use hyper::Method;
use retap_store::Result;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use url::Url;

use super::http::{Fault, exchange};
use crate::platform::android::adb::{Device, Socket};

pub const PACKAGES: [&str; 2] = [
    "io.appium.uiautomator2.server",
    "io.appium.uiautomator2.server.test",
];
/// retap decides for itself when the screen is at rest.
pub(super) const SETTINGS: &str =
    r#"{"settings":{"waitForIdleTimeout":0,"waitForSelectorTimeout":0,"snapshotMaxDepth":200}}"#;
const INSTRUMENT: &str = "am instrument -w -e disableAnalytics true io.appium.uiautomator2.server.test/androidx.test.runner.AndroidJUnitRunner";
const PATIENCE: Duration = Duration::from_secs(30);
/// Appium sets the device up before it answers.
const SESSION_PATIENCE: Duration = Duration::from_secs(180);
const CLOSING_PATIENCE: Duration = Duration::from_secs(5);
const STARTUP_POLL: Duration = Duration::from_millis(50);

pub(crate) struct Session {
    device: Device,
    appium: Option<Url>,
    id: String,
    /// The server on the device runs for as long as this stream is open.
    instrumentation: Option<tokio::sync::Mutex<Socket>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Created {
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

/// `RETAP_APPIUM_URL`, which may be empty to rule Appium out.
fn appium_url() -> Option<Url> {
    Url::parse(&std::env::var("RETAP_APPIUM_URL").unwrap_or("http://127.0.0.1:4723".into())).ok()
}

pub async fn appium_answers() -> bool {
    let Some(url) = appium_url() else {
        return false;
    };
    let asking = ask_appium::<IgnoredAny>(&url, Method::GET, "/status", String::new());
    timeout(CLOSING_PATIENCE, asking)
        .await
        .is_ok_and(|answer| answer.is_ok())
}

async fn ask_appium<T: DeserializeOwned>(
    url: &Url,
    method: Method,
    path: &str,
    body: String,
) -> Result<T, Fault> {
    let socket = TcpStream::connect(&*url.socket_addrs(|| None)?).await?;
    exchange(
        Box::new(socket),
        method,
        &format!("{}{path}", url.path().trim_end_matches('/')),
        body,
    )
    .await
}

impl Session {
    pub async fn open(device: &Device) -> Result<Self> {
        let missing = "the UiAutomator2 server is not installed on it";
        let refuse = |cause: &str| {
            super::unavailable(device, cause)
                .hint("run `retap doctor android --install`, or start an Appium server")
        };
        let appium = match is_installed(device).await? {
            true => None,
            false => Some(appium_url().ok_or_else(|| refuse(missing))?),
        };
        let mut session = Self {
            device: device.clone(),
            appium,
            id: String::new(),
            instrumentation: None,
        };
        match (session.begin().await, &session.appium) {
            (Ok(()), _) => Ok(session),
            (Err(fault), Some(url)) => Err(refuse(&format!(
                "{missing}, and Appium at {url} failed: {}",
                fault.cause()
            ))),
            (Err(fault), None) => Err(refuse(&format!(
                "the UiAutomator2 server did not start: {}",
                fault.cause()
            ))),
        }
    }

    async fn begin(&mut self) -> Result<(), Fault> {
        if self.appium.is_none() {
            self.instrumentation = Some(timeout(PATIENCE, self.instrument()).await??.into());
        }
        let capabilities = json!({"capabilities": {"firstMatch": [{}], "alwaysMatch": {
            "platformName": "Android",
            "appium:automationName": "UiAutomator2",
            "appium:udid": self.device.serial,
            "appium:noReset": true,
            "appium:autoLaunch": false,
            "appium:newCommandTimeout": 0,
        }}});
        let created: Created = self
            .send(
                Method::POST,
                "/session",
                capabilities.to_string(),
                SESSION_PATIENCE,
            )
            .await?;
        self.id = created.session_id;
        self.post("/appium/settings", SETTINGS.into()).await
    }

    /// Starts the server and returns once it answers, which nothing announces.
    async fn instrument(&self) -> Result<Socket, Fault> {
        // One that an earlier process left running would answer just before this start killed it.
        self.device
            .shell(&format!("am force-stop {}", PACKAGES[0]))
            .await?;
        let mut stream = self.device.stream(INSTRUMENT).await?;
        let ready = async {
            while self
                .send::<IgnoredAny>(Method::GET, "/status", String::new(), PATIENCE)
                .await
                .is_err()
            {
                sleep(STARTUP_POLL).await;
            }
        };
        let mut said = String::new();
        tokio::select! {
            () = ready => {}
            _ = stream.read_to_string(&mut said) => return Err(Fault::Gone(format!("it ended, saying {:?}", said.trim()))),
        }
        Ok(stream)
    }

    /// A server that has died is started again, and the read counts as failed.
    pub async fn source(&mut self, patience: Duration) -> Result<String> {
        match self
            .send(
                Method::GET,
                &format!("/session/{}/source", self.id),
                String::new(),
                patience,
            )
            .await
        {
            Ok(source) => Ok(source),
            Err(Fault::Refused(cause)) => Err(super::failed(&cause)),
            Err(Fault::Gone(cause)) => {
                self.instrumentation = None;
                *self = Self::open(&self.device).await?;
                Err(super::failed(&format!(
                    "the UiAutomator2 server keeps dying: {cause}"
                )))
            }
        }
    }

    /// Adds any text, in any script, to the focused field.
    pub async fn append_text(&self, text: &str) -> Result<(), String> {
        let path = format!("/session/{}/element/active", self.id);
        let field: ElementReference = self
            .send(Method::GET, &path, String::new(), PATIENCE)
            .await
            .map_err(Fault::cause)?;
        let body = json!({"text": text, "replace": false}).to_string();
        self.post(&format!("/element/{}/value", field.id), body)
            .await
            .map_err(Fault::cause)
    }

    /// Ending the session also stops the server on the device, which frees it for `uiautomator dump`.
    pub async fn close(&mut self) {
        let path = format!("/session/{}", self.id);
        self.send::<IgnoredAny>(Method::DELETE, &path, String::new(), CLOSING_PATIENCE)
            .await
            .ok();
        if let Some(stream) = self.instrumentation.take() {
            timeout(
                CLOSING_PATIENCE,
                stream.into_inner().read_to_end(&mut Vec::new()),
            )
            .await
            .ok();
        }
    }

    async fn post(&self, path: &str, body: String) -> Result<(), Fault> {
        self.send::<IgnoredAny>(
            Method::POST,
            &format!("/session/{}{path}", self.id),
            body,
            PATIENCE,
        )
        .await
        .map(drop)
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: String,
        patience: Duration,
    ) -> Result<T, Fault> {
        let sending = async {
            match &self.appium {
                Some(url) => ask_appium(url, method, path, body).await,
                None => exchange(self.device.open("tcp:6790").await?, method, path, body).await,
            }
        };
        timeout(patience, sending).await?
    }
}
