//! Sets up each tab, frame and worker before it runs, and forgets it when it goes.

use std::sync::Arc;

use retap_store::{Signal, Size};

use super::commands::{
    AddBinding, AddDocumentScript, EmulateFocus, EnableDebugger, EnableFetch, EnableNetwork,
    EnablePage, EnableRuntime, InterceptFileChooser, RemoveDocumentScript, RequestPattern,
    RequestStage, Resume, SetAutoAttach, SetDeviceMetrics, SetInstrumentationBreakpoint, SetLocale,
    SetTimeZone,
};
use super::connection::CallError;
use super::network::MAX_BODY_BYTES;
use super::protocol::{Attached, TargetInfo};
use super::reports::BINDING;
use super::scripts::{self, Config};
use super::tabs::{BrowserContext, Session, State, Tab};

impl BrowserContext {
    pub fn runtime_script(&self, is_worker: bool) -> String {
        scripts::runtime(is_worker, self.setup.playback.is_some())
    }

    pub fn config_script(&self, state: &State, visit: usize) -> String {
        Config {
            seed: &self.setup.seed,
            crypto_seed: &self.setup.crypto_seed,
            writes: self.setup.writes.as_ref(),
            epoch: state.epoch,
            visit,
            playback: state.replay_clock.as_ref(),
        }
        .script()
    }

    pub fn refresh_config(&self, state: &mut State) {
        let source = self.config_script(state, state.visits);
        for (id, session) in state
            .sessions
            .iter_mut()
            .filter(|(_, session)| !session.is_worker)
        {
            // Added first, since the browser would give the number of a removed last script out again.
            let source = source.clone();
            self.connection.post(Some(id), AddDocumentScript { source });
            let identifier = session.config_script.to_string();
            self.connection
                .post(Some(id), RemoveDocumentScript { identifier });
            session.config_script += 1;
        }
    }

    pub fn attach(&self, state: &mut State, parent: &str, attached: Attached) {
        let target = attached.target_info;
        let session = Some(attached.session_id.as_str());
        let is_tab = target.kind == "page";
        let is_worker = target.kind.ends_with("worker");
        let is_duplicate = target.kind == "service_worker" && !parent.is_empty();
        if is_duplicate || (!is_tab && !is_worker && target.kind != "iframe") {
            return self.connection.post(session, Resume {});
        }
        self.watch_network(state, session, &target);
        self.connection.post(session, EnableRuntime {});
        self.connection.post(session, AddBinding { name: BINDING });
        // Service workers are driven through the browser's own session. Asking for them here too is what
        // makes the browser hold back the fetch of their script.
        let children = SetAutoAttach::to(&["iframe", "worker", "service_worker"]);
        self.connection.post(session, children);
        if let Some(playback) = &self.setup.playback {
            let timezone_id = playback.surface.time_zone.clone();
            self.connection.post(session, SetTimeZone { timezone_id });
            let locale = playback.surface.locale.clone();
            self.connection.post(session, SetLocale { locale });
        }
        // The browser starts and stops service workers as it pleases, so only a page's own are counted.
        let mut visit = 0;
        if target.kind == "worker" {
            state.workers += 1;
            visit = state.workers;
        }
        if is_worker {
            // A worker has no timers yet while it waits here, so the runtime goes in just before its first script.
            self.connection.post(session, EnableDebugger {});
            let breakpoint = SetInstrumentationBreakpoint {
                instrumentation: "beforeScriptExecution",
            };
            self.connection.post(session, breakpoint);
        } else {
            self.connection.post(session, EnablePage {});
            self.connection
                .post(session, InterceptFileChooser { enabled: true });
            let config = self.config_script(state, state.visits);
            for source in [self.runtime_script(false), config] {
                self.connection.post(session, AddDocumentScript { source });
            }
        }
        let is_service_worker = target.kind == "service_worker";
        if is_tab {
            self.add_tab(state, &attached.session_id, target);
        }
        self.connection.post(session, Resume {});
        let session = Session {
            is_worker,
            is_service_worker,
            has_runtime: !is_worker,
            uses_storage: false,
            config_script: 2,
            visit,
        };
        state.sessions.insert(attached.session_id, session);
    }

    fn watch_network(&self, state: &State, session: Option<&str>, target: &TargetInfo) {
        // A dedicated worker's requests are kept and paused along with those of its page.
        let is_dedicated_worker = target.kind == "worker";
        let network = EnableNetwork {
            max_total_buffer_size: 8 * MAX_BODY_BYTES,
            max_resource_buffer_size: MAX_BODY_BYTES + (1 << 20),
            // Otherwise a body is lost with its document, or if it went straight into a cache or a Blob.
            enable_durable_messages: !is_dedicated_worker,
        };
        self.connection.post(session, network);
        let mut patterns = self.setup.interceptors.patterns();
        let is_popup = target.kind == "page" && !state.tabs.is_empty();
        if is_popup && self.setup.playback.is_none() {
            patterns.extend(["Document", "Script", "XHR", "Fetch"].map(|resource_type| {
                RequestPattern {
                    resource_type: Some(resource_type),
                    request_stage: RequestStage::Response,
                }
            }));
        }
        if !patterns.is_empty() && !is_dedicated_worker {
            self.connection.post(session, EnableFetch { patterns });
        }
    }

    fn add_tab(&self, state: &mut State, session: &str, target: TargetInfo) {
        let Size { width, height } = self.setup.viewport;
        let metrics = SetDeviceMetrics {
            width,
            height,
            screen_width: width,
            screen_height: height,
            device_scale_factor: 1,
            mobile: false,
        };
        self.connection.post(Some(session), metrics);
        self.connection
            .post(Some(session), EmulateFocus { enabled: true });
        if state.tab_announced_until.take().is_some() {
            self.feed.signal(Signal::TabOpened { url: target.url });
            let frame = state.frames.entry(target.target_id.clone());
            frame.or_default().announce();
        }
        state.tabs.push(Tab {
            session: session.to_owned(),
            target: target.target_id,
            is_scripted: target.can_access_opener,
            has_crashed: false,
            has_navigated: false,
        });
    }

    pub fn detach(self: &Arc<Self>, state: &mut State, session: &str) {
        if state.sessions.remove(session).is_none() {
            return;
        }
        self.connection
            .abandon(session, || CallError::Refused("the target has gone".into()));
        state.frames.retain(|_, frame| {
            frame
                .realm
                .as_ref()
                .is_none_or(|realm| realm.session != session)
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
