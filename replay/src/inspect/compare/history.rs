//! Indexes what a comparison needs to know about one run. The index is built event by event, so
//! that it also works for a run that is still being recorded.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use retap_engine::screen::icons;
use retap_engine::screen::page::address;
use retap_engine::screen::volatile::Period;
use retap_store::{
    Action, EventKind, Hash, Input, LoggedEvent, Platform, Point, Provenance, Recorder, Request,
    Result, Run, Signal, Surface, SurfaceId, Tree, UNIQUE, Unprompted, lock,
};
use url::form_urlencoded;

use super::OWN_ORIGIN;
use super::drafts::Drafts;
use super::records::Records;
use super::screens::ComparableScreen;
use super::writes::{self, Write};

/// A small cache is enough, because comparisons move forward through a run and look only a few
/// screens back and ahead.
const MAX_CACHED_SCREENS: usize = 80;
/// A shorter timer leaves nobody the time to read a message.
const MIN_LONG_TIMER_MS: u64 = 1000;

enum Source {
    Sealed(Arc<Run>),
    Recording(Recorder),
}

pub(crate) struct History {
    source: Source,
    next_seq: u64,
    /// When the run began by the app's clock, which in an offline replay is the recording's.
    started: Timestamp,
    /// The time that is added to each event, for a replay whose clock skips ahead.
    skipped_ms: u64,
    /// Whether the run's driver reports what the app does by itself. Drivers of native apps do not,
    /// nor do logs in format 1.
    pub(super) reports_unprompted: bool,
    pub(super) surfaces: Vec<Surface>,
    pub(super) steps: Vec<StepExtent>,
    pub(super) observations: Vec<Observation>,
    pub(super) unprompted: Vec<UnpromptedReport>,
    pub(super) long_timers: Vec<LongTimer>,
    pub(super) writes: Vec<Write>,
    /// The texts that steps typed.
    pub(super) typed: Vec<String>,
    /// Whether the latest input typed the last of those texts.
    is_typing: bool,
    pub(super) drafts: Drafts,
    pub(super) latest_ms: u64,
    /// The `seq` of the first event after which the app may have issued ids.
    ids_possible_from: Option<u64>,
    since_observation: HashMap<SurfaceId, SinceObservation>,
    /// Whether the current step has sent an input and has no result yet.
    is_acting: bool,
    /// The value of `$UNIQUE`, if the run used it.
    unique: Option<String>,
    /// When the latest input was sent.
    pub(super) input_ms: u64,
    pointer: Option<Point>,
    pub(super) records: Mutex<Records>,
    screens: Mutex<VecDeque<(Hash, Arc<ComparableScreen>)>>,
}

/// Where a step begins and ends in the log.
pub(super) struct StepExtent {
    start_seq: u64,
    surface: SurfaceId,
    /// The `seq` of the step's result, or of its latest event if it has no result yet.
    end_seq: u64,
    /// The time of that event.
    end_ms: u64,
    has_ended: bool,
    pub is_wait: bool,
}

/// One observation of a surface's tree.
pub(super) struct Observation {
    pub seq: u64,
    pub at_ms: u64,
    pub surface: SurfaceId,
    pub tree: Hash,
    pub since: SinceObservation,
    /// Where the latest tap or hover left the pointer.
    pub pointer: Option<Point>,
}

/// What happened between an observation and the one before it.
#[derive(Clone, Copy, Default)]
pub(super) struct SinceObservation {
    pub had_input: bool,
    pub had_wait: bool,
    /// Whether the tab requested a new document.
    pub had_load: bool,
}

/// A timer of the page that may have been the lifetime of a message.
pub(super) struct LongTimer {
    pub set_ms: u64,
    pub fired_ms: u64,
}

/// A driver's report of what the app did by itself.
pub(super) struct UnpromptedReport {
    pub seq: u64,
    pub at_ms: u64,
    pub surface: SurfaceId,
    pub unprompted: Unprompted,
}

impl History {
    pub fn of(run: Arc<Run>) -> Result<Self> {
        let mut history = Self::empty(Source::Sealed(Arc::clone(&run)), run.provenance());
        if run.manifest().format <= 1 {
            history.reports_unprompted = false;
        }
        for event in run.events() {
            history.note(event)?;
        }
        Ok(history)
    }

