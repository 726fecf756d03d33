//! Replays a recorded web session offline: the app's code runs in a real browser, and the recording stands in for the
//! network and the clock.
//!
//! 1. The driver repeats the recorded steps. Each step is cut into *segments*, with at most one input in each.
//! 2. Each request of the page is paused, matched with a recorded *exchange* (a request and its response), and held.
//!    A request with no match fails and is reported.
//! 3. Responses, socket messages and timers that ran the page's code are *page events*. They are delivered one at a
//!    time, in the recorded order, so that races end as they did in the recording.
//! 4. Other responses, such as images, are released without waiting for that order. The segment's *release limit* holds
//!    back what was recorded later, so that the page does not see the result of an input before that input.
//!
//! A `seq` is a position in the recording's log. A *write* is a request that may change the server's state.
//!
//! These files index the recording:
//! - `segments` cuts the steps into segments.
//! - `exchanges` matches a request with a recorded exchange.
//! - `channels` does the same for WebSockets and event streams.
//! - `order` lists the page events.
//!
//! These run the replay:
//! - `interceptors` takes the page's requests.
//! - `client` repeats the inputs and scripts of the program that drove a captured run.
//! - `frontend` takes the app's code from a new `build`, if there is one. `new_requests` holds what only that asks for.
//! - `stepping` follows the driver from segment to segment, sets the clocks and makes page events due.
//! - `scheduler` delivers the page events that are due.
//! - `serving` sends responses and messages to the browser.
//! - `streams` sends a body piece by piece.
//!
//! These make a replay a fork of `chaos`:
//! - `faults` gives one request something else than its recorded response.
//! - `cues` releases a withheld response, or lets time pass that the recording does not have.
//!
//! These adapt a recorded response to this run:
//! - `substitutions` replaces values that the page generates, such as request ids.
//! - `cookies` keeps cookies from expiring early, and sets those that came from `request` steps.

mod build;
mod channels;
mod client;
mod cookies;
mod cues;
mod exchanges;
mod faults;
mod frontend;
mod interceptors;
mod new_requests;
mod order;
mod scheduler;
mod segments;
mod serving;
mod stepping;
mod streams;
mod substitutions;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use retap_store::{AnimationPosition, Error, EventKind, Run, Signal, Surface, SurfaceId, lock};
use serde::Serialize;
use tokio::time::{Duration, Instant};

pub use self::build::FrontendBuild;
use self::channels::Channels;
use self::client::ClientRecord;
use self::cookies::StoredCookies;
use self::exchanges::{RecordedExchanges, path_of};
use self::faults::ForkState;
pub use self::faults::{Cue, ForkOptions, InjectedFault, Injection};
use self::frontend::{Frontend, FrontendFiles};
use self::interceptors::Unanswered;
use self::order::Order;
use self::segments::{Segments, StepSegment};
use self::serving::HeldRequest;
use self::streams::Streams;
use self::substitutions::Substitutions;
use super::intercept::Chain;
use super::settings::BrowserSettings;

/// The recording of one surface, and how far it has been played.
pub struct Playback {
    run: Arc<Run>,
    /// The URL at which the recording started.
    pub(super) target: String,
    pub(super) settings: BrowserSettings,
    frontend: Option<Frontend>,
    segments: Segments,
    order: Order,
    /// Present if the run was captured.
    client: Option<ClientRecord>,
    /// The paths of the files that were offered for download. The browser reports no request for one.
    downloads: HashSet<String>,
    is_fork: bool,
    progress: Mutex<Progress>,
}

