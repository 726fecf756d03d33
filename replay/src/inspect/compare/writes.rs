//! Compares what two runs sent to their servers, to find a write that was lost, repeated or sent
//! with other data.

use retap_engine::screen::page::{Page, address, decoded, with_sorted_query};
use retap_engine::screen::state::Routes;
use retap_engine::support::http;
use retap_store::secrets::{self, PASSWORD};
use retap_store::{LoggedEvent, Request, Result, SurfaceId, header};
use url::Url;

use super::{Comparison, History, Moment, bodies};

/// A write may be sent this many steps earlier or later in the other run.
const NEARBY_STEPS: usize = 3;
/// A run that continued for this long after a step had time to autosave.
const AUTOSAVE_TIME_MS: u64 = 3000;
/// An action does not wait for a timer that is longer than this.
const AWAITED_DELAY_MS: u64 = 500;
/// An address that this many earlier steps wrote to holds state that the app keeps in sync.
const MIN_SYNCING_STEPS: usize = 3;
/// Typed text that is shorter than this could be part of any body.
const MIN_TYPED_LENGTH: usize = 3;

/// A request that changes the user's data.
pub(super) struct Write {
    /// The position in the log of the step during which it was sent.
    pub step: usize,
    surface: SurfaceId,
    method: String,
    /// The path and the query.
    pub address: String,
    /// The method and the pattern of the path, as in `POST /notes/*`.
    route: String,
    /// The body, line by line. Absent if it was withheld.
    pub data: Option<Vec<String>>,
    /// The texts that the run had typed and that the body holds.
    typed: Vec<String>,
    /// Whether it was sent during an action, as opposed to between two actions.
    is_during_action: bool,
    /// The time since the latest input.
    delay_ms: u64,
    pub is_sign_in: bool,
}

/// Returns the write that a request is, or `None` if it changes none of the user's data, as with a
/// read, a beacon or a call to another site.
pub(super) fn of(
    history: &History,
    event: &LoggedEvent,
    request: &Request,
    is_during_action: bool,
) -> Result<Option<Write>> {
    if ["GET", "HEAD", "OPTIONS"].contains(&request.method.as_str()) {
        return Ok(None);
    }
    let Some(url) = address(&request.url) else {
        return Ok(None);
    };
    let body = match request.body {
        Some(hash) => history.body(hash)?,
        None => Some(Vec::new()),
    };
    let content_type = header(&request.headers, "content-type").unwrap_or_default();
    let data = body.map(|body| bodies::lines(&body, content_type));
    let body_contains = |text: &str| data.iter().flatten().any(|line| line.contains(text));
    let mut typed = history.typed.clone();
    typed.retain(|text| text.len() >= MIN_TYPED_LENGTH && body_contains(&bodies::escaped(text)));
    let mut own_sites = history
        .surfaces
        .iter()
        .filter_map(|surface| address(&surface.target));
    let is_telemetry = request.resource == "ping" || !own_sites.any(|own| site(&own) == site(&url));
    // A beacon or a call to another site counts only if it carries text that the user typed.
    if (is_telemetry && typed.is_empty()) || data.as_deref().is_some_and(is_graphql_query) {
        return Ok(None);
    }
    Ok(Some(Write {
        step: history.steps.len().saturating_sub(1),
        surface: event.surface.unwrap_or_default(),
        method: request.method.clone(),
        address: decoded(&with_sorted_query(&Page::of(&request.url).to_string())),
        route: route(&request.method, &url),
        is_sign_in: body_contains(&secrets::placeholder(PASSWORD)),
        data,
        typed,
        is_during_action,
        delay_ms: event.at_ms.saturating_sub(history.input_ms),
    }))
}

/// Returns a key that is equal for the hosts of one site, such as `app.example.com` and
/// `api.example.com`. All addresses of this machine share one key.
fn site(url: &Url) -> &str {
    if http::is_loopback(url) {
        return "localhost";
    }
    match url.domain() {
        Some(name) => psl::domain_str(name).unwrap_or(name),
        None => url.host_str().unwrap_or_default(),
    }
}

