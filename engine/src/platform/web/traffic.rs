//! Decides which network activity an idle wait includes. Streams, polls and long polls are left out.

use std::collections::HashMap;
use std::ops::Range;

use tokio::time::{Duration, Instant};
use tracing::trace;
use url::Url;

/// A data request that takes longer may be a long poll. Steps still wait for their own targets after that.
const DATA_TIMEOUT: Duration = Duration::from_secs(2);
/// A page does not work without its code, so documents, scripts and style sheets get much longer.
const CODE_TIMEOUT: Duration = Duration::from_secs(18);
/// A body that pauses this long after its headers is a stream, or one that the page never reads.
const BODY_TIMEOUT: Duration = Duration::from_millis(300);
/// Three similar requests this far apart, with no input between them, are a poll. A longer gap ends the poll.
const POLL_GAP: Range<Duration> = Duration::from_millis(80)..Duration::from_secs(3);
/// How long a socket may take to answer what the page sent.
const REPLY_TIMEOUT: Duration = Duration::from_millis(400);
/// How long a socket may take to go on with a burst of messages.
const BURST_GAP: Duration = Duration::from_millis(120);
/// A burst that lasts longer is a live feed, and is not waited for.
const MAX_BURST: Duration = Duration::from_secs(2);
/// A probe names at most this many requests.
const MAX_LISTED_REQUESTS: usize = 4;

/// Begins each entry of a probe that names a request.
pub(super) const REQUEST_PREFIX: &str = "request ";

/// The open requests of a context, and how long each is waited for.
#[derive(Default)]
pub(super) struct Traffic {
    open: HashMap<u64, Transfer>,
    /// The history of each group of similar requests, by their [`similarity_key`].
    histories: HashMap<String, History>,
    /// When a document, script or style sheet last finished loading.
    pub code_loaded_at: Option<Instant>,
    /// How often something has begun, or begun again, to be waited for.
    pub activity_count: u64,
    /// Whether a URL has had a user name, which the browser may remember for its site.
    has_sent_credentials: bool,
    epoch: usize,
}

/// A request, socket or event stream that is open.
struct Transfer {
    /// The method, and the URL without its query.
    label: String,
    key: String,
    kind: Kind,
    /// The number of the input after which it began.
    epoch: usize,
    began: Instant,
    awaited_until: Instant,
    /// retap itself holds its response back.
    is_held: bool,
    burst: Option<Burst>,
}

/// A run of messages on a socket or an event stream.
#[derive(Clone, Copy)]
struct Burst {
    began: Instant,
    last_message_at: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Code,
    Asset,
    Data,
    Channel,
}

/// What is known about requests that look alike.
struct History {
    last_seen: Instant,
    epoch: usize,
    repeats: u32,
    is_poll: bool,
    /// When a request ended that had stayed open for longer than it was waited for.
    slow_request_ended_at: Option<Instant>,
    is_long_poll: bool,
}

impl Kind {
    fn of(resource: &str) -> Self {
        match resource {
            "document" | "script" | "stylesheet" => Self::Code,
            "websocket" | "eventsource" => Self::Channel,
            "fetch" | "xhr" => Self::Data,
            _ => Self::Asset,
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Code => "a document, script or style sheet",
            Self::Asset => "an image or other asset",
            Self::Data => "a data request",
            Self::Channel => "a socket or event stream",
        }
    }
}

impl History {
    fn new(now: Instant, epoch: usize) -> Self {
        Self {
            last_seen: now,
            epoch,
            repeats: 0,
            is_poll: false,
            slow_request_ended_at: None,
            is_long_poll: false,
        }
    }

    /// Notes that another such request was sent.
    fn add_request(&mut self, now: Instant, epoch: usize) {
        if self.epoch != epoch {
            self.repeats = 0;
        } else if POLL_GAP.contains(&(now - self.last_seen)) {
            self.repeats += 1;
        }
        if self.repeats >= 2 {
            self.is_poll = true;
        }
        // A long poll is sent again as soon as it has ended.
        if let Some(ended_at) = self.slow_request_ended_at
            && now - ended_at < BODY_TIMEOUT
        {
            self.is_long_poll = true;
        }
        self.last_seen = now;
        self.epoch = epoch;
    }

    fn is_polling(&self) -> bool {
        self.is_poll || self.is_long_poll
    }
}

