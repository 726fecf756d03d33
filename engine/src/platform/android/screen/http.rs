//! One WebDriver request over a connection that is already open.

use http_body_util::{BodyExt, Limited};
use hyper::header::{CONNECTION, CONTENT_TYPE, HOST};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_util::task::AbortOnDropHandle;

use crate::platform::android::adb::Socket;

const MAX_REPLY: usize = 64 << 20;

#[derive(Debug)]
pub(super) enum Fault {
    /// No answer came, or one that says the session is gone.
    Gone(String),
    Refused(String),
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Gone(error.to_string())
    }
}

impl Fault {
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
struct Complaint {
    error: String,
    message: String,
}

pub(super) async fn exchange<T: DeserializeOwned>(
    socket: Socket,
    method: Method,
    path: &str,
    body: String,
) -> Result<T, Fault> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header(HOST, "localhost")
        .header(CONNECTION, "close");
    let response = sender
        .send_request(
            request
                .header(CONTENT_TYPE, "application/json; charset=utf-8")
                .body(body)?,
        )
        .await?;
    let succeeded = response.status().is_success();
    let body = Limited::new(response.into_body(), MAX_REPLY)
        .collect()
        .await;
    let body = body
        .map_err(|error| Fault::Gone(error.to_string()))?
        .to_bytes();
    if succeeded {
        return Ok(serde_json::from_slice::<Reply<T>>(&body)?.value);
    }
    let Complaint { error, message } = serde_json::from_slice::<Reply<Complaint>>(&body)?.value;
    Err(if error == "invalid session id" {
        Fault::Gone(message)
    } else {
        Fault::Refused(message)
    })
}
