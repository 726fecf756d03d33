//! Injects one fault into a replay, which makes the replay a *fork*.
//!
//! The fault *strikes* when the recorded response of its request is due, and again at each repeat of that request. From
//! then on the page may do what the recording does not have. A request that the recording cannot answer stays open,
//! since failing it would be a second fault.

use retap_store::{Hash, Header, ResponseSource, Signal};
use serde_json::json;

use super::channels::FakeChannel;
use super::exchanges::RecordedExchanges;
use super::serving::HeldRequest;
use super::substitutions::Substitutions;
use super::{Playback, Progress};
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Decision, PausedRequest, Reply, cors};
use crate::screen::volatile::mask;

/// After this many strikes a repeat stays open, which ends a loop of retries.
const MAX_STRIKES: usize = 40;

/// How a fork differs from a plain replay.
#[derive(Clone, Default)]
pub struct ForkOptions {
    /// Absent for the unfaulted fork that others are compared with.
    pub fault: Option<InjectedFault>,
    pub takes_screenshots: bool,
}

#[derive(Clone)]
pub struct InjectedFault {
    /// The number of the request in the recording.
    pub request: u64,
    pub injection: Injection,
    /// The request is a write that does not take effect, so the page must not learn of its result in another way.
    pub loses_write: bool,
}

/// What the page gets in place of a recorded response.
#[derive(Clone, PartialEq)]
pub enum Injection {
    /// The request and its repeats get this response.
    Answer {
        status: u16,
        headers: Vec<Header>,
        body: Vec<u8>,
    },
    /// The request and its repeats fail.
    CutOff,
    /// The request and its repeats are not answered until [`Cue::Release`].
    Stall,
    /// Only the request itself is not answered until [`Cue::Release`].
    Delay,
    /// The channel breaks at [`Cue::DropChannel`], and so does each attempt to open it again.
    DropChannel,
}

/// Something that a fork does in its next wait for idle.
#[derive(Clone, Copy, PartialEq)]
pub enum Cue {
    /// Gives the withheld requests their recorded response.
    Release,
    DropChannel,
    /// Fires the page's timers for this many milliseconds of its clock.
    PassTime(u64),
}

/// What is equal in a request and its repeats.
#[derive(PartialEq)]
pub(super) struct Signature {
    method: String,
    url: String,
    body: Hash,
}

/// How far a fork has come.
pub(super) struct ForkState {
    options: ForkOptions,
    /// The position of the fault's exchange in `RecordedExchanges::all`.
    exchange: Option<usize>,
    /// Present once the page has made the fault's request.
    signature: Option<Signature>,
    strikes: usize,
    withheld: Vec<HeldRequest>,
    is_released: bool,
    /// The browser's ids of the requests that stay open for good.
    left_open: Vec<String>,
    pub cue: Option<Cue>,
    /// How far the pages' clocks have been set forward. It is present once time has begun to pass.
    pub skipped_ms: Option<u64>,
}

impl Signature {
    pub fn new(method: &str, url: &str, body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body);
        // A retry may count its attempts in its query.
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let query = mask(query).replace(|character: char| character.is_ascii_digit(), "");
        Self {
            method: method.to_owned(),
            url: format!("{path}?{query}"),
            body: Hash::of(mask(&body).as_bytes()),
        }
    }
}

impl ForkState {
    fn injection(&self) -> Option<&Injection> {
        Some(&self.options.fault.as_ref()?.injection)
    }

    fn has_lost_write(&self) -> bool {
        let fault = self.options.fault.as_ref();
        self.signature.is_some() && fault.is_some_and(|fault| fault.loses_write)
    }

    fn is_repeat(&self, signature: &Signature) -> bool {
        let strikes_repeats = self.injection() != Some(&Injection::Delay) && !self.is_released;
        strikes_repeats && self.signature.as_ref() == Some(signature)
    }

    fn note_strike(&mut self, context: &BrowserContext) {
        self.strikes += 1;
        let skipped_ms = self.skipped_ms.unwrap_or(0);
        context.feed.signal(Signal::FaultStruck { skipped_ms });
    }

