//! Compares what two runs sent to their servers: a write that was lost, repeated or given other data.

use retap_engine::screen::page::{Page, address, decoded};
use retap_engine::screen::state::Routes;
use retap_store::secrets::{self, PASSWORD};
use retap_store::{Logged, Request, Result, SurfaceId, header};
use url::{Host, Url};

use super::{Comparison, History, Moment, bodies};

/// A write may be sent this many steps earlier or later in the other run.
const NEARBY_STEPS: usize = 3;
/// A run that went on for this long had the time to autosave too.
const AUTOSAVE_TIME_MS: u64 = 3000;
/// Typed text that is shorter than this could be part of any body.
const MIN_TYPED_LENGTH: usize = 3;

pub(super) struct Write {
    /// The position in the log of the step during which it was sent.
    step: usize,
    surface: SurfaceId,
    method: String,
    /// The path and the query.
    address: String,
    /// The method and the kind of address, as in `POST /notes/*`.
    route: String,
    /// The body, line by line. Absent if it was withheld.
    data: Option<Vec<String>>,
    /// The texts that the run had typed and that the body holds.
    typed: Vec<String>,
    /// It was sent while an action was under way, not between actions.
    is_during_action: bool,
    pub is_sign_in: bool,
}

/// `None` for a request that changes nothing of the user's: a read, a beacon, or a call to another site.
pub(super) fn of(
    history: &History,
    event: &Logged,
    request: &Request,
    is_during_action: bool,
) -> Result<Option<Write>> {
    let is_read = ["GET", "HEAD", "OPTIONS"].contains(&request.method.as_str());
    let Some(url) = address(&request.url) else {
        return Ok(None);
    };
    if is_read {
        return Ok(None);
    }
    let body = match request.body {
        Some(hash) => history.body(hash)?,
        None => Some(Vec::new()),
    };
    let content_type = header(&request.headers, "content-type").unwrap_or_default();
    let data = body.map(|body| bodies::lines(&body, content_type));
    let holds = |text: &str| data.iter().flatten().any(|line| line.contains(text));
    let mut typed = history.typed.clone();
    typed.retain(|text| text.len() >= MIN_TYPED_LENGTH && holds(&bodies::escaped(text)));
    let mut own_sites = history
        .surfaces
        .iter()
        .filter_map(|surface| address(&surface.target));
    let is_report = request.resource == "ping" || !own_sites.any(|own| site(&own) == site(&url));
    if (is_report && typed.is_empty()) || data.as_deref().is_some_and(is_graphql_query) {
        return Ok(None);
    }
    Ok(Some(Write {
        step: history.steps.len().saturating_sub(1),
        surface: event.surface.unwrap_or_default(),
        method: request.method.clone(),
        address: decoded(&Page::of(&request.url).to_string()),
        route: route(&request.method, &url),
        is_sign_in: holds(&secrets::placeholder(PASSWORD)),
        data,
        typed,
        is_during_action,
    }))
}

/// `app.example.com` and `api.example.com` are one site, and so are all the names of this machine.
fn site(url: &Url) -> String {
    match url.host() {
        Some(Host::Domain(name)) if name != "localhost" => {
            let labels: Vec<_> = name.rsplit('.').take(2).collect();
            labels.join(".")
        }
        _ => String::new(),
    }
}

fn route(method: &str, url: &Url) -> String {
    let path = Routes::default().template(url.as_str()).path;
    // These two name a resource, whatever its name looks like.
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
    /// Whether the app was seen to send such a write by itself, as an autosave or a heartbeat is.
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
    /// The surface's writes from `back` steps before this one to `forward` steps after it.
    fn writes(&self, back: usize, forward: usize) -> impl Iterator<Item = &'a Write> + use<'a> {
        let all = &self.history.writes;
        let first = all.partition_point(|write| write.step + back < self.step);
        let end = all.partition_point(|write| write.step <= self.step + forward);
        let surface = self.surface;
        all[first..end]
            .iter()
            .filter(move |write| write.surface == surface)
    }
}

