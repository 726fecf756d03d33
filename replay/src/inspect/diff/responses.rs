//! Compares the responses that two runs got to the same requests.
//!
//! A read that only one run made is not a difference, since caches and timers decide that.

use std::collections::{BTreeMap, HashSet};

use retap_engine::screen::volatile::mask;
use retap_store::{Exchange, Hash, Request, Result, Timeline, header};
use url::{Position, Url};

use super::{Difference, Kind};
use crate::inspect::compare::{Comparison, History, bodies};

const NOT_MODIFIED: u16 = 304;
/// A URL counts as polled if it gave at least this many responses and all of them differ.
const MIN_POLLED_RESPONSES: usize = 4;

pub(super) struct ResponseComparer<'a> {
    timelines: [&'a Timeline<'a>; 2],
    /// The requests whose responses change by themselves. Numbers in those responses are ignored.
    polled: HashSet<String>,
}

/// The parts of a response that are compared.
struct ComparableResponse {
    /// The HTTP status, or the network error.
    status: String,
    /// The lines of the body, or `None` if it was withheld or not kept.
    body: Option<Vec<String>>,
}

impl<'a> ResponseComparer<'a> {
    pub fn new(timelines: [&'a Timeline<'a>; 2]) -> Self {
        let mut polled = HashSet::new();
        for timeline in timelines {
            for (key, exchanges) in group_by_request(&timeline.exchanges) {
                if is_polled(&exchanges) {
                    polled.insert(key);
                }
            }
        }
        Self { timelines, polled }
    }

    /// Compares the responses within two aligned steps, which are given by their positions.
    pub fn compare(
        &self,
        comparison: &Comparison<'_>,
        before: usize,
        after: usize,
    ) -> Result<Vec<Difference>> {
        let old_groups = group_by_request(self.timelines[0].exchanges_of(before));
        let new_groups = group_by_request(self.timelines[1].exchanges_of(after));
        let mut differences = Vec::new();
        for (key, new) in new_groups {
            let Some(old) = old_groups.get(&key) else {
                continue;
            };
            if are_identical(old, &new) {
                continue;
            }
            let is_polled = self.polled.contains(&key);
            if let Some(difference) = compare_group(comparison, old, &new, is_polled)? {
                differences.push(difference);
            }
        }
        Ok(differences)
    }
}

