//! Plays a surface's recording back to the browser: its responses, its messages, its timers and its clock.
//!
//! The replay follows the recording up to a *horizon*: the position in the log that the step under way had reached when
//! it next acted or came to rest. Nothing recorded beyond the horizon is let through. Before the horizon, whatever runs
//! the page's code is given to the page one *turn* at a time, in the recorded order.
//!
//! - `answers`, `channels`, `order` and `windows` index the recording: its responses, its sockets and event streams, its
//!   turns, and the horizon after each input.
//! - `links` and `frontend` are the interceptors that take the page's requests.
//! - `pace` moves the horizon as the driver works, and `turns` gives the page each turn that is due.
//! - `serving` and `streams` hand over responses and messages, which `echoes` and `cookies` adapt to this run.

mod answers;
mod channels;
mod cookies;
mod echoes;
mod frontend;
mod links;
mod order;
mod pace;
mod serving;
mod streams;
mod turns;
mod windows;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use retap_store::{AnimationPosition, Error, EventKind, Run, Signal, Surface, SurfaceId, lock};
use serde::Serialize;
use tokio::time::{Duration, Instant};
use url::Url;

use self::answers::{Answers, path_of};
use self::channels::Channels;
use self::echoes::Echoes;
use self::frontend::{Frontend, FrontendFiles};
use self::links::Unanswered;
use self::order::Order;
use self::serving::HeldRequest;
use self::streams::Streams;
use self::windows::{Window, Windows};
use super::intercept::Chain;
use super::settings::BrowserSettings;

/// The recording of one surface, and how far it has been played.
pub struct Playback {
    run: Arc<Run>,
    /// The URL at which the recording started.
    pub(super) target: String,
    pub(super) settings: BrowserSettings,
    frontend: Option<Frontend>,
    windows: Windows,
    order: Order,
    /// The paths of the files that were offered for download. The browser reports no request for one.
    downloads: HashSet<String>,
    progress: Mutex<Progress>,
}

/// The part of a playback that changes.
struct Progress {
    answers: Answers,
    channels: Channels,
    /// The new values that every later answer gets in place of the recorded ones.
    echoes: Echoes,
    /// The position of the step under way among the recording's steps.
    step: usize,
    /// How many inputs the step has taken.
    inputs: usize,
    /// How many keys the latest of them has pressed.
    keys: usize,
    window: Window,
    /// How many turns are over.
    turns_taken: usize,
    /// How many turns may be taken so far, including those that are over.
    turns_due: usize,
    /// Present while turns keep to the recording's speed.
    pace: Option<Pace>,
    /// When an input that has not returned is taken to be waiting for a later turn.
    input_stalls_at: Option<Instant>,
    /// The recorded wait that the step under way has yet to pass.
    wait: Option<Duration>,
    /// Since when the replay has had nothing more to give, while the recorded screen has not come.
    stuck_since: Option<Instant>,
    /// Requests that wait for their turn, or for the horizon to pass their answer.
    held: Vec<HeldRequest>,
    /// The URLs of synchronous requests, by which a page is blocked.
    blocking_urls: HashSet<String>,
    streams: Streams,
    /// When each cookie that was set runs out, by the recording's clock.
    cookie_expiries_ms: Vec<i64>,
    unanswered: Vec<String>,
    error: Option<Error>,
}

/// Ties a moment of the log to a moment of the replay.
#[derive(Clone, Copy)]
struct Pace {
    began: Instant,
    at_ms: u64,
}

/// Where the pages stand in the recording. It is the `playback` of a page's config.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Clock {
    clock_offset_ms: i64,
    start_ms: i64,
    horizon_ms: i64,
    locale: String,
    /// The recording is of format 1, when all of a realm's random numbers came from one stream.
    has_one_random_stream: bool,
    /// The recording says when the page's timers fired and where its animations stood.
    controls_timers: bool,
    animations: Vec<AnimationPosition>,
}

impl Playback {
    /// Why the responses of a replay have no bodies.
    pub const BODY_ELSEWHERE: &str = "it is in the run that was replayed";

