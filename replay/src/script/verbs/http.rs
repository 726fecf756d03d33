//! The parameters of the steps that send, answer or expect a request.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use retap_store::{
    Action, ExpectedRequest, HttpRequest, MARKER_START, Stub, StubContent, StubReply, TextCheck,
    TextPattern,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::Error as _;
use serde_json::Value;

use super::data::variable_name;
use crate::script::document::Problem;
use crate::script::pattern::{Pattern, bounds, non_empty_pattern, pattern, with_text_check};
use crate::script::selector::non_empty;

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct SentRequest {
    path: String,
    /// `POST` if absent.
    method: Option<String>,
    /// The status that must come back; 200 if absent.
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// Sent as JSON.
    body: Option<Value>,
    /// Sent as a form.
    #[serde(default)]
    form: BTreeMap<String, String>,
    /// Send the browser's cookies, and give it those of the answer.
    #[serde(default)]
    session: bool,
    /// JSON that the answer must contain.
    expect: Option<Value>,
    /// For each variable, a JSON Pointer into the answer, such as `/user/id`.
    #[serde(default)]
    save: BTreeMap<String, String>,
}

impl SentRequest {
    pub fn into_action(self) -> Result<Action, Problem> {
        if self.body.is_some() && !self.form.is_empty() {
            return Err(Problem::custom("a request has either a `body` or a `form`"));
        }
        let mut save = Vec::new();
        for (name, pointer) in self.save {
            if !pointer.is_empty() && !pointer.starts_with('/') {
                let problem = Problem::custom(format!("{pointer:?} is not a JSON Pointer"));
                return Err(problem.hint("write it like `/items/0/id`"));
            }
            save.push((variable_name(name)?, pointer));
        }
        Ok(Action::Request(HttpRequest {
            method: http_method(self.method.as_deref().unwrap_or("POST"))?,
            path: non_empty("path", self.path)?,
            http_status: self.status.unwrap_or(200),
            headers: self.headers,
            body: self.body.map(|body| body.to_string()),
            form: self.form.into_iter().collect(),
            session: self.session,
            json: self.expect.map(|json| json.to_string()),
            save,
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub struct StubbedRequest {
    /// A path or a URL, in which `*` is a part of a segment and `**` any number of segments.
    #[serde(alias = "path")]
    url: Pattern,
    /// Any method if absent.
    method: Option<String>,
    /// 200 if absent.
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    json: Option<Value>,
    /// The answer as text.
    body: Option<String>,
    /// The answer's bytes in Base64.
    base64: Option<String>,
    /// A file with the answer. Its path starts at the script's folder, or else at the project.
    pub file: Option<String>,
    /// With no answer beside it, this delays the server's own.
    #[serde(default)]
    delay_ms: u64,
    /// Fail the connection.
    #[serde(default)]
    fail: bool,
    /// How many requests it takes; all if absent.
    times: Option<u32>,
}

impl StubbedRequest {
    /// Makes a file's content the answer.
    pub fn use_file(&mut self, path: &Path, bytes: Vec<u8>) -> Result<(), Problem> {
        if self.body.is_some() || self.base64.is_some() {
            return Err(several_answers());
        }
        let has_type = self
            .headers
            .keys()
            .any(|name| name.eq_ignore_ascii_case("content-type"));
        if !has_type && let Some(content_type) = mime_guess::from_path(path).first_raw() {
            self.headers
                .insert("content-type".into(), content_type.into());
        }
        // Secrets can be redacted only from text.
        match String::from_utf8(bytes) {
            Ok(text) => self.body = Some(text),
            Err(error) => self.base64 = Some(STANDARD.encode(error.as_bytes())),
        }
        Ok(())
    }

    pub fn into_action(self) -> Result<Action, Problem> {
        if self.times == Some(0) {
            return Err(Problem::custom("`times` must be at least 1"));
        }
        if self
            .status
            .is_some_and(|status| !(200..600).contains(&status))
        {
            return Err(Problem::custom("`status` must be from 200 to 599"));
        }
        if self
            .base64
            .as_ref()
            .is_some_and(|text| STANDARD.decode(text).is_err())
        {
            return Err(Problem::custom("`base64` is not Base64"));
        }
        let mut contents = Vec::new();
        contents.extend(self.json.map(|json| StubContent::Json(json.to_string())));
        contents.extend(self.body.map(StubContent::Text));
        contents.extend(self.base64.map(StubContent::Base64));
        let has_answer = !contents.is_empty()
            || self.status.is_some()
            || !self.headers.is_empty()
            || self.file.is_some();
        if contents.len() > 1 || (self.fail && has_answer) {
            return Err(several_answers());
        }
        let reply = if self.fail {
            StubReply::Failure
        } else if has_answer {
            StubReply::Response {
                http_status: self.status.unwrap_or(200),
                headers: self.headers.into_iter().collect(),
                content: contents.pop().unwrap_or(StubContent::Text(String::new())),
            }
        } else if self.delay_ms > 0 {
            StubReply::Network
        } else {
            let problem = Problem::custom("the stub does nothing");
            return Err(
                problem.hint("give it `json`, `body`, `file`, `status`, `fail` or `delayMs`")
            );
        };
        Ok(Action::Stub(Box::new(Stub {
            method: self.method.as_deref().map(http_method).transpose()?,
            url: url_pattern(self.url)?,
            reply,
            delay_ms: self.delay_ms,
            times: self.times,
        })))
    }
}

fn several_answers() -> Problem {
    Problem::custom("the stub has more than one answer")
        .hint("give one of `json`, `body`, `file` and `fail`")
}

with_text_check!(AwaitedRequest {
    /// A path or a URL, in which `*` is a part of a segment and `**` any number of segments.
    #[serde(alias = "path")]
    url: Pattern,
    /// Any method if absent.
    method: Option<String>,
    /// JSON that its body must contain, or the fields of its form.
    json: Option<Value>,
    /// The status that it must have been answered with.
    status: Option<u16>,
    /// Exactly how many such requests the run has had.
    count: Option<usize>,
    min: Option<usize>,
    max: Option<usize>,
});

impl AwaitedRequest {
    pub fn into_action(mut self) -> Result<Action, Problem> {
        Ok(Action::AssertRequest(Box::new(ExpectedRequest {
            content: self.take_check()?,
            method: self.method.as_deref().map(http_method).transpose()?,
            url: url_pattern(self.url)?,
            json: self.json.map(|json| json.to_string()),
            http_status: self.status,
            count: bounds(self.count, self.min, self.max)?,
        })))
    }
}

/// Refuses a pattern that no URL can match, such as a path without its first slash.
pub fn url_pattern(written: Pattern) -> Result<TextPattern, Problem> {
    let pattern = non_empty_pattern("url", written)?;
    if let TextPattern::Text(url) = &pattern
        && !url.starts_with(['/', MARKER_START])
        && !url.starts_with("**")
        && !url.contains("://")
    {
        let problem = Problem::custom(format!("{url:?} is neither a path nor a URL"));
        return Err(problem.hint("begin it with `/`, `**` or `https://`"));
    }
    Ok(pattern)
}

/// Returns the method in upper case.
fn http_method(written: &str) -> Result<String, Problem> {
    let method = written.to_ascii_uppercase();
    if method.is_empty() || !method.bytes().all(|byte| byte.is_ascii_uppercase()) {
        let problem = Problem::custom(format!("{method:?} is not an HTTP method"));
        return Err(problem.hint("write it like POST"));
    }
    Ok(method)
}
