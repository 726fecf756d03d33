//! The steps that send, answer or expect an HTTP request.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bounds, TextCheck, TextPattern, is_default};

/// A request that retap sends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpRequest {
    pub method: String,
    /// Resolved against the start URL, whose origin it must keep.
    pub path: String,
    /// The status that must come back.
    pub http_status: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<String>,
    /// Fields to send as a form, in place of a JSON body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub form: Vec<(String, String)>,
    /// It carries the browser's cookies, and the browser gets the cookies of its answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: bool,
    /// JSON that the answer must contain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub json: Option<String>,
    /// Pairs of a variable and a JSON Pointer into the answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub save: Vec<(String, String)>,
}

/// What the page gets for its matching requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stub {
    /// Absent for any method.
    pub method: Option<String>,
    pub url: TextPattern,
    pub reply: StubReply,
    #[serde(default, skip_serializing_if = "is_default")]
    pub delay_ms: u64,
    /// How many requests it takes; absent, all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub times: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    tag = "kind",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum StubReply {
    Response {
        http_status: u16,
        headers: Vec<(String, String)>,
        content: StubContent,
    },
    /// The connection fails.
    Failure,
    /// The request goes to the server after the delay.
    Network,
}

/// The body of a stubbed response. A file's content is part of the step, so a replay reads no file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StubContent {
    Json(String),
    Text(String),
    Base64(String),
}

impl fmt::Display for Stub {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.method.as_deref().unwrap_or("requests to");
        let url = &self.url;
        match &self.reply {
            StubReply::Response { http_status, .. } => {
                write!(out, "answer {method} {url} with {http_status}")?
            }
            StubReply::Failure => write!(out, "fail {method} {url}")?,
            StubReply::Network => write!(out, "send {method} {url}")?,
        }
        if self.delay_ms > 0 {
            write!(out, " after {} ms", self.delay_ms)?;
        }
        Ok(())
    }
}

/// A request that the app must have sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExpectedRequest {
    /// Absent for any method.
    pub method: Option<String>,
    pub url: TextPattern,
    /// JSON that its body must contain. A form counts as an object of texts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub json: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: Option<TextCheck>,
    /// The status that it must have been answered with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http_status: Option<u16>,
    /// How many the run must have so far. If this is absent, each repeat of the assertion needs one more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<Bounds>,
}

impl fmt::Display for ExpectedRequest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.method.as_deref().unwrap_or("a request to");
        write!(out, "{method} {}", self.url)?;
        if let Some(json) = &self.json {
            write!(out, " with {json}")?;
        }
        if let Some(check) = &self.content {
            write!(out, " with a body that {check}")?;
        }
        if let Some(status) = self.http_status {
            write!(out, " and got {status}")?;
        }
        match self.count {
            Some(count) => write!(out, ", {count} times"),
            None => Ok(()),
        }
    }
}