fn route(method: &str, url: &Url) -> String {
    let path = Routes::default().template(url.as_str()).path;
    // The last segment of a PUT or a DELETE names a resource, even if it does not look like an id.
    match path.rsplit_once('/') {
        Some((folder, _)) if ["PUT", "DELETE"].contains(&method) && !folder.is_empty() => {
            format!("{method} {folder}/*")
        }
        _ => format!("{method} {path}"),
    }
}

fn is_graphql_query(data: &[String]) -> bool {
    let mut operations = data
        .iter()
        .filter_map(|line| line.split_once(".query = \""));
    operations.any(|(_, operation)| {
        let operation = operation.trim_start_matches(['\\', 'n', ' ']);
        operation.starts_with("query") || operation.starts_with('{')
    })
}

impl History {
    /// Whether the app was seen to send a write with this route by itself, as an autosave or a
    /// heartbeat.
    fn sends_unprompted(&self, wanted: &str) -> bool {
        let reported = self
            .unprompted
            .iter()
            .flat_map(|report| &report.unprompted.writes);
        let mut routes =
            reported.filter_map(|write| Some(route(&write.method, &address(&write.url)?)));
        let is_between_actions = |write: &Write| write.route == wanted && !write.is_during_action;
        routes.any(|route| route == wanted) || self.writes.iter().any(is_between_actions)
    }
}

impl<'a> Moment<'a> {
    /// Returns the surface's writes from `back` steps before this one to `forward` steps after it.
    fn writes(&self, back: usize, forward: usize) -> impl Iterator<Item = &'a Write> + use<'a> {
        let all = &self.history.writes;
        let first = all.partition_point(|write| write.step + back < self.step);
        let end = all.partition_point(|write| write.step <= self.step + forward);
        let surface = self.surface;
        all[first..end]
            .iter()
            .filter(move |write| write.surface == surface)
    }

    /// Returns this step's write with that route, if it has exactly one.
    fn only_write_to(&self, route: &str) -> Option<&'a Write> {
        let mut matching = self.writes(0, 0).filter(|write| write.route == route);
        match (matching.next(), matching.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }
}

/// What became of a write of the first run in the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WriteChange {
    Lost,
    Added,
    Altered,
}

pub(crate) struct WriteDifference {
    pub change: WriteChange,
    /// The method and the pattern of the path.
    pub route: String,
    pub message: String,
}

/// How often a write was sent in the run that it belongs to, and in the other run.
struct WriteCounts {
    own: usize,
    other: usize,
}

