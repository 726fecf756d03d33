//! A step's requests with their headers and bodies, and the messages and files that it exchanged.

use retap_store::text::clip;
use retap_store::{
    Exchange, Header, LoggedEvent, MessageDirection, ResponseSource, Result, Signal, StepSpan,
    header,
};
use serde::Serialize;

use super::bodies::{Bodies, Body};
use super::steps::{Capped, MAX_TEXT};
use crate::support::html::Site;

const MAX_HEADERS: usize = 100;

/// What became of a request.
#[derive(Serialize)]
pub(super) struct Outcome {
    pub status: String,
    pub has_failed: bool,
}

impl Outcome {
    pub fn of(exchange: &Exchange<'_>) -> Self {
        let (status, has_failed) = match (exchange.response, exchange.failure) {
            (Some(response), _) => (response.status.to_string(), response.status >= 400),
            (None, Some((_, true))) => ("cancelled".into(), false),
            (None, Some((error, false))) => (error.to_owned(), true),
            (None, None) => ("open".into(), false),
        };
        Self { status, has_failed }
    }
}

#[derive(Serialize)]
pub(super) struct RequestRow<'a> {
    method: &'a str,
    url: String,
    /// The URL, without its origin if that is the app's.
    path: String,
    resource: &'a str,
    outcome: Outcome,
    duration_ms: Option<u64>,
    served_by: Option<ResponseSource>,
    request: Message<'a>,
    response: Option<Message<'a>>,
}

/// A request or a response.
#[derive(Serialize)]
struct Message<'a> {
    headers: Vec<Header>,
    content_type: Option<&'a str>,
    body: Option<Body>,
    /// Why the run did not keep the body.
    body_omitted: Option<&'a str>,
}

/// A socket's message, or a file.
#[derive(Serialize)]
pub(super) struct Transfer<'a> {
    kind: &'static str,
    name: &'a str,
    body: Option<Body>,
}

/// Lists requests. `origin` is the app's own, which their rows leave out.
pub(super) fn rows<'a>(
    exchanges: &[Exchange<'a>],
    origin: &str,
    bodies: &mut Bodies<'_>,
    site: &Site,
) -> Result<Capped<RequestRow<'a>>> {
    Capped::of(exchanges.iter(), |exchange| {
        Outcome::of(exchange).has_failed
    })
    .try_map(|exchange| RequestRow::of(exchange, origin, bodies, site))
}

/// Lists the step's other events that have a body.
pub(super) fn transfers<'a>(
    span: &StepSpan<'a>,
    bodies: &mut Bodies<'_>,
    site: &Site,
) -> Result<Capped<Transfer<'a>>> {
    let signals = span.signals().filter(|(event, signal)| {
        let is_http = matches!(signal, Signal::Request(_) | Signal::Response(_));
        !is_http && event.kind.network_body().is_some()
    });
    Capped::of(signals, |_| false).try_map(|(event, signal)| {
        let (kind, name) = match signal {
            Signal::Message(message) if message.direction == MessageDirection::Sent => {
                ("sent", "a message on a socket")
            }
            Signal::Message(_) => ("received", "a message on a socket or stream"),
            Signal::Upload(upload) => ("upload", upload.name.as_str()),
            Signal::DownloadEnded(file) => ("download", file.name.as_str()),
            _ => ("body", ""),
        };
        let body = bodies.of(event, site)?;
        Ok(Transfer { kind, name, body })
    })
}

impl<'a> RequestRow<'a> {
    fn of(
        exchange: &Exchange<'a>,
        origin: &str,
        bodies: &mut Bodies<'_>,
        site: &Site,
    ) -> Result<Self> {
        let url = &exchange.request.url;
        let path = url
            .strip_prefix(origin)
            .filter(|path| path.starts_with('/'));
        let request = Message::of(exchange.sent, &exchange.request.headers, bodies, site)?;
        let mut response = None;
        if let Some(answer) = exchange.response
            && let Some(event) = exchange.finished
        {
            response = Some(Message {
                body_omitted: answer.body_omitted.as_deref(),
                ..Message::of(event, &answer.headers, bodies, site)?
            });
        }
        Ok(Self {
            method: &exchange.request.method,
            url: clip(url, MAX_TEXT),
            path: clip(path.unwrap_or(url), MAX_TEXT),
            resource: &exchange.request.resource,
            outcome: Outcome::of(exchange),
            duration_ms: exchange
                .finished
                .map(|event| event.at_ms.saturating_sub(exchange.sent.at_ms)),
            served_by: exchange.response.map(|answer| answer.served_by),
            request,
            response,
        })
    }
}

impl<'a> Message<'a> {
    fn of(
        event: &LoggedEvent,
        headers: &'a [Header],
        bodies: &mut Bodies<'_>,
        site: &Site,
    ) -> Result<Self> {
        let shown = headers
            .iter()
            .take(MAX_HEADERS)
            .map(|Header(name, value)| Header(clip(name, MAX_TEXT), clip(value, MAX_TEXT)));
        Ok(Self {
            headers: shown.collect(),
            content_type: header(headers, "content-type"),
            body: bodies.of(event, site)?,
            body_omitted: None,
        })
    }
}
