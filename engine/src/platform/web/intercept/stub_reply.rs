//! Builds the response of a stub, with the headers that its step leaves out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::secrets::Secrets;
use retap_store::{Header, ResponseSource, StubContent, header};
use serde::de::IgnoredAny;
use ureq::http::{HeaderName, HeaderValue};

use super::{PausedRequest, Reply, cors};
use crate::platform::web::reveal;

/// A stub's response, with its secrets revealed.
pub(super) struct StubResponse {
    status: u16,
    headers: Vec<Header>,
    body: Vec<u8>,
    is_json: bool,
}

impl StubResponse {
    /// The error names what the browser would refuse, which would leave the request unanswered.
    pub fn new(
        status: u16,
        headers: &[(String, String)],
        content: &StubContent,
        secrets: &Secrets,
    ) -> Result<Self, String> {
        if !(200..600).contains(&status) {
            return Err(format!(
                "a stub's status must be from 200 to 599, not {status}"
            ));
        }
        let mut revealed_headers = Vec::new();
        for (name, value) in headers {
            let value = secrets.reveal(value).into_owned();
            if HeaderName::try_from(name).is_err() || HeaderValue::try_from(&value).is_err() {
                return Err(format!(
                    "the stub's header {name:?} has a character that HTTP does not allow"
                ));
            }
            revealed_headers.push(Header(name.clone(), value));
        }
        let body = match content {
            StubContent::Json(json) => {
                reveal::escaped(secrets, json, reveal::escape_for_literal).into_bytes()
            }
            StubContent::Text(text) => secrets.reveal(text).into_owned().into_bytes(),
            StubContent::Base64(encoded) => STANDARD
                .decode(encoded)
                .map_err(|error| format!("the stub's body is not Base64: {error}"))?,
        };
        Ok(Self {
            status,
            headers: revealed_headers,
            body,
            is_json: matches!(content, StubContent::Json(_)),
        })
    }

    pub fn reply_to(&self, request: &PausedRequest) -> Reply {
        let content_type = if self.is_json {
            "application/json"
        } else {
            guess_content_type(&self.body, &request.resource_type)
        };
        let mut headers = self.headers.clone();
        let defaults = vec![
            Header("content-type".into(), content_type.into()),
            Header("content-length".into(), self.body.len().to_string()),
        ];
        add_missing(&mut headers, defaults);
        let cors_headers = cors::allow_reading(&request.headers, &headers);
        add_missing(&mut headers, cors_headers);
        Reply {
            source: ResponseSource::Stub,
            status: self.status,
            headers,
            body: self.body.clone(),
        }
    }
}

fn add_missing(headers: &mut Vec<Header>, defaults: Vec<Header>) {
    for default in defaults {
        if header(headers, &default.0).is_none() {
            headers.push(default);
        }
    }
}

/// Goes by the content, unless the browser takes only one type for that kind of request.
fn guess_content_type(body: &[u8], resource_type: &str) -> &'static str {
    if body.starts_with(b"%PDF-") {
        return "application/pdf";
    }
    let Ok(text) = str::from_utf8(body) else {
        return image::guess_format(body)
            .map_or("application/octet-stream", |format| format.to_mime_type());
    };
    let text = text.trim_start();
    let is_xml = text.starts_with("<?xml");
    match resource_type {
        "Script" => "text/javascript; charset=utf-8",
        "Stylesheet" => "text/css; charset=utf-8",
        "EventSource" => "text/event-stream",
        _ if text.starts_with("<svg") || (is_xml && text.contains("<svg")) => "image/svg+xml",
        _ if is_xml => "application/xml",
        _ if text.starts_with('<') => "text/html; charset=utf-8",
        _ if text.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok() => {
            "application/json"
        }
        _ => "text/plain; charset=utf-8",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_type_follows_the_content_or_what_the_browser_needs() {
        assert_eq!(
            guess_content_type(b"\x89PNG\r\n\x1a\n", "Image"),
            "image/png"
        );
        assert_eq!(guess_content_type(b" [1]", "Fetch"), "application/json");
        assert!(guess_content_type(b"[1", "Fetch").starts_with("text/plain"));
        assert!(guess_content_type(b"<h1>Hi", "Document").starts_with("text/html"));
        assert!(guess_content_type(b"[1]", "Script").starts_with("text/javascript"));
    }

    #[test]
    fn a_header_with_a_line_break_is_refused() {
        let headers = [("x-note".to_owned(), "a\r\nb".to_owned())];
        let content = StubContent::Text(String::new());
        let refusal = StubResponse::new(200, &headers, &content, &Secrets::default()).err();
        assert!(refusal.unwrap().contains("x-note"));
    }
}
