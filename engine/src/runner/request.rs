//! The `request` step, which prepares the app with an HTTP request that bypasses the browser.

use std::io::Read;
use std::time::Duration;

use crate::screen::patterns;
use retap_store::secrets::Secrets;
use retap_store::{Error, EventKind, Failure, FailureCode, Header, HttpRequest};
use serde_json::Value;
use tokio::task::spawn_blocking;
use ureq::http::Request;
use url::{Url, form_urlencoded};

use super::Halt;
use super::attempt::Attempt;
use crate::support::http::RequestSettings;

/// The most characters of a response body that a failure quotes.
const MAX_QUOTED_CHARS: usize = 200;
const MAX_BODY_BYTES: u64 = 16 << 20;

struct Response {
    status: u16,
    body: String,
    set_cookie_headers: Vec<String>,
}

impl Attempt<'_> {
    pub(super) async fn request(&mut self, request: &HttpRequest) -> Result<(), Halt> {
        let start_url = self.surface.driver.surface().target;
        let url = url_on_origin(&request.path, &start_url, &self.recorder().secrets())?;
        let mut settings = self.surface.driver.request_settings(&url);
        if request.session {
            let cookies = self.surface.driver.session_headers(&url).await?;
            settings.headers.extend(cookies);
        }
        let prepared = prepare(request, &url, &settings.headers, &self.recorder().secrets())?;
        self.learn_credentials(&prepared);
        self.surface.latest = None;
        let timeout = self.timeout;
        let response = spawn_blocking(move || send(prepared, &settings, timeout))
            .await
            .map_err(|error| Error::internal(format!("a request step failed: {error}")))?;
        if request.session
            && let Ok(response) = &response
        {
            self.keep_cookies(&url, response).await?;
        }
        let outcome = match &response {
            Ok(response) => self.judge_response(request, response),
            Err(error) => Err(failed(format!(
                "{} {} got no answer: {error}",
                request.method, request.path
            ))),
        };
        self.surface.append(EventKind::Outcome {
            failure: outcome.clone().err(),
        })?;
        outcome?;
        match response {
            Ok(response) => self.save_fields(request, &response),
            Err(_) => Ok(()),
        }
    }

    /// Makes a secret of whatever the request sends as a credential, whatever variable it came from.
    fn learn_credentials(&self, request: &Request<Vec<u8>>) {
        let mut headers = Vec::new();
        for (name, value) in request.headers() {
            headers.push(Header(
                name.to_string(),
                String::from_utf8_lossy(value.as_bytes()).into_owned(),
            ));
        }
        self.recorder().secrets().scrub_sent_headers(&mut headers);
    }

    async fn keep_cookies(&mut self, url: &Url, response: &Response) -> Result<(), Halt> {
        let cookies = &response.set_cookie_headers;
        let as_header = |cookie: &String| Header("set-cookie".into(), cookie.clone());
        let mut headers: Vec<Header> = cookies.iter().map(as_header).collect();
        self.recorder().secrets().scrub_headers(&mut headers);
        Ok(self.surface.driver.store_cookies(url, cookies).await?)
    }

    fn save_fields(&mut self, request: &HttpRequest, response: &Response) -> Result<(), Halt> {
        let answer: Option<Value> = serde_json::from_str(&response.body).ok();
        for (name, pointer) in &request.save {
            let value = match answer.as_ref().and_then(|answer| answer.pointer(pointer)) {
                Some(field) => patterns::json_as_text(field),
                None if pointer.is_empty() => response.body.clone(),
                None => {
                    let message = format!(
                        "the answer has no {pointer} for ${name}: {}",
                        self.excerpt_of(response)
                    );
                    return Err(failed(message).into());
                }
            };
            // The field's own name may show that it is a secret, even if the variable's does not.
            let field_name = pointer.rsplit('/').next().unwrap_or_default();
            if Secrets::is_secret_name(field_name) {
                self.recorder().secrets().protect(name, &value);
            }
            self.set_variable(name, &value)?;
        }
        Ok(())
    }

    /// The body is redacted before it is cut, so that no part of a secret is left.
    fn excerpt_of(&self, response: &Response) -> String {
        let mut secrets = self.recorder().secrets();
        let body = secrets.scrub_body("application/json", response.body.as_bytes(), false);
        excerpt_of(&secrets.redact_text(&String::from_utf8_lossy(&body)))
    }

    fn judge_json(&self, request: &HttpRequest, response: &Response) -> Result<(), Failure> {
        let Some(json) = &request.json else {
            return Ok(());
        };
        let mut expected = serde_json::from_str(json).unwrap_or_default();
        reveal_secrets(&mut expected, &self.recorder().secrets());
        if serde_json::from_str(&response.body)
            .is_ok_and(|actual| patterns::contains_json(&actual, &expected))
        {
            return Ok(());
        }
        let message = format!(
            "the answer to {} {} does not contain {json}",
            request.method, request.path
        );
        Err(failed(message).comparing(json, self.excerpt_of(response)))
    }

    fn judge_response(&self, request: &HttpRequest, response: &Response) -> Result<(), Failure> {
        let expected = request.http_status;
        let actual = response.status;
        if actual == expected {
            return self.judge_json(request, response);
        }
        let mut message = format!(
            "{} {} answered {actual}, not {expected}",
            request.method, request.path
        );
        let excerpt = self.excerpt_of(response);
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
    url: &Url,
    browser_headers: &[Header],
    secrets: &Secrets,
) -> Result<Request<Vec<u8>>, Failure> {
    let mut builder = Request::builder()
        .method(request.method.as_str())
        .uri(url.as_str());
    for (name, value) in &request.headers {
        builder = builder.header(name, secrets.reveal(value).as_ref());
    }
    let has_header = |wanted: &str| {
        request
            .headers
            .keys()
            .any(|name| name.eq_ignore_ascii_case(wanted))
    };
    for Header(name, value) in browser_headers {
        if !has_header(name) {
            builder = builder.header(name, value);
        }
    }
    let (content_type, body) = match &request.body {
        Some(body) => ("application/json", json_body(body, secrets)),
        None => (
            "application/x-www-form-urlencoded",
            form_body(&request.form, secrets),
        ),
    };
    if !body.is_empty() && !has_header("content-type") {
        builder = builder.header("content-type", content_type);
    }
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

fn form_body(fields: &[(String, String)], secrets: &Secrets) -> Vec<u8> {
    let mut form = form_urlencoded::Serializer::new(String::new());
    for (name, value) in fields {
        form.append_pair(name, &secrets.reveal(value));
    }
    form.finish().into_bytes()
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

fn send(
    request: Request<Vec<u8>>,
    settings: &RequestSettings,
    timeout: Duration,
) -> Result<Response, ureq::Error> {
    let agent = settings
        .client(&request.uri().to_string(), timeout)
        .allow_non_standard_methods(true)
        .build()
        .new_agent();
    let mut response = agent.run(request)?;
    let status = response.status().as_u16();
    let cookies = response.headers().get_all("set-cookie").iter();
    let set_cookie_headers = cookies
        .map(|cookie| String::from_utf8_lossy(cookie.as_bytes()).into_owned())
        .collect();
    let mut body = Vec::new();
    let mut reader = response.body_mut().as_reader().take(MAX_BODY_BYTES);
    // After a read error, the part that arrived can still be quoted. It is no JSON, so nothing is saved from it.
    reader.read_to_end(&mut body).ok();
    Ok(Response {
        status,
        set_cookie_headers,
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
