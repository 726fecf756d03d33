//! What reached the page in one attempt, in terms that mean the same in another attempt.

use std::collections::{HashMap, HashSet};

use retap_engine::screen::outline;
use retap_store::{EventKind, Exchange, Run, Signal, StepSpan, StepStatus, Timeline, Tree};
use url::Url;

pub(super) struct Trace<'a> {
    pub run: &'a Run,
    pub timeline: Timeline<'a>,
    /// In the order they were sent.
    pub requests: Vec<TracedRequest>,
    /// In the order they fired.
    pub timers: Vec<TracedTimer>,
}

/// The place of something in a log. A later one is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub seq: u64,
    order: u64,
    pub at_ms: u64,
}

pub(super) struct TracedRequest {
    /// Its method and its path, and how many such requests came before it.
    pub key: (String, usize),
    /// Its method, its path and its query.
    pub label: String,
    /// Its position in the timeline's exchanges.
    pub exchange: usize,
    pub sent: Moment,
    /// When the page had the response or the failure. `None` if it never did.
    pub arrived: Option<Moment>,
    pub is_data: bool,
}

pub(super) struct TracedTimer {
    /// Its call site, and how often that had fired before.
    pub key: (u32, usize),
    pub delay_ms: u64,
    pub fired: Moment,
}

impl<'a> Trace<'a> {
    pub fn of(run: &'a Run) -> Self {
        let timeline = run.timeline();
        Self {
            requests: requests_of(&timeline),
            timers: timers_of(run),
            run,
            timeline,
        }
    }

    /// The position of the step that failed, or else of the last.
    pub fn failed_step(&self) -> usize {
        let has_failed = |span: &StepSpan<'_>| {
            span.result
                .is_some_and(|result| result.status == StepStatus::Failed)
        };
        let steps = &self.timeline.steps;
        let failed = steps.iter().position(has_failed);
        failed.unwrap_or(steps.len().saturating_sub(1))
    }

    /// The position of the step during which something happened.
    pub fn step_at(&self, moment: Moment) -> usize {
        let steps = &self.timeline.steps;
        let begun = steps.partition_point(|span| span.events[0].seq < moment.seq);
        begun.saturating_sub(1)
    }

    /// Where in the log the page was read for this step: the screen that an input went to, or that a check judged.
    pub fn seq_of_screen_for(&self, step: usize) -> u64 {
        let previous = step
            .checked_sub(1)
            .and_then(|step| self.timeline.steps.get(step));
        let events = previous.map_or(&[][..], |span| span.events);
        let mut latest_first = events.iter().rev();
        let reading =
            latest_first.find(|event| matches!(event.kind, EventKind::Observation { .. }));
        reading.or(events.last()).map_or(0, |event| event.seq)
    }

    /// What that screen showed.
    pub fn lines_for(&self, step: usize) -> HashSet<String> {
        let tree = self.run.observed(self.seq_of_screen_for(step));
        tree.map(|tree| lines_of(&tree)).unwrap_or_default()
    }

    /// Whether something had happened by the screen for that step.
    pub fn is_before(&self, moment: Option<Moment>, step: usize) -> bool {
        moment.is_some_and(|moment| moment.seq <= self.seq_of_screen_for(step))
    }

    pub fn request(&self, key: &(String, usize)) -> Option<&TracedRequest> {
        self.requests.iter().find(|request| request.key == *key)
    }

    pub fn exchange(&self, request: &TracedRequest) -> &Exchange<'a> {
        &self.timeline.exchanges[request.exchange]
    }

    pub fn firing(&self, key: (u32, usize)) -> Option<Moment> {
        let timer = self.timers.iter().find(|timer| timer.key == key)?;
        Some(timer.fired)
    }
}

impl TracedRequest {
    pub fn duration_ms(&self) -> Option<u64> {
        Some(self.arrived?.at_ms.saturating_sub(self.sent.at_ms))
    }
}

pub(super) fn lines_of(tree: &Tree) -> HashSet<String> {
    let lines = outline::lines(tree).into_iter();
    lines.map(|line| line.text).collect()
}

fn logged_at(seq: u64, at_ms: u64) -> Moment {
    Moment {
        seq,
        order: u64::MAX,
        at_ms,
    }
}

fn requests_of(timeline: &Timeline<'_>) -> Vec<TracedRequest> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    let mut requests = Vec::new();
    for (position, exchange) in timeline.exchanges.iter().enumerate() {
        let request = exchange.request;
        let is_data = ["fetch", "xhr"].contains(&request.resource.as_str());
        let is_code = ["document", "script", "stylesheet"].contains(&request.resource.as_str());
        let Ok(url) = Url::parse(&request.url) else {
            continue;
        };
        if !is_data && !is_code {
            continue;
        }
        // The port is left out, since each attempt may start a server of its own.
        let name = format!("{} {}", request.method, url.path());
        let count = counts.entry(name.clone()).or_default();
        let query = url.query().map(|query| format!("?{query}"));
        requests.push(TracedRequest {
            label: format!("{name}{}", query.unwrap_or_default()),
            key: (name, *count),
            exchange: position,
            sent: logged_at(exchange.sent.seq, exchange.sent.at_ms),
            arrived: arrival_of(exchange),
            is_data,
        });
        *count += 1;
    }
    requests
}

fn arrival_of(exchange: &Exchange<'_>) -> Option<Moment> {
    if let Some(timing) = exchange
        .response
        .and_then(|response| response.timing.as_ref())
    {
        let position = timing.end.unwrap_or(timing.headers);
        return Some(Moment {
            seq: position.before,
            order: position.order,
            at_ms: position.at_ms,
        });
    }
    let was_cancelled = exchange.failure.is_some_and(|(_, cancelled)| cancelled);
    let finished = exchange.finished.filter(|_| !was_cancelled)?;
    Some(logged_at(finished.seq, finished.at_ms))
}

fn timers_of(run: &Run) -> Vec<TracedTimer> {
    let mut counts: HashMap<u32, usize> = HashMap::new();
    let mut timers = Vec::new();
    for event in run.events() {
        if let EventKind::Signal(Signal::Timer(timer)) = &event.kind {
            let count = counts.entry(timer.site).or_default();
            timers.push(TracedTimer {
                key: (timer.site, *count),
                delay_ms: timer.delay_ms,
                fired: logged_at(event.seq, event.at_ms),
            });
            *count += 1;
        }
    }
    timers
}
