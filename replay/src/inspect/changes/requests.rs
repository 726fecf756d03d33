//! Finds the requests that a new build sends otherwise than its baseline, and the files that it lacks.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_engine::screen::page::{Page, address, decoded, with_sorted_query};
use retap_engine::screen::state::Routes;
use retap_store::text::static_regex;
use retap_store::{Action, Exchange, ResponseSource, Timeline};

use super::walk::StepPair;
use super::{ChangeKind, Sighting};
use crate::inspect::compare::{WriteChange, WriteDifference};

/// A value with this many digits is a cache-buster or a time.
const MIN_GENERATED_DIGITS: usize = 8;

/// Matches the path of an endpoint that only collects measurements.
static TELEMETRY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)^POST .*[/_.-](?:analytics|telemetry|metrics?|track(?:ing)?|collect|beacons?|logs?|ping|vitals|rum|stats|heartbeat|page-?views?)(?:[/_.-]|$)",
    )
});

/// The reads of both runs.
pub(super) struct Requests<'a> {
    timelines: [&'a Timeline<'a>; 2],
    /// The URLs that each run read, with their queries in order.
    reads: [HashSet<String>; 2],
    /// The URLs that failed in the baseline.
    failed_before: HashSet<&'a str>,
}

impl<'a> Requests<'a> {
    pub fn new(timelines: [&'a Timeline<'a>; 2]) -> Self {
        let reads = timelines.map(|timeline| {
            let reads = timeline
                .exchanges
                .iter()
                .filter(|exchange| is_read(exchange));
            reads.map(sorted_url).collect()
        });
        let failed = timelines[0]
            .exchanges
            .iter()
            .filter(|exchange| has_error_status(exchange));
        Self {
            timelines,
            reads,
            failed_before: failed
                .map(|exchange| exchange.request.url.as_str())
                .collect(),
        }
    }

    /// Whether the replay made any data request that got no response.
    pub fn has_unanswered(&self) -> bool {
        let mut exchanges = self.timelines[1].exchanges.iter();
        exchanges.any(|exchange| is_data(exchange) && exchange.response.is_none())
    }

    /// Returns a sighting for each file that the step asked the new build for in vain.
    pub fn missing_files(&self, step: usize) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        for exchange in self.timelines[1].exchanges_of(step) {
            let request = exchange.request;
            let from_build = exchange
                .response
                .filter(|response| response.served_by == ResponseSource::Frontend);
            let Some(response) = from_build else {
                continue;
            };
            // A server that knows client-side routes answers with its index page for any file that it lacks.
            let is_code = ["script", "stylesheet"].contains(&request.resource.as_str());
            let content_type = retap_store::header(&response.headers, "content-type");
            let is_page = content_type.is_some_and(|kind| kind.starts_with("text/html"));
            let is_missing = response.status >= 400 || (is_code && is_page);
            let is_optional = ["other", "prefetch"].contains(&request.resource.as_str());
            if is_missing && !is_optional && !self.failed_before.contains(request.url.as_str()) {
                let path = Page::of(&request.url).to_string();
                let title = format!("the build has no {} {path}", request.resource);
                sightings.push(Sighting::new(ChangeKind::MissingFile, &path, title));
            }
        }
        sightings
    }

    /// The step's reads in one run that the other run never made.
    fn own_reads(&self, side: usize, step: usize) -> impl Iterator<Item = &Exchange<'a>> {
        let exchanges = self.timelines[side].exchanges_of(step).iter();
        exchanges.filter(move |exchange| {
            is_read(exchange) && !self.reads[1 - side].contains(&sorted_url(exchange))
        })
    }

    /// Returns a sighting for each read that lost a parameter or gives it another value.
    ///
    /// Such a read gets the recorded response all the same, so no screen would show the change.
    pub fn changed_reads(&self, step: &StepPair<'_>) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        for old in self.own_reads(0, step.new.index) {
            let path = path_of(&old.request.url);
            let same_path = self
                .own_reads(1, step.new.index)
                .filter(|new| path_of(&new.request.url) == path);
            let changes: Option<Vec<_>> = same_path
                .map(|new| {
                    Some((
                        new,
                        changed_parameter(step, &old.request.url, &new.request.url)?,
                    ))
                })
                .collect();
            if let Some((new, name)) = changes.as_ref().and_then(|changes| changes.first()) {
                sightings.push(replaced_read(old, new, &format!("{}|{name}", route(old))));
            }
        }
        sightings
    }

    /// Returns a sighting if the step asked for something that the recording lacks, in place of something that it has.
    pub fn unanswerable_read(&self, step: usize) -> Option<Sighting> {
        let new = self.own_reads(1, step).find(|new| new.response.is_none())?;
        let old = self.own_reads(0, step).next()?;
        let mut sighting = replaced_read(old, new, &route(new));
        sighting
            .details
            .push("The recording has no response to it.".into());
        Some(sighting)
    }
}

