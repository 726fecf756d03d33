//! Groups a log's events into steps and into requests with their responses.

use std::collections::{HashMap, HashSet};

use crate::event::{
    Action, EventKind, InputTarget, Request, Response, ResponseSource, Screen, Signal, Step,
    StepResult, SurfaceId,
};
use crate::log::chain::LoggedEvent;
use crate::support::{Error, FailureCode, Result};

/// The position in [`Timeline::exchanges`] of each request, by its surface and its number.
type ExchangePositions = HashMap<(Option<SurfaceId>, u64), usize>;

/// The steps, requests and screens of a run.
pub struct Timeline<'a> {
    pub steps: Vec<StepSpan<'a>>,
    /// In the order the requests were sent.
    pub exchanges: Vec<Exchange<'a>>,
    screens: Vec<&'a Screen>,
}

/// Gives steps the numbers that people see: from 1, without the launch that opens each actor's surface.
#[derive(Default)]
pub struct StepNumbers {
    launched: HashSet<Option<String>>,
    count: usize,
}

impl StepNumbers {
    /// Returns the next step's number. Call it for each step of a run, in order.
    pub fn assign(&mut self, step: &Step) -> Option<usize> {
        let is_launch = matches!(step.action, Action::Launch { .. });
        if is_launch && self.launched.insert(step.actor.clone()) {
            return None;
        }
        self.count += 1;
        Some(self.count)
    }

    /// How many of the steps have a number.
    pub fn count(steps: &[Step]) -> usize {
        let mut numbers = Self::default();
        steps.iter().filter_map(|step| numbers.assign(step)).count()
    }
}

/// What messages call the step with that number.
pub fn step_name(number: Option<usize>) -> String {
    match number {
        Some(number) => format!("step {number}"),
        None => "the launch".into(),
    }
}

/// A step and the events that belong to it.
pub struct StepSpan<'a> {
    /// Its position in the log, from 0.
    pub index: usize,
    /// See [`StepNumbers`].
    pub number: Option<usize>,
    pub step: &'a Step,
    pub surface: SurfaceId,
    /// The events from its `step` event up to the next step's, so what the app does afterwards
    /// counts towards this step.
    pub events: &'a [LoggedEvent],
    /// Absent if the run was cut off during the step.
    pub result: Option<&'a StepResult>,
    pub started_ms: u64,
    pub ended_ms: u64,
}

/// A request and what became of it.
pub struct Exchange<'a> {
    pub sent: &'a LoggedEvent,
    /// The position in `steps` of the step during which it was sent.
    pub step: Option<usize>,
    pub request: &'a Request,
    pub response: Option<&'a Response>,
    /// Why it failed, and whether it was merely cancelled.
    pub failure: Option<(&'a str, bool)>,
    /// The event that answered or failed it.
    pub finished: Option<&'a LoggedEvent>,
}

impl Exchange<'_> {
    /// Whether a `stub` step answered the request or made it fail.
    pub fn is_stubbed(&self) -> bool {
        match self.finished.map(|event| &event.kind) {
            Some(EventKind::Signal(Signal::Response(response))) => {
                response.served_by == ResponseSource::Stub
            }
            Some(EventKind::Signal(Signal::RequestFailed { stubbed, .. })) => *stubbed,
            _ => false,
        }
    }
}

impl<'a> Timeline<'a> {
    pub fn of(events: &'a [LoggedEvent]) -> Self {
        let mut timeline = Self {
            steps: Vec::new(),
            exchanges: Vec::new(),
            screens: Vec::new(),
        };
        let mut positions = ExchangePositions::new();
        let mut numbers = StepNumbers::default();
        for chunk in events.chunk_by(|_, next| !matches!(next.kind, EventKind::Step { .. })) {
            if let Some(span) = StepSpan::of(chunk, &mut numbers) {
                timeline.steps.push(span);
            }
            for event in chunk {
                timeline.add_event(event, &mut positions);
            }
        }
        timeline
    }

