//! Follows a response from its headers to its end, and notes when each part of it reached the page.

use std::mem;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{
    DeliveryPosition, Header, Message, MessageDirection, Response, ResponseSource, Signal, Timing,
    header,
};

use super::bodies::{BodyRequest, Content, FinishedRequest, declared_length, too_large};
use super::{MAX_BODY_BYTES, Network, OpenRequest};
use crate::platform::web::protocol::{
    RequestProgress, ResponseData, ResponseReceived, header_list,
};

/// Parts of the content types that declare a stream.
const STREAM_TYPES: [&str; 5] = ["event-stream", "ndjson", "jsonl", "json-seq", "grpc"];
/// A response that has brought more than this before it is taken for slow is not streamed. The browser would report
/// every byte of it, and a fast download would then crowd out the browser's replies.
const MAX_SLOW_RESPONSE_BYTES: u64 = 256 << 10;
/// Further parts of one body are joined to the last.
const MAX_PARTS: usize = 20_000;
/// A body that takes this long after its headers is one that the page may have watched arrive.
const SLOW_BODY_MS: u64 = 250;

/// Why a request ended early.
pub(super) struct Failure {
    pub error: String,
    /// The page or retap gave the request up, so the server is not at fault.
    pub cancelled: bool,
}

impl Failure {
    pub fn of(failed: &RequestProgress) -> Self {
        let error = if failed.error_text.is_empty() {
            format!("blocked: {}", failed.blocked_reason)
        } else {
            failed.error_text.clone()
        };
        let cancelled = failed.canceled
            || error == "net::ERR_ABORTED"
            || error.starts_with("net::ERR_BLOCKED_BY_CLIENT");
        Self { error, cancelled }
    }
}

impl OpenRequest {
    fn is_data(&self) -> bool {
        ["fetch", "xhr"].contains(&self.resource.as_str())
    }

    /// Whether the page may have acted on a part of the body before the rest was there.
    fn was_streamed(&self, timing: &Timing) -> bool {
        let is_slow = timing
            .end
            .is_none_or(|end| end.at_ms - timing.headers.at_ms >= SLOW_BODY_MS);
        let has_parts = self.parts.len() > 1;
        if self.streamed.is_some() {
            is_slow || has_parts
        } else {
            is_slow && has_parts
        }
    }

    /// Takes the streamed body if it is complete. The bytes from before streaming began may still be on their way.
    fn take_streamed_body(&mut self) -> Option<Content> {
        let bytes = self.streamed.take()?;
        if bytes.is_empty() || (bytes.len() as u64) < self.received_bytes {
            return None;
        }
        Some(Content {
            bytes,
            is_decoded: false,
        })
    }
}

impl Network {
    /// Marks the present moment, both in the log and among the arrivals.
    fn next_arrival(&mut self) -> DeliveryPosition {
        self.arrival_count += 1;
        DeliveryPosition {
            before: self.feed.recorder.length(),
            order: self.arrival_count,
            at_ms: self.feed.recorder.now_ms(),
        }
    }

    /// Keeps a response's headers until it ends. If it may never end, returns a request to stream its body.
    pub(super) fn headers_received(&mut self, received: ResponseReceived) -> Option<BodyRequest> {
        let id = received.request_id;
        let mut response = received.response;
        response.source = self.sources.remove(&id);
        let arrival = self.next_arrival();
        let open = self.open.get_mut(&id)?;
        self.traffic.progressed(open.number);
        if open.resource == "eventsource" {
            let number = open.number;
            self.log_bodiless_response(number, response, Vec::new());
            return None;
        }
        if open.is_cached {
            response.source.get_or_insert(ResponseSource::Cache);
        }
        let headers = header_list(response.headers.clone());
        open.response = Some((response, arrival));
        if !open.is_data() || !may_be_stream(&headers) {
            return None;
        }
        let content_type = header(&headers, "content-type").unwrap_or("");
        let is_declared = STREAM_TYPES.iter().any(|kind| content_type.contains(kind));
        open.streamed = if is_declared { Some(Vec::new()) } else { None };
        Some(BodyRequest::Stream {
            id,
            session: open.session.clone(),
            is_declared,
        })
    }

    /// If a response is still open and slow, gets ready to collect its bytes and returns `true`.
    pub(super) fn prepare_to_stream(&mut self, id: &str) -> bool {
        match self.open.get_mut(id) {
            Some(open) if open.received_bytes <= MAX_SLOW_RESPONSE_BYTES => {
                open.streamed = Some(Vec::new());
                true
            }
            _ => false,
        }
    }

    /// Puts what had arrived before streaming began in front of the rest. `buffered` is in Base64.
    pub(super) fn stream_began(&mut self, id: &str, buffered: &str) {
        if let Some(open) = self.open.get_mut(id)
            && let Some(streamed) = &mut open.streamed
        {
            streamed.splice(0..0, STANDARD.decode(buffered).unwrap_or_default());
        }
    }

    pub(super) fn data_received(&mut self, progress: RequestProgress) {
        let arrival = self.next_arrival();
        let Some(open) = self.open.get_mut(&progress.request_id) else {
            return;
        };
        open.received_bytes += progress.data_length;
        self.traffic.progressed(open.number);
        if !open.is_data() || progress.data_length == 0 {
            return;
        }
        let length = progress.data_length as usize;
        match open.parts.get_mut(MAX_PARTS - 1) {
            Some((last_arrival, last_length)) => {
                *last_arrival = arrival;
                *last_length += length;
            }
            None => open.parts.push((arrival, length)),
        }
        if let Some(streamed) = &mut open.streamed
            && open.received_bytes <= MAX_BODY_BYTES
        {
            streamed.extend(STANDARD.decode(progress.data).unwrap_or_default());
        }
    }

