//! A log folded into its steps and its requests.

use std::collections::{HashMap, HashSet};

use crate::event::{
    Action, Aimed, EventKind, Request, Response, Screen, Signal, Step, StepResult, SurfaceId,
};
use crate::log::chain::Logged;
use crate::support::{Error, FailureCode, Result};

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
    /// Takes each step of a run in turn.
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

pub struct StepSpan<'a> {
    /// Its position in the log, from 0.
    pub index: usize,
    /// See [`StepNumbers`].
    pub number: Option<usize>,
    pub step: &'a Step,
    pub surface: SurfaceId,
    /// From its `step` event up to the next step's, so what the app does afterwards counts towards it.
    pub events: &'a [Logged],
    /// Absent if the run was cut off during the step.
    pub result: Option<&'a StepResult>,
    pub started_ms: u64,
    pub ended_ms: u64,
}

/// A request and what became of it.
pub struct Exchange<'a> {
    pub sent: &'a Logged,
    /// The position in `steps` of the step during which it was sent.
    pub step: Option<usize>,
    pub request: &'a Request,
    pub response: Option<&'a Response>,
    /// Why it failed, and whether it was merely cancelled.
    pub failure: Option<(&'a str, bool)>,
    /// The event that answered or failed it.
    pub finished: Option<&'a Logged>,
}

impl<'a> Timeline<'a> {
    pub fn of(events: &'a [Logged]) -> Self {
        let mut timeline = Self {
            steps: Vec::new(),
            exchanges: Vec::new(),
            screens: Vec::new(),
        };
        let mut open: HashMap<(Option<SurfaceId>, u64), usize> = HashMap::new();
        let mut numbers = StepNumbers::default();
        for chunk in events.chunk_by(|_, next| !matches!(next.kind, EventKind::Step { .. })) {
            timeline.steps.extend(StepSpan::of(chunk, &mut numbers));
            for event in chunk {
                timeline.note(event, &mut open);
            }
        }
        timeline
    }

    fn note(&mut self, event: &'a Logged, open: &mut HashMap<(Option<SurfaceId>, u64), usize>) {
        match &event.kind {
            EventKind::Screen(screen) => self.screens.push(screen),
            EventKind::Signal(Signal::Request(request)) => {
                open.insert((event.surface, request.request), self.exchanges.len());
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
                if let Some(&position) = open.get(&(event.surface, response.request)) {
                    self.exchanges[position].response = Some(response);
                    self.exchanges[position].finished = Some(event);
                }
            }
            EventKind::Signal(Signal::RequestFailed {
                request,
                error,
                cancelled,
            }) => {
                if let Some(&position) = open.get(&(event.surface, *request)) {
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
        let found = self.steps.iter().find(|span| span.number == Some(number));
        found.ok_or_else(|| {
            let message = match self.steps.iter().rev().find_map(|span| span.number) {
                Some(last) => format!("there is no step {number}: the run has steps 1 to {last}"),
                None => format!("there is no step {number}: the run has no steps"),
            };
            Error::input(FailureCode::StepNotFound, message).hint("`retap log RUN` shows them")
        })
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
    fn of(events: &'a [Logged], numbers: &mut StepNumbers) -> Option<Self> {
        let (first, last) = (events.first()?, events.last()?);
        let EventKind::Step { index, step } = &first.kind else {
            return None;
        };
        let result = events.iter().find_map(|it| {
            if let EventKind::Result(result) = &it.kind {
                Some((it, result))
            } else {
                None
            }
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
    pub fn aimed(&self) -> Option<&'a Aimed> {
        self.events.iter().find_map(|it| {
            if let EventKind::Intent { target, .. } = &it.kind {
                target.as_deref()
            } else {
                None
            }
        })
    }

    pub fn signals(&self) -> impl Iterator<Item = (&'a Logged, &'a Signal)> + use<'a> {
        self.events.iter().filter_map(|it| {
            if let EventKind::Signal(signal) = &it.kind {
                Some((it, signal))
            } else {
                None
            }
        })
    }
}
