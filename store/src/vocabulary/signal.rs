//! What an app says and does by itself.

use serde::{Deserialize, Serialize};

use super::{DialogAnswer, is_default};
use crate::Hash;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Signal {
    /// `level` is `debug`, `log`, `info`, `warning` or `error`.
    Console {
        level: String,
        text: String,
        url: String,
    },
    /// An uncaught exception or an unhandled rejection.
    Exception {
        message: String,
        stack: String,
        url: String,
    },
    Request(Request),
    Response(Response),
    /// `cancelled` means that the page gave the request up or left, or that retap held it back.
    RequestFailed {
        request: u64,
        error: String,
        cancelled: bool,
    },
    /// Something that happened on the WebSocket or event stream which `request` opened.
    Message(Message),
    Dialog {
        message: String,
        dialog: DialogAnswer,
    },
    Download {
        url: String,
        name: String,
    },
    FileChooser,
    TabOpened {
        url: String,
    },
    TabClosed,
    /// A navigation that would have left the origin to which the run is confined.
    NavigationBlocked {
        url: String,
    },
    /// The tab or the app died or stopped answering.
    Crash {
        message: String,
        detail: String,
    },
    Log(super::LogLine),
    /// Signals of some sort came faster than the stated limit, and the rest were not kept.
    Dropped {
        what: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header(pub String, pub String);

/// The first value of a header, whatever the case of its name.
pub fn header<'a>(headers: &'a [Header], name: &str) -> Option<&'a str> {
    headers
        .iter()
        .find(|header| header.0.eq_ignore_ascii_case(name))
        .map(|header| header.1.as_str())
}

/// Each hop of a redirect is a request of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Numbers the surface's requests; responses, failures and messages refer to it.
    pub request: u64,
    pub method: String,
    pub url: String,
    /// What it loads: `document`, `script`, `stylesheet`, `image`, `font`, `fetch`, `xhr`, `websocket`, `eventsource`...
    pub resource: String,
    /// It loads a tab's own document rather than a frame's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub top_level: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<Header>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Hash>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub request: u64,
    #[serde(rename = "httpStatus")]
    pub status: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<Header>,
    /// After content decoding. Absent if it was empty, streamed or not kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Hash>,
    /// The browser gave the body as text, which is stored as UTF-8 whatever its charset was.
    #[serde(default, skip_serializing_if = "is_default")]
    pub utf8: bool,
    /// Why a body that existed was not kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body_omitted: Option<String>,
    /// A service worker answered, so this came from the page's own code and not from outside.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_worker: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub request: u64,
    pub direction: MessageDirection,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Hash>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub binary: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageDirection {
    Sent,
    Received,
    Closed,
}
