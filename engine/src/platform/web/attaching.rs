//! Sets up each tab, frame and worker before it runs, and forgets it when it goes.

use std::sync::Arc;

use retap_store::Signal;

use super::browser_context::{BrowserContext, Session, State, Tab};
use super::commands::{
    AddBinding, AddDocumentScript, DisableCache, DisableDebugger, EnableDebugger, EnableFetch,
    EnableNetwork, EnablePage, EnableRuntime, Evaluate, InterceptFileChooser, RemoveDocumentScript,
    RequestPattern, RequestStage, Resume, SetAutoAttach, SetInstrumentationBreakpoint,
};
use super::connection::CallError;
use super::network::MAX_BODY_BYTES;
use super::protocol::{Attached, TargetInfo};
use super::reports::BINDING;
use super::scripts::{self, Config};

/// The number that the browser gives to a session's first config script. The runtime is script 1.
const FIRST_CONFIG_SCRIPT: usize = 2;

impl BrowserContext {
    /// The script that defines the runtime.
    pub fn runtime_script(&self, is_worker: bool) -> String {
        if self.setup.settings.is_captured {
            return scripts::capture_runtime(is_worker);
        }
        let has_set_clock = self.setup.settings.options.clock.is_some();
        scripts::runtime(is_worker, has_set_clock, self.setup.playback.is_some())
    }

    /// The script that starts the runtime with the current config.
    pub fn config_script(&self, state: &State, visit: usize) -> String {
        let settings = &self.setup.settings;
        let config = Config {
            seed: &settings.seed,
            crypto_seed: &settings.crypto_seed,
            writes: settings.writes.as_ref(),
            clock_shift_ms: settings.clock_shift_ms,
            has_touch: settings.device.has_touch,
            skips_inert_timers: self.setup.skips_inert_timers,
            epoch: state.epoch,
            visit,
            clipboard: &state.clipboard,
            playback: state.replay_clock.as_ref(),
        };
        match &self.setup.playback {
            Some(playback) => config.script() + &playback.client_scripts(),
            None => config.script() + &scripts::init_scripts(&state.init_scripts),
        }
    }

    /// Replaces the config that documents get from now on.
    pub fn refresh_config(&self, state: &mut State) {
        let source = self.config_script(state, state.visits);
        // A replay gives a tab its document at once, so that document belongs to the input that asked for it.
        let is_loading = |id: &String| {
            let mut tabs = state.tabs.iter();
            self.setup.settings.is_captured
                && tabs.any(|tab| tab.session == *id && state.network.awaits_document(&tab.target))
        };
        for (id, session) in &mut state.sessions {
            if session.is_worker || is_loading(id) {
                continue;
            }
            // The new script is added first, since the browser would reuse the number of a removed last script.
            let source = source.clone();
            self.connection.post(Some(id), AddDocumentScript { source });
            let identifier = session.config_script.to_string();
            self.connection
                .post(Some(id), RemoveDocumentScript { identifier });
            session.config_script += 1;
        }
    }

    /// Sets up a new target, which waits until it is resumed. `parent` is empty for the browser's own session.
    pub fn attach(&self, state: &mut State, parent: &str, attached: Attached) {
        let target = attached.target_info;
        let session = attached.session_id.as_str();
        let is_tab = target.kind == "page";
        let is_worker = target.kind.ends_with("worker");
        let is_service_worker = target.kind == "service_worker";
        let is_supported = is_tab || is_worker || target.kind == "iframe";
        let is_duplicate = is_service_worker && !parent.is_empty();
        if is_duplicate || !is_supported {
            self.connection.post(Some(session), Resume {});
            return;
        }

        // The browser starts and stops service workers at any time, so only a page's own workers are counted.
        let mut visit = 0;
        if target.kind == "worker" {
            state.workers_started += 1;
            visit = state.workers_started;
        }
        let is_popup = is_tab && !state.tabs.is_empty();
        let new_session = Session {
            is_worker,
            is_service_worker,
            is_shared_worker: target.kind == "shared_worker",
            pauses_responses: is_popup && self.setup.playback.is_none(),
            has_runtime: !is_worker,
            uses_storage: false,
            config_script: FIRST_CONFIG_SCRIPT,
            visit,
        };

        state.leftovers.has_shared_worker |= new_session.is_shared_worker;

        self.watch_network(state, session, &new_session);
        self.connection.post(Some(session), EnableRuntime {});
        self.connection
            .post(Some(session), AddBinding { name: BINDING });
        // Service workers are driven through the browser's own session. Asking for them here too is what
        // makes the browser hold back the fetch of their script.
        let attach_children = SetAutoAttach::to(&["iframe", "worker", "service_worker"]);
        self.connection.post(Some(session), attach_children);
        let settings = &self.setup.settings;
        settings.apply_to_target(&self.connection, session);

        if is_worker {
            self.pause_at_first_script(session);
        } else {
            self.prepare_documents(state, session);
            settings.apply_to_documents(&self.connection, session);
        }
        if is_tab {
            settings.apply_to_tab(&self.connection, session);
            self.setup.access.apply_to_tab(&self.connection, session);
            if let Some(playback) = &self.setup.playback {
                playback.set_up_tab(&self.connection, session);
            }
            self.add_tab(state, session, target);
        }
        self.connection.post(Some(session), Resume {});
        state.sessions.insert(attached.session_id, new_session);
    }

