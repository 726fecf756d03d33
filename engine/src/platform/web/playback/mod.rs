//! Plays a surface's recording back to the browser: its responses, its messages, its timers and its clock.
//!
//! The replay keeps to the recording by a horizon: the point in the log that the step under way had reached when it
//! next acted or came to rest. Nothing recorded beyond the horizon is let through. Before the horizon, whatever runs
//! the page's code is given in turns, in the recorded order.

mod answers;
mod channels;
mod cookies;
mod echoes;
mod frontend;
mod order;
mod pace;
mod serving;
mod turns;
mod windows;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use retap_store::{AnimationPosition, Error, EventKind, Run, Signal, Surface, SurfaceId, lock};
use serde::Serialize;
use tokio::time::{Duration, Instant};
use url::Url;

use self::answers::Answers;
use self::channels::Channels;
use self::echoes::Echoes;
use self::frontend::{Frontend, FrontendFiles};
use self::order::Order;
use self::serving::{Held, Stream, Unanswered};
use self::windows::{Window, Windows};
use super::intercept::Chain;

pub struct Playback {
    run: Arc<Run>,
    pub(super) surface: Surface,
    frontend: Option<Frontend>,
    windows: Windows,
    order: Order,
    /// The paths of the files that were offered for download. The browser reports no request for one.
    downloads: HashSet<String>,
    progress: Mutex<Progress>,
}

struct Progress {
    answers: Answers,
    channels: Channels,
    echoes: Echoes,
    step: usize,
    /// How many inputs the step has taken.
    inputs: usize,
    /// How many keys the latest of them has pressed.
    keys: usize,
    window: Window,
    /// How many turns are over, and how many the replay has called for.
    turns_taken: usize,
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
    held: Vec<Held>,
    /// The URLs of synchronous requests, for which a page stands still.
    blocking: HashSet<String>,
    /// The responses that a page is reading piece by piece, by their answers.
    streams: HashMap<usize, Stream>,
    streams_opened: usize,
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

/// The `playback` of a page's config.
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
    is_conducted: bool,
    animations: Vec<AnimationPosition>,
}

impl Playback {
    /// Why the responses of a replay have no bodies.
    pub const BODY_ELSEWHERE: &str = "it is in the run that was replayed";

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
            blocking: HashSet::new(),
            streams: HashMap::new(),
            streams_opened: 0,
            cookie_expiries_ms: Vec::new(),
            unanswered: Vec::new(),
            error: None,
        };
        let frontend = frontend.map(|url| Frontend::new(url, &surface.target));
        let downloads = run.events().iter().filter_map(|event| match &event.kind {
            EventKind::Signal(Signal::Download { url, .. }) => {
                Some(answers::path_of(url).to_owned())
            }
            _ => None,
        });
        let downloads = downloads.collect();
        drop(timeline);
        Self {
            run,
            surface,
            frontend,
            windows,
            order,
            downloads,
            progress: Mutex::new(progress),
        }
    }

    /// Call before each step, with its position among the recording's steps.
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

    /// Whoever needs the context's state too must lock that first.
    fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// The links that end a replay's chain. No request gets past the last.
    pub(super) fn add_links(self: &Arc<Self>, chain: &mut Chain) {
        let frontend = |takes_only_code| FrontendFiles {
            playback: Arc::clone(self),
            takes_only_code,
        };
        chain.push(Arc::new(frontend(true)));
        chain.push(Arc::<Self>::clone(self));
        chain.push(Arc::new(frontend(false)));
        chain.push(Arc::new(Unanswered(Arc::clone(self))));
    }

    pub(super) fn first_clock(&self) -> Clock {
        Clock {
            locale: self.surface.locale.clone(),
            has_one_random_stream: !self.order.is_recorded,
            is_conducted: self.is_conducted(),
            ..Clock::default()
        }
    }

    /// A run of format 1 was given each text at once, so it has no answers to what single keys would ask.
    pub(super) fn has_single_keys(&self) -> bool {
        self.order.is_recorded
    }

    /// A new build has timers and animations of its own.
    fn is_conducted(&self) -> bool {
        self.order.is_recorded && self.frontend.is_none()
    }

    /// A front end's files are new, and worth keeping; all else is in the run being replayed.
    pub(super) fn keeps_bodies(&self) -> bool {
        self.frontend.is_some()
    }

    fn at_ms(&self, seq: u64) -> u64 {
        let event = self.run.events().get(seq as usize);
        event.map_or(0, |event| event.at_ms)
    }

    /// From the log's clock to milliseconds since 1970.
    fn wall_ms(&self, at_ms: u64) -> i64 {
        let began = self.run.provenance().created_at.as_millisecond();
        began.saturating_add_unsigned(at_ms)
    }
}
