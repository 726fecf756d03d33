//! Plays a surface's recording back to the browser: its responses, its messages and its clock.
//!
//! The replay keeps to the recording by a horizon: the point in the log that the step under way had
//! reached when it next acted or came to rest. Nothing recorded beyond the horizon is let through.

mod answers;
mod channels;
mod frontend;
mod serving;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use retap_store::{Body, Error, Failure, Run, Signal, StepSpan, Surface, SurfaceId, lock};
use serde::Serialize;
use url::Url;

use self::answers::Answers;
use self::channels::Channels;
use self::frontend::Frontend;

pub struct Playback {
    run: Arc<Run>,
    pub(super) surface: Surface,
    frontend: Option<Frontend>,
    /// For each step of the run, where it began, each of its inputs, and where it came to rest.
    marks: Vec<Vec<u64>>,
    /// Where the surface took each of its inputs.
    inputs: Vec<u64>,
    /// The paths of the files that were offered for download. The browser reports no request for one.
    downloads: HashSet<String>,
    progress: Mutex<Progress>,
}

struct Progress {
    answers: Answers,
    channels: Channels,
    step: usize,
    mark: usize,
    clock: Clock,
    /// Requests that wait for the horizon to pass their answer.
    held: Vec<serving::Held>,
    unanswered: Vec<String>,
    error: Option<Error>,
}

/// The `playback` of a page's config.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Clock {
    clock_offset_ms: i64,
    horizon_ms: i64,
    locale: String,
}

impl Playback {
    /// Why the responses of a replay have no bodies.
    pub const BODY_ELSEWHERE: &str = "it is in the run that was replayed";

    pub fn new(run: Arc<Run>, id: SurfaceId, surface: Surface, frontend: Option<Url>) -> Self {
        let timeline = run.timeline();
        let marks: Vec<_> = timeline.steps.iter().map(marks_of).collect();
        let own = timeline.steps.iter().filter(|span| span.surface == id);
        let inputs = own.flat_map(inputs_of).collect();
        let exchanges: Vec<_> = timeline
            .exchanges
            .iter()
            .filter(|exchange| exchange.sent.surface == Some(id))
            .collect();
        let progress = Progress {
            answers: Answers::of(&exchanges),
            channels: Channels::of(&run, id, &exchanges),
            step: 0,
            mark: 0,
            clock: Clock {
                locale: surface.locale.clone(),
                ..Clock::default()
            },
            held: Vec::new(),
            unanswered: Vec::new(),
            error: None,
        };
        let frontend = frontend.map(|url| Frontend::new(url, &surface.target));
        let downloads = run.events().iter().filter_map(|event| match &event.body {
            Body::Signal(Signal::Download { url, .. }) => Some(answers::path_of(url).to_owned()),
            _ => None,
        });
        let downloads = downloads.collect();
        drop(timeline);
        Self {
            run,
            surface,
            frontend,
            marks,
            inputs,
            downloads,
            progress: Mutex::new(progress),
        }
    }

    /// Call before each step, with its position among the recording's steps.
    pub fn begin_step(&self, step: usize) {
        let mut progress = self.progress();
        (progress.step, progress.mark) = (step, 0);
    }

    /// The requests so far that the recording has no answer to, as in `GET http://...`.
    pub fn unanswered(&self) -> Vec<String> {
        self.progress().unanswered.clone()
    }

    /// What went wrong outside the page, such as a damaged blob or a front end that is down.
    pub fn take_error(&self) -> Option<Error> {
        self.progress().error.take()
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    pub(super) fn clock(&self) -> Clock {
        self.progress().clock.clone()
    }

    /// A front end's files are new, and worth keeping; all else is in the run being replayed.
    pub(super) fn keeps_bodies(&self) -> bool {
        self.frontend.is_some()
    }

    /// Where the replay stands in the log, and its horizon.
    fn window(&self, progress: &Progress) -> (u64, u64) {
        let marks = self.marks.get(progress.step).map_or(&[][..], Vec::as_slice);
        let at = |mark: usize| {
            marks
                .get(mark)
                .or(marks.last())
                .copied()
                .unwrap_or_default()
        };
        (at(progress.mark), at(progress.mark + 1))
    }

    /// The stretch of the log between the surface's latest input and its next.
    fn epoch(&self, progress: &Progress) -> std::ops::Range<u64> {
        let taken = self
            .inputs
            .partition_point(|&input| input <= self.window(progress).0);
        let start = taken.checked_sub(1).map_or(0, |last| self.inputs[last]);
        start..self.inputs.get(taken).copied().unwrap_or(u64::MAX)
    }

    fn wall_ms(&self, seq: u64) -> i64 {
        let at_ms = self
            .run
            .events()
            .get(seq as usize)
            .map_or(0, |event| event.at_ms);
        self.run
            .provenance()
            .created_at
            .as_millisecond()
            .saturating_add_unsigned(at_ms)
    }
}

/// The inputs that reached the app.
fn inputs_of(span: &StepSpan<'_>) -> Vec<u64> {
    let mut inputs = Vec::new();
    for event in span.events {
        match &event.body {
            Body::Intent { .. } => inputs.push(event.seq),
            Body::Outcome {
                failure: Some(failure),
            } if failure.code == Failure::NOT_HITTABLE => drop(inputs.pop()),
            _ => {}
        }
    }
    inputs
}

fn marks_of(span: &StepSpan<'_>) -> Vec<u64> {
    let until_result = span
        .events
        .iter()
        .take_while(|event| !matches!(event.body, Body::Result(_)));
    let looks = until_result.filter(|event| {
        matches!(
            event.body,
            Body::Step { .. } | Body::Idle(_) | Body::Observation { .. } | Body::Outcome { .. }
        )
    });
    let began = span.events.first().map(|event| event.seq);
    began
        .into_iter()
        .chain(inputs_of(span))
        .chain(looks.last().map(|event| event.seq))
        .collect()
}
