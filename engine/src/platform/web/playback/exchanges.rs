//! Matches a request with a recorded exchange: an exact match first, then by method, path and order.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{
    DeliveryPosition, Exchange, Hash, Request, Response, ResponseSource, Run, Timing,
};

use super::order::arrival_of;
use super::substitutions::without_digits;
use crate::screen::page::with_sorted_query;

/// This many identical writes are a poll, which may be answered again.
const POLL_REPEATS: usize = 3;

/// Matches a timestamp in seconds or milliseconds. Its first five digits stay the same for a day.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| static_regex("([0-9]{5})[0-9]{5,}"));

/// A recorded request and what came of it: an owned copy of the log's [`Exchange`], with its state in the replay.
pub(super) struct RecordedExchange {
    pub request: Request,
    /// The request's URL with its query sorted, since the order of parameters means nothing.
    sorted_url: String,
    /// The hash of the request's body without its digits.
    body_shape: Option<Hash>,
    /// The position in the log at which the request was sent.
    pub sent: u64,
    /// The page has made the request again.
    pub is_used: bool,
    /// It is a write that the replay has stopped waiting for.
    is_abandoned: bool,
    /// When the page could act on it; `None` if it never could.
    pub arrival: Option<DeliveryPosition>,
    pub response: Option<Response>,
    /// The request failed, or its body broke off.
    pub has_failed: bool,
    pub is_stubbed: bool,
    /// The last write that was sent before the response arrived. The response may reflect it.
    pub preceding_write: Option<usize>,
    /// How many page events of its stream are done.
    pub pieces_done: usize,
}

/// A request of the replay, as it would read in the recording.
pub(super) struct NewRequest {
    method: String,
    /// With its query sorted.
    url: String,
    body: Option<Hash>,
    body_shape: Option<Hash>,
}

/// The recorded exchanges of one surface, except for its sockets and event streams.
#[derive(Default)]
pub(super) struct RecordedExchanges {
    pub all: Vec<RecordedExchange>,
    /// Positions in `all`, by [`key_of`].
    by_path: HashMap<String, Vec<usize>>,
    /// Where each request that may change something was sent, and its place in `all`.
    writes: Vec<(u64, usize)>,
}

fn is_read(method: &str) -> bool {
    ["GET", "HEAD", "OPTIONS"].contains(&method)
}

/// Whether the request opens a socket or an event stream.
pub(super) fn is_channel(request: &Request) -> bool {
    ["websocket", "eventsource"].contains(&request.resource.as_str())
}

/// A hash that is equal for bodies that differ only in their digits.
fn shape_of(body: &[u8]) -> Hash {
    Hash::of(&without_digits(body))
}

