//! Turns the browser's network events into signals, with their bodies and without their secrets.

mod bodies;
mod sockets;

use std::collections::{HashMap, HashSet, VecDeque};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{
    Arrival, Hash, Header, Message, MessageDirection, Request, Response, ResponseSource, Signal,
    Timing, header,
};
use serde_json::value::RawValue;

use self::bodies::{BodyRequest, Content, Finished, declared_length, too_large};
use super::allowance::Allowance;
use super::connection::parse;
use super::protocol::{
    self, ExtraInfo, RequestProgress, RequestSent, ResponseData, ResponseReceived, header_list,
};
use super::traffic::Traffic;
use crate::driver::Feed;

pub(super) const MAX_BODY_BYTES: u64 = 20 << 20;
const STREAM_TYPES: [&str; 5] = ["event-stream", "ndjson", "jsonl", "json-seq", "grpc"];
/// Once asked to, the browser reports every byte. A download that comes faster than this would drown out its answers.
const MAX_TRICKLE_BYTES: u64 = 256 << 10;
/// Further parts of one body are joined to the last.
const MAX_PIECES: usize = 20_000;
/// A body that takes this long after its headers is one that the page may have watched arrive.
const SLOW_BODY_MS: u64 = 250;

pub(super) struct Network {
    feed: Feed,
    pub traffic: Traffic,
    count: u64,
    arrivals: u64,
    requests: Allowance,
    messages: Allowance,
    open: HashMap<String, Open>,
    /// The status and cookies of each response as it came over the wire; the page's view has neither.
    raw: HashMap<String, VecDeque<(u16, Vec<Header>)>>,
    /// The body last fetched for each URL, which spares fetching what the cache served.
    bodies: HashMap<String, (Option<Hash>, bool)>,
    /// Requests that a replay holds back, so that nothing waits for them.
    excused: HashSet<String>,
    /// Which interceptor answered each request that one did.
    sources: HashMap<String, ResponseSource>,
    /// Bodies that were read before the page had them.
    early: HashMap<String, Content>,
    /// A document had closed shadow roots in its markup.
    pub saw_declarative_roots: bool,
}

struct Open {
    number: u64,
    session: String,
    frame: String,
    loader: String,
    url: String,
    resource: String,
    method: String,
    is_cached: bool,
    /// It is a socket on which the page has sent a message.
    has_spoken: bool,
    length: u64,
    /// Redirects that wait for their raw headers.
    hops: VecDeque<(u64, ResponseData)>,
    /// With the moment at which the headers arrived.
    response: Option<(ResponseData, Arrival)>,
    /// When each part of a script's data arrived, and its length.
    parts: Vec<(Arrival, usize)>,
    /// The part that has arrived of a body that may never end.
    streamed: Option<Vec<u8>>,
}

impl Open {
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
}

impl Network {
    pub fn new(feed: Feed) -> Self {
        let requests = Allowance::new("requests", 10_000, 30_000, 100);
        let messages = Allowance::new("socket and stream messages", 10_000, 30_000, 100);
        Self {
            feed,
            traffic: Traffic::default(),
            count: 0,
            requests,
            messages,
            arrivals: 0,
            open: HashMap::new(),
            raw: HashMap::new(),
            bodies: HashMap::new(),
            excused: HashSet::new(),
            sources: HashMap::new(),
            early: HashMap::new(),
            saw_declarative_roots: false,
        }
    }

    pub fn begin_input(&mut self, epoch: usize) {
        self.traffic.begin(epoch);
        self.requests.renew();
        self.messages.renew();
    }

