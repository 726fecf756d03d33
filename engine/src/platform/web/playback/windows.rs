//! Cuts a recording into windows: from a step's start to its first input, and from each input to the next or to rest.

use std::ops::Range;
use std::time::Duration;

use retap_store::{
    Action, AnimationPosition, EventKind, FailureCode, LoggedEvent, Signal, StepSpan, SurfaceId,
    Timeline,
};

/// A stretch of one step that holds at most one input. Each field is a position in the log.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Window {
    pub start: u64,
    /// Where the input that opens the window returned, or else its start.
    pub outcome: u64,
    /// Where each key of that input reached the page.
    pub keys: Vec<u64>,
    /// Where the surface was read.
    pub observations: Vec<u64>,
    /// Where the last screenshot was taken, or else the horizon.
    pub rest: u64,
    /// Nothing that was recorded after this is let through while the replay is in this window.
    pub horizon: u64,
}

pub(super) struct Windows {
    /// The windows of each step of the run, on whichever surface.
    by_step: Vec<Vec<Window>>,
    /// How long each step waited, if it is a `wait`.
    waits: Vec<Option<Duration>>,
    /// Where the surface took each of its inputs.
    inputs: Vec<u64>,
    /// Where the surface's animations stood at each screenshot.
    animations: Vec<(u64, Vec<AnimationPosition>)>,
}

impl Windows {
    pub fn of(timeline: &Timeline<'_>, surface: SurfaceId) -> Self {
        let own_steps = timeline.steps.iter().filter(|span| span.surface == surface);
        let signals = own_steps.clone().flat_map(StepSpan::signals);
        let animations = signals.filter_map(|(event, signal)| match signal {
            Signal::Frozen { animations } => Some((event.seq, animations.clone())),
            _ => None,
        });
        Self {
            by_step: timeline.steps.iter().map(windows_of).collect(),
            waits: timeline.steps.iter().map(wait_time).collect(),
            animations: animations.collect(),
            inputs: own_steps.flat_map(inputs_of).collect(),
        }
    }

    /// The window of a step that has taken this many inputs.
    pub fn at(&self, step: usize, inputs: usize) -> Option<&Window> {
        let windows = self.by_step.get(step)?;
        windows.get(inputs).or(windows.last())
    }

    pub fn wait_of(&self, step: usize) -> Option<Duration> {
        self.waits.get(step).copied().flatten()
    }

    /// The stretch of the log between the surface's latest input and its next.
    pub fn epoch(&self, window: &Window) -> Range<u64> {
        let taken = self.inputs.partition_point(|&input| input <= window.start);
        let start = taken.checked_sub(1).map_or(0, |last| self.inputs[last]);
        start..self.inputs.get(taken).copied().unwrap_or(u64::MAX)
    }

    /// Where the animations stood at the last screenshot up to the window's horizon.
    pub fn animations(&self, window: &Window) -> Vec<AnimationPosition> {
        let taken = self
            .animations
            .partition_point(|(seq, _)| *seq <= window.horizon);
        let latest = self.animations[..taken].last();
        latest.map_or(Vec::new(), |(_, positions)| positions.clone())
    }
}

/// How long a `wait` step waited. The time that the step took is the limit, whatever a bundle says that it asked for.
fn wait_time(span: &StepSpan<'_>) -> Option<Duration> {
    let Action::Wait { ms } = span.step.action else {
        return None;
    };
    let took_ms = span.ended_ms.saturating_sub(span.started_ms);
    Some(Duration::from_millis(ms.min(took_ms)))
}

/// The positions of the step's inputs that reached the app.
fn inputs_of(span: &StepSpan<'_>) -> Vec<u64> {
    let mut inputs = Vec::new();
    for event in span.events {
        match &event.kind {
            EventKind::Intent { .. } => inputs.push(event.seq),
            EventKind::Outcome {
                failure: Some(failure),
            } if failure.code == FailureCode::NotHittable => {
                inputs.pop();
            }
            _ => {}
        }
    }
    inputs
}

/// Cuts a step's events, up to its result, at each input.
fn windows_of(span: &StepSpan<'_>) -> Vec<Window> {
    let result = span
        .events
        .iter()
        .position(|event| matches!(event.kind, EventKind::Result(_)));
    let events = &span.events[..result.unwrap_or(span.events.len())];
    let inputs = inputs_of(span);
    let is_input = |event: &LoggedEvent| inputs.binary_search(&event.seq).is_ok();
    let mut windows: Vec<Window> = Vec::new();
    for event in events {
        let seq = event.seq;
        if windows.is_empty() || is_input(event) {
            if let Some(previous) = windows.last_mut() {
                previous.rest = seq;
                previous.horizon = seq;
            }
            windows.push(Window {
                start: seq,
                outcome: seq,
                horizon: seq,
                ..Window::default()
            });
        }
        let Some(window) = windows.last_mut() else {
            continue;
        };
        match &event.kind {
            EventKind::Outcome { .. } if window.outcome == window.start => window.outcome = seq,
            EventKind::Signal(Signal::Keystroke) => window.keys.push(seq),
            EventKind::Observation { .. } => window.observations.push(seq),
            EventKind::Signal(Signal::Frozen { .. }) => window.rest = seq,
            EventKind::Idle(_) | EventKind::Outcome { .. } => {}
            // Nothing else moves the horizon.
            _ => continue,
        }
        window.horizon = seq;
    }
    if let Some(last) = windows.last_mut()
        && last.rest == 0
    {
        last.rest = last.horizon;
    }
    windows
}