impl Traffic {
    /// Stops waiting for data that is already on its way, since the coming input did not cause it.
    pub fn begin_input(&mut self, epoch: usize) {
        self.epoch = epoch;
        let now = Instant::now();
        for transfer in self.open.values_mut() {
            if transfer.kind != Kind::Code {
                transfer.awaited_until = now;
            }
        }
        self.histories.retain(|_, history| {
            history.is_long_poll || history.last_seen.elapsed() < POLL_GAP.end
        });
    }

    /// Notes a new request, and decides how long it is waited for.
    pub fn sent(&mut self, request: u64, method: &str, url: &str, resource: &str, body: &[u8]) {
        let now = Instant::now();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let key = similarity_key(method, path, query, body);
        self.has_sent_credentials |= Url::parse(path).is_ok_and(|url| !url.username().is_empty());
        let kind = Kind::of(resource);
        let wait = if kind == Kind::Code {
            CODE_TIMEOUT
        } else if ["ping", "media", "prefetch"].contains(&resource) {
            Duration::ZERO
        } else if self.add_to_history(&key).is_polling() {
            trace!(request, "not waiting for a request that is part of a poll");
            Duration::ZERO
        } else {
            DATA_TIMEOUT
        };
        if !wait.is_zero() {
            self.activity_count += 1;
        }
        let short_path: String = path.chars().take(120).collect();
        let transfer = Transfer {
            label: format!("{method} {short_path}"),
            key,
            kind,
            epoch: self.epoch,
            began: now,
            awaited_until: now + wait,
            is_held: false,
            burst: None,
        };
        self.open.insert(request, transfer);
    }

    fn add_to_history(&mut self, key: &str) -> &History {
        let now = Instant::now();
        let entry = self.histories.entry(key.to_owned());
        let history = entry.or_insert_with(|| History::new(now, self.epoch));
        history.add_request(now, self.epoch);
        history
    }

    pub fn stop_awaiting(&mut self, request: u64) {
        if let Some(transfer) = self.open.get_mut(&request) {
            transfer.awaited_until = Instant::now();
            transfer.is_held = true;
        }
    }

    /// Notes that the headers or a part of the body arrived.
    pub fn progressed(&mut self, request: u64) {
        let now = Instant::now();
        if let Some(transfer) = self.open.get_mut(&request)
            && transfer.kind != Kind::Code
            && transfer.awaited_until > now
        {
            transfer.awaited_until = (now + BODY_TIMEOUT).min(transfer.began + DATA_TIMEOUT);
        }
    }

    /// Notes a message on a socket or an event stream.
    pub fn message(&mut self, request: u64, was_sent: bool) {
        let now = Instant::now();
        let Some(transfer) = self.open.get_mut(&request) else {
            return;
        };
        let began = match transfer.burst {
            Some(burst) if now - burst.last_message_at < REPLY_TIMEOUT => burst.began,
            _ => now,
        };
        transfer.burst = Some(Burst {
            began,
            last_message_at: now,
        });
        let is_live_feed = now - began >= MAX_BURST;
        if is_live_feed {
            transfer.awaited_until = now;
            return;
        }
        let wait = if was_sent { REPLY_TIMEOUT } else { BURST_GAP };
        transfer.awaited_until = now + wait;
        self.activity_count += 1;
    }

    pub fn ended(&mut self, request: u64, was_cancelled: bool) {
        let Some(transfer) = self.open.remove(&request) else {
            return;
        };
        let now = Instant::now();
        if transfer.kind == Kind::Code {
            self.code_loaded_at = Some(now);
        }
        let has_timed_out = now - transfer.began >= DATA_TIMEOUT;
        let has_outlasted_input = transfer.epoch != self.epoch;
        if transfer.kind == Kind::Data && (has_outlasted_input || has_timed_out) {
            let entry = self.histories.entry(transfer.key);
            let history = entry.or_insert_with(|| History::new(now, transfer.epoch));
            history.slow_request_ended_at = Some(now);
            if was_cancelled && has_timed_out {
                history.is_long_poll = true;
            }
        }
    }

    /// The transfers that are being waited for, with their request numbers, in no order.
    fn awaited_transfers(&self) -> impl Iterator<Item = (&u64, &Transfer)> {
        let now = Instant::now();
        self.open
            .iter()
            .filter(move |(_, transfer)| transfer.awaited_until > now)
    }

