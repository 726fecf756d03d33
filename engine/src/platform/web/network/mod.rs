//! Turns the browser's network events into signals, with their bodies and without their secrets.
//!
//! This file holds the open requests and routes each event. `requests` logs a request when it is sent, and `responses`
//! follows it to its end. `bodies` then gets the body and logs the response. `sockets` does all of that for WebSockets
//! and event streams.

mod bodies;
mod requests;
mod responses;
mod sockets;

use std::collections::{HashMap, HashSet, VecDeque};

use retap_store::{DeliveryPosition, Hash, Header, ResponseSource};
use serde_json::value::RawValue;
use url::{Origin, Url};

use self::bodies::{BodyRequest, Content, StoredBody};
pub(super) use self::requests::post_data;
use self::responses::Failure;
use super::protocol::{ExtraInfo, RequestProgress, RequestSent, ResponseData, parse};
use super::quota::Quota;
use super::traffic::Traffic;
use crate::driver::Feed;

/// A larger body is not kept.
pub(super) const MAX_BODY_BYTES: u64 = 20 << 20;

/// The network activity of one context. Maps are keyed by the browser's request id unless they say otherwise.
pub(super) struct Network {
    feed: Feed,
    pub traffic: Traffic,
    request_count: u64,
    arrival_count: u64,
    request_quota: Quota,
    message_quota: Quota,
    open: HashMap<String, OpenRequest>,
    wire_responses: HashMap<String, VecDeque<WireResponse>>,
    /// The body last fetched for each URL, which saves fetching what the cache served.
    bodies_by_url: HashMap<String, StoredBody>,
    /// Requests that a replay or a stub holds back and that the browser has yet to report. Nothing will wait for them.
    not_awaited: HashSet<String>,
    /// The source of each response that an interceptor gave, until the page has its headers.
    sources: HashMap<String, ResponseSource>,
    /// Bodies that were read before the page had them.
    early_bodies: HashMap<String, Content>,
    /// The error of each origin whose certificate retap has refused.
    refused_certificates: HashMap<Origin, String>,
    /// A document had closed shadow roots in its markup.
    pub saw_declarative_roots: bool,
}

/// A request that has been logged and has not ended.
#[derive(Default)]
struct OpenRequest {
    /// Its number in the log.
    number: u64,
    session: String,
    frame: String,
    loader: String,
    url: String,
    resource: String,
    method: String,
    is_cached: bool,
    /// It is a socket on which the page has sent a message.
    has_sent_message: bool,
    received_bytes: u64,
    /// The redirects that led to it and that wait for their wire responses.
    redirects: VecDeque<Redirect>,
    /// The response, and when its headers arrived.
    response: Option<(ResponseData, DeliveryPosition)>,
    /// When each part of a data request's body arrived, and its length.
    parts: Vec<(DeliveryPosition, usize)>,
    /// What has arrived of a body that may never end.
    streamed: Option<Vec<u8>>,
}

struct Redirect {
    /// The number of the request that was redirected.
    request: u64,
    response: ResponseData,
}

/// The status and cookies of a response as it came over the wire. The page's view of it has neither.
#[derive(Default)]
struct WireResponse {
    status: u16,
    cookies: Vec<Header>,
}

impl Network {
    pub fn new(feed: Feed) -> Self {
        Self {
            feed,
            traffic: Traffic::default(),
            request_count: 0,
            arrival_count: 0,
            request_quota: Quota::new("requests", 10_000, 30_000, 100),
            message_quota: Quota::new("socket and stream messages", 10_000, 30_000, 100),
            open: HashMap::new(),
            wire_responses: HashMap::new(),
            bodies_by_url: HashMap::new(),
            not_awaited: HashSet::new(),
            sources: HashMap::new(),
            early_bodies: HashMap::new(),
            refused_certificates: HashMap::new(),
            saw_declarative_roots: false,
        }
    }

    pub fn begin_input(&mut self, epoch: usize) {
        self.traffic.begin_input(epoch);
        self.request_quota.renew();
        self.message_quota.renew();
    }

