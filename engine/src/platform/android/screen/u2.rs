//! The default reader: `u2.jar`, the server of openatx's uiautomator2.
//!
//! It is a file that `app_process` runs as the shell user, so nothing is installed. It answers JSON-RPC on a
//! loopback port of the device, without waiting for a quiet screen, and ends when its stream is closed.

use std::fmt::Write;
use std::time::Duration;

use hyper::Method;
use regex::regex;
use retap_store::Point;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::io::{self, AsyncReadExt};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use super::http::{self, RequestError};
use super::u2_jar;
use crate::platform::android::Host;
use crate::platform::android::adb::{Device, Socket};

const PORT: u16 = 9008;
/// The server's default of 50 cuts React Native apps short.
const MAX_DEPTH: u32 = 200;
const TIMEOUT: Duration = Duration::from_secs(30);
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The system takes a moment to notice that the previous automation client has gone.
const START_ATTEMPTS: usize = 3;
const RESTART_PAUSE: Duration = Duration::from_millis(500);
/// The bits that say which keys of a selector count: `className` and `focused`.
const CLASS_AND_FOCUS_MASK: u32 = 0x10 | 0x02_0000;
const ACTION_DOWN: u8 = 0;
const ACTION_UP: u8 = 1;
const DOUBLE_TAP_GAP: Duration = Duration::from_millis(50);
/// Errors after which the server is of no more use.
const FATAL_ERRORS: [&str; 3] = [
    "UiAutomation not connected",
    "DeadObjectException",
    "DeadSystem",
];

pub(crate) struct U2 {
    device: Device,
    /// Holds the server's stream open and drains it. It is `None` if another program started the server.
    process: Option<AbortOnDropHandle<()>>,
}

#[derive(Deserialize)]
struct Reply<T> {
    result: Option<T>,
    error: Option<ErrorReply>,
}

#[derive(Deserialize)]
struct ErrorReply {
    message: String,
    #[serde(default)]
    data: Value,
}

impl U2 {
    /// Starts the server, and checks that it reads. The error says why it cannot be used.
    pub async fn open(host: &Host) -> Result<Self, String> {
        let mut server = Self {
            device: host.device.clone(),
            process: None,
        };
        if server.answers().await {
            debug!("another program's u2.jar is running, so it is used and left running");
        } else {
            u2_jar::provide(&host.context, &host.device).await?;
            server.start().await?;
        }
        match server.layout(true, TIMEOUT).await {
            Ok(_) => Ok(server),
            Err(error) => {
                server.close().await;
                Err(format!("u2.jar cannot read the screen: {}", error.cause()))
            }
        }
    }

    pub async fn start(&mut self) -> Result<(), String> {
        self.close().await;
        let mut attempts = 1;
        let mut stream = loop {
            let started = timeout(TIMEOUT, self.launch()).await;
            match started.unwrap_or(Err("it did not answer".into())) {
                Ok(stream) => break stream,
                Err(cause) if attempts < START_ATTEMPTS && cause.contains("already registered") => {
                    attempts += 1;
                    sleep(RESTART_PAUSE).await;
                }
                Err(cause) => return Err(format!("u2.jar did not start: {cause}")),
            }
        };
        // The server prints as it works, and would block on a full stream.
        let draining = tokio::spawn(async move {
            io::copy(&mut stream, &mut io::sink()).await.ok();
        });
        self.process = Some(AbortOnDropHandle::new(draining));
        Ok(())
    }

    /// Runs the server, and returns its stream once it answers.
    async fn launch(&self) -> Result<Socket, String> {
        let command = format!(
            "CLASSPATH={} app_process / com.wetest.uia2.Main -p {PORT}",
            u2_jar::DEVICE_PATH
        );
        let mut stream = self
            .device
            .stream(&command)
            .await
            .map_err(|error| error.message)?;
        let ready = async {
            while !self.answers().await {
                sleep(POLL_INTERVAL).await;
            }
        };
        let mut output = Vec::new();
        let has_ended = tokio::select! {
            () = ready => false,
            _ = stream.read_to_end(&mut output) => true,
        };
        if !has_ended {
            return Ok(stream);
        }
        let output = String::from_utf8_lossy(&output);
        let exception = output.lines().find(|line| line.contains("Exception"));
        let last_words = exception.or(output.lines().last()).unwrap_or("nothing");
        Err(format!("it ended, saying {:?}", last_words.trim()))
    }

    async fn answers(&self) -> bool {
        let answer = self
            .send(Method::GET, "/ping", String::new(), STOP_TIMEOUT)
            .await;
        answer.is_ok_and(|response| response.body == "pong")
    }