impl Comparison<'_> {
    /// Returns a sentence for each write of this step that the other run did not send in the same
    /// way. `run_names` are what the sentences call the two runs.
    pub fn write_differences(&self, run_names: [&str; 2]) -> Vec<String> {
        let differences = self.write_changes(run_names).into_iter();
        differences.map(|difference| difference.message).collect()
    }

    /// As [`Self::write_differences`], with what each sentence is about.
    pub fn write_changes(&self, run_names: [&str; 2]) -> Vec<WriteDifference> {
        let [first_run, second_run] = run_names;
        let count_differs = |write: &Write, in_first: usize, in_second: usize| {
            format!(
                "{} was sent {} in {first_run} and {} in {second_run}",
                write.name(),
                times(in_first),
                times(in_second)
            )
        };
        let swapped = self.swapped();
        let mut only_in_second = swapped.unmatched_writes();
        let mut differences = Vec::new();
        for write in self.unmatched_writes() {
            let same_route = only_in_second
                .iter()
                .position(|other| other.route == write.route);
            if let Some(position) = same_route {
                let replacement = only_in_second.remove(position);
                let message = self.describe_change(write, replacement);
                differences.push(write.differing(WriteChange::Altered, message));
            } else {
                let counts = self.counts(write, 0);
                let message = count_differs(write, counts.own, counts.other);
                differences.push(write.differing(WriteChange::Lost, message));
            }
        }
        for write in only_in_second {
            let counts = swapped.counts(write, 0);
            let message = count_differs(write, counts.other, counts.own);
            differences.push(write.differing(WriteChange::Added, message));
        }
        differences.extend(self.autosave_differences(second_run));
        differences
    }

    /// Counts a write of the first run in both runs. The first run is searched up to `distance`
    /// steps back, and the second as far back and forward.
    fn counts(&self, write: &Write, distance: usize) -> WriteCounts {
        let own = self.before.writes(distance, 0);
        let other = self.after.writes(distance, distance);
        WriteCounts {
            own: own.filter(|sent| sent.is_copy_of(write)).count(),
            other: other.filter(|sent| self.is_same_write(write, sent)).count(),
        }
    }

    fn is_unprompted(&self, write: &Write) -> bool {
        self.before.history.sends_unprompted(&write.route)
            || self.after.history.sends_unprompted(&write.route)
    }

    /// Whether the second run may have ended before a throttled sync could send this write.
    fn may_be_pending(&self, write: &Write) -> bool {
        if write.method != "PUT" {
            return false;
        }
        // One run may send at once what the other holds back, depending on when each last synced.
        let own = self.before.writes(self.before.step, 0);
        let mut so_far = own.chain(self.after.writes(self.after.step, 0));
        let is_throttled =
            so_far.any(|sent| sent.address == write.address && sent.delay_ms > AWAITED_DELAY_MS);
        if !is_throttled {
            return false;
        }
        let earlier = self.after.writes(self.after.step, 0);
        let mut syncing_steps: Vec<usize> = earlier
            .filter(|sent| sent.route == write.route && sent.address == write.address)
            .map(|sent| sent.step)
            .collect();
        syncing_steps.dedup();
        syncing_steps.len() >= MIN_SYNCING_STEPS && !self.had_time_to_save()
    }

    /// Whether the second run continued after this step for long enough to autosave.
    fn had_time_to_save(&self) -> bool {
        let second = self.after.history;
        let later_steps = &second.steps[self.after.step..];
        second.is_recording()
            || later_steps.iter().any(|step| step.is_wait)
            || second.latest_ms.saturating_sub(self.after.at_ms) >= AUTOSAVE_TIME_MS
    }

    fn is_same_write(&self, before: &Write, after: &Write) -> bool {
        if before.method != after.method || !self.is_same_text(&before.address, &after.address) {
            return false;
        }
        // A replay may sign in with another account.
        if before.is_sign_in && after.is_sign_in {
            return true;
        }
        match (&before.data, &after.data) {
            (Some(before), Some(after)) => self.are_same_lines(before, after),
            _ => true,
        }
    }

    /// Returns the writes that this step caused in the first run, and that the second run sent less
    /// often around the same step.
    fn unmatched_writes(&self) -> Vec<&Write> {
        let is_sent_less = |write: &Write, distance: usize| {
            let counts = self.counts(write, distance);
            counts.other < counts.own
        };
        let is_unmatched = |write: &&Write| {
            is_sent_less(write, 0)
                && is_sent_less(write, NEARBY_STEPS)
                && !self.is_unprompted(write)
                && !self.may_be_pending(write)
        };
        let mut unmatched: Vec<&Write> = self.before.writes(0, 0).filter(is_unmatched).collect();
        unmatched.dedup_by(|one, other| one.is_copy_of(other));
        unmatched
    }

    /// Compares autosaves. An autosave sends whatever state the app has at that time, so it is
    /// compared by the typed text that it carries.
    fn autosave_differences(&self, second_run: &str) -> Vec<WriteDifference> {
        let second = self.after.history;
        let mut differences = Vec::new();
        for write in self.before.writes(0, 0) {
            if write.typed.is_empty() || !self.is_unprompted(write) {
                continue;
            }
            let is_unsent = |text: &&String| {
                second.typed.contains(text)
                    && !second.writes.iter().any(|sent| sent.typed.contains(text))
            };
            if let Some(text) = write.typed.iter().find(is_unsent)
                && self.had_time_to_save()
                && self.stays_on_screen(text)
            {
                let message = format!("{} never sent {text:?} in {second_run}", write.name());
                differences.push(write.differing(WriteChange::Lost, message));
            } else if let Some(counterpart) = self.matching_autosave(write)
                && !self.is_same_write(write, counterpart)
            {
                let message = self.describe_change(write, counterpart);
                differences.push(write.differing(WriteChange::Altered, message));
            }
        }
        differences
    }

    /// Whether the second run shows the text for long enough to autosave it. Text that was
    /// overwritten or discarded before the timer fired was never meant to be saved.
    fn stays_on_screen(&self, text: &str) -> bool {
        let history = self.after.history;
        let text = bodies::escaped(text);
        let deadline_ms = self.after.at_ms + AUTOSAVE_TIME_MS;
        let later =
            (self.after.step..history.steps.len()).filter_map(|step| history.after_step(step));
        let mut until_deadline = later.take_while(|moment| moment.at_ms <= deadline_ms);
        until_deadline.all(|moment| match moment.shown() {
            Ok(Some(screen)) => screen.facts.iter().any(|fact| fact.text.contains(&text)),
            _ => false,
        })
    }

    /// Returns the second run's autosave of the same state. Two autosaves are known to match only
    /// if each is the only one of its step, and neither was sent during an action.
    fn matching_autosave(&self, write: &Write) -> Option<&Write> {
        let own = self.before.only_write_to(&write.route)?;
        let other = self.after.only_write_to(&write.route)?;
        if own.is_during_action || other.is_during_action {
            return None;
        }
        if !self.is_same_text(&own.address, &other.address) {
            return None;
        }
        Some(other)
    }

    fn describe_change(&self, before: &Write, after: &Write) -> String {
        if !self.is_same_text(&before.address, &after.address) {
            return format!("{} was sent in place of {}", after.name(), before.name());
        }
        let change = bodies::first_change(
            before.data.as_deref().unwrap_or_default(),
            after.data.as_deref().unwrap_or_default(),
            |one, other| self.is_same_text(one, other),
        );
        format!("{} sent other data: {change}", after.name())
    }
}