    /// Names the oldest requests that are being waited for, and says when the first wait ends.
    pub fn awaited(&self) -> (Vec<String>, Option<Instant>) {
        let mut transfers: Vec<_> = self.awaited_transfers().collect();
        transfers.sort_by_key(|(request, _)| **request);
        let labels = transfers
            .iter()
            .take(MAX_LISTED_REQUESTS)
            .map(|(_, transfer)| format!("{REQUEST_PREFIX}{}", transfer.label))
            .collect();
        let expiries = transfers.iter().map(|(_, transfer)| transfer.awaited_until);
        (labels, expiries.min())
    }

    /// The kind of each request that is being waited for, in no order.
    pub fn awaited_kinds(&self) -> Vec<&'static str> {
        self.awaited_transfers()
            .map(|(_, transfer)| transfer.kind.description())
            .collect()
    }

    pub fn awaits_any(&self) -> bool {
        self.awaited_transfers().next().is_some()
    }

    /// Names a document, script or style sheet that is still on its way.
    pub fn awaited_code(&self) -> Option<String> {
        self.awaited_transfers()
            .filter(|(_, transfer)| transfer.kind == Kind::Code)
            .map(|(_, transfer)| transfer.label.clone())
            .min()
    }

    /// Whether anything is open by which the page could still be sent something.
    pub fn has_open_requests(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether the context could be signed in after it has been cleared. A beacon outlives its tab, and may set a cookie.
    pub fn leaves_traces(&self) -> bool {
        let mut open = self.open.values();
        self.has_sent_credentials || open.any(|transfer| !transfer.label.starts_with("GET "))
    }

    /// Whether the input at `acted_at` started a request that is still open, or messages on a socket.
    pub fn expects_response(&self, acted_at: Instant) -> bool {
        self.open.values().any(|transfer| {
            let is_new = transfer.began >= acted_at;
            if transfer.kind == Kind::Channel {
                return is_new || transfer.burst.is_some_and(|burst| burst.began >= acted_at);
            }
            let history = self.histories.get(&transfer.key);
            is_new && !transfer.is_held && !history.is_some_and(History::is_polling)
        })
    }

    /// Whether something that holds up the load event is no longer waited for.
    pub fn has_stalled_asset(&self) -> bool {
        self.open.values().any(|transfer| {
            matches!(transfer.kind, Kind::Asset | Kind::Code)
                && transfer.awaited_until <= Instant::now()
        })
    }
}

/// A key that is equal for requests that differ only in the numbers of their queries and bodies.
fn similarity_key(method: &str, path: &str, query: &str, body: &[u8]) -> String {
    let body_start = String::from_utf8_lossy(&body[..body.len().min(400)]);
    let query = start_without_digits(query);
    let body = start_without_digits(&body_start);
    format!("{method} {path} {query} {body}")
}

fn start_without_digits(text: &str) -> String {
    text.chars()
        .filter(|character| !character.is_ascii_digit())
        .take(200)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_beacon_is_not_waited_for() {
        let mut traffic = Traffic::default();
        traffic.sent(1, "POST", "http://app.test/seen", "ping", b"");
        assert!(!traffic.awaits_any());
        assert_eq!(traffic.activity_count, 0);
    }

    #[test]
    fn an_input_ends_the_wait_for_earlier_data_but_not_for_code() {
        let mut traffic = Traffic::default();
        traffic.sent(1, "GET", "http://app.test/rows", "fetch", b"");
        traffic.sent(2, "GET", "http://app.test/app.js?v=3", "script", b"");
        traffic.begin_input(1);
        let (labels, _) = traffic.awaited();
        assert_eq!(labels, ["request GET http://app.test/app.js"]);
    }

    #[test]
    fn the_third_evenly_spaced_request_makes_a_poll() {
        let start = Instant::now();
        let mut history = History::new(start, 0);
        history.add_request(start, 0);
        history.add_request(start + Duration::from_secs(1), 0);
        assert!(!history.is_polling());
        history.add_request(start + Duration::from_secs(2), 0);
        assert!(history.is_polling());
    }

    #[test]
    fn requests_that_each_follow_an_input_are_no_poll() {
        let start = Instant::now();
        let mut history = History::new(start, 0);
        for epoch in 0..5 {
            history.add_request(start + Duration::from_secs(epoch as u64), epoch);
        }
        assert!(!history.is_polling());
    }
}