    fn add_event(&mut self, event: &'a LoggedEvent, positions: &mut ExchangePositions) {
        match &event.kind {
            EventKind::Screen(screen) => self.screens.push(screen),
            EventKind::Signal(Signal::Request(request)) => {
                positions.insert((event.surface, request.request), self.exchanges.len());
                let step = self.steps.len().checked_sub(1);
                self.exchanges.push(Exchange {
                    sent: event,
                    step,
                    request,
                    response: None,
                    failure: None,
                    finished: None,
                });
            }
            EventKind::Signal(Signal::Response(response)) => {
                if let Some(&position) = positions.get(&(event.surface, response.request)) {
                    self.exchanges[position].response = Some(response);
                    self.exchanges[position].finished = Some(event);
                }
            }
            EventKind::Signal(Signal::RequestFailed {
                request,
                error,
                cancelled,
                ..
            }) => {
                if let Some(&position) = positions.get(&(event.surface, *request)) {
                    self.exchanges[position].failure = Some((error, *cancelled));
                    self.exchanges[position].finished.get_or_insert(event);
                }
            }
            _ => {}
        }
    }

    /// The screen with that index, which counts from 1.
    pub fn screen(&self, index: usize) -> Option<&'a Screen> {
        self.screens.get(index.checked_sub(1)?).copied()
    }

    /// The number of the step at that position in the log.
    pub fn number_of(&self, index: usize) -> Option<usize> {
        self.steps.get(index)?.number
    }

    /// The step that people know by that number.
    pub fn numbered(&self, number: usize) -> Result<&StepSpan<'a>> {
        if let Some(span) = self.steps.iter().find(|span| span.number == Some(number)) {
            return Ok(span);
        }
        let message = match self.steps.iter().rev().find_map(|span| span.number) {
            Some(last) => format!("there is no step {number}: the run has steps 1 to {last}"),
            None => format!("there is no step {number}: the run has no steps"),
        };
        Err(Error::input(FailureCode::StepNotFound, message).hint("`retap log RUN` shows them"))
    }

    /// The screen that a step ended on.
    pub fn screen_after(&self, span: &StepSpan<'_>) -> Option<&'a Screen> {
        self.screen(span.result?.screen?)
    }

    /// The requests sent during the step at that position in `steps`.
    pub fn exchanges_of(&self, step: usize) -> &[Exchange<'a>] {
        let start = self
            .exchanges
            .partition_point(|exchange| exchange.step < Some(step));
        let end = self
            .exchanges
            .partition_point(|exchange| exchange.step <= Some(step));
        &self.exchanges[start..end]
    }
}

impl<'a> StepSpan<'a> {
    fn of(events: &'a [LoggedEvent], numbers: &mut StepNumbers) -> Option<Self> {
        let first = events.first()?;
        let last = events.last()?;
        let EventKind::Step { index, step } = &first.kind else {
            return None;
        };
        let result = events.iter().find_map(|event| match &event.kind {
            EventKind::Result(result) => Some((event, result)),
            _ => None,
        });
        Some(Self {
            index: *index,
            number: numbers.assign(step),
            step,
            surface: first.surface.unwrap_or_default(),
            events,
            result: result.map(|(_, result)| result),
            started_ms: first.at_ms,
            ended_ms: result.map_or(last.at_ms, |(event, _)| event.at_ms),
        })
    }

    /// The element that the step's first input was aimed at.
    pub fn aimed(&self) -> Option<&'a InputTarget> {
        self.events.iter().find_map(|event| match &event.kind {
            EventKind::Intent { target, .. } => target.as_deref(),
            _ => None,
        })
    }

    pub fn signals(&self) -> impl Iterator<Item = (&'a LoggedEvent, &'a Signal)> + use<'a> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Signal(signal) => Some((event, signal)),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_launch_of_an_actor_has_no_number() {
        let launch = Step::from(Action::Launch { reset: false });
        let back = Step::from(Action::Back);
        let mut numbers = StepNumbers::default();
        let assigned = [&launch, &back, &launch].map(|step| numbers.assign(step));
        assert_eq!(assigned, [None, Some(1), Some(2)]);
    }
}