/// The part of a playback that changes.
struct Progress {
    exchanges: RecordedExchanges,
    channels: Channels,
    /// The new values that every later response gets in place of the recorded ones.
    substitutions: Substitutions,
    /// The position of the step under way among the recording's steps.
    step: usize,
    /// How many inputs the step has taken.
    inputs: usize,
    /// How many keys the latest of them has pressed.
    keys: usize,
    segment: StepSegment,
    /// How many page events have been delivered or skipped.
    events_done: usize,
    /// How many page events may be delivered so far, including those that are done.
    events_due: usize,
    /// Present while page events are delivered at the recorded speed.
    time_anchor: Option<TimeAnchor>,
    /// When an input that has not returned is taken to be waiting for a later page event.
    input_stalls_at: Option<Instant>,
    /// The recorded wait that the step under way has yet to pass.
    wait: Option<Duration>,
    /// Since when the replay has had nothing more to deliver, while the recorded screen has not come.
    stuck_since: Option<Instant>,
    /// Requests whose response waits for its page event, for a write, or for a later segment.
    held: Vec<HeldRequest>,
    /// The URLs of synchronous requests, by which a page is blocked.
    blocking_urls: HashSet<String>,
    streams: Streams,
    /// When each cookie that was set runs out, by the recording's clock.
    cookie_expiries_ms: Vec<i64>,
    /// The cookies from `request` steps that the browser has yet to get.
    stored_cookies: Vec<StoredCookies>,
    unanswered: Vec<String>,
    error: Option<Error>,
    fork: Option<ForkState>,
}

/// Ties a moment of the log to a moment of the replay.
#[derive(Clone, Copy)]
struct TimeAnchor {
    replay_time: Instant,
    log_ms: u64,
}

/// Where the pages stand in the recording. It is the `playback` of a page's config.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Clock {
    clock_offset_ms: i64,
    start_ms: i64,
    /// The time of the segment's release limit. Page scripts read it as `horizonMs`.
    horizon_ms: i64,
    locale: String,
    /// The recording is of format 1, when all of a realm's random numbers came from one stream.
    has_one_random_stream: bool,
    /// The recording says when the page's timers fired and where its animations stood.
    controls_timers: bool,
    is_fork: bool,
    animations: Vec<AnimationPosition>,
}

impl Playback {
    /// Why the responses of a replay have no bodies.
    pub const BODY_ELSEWHERE: &str = "it is in the run that was replayed";

    /// Indexes the recording of one surface. With `frontend`, the app's code comes from that build instead.
    pub fn new(
        run: Arc<Run>,
        id: SurfaceId,
        surface: Surface,
        frontend: Option<FrontendBuild>,
    ) -> Self {
        let timeline = run.timeline();
        let segments = Segments::of(&timeline, id);
        let logged: Vec<_> = timeline
            .exchanges
            .iter()
            .filter(|exchange| exchange.sent.surface == Some(id))
            .collect();
        let exchanges = RecordedExchanges::of(&run, &logged);
        let channels = Channels::of(&run, id, &logged);
        let order = Order::of(&run, id, &exchanges, &channels, frontend.is_some());
        let progress = Progress {
            exchanges,
            channels,
            substitutions: Substitutions::default(),
            step: 0,
            inputs: 0,
            keys: 0,
            segment: StepSegment::default(),
            events_done: 0,
            events_due: 0,
            time_anchor: None,
            input_stalls_at: None,
            wait: None,
            stuck_since: None,
            held: Vec::new(),
            blocking_urls: HashSet::new(),
            streams: Streams::default(),
            cookie_expiries_ms: Vec::new(),
            stored_cookies: StoredCookies::of(&run, id),
            unanswered: Vec::new(),
            error: None,
            fork: None,
        };
        let frontend = frontend.map(|build| Frontend::new(build, &surface.target, &run, &logged));
        let downloads = download_paths(&run);
        drop(timeline);
        Self {
            settings: BrowserSettings::recorded(&surface, run.provenance().created_at),
            client: ClientRecord::of(&run, id),
            run,
            target: surface.target,
            frontend,
            segments,
            order,
            downloads,
            is_fork: false,
            progress: Mutex::new(progress),
        }
    }

    /// Moves to a step, given by its position among the recording's steps. It must be called before each step.
    pub fn begin_step(&self, step: usize) {
        if let Some(client) = &self.client {
            client.begin_step(step);
        }
        let mut progress = self.progress();
        progress.step = step;
        progress.inputs = 0;
        progress.wait = self.segments.wait_of(step);
    }

    /// The requests so far that the recording has no response to, as in `GET http://...`.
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

    /// Adds the interceptors that end a replay's chain. No request gets past the last.
    pub(super) fn add_interceptors(self: &Arc<Self>, chain: &mut Chain) {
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
            is_fork: self.is_fork,
            ..Clock::default()
        }
    }

    /// Whether a text may be typed key by key. A run of format 1 was given each text at once, so it has no responses to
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
