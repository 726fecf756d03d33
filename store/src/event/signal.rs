//! Signals: the events that an app or its platform emits, such as requests and console lines.

use serde::{Deserialize, Serialize};

use super::{
    AnimationPosition, DialogAnswer, HeldBack, LogLine, MappedStack, TimerFired, Timing, is_default,
};
use crate::support::Hash;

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
    /// It follows the first exception with that stack, if a source map covers it.
    MappedStack(Box<MappedStack>),
    Request(Request),
    Response(Response),
    /// `cancelled` means that the page aborted the request or navigated away, or that retap blocked
    /// it.
    RequestFailed {
        request: u64,
        error: String,
        cancelled: bool,
        /// A `stub` step made it fail.
        #[serde(default, skip_serializing_if = "is_default")]
        stubbed: bool,
    },
    /// Something that happened on the WebSocket or event stream which `request` opened.
    Message(Message),
    Dialog {
        message: String,
        dialog: DialogAnswer,
    },
    /// A message, such as a toast or a snackbar, that had gone again when the screen was idle.
    Transient {
        text: String,
    },
    /// A download began.
    Download {
        url: String,
        name: String,
    },
    /// It is not logged in an exploration or an offline replay, where every download is denied.
    DownloadEnded(DownloadedFile),
    /// The browser got the cookies of a response to a request that retap sent.
    CookiesStored {
        url: String,
        headers: Vec<Header>,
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
    /// A write that an exploration's guard kept from the server.
    HeldBack(HeldBack),
    /// A file that the input under way gives to the app.
    Upload(Upload),
    /// A field formatted or split this secret. `shape` has `9` for each digit, `a` for each letter and `-` for the rest.
    SecretShape {
        name: String,
        shape: String,
    },
    Timer(TimerFired),
    /// A key press reached the page. The key is not recorded, as it may be part of a secret.
    Keystroke,
    /// The page was held still for a screenshot, with its long animations at these positions.
    Frozen {
        #[serde(default, skip_serializing_if = "is_default")]
        animations: Vec<AnimationPosition>,
    },
    /// A fork's fault hit its request or a repeat of it, after this much of the fork's wait had passed.
    FaultStruck {
        skipped_ms: u64,
    },
    /// A fork fired the page's timers for a while. Afterwards the page had this many spinners and progress bars.
    TimePassed {
        /// No timer was left that was due in that time.
        is_complete: bool,
        progress_indicators: usize,
    },
    /// The browser refused a command whose reply retap was not waiting for.
    CommandFailed {
        command: String,
        error: String,
    },
    /// The tab or the app died or stopped answering.
    Crash {
        message: String,
        detail: String,
    },
    Log(LogLine),
    /// Signals of some sort came faster than the stated limit, and the rest were not kept.
    Dropped {
        what: String,
    },
}

impl Signal {
    /// Whether the signal only serves a replay or retap itself, and says nothing about what the app
    /// did for its user.
    pub fn is_bookkeeping(&self) -> bool {
        matches!(
            self,
            Self::Timer(_)
                | Self::Keystroke
                | Self::MappedStack(_)
                | Self::CookiesStored { .. }
                | Self::Frozen { .. }
                | Self::FaultStruck { .. }
                | Self::TimePassed { .. }
                | Self::SecretShape { .. }
                | Self::CommandFailed { .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Upload {
    /// Without its folder.
    pub name: String,
    /// Absent if the file was empty or was not kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Hash>,
    /// Why the content was not kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body_omitted: Option<String>,
    /// When the file was last changed, in milliseconds since 1970. A page can read this.
    pub modified_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DownloadedFile {
    pub name: String,
    /// Absent if the file was empty or was not kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Hash>,
    /// Why the content was not kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body_omitted: Option<String>,
    /// The download broke off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: bool,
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

/// An HTTP request. Each hop of a redirect is a request of its own.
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
    /// The body after content decoding. Absent if it was empty or not kept.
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
    #[serde(default)]
    pub served_by: ResponseSource,
    /// Absent for a redirect or a socket's handshake, and in runs of format 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timing: Option<Timing>,
}

impl Response {
    /// Why the body is not in the log, if the page read any of it.
    pub fn missing_body(&self) -> Option<&str> {
        let timing = self.timing.as_ref()?;
        if timing.end.is_none() && timing.pieces.is_empty() {
            return None;
        }
        self.body_omitted.as_deref()
    }
}

/// Where a response came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResponseSource {
    #[default]
    Network,
    /// The browser's own cache.
    Cache,
    /// One of the app's service workers.
    Worker,
    /// The run that an offline replay plays back.
    Log,
    /// The new build that an offline replay was given.
    Frontend,
    /// A `stub` step. An offline replay says so too, since such an answer is no fault of the app.
    Stub,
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