/// Whether the responses to one request change by themselves. `exchanges` must not be empty.
fn is_polled(exchanges: &[&Exchange<'_>]) -> bool {
    if exchanges[0].request.method != "GET" {
        return false;
    }
    let changes_within_a_step = exchanges
        .windows(3)
        .any(|three| three[0].step == three[2].step && body_hash(three[0]) != body_hash(three[2]));
    let distinct: HashSet<_> = exchanges
        .iter()
        .map(|exchange| body_hash(exchange))
        .collect();
    let never_repeats = distinct.len() >= MIN_POLLED_RESPONSES && distinct.len() == exchanges.len();
    changes_within_a_step || never_repeats
}

/// Whether the responses are the same byte for byte, in which case no body has to be read.
fn are_identical(old: &[&Exchange<'_>], new: &[&Exchange<'_>]) -> bool {
    let fingerprint = |exchange: &&Exchange<'_>| (status(exchange), body_hash(exchange));
    old.iter().map(fingerprint).eq(new.iter().map(fingerprint))
}

/// Compares all the responses that each run got to one request, and returns the first difference.
fn compare_group(
    comparison: &Comparison<'_>,
    old_exchanges: &[&Exchange<'_>],
    new_exchanges: &[&Exchange<'_>],
    is_polled: bool,
) -> Result<Option<Difference>> {
    let old_responses = read_responses(comparison.before.history, old_exchanges, is_polled)?;
    let new_responses = read_responses(comparison.after.history, new_exchanges, is_polled)?;
    let only_in_old = old_responses
        .iter()
        .position(|old| !new_responses.iter().any(|new| old.matches(new, comparison)));
    let only_in_new = new_responses
        .iter()
        .position(|new| !old_responses.iter().any(|old| old.matches(new, comparison)));
    // If one run has more responses, an unmatched one may belong to the step before or after.
    let has_same_count = old_responses.len() == new_responses.len();
    let (old_position, new_position) = match (only_in_old, only_in_new) {
        (Some(old), Some(new)) => (old, new),
        (Some(position), None) | (None, Some(position)) if has_same_count && !is_polled => {
            (position, position)
        }
        _ => return Ok(None),
    };
    let request = new_exchanges[new_position].request;
    let old = &old_responses[old_position];
    let new = &new_responses[new_position];
    Ok(Some(describe_difference(comparison, request, old, new)))
}

fn describe_difference(
    comparison: &Comparison<'_>,
    request: &Request,
    old: &ComparableResponse,
    new: &ComparableResponse,
) -> Difference {
    let path = match Url::parse(&request.url) {
        Ok(url) => url[Position::BeforePath..].to_owned(),
        Err(_) => request.url.clone(),
    };
    let name = format!("{} {}", request.method, bodies::shortened(&path, 0));
    if old.status == new.status
        && let Some(old_body) = &old.body
        && let Some(new_body) = &new.body
    {
        // A new build alone is not a difference. If a changed document or asset matters, that
        // shows on the screens.
        let is_data = ["fetch", "xhr"].contains(&request.resource.as_str());
        let kind = if is_data { Kind::Response } else { Kind::Asset };
        let change = bodies::first_change(old_body, new_body, |old, new| {
            comparison.is_same_text(old, new)
        });
        return Difference::new(kind, format!("the response to {name} differs: {change}"));
    }
    let message = format!(
        "{name} was answered with {}, not {}",
        new.status, old.status
    );
    Difference::new(Kind::Response, message)
}

impl ComparableResponse {
    fn read(history: &History, exchange: &Exchange<'_>, is_polled: bool) -> Result<Self> {
        let response = exchange.response;
        let is_body_unknown = exchange.failure.is_some()
            || response.is_none_or(|response| response.body_omitted.is_some());
        let bytes = match body_hash(exchange) {
            Some(hash) => history.body(hash)?,
            None if is_body_unknown => None,
            None => Some(Vec::new()),
        };
        let content_type = response.and_then(|response| header(&response.headers, "content-type"));
        let mut body = bytes.map(|bytes| bodies::lines(&bytes, content_type.unwrap_or_default()));
        if is_polled && let Some(lines) = &mut body {
            for line in lines {
                line.retain(|character| !character.is_ascii_digit());
            }
        }
        Ok(Self {
            status: status(exchange).unwrap_or_default(),
            body,
        })
    }

    fn matches(&self, after: &Self, comparison: &Comparison<'_>) -> bool {
        let has_same_body = match (&self.body, &after.body) {
            (Some(before), Some(after)) => comparison.are_same_lines(before, after),
            _ => true,
        };
        self.status == after.status && has_same_body
    }
}

fn read_responses(
    history: &History,
    exchanges: &[&Exchange<'_>],
    is_polled: bool,
) -> Result<Vec<ComparableResponse>> {
    exchanges
        .iter()
        .map(|exchange| ComparableResponse::read(history, exchange, is_polled))
        .collect()
}

/// Groups exchanges by their method and masked URL, leaving out those without a [`status`].
fn group_by_request<'a>(exchanges: &'a [Exchange<'a>]) -> BTreeMap<String, Vec<&'a Exchange<'a>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for exchange in exchanges {
        if status(exchange).is_some() {
            let request = exchange.request;
            let key = format!("{} {}", request.method, mask(&request.url));
            groups.entry(key).or_default().push(exchange);
        }
    }
    groups
}

/// Returns the HTTP status or the network error. Returns `None` for a request that was cancelled,
/// is still open, or was answered with 304.
fn status(exchange: &Exchange<'_>) -> Option<String> {
    match (exchange.response, exchange.failure) {
        (Some(response), _) if response.status == NOT_MODIFIED => None,
        (Some(response), _) => Some(response.status.to_string()),
        (None, Some((error, false))) => Some(error.to_owned()),
        (None, _) => None,
    }
}

fn body_hash(exchange: &Exchange<'_>) -> Option<Hash> {
    exchange.response?.body
}
