//! Turns the browser's network events into signals, with their bodies and without their secrets.

mod sockets;

use std::collections::{HashMap, HashSet, VecDeque};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Hash, Header, Message, MessageDirection, Request, Response, Signal, header};
use serde_json::value::RawValue;

use super::allowance::Allowance;
use super::connection::parse;
use super::protocol::header_list;
use super::protocol::{
    self, ExtraInfo, RequestProgress, RequestSent, ResponseBody, ResponseData, ResponseReceived,
};
use super::traffic::Traffic;
use crate::Feed;

pub(super) const MAX_BODY_BYTES: u64 = 20 << 20;

pub(super) struct Network {
    feed: Feed,
    pub traffic: Traffic,
    count: u64,
    requests: Allowance,
    messages: Allowance,
    open: HashMap<String, Open>,
    /// The status and cookies of each response as it came over the wire; the page's view has neither.
    raw: HashMap<String, VecDeque<(u16, Vec<Header>)>>,
    /// The body last fetched for each URL, which spares fetching what the cache served.
    bodies: HashMap<String, (Option<Hash>, bool)>,
    /// Requests that a replay holds back, so that nothing waits for them.
    excused: HashSet<String>,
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
    is_get: bool,
    is_cached: bool,
    length: u64,
    /// Redirects that wait for their raw headers.
    hops: VecDeque<(u64, ResponseData)>,
    response: Option<ResponseData>,
    /// The part that has arrived of a body that may never end.
    streamed: Option<Vec<u8>>,
}

/// What the browser must be asked before a response can be logged.
pub(super) enum Errand {
    FetchBody(Box<Finished>),
    Stream { id: String, session: String },
}

pub(super) struct Finished {
    pub id: String,
    pub session: String,
    url: String,
    response: Response,
    failure: Option<Signal>,
}

