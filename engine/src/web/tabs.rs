//! One browser context: its tabs, frames and workers, kept up to date from the browser's events.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use retap_store::{DialogAnswer, Signal, Size};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Duration, Instant, timeout_at};
use url::Origin;

use super::connection::{CallError, Connection, Listener, parse};
use super::console::Console;
use super::network::{Errand, MAX_BODY_BYTES, Network};
use super::playback::Playback;
use super::protocol::*;
use super::screencast::Screencast;
use super::scripts::{self, Config};
use crate::Feed;

/// How long an announced navigation or tab may take to begin before it is taken to have been dropped.
const ANNOUNCEMENT_PATIENCE: Duration = Duration::from_millis(500);

/// How every tab of a context is set up.
pub(super) struct Setup {
    pub viewport: Size,
    pub seed: String,
    pub confined_to: Option<Origin>,
    pub playback: Option<Arc<Playback>>,
}

pub(super) struct Tabs {
    pub connection: Connection,
    pub feed: Feed,
    pub setup: Setup,
    state: Mutex<State>,
    stirred: Notify,
}

pub(super) struct State {
    /// In the order they opened. The last is the one being driven.
    pub tabs: Vec<Tab>,
    pub frames: HashMap<String, Frame>,
    sessions: HashMap<String, Session>,
    pub network: Network,
    console: Console,
    pub screencast: Screencast,
    /// Counts the inputs so far.
    pub epoch: usize,
    visits: usize,
    workers: usize,
    pub dialog: DialogAnswer,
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
    pub has_crashed: bool,
    has_navigated: bool,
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

struct Session {
    is_worker: bool,
    /// The browser numbers each session's injected scripts from 1; this is the one that holds the config.
    config_script: usize,
    /// Tells a worker from the others that one input started.
    visit: usize,
}

impl Tabs {
    pub fn new(connection: Connection, feed: Feed, setup: Setup) -> Self {
        let state = State {
            tabs: Vec::new(),
            frames: HashMap::new(),
            sessions: HashMap::new(),
            network: Network::new(feed.clone()),
            console: Console::default(),
            screencast: Screencast::default(),
            epoch: 0,
            visits: 0,
            workers: 0,
            dialog: DialogAnswer::Accept,
            bodies_under_way: 0,
            tab_announced_until: None,
            file_chooser: None,
            is_closed: false,
        };
        Self { connection, feed, setup, state: Mutex::new(state), stirred: Notify::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `look` has an answer; `None` at the deadline.
    pub async fn wait_for<T>(&self, deadline: Instant, mut look: impl FnMut(&mut State) -> Option<T>) -> Option<T> {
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
        state.network.traffic.begin(epoch);
        (state.dialog, state.file_chooser, state.console) = (dialog, None, Console::default());
        if let Some(playback) = &self.setup.playback {
            playback.advance(self, &state, true);
        }
        self.refresh_config(&mut state);
        self.notify_all(&state, "begin", &json!([epoch]));
    }

    /// Calls a function of the runtime in every document and worker.
    pub fn notify_all(&self, state: &State, function: &str, arguments: &Value) {
        for realm in state.frames.values().filter_map(|frame| frame.realm.as_ref()) {
            self.notify(realm, function, arguments.clone());
        }
        let expression = format!("void {}?.call({function:?}, {arguments})", scripts::API);
        for (session, _) in state.sessions.iter().filter(|(_, session)| session.is_worker) {
            self.connection.tell(Some(session), "Runtime.evaluate", json!({ "expression": expression }));
        }
    }

    pub fn runtime_script(&self, is_worker: bool) -> String {
        scripts::runtime(is_worker, self.setup.playback.is_some())
    }

    /// Makes the next probe wait for a navigation that retap is about to ask for. Returns the tab's session.
    pub fn announce_navigation(&self) -> Result<String, CallError> {
        let tab = self.tab()?;
        self.state().frames.entry(tab.target).or_default().announce();
        Ok(tab.session)
    }

    pub fn config_script(&self, state: &State, visit: usize) -> String {
        let playback = self.setup.playback.as_ref().map(|playback| playback.clock());
        Config { seed: &self.setup.seed, epoch: state.epoch, visit, playback }.script()
    }

    fn refresh_config(&self, state: &mut State) {
        let source = self.config_script(state, state.visits);
        for (id, session) in state.sessions.iter_mut().filter(|(_, session)| !session.is_worker) {
            // Added first, since the browser would give the number of a removed last script out again.
            self.connection.tell(Some(id), "Page.addScriptToEvaluateOnNewDocument", json!({ "source": source }));
            let identifier = session.config_script.to_string();
            self.connection.tell(
                Some(id),
                "Page.removeScriptToEvaluateOnNewDocument",
                json!({ "identifier": identifier }),
            );

            session.config_script += 1;
        }
    }

    fn attach(&self, state: &mut State, parent: &str, Attached { session_id, target_info }: Attached) {
        let tell = |method, params: Value| self.connection.tell(Some(&session_id), method, params);
        let (is_tab, is_worker) = (target_info.kind == "page", target_info.kind.ends_with("worker"));
        let is_duplicate = target_info.kind == "service_worker" && !parent.is_empty();
        if is_duplicate || (!is_tab && !is_worker && target_info.kind != "iframe") {
            return tell("Runtime.runIfWaitingForDebugger", json!({}));
        }
        let buffers = json!({ "maxTotalBufferSize": 8 * MAX_BODY_BYTES, "maxResourceBufferSize": MAX_BODY_BYTES + (1 << 20), "enableDurableMessages": is_tab });
        tell("Network.enable", buffers);
        tell("Runtime.enable", json!({}));
        // Service workers are driven through the browser's own session. Asking for them here too is what
        // makes the browser hold back the fetch of their script.
        let children = json!([{ "type": "iframe" }, { "type": "worker" }, { "type": "service_worker" }]);
        tell(
            "Target.setAutoAttach",
            json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": children }),
        );
        if let Some(playback) = &self.setup.playback {
            tell("Fetch.enable", json!({}));
            tell("Runtime.addBinding", json!({ "name": "__retapTell" }));
            tell("Emulation.setTimezoneOverride", json!({ "timezoneId": playback.surface.time_zone }));
            tell("Emulation.setLocaleOverride", json!({ "locale": playback.surface.locale }));
        }
        // The browser starts and stops service workers as it pleases, so only a page's own are counted.
        state.workers += usize::from(target_info.kind == "worker");
        let visit = if target_info.kind == "worker" { state.workers } else { 0 };
        if is_worker {
            // A worker has no timers yet while it waits here, so the runtime goes in just before its first script.
            tell("Debugger.enable", json!({}));
            tell("Debugger.setInstrumentationBreakpoint", json!({ "instrumentation": "beforeScriptExecution" }));
        } else {
            tell("Page.enable", json!({}));
            tell("Page.setInterceptFileChooserDialog", json!({ "enabled": true }));
            tell("Page.addScriptToEvaluateOnNewDocument", json!({ "source": self.runtime_script(false) }));
            tell("Page.addScriptToEvaluateOnNewDocument", json!({ "source": self.config_script(state, state.visits) }));
        }
        if is_tab {
            let Size { width, height } = self.setup.viewport;
            let metrics = json!({ "width": width, "height": height, "screenWidth": width, "screenHeight": height, "deviceScaleFactor": 1, "mobile": false });
            tell("Emulation.setDeviceMetricsOverride", metrics);
            tell("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
            if self.setup.confined_to.is_some() && self.setup.playback.is_none() {
                tell("Fetch.enable", json!({ "patterns": [{ "resourceType": "Document" }] }));
            }
            if state.tab_announced_until.take().is_some() {
                self.feed.signal(Signal::TabOpened { url: target_info.url });
                state.frames.entry(target_info.target_id.clone()).or_default().announce();
            }
            state.tabs.push(Tab {
                session: session_id.clone(),
                target: target_info.target_id,
                has_crashed: false,
                has_navigated: false,
            });
        }
        tell("Runtime.runIfWaitingForDebugger", json!({}));
        state.sessions.insert(session_id, Session { is_worker, config_script: 2, visit });
    }

    fn detach(self: &Arc<Self>, state: &mut State, session: &str) {
        if state.sessions.remove(session).is_none() {
            return;
        }
        self.connection.abandon(session, || CallError::Refused("the target has gone".into()));
        state.frames.retain(|_, frame| frame.realm.as_ref().is_none_or(|realm| realm.session != session));
        let mut errands = state.network.leave_session(session);
        if let Some(position) = state.tabs.iter().position(|tab| tab.session == session) {
            let tab = state.tabs.remove(position);
            state.frames.remove(&tab.target);
            errands.extend(state.network.leave_frame(&tab.target));
            self.feed.signal(Signal::TabClosed);
        }
        self.run_errands(state, errands);
    }

    pub fn run_errands(self: &Arc<Self>, state: &mut State, errands: impl IntoIterator<Item = Errand>) {
        for errand in errands {
            let tabs = Arc::clone(self);
            match errand {
                Errand::FetchBody(finished) if self.setup.playback.as_ref().is_some_and(|it| !it.keeps_bodies()) => {
                    state.network.omit(*finished, Playback::BODY_ELSEWHERE);
                }
                Errand::FetchBody(finished) => {
                    state.bodies_under_way += 1;
                    let body = self.connection.call(
                        Some(&finished.session),
                        "Network.getResponseBody",
                        json!({ "requestId": finished.id }),
                    );
                    tokio::spawn(async move {
                        let body = body.await.ok();
                        let mut state = tabs.state();
                        state.network.deliver(*finished, body);
                        state.bodies_under_way -= 1;
                        tabs.stirred.notify_waiters();
                    });
                }
                Errand::Stream { id, session } => {
                    let so_far = self.connection.call(
                        Some(&session),
                        "Network.streamResourceContent",
                        json!({ "requestId": id }),
                    );
                    tokio::spawn(async move {
                        if let Ok(ResponseBody { buffered_data, .. }) = so_far.await {
                            tabs.state().network.stream_began(&id, &buffered_data);
                        }
                    });
                }
            }
        }
    }

    fn frame_event(self: &Arc<Self>, state: &mut State, method: &str, event: FrameEvent) {
        if method == "Page.frameDetached" {
            // A frame that is swapped lives on in another process.
            if event.reason != "swap" {
                state.frames.remove(&event.frame_id);
                let errands = state.network.leave_frame(&event.frame_id);
                self.run_errands(state, errands);
            }
            return;
        }
        let frame = state.frames.entry(event.frame_id).or_default();
        match method {
            "Page.frameRequestedNavigation" if event.disposition == "currentTab" => frame.announce(),
            "Page.frameRequestedNavigation" => state.tab_announced_until = Some(Instant::now() + ANNOUNCEMENT_PATIENCE),
            "Page.navigatedWithinDocument" => frame.announced_until = None,
            _ => (frame.is_loading, frame.announced_until) = (method == "Page.frameStartedLoading", None),
        }
    }

    fn navigated(self: &Arc<Self>, state: &mut State, frame: FrameInfo) {
        let errands = state.network.leave_document(&frame.id, &frame.loader_id);
        self.run_errands(state, errands);
        if let Some(tab) = state.tabs.iter_mut().find(|tab| tab.target == frame.id && frame.url != "about:blank") {
            tab.has_navigated = true;
            state.visits += 1;
            self.refresh_config(state);
        }
    }

    fn answer_dialog(&self, state: &State, session: &str, dialog: DialogOpening) {
        let is_question = ["confirm", "prompt"].contains(&dialog.kind.as_str());
        let answer = if is_question { state.dialog } else { DialogAnswer::Accept };
        let reply = json!({ "accept": answer == DialogAnswer::Accept, "promptText": dialog.default_prompt });
        self.connection.tell(Some(session), "Page.handleJavaScriptDialog", reply);
        self.feed.signal(Signal::Dialog { message: dialog.message, dialog: answer });
    }

    /// A tab that was opened for something that never became a page would stay in front, blank.
    fn close_if_unused(&self, state: &mut State, frame: &str) {
        if let Some(tab) = state.tabs.iter().skip(1).find(|tab| tab.target == frame && !tab.has_navigated) {
            self.connection.tell(None, "Target.closeTarget", json!({ "targetId": tab.target }));
            state.frames.entry(frame.to_owned()).or_default().announce();
        }
    }

    fn request_paused(self: &Arc<Self>, state: &mut State, session: &str, paused: RequestPaused) {
        let loads_tab =
            paused.resource_type == "Document" && state.tabs.iter().any(|tab| tab.target == paused.frame_id);
        let is_elsewhere = |home: &Origin| url::Url::parse(&paused.request.url).is_ok_and(|url| url.origin() != *home);
        match &self.setup.playback {
            _ if loads_tab && self.setup.confined_to.as_ref().is_some_and(is_elsewhere) => {
                self.hold_back(state, session, &paused)
            }
            Some(playback) => playback.request_paused(self, state, session, paused),
            None => {
                self.connection.tell(Some(session), "Fetch.continueRequest", json!({ "requestId": paused.request_id }))
            }
        }
    }

    fn hold_back(&self, state: &mut State, session: &str, paused: &RequestPaused) {
        self.connection.tell(
            Some(session),
            "Fetch.failRequest",
            json!({ "requestId": paused.request_id, "errorReason": "Aborted" }),
        );
        let url = self.feed.recorder.secrets().scrub_url(&paused.request.url);
        self.feed.signal(Signal::NavigationBlocked { url });
        self.close_if_unused(state, &paused.frame_id);
    }

    fn handle(
        self: &Arc<Self>,
        state: &mut State,
        session: &str,
        method: &str,
        params: &RawValue,
    ) -> serde_json::Result<()> {
        match method {
            "Target.attachedToTarget" => self.attach(state, session, parse(params)?),
            "Target.detachedFromTarget" => self.detach(state, &parse::<Detached>(params)?.session_id),
            "Inspector.targetCrashed" => {
                if let Some(tab) = state.tabs.iter_mut().find(|tab| tab.session == session) {
                    tab.has_crashed = true;
                    self.feed.signal(Signal::Crash {
                        message: "the tab crashed".into(),
                        detail: "Its renderer process died.".into(),
                    });
                    self.connection.abandon(session, || CallError::Crashed);
                }
            }
            "Runtime.executionContextCreated" => {
                let ExecutionContext { id, aux_data } = parse::<ContextCreated>(params)?.context;
                if aux_data.is_default && !aux_data.frame_id.is_empty() {
                    state.frames.entry(aux_data.frame_id).or_default().realm =
                        Some(Realm { session: session.to_owned(), context: id });
                }
            }
            "Runtime.executionContextDestroyed" | "Runtime.executionContextsCleared" => {
                let context = parse::<ContextDestroyed>(params)?.execution_context_id;
                for frame in state.frames.values_mut() {
                    frame
                        .realm
                        .take_if(|realm| realm.session == session && context.is_none_or(|gone| gone == realm.context));
                }
            }
            "Debugger.paused" => {
                let visit = state.sessions.get(session).map_or(0, |session| session.visit);
                let expression = self.runtime_script(true) + &self.config_script(state, visit);
                self.connection.tell(Some(session), "Runtime.evaluate", json!({ "expression": expression }));
                self.connection.tell(Some(session), "Debugger.disable", json!({}));
            }
            "Runtime.consoleAPICalled" => state.console.called(&self.feed, parse(params)?),
            "Runtime.exceptionThrown" => {
                state.console.thrown(&self.feed, parse::<ExceptionThrown>(params)?.exception_details)
            }
            "Page.frameRequestedNavigation"
            | "Page.frameStartedLoading"
            | "Page.frameStoppedLoading"
            | "Page.navigatedWithinDocument"
            | "Page.frameDetached" => self.frame_event(state, method, parse(params)?),
            "Page.frameNavigated" => self.navigated(state, parse::<FrameNavigated>(params)?.frame),
            "Page.windowOpen" => state.tab_announced_until = Some(Instant::now() + ANNOUNCEMENT_PATIENCE),
            "Page.javascriptDialogOpening" => self.answer_dialog(state, session, parse(params)?),
            "Page.fileChooserOpened" => {
                state.file_chooser = Some((session.to_owned(), parse::<FileChooserOpened>(params)?.backend_node_id));
                self.feed.signal(Signal::FileChooser);
            }
            "Page.screencastFrame" => state.screencast.frame(&self.connection, &self.feed, session, parse(params)?),
            "Browser.downloadWillBegin" => {
                let DownloadBegins { frame_id, url, suggested_filename } = parse(params)?;
                if let Some(frame) = state.frames.get_mut(&frame_id) {
                    frame.announced_until = None;
                    self.feed
                        .signal(Signal::Download { url: url.chars().take(2000).collect(), name: suggested_filename });
                    self.close_if_unused(state, &frame_id);
                }
            }
            "Fetch.requestPaused" => self.request_paused(state, session, parse(params)?),
            "Runtime.bindingCalled" => {
                let BindingCalled { payload, execution_context_id: context } = parse(params)?;
                if let Some(playback) = &self.setup.playback {
                    playback.told(self, Realm { session: session.to_owned(), context }, &payload);
                }
            }
            _ => {
                let tabs = &state.tabs;
                let errand =
                    state.network.event(session, method, params, |frame| tabs.iter().any(|tab| tab.target == frame));
                self.run_errands(state, errand);
            }
        }
        Ok(())
    }
}

impl State {
    pub fn has_realm(&self, realm: &Realm) -> bool {
        self.frames.values().any(|frame| frame.realm.as_ref() == Some(realm))
    }
}

impl Frame {
    fn announce(&mut self) {
        self.announced_until = Some(Instant::now() + ANNOUNCEMENT_PATIENCE);
    }
}

impl Listener for Tabs {
    fn event(self: Arc<Self>, session: Option<&str>, method: &str, params: &RawValue) {
        let mut state = self.state();
        if state.is_closed {
            return;
        }
        if let Err(error) = self.handle(&mut state, session.unwrap_or(""), method, params) {
            self.feed.signal(Signal::Dropped { what: format!("a {method} event that could not be read: {error}") });
        }
        self.stirred.notify_waiters();
    }

    fn has_tabs(&self) -> bool {
        !self.state().tabs.is_empty()
    }

    fn closed(&self) {
        self.state().is_closed = true;
        self.stirred.notify_waiters();
    }
}
