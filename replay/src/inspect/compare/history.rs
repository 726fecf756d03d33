//! What a comparison needs to know of one run, gathered event by event so that it also serves a run under way.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use retap_engine::screen::page::address;
use retap_engine::screen::volatile::Period;
use retap_store::{
    Action, EventKind, Hash, Input, Logged, Platform, Provenance, Recorder, Request, Result, Run,
    Signal, Surface, SurfaceId, Tree, Unprompted, lock,
};

use super::OWN_ORIGIN;
use super::records::Records;
use super::screens::Shown;
use super::writes::{self, Write};

/// Comparisons move forward through a run, and look only a little way around them.
const MAX_CACHED_SCREENS: usize = 80;

enum Source {
    Sealed(Arc<Run>),
    Recording(Recorder),
}

pub(crate) struct History {
    source: Source,
    next_seq: u64,
    /// When the run began by the app's clock, which in an offline replay is the recording's.
    started: Timestamp,
    /// Added to the times of the events, for a replay whose clock skips ahead.
    skipped_ms: u64,
    /// Whether its driver says what the app does by itself. Those of native apps and of format 1 do not.
    pub(super) reports_unprompted: bool,
    pub(super) surfaces: Vec<Surface>,
    pub(super) steps: Vec<StepStart>,
    pub(super) readings: Vec<Reading>,
    pub(super) unprompted: Vec<Report>,
    pub(super) writes: Vec<Write>,
    /// The texts that steps typed.
    pub(super) typed: Vec<String>,
    pub(super) latest_ms: u64,
    /// The first event after which the app may have issued ids.
    first_issue: Option<u64>,
    since_reading: HashMap<SurfaceId, SinceReading>,
    is_acting: bool,
    pub(super) records: Mutex<Records>,
    screens: Mutex<VecDeque<(Hash, Arc<Shown>)>>,
}

pub(super) struct StepStart {
    pub seq: u64,
    pub surface: SurfaceId,
    /// The `seq` and the time of its result, or of its latest event so far.
    pub end: (u64, u64),
    pub has_ended: bool,
    pub is_wait: bool,
}

/// One observation.
pub(super) struct Reading {
    pub seq: u64,
    pub at_ms: u64,
    pub surface: SurfaceId,
    pub tree: Hash,
    pub since: SinceReading,
}

/// What happened between an observation and the one before it.
#[derive(Clone, Copy, Default)]
pub(super) struct SinceReading {
    pub had_input: bool,
    pub had_wait: bool,
}

pub(super) struct Report {
    pub seq: u64,
    pub at_ms: u64,
    pub surface: SurfaceId,
    pub unprompted: Unprompted,
}

impl History {
    pub fn of(run: Arc<Run>) -> Result<Self> {
        let mut history = Self::empty(Source::Sealed(Arc::clone(&run)), run.provenance());
        history.reports_unprompted &= run.manifest().format > 1;
        for event in run.events() {
            history.note(event)?;
        }
        Ok(history)
    }

    /// Of a run that is being recorded. [`Self::catch_up`] reads what has been logged since.
    pub fn following(recorder: &Recorder) -> Result<Self> {
        let source = Source::Recording(recorder.clone());
        Ok(Self::empty(source, &recorder.provenance()?))
    }

    fn empty(source: Source, provenance: &Provenance) -> Self {
        Self {
            source,
            next_seq: 0,
            started: provenance.created_at,
            skipped_ms: 0,
            reports_unprompted: provenance.platform == Platform::Web,
            surfaces: Vec::new(),
            steps: Vec::new(),
            readings: Vec::new(),
            unprompted: Vec::new(),
            writes: Vec::new(),
            typed: Vec::new(),
            latest_ms: 0,
            first_issue: None,
            since_reading: HashMap::new(),
            is_acting: false,
            records: Mutex::default(),
            screens: Mutex::default(),
        }
    }

    /// For an offline replay, whose page sees the time of the recording.
    pub fn use_clock_of(&mut self, recording: &Self) {
        self.started = recording.started;
        self.skipped_ms = recording.latest_ms;
    }

    /// Returns the events that are new.
    pub fn catch_up(&mut self) -> Result<Vec<Logged>> {
        let Source::Recording(recorder) = &self.source else {
            return Ok(Vec::new());
        };
        let events = recorder.events_since(self.next_seq)?;
        for event in &events {
            self.note(event)?;
        }
        Ok(events)
    }

    pub(super) fn is_under_way(&self) -> bool {
        matches!(self.source, Source::Recording(_))
    }