    /// A worker has no timers yet while it waits to be resumed, so it gets the runtime just before its first script.
    fn pause_at_first_script(&self, session: &str) {
        self.connection.post(Some(session), EnableDebugger {});
        let breakpoint = SetInstrumentationBreakpoint {
            instrumentation: "beforeScriptExecution",
        };
        self.connection.post(Some(session), breakpoint);
    }

    /// Gives the runtime to a worker that has paused at its first script, and lets the worker run.
    pub fn start_worker(&self, state: &mut State, session: &str) {
        let mut visit = 0;
        if let Some(worker) = state.sessions.get_mut(session) {
            worker.has_runtime = true;
            visit = worker.visit;
        }
        let expression = self.runtime_script(true) + &self.config_script(state, visit);
        self.connection
            .post(Some(session), Evaluate::script(expression, None));
        self.connection.post(Some(session), DisableDebugger {});
    }

    /// Has the browser report the session's page events, and inject the runtime into each of its documents.
    fn prepare_documents(&self, state: &State, session: &str) {
        self.connection.post(Some(session), EnablePage {});
        self.connection
            .post(Some(session), InterceptFileChooser { enabled: true });
        let runtime = self.runtime_script(false);
        let config = self.config_script(state, state.visits);
        for source in [runtime, config] {
            self.connection
                .post(Some(session), AddDocumentScript { source });
        }
    }

    fn watch_network(&self, state: &State, id: &str, session: &Session) {
        let network = EnableNetwork {
            max_total_buffer_size: 8 * MAX_BODY_BYTES,
            max_resource_buffer_size: MAX_BODY_BYTES + (1 << 20),
            // Without this, a body is lost with its document, or if it went straight into a cache or a Blob.
            enable_durable_messages: !session.is_dedicated_worker(),
        };
        self.connection.post(Some(id), network);
        if state.stubs.is_in_use() {
            self.connection.post(
                Some(id),
                DisableCache {
                    cache_disabled: true,
                },
            );
        }
        if let Some(interception) = self.interception(state, session) {
            self.connection.post(Some(id), interception);
        }
    }

    /// The command that has the browser pause what the interceptors need of a session, if they need anything.
    pub fn interception(&self, state: &State, session: &Session) -> Option<EnableFetch> {
        let mut patterns = self.setup.interceptors.patterns(state);
        if self.setup.access.needs_all_requests() {
            patterns = vec![RequestPattern {
                resource_type: None,
                request_stage: RequestStage::Request,
            }];
        }
        if session.pauses_responses {
            // A popup's responses are paused so that `read_paused_response` can read them before it closes.
            for resource_type in ["Document", "Script", "XHR", "Fetch"] {
                patterns.push(RequestPattern {
                    resource_type: Some(resource_type),
                    request_stage: RequestStage::Response,
                });
            }
        }
        if patterns.is_empty() || session.is_dedicated_worker() {
            return None;
        }
        Some(EnableFetch {
            patterns,
            handle_auth_requests: self.setup.access.answers_challenges(),
        })
    }

    fn add_tab(&self, state: &mut State, session: &str, target: TargetInfo) {
        let was_opened_by_page = state.tab_announced_until.take().is_some();
        if was_opened_by_page {
            self.feed.signal(Signal::TabOpened { url: target.url });
            state.announce_navigation(target.target_id.clone());
        }
        let turn = state.next_turn();
        state.tabs.push(Tab {
            session: session.to_owned(),
            target: target.target_id,
            is_opened_by_script: target.can_access_opener,
            has_crashed: false,
            has_navigated: false,
            turn,
        });
    }

    /// Forgets a target that has gone, and ends its open calls and requests.
    pub fn detach(self: &Arc<Self>, state: &mut State, session: &str) {
        if state.sessions.remove(session).is_none() {
            return;
        }
        self.connection
            .abandon(session, || CallError::Refused("the target has gone".into()));
        state.frames.retain(|_, frame| {
            let realm = frame.realm.as_ref();
            realm.is_none_or(|realm| realm.session != session)
        });
        let mut bodies = state.network.leave_session(session);
        if let Some(position) = state.tabs.iter().position(|tab| tab.session == session) {
            let tab = state.tabs.remove(position);
            state.frames.remove(&tab.target);
            bodies.extend(state.network.leave_frame(&tab.target));
            self.feed.signal(Signal::TabClosed);
        }
        self.request_bodies(state, bodies);
    }
}
