//! What is known of one browser context: its tabs, frames and workers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use retap_store::{DialogAnswer, Size, WritePolicy, lock};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Duration, Instant, timeout_at};

use super::allowance::Allowance;
use super::commands::Evaluate;
use super::connection::{CallError, Connection};
use super::console::Console;
use super::intercept::Chain;
use super::network::Network;
use super::playback::{Clock, Playback};
use super::screencast::Screencast;
use super::scripts;
use crate::driver::Feed;

/// How long an announced navigation or tab may take to begin before it is taken to have been dropped.
pub(super) const ANNOUNCEMENT_PATIENCE: Duration = Duration::from_millis(500);

/// How every tab of a context is set up.
pub(super) struct Setup {
    pub viewport: Size,
    pub seed: String,
    pub crypto_seed: String,
    /// An exploration dismisses questions to do no harm, and would be stuck if it stayed on a page for that.
    pub always_leaves: bool,
    pub writes: Option<WritePolicy>,
    pub interceptors: Chain,
    pub playback: Option<Arc<Playback>>,
}

pub(super) struct BrowserContext {
    pub connection: Connection,
    pub feed: Feed,
    pub setup: Setup,
    state: Mutex<State>,
    pub stirred: Notify,
}

pub(super) struct State {
    /// In the order they opened. The last is the one being driven.
    pub tabs: Vec<Tab>,
    pub frames: HashMap<String, Frame>,
    pub sessions: HashMap<String, Session>,
    pub network: Network,
    pub console: Console,
    pub screencast: Screencast,
    pub timers: Allowance,
    /// In an offline replay, where the pages stand in the recording.
    pub replay_clock: Option<Clock>,
    /// A refusal that leaves the context unfit to be driven.
    pub fault: Option<String>,
    /// Counts the inputs so far.
    pub epoch: usize,
    pub visits: usize,
    pub workers: usize,
    pub dialog: DialogAnswer,
    /// What the step under way gives to a `prompt`.
    pub prompt_text: Option<String>,
    pub is_signing_in: bool,
    pub bodies_under_way: usize,
    pub tab_announced_until: Option<Instant>,
    /// The session and node of the input whose file chooser opened last.
    pub file_chooser: Option<(String, i64)>,
    pub is_closed: bool,
}

#[derive(Clone)]
pub(super) struct Tab {
    pub session: String,
    /// Also the id of its main frame.
    pub target: String,
    /// A script opened it, and so it may close at any moment.
    pub is_scripted: bool,
    pub has_crashed: bool,
    pub has_navigated: bool,
}

#[derive(Default)]
pub(super) struct Frame {
    /// The session and execution context of its current document.
    pub realm: Option<Realm>,
    pub is_loading: bool,
    pub announced_until: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Realm {
    pub session: String,
    pub context: i64,
}

pub(super) struct Session {
    pub is_worker: bool,
    pub is_service_worker: bool,
    /// A worker stops at its first script to be given the runtime, so it must be sent no other before.
    pub has_runtime: bool,
    /// It is a worker with IndexedDB work under way.
    pub uses_storage: bool,
    /// The browser numbers each session's injected scripts from 1; this is the one that holds the config.
    pub config_script: usize,
    /// Tells a worker from the others that one input started.
    pub visit: usize,
}

impl BrowserContext {
    pub fn new(connection: Connection, feed: Feed, setup: Setup) -> Self {
        let state = State {
            tabs: Vec::new(),
            frames: HashMap::new(),
            sessions: HashMap::new(),
            network: Network::new(feed.clone()),
            console: Console::default(),
            screencast: Screencast::default(),
            timers: Allowance::new("timers", 10_000, 100_000, 1000),
            replay_clock: setup
                .playback
                .as_ref()
                .map(|playback| playback.first_clock()),
            fault: None,
            epoch: 0,
            visits: 0,
            workers: 0,
            dialog: DialogAnswer::Accept,
            prompt_text: None,
            is_signing_in: false,
            bodies_under_way: 0,
            tab_announced_until: None,
            file_chooser: None,
            is_closed: false,
        };
        Self {
            connection,
            feed,
            setup,
            state: Mutex::new(state),
            stirred: Notify::new(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Waits until `look` has an answer; `None` at the deadline.
    pub async fn wait_for<T>(
        &self,
        deadline: Instant,
        mut look: impl FnMut(&mut State) -> Option<T>,
    ) -> Option<T> {
        loop {
            let stirred = self.stirred.notified();
            if let Some(answer) = look(&mut self.state()) {
                return Some(answer);
            }
            timeout_at(deadline, stirred).await.ok()?;
        }
    }

    /// Tells every document and worker, and those yet to come, that an input follows.
    pub fn begin_input(&self, dialog: DialogAnswer) {
        let mut state = self.state();
        (state.epoch, state.workers) = (state.epoch + 1, 0);
        let epoch = state.epoch;
        state.network.begin_input(epoch);
        self.feed.recorder.secrets().end_typing();
        state.console.renew();
        state.timers.renew();
        (state.dialog, state.file_chooser) = (dialog, None);
        if let Some(playback) = &self.setup.playback {
            playback.begin_input(self, &mut state);
        }
        self.refresh_config(&mut state);
        self.notify_all(&state, "begin", &json!([epoch]));
    }

    /// Calls a function of the runtime in every document and worker.
    pub fn notify_all(&self, state: &State, function: &str, arguments: &Value) {
        for realm in state.realms() {
            self.notify(&realm, function, arguments.clone());
        }
        let expression = format!("void {}?.call({function:?}, {arguments})", scripts::API);
        for (session, _) in state
            .sessions
            .iter()
            .filter(|(_, session)| session.is_worker && session.has_runtime)
        {
            let script = Evaluate::script(expression.clone(), None);
            self.connection.post(Some(session), script);
        }
    }

    /// Makes the next probe wait for a navigation that retap is about to ask for. Returns the tab's session.
    pub fn announce_navigation(&self) -> Result<String, CallError> {
        let tab = self.tab()?;
        self.state()
            .frames
            .entry(tab.target)
            .or_default()
            .announce();
        Ok(tab.session)
    }
}

impl State {
    /// The documents of every tab and frame.
    pub fn realms(&self) -> Vec<Realm> {
        self.frames
            .values()
            .filter_map(|frame| frame.realm.clone())
            .collect()
    }

    pub fn has_realm(&self, realm: &Realm) -> bool {
        self.frames
            .values()
            .any(|frame| frame.realm.as_ref() == Some(realm))
    }
}

impl Frame {
    pub fn announce(&mut self) {
        self.announced_until = Some(Instant::now() + ANNOUNCEMENT_PATIENCE);
    }
}