    /// Logs a response that has no body to wait for, such as a redirect or a socket's handshake.
    pub(super) fn log_bodiless_response(
        &self,
        request: u64,
        data: ResponseData,
        cookies: Vec<Header>,
    ) {
        let response = self.scrubbed_response(request, data, cookies);
        self.feed.signal(Signal::Response(response));
    }

    /// A response as it is logged. Its `cookies` come from the wire, and have been scrubbed already.
    fn scrubbed_response(
        &self,
        request: u64,
        data: ResponseData,
        cookies: Vec<Header>,
    ) -> Response {
        let mut headers = header_list(data.headers);
        headers.retain(|Header(name, _)| !name.eq_ignore_ascii_case("set-cookie"));
        self.feed.recorder.secrets().scrub_headers(&mut headers);
        headers.extend(cookies);
        let served_by = match data.source {
            Some(source) => source,
            None if data.from_service_worker => ResponseSource::Worker,
            None if data.from_disk_cache => ResponseSource::Cache,
            None => ResponseSource::Network,
        };
        Response {
            request,
            status: data.status,
            headers,
            from_worker: data.from_service_worker,
            served_by,
            ..Response::default()
        }
    }

    /// Ends a request. Its response is logged at once unless the browser must first be asked for the body.
    ///
    /// `session` is the one that reported the end, if any did. The body is asked for there.
    pub(super) fn finish(
        &mut self,
        id: &str,
        session: Option<&str>,
        failure: Option<Failure>,
    ) -> Option<BodyRequest> {
        let mut wire_responses = self.wire_responses.remove(id).unwrap_or_default();
        let early_body = self.early_bodies.remove(id);
        let source = self.sources.remove(id);
        let mut open = self.open.remove(id)?;
        let was_cancelled = failure.as_ref().is_some_and(|failure| failure.cancelled);
        self.traffic.ended(open.number, was_cancelled);
        for redirect in mem::take(&mut open.redirects) {
            self.log_bodiless_response(redirect.request, redirect.response, Vec::new());
        }
        let failure = failure.map(|failure| Signal::RequestFailed {
            request: open.number,
            error: failure.error,
            cancelled: failure.cancelled,
            stubbed: source == Some(ResponseSource::Stub),
        });
        let Some((data, headers_arrival)) = open.response.take() else {
            // The request failed before its headers, or it is a socket or an event stream that has closed.
            self.feed.signal(failure.unwrap_or(closed(open.number)));
            return None;
        };

        let wire = wire_responses.pop_back().unwrap_or_default();
        let is_from_cache =
            open.method == "GET" && (open.is_cached || data.from_disk_cache || wire.status == 304);
        let mut timing = Timing {
            headers: headers_arrival,
            ..Timing::default()
        };
        if !was_cancelled {
            timing.end = Some(self.next_arrival());
        }
        timing.streamed = !is_from_cache && open.was_streamed(&timing);
        let mut response = self.scrubbed_response(open.number, data, wire.cookies);
        response.timing = Some(timing);

        let has_no_body = [204, 205, 304].contains(&response.status)
            || open.resource == "preflight"
            || open.method == "HEAD";
        let body_at_hand = early_body.or(open.take_streamed_body());
        let mut finished = FinishedRequest {
            id: id.to_owned(),
            session: session.map_or(open.session, str::to_owned),
            method: open.method,
            url: open.url,
            response,
            parts: open.parts,
            failure,
        };
        if is_from_cache && let Some(stored) = self.bodies_by_url.get(&finished.url) {
            finished.response.body = stored.hash;
            finished.response.utf8 = stored.is_decoded;
            self.log_response(finished);
        } else if open.received_bytes > MAX_BODY_BYTES {
            self.log_without_body(finished, too_large());
        } else if has_no_body {
            self.log_response(finished);
        } else if let Some(content) = body_at_hand {
            self.log_with_body(finished, content);
        } else {
            return Some(BodyRequest::Whole(Box::new(finished)));
        }
        None
    }
}

/// The signal for the end of a socket or an event stream.
fn closed(request: u64) -> Signal {
    Signal::Message(Message {
        request,
        direction: MessageDirection::Closed,
        body: None,
        binary: false,
    })
}

/// Whether a script may read this response for as long as it stays open. Code and media are of use only when whole.
fn may_be_stream(headers: &[Header]) -> bool {
    let content_type = header(headers, "content-type").unwrap_or("");
    let is_asset = ["text/css", "application/wasm", "image/", "font/"]
        .iter()
        .any(|kind| content_type.starts_with(kind));
    declared_length(headers).is_none() && !is_asset
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_data_of_unknown_length_may_be_a_stream() {
        let json = Header("content-type".into(), "application/json".into());
        let image = Header("content-type".into(), "image/png".into());
        let length = Header("content-length".into(), "12".into());
        assert!(!may_be_stream(&[json.clone(), length]));
        assert!(!may_be_stream(&[image]));
        assert!(may_be_stream(&[json]));
    }

    #[test]
    fn a_request_that_retap_blocked_counts_as_cancelled() {
        let failure = |error: &str| {
            Failure::of(&RequestProgress {
                error_text: error.into(),
                ..RequestProgress::default()
            })
        };
        assert!(failure("net::ERR_BLOCKED_BY_CLIENT.Inspector").cancelled);
        assert!(!failure("net::ERR_CONNECTION_REFUSED").cancelled);
    }
}