/// A URL without its query and fragment.
pub(super) fn path_of(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

/// The method and the path, with any timestamp in it cut short.
fn key_of(method: &str, url: &str) -> String {
    format!("{method} {}", TIMESTAMP.replace_all(path_of(url), "$1"))
}

impl NewRequest {
    pub fn new(method: &str, url: &str, body: &[u8]) -> Self {
        let body = if body.is_empty() { None } else { Some(body) };
        Self {
            method: method.to_owned(),
            url: with_sorted_query(url),
            body: body.map(Hash::of),
            body_shape: body.map(shape_of),
        }
    }
}

impl RecordedExchange {
    fn new(request: Request, sent: u64) -> Self {
        Self {
            sorted_url: with_sorted_query(&request.url),
            request,
            body_shape: None,
            sent,
            is_used: false,
            is_abandoned: false,
            arrival: None,
            response: None,
            has_failed: false,
            is_stubbed: false,
            preceding_write: None,
            pieces_done: 0,
        }
    }

    fn of(run: &Run, logged: &Exchange<'_>) -> Self {
        let mut exchange = Self::new(logged.request.clone(), logged.sent.seq);
        exchange.response = logged.response.cloned();
        exchange.has_failed = logged.failure.is_some_and(|(_, cancelled)| !cancelled);
        exchange.is_stubbed = logged.is_stubbed();
        // A damaged blob is reported if its request is made again.
        let body = exchange.request.body.and_then(|hash| run.blob(hash).ok());
        exchange.body_shape = body.map(|body| shape_of(&body));
        exchange.arrival = exchange.find_arrival(run, logged);
        exchange
    }

    /// When the page could first act on the response or the failure.
    fn find_arrival(&self, run: &Run, logged: &Exchange<'_>) -> Option<DeliveryPosition> {
        let was_cancelled = logged.failure.is_some() && !self.has_failed;
        if was_cancelled && self.response.is_none() {
            return None;
        }
        let sent = arrival_of(run, self.sent);
        // A tab that waits for its next document can do nothing else, so that is never held back.
        if self.request.top_level {
            return Some(sent);
        }
        if let Some(timing) = self.timing() {
            let is_used_whole =
                !self.is_stream() && (self.is_data() || self.request.resource == "script");
            if is_used_whole {
                return Some(timing.end.unwrap_or(timing.headers));
            }
            return Some(timing.headers);
        }
        // In format 1, a stream that was still open is stored when it is left, but was being read all along.
        if self.response.is_some() && logged.failure.is_some() {
            return Some(sent);
        }
        logged.finished.map(|event| arrival_of(run, event.seq))
    }

    pub fn timing(&self) -> Option<&Timing> {
        self.response.as_ref()?.timing.as_ref()
    }

    pub fn is_data(&self) -> bool {
        ["fetch", "xhr"].contains(&self.request.resource.as_str())
            && self.request.method != "OPTIONS"
    }

    /// Whether it is a script that did not come from the cache. A replay may not ask for one that did.
    pub fn is_fresh_script(&self) -> bool {
        let source = self.response.as_ref().map(|response| response.served_by);
        self.request.resource == "script" && source != Some(ResponseSource::Cache)
    }

    /// Whether a service worker gave the response. In a replay that worker answers again by itself.
    pub fn is_from_worker(&self) -> bool {
        let response = self.response.as_ref();
        response.is_some_and(|response| response.from_worker)
    }

    /// Whether the page gets the body piece by piece.
    pub fn is_stream(&self) -> bool {
        let is_in_pieces = |timing: &Timing| timing.streamed || self.has_failed;
        self.is_data() && self.timing().is_some_and(is_in_pieces)
    }

    /// When each piece of a stream arrived, and then its end.
    pub fn stream_arrivals(&self) -> Vec<DeliveryPosition> {
        match self.timing() {
            Some(timing) if self.is_stream() => {
                let pieces = timing.pieces.iter().map(|piece| piece.arrival);
                pieces.chain(timing.end).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether the body ended. The browser reports no end of a body that the page does not read.
    pub fn has_ended(&self) -> bool {
        self.timing().is_none_or(|timing| timing.end.is_some())
    }

    /// Whether the page needs the body to behave as recorded. It does not need a video or the reply to a beacon.
    pub fn is_needed(&self) -> bool {
        !["media", "ping", "prefetch", "other"].contains(&self.request.resource.as_str())
    }
}

impl RecordedExchanges {
    pub fn of(run: &Run, logged_exchanges: &[&Exchange<'_>]) -> Self {
        let mut exchanges = Self::default();
        for logged in logged_exchanges {
            if !is_channel(logged.request) {
                exchanges.add(RecordedExchange::of(run, logged));
            }
        }
        for position in 0..exchanges.all.len() {
            exchanges.all[position].preceding_write =
                exchanges.write_before(&exchanges.all[position]);
        }
        exchanges
    }

    /// The last write that was sent before the exchange's response began to arrive.
    fn write_before(&self, exchange: &RecordedExchange) -> Option<usize> {
        let arrival = exchange.arrival?;
        // A preflight is answered before the browser lets its write be seen.
        if exchange.request.method == "OPTIONS" {
            return None;
        }
        // The browser reports the end of a response after the page has handled it, and so after what that sent.
        let begun = exchange.timing().map_or(arrival, |timing| timing.headers);
        self.last_write_before(begun.before.min(arrival.before))
    }

    fn add(&mut self, exchange: RecordedExchange) {
        let position = self.all.len();
        let request = &exchange.request;
        let key = key_of(&request.method, &request.url);
        self.by_path.entry(key).or_default().push(position);
        let reached_server = exchange.arrival.is_some();
        if !is_read(&request.method)
            && request.resource != "ping"
            && reached_server
            && !exchange.is_from_worker()
        {
            self.writes.push((exchange.sent, position));
        }
        self.all.push(exchange);
    }

    pub fn last_write_before(&self, seq: u64) -> Option<usize> {
        let before = self.writes.partition_point(|&(sent, _)| sent < seq);
        before.checked_sub(1).map(|last| self.writes[last].1)
    }

    /// Stops waiting for the page to repeat the last write before this position of the log.
    pub fn abandon_write_before(&mut self, seq: u64) {
        if let Some(write) = self.last_write_before(seq) {
            self.all[write].is_abandoned = true;
        }
    }

    /// Whether a write, if there is one, has been made again, has been abandoned, or belongs to an earlier input.
    pub fn has_happened(&self, write: Option<usize>, input_range: &Range<u64>) -> bool {
        let write = write.map(|write| &self.all[write]);
        write.is_none_or(|write| {
            write.is_used || write.is_abandoned || write.sent < input_range.start
        })
    }

    /// Picks the exchange for a request and marks it as used. `input_range` runs from the latest input to the next.
    pub fn take(&mut self, request: &NewRequest, input_range: &Range<u64>) -> Option<usize> {
        let alike = self.by_path.get(&key_of(&request.method, &request.url))?;
        // A response from a service worker is used only for a page that the worker does not control yet.
        let from_network = self.filtered(alike, |exchange| !exchange.is_from_worker());
        let chosen = self
            .choose(request, &from_network, input_range)
            .or_else(|| self.choose(request, alike, input_range))?;
        self.all[chosen].is_used = true;
        Some(chosen)
    }

    fn filtered(
        &self,
        candidates: &[usize],
        keeps: impl Fn(&RecordedExchange) -> bool,
    ) -> Vec<usize> {
        let candidates = candidates.iter().copied();
        candidates
            .filter(|&index| keeps(&self.all[index]))
            .collect()
    }

    fn choose(
        &self,
        request: &NewRequest,
        alike: &[usize],
        input_range: &Range<u64>,
    ) -> Option<usize> {
        let may_repeat =
            |candidates: &[usize]| is_read(&request.method) || candidates.len() >= POLL_REPEATS;
        let exact = self.filtered(alike, |exchange| {
            exchange.sorted_url == request.url && exchange.request.body == request.body
        });
        if let Some(chosen) = self.pick(&exact, may_repeat(&exact), input_range) {
            return Some(chosen);
        }
        let closest = self.closest(request, alike);
        // A request that is sent again with nothing new but a number has a cache-buster. Any other is a new request.
        let is_repeat = closest.len() >= POLL_REPEATS
            || closest.iter().any(|&index| {
                differs_only_by_cache_buster(&self.all[index].sorted_url, &request.url)
            });
        self.pick(&closest, may_repeat(&closest) && is_repeat, input_range)
            .or_else(|| self.pick(alike, false, input_range))
    }

    /// The candidates that share the most query parameters with the request, and then the shape of its body.
    fn closest(&self, request: &NewRequest, candidates: &[usize]) -> Vec<usize> {
        let closeness = |exchange: &RecordedExchange| {
            let shared = shared_parameters(&exchange.request.url, &request.url);
            (shared, exchange.body_shape == request.body_shape)
        };
        let best = candidates
            .iter()
            .map(|&index| closeness(&self.all[index]))
            .max();
        self.filtered(candidates, |exchange| Some(closeness(exchange)) == best)
    }

    /// Picks the next unused candidate in `input_range`, else the latest so far if it may repeat, else any unused one.
    ///
    /// The cache and the rate of a poll differ from run to run, but the server's state that they report does not.
    fn pick(
        &self,
        candidates: &[usize],
        may_repeat: bool,
        input_range: &Range<u64>,
    ) -> Option<usize> {
        let unused = self.filtered(candidates, |exchange| !exchange.is_used);
        let current = self.filtered(&unused, |exchange| input_range.contains(&exchange.sent));
        let repeatable = self.filtered(candidates, |exchange| {
            may_repeat && exchange.sent < input_range.end && exchange.arrival.is_some()
        });
        let chosen = current.first().or(repeatable.last()).or(unused.first());
        chosen.copied()
    }
}

fn parameters(url: &str) -> impl Iterator<Item = &str> {
    url.split_once('?')
        .into_iter()
        .flat_map(|(_, query)| query.split('&'))
}

fn shared_parameters(one: &str, other: &str) -> usize {
    parameters(one)
        .filter(|pair| parameters(other).any(|theirs| theirs == *pair))
        .count()
}

/// Whether the recorded URL has a long number in its query, and the two are the same but for their numbers.
fn differs_only_by_cache_buster(recorded: &str, new: &str) -> bool {
    let digit_count = |pair: &str| pair.bytes().filter(u8::is_ascii_digit).count();
    let has_cache_buster = parameters(recorded).any(|pair| digit_count(pair) >= 6);
    has_cache_buster && without_numbers(recorded) == without_numbers(new)
}

fn without_numbers(url: &str) -> String {
    let is_in_number = |character: char| character.is_ascii_digit() || character == '.';
    url.replace(is_in_number, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Requests in the order they were sent, ten log positions apart.
    fn recorded(requests: &[(&str, &str)]) -> RecordedExchanges {
        let mut exchanges = RecordedExchanges::default();
        for (position, (method, url)) in requests.iter().enumerate() {
            let request = Request {
                request: position as u64,
                method: (*method).into(),
                url: (*url).into(),
                resource: "fetch".into(),
                top_level: false,
                headers: Vec::new(),
                body: None,
            };
            let mut exchange = RecordedExchange::new(request, position as u64 * 10);
            exchange.arrival = Some(DeliveryPosition::default());
            exchanges.add(exchange);
        }
        exchanges
    }

    #[test]
    fn a_path_that_holds_the_clock_matches_on_the_same_day() {
        let mut exchanges = recorded(&[("PUT", "/notes/1798224596001")]);
        assert_eq!(
            exchanges.take(
                &NewRequest::new("PUT", "/notes/2798224596001", b""),
                &(0..99)
            ),
            None
        );
        assert_eq!(
            exchanges.take(
                &NewRequest::new("PUT", "/notes/1798224596077", b""),
                &(0..99)
            ),
            Some(0)
        );
    }

    #[test]
    fn a_read_after_a_write_gets_the_later_response_even_if_earlier_polls_went_unused() {
        let mut exchanges = recorded(&[
            ("GET", "/list"),
            ("GET", "/list"),
            ("POST", "/list"),
            ("GET", "/list"),
        ]);
        assert_eq!(
            exchanges.take(&NewRequest::new("GET", "/list", b""), &(0..15)),
            Some(0)
        );
        assert_eq!(
            exchanges.take(&NewRequest::new("POST", "/list", b""), &(15..99)),
            Some(2)
        );
        assert_eq!(
            exchanges.take(&NewRequest::new("GET", "/list", b""), &(15..99)),
            Some(3)
        );
        assert_eq!(
            exchanges.take(&NewRequest::new("GET", "/list", b""), &(15..99)),
            Some(3)
        );
        assert_eq!(
            exchanges.take(&NewRequest::new("POST", "/list", b""), &(15..99)),
            None
        );
    }

    #[test]
    fn a_read_with_its_query_in_another_order_is_the_same_read_and_may_repeat() {
        let mut exchanges = recorded(&[("GET", "/q?kind=a&page=1"), ("GET", "/q?kind=a&page=2")]);
        let reordered = NewRequest::new("GET", "/q?page=2&kind=a", b"");
        assert_eq!(exchanges.take(&reordered, &(0..99)), Some(1));
        assert_eq!(exchanges.take(&reordered, &(0..99)), Some(1));
    }

    #[test]
    fn cache_busters_match_by_the_rest_of_the_query_and_a_new_query_has_no_match() {
        let mut exchanges = recorded(&[
            ("GET", "/q?kind=a&_=1798224596001"),
            ("GET", "/q?kind=b&_=1798224596002"),
            ("GET", "/s?page=1"),
        ]);
        assert_eq!(
            exchanges.take(
                &NewRequest::new("GET", "/q?kind=b&_=1798224599999", b""),
                &(0..99)
            ),
            Some(1)
        );
        assert_eq!(
            exchanges.take(
                &NewRequest::new("GET", "/q?kind=a&_=1798224599998", b""),
                &(0..99)
            ),
            Some(0)
        );
        assert_eq!(
            exchanges.take(&NewRequest::new("GET", "/s?page=1", b""), &(0..99)),
            Some(2)
        );
        assert_eq!(
            exchanges.take(&NewRequest::new("GET", "/s?page=2", b""), &(0..99)),
            None
        );
    }
}
