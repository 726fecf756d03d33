//! Turns the answers that a captured test's routes gave into stubs.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Exchange, Header, Result, Run, Stub, StubContent, StubReply, SurfaceId, header};
use serde::de::IgnoredAny;

use crate::run::session::without_origin;

#[derive(Default)]
pub(super) struct Stubs {
    /// In the order in which they are to be added. The latest is asked first.
    pub list: Vec<Stub>,
    /// The requests that the server answered before a route did, which stubs from the start cannot repeat.
    pub left_out: Vec<String>,
}

impl Stubs {
    pub fn of(run: &Run, surface: SurfaceId) -> Result<Self> {
        let timeline = run.timeline();
        // A URL with a query sorts after the same one without, and so is asked first.
        let mut by_request: BTreeMap<(&str, &str), Vec<&Exchange<'_>>> = BTreeMap::new();
        for exchange in &timeline.exchanges {
            let request = exchange.request;
            let has_outcome = exchange.response.is_some() || exchange.is_stubbed();
            if exchange.sent.surface == Some(surface) && has_outcome && request.method != "OPTIONS"
            {
                let key = (request.url.as_str(), request.method.as_str());
                by_request.entry(key).or_default().push(exchange);
            }
        }
        let mut stubs = Self::default();
        for ((url, method), exchanges) in by_request {
            let url = without_origin(url, &run.provenance().target);
            let stubbed = exchanges
                .iter()
                .take_while(|exchange| exchange.is_stubbed());
            let (first, later) = exchanges.split_at(stubbed.count());
            if later.iter().any(|exchange| exchange.is_stubbed()) {
                stubs.left_out.push(format!("{method} {url}"));
            }
            let replies = first.iter().map(|exchange| reply_of(run, exchange));
            let replies: Vec<StubReply> = replies.collect::<Result<_>>()?;
            let latest_first = replies.chunk_by(|one, next| one == next).rev();
            for (position, same) in latest_first.enumerate() {
                let lasts = position == 0 && later.is_empty();
                stubs.list.push(Stub {
                    method: Some(method.to_owned()),
                    url: url.as_str().into(),
                    reply: same[0].clone(),
                    delay_ms: 0,
                    times: if lasts { None } else { Some(same.len() as u32) },
                });
            }
        }
        Ok(stubs)
    }
}

fn reply_of(run: &Run, exchange: &Exchange<'_>) -> Result<StubReply> {
    let Some(response) = exchange.response else {
        return Ok(StubReply::Failure);
    };
    let body = response.body.map(|hash| run.blob(hash)).transpose()?;
    let content_type = header(&response.headers, "content-type").unwrap_or_default();
    let content = match String::from_utf8(body.unwrap_or_default()) {
        Ok(text) if is_json(content_type, &text) => StubContent::Json(text),
        Ok(text) => StubContent::Text(text),
        Err(binary) => StubContent::Base64(STANDARD.encode(binary.as_bytes())),
    };
    let mut headers = Vec::new();
    for Header(name, value) in &response.headers {
        // The log has the body as the page got it, and the page may be on another origin now.
        let name = name.to_ascii_lowercase();
        let is_derived = ["content-length", "content-encoding"].contains(&name.as_str());
        if !is_derived && !name.starts_with("access-control-allow-") {
            headers.push((name, value.clone()));
        }
    }
    Ok(StubReply::Response {
        http_status: response.status,
        headers,
        content,
    })
}

fn is_json(content_type: &str, text: &str) -> bool {
    content_type.contains("json") && serde_json::from_str::<IgnoredAny>(text).is_ok()
}