    /// Indexes the recording of one surface. With `frontend`, the app's code comes from that URL instead.
    pub fn new(run: Arc<Run>, id: SurfaceId, surface: Surface, frontend: Option<Url>) -> Self {
        let timeline = run.timeline();
        let windows = Windows::of(&timeline, id);
        let exchanges: Vec<_> = timeline
            .exchanges
            .iter()
            .filter(|exchange| exchange.sent.surface == Some(id))
            .collect();
        let answers = Answers::of(&run, &exchanges);
        let channels = Channels::of(&run, id, &exchanges);
        let order = Order::of(&run, id, &answers, &channels, frontend.is_some());
        let progress = Progress {
            answers,
            channels,
            echoes: Echoes::default(),
            step: 0,
            inputs: 0,
            keys: 0,
            window: Window::default(),
            turns_taken: 0,
            turns_due: 0,
            pace: None,
            input_stalls_at: None,
            wait: None,
            stuck_since: None,
            held: Vec::new(),
            blocking_urls: HashSet::new(),
            streams: Streams::default(),
            cookie_expiries_ms: Vec::new(),
            unanswered: Vec::new(),
            error: None,
        };
        let frontend = frontend.map(|url| Frontend::new(url, &surface.target));
        let downloads = download_paths(&run);
        drop(timeline);
        Self {
            run,
            settings: BrowserSettings::recorded(&surface),
            target: surface.target,
            frontend,
            windows,
            order,
            downloads,
            progress: Mutex::new(progress),
        }
    }

    /// Moves to a step, given by its position among the recording's steps. It must be called before each step.
    pub fn begin_step(&self, step: usize) {
        let mut progress = self.progress();
        progress.step = step;
        progress.inputs = 0;
        progress.wait = self.windows.wait_of(step);
    }

    /// The requests so far that the recording has no answer to, as in `GET http://...`.
    pub fn unanswered(&self) -> Vec<String> {
        self.progress().unanswered.clone()
    }

    /// What went wrong outside the page, such as a damaged blob or a front end that is down.
    pub fn take_error(&self) -> Option<Error> {
        self.progress().error.take()
    }

    /// Locks the progress. A caller that also needs the context's state must lock that first.
    fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// Adds the links that end a replay's chain. No request gets past the last.
    pub(super) fn add_links(self: &Arc<Self>, chain: &mut Chain) {
        chain.push(Arc::new(FrontendFiles {
            playback: Arc::clone(self),
            takes_only_code: true,
        }));
        chain.push(Arc::<Self>::clone(self));
        chain.push(Arc::new(FrontendFiles {
            playback: Arc::clone(self),
            takes_only_code: false,
        }));
        chain.push(Arc::new(Unanswered {
            playback: Arc::clone(self),
        }));
    }

    /// The clock before the first step, with only the fields that never change.
    pub(super) fn first_clock(&self) -> Clock {
        Clock {
            locale: self
                .settings
                .locale_override()
                .unwrap_or_default()
                .to_owned(),
            has_one_random_stream: !self.order.is_recorded,
            controls_timers: self.controls_timers(),
            ..Clock::default()
        }
    }

    /// Whether a text may be typed key by key. A run of format 1 was given each text at once, so it has no answers to
    /// the requests that single keys would cause.
    pub(super) fn has_single_keys(&self) -> bool {
        self.order.is_recorded
    }

    /// Whether the recording decides when the page's timers fire. A new build has timers and animations of its own.
    fn controls_timers(&self) -> bool {
        self.order.is_recorded && self.frontend.is_none()
    }

    /// Whether the replay's log gets bodies. A front end's files are new, and all else is in the run being replayed.
    pub(super) fn keeps_bodies(&self) -> bool {
        self.frontend.is_some()
    }

    /// The time of a position of the log, by the log's clock.
    fn at_ms(&self, seq: u64) -> u64 {
        let event = self.run.events().get(seq as usize);
        event.map_or(0, |event| event.at_ms)
    }

    /// Converts from the log's clock to milliseconds since 1970.
    fn wall_ms(&self, at_ms: u64) -> i64 {
        let began = self.run.provenance().created_at.as_millisecond();
        began.saturating_add_unsigned(at_ms)
    }

    /// The time of a position of the log, in milliseconds since 1970.
    fn wall_ms_at(&self, seq: u64) -> i64 {
        self.wall_ms(self.at_ms(seq))
    }
}

fn download_paths(run: &Run) -> HashSet<String> {
    let mut paths = HashSet::new();
    for event in run.events() {
        if let EventKind::Signal(Signal::Download { url, .. }) = &event.kind {
            paths.insert(path_of(url).to_owned());
        }
    }
    paths
}
