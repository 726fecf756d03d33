//! Picks the recorded answer to a request: an exact match first, then by method, path and order.

use std::collections::HashMap;
use std::ops::Range;

use retap_store::{Exchange, Hash, Response};

/// This many identical writes are a poll, which may be answered again.
const POLL_REPEATS: usize = 3;

pub(super) struct Answer {
    url: String,
    body: Option<Hash>,
    sent: u64,
    pub is_used: bool,
    /// Where in the log it arrived; `None` if it never did.
    pub arrived: Option<u64>,
    pub response: Option<Response>,
    /// The last write before it arrived, which it may tell of.
    pub follows: Option<usize>,
}

pub(super) struct Answers {
    pub all: Vec<Answer>,
    by_path: HashMap<String, Vec<usize>>,
    /// Where each request that may change something was sent, and its place in `all`.
    writes: Vec<(u64, usize)>,
}

pub(super) fn is_read(method: &str) -> bool {
    ["GET", "HEAD", "OPTIONS"].contains(&method)
}

pub(super) fn path_of(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

impl Answers {
    pub fn of(exchanges: &[&Exchange<'_>]) -> Self {
        let mut answers = Self {
            all: Vec::new(),
            by_path: HashMap::new(),
            writes: Vec::new(),
        };
        for exchange in exchanges
            .iter()
            .filter(|it| !["websocket", "eventsource"].contains(&it.request.resource.as_str()))
        {
            let (request, position) = (exchange.request, answers.all.len());
            let was_abandoned = exchange.response.is_none()
                && exchange.failure.is_some_and(|(_, cancelled)| cancelled);
            // A stream that was still open is stored when it is left, but was being read all along.
            let was_streamed = exchange.response.is_some() && exchange.failure.is_some();
            // A tab that waits for its next document can do nothing else, so that is never held back.
            let arrived = if was_streamed || (request.top_level && !was_abandoned) {
                Some(exchange.sent)
            } else {
                exchange.finished.filter(|_| !was_abandoned)
            };
            answers.all.push(Answer {
                url: request.url.clone(),
                body: request.body,
                sent: exchange.sent.seq,
                is_used: false,
                arrived: arrived.map(|event| event.seq),
                response: exchange.response.cloned(),
                follows: None,
            });
            answers
                .by_path
                .entry(format!("{} {}", request.method, path_of(&request.url)))
                .or_default()
                .push(position);
            if !is_read(&request.method) && request.resource != "ping" {
                answers.writes.push((exchange.sent.seq, position));
            }
        }
        for position in 0..answers.all.len() {
            answers.all[position].follows = answers.all[position]
                .arrived
                .and_then(|arrived| answers.last_write_before(arrived));
        }
        answers
    }

    pub fn last_write_before(&self, seq: u64) -> Option<usize> {
        let before = self.writes.partition_point(|&(sent, _)| sent < seq);
        before.checked_sub(1).map(|last| self.writes[last].1)
    }

    /// Whether a write, if there is one, has been made again or belongs to an earlier input.
    pub fn has_happened(&self, write: Option<usize>, epoch: &Range<u64>) -> bool {
        write.is_none_or(|write| self.all[write].is_used || self.all[write].sent < epoch.start)
    }

    /// `epoch` is the stretch of the log that the replay has reached.
    pub fn take(
        &mut self,
        method: &str,
        url: &str,
        body: Option<Hash>,
        epoch: &Range<u64>,
    ) -> Option<usize> {
        let alike = self.by_path.get(&format!("{method} {}", path_of(url)))?;
        let exact: Vec<usize> = alike
            .iter()
            .copied()
            .filter(|&it| self.all[it].url == url && self.all[it].body == body)
            .collect();
        let may_repeat = |candidates: &[usize]| is_read(method) || candidates.len() >= POLL_REPEATS;
        let chosen = self.pick(&exact, may_repeat(&exact), epoch).or_else(|| {
            let closest = alike
                .iter()
                .map(|&it| shared_parameters(&self.all[it].url, url))
                .max();
            let close: Vec<usize> = alike
                .iter()
                .copied()
                .filter(|&it| Some(shared_parameters(&self.all[it].url, url)) == closest)
                .collect();
            // Asking again with nothing new but a number is a cache-buster; anything else is a new question.
            let without_numbers =
                |url: &str| url.replace(|it: char| it.is_ascii_digit() || it == '.', "");
            let is_buster = close.len() >= POLL_REPEATS
                || close.iter().any(|&it| {
                    is_cache_buster(&self.all[it].url)
                        && without_numbers(&self.all[it].url) == without_numbers(url)
                });
            self.pick(&close, may_repeat(&close) && is_buster, epoch)
                .or_else(|| self.pick(alike, false, epoch))
        })?;
        self.all[chosen].is_used = true;
        Some(chosen)
    }

    /// The next unused one of this epoch. Failing that, for what may repeat, the latest so far: the cache and
    /// the pace of a poll differ from run to run, and the state it tells of does not.
    fn pick(&self, candidates: &[usize], may_repeat: bool, epoch: &Range<u64>) -> Option<usize> {
        let unused = || {
            candidates
                .iter()
                .copied()
                .filter(|&it| !self.all[it].is_used)
        };
        let latest = || {
            candidates.iter().copied().rfind(|&it| {
                may_repeat && self.all[it].sent < epoch.end && self.all[it].arrived.is_some()
            })
        };
        unused()
            .find(|&it| epoch.contains(&self.all[it].sent))
            .or_else(latest)
            .or_else(|| unused().next())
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
        let mut answers = Answers {
            all: Vec::new(),
            by_path: HashMap::new(),
            writes: Vec::new(),
        };
        for (position, (method, url)) in requests.iter().enumerate() {
            let sent = position as u64 * 10;
            answers.all.push(Answer {
                url: (*url).into(),
                body: None,
                sent,
                is_used: false,
                arrived: Some(sent + 1),
                response: None,
                follows: None,
            });
            answers
                .by_path
                .entry(format!("{method} {}", path_of(url)))
                .or_default()
                .push(position);
        }
        answers
    }

    #[test]
    fn a_read_after_a_write_gets_the_later_answer_even_if_earlier_polls_went_unused() {
        let mut answers = recorded(&[
            ("GET", "/list"),
            ("GET", "/list"),
            ("POST", "/list"),
            ("GET", "/list"),
        ]);
        assert_eq!(answers.take("GET", "/list", None, &(0..15)), Some(0));
        assert_eq!(answers.take("POST", "/list", None, &(15..99)), Some(2));
        assert_eq!(answers.take("GET", "/list", None, &(15..99)), Some(3));
        assert_eq!(answers.take("GET", "/list", None, &(15..99)), Some(3));
        assert_eq!(answers.take("POST", "/list", None, &(15..99)), None);
    }

    #[test]
    fn cache_busters_match_by_the_rest_of_the_query_and_a_new_question_has_no_answer() {
        let mut answers = recorded(&[
            ("GET", "/q?kind=a&_=1798224596001"),
            ("GET", "/q?kind=b&_=1798224596002"),
            ("GET", "/s?page=1"),
        ]);
        assert_eq!(
            answers.take("GET", "/q?kind=b&_=1798224599999", None, &(0..99)),
            Some(1)
        );
        assert_eq!(
            answers.take("GET", "/q?kind=a&_=1798224599998", None, &(0..99)),
            Some(0)
        );
        assert_eq!(answers.take("GET", "/s?page=1", None, &(0..99)), Some(2));
        assert_eq!(answers.take("GET", "/s?page=2", None, &(0..99)), None);
    }
}
