//! What one fork showed and sent, in the form in which it is compared with another.

use std::collections::HashSet;
use std::sync::Arc;

use retap_engine::checks;
use retap_engine::screen::volatile::mask;
use retap_store::{Authority, EventKind, Exchange, Finding, Request, Result, Run, Signal, Tree};

use super::names::RequestName;
use super::recording::text_of;

/// The parts of a fork, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// The steps before the one that sends the fault's request.
    Before,
    /// From that step to the last before time passes.
    Faulted,
    /// A withheld response has arrived.
    Released,
    /// Time has passed.
    Waited,
    FollowUp,
}

/// The screen on which a step of the fork ended.
pub(super) struct Shown {
    pub phase: Phase,
    /// The recording's interaction that the step belongs to, or follows.
    pub interaction: usize,
    /// The index of the step in the fork's log.
    pub step: usize,
    pub screen_index: Option<usize>,
    /// Absent if the tab has died.
    pub tree: Option<Arc<Tree>>,
}

/// A request for data, code or a page.
pub(super) struct Sent {
    pub name: RequestName,
    pub request: Request,
    pub body: String,
    pub step: usize,
    pub is_after_strike: bool,
    /// It got no response, and the page did not give it up.
    pub is_unanswered: bool,
}

#[derive(Default)]
pub(super) struct Trace {
    /// The last interaction before time passed.
    pub through: usize,
    pub screens: Vec<Shown>,
    /// The requests from the phase `Faulted` on.
    pub requests: Vec<Sent>,
    /// The uncaught exceptions and crashes of the whole fork.
    pub errors: Vec<Finding>,
    /// The texts of alerts and questions, from the phase `Faulted` on.
    pub dialogs: Vec<String>,
    /// When the fault struck until the end of the wait, by the time that had passed in the page.
    pub strikes_ms: Vec<u64>,
    /// All the timers that were due in the wait have fired.
    pub has_waited: bool,
    pub progress_indicators: usize,
}

impl Trace {
    pub fn read(log: &Run, screens: Vec<Shown>, through: usize) -> Result<Self> {
        let mut errors = checks::findings(log)?;
        errors.retain(|finding| {
            ["js_exception", "crash"].contains(&finding.kind.as_str())
                && finding.authority == Authority::Deterministic
        });
        let first_faulted = screens.iter().find(|shown| shown.phase != Phase::Before);
        let first_step = first_faulted.map_or(0, |shown| shown.step);
        let mut trace = Self {
            through,
            screens,
            errors,
            ..Self::default()
        };
        let timeline = log.timeline();
        let mut struck_at = u64::MAX;
        let mut waited_at = u64::MAX;
        for event in timeline
            .steps
            .iter()
            .skip(first_step)
            .flat_map(|span| span.events)
        {
            match &event.kind {
                EventKind::Signal(Signal::Dialog { message, .. }) => {
                    trace.dialogs.push(message.clone());
                }
                // The clock is not followed through the actions after the wait.
                EventKind::Signal(Signal::FaultStruck { skipped_ms }) if event.seq < waited_at => {
                    struck_at = struck_at.min(event.seq);
                    trace.strikes_ms.push(*skipped_ms);
                }
                EventKind::Signal(Signal::TimePassed {
                    is_complete,
                    progress_indicators,
                }) => {
                    waited_at = event.seq;
                    trace.has_waited = *is_complete;
                    trace.progress_indicators = *progress_indicators;
                }
                _ => {}
            }
        }
        for exchange in &timeline.exchanges {
            if exchange.step >= Some(first_step) {
                trace
                    .requests
                    .extend(Sent::of(log, exchange, struck_at, waited_at)?);
            }
        }
        Ok(trace)
    }

    /// The last screen of a phase.
    pub fn last(&self, phase: Phase) -> Option<&Shown> {
        self.screens.iter().rfind(|shown| shown.phase == phase)
    }

    pub fn tree(&self, phase: Phase) -> Option<&Tree> {
        self.last(phase)?.tree.as_deref()
    }

    /// The screen on which the step with this index ended.
    pub fn after_step(&self, step: usize) -> Option<&Shown> {
        self.screens.iter().find(|shown| shown.step == step)
    }

    pub fn count_of(&self, name: &RequestName) -> usize {
        let requests = self.requests.iter();
        requests.filter(|sent| sent.name == *name).count()
    }
}

impl Sent {
    /// The fault first struck, and the wait ended, at these positions of the log.
    fn of(
        log: &Run,
        exchange: &Exchange<'_>,
        struck_at: u64,
        waited_at: u64,
    ) -> Result<Option<Self>> {
        let request = exchange.request;
        let kinds = ["fetch", "xhr", "script", "stylesheet", "document"];
        if !kinds.contains(&request.resource.as_str()) || request.method == "OPTIONS" {
            return Ok(None);
        }
        let body = text_of(log, request.body)?;
        let Some(name) = RequestName::of(request, &body, &log.provenance().target) else {
            return Ok(None);
        };
        // A fork aborts a navigation that the recording cannot answer.
        let has_ended = exchange.failure.is_some() && request.resource != "document";
        // A response that the recording has only after the next action was still missing when the wait ended.
        let ended_at = exchange.finished.map(|event| event.seq);
        let has_outlasted_wait = exchange.sent.seq < waited_at && ended_at > Some(waited_at);
        Ok(Some(Self {
            name,
            request: request.clone(),
            body,
            step: exchange.step.unwrap_or_default(),
            is_after_strike: exchange.sent.seq > struck_at,
            is_unanswered: has_outlasted_wait || (exchange.response.is_none() && !has_ended),
        }))
    }
}

/// A text in the form in which it is compared with another fork's.
pub(super) fn line_of(text: &str) -> String {
    mask(text.trim()).into_owned()
}

/// The texts and field values of a screen, each in the form of [`line_of`].
pub(super) fn lines(tree: &Tree) -> HashSet<String> {
    let mut lines = HashSet::new();
    for element in &tree.elements {
        lines.insert(line_of(&element.text));
        lines.extend(element.value.as_deref().map(line_of));
    }
    lines.remove("");
    lines
}