    pub fn event(
        &mut self,
        session: &str,
        method: &str,
        params: &RawValue,
        is_tab: impl Fn(&str) -> bool,
    ) -> Option<BodyRequest> {
        match method.strip_prefix("Network.")? {
            "requestWillBeSent" => self.sent(session, parse(params).ok()?, is_tab),
            "requestWillBeSentExtraInfo" => {
                let mut headers = header_list(parse::<ExtraInfo>(params).ok()?.headers);
                self.feed
                    .recorder
                    .secrets()
                    .scrub_sent_headers(&mut headers);
            }
            "webSocketWillSendHandshakeRequest" => {
                let mut headers = header_list(parse::<RequestSent>(params).ok()?.request.headers);
                self.feed
                    .recorder
                    .secrets()
                    .scrub_sent_headers(&mut headers);
            }
            "responseReceivedExtraInfo" => self.raw_response(parse(params).ok()?),
            "requestServedFromCache" => {
                self.open
                    .get_mut(&parse::<RequestProgress>(params).ok()?.request_id)?
                    .is_cached = true
            }
            "responseReceived" => return self.answered(parse(params).ok()?),
            "dataReceived" => self.data_received(parse(params).ok()?),
            "loadingFinished" => {
                return self.finish(
                    &parse::<RequestProgress>(params).ok()?.request_id,
                    Some(session),
                    None,
                );
            }
            "loadingFailed" => {
                let RequestProgress {
                    request_id,
                    error_text,
                    canceled,
                    blocked_reason,
                    ..
                } = parse(params).ok()?;
                let error = if error_text.is_empty() {
                    format!("blocked: {blocked_reason}")
                } else {
                    error_text
                };
                let cancelled = canceled
                    || error == "net::ERR_ABORTED"
                    || error.starts_with("net::ERR_BLOCKED_BY_CLIENT");
                return self.finish(&request_id, Some(session), Some((error, cancelled)));
            }
            "eventSourceMessageReceived" if self.messages.admits(&self.feed, 1) => {
                self.stream_message(parse(params).ok()?)
            }
            "webSocketFrameSent" | "webSocketFrameReceived"
                if !self.messages.admits(&self.feed, 1) => {}
            socket => self.socket_event(
                session,
                socket.strip_prefix("webSocket")?,
                parse(params).ok()?,
            ),
        }
        None
    }

    fn sent(&mut self, session: &str, sent: RequestSent, is_tab: impl Fn(&str) -> bool) {
        let RequestSent {
            request_id,
            loader_id,
            frame_id,
            kind,
            request,
            redirect_response,
            redirect_has_extra_info,
        } = sent;
        let mut hops = VecDeque::new();
        if let Some(previous) = self.open.remove(&request_id) {
            self.traffic.ended(previous.number, false);
            hops = previous.hops;
            let source = self.sources.remove(&request_id);
            let redirect_response = redirect_response.map(|data| ResponseData { source, ..data });
            match redirect_response {
                Some(response) if redirect_has_extra_info => {
                    hops.push_back((previous.number, response))
                }
                Some(response) => self.feed.signal(Signal::Response(self.response(
                    previous.number,
                    response,
                    Vec::new(),
                ))),
                None => {}
            }
        }
        // An app served as thousands of modules loads them all on every page, so only data draws on the run's reserve.
        let cost = usize::from(["XHR", "Fetch", "Ping", "Preflight"].contains(&kind.as_str()));
        if request.url.starts_with("http")
            && (kind == "Document" || self.requests.admits(&self.feed, cost))
        {
            let resource = if kind.is_empty() {
                "other".into()
            } else {
                kind.to_lowercase()
            };
            let top_level = resource == "document" && is_tab(&frame_id);
            let mut open = self.begin(session, request, resource, top_level);
            (open.hops, open.frame, open.loader) = (hops, frame_id, loader_id);
            if self.excused.remove(&request_id) {
                self.traffic.excuse(open.number);
            }
            self.open.insert(request_id.clone(), open);
            self.log_hops(&request_id);
        }
    }

    fn begin(
        &mut self,
        session: &str,
        request: protocol::RequestData,
        resource: String,
        top_level: bool,
    ) -> Open {
        self.count += 1;
        let (number, recorder) = (self.count, &self.feed.recorder);
        let mut headers = header_list(request.headers);
        headers.retain(|Header(name, _)| {
            !name.eq_ignore_ascii_case("user-agent") && !name.starts_with("sec-ch-")
        });
        let body = post_data(&request.post_data_entries);
        let mut secrets = recorder.secrets();
        secrets.scrub_sent_headers(&mut headers);
        let content_type = header(&headers, "content-type").unwrap_or("");
        let body = secrets.sending(|secrets| secrets.scrub_body(content_type, &body, true));
        let url = secrets.sending(|secrets| secrets.scrub_url(&request.url));
        let is_file = [
            "script",
            "stylesheet",
            "font",
            "image",
            "media",
            "manifest",
            "other",
        ]
        .contains(&resource.as_str());
        secrets.learn_from_request(&url, is_file);
        secrets.learn_from_sent(&body, false, false);
        let url = secrets.redact_text(&url).into_owned();
        drop(secrets);
        self.traffic
            .sent(number, &request.method, &url, &resource, &body);
        let body = self.store(&body);
        self.feed.signal(Signal::Request(Request {
            request: number,
            method: request.method.clone(),
            url: url.clone(),
            resource: resource.clone(),
            top_level,
            headers,
            body,
        }));
        let (frame, loader, hops) = Default::default();
        Open {
            number,
            session: session.to_owned(),
            frame,
            loader,
            url,
            resource,
            method: request.method,
            is_cached: false,
            has_spoken: false,
            length: 0,
            hops,
            response: None,
            parts: Vec::new(),
            streamed: None,
        }
    }