    fn note(&mut self, event: &Logged) -> Result<()> {
        self.next_seq = event.seq + 1;
        let surface = event.surface.unwrap_or_default();
        match &event.kind {
            EventKind::Surface(opened) => self.surfaces.push(Surface::clone(opened)),
            EventKind::Step { step, .. } => self.note_step(event, &step.action),
            EventKind::Intent { input, .. } => {
                self.is_acting = true;
                self.note_for_every_surface(|since| since.had_input = true);
                if let Input::Fill { text, .. } | Input::Text { text } = input {
                    self.typed.push(text.clone());
                }
            }
            EventKind::Observation { tree } => {
                let since = self.since_reading.insert(surface, SinceReading::default());
                self.readings.push(Reading {
                    seq: event.seq,
                    at_ms: event.at_ms,
                    surface,
                    tree: *tree,
                    since: since.unwrap_or(SinceReading {
                        had_input: true,
                        had_wait: false,
                    }),
                });
            }
            EventKind::Unprompted(unprompted) => {
                if unprompted.random {
                    self.first_issue.get_or_insert(event.seq);
                }
                self.unprompted.push(Report {
                    seq: event.seq,
                    at_ms: event.at_ms,
                    surface,
                    unprompted: unprompted.clone(),
                });
            }
            EventKind::Signal(Signal::Request(request)) => self.note_request(event, request)?,
            _ => {}
        }
        if event.surface.is_some() {
            self.latest_ms = event.at_ms;
        }
        let is_result = matches!(event.kind, EventKind::Result(_));
        if let Some(step) = self.steps.last_mut()
            && !step.has_ended
        {
            step.end = (event.seq, event.at_ms);
            step.has_ended = is_result;
        }
        self.is_acting &= !is_result;
        lock(&self.records).note(event, self.first_issue.is_some());
        Ok(())
    }

    fn note_step(&mut self, event: &Logged, action: &Action) {
        let is_wait = matches!(action, Action::Wait { .. });
        if is_wait {
            self.note_for_every_surface(|since| since.had_wait = true);
        }
        if matches!(action, Action::Request(_)) {
            self.first_issue.get_or_insert(event.seq);
            self.note_for_every_surface(|since| since.had_input = true);
        }
        self.steps.push(StepStart {
            seq: event.seq,
            surface: event.surface.unwrap_or_default(),
            end: (event.seq, event.at_ms),
            has_ended: false,
            is_wait,
        });
    }

    fn note_for_every_surface(&mut self, note: impl FnMut(&mut SinceReading)) {
        self.since_reading.values_mut().for_each(note);
    }

    fn note_request(&mut self, event: &Logged, request: &Request) -> Result<()> {
        if let Some(write) = writes::of(self, event, request, self.is_acting)? {
            if !write.is_sign_in {
                self.first_issue.get_or_insert(event.seq);
            }
            self.writes.push(write);
        }
        Ok(())
    }

    /// `None` for a body that an export withheld.
    pub fn body(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        match &self.source {
            Source::Sealed(run) if run.manifest().withheld.contains(&hash) => Ok(None),
            Source::Sealed(run) => run.blob(hash).map(Some),
            Source::Recording(recorder) => recorder.blob(hash).map(Some),
        }
    }

    pub(super) fn tree(&self, hash: Hash) -> Result<Tree> {
        match &self.source {
            Source::Sealed(run) => run.tree(hash),
            Source::Recording(recorder) => recorder.tree(hash),
        }
    }

    pub fn shown(&self, tree: Hash) -> Result<Arc<Shown>> {
        let mut screens = lock(&self.screens);
        if let Some((_, shown)) = screens.iter().find(|(hash, _)| *hash == tree) {
            return Ok(Arc::clone(shown));
        }
        let shown = Arc::new(Shown::of(self.tree(tree)?));
        screens.truncate(MAX_CACHED_SCREENS - 1);
        screens.push_front((tree, Arc::clone(&shown)));
        Ok(shown)
    }

    pub(super) fn without_origins(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for url in self
            .surfaces
            .iter()
            .filter_map(|surface| address(&surface.target))
        {
            let origin = url.origin().ascii_serialization();
            let encoded: String = url::form_urlencoded::byte_serialize(origin.as_bytes()).collect();
            text = text
                .replace(&origin, OWN_ORIGIN)
                .replace(&encoded, OWN_ORIGIN);
        }
        text
    }

    /// The end of the step at that position in the log.
    pub fn after_step(&self, position: usize) -> Option<Moment<'_>> {
        let step = self.steps.get(position)?;
        let (seq, at_ms) = step.end;
        Some(Moment {
            history: self,
            step: position,
            surface: step.surface,
            seq,
            at_ms,
        })
    }
}

/// A run at the end of one of its steps.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub history: &'a History,
    pub(super) step: usize,
    pub(super) surface: SurfaceId,
    pub(super) seq: u64,
    pub(super) at_ms: u64,
}

impl Moment<'_> {
    pub(super) fn period(&self) -> Period {
        let history = self.history;
        let surface = history.surfaces.get(self.surface as usize);
        let time_zone = surface.map_or("", |surface| &surface.time_zone);
        let elapsed_ms = self.at_ms.saturating_add(history.skipped_ms);
        Period::new(history.started, elapsed_ms, time_zone)
    }

    pub(super) fn may_have_issued_ids(&self) -> bool {
        self.history.first_issue.is_some_and(|seq| seq <= self.seq)
    }

    /// The `seq` at which the step began.
    pub(super) fn step_start(&self) -> u64 {
        self.history.steps[self.step].seq
    }

    /// The position in the history's readings of the surface's latest observation.
    pub(super) fn reading(&self) -> Option<usize> {
        let readings = &self.history.readings;
        let count = readings.partition_point(|reading| reading.seq <= self.seq);
        readings[..count]
            .iter()
            .rposition(|reading| reading.surface == self.surface)
    }

    /// What the surface showed.
    pub fn shown(&self) -> Result<Option<Arc<Shown>>> {
        let reading = self
            .reading()
            .map(|position| &self.history.readings[position]);
        reading
            .map(|reading| self.history.shown(reading.tree))
            .transpose()
    }
}
