//! A request step, which prepares the app behind the browser's back.

use std::io::Read;

use retap_store::secrets::Secrets;
use retap_store::{Error, EventKind, Failure, FailureCode, HttpRequest};
use serde_json::Value;
use tokio::time::Duration;
use ureq::http;
use url::Url;

use super::Halt;
use super::actions::Attempt;

const MAX_QUOTED: usize = 200;
const MAX_READ: u64 = 64 << 10;

impl Attempt<'_> {
    pub(super) async fn request(
        &mut self,
        request: &HttpRequest,
        timeout: Duration,
    ) -> Result<(), Halt> {
        let prepared = prepare(
            request,
            &self.stage.driver.surface().target,
            &self.stage.feed.recorder.secrets(),
        )?;
        self.stage.latest = None;
        let sent = tokio::task::spawn_blocking(move || send(prepared, timeout)).await;
        let subject = format!("{} {}", request.method, request.path);
        let failure = match sent
            .map_err(|error| Error::internal(format!("a request step failed: {error}")))?
        {
            Ok((status, _)) if status == request.http_status => None,
            Ok((status, body)) => {
                // Concealed before it is cut, so that no part of a secret is left.
                let body = self
                    .stage
                    .feed
                    .recorder
                    .secrets()
                    .redact_text(&body)
                    .into_owned();
                let words = body.split_whitespace().collect::<Vec<_>>().join(" ");
                let said: String = words.chars().take(MAX_QUOTED).collect();
                let said = if said.is_empty() {
                    said
                } else {
                    format!(": {said}")
                };
                let message = format!(
                    "{subject} answered {status}, not {}{said}",
                    request.http_status
                );
                Some(failed(message).comparing(request.http_status.to_string(), status.to_string()))
            }
            Err(error) => Some(failed(format!("{subject} got no answer: {error}"))),
        };
        self.stage.append(EventKind::Outcome {
            failure: failure.clone(),
        })?;
        failure.map_or(Ok(()), |failure| Err(failure.into()))
    }
}

fn failed(message: String) -> Failure {
    Failure::new(FailureCode::RequestFailed, message)
}

fn prepare(
    request: &HttpRequest,
    start: &str,
    secrets: &Secrets,
) -> Result<http::Request<Vec<u8>>, Failure> {
    let start =
        Url::parse(start).map_err(|_| failed("request steps work only on the web".into()))?;
    let url = start
        .join(&secrets.reveal(&request.path))
        .ok()
        .filter(|url| url.origin() == start.origin());
    let url = url.ok_or_else(|| {
        failed(format!(
            "{} is not on the app's origin, so it was not sent",
            request.path
        ))
    })?;
    let mut builder = http::Request::builder()
        .method(request.method.as_str())
        .uri(url.as_str());
    for (name, value) in &request.headers {
        builder = builder.header(name, secrets.reveal(value).as_ref());
    }
    let body = request.body.as_ref().map(|body| {
        let mut json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body.as_str()));
        reveal(&mut json, secrets);
        json.to_string().into_bytes()
    });
    if body.is_some()
        && !request
            .headers
            .keys()
            .any(|name| name.eq_ignore_ascii_case("content-type"))
    {
        builder = builder.header("content-type", "application/json");
    }
    builder
        .body(body.unwrap_or_default())
        .map_err(|error| failed(format!("the request cannot be sent: {error}")))
}

fn reveal(json: &mut Value, secrets: &Secrets) {
    match json {
        Value::String(text) => *text = secrets.reveal(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| reveal(item, secrets)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| reveal(member, secrets)),
        _ => {}
    }
}

fn send(request: http::Request<Vec<u8>>, timeout: Duration) -> Result<(u16, String), ureq::Error> {
    let settings = crate::support::http::settings(&request.uri().to_string(), timeout)
        .allow_non_standard_methods(true);
    let mut response = settings.build().new_agent().run(request)?;
    let mut body = Vec::new();
    // The body is only quoted, so as much of it as came will do.
    response
        .body_mut()
        .as_reader()
        .take(MAX_READ)
        .read_to_end(&mut body)
        .ok();
    Ok((
        response.status().as_u16(),
        String::from_utf8_lossy(&body).into_owned(),
    ))
}