    /// Returns the XML of the active window, or of all windows.
    pub(super) async fn layout(
        &self,
        only_active: bool,
        time_limit: Duration,
    ) -> Result<String, RequestError> {
        let is_compressed = false;
        let parameters = json!([is_compressed, MAX_DEPTH, only_active]);
        let xml: Option<String> = self
            .call("dumpWindowHierarchy", parameters, time_limit)
            .await?;
        Ok(close_broken_texts(&xml.unwrap_or_default()))
    }

    /// Returns the text of a toast that has shown since the last call. No layout has one.
    pub async fn take_toast(&self) -> Option<String> {
        let text = self.call("getLastToast", json!([]), TIMEOUT).await.ok()??;
        self.perform("clearLastToast", json!([])).await.ok()?;
        Some(text)
    }

    /// Replaces the content of the focused field, which has that class, with any text.
    pub async fn set_text(&self, class: &str, text: &str) -> Result<(), String> {
        let selector = json!({
            "mask": CLASS_AND_FOCUS_MASK,
            "className": class,
            "focused": true,
            "childOrSibling": [],
            "childOrSiblingSelector": [],
        });
        self.perform("setText", json!([selector, text])).await
    }

    pub async fn double_tap(&self, point: Point) -> Result<(), String> {
        let inject =
            |action: u8| self.perform("injectInputEvent", json!([action, point.x, point.y, 0]));
        inject(ACTION_DOWN).await?;
        inject(ACTION_UP).await?;
        sleep(DOUBLE_TAP_GAP).await;
        inject(ACTION_DOWN).await?;
        inject(ACTION_UP).await
    }

    /// Stops the server if retap started it, which frees the device for the next automation client.
    pub async fn close(&mut self) {
        if self.process.take().is_none() {
            return;
        }
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.answers().await {
            if Instant::now() >= deadline {
                debug!("u2.jar outlived its stream, so it is told to stop");
                self.send(Method::GET, "/stop", String::new(), STOP_TIMEOUT)
                    .await
                    .ok();
                return;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn perform(&self, method: &str, parameters: Value) -> Result<(), String> {
        let answer = self.call::<IgnoredAny>(method, parameters, TIMEOUT).await;
        answer.map(drop).map_err(RequestError::cause)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        parameters: Value,
        time_limit: Duration,
    ) -> Result<Option<T>, RequestError> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters});
        let body = as_ascii(&request.to_string());
        let response = self
            .send(Method::POST, "/jsonrpc/0", body, time_limit)
            .await?;
        let reply: Reply<T> = serde_json::from_str(&String::from_utf8_lossy(&response.body))?;
        let Some(error) = reply.error else {
            return Ok(reply.result);
        };
        let stack = error.data.as_str().unwrap_or_default();
        let is_fatal = |name: &&str| error.message.contains(name) || stack.contains(name);
        if FATAL_ERRORS.iter().any(is_fatal) {
            return Err(RequestError::Gone(error.message));
        }
        Err(RequestError::Refused(error.message))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: String,
        time_limit: Duration,
    ) -> Result<http::Response, RequestError> {
        let sending = async {
            let socket = self.device.open(&format!("tcp:{PORT}")).await?;
            http::send(socket, method, path, body).await
        };
        timeout(time_limit, sending).await?
    }
}

/// Escapes all other characters of a JSON text, as the server's own client does.
fn as_ascii(json: &str) -> String {
    let mut escaped = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
            _ => {
                write!(escaped, "\\u{unit:04x}").ok();
            }
        }
    }
    escaped
}

/// At half an emoji, as an app leaves when it cuts a text short, the server breaks off the attribute and goes on with
/// the node's flags. This adds the missing quote.
fn close_broken_texts(xml: &str) -> String {
    let in_double_quotes =
        regex!(r#"( (?:text|content-desc)="[^"]*)( checkable="(?:true|false)")"#);
    let in_single_quotes =
        regex!(r#"( (?:text|content-desc)='[^']*?)( checkable="(?:true|false)")"#);
    let xml = in_double_quotes.replace_all(xml, "$1\"$2");
    in_single_quotes.replace_all(&xml, "$1'$2").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::android::screen::hierarchy;

    #[test]
    fn a_text_that_breaks_off_does_not_spoil_the_layout() {
        let xml = r#"<hierarchy><node text="Cut  checkable="false" clickable="true" />
            <node text='"Cut" checkable="false" /><node text="" content-desc=" checkable="true" />
            <node text='"Whole" &#128247;' content-desc="" checkable="false" /></hierarchy>"#;
        let nodes = hierarchy::parse(close_broken_texts(xml).as_bytes())
            .unwrap()
            .nodes;
        let texts: Vec<&str> = nodes.iter().map(|node| &*node.text).collect();
        assert_eq!(texts, ["Cut ", "\"Cut\"", "", "\"Whole\" 📷"]);
        assert!(nodes[0].clickable && nodes[2].checkable);
    }
}
