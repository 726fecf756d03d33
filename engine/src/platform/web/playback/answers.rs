//! Picks the recorded answer to a request: an exact match first, then by method, path and order.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Arrival, Exchange, Hash, Request, Response, ResponseSource, Run, Timing};

use super::echoes::skeleton;
use super::order::arrival_of;

/// This many identical writes are a poll, which may be answered again.
const POLL_REPEATS: usize = 3;

/// The clock in seconds or milliseconds. Its first five digits stay the same for a day.
static CLOCK_READING: LazyLock<Regex> = LazyLock::new(|| compiled("([0-9]{5})[0-9]{5,}"));

pub(super) struct Answer {
    pub request: Request,
    /// The hash of the request's body without its digits.
    skeleton: Option<Hash>,
    pub sent: u64,
    pub is_used: bool,
    /// It is a write that the replay has stopped waiting for.
    is_forgone: bool,
    /// When the page could act on it; `None` if it never could.
    pub arrival: Option<Arrival>,
    pub response: Option<Response>,
    /// The request failed, or its body broke off.
    pub has_failed: bool,
    /// The last write before it arrived, which it may tell of.
    pub follows: Option<usize>,
    /// How many turns its stream has had.
    pub pieces_given: usize,
}

/// A request of the replay, as it would read in the recording.
pub(super) struct Question {
    method: String,
    url: String,
    body: Option<Hash>,
    skeleton: Option<Hash>,
}

#[derive(Default)]
pub(super) struct Answers {
    pub all: Vec<Answer>,
    by_path: HashMap<String, Vec<usize>>,
    /// Where each request that may change something was sent, and its place in `all`.
    writes: Vec<(u64, usize)>,
}

fn is_read(method: &str) -> bool {
    ["GET", "HEAD", "OPTIONS"].contains(&method)
}