impl Comparison<'_> {
    /// One sentence for each write of this step that the other run did not send alike. `runs` are their names.
    pub fn write_differences(&self, runs: [&str; 2]) -> Vec<String> {
        let mut differences = Vec::new();
        let swapped = self.swapped();
        let mut extra = swapped.unmatched_writes();
        let miscounted = |write: &Write, [before, after]: [usize; 2]| {
            let [first, second] = runs;
            format!(
                "{} was sent {} in {first} and {} in {second}",
                write.name(),
                times(before),
                times(after)
            )
        };
        for write in self.unmatched_writes() {
            match extra.iter().position(|other| other.route == write.route) {
                Some(position) => differences.push(self.other_data(write, extra.remove(position))),
                None => differences.push(miscounted(write, self.counts(write, 0))),
            }
        }
        for write in extra {
            let [after, before] = swapped.counts(write, 0);
            differences.push(miscounted(write, [before, after]));
        }
        differences.extend(self.autosave_differences(runs[1]));
        differences
    }

    /// How often the first run sent that write of its own, and the second, within `reach` steps of this one.
    fn counts(&self, write: &Write, reach: usize) -> [usize; 2] {
        let own = self
            .before
            .writes(reach, 0)
            .filter(|twin| twin.is_copy_of(write));
        let other = self
            .after
            .writes(reach, reach)
            .filter(|twin| self.is_same_write(write, twin));
        [own.count(), other.count()]
    }

    fn is_unprompted(&self, write: &Write) -> bool {
        self.before.history.sends_unprompted(&write.route)
            || self.after.history.sends_unprompted(&write.route)
    }

    fn is_same_write(&self, before: &Write, after: &Write) -> bool {
        let has_same_data = || match (&before.data, &after.data) {
            // A replay may be given another account.
            _ if before.is_sign_in && after.is_sign_in => true,
            (Some(before), Some(after)) => self.are_same_lines(before, after),
            _ => true,
        };
        before.method == after.method
            && self.is_same_text(&before.address, &after.address)
            && has_same_data()
    }

    /// The writes that this step set off in the first run, and that the second sent less often around that step.
    fn unmatched_writes(&self) -> Vec<&Write> {
        let is_short = |write: &Write, reach: usize| {
            let [own, other] = self.counts(write, reach);
            other < own
        };
        let is_unmatched = |write: &&Write| {
            is_short(write, 0) && is_short(write, NEARBY_STEPS) && !self.is_unprompted(write)
        };
        let mut unmatched: Vec<&Write> = self.before.writes(0, 0).filter(is_unmatched).collect();
        unmatched.dedup_by(|one, other| one.is_copy_of(other));
        unmatched
    }

    /// An autosave sends whatever there is at the time, so it is compared by the typed text that it carries.
    fn autosave_differences(&self, second_run: &str) -> Vec<String> {
        let second = self.after.history;
        let had_time = second.is_under_way()
            || second.steps[self.after.step..]
                .iter()
                .any(|step| step.is_wait)
            || second.latest_ms.saturating_sub(self.after.at_ms) >= AUTOSAVE_TIME_MS;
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
                && had_time
                && self.has_kept(text)
            {
                differences.push(format!(
                    "{} never sent {text:?} in {second_run}",
                    write.name()
                ));
            } else if let Some(twin) = self.twin_autosave(write)
                && !self.is_same_write(write, twin)
            {
                differences.push(self.other_data(write, twin));
            }
        }
        differences
    }

    /// Text that was typed over or discarded before the timer fired was never meant to be saved.
    fn has_kept(&self, text: &str) -> bool {
        let last_step = self.after.history.steps.len().saturating_sub(1);
        let later =
            (self.after.step..=last_step).filter_map(|step| self.after.history.after_step(step));
        let mut soon =
            later.take_while(|moment| moment.at_ms <= self.after.at_ms + AUTOSAVE_TIME_MS);
        soon.all(|moment| {
            let shown = moment.shown().ok().flatten();
            let text = bodies::escaped(text);
            shown.is_some_and(|shown| shown.facts.iter().any(|fact| fact.text.contains(&text)))
        })
    }

    /// The second run's autosave of the same state: each is the only one of a step that sent no input.
    fn twin_autosave(&self, write: &Write) -> Option<&Write> {
        let only_one = |moment: Moment<'_>| {
            let same_route = moment
                .writes(0, 0)
                .filter(|other| other.route == write.route);
            same_route.count() == 1
        };
        let mut twins = self
            .after
            .writes(0, 0)
            .filter(|twin| twin.route == write.route);
        let twin = twins.next()?;
        let is_at_rest = !write.is_during_action && !twin.is_during_action;
        let is_comparable = is_at_rest && self.is_same_text(&write.address, &twin.address);
        (is_comparable && only_one(self.before) && only_one(self.after)).then_some(twin)
    }

    fn other_data(&self, before: &Write, after: &Write) -> String {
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

    fn is_copy_of(&self, other: &Self) -> bool {
        self.method == other.method && self.address == other.address && self.data == other.data
    }
}