impl Network {
    pub fn new(feed: Feed) -> Self {
        let (open, raw, bodies, excused) = Default::default();
        let requests = Allowance::new("requests", 10_000, 30_000, 100);
        let messages = Allowance::new("socket and stream messages", 10_000, 30_000, 100);
        Self {
            feed,
            traffic: Traffic::default(),
            count: 0,
            requests,
            messages,
            open,
            raw,
            bodies,
            excused,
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
    ) -> Option<Errand> {
        match method.strip_prefix("Network.")? {
            "requestWillBeSent" => self.sent(session, parse(params).ok()?, is_tab),
            "requestWillBeSentExtraInfo" => {
                let mut headers = header_list(parse::<ExtraInfo>(params).ok()?.headers);
                self.feed.recorder.secrets().scrub_headers(&mut headers);
            }
            "responseReceivedExtraInfo" => self.raw_response(parse(params).ok()?),
            "requestServedFromCache" => {
                self.open
                    .get_mut(&parse::<RequestProgress>(params).ok()?.request_id)?
                    .is_cached = true
            }
            "responseReceived" => return self.answered(parse(params).ok()?),
            "dataReceived" => {
                let progress: RequestProgress = parse(params).ok()?;
                let open = self.open.get_mut(&progress.request_id)?;
                open.length += progress.data_length;
                self.traffic.progressed(open.number);
                open.streamed
                    .as_mut()
                    .filter(|_| open.length <= MAX_BODY_BYTES)?
                    .extend(STANDARD.decode(progress.data).ok()?);
            }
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
                let cancelled = canceled || error == "net::ERR_ABORTED";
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
        secrets.scrub_headers(&mut headers);
        let body = secrets.scrub_body(header(&headers, "content-type").unwrap_or(""), &body, true);
        let url = secrets.scrub_url(&request.url);
        let url = secrets.conceal_text(&url).into_owned();
        drop(secrets);
        self.traffic
            .sent(number, &request.method, &url, &resource, &body);
        let (is_get, body) = (request.method == "GET", self.store(&body));
        self.feed.signal(Signal::Request(Request {
            request: number,
            method: request.method,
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
            is_get,
            is_cached: false,
            length: 0,
            hops,
            response: None,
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

    fn answered(
        &mut self,
        ResponseReceived {
            request_id,
            response,
        }: ResponseReceived,
    ) -> Option<Errand> {
        let open = self.open.get_mut(&request_id)?;
        self.traffic.progressed(open.number);
        if open.resource == "eventsource" {
            let number = open.number;
            self.feed.signal(Signal::Response(self.response(
                number,
                response,
                Vec::new(),
            )));
            return None;
        }
        let is_stream = response.headers.iter().any(|(name, value)| {
            name.eq_ignore_ascii_case("content-type") && value.contains("event-stream")
        });
        open.response = Some(response);
        is_stream.then(|| {
            open.streamed = Some(Vec::new());
            Errand::Stream {
                id: request_id,
                session: open.session.clone(),
            }
        })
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
        Response {
            request,
            status: data.status,
            headers,
            body: None,
            utf8: false,
            body_omitted: None,
            from_worker: data.from_service_worker,
        }
    }

    fn finish(
        &mut self,
        id: &str,
        session: Option<&str>,
        failure: Option<(String, bool)>,
    ) -> Option<Errand> {
        let raw = self.raw.remove(id).and_then(|mut raw| raw.pop_back());
        let open = self.open.remove(id)?;
        self.traffic.ended(
            open.number,
            failure.as_ref().is_some_and(|(_, cancelled)| *cancelled),
        );
        for (number, response) in open.hops {
            self.feed.signal(Signal::Response(self.response(
                number,
                response,
                Vec::new(),
            )));
        }
        let failure = failure.map(|(error, cancelled)| Signal::RequestFailed {
            request: open.number,
            error,
            cancelled,
        });
        let Some(data) = open.response else {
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
            open.is_get && (open.is_cached || data.from_disk_cache || wire_status == 304);
        let response = self.response(open.number, data, cookies);
        let session = session.map_or(open.session, str::to_owned);
        let mut finished = Finished {
            id: id.to_owned(),
            session,
            url: open.url,
            response,
            failure,
        };
        if let Some(&(body, utf8)) = self.bodies.get(&finished.url).filter(|_| is_unchanged) {
            (finished.response.body, finished.response.utf8) = (body, utf8);
        } else if open.length > MAX_BODY_BYTES {
            finished.response.body_omitted =
                Some(format!("it is larger than {} MiB", MAX_BODY_BYTES >> 20));
        } else if let Some(streamed) = open.streamed.filter(|streamed| !streamed.is_empty()) {
            finished.response.body = self.store(&self.scrubbed(&finished.response, &streamed));
        } else if ![204, 205, 304].contains(&finished.response.status)
            && open.resource != "preflight"
        {
            return Some(Errand::FetchBody(Box::new(finished)));
        }
        self.log(finished);
        None
    }

    /// Logs a response once the browser has given its body, or has failed to.
    pub fn deliver(&mut self, mut finished: Finished, body: Option<ResponseBody>) {
        let response = &mut finished.response;
        match body {
            Some(ResponseBody {
                body,
                base64_encoded,
                ..
            }) => {
                let bytes = if base64_encoded {
                    STANDARD.decode(body).unwrap_or_default()
                } else {
                    body.into_bytes()
                };
                let is_html = header(&response.headers, "content-type")
                    .is_some_and(|kind| kind.contains("html"));
                self.saw_declarative_roots |=
                    is_html && String::from_utf8_lossy(&bytes).contains("shadowrootmode");
                (response.body, response.utf8) = (
                    self.store(&self.scrubbed(response, &bytes)),
                    !base64_encoded,
                );
                self.bodies
                    .insert(finished.url.clone(), (response.body, response.utf8));
            }
            None if header(&response.headers, "content-length") == Some("0") => {}
            None => response.body_omitted = Some("the browser did not keep it".into()),
        }
        self.log(finished);
    }

    pub fn omit(&self, mut finished: Finished, reason: &str) {
        finished.response.body_omitted = Some(reason.to_owned());
        self.log(finished);
    }

    pub fn excuse(&mut self, id: &str) {
        match self.open.get(id) {
            Some(open) => self.traffic.excuse(open.number),
            None => drop(self.excused.insert(id.to_owned())),
        }
    }

    fn scrubbed<'a>(&self, response: &Response, body: &'a [u8]) -> std::borrow::Cow<'a, [u8]> {
        self.feed.recorder.secrets().scrub_body(
            header(&response.headers, "content-type").unwrap_or(""),
            body,
            false,
        )
    }

    fn log(&self, finished: Finished) {
        self.feed.signal(Signal::Response(finished.response));
        finished
            .failure
            .into_iter()
            .for_each(|failure| self.feed.signal(failure));
    }

    fn store(&self, body: &[u8]) -> Option<Hash> {
        (1..=MAX_BODY_BYTES)
            .contains(&(body.len() as u64))
            .then(|| self.feed.recorder.put_blob(body).ok())
            .flatten()
    }

    /// Gives up the requests of a document that has been replaced; the browser does not always say so.
    pub fn leave_document(&mut self, frame: &str, new_loader: &str) -> Vec<Errand> {
        self.give_up(|open| {
            open.frame == frame && open.loader != new_loader && !open.loader.is_empty()
        })
    }

    pub fn leave_frame(&mut self, frame: &str) -> Vec<Errand> {
        self.give_up(|open| open.frame == frame)
    }

    pub fn leave_session(&mut self, session: &str) -> Vec<Errand> {
        self.give_up(|open| open.session == session && open.resource != "document")
    }

    pub fn leave_all(&mut self) -> Vec<Errand> {
        self.give_up(|_| true)
    }

    fn give_up(&mut self, is_lost: impl Fn(&Open) -> bool) -> Vec<Errand> {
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

pub(super) fn post_data(entries: &[protocol::PostData]) -> Vec<u8> {
    entries
        .iter()
        .flat_map(|entry| STANDARD.decode(&entry.bytes).unwrap_or_default())
        .collect()
}
