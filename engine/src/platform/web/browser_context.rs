//! What is known of one browser context: its tabs, frames and workers.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use retap_store::{DialogAnswer, UnpromptedWrite, lock};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Duration, Instant, timeout_at};

use super::access::Access;
use super::clipboard::Clipboard;
use super::commands::Evaluate;
use super::connection::{CallError, Connection};
use super::console::Console;
use super::coverage::Coverage;
use super::downloads::{DownloadPolicy, OpenDownload};
use super::inert_timers::InertTimers;
use super::intercept::{Chain, StubList};
use super::network::Network;
use super::playback::{Clock, Playback};
use super::quota::Quota;
use super::screencast::Screencast;
use super::scripts;
use super::settings::BrowserSettings;
use super::storage_state::StorageTab;
use super::touch::LastTap;
use super::warm_contexts::Leftovers;
use crate::driver::Feed;

/// An announced navigation or tab that has not begun after this long is taken to have been dropped.
const ANNOUNCEMENT_TIMEOUT: Duration = Duration::from_millis(500);

/// How every tab of a context is set up.
pub(super) struct Setup {
    pub settings: BrowserSettings,
    pub access: Access,
    /// Whether a `beforeunload` dialog is always accepted. An exploration dismisses dialogs to do no harm, and would
    /// be stuck on a page if it dismissed this one too.
    pub always_confirms_leaving: bool,
    pub interceptors: Chain,
    pub downloads: DownloadPolicy,
    pub playback: Option<Arc<Playback>>,
    pub skips_inert_timers: bool,
}

/// An isolated set of tabs with its own cookies and storage. The driver and the connection's reading task share it.
pub(super) struct BrowserContext {
    pub connection: Connection,
    pub feed: Feed,
    pub setup: Setup,
    state: Mutex<State>,
    /// Wakes the tasks that wait for a change of the state, or of a replay's progress.
    pub state_changed: Notify,
}

/// The part of a context that changes.
pub(super) struct State {
    /// The tabs in the order they opened.
    pub tabs: Vec<Tab>,
    pub frames: HashMap<String, Frame>,
    pub sessions: HashMap<String, Session>,
    pub network: Network,
    pub console: Console,
    pub clipboard: Clipboard,
    pub stubs: StubList,
    /// The scripts of a preset, with their secrets.
    pub init_scripts: Vec<String>,
    /// The texts that a preset has filled in at once.
    pub inserted_texts: HashSet<String>,
    /// The downloads under way, by the browser's id.
    pub downloads: HashMap<String, OpenDownload>,
    pub screencast: Screencast,
    /// Limits the timers and held-back writes that pages report.
    pub report_quota: Quota,
    pub coverage: Coverage,
    pub inert_timers: InertTimers,
    /// The writes that pages have sent by themselves since the screen was last read.
    pub unprompted_writes: Vec<UnpromptedWrite>,
    /// In an offline replay, where the pages stand in the recording.
    pub replay_clock: Option<Clock>,
    /// A refusal by the browser after which the context cannot be driven.
    pub fatal_refusal: Option<String>,
    /// The number of inputs so far.
    pub epoch: usize,
    /// The number of documents that the tabs have loaded so far.
    pub visits: usize,
    /// The number of dedicated workers that have started since the latest input.
    pub workers_started: usize,
    /// How the input under way answers a dialog.
    pub dialog_answer: DialogAnswer,
    /// What the step under way types into a `prompt`.
    pub prompt_text: Option<String>,
    pub is_signing_in: bool,
    /// The number of response bodies that the browser has been asked for and has not handed over.
    pub pending_bodies: usize,
    /// Until when a new tab is expected.
    pub tab_announced_until: Option<Instant>,
    pub file_chooser: Option<FileChooser>,
    pub storage_tab: StorageTab,
    /// The paused requests for which a server has asked for HTTP credentials.
    pub challenged: HashSet<String>,
    pub last_tap: Option<LastTap>,
    pub leftovers: Leftovers,
    pub is_closed: bool,
}

#[derive(Clone)]
pub(super) struct Tab {
    pub session: String,
    /// The id of the target, which is also the id of its main frame.
    pub target: String,
    /// A script opened the tab, and so may close it at any moment.
    pub is_opened_by_script: bool,
    pub has_crashed: bool,
    pub has_navigated: bool,
    /// Grows each time that a tab takes over. The tab with the highest is driven.
    pub turn: usize,
}

#[derive(Default)]
pub(super) struct Frame {
    /// Where the scripts of its current document run.
    pub realm: Option<Realm>,
    pub is_loading: bool,
    /// Until when a navigation of this frame is expected to begin.
    pub announced_until: Option<Instant>,
}

/// The JavaScript environment of one document or worker.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Realm {
    pub session: String,
    pub execution_context: i64,
}

/// A DevTools session, which belongs to a tab, a worker, or a frame in another process.
pub(super) struct Session {
    pub is_worker: bool,
    pub is_service_worker: bool,
    pub is_shared_worker: bool,
    /// Its responses are paused too, since it is a popup that may close itself.
    pub pauses_responses: bool,
    /// A worker pauses at its first script to be given the runtime, so it must be sent no other script before that.
    pub has_runtime: bool,
    /// The session is a worker with IndexedDB work under way.
    pub uses_storage: bool,
    /// The number of the injected script that holds the config. The browser numbers each session's scripts from 1.
    pub config_script: usize,
    /// Tells a worker from the others that one input started.
    pub visit: usize,
}

/// The file input whose chooser opened last.
pub(super) struct FileChooser {
    pub session: String,
    pub backend_node_id: i64,
}

