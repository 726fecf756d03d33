//! Compares what two runs were answered when they asked the same thing.
//!
//! A read that only one run made is no difference, since caches and timers decide that.

use std::collections::{BTreeMap, HashMap, HashSet};

use retap_engine::screen::volatile::mask;
use retap_store::{Exchange, Hash, Result, Timeline, header};
use url::{Position, Url};

use super::{Difference, Kind};
use crate::inspect::compare::{Comparison, History, bodies};

const NOT_MODIFIED: u16 = 304;
/// A URL that gave this many answers, all different, is polled.
const POLLED_ANSWERS: usize = 4;

pub(super) struct Traffic<'a> {
    timelines: [&'a Timeline<'a>; 2],
    /// The requests whose answers change by themselves. Numbers in those are ticks.
    polled: HashSet<String>,
}

/// An answer as it is compared.
struct Answer {
    status: String,
    /// Absent if it was withheld or not kept.
    body: Option<Vec<String>>,
}

impl<'a> Traffic<'a> {
    pub fn new(timelines: [&'a Timeline<'a>; 2]) -> Self {
        let mut polled = HashSet::new();
        for timeline in timelines {
            for (key, exchanges) in by_request(&timeline.exchanges) {
                let changes_within_a_step = exchanges
                    .windows(3)
                    .any(|near| near[0].step == near[2].step && body(near[0]) != body(near[2]));
                let distinct = exchanges
                    .iter()
                    .map(|exchange| body(exchange))
                    .collect::<HashSet<_>>()
                    .len();
                let never_repeats = distinct >= POLLED_ANSWERS && distinct == exchanges.len();
                if exchanges[0].request.method == "GET" && (changes_within_a_step || never_repeats)
                {
                    polled.insert(key);
                }
            }
        }
        Self { timelines, polled }
    }

    /// Takes the positions of two aligned steps.
    pub fn compare(
        &self,
        comparison: &Comparison<'_>,
        before: usize,
        after: usize,
    ) -> Result<Vec<Difference>> {
        let earlier: HashMap<_, _> = by_request(self.timelines[0].exchanges_of(before))
            .into_iter()
            .collect();
        let mut differences = Vec::new();
        for (key, new) in by_request(self.timelines[1].exchanges_of(after)) {
            let raw = |exchange: &&Exchange<'_>| (status(exchange), body(exchange));
            if let Some(old) = earlier
                .get(&key)
                .filter(|old| !old.iter().map(raw).eq(new.iter().map(raw)))
            {
                differences.extend(Self::compare_answers(
                    comparison,
                    old,
                    &new,
                    self.polled.contains(&key),
                )?);
            }
        }
        Ok(differences)
    }

    fn compare_answers(
        comparison: &Comparison<'_>,
        old: &[&Exchange<'_>],
        new: &[&Exchange<'_>],
        is_polled: bool,
    ) -> Result<Option<Difference>> {
        let ones = answers(comparison.before.history, old, is_polled)?;
        let others = answers(comparison.after.history, new, is_polled)?;
        let only_before = ones
            .iter()
            .position(|one| !others.iter().any(|other| one.matches(other, comparison)));
        let only_after = others
            .iter()
            .position(|other| !ones.iter().any(|one| one.matches(other, comparison)));
        // With more answers on one side, an odd one may only have slipped in from the step before or after.
        let (one, other) = match (only_before, only_after) {
            (Some(one), Some(other)) => (one, other),
            (Some(odd), None) | (None, Some(odd)) if old.len() == new.len() && !is_polled => {
                (odd, odd)
            }
            _ => return Ok(None),
        };
        let (request, one, other) = (new[other].request, &ones[one], &others[other]);
        let place = Url::parse(&request.url).map_or(request.url.clone(), |url| {
            url[Position::BeforePath..].to_owned()
        });
        let asked = format!("{} {}", request.method, bodies::shortened(&place, 0));
        let Some((was, is)) = one
            .body
            .as_ref()
            .zip(other.body.as_ref())
            .filter(|_| one.status == other.status)
        else {
            let message = format!(
                "{asked} was answered with {}, not {}",
                other.status, one.status
            );
            return Ok(Some(Difference::new(Kind::Response, message)));
        };
        // What a document or an asset changes shows on the screens; a new build alone is no difference.
        let kind = if ["fetch", "xhr"].contains(&request.resource.as_str()) {
            Kind::Response
        } else {
            Kind::Asset
        };
        Ok(Some(Difference::new(
            kind,
            format!(
                "the response to {asked} differs: {}",
                bodies::first_change(was, is, |one, other| comparison.is_same_text(one, other))
            ),
        )))
    }
}

impl Answer {
    fn matches(&self, after: &Self, comparison: &Comparison<'_>) -> bool {
        let has_same_body = match (&self.body, &after.body) {
            (Some(before), Some(after)) => comparison.are_same_lines(before, after),
            _ => true,
        };
        self.status == after.status && has_same_body
    }
}

/// Groups the exchanges that came to an answer or a real failure.
fn by_request<'a>(exchanges: &'a [Exchange<'a>]) -> BTreeMap<String, Vec<&'a Exchange<'a>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for exchange in exchanges
        .iter()
        .filter(|exchange| status(exchange).is_some())
    {
        let key = format!(
            "{} {}",
            exchange.request.method,
            mask(&exchange.request.url)
        );
        groups.entry(key).or_default().push(exchange);
    }
    groups
}

fn status(exchange: &Exchange<'_>) -> Option<String> {
    match (exchange.response, exchange.failure) {
        (Some(response), _) => {
            (response.status != NOT_MODIFIED).then(|| response.status.to_string())
        }
        (None, Some((error, false))) => Some(error.to_owned()),
        _ => None,
    }
}

fn body(exchange: &Exchange<'_>) -> Option<Hash> {
    exchange.response?.body
}

fn answers(history: &History, exchanges: &[&Exchange<'_>], is_polled: bool) -> Result<Vec<Answer>> {
    let answer = |exchange: &&Exchange<'_>| {
        let is_lost = exchange.failure.is_some()
            || exchange.response.is_none_or(|it| it.body_omitted.is_some());
        let bytes = match body(exchange) {
            Some(hash) => history.body(hash)?,
            None => (!is_lost).then(Vec::new),
        };
        let headers = exchange
            .response
            .map_or(&[][..], |response| &response.headers);
        let content_type = header(headers, "content-type").unwrap_or_default();
        let mut body = bytes.map(|bytes| bodies::lines(&bytes, content_type));
        if is_polled {
            for line in body.iter_mut().flatten() {
                line.retain(|character| !character.is_ascii_digit());
            }
        }
        Ok(Answer {
            status: status(exchange).unwrap_or_default(),
            body,
        })
    };
    exchanges.iter().map(answer).collect()
}