    /// Does to a request what the fault says.
    fn strike(
        &mut self,
        context: &BrowserContext,
        state: &mut State,
        exchanges: &RecordedExchanges,
        held: HeldRequest,
    ) {
        let id = held.ticket.network_id.clone();
        if self.strikes >= MAX_STRIKES {
            self.leave_open(state, id);
            return;
        }
        self.note_strike(context);
        match self.injection().cloned() {
            Some(Injection::Answer {
                status,
                mut headers,
                body,
            }) => {
                // Without these, a page on another origin would see a failed connection.
                let recorded = exchanges.all[held.exchange].response.iter();
                let recorded_headers = recorded.flat_map(|response| &response.headers);
                headers.extend(recorded_headers.filter(is_access_control).cloned());
                let reply = Reply {
                    source: ResponseSource::Stub,
                    status,
                    headers,
                    body,
                };
                held.ticket.answer(context, state, reply);
            }
            Some(Injection::CutOff) => held.ticket.fail_as_stub(context, state),
            _ => {
                state.network.stop_awaiting(&id);
                self.withheld.push(held);
            }
        }
    }

    fn leave_open(&mut self, state: &mut State, id: String) {
        state.network.stop_awaiting(&id);
        self.left_open.push(id);
    }
}

fn is_access_control(header: &&Header) -> bool {
    header.0.to_ascii_lowercase().starts_with("access-control-")
}

impl Progress {
    /// Whether this is a fork in which the page can no longer be expected to do as in the recording.
    pub(super) fn has_left_recording(&self) -> bool {
        let fork = self.fork.as_ref();
        fork.is_some_and(|fork| fork.strikes > 0 || fork.skipped_ms.is_some())
    }

    /// Whether retap itself keeps the request with this id from being answered.
    pub(super) fn holds_back(&self, id: &str) -> bool {
        let has_id = |held: &HeldRequest| held.ticket.network_id == id;
        let is_held_by_fork = self.fork.as_ref().is_some_and(|fork| {
            fork.withheld.iter().any(has_id) || fork.left_open.iter().any(|open| open == id)
        });
        is_held_by_fork || self.held.iter().any(has_id)
    }

    /// Whether what a channel got in the recording must not reach the page.
    pub(super) fn is_muted(&self, channel: usize) -> bool {
        let Some(fork) = &self.fork else {
            return false;
        };
        let is_dropped = fork.strikes > 0 && self.faulted_channel() == Some(channel);
        // A server that did not take a write does not announce its result.
        is_dropped || (fork.has_lost_write() && !self.channels.is_opening(channel))
    }

    fn faulted_channel(&self) -> Option<usize> {
        let fault = self.fork.as_ref()?.options.fault.as_ref()?;
        self.channels.position_of(fault.request)
    }

    /// Notes which exchange a request was matched with.
    pub(super) fn note_match(&mut self, exchange: usize, signature: impl FnOnce() -> Signature) {
        if let Some(fork) = &mut self.fork
            && fork.exchange == Some(exchange)
        {
            fork.signature.get_or_insert_with(signature);
        }
    }

    /// Strikes a request if it repeats the fault's own, and says whether it did.
    pub(super) fn strike_repeat(
        &mut self,
        context: &BrowserContext,
        state: &mut State,
        request: &PausedRequest,
        signature: impl FnOnce() -> Signature,
    ) -> bool {
        let Some(fork) = &mut self.fork else {
            return false;
        };
        let Some(exchange) = fork.exchange else {
            return false;
        };
        if fork.strikes == 0 || !fork.is_repeat(&signature()) {
            return false;
        }
        let held = HeldRequest {
            ticket: request.ticket.clone(),
            exchange,
            url: request.url.clone(),
            substitutions: Substitutions::default(),
        };
        fork.strike(context, state, &self.exchanges, held);
        true
    }

    /// Applies the fault to a request whose response is due. Returns the request if it is still to be served.
    pub(super) fn apply_fault(
        &mut self,
        context: &BrowserContext,
        state: &mut State,
        mut held: HeldRequest,
    ) -> Option<HeldRequest> {
        let Some(fork) = &mut self.fork else {
            return Some(held);
        };
        let Some(faulted) = fork.exchange else {
            return Some(held);
        };
        if held.exchange != faulted {
            if fork.has_lost_write() {
                held.exchange = as_before_write(&self.exchanges, held.exchange, faulted);
            }
            return Some(held);
        }
        let withholds = matches!(fork.injection(), Some(Injection::Stall | Injection::Delay));
        // A page that waits for a synchronous request could not even be read.
        let would_block = withholds && self.blocking_urls.contains(&held.url);
        let is_spent = fork.injection() == Some(&Injection::Delay) && fork.strikes > 0;
        if fork.is_released || would_block || is_spent {
            return Some(held);
        }
        fork.strike(context, state, &self.exchanges, held);
        None
    }