    /// Handles a `Network` event, and returns the body that the browser must now be asked for, if any.
    ///
    /// Any other event is ignored, and so is one that cannot be read.
    pub fn handle(
        &mut self,
        session: &str,
        method: &str,
        params: &RawValue,
        is_main_frame: impl Fn(&str) -> bool,
    ) -> Option<BodyRequest> {
        match method.strip_prefix("Network.")? {
            "requestWillBeSent" => self.request_sent(session, parse(params).ok()?, is_main_frame),
            "requestWillBeSentExtraInfo" => {
                let info: ExtraInfo = parse(params).ok()?;
                self.learn_secrets_from(info.headers);
            }
            "webSocketWillSendHandshakeRequest" => {
                let handshake: RequestSent = parse(params).ok()?;
                self.learn_secrets_from(handshake.request.headers);
            }
            "responseReceivedExtraInfo" => self.wire_response_received(parse(params).ok()?),
            "requestServedFromCache" => {
                let served: RequestProgress = parse(params).ok()?;
                self.open.get_mut(&served.request_id)?.is_cached = true;
            }
            "responseReceived" => return self.headers_received(parse(params).ok()?),
            "dataReceived" => self.data_received(parse(params).ok()?),
            "loadingFinished" => {
                let finished: RequestProgress = parse(params).ok()?;
                return self.finish(&finished.request_id, Some(session), None);
            }
            "loadingFailed" => {
                let failed: RequestProgress = parse(params).ok()?;
                let failure = self
                    .certificate_failure(&failed.request_id)
                    .unwrap_or_else(|| Failure::of(&failed));
                return self.finish(&failed.request_id, Some(session), Some(failure));
            }
            "eventSourceMessageReceived" => {
                if self.message_quota.try_take(&self.feed, 1) {
                    self.stream_message(parse(params).ok()?);
                }
            }
            event => {
                let event = event.strip_prefix("webSocket")?;
                let is_message = matches!(event, "FrameSent" | "FrameReceived");
                if !is_message || self.message_quota.try_take(&self.feed, 1) {
                    self.socket_event(session, event, parse(params).ok()?);
                }
            }
        }
        None
    }

    /// Notes that retap refused the certificate of this URL. The browser reports that as if the page had given up.
    pub fn note_refused_certificate(&mut self, url: &str, error_type: &str) {
        if let Ok(url) = Url::parse(url) {
            self.refused_certificates
                .insert(url.origin(), format!("net::{error_type}"));
        }
    }

    fn certificate_failure(&self, id: &str) -> Option<Failure> {
        // A stub's answer or failure never met the certificate.
        let open = self.open.get(id)?;
        if open.response.is_some() || self.sources.contains_key(id) {
            return None;
        }
        let origin = Url::parse(&open.url).ok()?.origin();
        Some(Failure {
            error: self.refused_certificates.get(&origin)?.clone(),
            cancelled: false,
        })
    }

    /// Notes that an interceptor answered a request.
    pub fn note_source(&mut self, id: &str, source: ResponseSource) {
        if !id.is_empty() {
            self.sources.insert(id.to_owned(), source);
        }
    }

    /// Whether the page has had the headers of a response that an interceptor gave, or has given the request up.
    pub fn has_headers(&self, id: &str) -> bool {
        !self.sources.contains_key(id)
    }

    pub fn has_ended(&self, id: &str) -> bool {
        !self.open.contains_key(id)
    }

    /// The ids of the open requests for data and code, in no order.
    pub fn open_requests(&self) -> Vec<String> {
        let kinds = ["fetch", "xhr", "script", "document"];
        let open = self.open.iter();
        open.filter(|(_, open)| kinds.contains(&open.resource.as_str()))
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// Whether a frame waits for the first byte of its next document.
    pub fn awaits_document(&self, frame: &str) -> bool {
        self.open.values().any(|open| {
            open.resource == "document" && open.frame == frame && open.response.is_none()
        })
    }

    /// Leaves a request out of idle waits, even if the browser has not reported it yet.
    pub fn stop_awaiting(&mut self, id: &str) {
        if let Some(open) = self.open.get(id) {
            self.traffic.stop_awaiting(open.number);
        } else {
            self.not_awaited.insert(id.to_owned());
        }
    }

    /// Cancels the requests of a document that has been replaced. The browser does not always report their end.
    pub fn leave_document(&mut self, frame: &str, new_loader: &str) -> Vec<BodyRequest> {
        self.cancel_where(|open| {
            open.frame == frame && open.loader != new_loader && !open.loader.is_empty()
        })
    }

    pub fn leave_frame(&mut self, frame: &str) -> Vec<BodyRequest> {
        self.cancel_where(|open| open.frame == frame)
    }

    pub fn leave_session(&mut self, session: &str) -> Vec<BodyRequest> {
        self.cancel_where(|open| open.session == session && open.resource != "document")
    }

    pub fn leave_all(&mut self) -> Vec<BodyRequest> {
        self.cancel_where(|_| true)
    }

    /// Ends the matching requests in the order they were sent, and returns the bodies to ask for.
    fn cancel_where(&mut self, is_lost: impl Fn(&OpenRequest) -> bool) -> Vec<BodyRequest> {
        let mut lost: Vec<(u64, String)> = self
            .open
            .iter()
            .filter(|(_, open)| is_lost(open))
            .map(|(id, open)| (open.number, id.clone()))
            .collect();
        lost.sort();
        let mut bodies = Vec::new();
        for (_, id) in lost {
            let failure = Failure {
                error: "the page was left".into(),
                cancelled: true,
            };
            if let Some(body) = self.finish(&id, None, Some(failure)) {
                bodies.push(body);
            }
        }
        bodies
    }

    /// Stores a body, unless it is empty or too large.
    fn store(&self, body: &[u8]) -> Option<Hash> {
        if body.is_empty() || body.len() as u64 > MAX_BODY_BYTES {
            return None;
        }
        self.feed.recorder.put_blob(body).ok()
    }
}