fn times(count: usize) -> String {
    match count {
        0 => "not at all".into(),
        1 => "once".into(),
        _ => format!("{count} times"),
    }
}

impl Write {
    fn name(&self) -> String {
        format!("{} {}", self.method, bodies::shortened(&self.address, 0))
    }

    fn differing(&self, change: WriteChange, message: String) -> WriteDifference {
        WriteDifference {
            change,
            route: self.route.clone(),
            message,
        }
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        self.method == other.method && self.address == other.address && self.data == other.data
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site_of(url: &str) -> String {
        site(&Url::parse(url).unwrap()).to_owned()
    }

    #[test]
    fn subdomains_are_one_site_and_so_are_the_names_of_this_machine() {
        assert_eq!(
            site_of("https://app.example.com"),
            site_of("https://api.example.com")
        );
        assert_eq!(site_of("http://localhost:1"), site_of("http://127.0.0.1:2"));
        assert_ne!(
            site_of("https://example.com"),
            site_of("https://example.org")
        );
    }

    #[test]
    fn a_graphql_query_is_a_read_but_a_mutation_is_not() {
        let is_query = |body: &str| is_graphql_query(&bodies::lines(body.as_bytes(), ""));
        assert!(is_query(r#"{"query": "query { notes }"}"#));
        assert!(!is_query(r#"{"query": "mutation { save }"}"#));
    }

    #[test]
    fn hosts_share_a_site_only_under_one_registered_domain_or_on_this_machine() {
        let is_one_site = |one: &str, other: &str| {
            site(&Url::parse(one).unwrap()) == site(&Url::parse(other).unwrap())
        };
        assert!(is_one_site(
            "https://app.shop.co.uk",
            "https://api.shop.co.uk"
        ));
        assert!(is_one_site(
            "http://localhost:3000",
            "http://127.0.0.1:8000"
        ));
        assert!(!is_one_site("https://shop.co.uk", "https://metrics.co.uk"));
        assert!(!is_one_site("http://localhost:3000", "http://203.0.113.7"));
    }
}