/// Returns the step's writes that differ, without added calls that only report measurements.
pub(super) fn writes(step: &StepPair<'_>) -> Vec<(WriteChange, Sighting)> {
    let mut sightings = Vec::new();
    for difference in step
        .comparison
        .write_changes(["the baseline", "the new build"])
    {
        let WriteDifference {
            change,
            route,
            message,
        } = difference;
        if change != WriteChange::Added || !TELEMETRY.is_match(&route) {
            let key = format!("{route}|{change:?}");
            sightings.push((change, Sighting::new(ChangeKind::Request, &key, message)));
        }
    }
    sightings
}

fn replaced_read(old: &Exchange<'_>, new: &Exchange<'_>, key: &str) -> Sighting {
    let [before, after] = [old, new].map(|read| decoded(&Page::of(&read.request.url).to_string()));
    let title = format!("GET {after} was sent in place of GET {before}");
    Sighting::new(ChangeKind::Request, key, title)
}

/// The first parameter of the old URL that the new one lacks, or has with another value.
fn changed_parameter(step: &StepPair<'_>, old: &str, new: &str) -> Option<String> {
    let old = address(old)?;
    let new = address(new)?;
    let is_typing = matches!(step.new.step.action, Action::Type { .. });
    let is_same = |before: &str, after: &str| {
        let digits = before.bytes().filter(u8::is_ascii_digit).count();
        // How much had been typed when a search was sent is a matter of timing.
        let is_partly_typed = is_typing && (before.starts_with(after) || after.starts_with(before));
        digits >= MIN_GENERATED_DIGITS
            || is_partly_typed
            || step.comparison.is_same_text(before, after)
    };
    let (name, _) = old.query_pairs().find(|(name, before)| {
        let mut others = new.query_pairs();
        !others.any(|(other, after)| other == *name && is_same(before, &after))
    })?;
    Some(name.into_owned())
}

fn is_data(exchange: &Exchange<'_>) -> bool {
    ["fetch", "xhr"].contains(&exchange.request.resource.as_str())
}

fn is_read(exchange: &Exchange<'_>) -> bool {
    let source = exchange.response.map(|response| response.served_by);
    is_data(exchange)
        && exchange.request.method == "GET"
        && source != Some(ResponseSource::Frontend)
}

fn has_error_status(exchange: &Exchange<'_>) -> bool {
    exchange
        .response
        .is_some_and(|response| response.status >= 400)
}

fn sorted_url(exchange: &Exchange<'_>) -> String {
    with_sorted_query(&exchange.request.url)
}

fn path_of(url: &str) -> &str {
    url.split_once('?').map_or(url, |(path, _)| path)
}

fn route(exchange: &Exchange<'_>) -> String {
    Routes::default().template(&exchange.request.url).path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_post_to_a_measuring_endpoint_is_telemetry() {
        for route in [
            "POST /api/analytics",
            "POST /v1/web-vitals",
            "POST /track/*",
        ] {
            assert!(TELEMETRY.is_match(route), "{route}");
        }
        for route in [
            "POST /api/login",
            "POST /api/blog",
            "POST /api/tracks",
            "DELETE /api/logs",
        ] {
            assert!(!TELEMETRY.is_match(route), "{route}");
        }
    }
}