impl BrowserContext {
    pub fn new(connection: Connection, feed: Feed, setup: Setup) -> Self {
        let playback = setup.playback.as_ref();
        let state = State {
            tabs: Vec::new(),
            frames: HashMap::new(),
            sessions: HashMap::new(),
            network: Network::new(feed.clone()),
            console: Console::default(),
            clipboard: Clipboard::default(),
            stubs: StubList::default(),
            init_scripts: Vec::new(),
            inserted_texts: HashSet::new(),
            downloads: HashMap::new(),
            screencast: Screencast::default(),
            report_quota: Quota::new("timers", 10_000, 100_000, 1000),
            coverage: Coverage::default(),
            inert_timers: InertTimers::default(),
            unprompted_writes: Vec::new(),
            replay_clock: playback.map(|playback| playback.first_clock()),
            fatal_refusal: None,
            epoch: 0,
            visits: 0,
            workers_started: 0,
            dialog_answer: DialogAnswer::Accept,
            prompt_text: None,
            is_signing_in: false,
            pending_bodies: 0,
            tab_announced_until: None,
            file_chooser: None,
            storage_tab: StorageTab::default(),
            challenged: HashSet::new(),
            last_tap: None,
            leftovers: Leftovers::default(),
            is_closed: false,
        };
        Self {
            connection,
            feed,
            setup,
            state: Mutex::new(state),
            state_changed: Notify::new(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Waits until `check` returns a value. Returns `None` at the deadline.
    pub async fn wait_for<T>(
        &self,
        deadline: Instant,
        mut check: impl FnMut(&mut State) -> Option<T>,
    ) -> Option<T> {
        loop {
            // Subscribing before the check ensures that no change is missed.
            let changed = self.state_changed.notified();
            if let Some(value) = check(&mut self.state()) {
                return Some(value);
            }
            timeout_at(deadline, changed).await.ok()?;
        }
    }

    /// Waits until the condition holds. Returns `false` at the deadline.
    pub async fn wait_until(&self, deadline: Instant, condition: impl Fn(&State) -> bool) -> bool {
        let check = move |state: &mut State| if condition(state) { Some(()) } else { None };
        self.wait_for(deadline, check).await.is_some()
    }

    /// Tells every document and worker, and those yet to come, that an input follows.
    pub fn begin_input(&self, dialog_answer: DialogAnswer) {
        let mut state = self.state();
        state.epoch += 1;
        state.workers_started = 0;
        let epoch = state.epoch;
        state.network.begin_input(epoch);
        self.feed.recorder.secrets().end_typing();
        state.console.renew_quotas();
        state.report_quota.renew();
        state.dialog_answer = dialog_answer;
        state.file_chooser = None;
        if let Some(playback) = &self.setup.playback {
            playback.begin_input(self, &mut state);
        }
        self.refresh_config(&mut state);
        self.notify_all(&state, "begin", &json!([epoch]));
    }

    /// Calls a function of the runtime in every document and worker, without waiting for it.
    pub fn notify_all(&self, state: &State, function: &str, arguments: &Value) {
        for realm in state.realms() {
            self.notify(&realm, function, arguments);
        }
        let expression = scripts::notification(function, arguments);
        for (session_id, session) in &state.sessions {
            if session.is_worker && session.has_runtime {
                let script = Evaluate::script(expression.clone(), None);
                self.connection.post(Some(session_id), script);
            }
        }
    }

    /// Makes the next probe wait for a navigation that retap is about to ask for. Returns the tab's session.
    pub fn announce_navigation(&self) -> Result<String, CallError> {
        let tab = self.tab()?;
        self.state().announce_navigation(tab.target);
        Ok(tab.session)
    }
}

impl State {
    /// The tab being driven, unless it has crashed or the context has closed.
    pub fn live_tab(&self) -> Option<&Tab> {
        if self.is_closed {
            return None;
        }
        self.driven_tab().filter(|tab| !tab.has_crashed)
    }

    /// The open tab that took over last.
    pub fn driven_tab(&self) -> Option<&Tab> {
        self.tabs.iter().max_by_key(|tab| tab.turn)
    }

    /// The turn that makes a tab the driven one.
    pub fn next_turn(&self) -> usize {
        self.driven_tab().map_or(0, |tab| tab.turn + 1)
    }

    /// Whether the frame is the main frame of a tab.
    pub fn is_main_frame(&self, frame_id: &str) -> bool {
        self.tabs.iter().any(|tab| tab.target == frame_id)
    }

    /// The documents of every tab and frame.
    pub fn realms(&self) -> Vec<Realm> {
        self.frames
            .values()
            .filter_map(|frame| frame.realm.clone())
            .collect()
    }

    /// The current document of a frame.
    pub fn realm_of(&self, frame_id: &str) -> Option<&Realm> {
        self.frames.get(frame_id)?.realm.as_ref()
    }

    pub fn has_realm(&self, realm: &Realm) -> bool {
        self.frames
            .values()
            .any(|frame| frame.realm.as_ref() == Some(realm))
    }

    /// Makes probes wait a moment for a navigation of the frame to begin.
    pub fn announce_navigation(&mut self, frame_id: String) {
        self.frames.entry(frame_id).or_default().announce();
    }

    /// Makes probes wait a moment for a new tab to open.
    pub fn announce_tab(&mut self) {
        self.tab_announced_until = Some(Instant::now() + ANNOUNCEMENT_TIMEOUT);
    }
}

impl Session {
    /// A dedicated worker's requests are kept and paused along with those of its page.
    pub fn is_dedicated_worker(&self) -> bool {
        self.is_worker && !self.is_service_worker && !self.is_shared_worker
    }
}

impl Frame {
    /// Makes probes wait a moment for a navigation to begin.
    pub fn announce(&mut self) {
        self.announced_until = Some(Instant::now() + ANNOUNCEMENT_TIMEOUT);
    }
}