pub(super) fn path_of(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

fn key_of(method: &str, url: &str) -> String {
    format!("{method} {}", CLOCK_READING.replace_all(path_of(url), "$1"))
}

impl Question {
    pub fn new(method: &str, url: &str, body: &[u8]) -> Self {
        let body = Some(body).filter(|body| !body.is_empty());
        Self {
            method: method.to_owned(),
            url: url.to_owned(),
            body: body.map(Hash::of),
            skeleton: body.map(|body| Hash::of(&skeleton(body))),
        }
    }
}

impl Answer {
    fn new(request: Request, sent: u64) -> Self {
        Self {
            request,
            skeleton: None,
            sent,
            is_used: false,
            is_forgone: false,
            arrival: None,
            response: None,
            has_failed: false,
            follows: None,
            pieces_given: 0,
        }
    }

    fn of(run: &Run, exchange: &Exchange<'_>) -> Self {
        let mut answer = Self::new(exchange.request.clone(), exchange.sent.seq);
        answer.response = exchange.response.cloned();
        answer.has_failed = exchange.failure.is_some_and(|(_, cancelled)| !cancelled);
        // A damaged blob is reported if its request is made again.
        let body = answer.request.body.and_then(|hash| run.blob(hash).ok());
        answer.skeleton = body.map(|body| Hash::of(&skeleton(&body)));
        let sent = arrival_of(run, answer.sent);
        answer.arrival = match answer.timing() {
            _ if answer.response.is_none() && exchange.failure.is_some() && !answer.has_failed => {
                None
            }
            // A tab that waits for its next document can do nothing else, so that is never held back.
            _ if answer.request.top_level => Some(sent),
            Some(timing)
                if answer.is_stream()
                    || !answer.is_data() && answer.request.resource != "script" =>
            {
                Some(timing.headers)
            }
            Some(timing) => Some(timing.end.unwrap_or(timing.headers)),
            // In format 1, a stream that was still open is stored when it is left, but was being read all along.
            None if answer.response.is_some() && exchange.failure.is_some() => Some(sent),
            None => exchange.finished.map(|event| arrival_of(run, event.seq)),
        };
        answer
    }

    pub fn timing(&self) -> Option<&Timing> {
        self.response.as_ref()?.timing.as_ref()
    }

    pub fn is_data(&self) -> bool {
        ["fetch", "xhr"].contains(&self.request.resource.as_str())
            && self.request.method != "OPTIONS"
    }

    /// One that the cache served may not be asked for in a replay.
    pub fn is_fresh_script(&self) -> bool {
        let source = self.response.as_ref().map(|response| response.served_by);
        self.request.resource == "script" && source != Some(ResponseSource::Cache)
    }

    /// The service worker answers again by itself.
    pub fn is_from_worker(&self) -> bool {
        let response = self.response.as_ref();
        response.is_some_and(|response| response.from_worker)
    }

    pub fn is_stream(&self) -> bool {
        let is_in_pieces = |timing: &Timing| timing.streamed || self.has_failed;
        self.is_data() && self.timing().is_some_and(is_in_pieces)
    }

    /// When each piece of a stream arrived, and then its end.
    pub fn stream_arrivals(&self) -> Vec<Arrival> {
        match self.timing() {
            Some(timing) if self.is_stream() => {
                let pieces = timing.pieces.iter().map(|piece| piece.arrival);
                pieces.chain(timing.end).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The browser reports no end of a body that the page does not read.
    pub fn has_ended(&self) -> bool {
        self.timing().is_none_or(|timing| timing.end.is_some())
    }

    /// Whether a page without the body would be another page. It goes on without a film or a beacon's reply.
    pub fn is_needed(&self) -> bool {
        !["media", "ping", "prefetch", "other"].contains(&self.request.resource.as_str())
    }
}

impl Answers {
    pub fn of(run: &Run, exchanges: &[&Exchange<'_>]) -> Self {
        let mut answers = Self::default();
        for exchange in exchanges {
            if !["websocket", "eventsource"].contains(&exchange.request.resource.as_str()) {
                answers.add(Answer::of(run, exchange));
            }
        }
        for position in 0..answers.all.len() {
            let answer = &answers.all[position];
            // A preflight is answered before the browser lets its write be seen.
            if let Some(arrival) = answer.arrival
                && answer.request.method != "OPTIONS"
            {
                // The browser reports the end of a response after the page has handled it, and so after what that sent.
                let begun = answer.timing().map_or(arrival, |timing| timing.headers);
                answers.all[position].follows =
                    answers.last_write_before(begun.before.min(arrival.before));
            }
        }
        answers
    }

    fn add(&mut self, answer: Answer) {
        let position = self.all.len();
        let request = &answer.request;
        let key = key_of(&request.method, &request.url);
        self.by_path.entry(key).or_default().push(position);
        let reached_server = answer.arrival.is_some();
        if !is_read(&request.method)
            && request.resource != "ping"
            && reached_server
            && !answer.is_from_worker()
        {
            self.writes.push((answer.sent, position));
        }
        self.all.push(answer);
    }

    pub fn last_write_before(&self, seq: u64) -> Option<usize> {
        let before = self.writes.partition_point(|&(sent, _)| sent < seq);
        before.checked_sub(1).map(|last| self.writes[last].1)
    }

    pub fn forgo_write_before(&mut self, seq: u64) {
        if let Some(write) = self.last_write_before(seq) {
            self.all[write].is_forgone = true;
        }
    }

    /// Whether a write, if there is one, has been made again or belongs to an earlier input.
    pub fn has_happened(&self, write: Option<usize>, epoch: &Range<u64>) -> bool {
        let write = write.map(|write| &self.all[write]);
        write.is_none_or(|write| write.is_used || write.is_forgone || write.sent < epoch.start)
    }

    /// `epoch` is the stretch of the log that the replay has reached.
    pub fn take(&mut self, question: &Question, epoch: &Range<u64>) -> Option<usize> {
        let alike = self.by_path.get(&key_of(&question.method, &question.url))?;
        // What a service worker gave stands in only for a page that the worker does not control yet.
        let from_outside = self.narrowed(alike, |answer| !answer.is_from_worker());
        let chosen = self
            .choose(question, &from_outside, epoch)
            .or_else(|| self.choose(question, alike, epoch))?;
        self.all[chosen].is_used = true;
        Some(chosen)
    }

    fn narrowed(&self, candidates: &[usize], keeps: impl Fn(&Answer) -> bool) -> Vec<usize> {
        let candidates = candidates.iter().copied();
        candidates
            .filter(|&index| keeps(&self.all[index]))
            .collect()
    }

    fn choose(&self, question: &Question, alike: &[usize], epoch: &Range<u64>) -> Option<usize> {
        let may_repeat =
            |candidates: &[usize]| is_read(&question.method) || candidates.len() >= POLL_REPEATS;
        let exact = self.narrowed(alike, |answer| {
            answer.request.url == question.url && answer.request.body == question.body
        });
        if let Some(chosen) = self.pick(&exact, may_repeat(&exact), epoch) {
            return Some(chosen);
        }
        let closeness = |answer: &Answer| {
            let shared = shared_parameters(&answer.request.url, &question.url);
            (shared, answer.skeleton == question.skeleton)
        };
        let closest = alike.iter().map(|&index| closeness(&self.all[index])).max();
        let close = self.narrowed(alike, |answer| Some(closeness(answer)) == closest);
        // Asking again with nothing new but a number is a cache-buster; anything else is a new question.
        let without_numbers = |url: &str| {
            url.replace(
                |character: char| character.is_ascii_digit() || character == '.',
                "",
            )
        };
        let is_buster = close.len() >= POLL_REPEATS
            || close.iter().any(|&index| {
                let url = &self.all[index].request.url;
                is_cache_buster(url) && without_numbers(url) == without_numbers(&question.url)
            });
        self.pick(&close, may_repeat(&close) && is_buster, epoch)
            .or_else(|| self.pick(alike, false, epoch))
    }

    /// The next unused one of this epoch. Failing that, for what may repeat, the latest so far: the cache and
    /// the pace of a poll differ from run to run, and the state it tells of does not.
    fn pick(&self, candidates: &[usize], may_repeat: bool, epoch: &Range<u64>) -> Option<usize> {
        let unused = self.narrowed(candidates, |answer| !answer.is_used);
        let current = self.narrowed(&unused, |answer| epoch.contains(&answer.sent));
        let repeatable = self.narrowed(candidates, |answer| {
            may_repeat && answer.sent < epoch.end && answer.arrival.is_some()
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

fn is_cache_buster(url: &str) -> bool {
    parameters(url).any(|pair| pair.bytes().filter(u8::is_ascii_digit).count() >= 6)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Requests in the order they were sent, ten log positions apart.
    fn recorded(requests: &[(&str, &str)]) -> Answers {
        let mut answers = Answers::default();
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
            let mut answer = Answer::new(request, position as u64 * 10);
            answer.arrival = Some(Arrival::default());
            answers.add(answer);
        }
        answers
    }

    #[test]
    fn a_path_that_holds_the_clock_matches_on_the_same_day() {
        let mut answers = recorded(&[("PUT", "/notes/1798224596001")]);
        assert_eq!(
            answers.take(&Question::new("PUT", "/notes/2798224596001", b""), &(0..99)),
            None
        );
        assert_eq!(
            answers.take(&Question::new("PUT", "/notes/1798224596077", b""), &(0..99)),
            Some(0)
        );
    }

    #[test]
    fn a_read_after_a_write_gets_the_later_answer_even_if_earlier_polls_went_unused() {
        let mut answers = recorded(&[
            ("GET", "/list"),
            ("GET", "/list"),
            ("POST", "/list"),
            ("GET", "/list"),
        ]);
        assert_eq!(
            answers.take(&Question::new("GET", "/list", b""), &(0..15)),
            Some(0)
        );
        assert_eq!(
            answers.take(&Question::new("POST", "/list", b""), &(15..99)),
            Some(2)
        );
        assert_eq!(
            answers.take(&Question::new("GET", "/list", b""), &(15..99)),
            Some(3)
        );
        assert_eq!(
            answers.take(&Question::new("GET", "/list", b""), &(15..99)),
            Some(3)
        );
        assert_eq!(
            answers.take(&Question::new("POST", "/list", b""), &(15..99)),
            None
        );
    }

    #[test]
    fn cache_busters_match_by_the_rest_of_the_query_and_a_new_question_has_no_answer() {
        let mut answers = recorded(&[
            ("GET", "/q?kind=a&_=1798224596001"),
            ("GET", "/q?kind=b&_=1798224596002"),
            ("GET", "/s?page=1"),
        ]);
        assert_eq!(
            answers.take(
                &Question::new("GET", "/q?kind=b&_=1798224599999", b""),
                &(0..99)
            ),
            Some(1)
        );
        assert_eq!(
            answers.take(
                &Question::new("GET", "/q?kind=a&_=1798224599998", b""),
                &(0..99)
            ),
            Some(0)
        );
        assert_eq!(
            answers.take(&Question::new("GET", "/s?page=1", b""), &(0..99)),
            Some(2)
        );
        assert_eq!(
            answers.take(&Question::new("GET", "/s?page=2", b""), &(0..99)),
            None
        );
    }
}