    /// Creates the history of a run that is being recorded. [`Self::catch_up`] adds its events.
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
            observations: Vec::new(),
            unprompted: Vec::new(),
            long_timers: Vec::new(),
            writes: Vec::new(),
            typed: Vec::new(),
            is_typing: false,
            drafts: Drafts::default(),
            latest_ms: 0,
            ids_possible_from: None,
            since_observation: HashMap::new(),
            is_acting: false,
            input_ms: 0,
            pointer: None,
            unique: None,
            records: Mutex::default(),
            screens: Mutex::default(),
        }
    }

    /// Uses the recording's clock. An offline replay needs this, because its page sees the time of
    /// the recording.
    pub fn use_clock_of(&mut self, recording: &Self) {
        self.started = recording.started;
        self.skipped_ms = recording.latest_ms;
    }

    /// Indexes the events that were logged since the last call, and returns them.
    pub fn catch_up(&mut self) -> Result<Vec<LoggedEvent>> {
        let Source::Recording(recorder) = &self.source else {
            return Ok(Vec::new());
        };
        let events = recorder.events_since(self.next_seq)?;
        for event in &events {
            self.note(event)?;
        }
        Ok(events)
    }

    pub(super) fn is_recording(&self) -> bool {
        matches!(self.source, Source::Recording(_))
    }

    fn note(&mut self, event: &LoggedEvent) -> Result<()> {
        self.next_seq = event.seq + 1;
        match &event.kind {
            EventKind::Surface(opened) => self.surfaces.push(Surface::clone(opened)),
            EventKind::Variable { name, value } if name == UNIQUE => {
                self.unique = Some(value.clone())
            }
            EventKind::Step { step, .. } => self.note_step(event, &step.action),
            EventKind::Intent { input, .. } => {
                self.is_acting = true;
                self.input_ms = event.at_ms;
                self.note_input();
                self.is_typing = false;
                if let Input::Tap { point } | Input::Click { point, .. } | Input::Hover { point } =
                    input
                {
                    self.pointer = Some(*point);
                }
                if let Input::Fill { text, .. } | Input::Text { text } = input {
                    self.typed.push(text.clone());
                    self.is_typing = true;
                }
            }
            EventKind::Observation { tree } => self.note_observation(event, *tree),
            EventKind::Unprompted(unprompted) => self.note_unprompted(event, unprompted),
            EventKind::Signal(Signal::Timer(timer)) => self.note_timer(event, timer.delay_ms),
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
            step.end_seq = event.seq;
            step.end_ms = event.at_ms;
            step.has_ended = is_result;
        }
        if is_result {
            self.is_acting = false;
        }
        lock(&self.records).note(event, self.ids_possible_from.is_some());
        Ok(())
    }

    fn note_step(&mut self, event: &LoggedEvent, action: &Action) {
        let is_wait = matches!(action, Action::Wait { .. });
        if is_wait {
            for since in self.since_observation.values_mut() {
                since.had_wait = true;
            }
        }
        if matches!(action, Action::Request(_)) {
            self.ids_possible_from.get_or_insert(event.seq);
            self.note_input();
        }
        self.steps.push(StepExtent {
            start_seq: event.seq,
            surface: event.surface.unwrap_or_default(),
            end_seq: event.seq,
            end_ms: event.at_ms,
            has_ended: false,
            is_wait,
        });
    }

    /// Records an input for every surface, since what one actor does can change another's screen.
    fn note_input(&mut self) {
        for since in self.since_observation.values_mut() {
            since.had_input = true;
        }
    }

    fn note_observation(&mut self, event: &LoggedEvent, tree: Hash) {
        let surface = event.surface.unwrap_or_default();
        // A surface's first observation counts as caused by an input.
        let first = SinceObservation {
            had_input: true,
            ..SinceObservation::default()
        };
        let since = self
            .since_observation
            .insert(surface, SinceObservation::default());
        self.observations.push(Observation {
            seq: event.seq,
            at_ms: event.at_ms,
            surface,
            tree,
            since: since.unwrap_or(first),
            pointer: self.pointer,
        });
    }

    fn note_unprompted(&mut self, event: &LoggedEvent, unprompted: &Unprompted) {
        if unprompted.random {
            self.ids_possible_from.get_or_insert(event.seq);
        }
        self.unprompted.push(UnpromptedReport {
            seq: event.seq,
            at_ms: event.at_ms,
            surface: event.surface.unwrap_or_default(),
            unprompted: unprompted.clone(),
        });
    }

    fn note_timer(&mut self, event: &LoggedEvent, delay_ms: u64) {
        if delay_ms >= MIN_LONG_TIMER_MS {
            self.long_timers.push(LongTimer {
                set_ms: event.at_ms.saturating_sub(delay_ms),
                fired_ms: event.at_ms,
            });
        }
    }

    fn note_request(&mut self, event: &LoggedEvent, request: &Request) -> Result<()> {
        let surface = event.surface.unwrap_or_default();
        if let Some(since) = self.since_observation.get_mut(&surface) {
            since.had_load |= request.top_level;
        }
        let Some(write) = writes::of(self, event, request, self.is_acting)? else {
            return Ok(());
        };
        let being_typed = self.typed.last().filter(|_| self.is_typing);
        if self.drafts.note(&write, being_typed.map(String::as_str)) {
            return Ok(());
        }
        if !write.is_sign_in {
            self.ids_possible_from.get_or_insert(event.seq);
        }
        self.writes.push(write);
        Ok(())
    }

    /// Returns a network body, or `None` if an export withheld it.
    pub fn body(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        match &self.source {
            Source::Sealed(run) if run.manifest().withheld.contains(&hash) => Ok(None),
            Source::Sealed(run) => run.blob(hash).map(Some),
            Source::Recording(recorder) => recorder.blob(hash).map(Some),
        }
    }

    /// Returns a tree with its icons, since a changed icon is a difference and older runs have them in their names.
    pub(super) fn tree(&self, hash: Hash) -> Result<Tree> {
        let tree = match &self.source {
            Source::Sealed(run) => run.tree(hash)?,
            Source::Recording(recorder) => recorder.tree(hash)?,
        };
        Ok(icons::restore(tree))
    }

    /// Returns the screen with this tree, ready to be compared.
    pub fn screen(&self, tree: Hash) -> Result<Arc<ComparableScreen>> {
        let mut cache = lock(&self.screens);
        if let Some((_, screen)) = cache.iter().find(|(hash, _)| *hash == tree) {
            return Ok(Arc::clone(screen));
        }
        let screen = Arc::new(ComparableScreen::of(self.tree(tree)?));
        cache.truncate(MAX_CACHED_SCREENS - 1);
        cache.push_front((tree, Arc::clone(&screen)));
        Ok(screen)
    }

    /// Replaces the origins of the run's surfaces, plain or URL-encoded, by [`OWN_ORIGIN`].
    pub(super) fn without_origins(&self, text: &str) -> String {
        let mut text = match &self.unique {
            Some(unique) => text.replace(unique, UNIQUE),
            None => text.to_owned(),
        };
        for url in self
            .surfaces
            .iter()
            .filter_map(|surface| address(&surface.target))
        {
            let origin = url.origin().ascii_serialization();
            let encoded: String = form_urlencoded::byte_serialize(origin.as_bytes()).collect();
            text = text
                .replace(&origin, OWN_ORIGIN)
                .replace(&encoded, OWN_ORIGIN);
        }
        text
    }

    /// Returns the moment at the end of the step with this position in the log.
    pub fn after_step(&self, position: usize) -> Option<Moment<'_>> {
        let step = self.steps.get(position)?;
        Some(Moment {
            history: self,
            step: position,
            surface: step.surface,
            seq: step.end_seq,
            at_ms: step.end_ms,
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
    /// Returns the time from the start of the run to this moment, by the app's clock.
    pub(super) fn period(&self) -> Period {
        let history = self.history;
        let surface = history.surfaces.get(self.surface as usize);
        let time_zone = surface.map_or("", |surface| &surface.time_zone);
        let elapsed_ms = self.at_ms.saturating_add(history.skipped_ms);
        let period = Period::new(history.started, elapsed_ms, time_zone);
        match surface.and_then(|surface| surface.browser.clock) {
            Some(clock) => period.with_page_clock(clock, time_zone),
            None => period,
        }
    }

    pub(super) fn may_have_issued_ids(&self) -> bool {
        self.history
            .ids_possible_from
            .is_some_and(|seq| seq <= self.seq)
    }

    /// Returns the `seq` at which the step began.
    pub(super) fn step_start(&self) -> u64 {
        self.history.steps[self.step].start_seq
    }

    /// Returns the position in the history of the surface's latest observation.
    pub(super) fn latest_observation(&self) -> Option<usize> {
        let observations = &self.history.observations;
        let count = observations.partition_point(|observation| observation.seq <= self.seq);
        observations[..count]
            .iter()
            .rposition(|observation| observation.surface == self.surface)
    }

    /// Returns the screen that the surface showed at this moment.
    pub fn shown(&self) -> Result<Option<Arc<ComparableScreen>>> {
        let Some(position) = self.latest_observation() else {
            return Ok(None);
        };
        let tree = self.history.observations[position].tree;
        self.history.screen(tree).map(Some)
    }
}
