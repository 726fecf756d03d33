//! Sends one HTTP or WebDriver request over a connection that is already open.

use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::header::{CONNECTION, CONTENT_TYPE, HOST};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_util::task::AbortOnDropHandle;

use crate::platform::android::adb::Socket;

const MAX_REPLY_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub(super) enum RequestError {
    /// No answer came, or one that says the session is gone.
    Gone(String),
    /// The server answered with another error.
    Refused(String),
}

impl<E: std::error::Error> From<E> for RequestError {
    fn from(error: E) -> Self {
        Self::Gone(error.to_string())
    }
}

impl RequestError {
    pub fn cause(self) -> String {
        let (Self::Gone(cause) | Self::Refused(cause)) = self;
        cause
    }
}

#[derive(Deserialize)]
struct Reply<T> {
    value: T,
}

#[derive(Deserialize)]
struct ErrorReply {
    error: String,
    message: String,
}

pub(super) struct Response {
    pub is_success: bool,
    pub body: Bytes,
}

pub(super) async fn send(
    socket: Socket,
    method: Method,
    path: &str,
    body: String,
) -> Result<Response, RequestError> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header(HOST, "localhost")
        .header(CONNECTION, "close")
        .header(CONTENT_TYPE, "application/json; charset=utf-8")
        .body(body)?;
    let response = sender.send_request(request).await?;
    let is_success = response.status().is_success();
    let body = Limited::new(response.into_body(), MAX_REPLY_BYTES)
        .collect()
        .await
        .map_err(|error| RequestError::Gone(error.to_string()))?
        .to_bytes();
    Ok(Response { is_success, body })
}

/// Sends a WebDriver request, and returns the `value` of its reply.
pub(super) async fn exchange<T: DeserializeOwned>(
    socket: Socket,
    method: Method,
    path: &str,
    body: String,
) -> Result<T, RequestError> {
    let Response { is_success, body } = send(socket, method, path, body).await?;
    if is_success {
        let reply: Reply<T> = serde_json::from_slice(&body)?;
        return Ok(reply.value);
    }
    let reply: Reply<ErrorReply> = serde_json::from_slice(&body)?;
    if reply.value.error == "invalid session id" {
        Err(RequestError::Gone(reply.value.message))
    } else {
        Err(RequestError::Refused(reply.value.message))
    }
}
