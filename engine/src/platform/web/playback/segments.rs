//! Cuts each recorded step into segments: from its start to its first input, and from each input to the next or to the
//! step's end.

use std::ops::Range;
use std::time::Duration;

use retap_store::{
    Action, AnimationPosition, EventKind, FailureCode, Input, LoggedEvent, Signal, StepSpan,
    SurfaceId, Timeline,
};

/// A stretch of one step that holds at most one input. Each field is a position in the log.
#[derive(Clone, Default, PartialEq)]
pub(super) struct StepSegment {
    pub start_seq: u64,
    /// Where the input that opens the segment returned, or else the segment's start.
    pub outcome_seq: u64,
    /// Where each key of that input reached the page.
    pub keys: Vec<u64>,
    /// Where the surface was read.
    pub observations: Vec<u64>,
    /// The page events up to here are delivered before the next input or screenshot. It is the position of the step's
    /// next input, else of the segment's last screenshot, else the release limit.
    pub settled_seq: u64,
    /// Nothing that was recorded after this is released while the replay is in this segment.
    pub release_limit_seq: u64,
}

pub(super) struct Segments {
    /// The segments of each step of the run, on whichever surface.
    by_step: Vec<Vec<StepSegment>>,
    /// How long each step waited, if it is a `wait`.
    waits: Vec<Option<Duration>>,
    /// Where the surface took each of its inputs.
    inputs: Vec<u64>,
    /// Where the surface's animations stood at each screenshot.
    animations: Vec<(u64, Vec<AnimationPosition>)>,
}

impl Segments {
    pub fn of(timeline: &Timeline<'_>, surface: SurfaceId) -> Self {
        let own_steps = timeline.steps.iter().filter(|span| span.surface == surface);
        let signals = own_steps.clone().flat_map(StepSpan::signals);
        let animations = signals.filter_map(|(event, signal)| match signal {
            Signal::Frozen { animations } => Some((event.seq, animations.clone())),
            _ => None,
        });
        Self {
            by_step: timeline.steps.iter().map(segments_of).collect(),
            waits: timeline.steps.iter().map(wait_time).collect(),
            animations: animations.collect(),
            inputs: own_steps.flat_map(inputs_of).collect(),
        }
    }

    /// The segment of a step that has taken this many inputs.
    pub fn at(&self, step: usize, inputs: usize) -> Option<&StepSegment> {
        let segments = self.by_step.get(step)?;
        segments.get(inputs).or(segments.last())
    }

    pub fn wait_of(&self, step: usize) -> Option<Duration> {
        self.waits.get(step).copied().flatten()
    }

    /// The range of the log from the surface's latest input to its next. It may span several steps.
    pub fn input_range(&self, segment: &StepSegment) -> Range<u64> {
        let taken = self
            .inputs
            .partition_point(|&input| input <= segment.start_seq);
        let start = taken.checked_sub(1).map_or(0, |last| self.inputs[last]);
        start..self.inputs.get(taken).copied().unwrap_or(u64::MAX)
    }

    /// Where the animations stood at the last screenshot up to the segment's release limit.
    pub fn animations(&self, segment: &StepSegment) -> Vec<AnimationPosition> {
        let taken = self
            .animations
            .partition_point(|(seq, _)| *seq <= segment.release_limit_seq);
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
    let mut is_tab_switch = false;
    for event in span.events {
        match &event.kind {
            EventKind::Intent { input, .. } => {
                is_tab_switch = matches!(input, Input::SwitchTab { .. });
                inputs.push(event.seq);
            }
            EventKind::Outcome {
                failure: Some(failure),
            } if is_tab_switch || failure.code == FailureCode::NotHittable => {
                inputs.pop();
            }
            _ => {}
        }
    }
    inputs
}

/// Cuts a step's events, up to its result, at each input.
fn segments_of(span: &StepSpan<'_>) -> Vec<StepSegment> {
    let result = span
        .events
        .iter()
        .position(|event| matches!(event.kind, EventKind::Result(_)));
    let events = &span.events[..result.unwrap_or(span.events.len())];
    let inputs = inputs_of(span);
    let is_input = |event: &LoggedEvent| inputs.binary_search(&event.seq).is_ok();
    let mut segments: Vec<StepSegment> = Vec::new();
    for event in events {
        let seq = event.seq;
        if segments.is_empty() || is_input(event) {
            if let Some(previous) = segments.last_mut() {
                previous.settled_seq = seq;
                previous.release_limit_seq = seq;
            }
            segments.push(StepSegment {
                start_seq: seq,
                outcome_seq: seq,
                release_limit_seq: seq,
                ..StepSegment::default()
            });
        }
        let Some(segment) = segments.last_mut() else {
            continue;
        };
        match &event.kind {
            EventKind::Outcome { .. } if segment.outcome_seq == segment.start_seq => {
                segment.outcome_seq = seq
            }
            EventKind::Signal(Signal::Keystroke) => segment.keys.push(seq),
            EventKind::Observation { .. } | EventKind::Reading { .. } => {
                segment.observations.push(seq)
            }
            EventKind::Signal(Signal::Frozen { .. }) => segment.settled_seq = seq,
            EventKind::Idle(_) | EventKind::Outcome { .. } => {}
            // Nothing else moves the release limit.
            _ => continue,
        }
        segment.release_limit_seq = seq;
    }
    if let Some(last) = segments.last_mut()
        && last.settled_seq == 0
    {
        last.settled_seq = last.release_limit_seq;
    }
    segments
}
