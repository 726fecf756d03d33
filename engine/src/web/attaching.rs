//! Sets up each tab, frame and worker before it runs, and forgets it when it goes.

use std::sync::Arc;

use retap_store::{Signal, Size};
use serde_json::{Value, json};

use super::connection::CallError;
use super::network::MAX_BODY_BYTES;
use super::protocol::Attached;
use super::scripts::{self, Config};
use super::tabs::{Session, State, Tab, Tabs};

impl Tabs {
    pub fn runtime_script(&self, is_worker: bool) -> String {
        scripts::runtime(is_worker, self.setup.playback.is_some())
    }

    pub fn config_script(&self, state: &State, visit: usize) -> String {
        let playback = self
            .setup
            .playback
            .as_ref()
            .map(|playback| playback.clock());
        Config {
            seed: &self.setup.seed,
            epoch: state.epoch,
            visit,
            playback,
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
            self.connection.tell(
                Some(id),
                "Page.addScriptToEvaluateOnNewDocument",
                json!({ "source": source }),
            );
            let identifier = session.config_script.to_string();
            self.connection.tell(
                Some(id),
                "Page.removeScriptToEvaluateOnNewDocument",
                json!({ "identifier": identifier }),
            );

            session.config_script += 1;
        }
    }

    pub fn attach(
        &self,
        state: &mut State,
        parent: &str,
        Attached {
            session_id,
            target_info,
        }: Attached,
    ) {
        let tell = |method, params: Value| self.connection.tell(Some(&session_id), method, params);
        let (is_tab, is_worker) = (
            target_info.kind == "page",
            target_info.kind.ends_with("worker"),
        );
        let is_duplicate = target_info.kind == "service_worker" && !parent.is_empty();
        if is_duplicate || (!is_tab && !is_worker && target_info.kind != "iframe") {
            return tell("Runtime.runIfWaitingForDebugger", json!({}));
        }
        let buffers = json!({ "maxTotalBufferSize": 8 * MAX_BODY_BYTES, "maxResourceBufferSize": MAX_BODY_BYTES + (1 << 20), "enableDurableMessages": is_tab });
        tell("Network.enable", buffers);
        tell("Runtime.enable", json!({}));
        // Service workers are driven through the browser's own session. Asking for them here too is what
        // makes the browser hold back the fetch of their script.
        let children =
            json!([{ "type": "iframe" }, { "type": "worker" }, { "type": "service_worker" }]);
        tell(
            "Target.setAutoAttach",
            json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": children }),
        );
        if let Some(playback) = &self.setup.playback {
            tell("Fetch.enable", json!({}));
            tell("Runtime.addBinding", json!({ "name": "__retapTell" }));
            tell(
                "Emulation.setTimezoneOverride",
                json!({ "timezoneId": playback.surface.time_zone }),
            );
            tell(
                "Emulation.setLocaleOverride",
                json!({ "locale": playback.surface.locale }),
            );
        }
        // The browser starts and stops service workers as it pleases, so only a page's own are counted.
        state.workers += usize::from(target_info.kind == "worker");
        let visit = if target_info.kind == "worker" {
            state.workers
        } else {
            0
        };
        if is_worker {
            // A worker has no timers yet while it waits here, so the runtime goes in just before its first script.
            tell("Debugger.enable", json!({}));
            tell(
                "Debugger.setInstrumentationBreakpoint",
                json!({ "instrumentation": "beforeScriptExecution" }),
            );
        } else {
            tell("Page.enable", json!({}));
            tell(
                "Page.setInterceptFileChooserDialog",
                json!({ "enabled": true }),
            );
            tell(
                "Page.addScriptToEvaluateOnNewDocument",
                json!({ "source": self.runtime_script(false) }),
            );
            tell(
                "Page.addScriptToEvaluateOnNewDocument",
                json!({ "source": self.config_script(state, state.visits) }),
            );
        }
        if is_tab {
            let Size { width, height } = self.setup.viewport;
            let metrics = json!({ "width": width, "height": height, "screenWidth": width, "screenHeight": height, "deviceScaleFactor": 1, "mobile": false });
            tell("Emulation.setDeviceMetricsOverride", metrics);
            tell(
                "Emulation.setFocusEmulationEnabled",
                json!({ "enabled": true }),
            );
            if self.setup.confined_to.is_some() && self.setup.playback.is_none() {
                tell(
                    "Fetch.enable",
                    json!({ "patterns": [{ "resourceType": "Document" }] }),
                );
            }
            if state.tab_announced_until.take().is_some() {
                self.feed.signal(Signal::TabOpened {
                    url: target_info.url,
                });
                state
                    .frames
                    .entry(target_info.target_id.clone())
                    .or_default()
                    .announce();
            }
            state.tabs.push(Tab {
                session: session_id.clone(),
                target: target_info.target_id,
                has_crashed: false,
                has_navigated: false,
            });
        }
        tell("Runtime.runIfWaitingForDebugger", json!({}));
        state.sessions.insert(
            session_id,
            Session {
                is_worker,
                config_script: 2,
                visit,
            },
        );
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
        let mut errands = state.network.leave_session(session);
        if let Some(position) = state.tabs.iter().position(|tab| tab.session == session) {
            let tab = state.tabs.remove(position);
            state.frames.remove(&tab.target);
            errands.extend(state.network.leave_frame(&tab.target));
            self.feed.signal(Signal::TabClosed);
        }
        self.run_errands(state, errands);
    }
}
