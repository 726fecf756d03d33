//! The `request` step, which prepares the app with an HTTP request that bypasses the browser.

use std::io::Read;
use std::time::Duration;

use retap_store::secrets::Secrets;
use retap_store::{Error, EventKind, Failure, FailureCode, HttpRequest};
use serde_json::Value;
use tokio::task::spawn_blocking;
use ureq::http::Request;
use url::Url;

use super::Halt;
use super::attempt::Attempt;
use crate::support::http;

/// The most characters of a response body that a failure quotes.
const MAX_QUOTED_CHARS: usize = 200;
const MAX_BODY_BYTES: u64 = 64 << 10;

struct Response {
    status: u16,
    body: String,
}

impl Attempt<'_> {
    pub(super) async fn request(&mut self, request: &HttpRequest) -> Result<(), Halt> {
        let start_url = self.surface.driver.surface().target;
        let prepared = prepare(request, &start_url, &self.recorder().secrets())?;
        self.surface.latest = None;
        let timeout = self.timeout;
        let response = spawn_blocking(move || send(prepared, timeout))
            .await
            .map_err(|error| Error::internal(format!("a request step failed: {error}")))?;
        let outcome = match response {
            Ok(response) => self.judge_response(request, &response),
            Err(error) => Err(failed(format!(
                "{} {} got no answer: {error}",
                request.method, request.path
            ))),
        };
        self.surface.append(EventKind::Outcome {
            failure: outcome.clone().err(),
        })?;
        Ok(outcome?)
    }

    fn judge_response(&self, request: &HttpRequest, response: &Response) -> Result<(), Failure> {
        let expected = request.http_status;
        let actual = response.status;
        if actual == expected {
            return Ok(());
        }
        let mut message = format!(
            "{} {} answered {actual}, not {expected}",
            request.method, request.path
        );
        // The body is redacted before it is cut, so that no part of a secret is left.
        let body = self
            .recorder()
            .secrets()
            .redact_text(&response.body)
            .into_owned();
        let excerpt = excerpt_of(&body);
        if !excerpt.is_empty() {
            message += &format!(": {excerpt}");
        }
        Err(failed(message).comparing(expected.to_string(), actual.to_string()))
    }
}

/// Returns the start of a body, on one line.
fn excerpt_of(body: &str) -> String {
    let words: Vec<&str> = body.split_whitespace().collect();
    words.join(" ").chars().take(MAX_QUOTED_CHARS).collect()
}

fn failed(message: String) -> Failure {
    Failure::new(FailureCode::RequestFailed, message)
}

/// Builds the request, with secrets in place of their placeholders.
fn prepare(
    request: &HttpRequest,
    start_url: &str,
    secrets: &Secrets,
) -> Result<Request<Vec<u8>>, Failure> {
    let url = url_on_origin(&request.path, start_url, secrets)?;
    let mut builder = Request::builder()
        .method(request.method.as_str())
        .uri(url.as_str());
    for (name, value) in &request.headers {
        builder = builder.header(name, secrets.reveal(value).as_ref());
    }
    let has_content_type = request
        .headers
        .keys()
        .any(|name| name.eq_ignore_ascii_case("content-type"));
    if request.body.is_some() && !has_content_type {
        builder = builder.header("content-type", "application/json");
    }
    let body = match &request.body {
        Some(body) => json_body(body, secrets),
        None => Vec::new(),
    };
    builder
        .body(body)
        .map_err(|error| failed(format!("the request cannot be sent: {error}")))
}

/// Resolves a path against the app's start URL, and refuses one that leaves its origin.
fn url_on_origin(path: &str, start_url: &str, secrets: &Secrets) -> Result<Url, Failure> {
    let Ok(start_url) = Url::parse(start_url) else {
        return Err(failed("request steps work only on the web".into()));
    };
    match start_url.join(&secrets.reveal(path)) {
        Ok(url) if url.origin() == start_url.origin() => Ok(url),
        _ => Err(failed(format!(
            "{path} is not on the app's origin, so it was not sent"
        ))),
    }
}

/// Encodes the body as JSON. A body that is not JSON is sent as one JSON string.
fn json_body(body: &str, secrets: &Secrets) -> Vec<u8> {
    let mut json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
    reveal_secrets(&mut json, secrets);
    json.to_string().into_bytes()
}

fn reveal_secrets(json: &mut Value, secrets: &Secrets) {
    match json {
        Value::String(text) => *text = secrets.reveal(text).into_owned(),
        Value::Array(items) => {
            for item in items {
                reveal_secrets(item, secrets);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                reveal_secrets(member, secrets);
            }
        }
        _ => {}
    }
}

fn send(request: Request<Vec<u8>>, timeout: Duration) -> Result<Response, ureq::Error> {
    let agent = http::settings(&request.uri().to_string(), timeout)
        .allow_non_standard_methods(true)
        .build()
        .new_agent();
    let mut response = agent.run(request)?;
    let status = response.status().as_u16();
    let mut body = Vec::new();
    let mut reader = response.body_mut().as_reader().take(MAX_BODY_BYTES);
    // The body is only quoted, so after a read error the part that arrived is enough.
    reader.read_to_end(&mut body).ok();
    Ok(Response {
        status,
        body: String::from_utf8_lossy(&body).into_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_must_stay_on_the_origin_of_the_app() {
        let resolve = |path| url_on_origin(path, "http://app.test/shop/", &Secrets::default());
        assert_eq!(resolve("/reset").unwrap().as_str(), "http://app.test/reset");
        for path in [
            "//other.test/reset",
            "http://app.test:81/",
            "https://app.test/",
        ] {
            assert_eq!(resolve(path).unwrap_err().code, FailureCode::RequestFailed);
        }
    }

    #[test]
    fn a_secret_in_a_body_is_escaped_as_json() {
        let mut secrets = Secrets::default();
        let placeholder = secrets.protect("TOKEN", r#"one"quote"#);
        let body = format!(r#"{{"tokens":["{placeholder}"]}}"#);
        assert_eq!(json_body(&body, &secrets), br#"{"tokens":["one\"quote"]}"#);
    }
}