    fn raw_response(
        &mut self,
        ExtraInfo {
            request_id,
            headers,
            status_code,
        }: ExtraInfo,
    ) {
        let mut cookies = header_list(headers);
        cookies.retain(|Header(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        self.feed.recorder.secrets().scrub_headers(&mut cookies);
        self.raw
            .entry(request_id.clone())
            .or_default()
            .push_back((status_code, cookies));
        self.log_hops(&request_id);
    }

    fn log_hops(&mut self, id: &str) {
        while let (Some(open), Some(raw)) = (self.open.get_mut(id), self.raw.get_mut(id))
            && !raw.is_empty()
            && let Some(((number, response), (_, cookies))) = open
                .hops
                .pop_front()
                .and_then(|hop| Some((hop, raw.pop_front()?)))
        {
            self.feed
                .signal(Signal::Response(self.response(number, response, cookies)));
        }
    }

    fn arrival(&mut self) -> Arrival {
        self.arrivals += 1;
        Arrival {
            before: self.feed.recorder.length(),
            order: self.arrivals,
            at_ms: self.feed.recorder.now_ms(),
        }
    }

    fn answered(&mut self, received: ResponseReceived) -> Option<BodyRequest> {
        let id = received.request_id;
        let mut response = received.response;
        response.source = self.sources.remove(&id);
        let arrival = self.arrival();
        let open = self.open.get_mut(&id)?;
        self.traffic.progressed(open.number);
        if open.resource == "eventsource" {
            let number = open.number;
            let response = self.response(number, response, Vec::new());
            self.feed.signal(Signal::Response(response));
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
        open.streamed = is_declared.then(Vec::new);
        let session = open.session.clone();
        Some(BodyRequest::Stream {
            id,
            session,
            is_declared,
        })
    }

    /// Says whether a response is still open and slow, and if so gets ready for its pieces.
    fn expect_pieces(&mut self, id: &str) -> bool {
        match self.open.get_mut(id) {
            Some(open) if open.length <= MAX_TRICKLE_BYTES => {
                open.streamed = Some(Vec::new());
                true
            }
            _ => false,
        }
    }

    fn data_received(&mut self, progress: RequestProgress) {
        let arrival = self.arrival();
        let Some(open) = self.open.get_mut(&progress.request_id) else {
            return;
        };
        open.length += progress.data_length;
        self.traffic.progressed(open.number);
        if !open.is_data() || progress.data_length == 0 {
            return;
        }
        let length = progress.data_length as usize;
        match open.parts.get_mut(MAX_PIECES - 1) {
            Some(last) => *last = (arrival, last.1 + length),
            None => open.parts.push((arrival, length)),
        }
        if let Some(streamed) = &mut open.streamed
            && open.length <= MAX_BODY_BYTES
        {
            streamed.extend(STANDARD.decode(progress.data).unwrap_or_default());
        }
    }

    pub fn note_source(&mut self, id: &str, source: ResponseSource) {
        if !id.is_empty() {
            self.sources.insert(id.to_owned(), source);
        }
    }

    fn keep_early(&mut self, id: &str, content: Content) {
        self.early.insert(id.to_owned(), content);
    }

    /// Whether the page has had the headers of a response that an interceptor gave, or has given the request up.
    pub fn has_headers(&self, id: &str) -> bool {
        !self.sources.contains_key(id)
    }

    pub fn has_ended(&self, id: &str) -> bool {
        !self.open.contains_key(id)
    }

    /// Puts what had arrived before streaming began in front of the rest.
    pub fn stream_began(&mut self, id: &str, buffered: &str) {
        if let Some(streamed) = self
            .open
            .get_mut(id)
            .and_then(|open| open.streamed.as_mut())
        {
            streamed.splice(0..0, STANDARD.decode(buffered).unwrap_or_default());
        }
    }

    fn response(&self, request: u64, data: ResponseData, cookies: Vec<Header>) -> Response {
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

    fn finish(
        &mut self,
        id: &str,
        session: Option<&str>,
        failure: Option<(String, bool)>,
    ) -> Option<BodyRequest> {
        let raw = self.raw.remove(id).and_then(|mut raw| raw.pop_back());
        let early = self.early.remove(id);
        self.sources.remove(id);
        let mut open = self.open.remove(id)?;
        let was_cancelled = failure.as_ref().is_some_and(|(_, cancelled)| *cancelled);
        self.traffic.ended(open.number, was_cancelled);
        for (number, response) in std::mem::take(&mut open.hops) {
            let response = self.response(number, response, Vec::new());
            self.feed.signal(Signal::Response(response));
        }
        let failure = failure.map(|(error, cancelled)| Signal::RequestFailed {
            request: open.number,
            error,
            cancelled,
        });
        let Some((data, headers_arrival)) = open.response.take() else {
            let closed = Message {
                request: open.number,
                direction: MessageDirection::Closed,
                body: None,
                binary: false,
            };
            self.feed.signal(failure.unwrap_or(Signal::Message(closed)));
            return None;
        };
        let (wire_status, cookies) = raw.unwrap_or_default();
        let is_unchanged =
            open.method == "GET" && (open.is_cached || data.from_disk_cache || wire_status == 304);
        let mut timing = Timing {
            headers: headers_arrival,
            end: (!was_cancelled).then(|| self.arrival()),
            ..Timing::default()
        };
        timing.streamed = !is_unchanged && open.was_streamed(&timing);
        let mut response = self.response(open.number, data, cookies);
        response.timing = Some(timing);
        // The bytes from before streaming began may still be on their way.
        let streamed = open
            .streamed
            .filter(|bytes| !bytes.is_empty() && bytes.len() as u64 >= open.length);
        let streamed = streamed.map(|bytes| Content {
            bytes,
            is_decoded: false,
        });
        let has_no_body = [204, 205, 304].contains(&response.status)
            || open.resource == "preflight"
            || open.method == "HEAD";
        let mut finished = Finished {
            id: id.to_owned(),
            session: session.map_or(open.session, str::to_owned),
            method: open.method,
            url: open.url,
            response,
            parts: open.parts,
            failure,
        };
        if is_unchanged && let Some(&(body, utf8)) = self.bodies.get(&finished.url) {
            finished.response.body = body;
            finished.response.utf8 = utf8;
            self.log(finished);
        } else if open.length > MAX_BODY_BYTES {
            self.log_without(finished, too_large());
        } else if has_no_body {
            self.log(finished);
        } else if let Some(content) = early.or(streamed) {
            self.log_with(finished, content);
        } else {
            return Some(BodyRequest::Whole(Box::new(finished)));
        }
        None
    }

    pub fn excuse(&mut self, id: &str) {
        match self.open.get(id) {
            Some(open) => self.traffic.excuse(open.number),
            None => drop(self.excused.insert(id.to_owned())),
        }
    }

    fn store(&self, body: &[u8]) -> Option<Hash> {
        (1..=MAX_BODY_BYTES)
            .contains(&(body.len() as u64))
            .then(|| self.feed.recorder.put_blob(body).ok())
            .flatten()
    }

    /// Gives up the requests of a document that has been replaced; the browser does not always say so.
    pub fn leave_document(&mut self, frame: &str, new_loader: &str) -> Vec<BodyRequest> {
        self.give_up(|open| {
            open.frame == frame && open.loader != new_loader && !open.loader.is_empty()
        })
    }

    pub fn leave_frame(&mut self, frame: &str) -> Vec<BodyRequest> {
        self.give_up(|open| open.frame == frame)
    }

    pub fn leave_session(&mut self, session: &str) -> Vec<BodyRequest> {
        self.give_up(|open| open.session == session && open.resource != "document")
    }

    pub fn leave_all(&mut self) -> Vec<BodyRequest> {
        self.give_up(|_| true)
    }

    fn give_up(&mut self, is_lost: impl Fn(&Open) -> bool) -> Vec<BodyRequest> {
        let mut lost: Vec<_> = self
            .open
            .iter()
            .filter(|(_, open)| is_lost(open))
            .map(|(id, open)| (open.number, id.clone()))
            .collect();
        lost.sort();
        lost.into_iter()
            .filter_map(|(_, id)| self.finish(&id, None, Some(("the page was left".into(), true))))
            .collect()
    }

    /// Whether a frame waits for the first byte of its next document.
    pub fn awaits_document(&self, frame: &str) -> bool {
        self.open.values().any(|open| {
            open.resource == "document" && open.frame == frame && open.response.is_none()
        })
    }
}

/// Whether a script may read this response for as long as it stays open. Code and media are of use only when whole.
fn may_be_stream(headers: &[Header]) -> bool {
    let content_type = header(headers, "content-type").unwrap_or("");
    let is_asset = ["text/css", "application/wasm", "image/", "font/"]
        .iter()
        .any(|kind| content_type.starts_with(kind));
    declared_length(headers).is_none() && !is_asset
}

pub(super) fn post_data(entries: &[protocol::PostData]) -> Vec<u8> {
    entries
        .iter()
        .flat_map(|entry| STANDARD.decode(&entry.bytes).unwrap_or_default())
        .collect()
}