    /// Decides on a request that the recording has no response to.
    pub(super) fn intercept_unrecorded(
        &mut self,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let is_preflight = cors::preflight_method(&request.headers).is_some();
        let is_blocking = self.blocking_urls.contains(&request.url);
        if !self.has_left_recording() || is_preflight || is_blocking {
            return Decision::Pass;
        }
        // This leaves the page as it is, where any other failure would put the browser's error page in its place.
        if request.resource_type == "Document" {
            return Decision::Fail(NetworkError::Aborted);
        }
        let is_code = ["Script", "Stylesheet"].contains(&request.resource_type.as_str());
        match &mut self.fork {
            Some(fork) if request.is_data() || is_code => {
                fork.leave_open(state, request.ticket.network_id.clone());
                Decision::Defer
            }
            _ => Decision::Pass,
        }
    }

    /// Breaks the fault's channel, if the page has opened it.
    pub(super) fn drop_channel(&mut self, context: &BrowserContext) {
        let channel = self.faulted_channel();
        let fake = channel.and_then(|channel| self.channels.fake_of(channel));
        if let (Some(fork), Some(fake)) = (&mut self.fork, fake) {
            fork.note_strike(context);
            break_channel(context, fake);
        }
    }

    /// Refuses an attempt to open the dropped channel again, and says whether this was one.
    pub(super) fn refuse_reconnection(
        &mut self,
        context: &BrowserContext,
        fake: &FakeChannel,
        url: &str,
        is_by_browser: bool,
    ) -> bool {
        let channel = self.faulted_channel();
        let is_same = channel.is_some_and(|channel| self.channels.has_path(channel, url));
        let Some(fork) = &mut self.fork else {
            return false;
        };
        if fork.strikes == 0 || !is_same {
            return false;
        }
        // The browser retries an event stream at its own pace, which is no doing of the app.
        if !is_by_browser && fork.strikes < MAX_STRIKES {
            fork.note_strike(context);
            break_channel(context, fake);
        }
        true
    }
}

fn break_channel(context: &BrowserContext, fake: &FakeChannel) {
    let arguments = json!([fake.id, [{ "type": "error" }]]);
    context.notify(&fake.realm, "deliver", &arguments);
}

/// For a read that followed a write, the last exchange of the same request before that write, if there is one.
fn as_before_write(exchanges: &RecordedExchanges, read: usize, write: usize) -> usize {
    if read < write {
        return read;
    }
    let request = &exchanges.all[read].request;
    let earlier = exchanges.all[..write].iter().rposition(|exchange| {
        let other = &exchange.request;
        let is_same = other.method == request.method && other.body == request.body;
        is_same && exchange.response.is_some() && mask(&other.url) == mask(&request.url)
    });
    earlier.unwrap_or(read)
}

impl Playback {
    /// Makes this replay a fork.
    #[must_use]
    pub fn into_fork(self, options: ForkOptions) -> Self {
        let mut progress = self.progress();
        let request = options.fault.as_ref().map(|fault| fault.request);
        let mut exchanges = progress.exchanges.all.iter();
        let exchange = exchanges.position(|exchange| Some(exchange.request.request) == request);
        progress.fork = Some(ForkState {
            options,
            exchange,
            signature: None,
            strikes: 0,
            withheld: Vec::new(),
            is_released: false,
            left_open: Vec::new(),
            cue: None,
            skipped_ms: None,
        });
        drop(progress);
        Self {
            is_fork: true,
            ..self
        }
    }

    pub fn has_struck(&self) -> bool {
        let progress = self.progress();
        progress.fork.as_ref().is_some_and(|fork| fork.strikes > 0)
    }

    /// Has the next step of a fork begin its wait for idle with this.
    pub fn cue(&self, cue: Cue) {
        if let Some(fork) = &mut self.progress().fork {
            fork.cue = Some(cue);
        }
    }

    pub(in crate::platform::web) fn takes_screenshots(&self) -> bool {
        let progress = self.progress();
        let fork = progress.fork.as_ref();
        fork.is_none_or(|fork| fork.options.takes_screenshots)
    }

    /// Gives the withheld requests their recorded response.
    pub(super) fn release_withheld(&self, context: &BrowserContext) {
        let mut state = context.state();
        let mut progress = self.progress();
        let Some(fork) = &mut progress.fork else {
            return;
        };
        fork.is_released = true;
        for held in std::mem::take(&mut fork.withheld) {
            self.serve(context, &mut state, &mut progress, held);
        }
    }
}
