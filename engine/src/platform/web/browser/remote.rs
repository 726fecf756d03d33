//! Reaches a browser that is already running, at its debugging URL.

use std::fmt::Display;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt, future};
use retap_store::{Error, FailureCode, Result};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_tungstenite::connect_async_with_config;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tracing::debug;
use url::Url;

use super::until_error;
use crate::platform::web::connection::{CALL_TIMEOUT, Connection};
use crate::support::http;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);

/// The address that the user gave to `--cdp`.
pub(super) struct Endpoint<'a> {
    address: &'a str,
    /// The address of a browser grid may carry a key, so only its origin is ever shown.
    pub origin: String,
}

impl<'a> Endpoint<'a> {
    pub fn parse(address: &'a str) -> Result<Self> {
        let url = Url::parse(address).map_err(|error| {
            let message = format!("--cdp is not a URL: {error}");
            Error::input(FailureCode::CdpInvalid, message)
                .hint("write it like http://127.0.0.1:9222")
        })?;
        let origin = url.origin().ascii_serialization();
        Ok(Self { address, origin })
    }

    pub async fn connect(&self) -> Result<Connection> {
        let socket_url = self.socket_url().await?;
        let unlimited = WebSocketConfig::default()
            .max_message_size(None)
            .max_frame_size(None);
        let disable_nagle = true;
        let connecting = connect_async_with_config(socket_url, Some(unlimited), disable_nagle);
        let socket = match timeout(CALL_TIMEOUT, connecting).await {
            Ok(Ok((socket, _response))) => socket,
            Ok(Err(error)) => return Err(self.unreachable("opening the WebSocket", error)),
            Err(elapsed) => return Err(self.unreachable("waiting for the WebSocket", elapsed)),
        };
        let (sink, stream) = socket.split();
        let sink =
            sink.with(|text: String| future::ok::<_, tungstenite::Error>(Message::text(text)));
        let messages = until_error(stream).map(Message::into_data);
        Ok(Connection::new(sink, messages))
    }

    /// The error for a browser that cannot be reached. `stage` says in the log how far retap got.
    pub fn unreachable(&self, stage: &'static str, cause: impl Display) -> Error {
        let origin = &self.origin;
        debug!(origin, stage, "cannot reach the browser");
        let message = format!("cannot reach a browser at {origin}: {cause}");
        Error::environment(FailureCode::BrowserUnreachable, message)
            .hint("start one with --remote-debugging-port, or check the URL given to --cdp")
    }

    /// The `ws://` URL, which an `http://` address has to be asked for.
    async fn socket_url(&self) -> Result<String> {
        let address = self.address.to_owned();
        if !address.starts_with("http") {
            return Ok(address);
        }
        let stage = "asking for the debugging URL";
        match spawn_blocking(move || fetch_socket_url(&address)).await {
            Ok(Ok(url)) => Ok(url),
            Ok(Err(error)) => Err(self.unreachable(stage, error)),
            Err(error) => Err(self.unreachable(stage, error)),
        }
    }
}

fn fetch_socket_url(address: &str) -> Result<String, ureq::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        web_socket_debugger_url: String,
    }

    let agent = http::settings(address, LOOKUP_TIMEOUT)
        .http_status_as_error(true)
        .max_redirects(10)
        .build()
        .new_agent();
    let url = format!("{}/json/version", address.trim_end_matches('/'));
    let mut response = agent.get(url).call()?;
    let version: Version = response.body_mut().read_json()?;
    Ok(version.web_socket_debugger_url)
}
