//! Answers the browser's events, and keeps a context's state up to date from them.

use std::sync::Arc;

use retap_store::{DialogAnswer, Signal};
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::commands::{CloseTarget, Command, DisableDebugger, EnableFetch, Evaluate, HandleDialog};
use super::connection::{CallError, Listener, parse};
use super::protocol::*;
use super::tabs::{ANNOUNCEMENT_PATIENCE, BrowserContext, Realm, State};

impl Listener for BrowserContext {
    fn event(self: Arc<Self>, session: Option<&str>, method: &str, params: &RawValue) {
        let mut state = self.state();
        if state.is_closed {
            return;
        }
        if let Err(error) = self.handle(&mut state, session.unwrap_or(""), method, params) {
            self.feed.signal(Signal::Dropped {
                what: format!("a {method} event that could not be read: {error}"),
            });
        }
        self.stirred.notify_waiters();
    }

    fn refused(&self, method: &'static str, message: &str) {
        let mut state = self.state();
        if state.is_closed {
            return;
        }
        // Requests would pass by the interceptors.
        if method == EnableFetch::METHOD {
            state.fault = Some(format!("{method}: {message}"));
        }
        self.feed.signal(Signal::CommandFailed {
            command: method.to_owned(),
            error: message.to_owned(),
        });
    }

    fn has_tabs(&self) -> bool {
        !self.state().tabs.is_empty()
    }

    fn closed(&self) {
        self.state().is_closed = true;
        self.stirred.notify_waiters();
    }
}

impl BrowserContext {
    fn handle(
        self: &Arc<Self>,
        state: &mut State,
        session: &str,
        method: &str,
        params: &RawValue,
    ) -> serde_json::Result<()> {
        match method {
            "Target.attachedToTarget" => self.attach(state, session, parse(params)?),
            "Target.detachedFromTarget" => {
                self.detach(state, &parse::<Detached>(params)?.session_id)
            }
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
                    state.frames.entry(aux_data.frame_id).or_default().realm = Some(Realm {
                        session: session.to_owned(),
                        context: id,
                    });
                }
            }
            "Runtime.executionContextDestroyed" | "Runtime.executionContextsCleared" => {
                let context = parse::<ContextDestroyed>(params)?.execution_context_id;
                for frame in state.frames.values_mut() {
                    frame.realm.take_if(|realm| {
                        realm.session == session && context.is_none_or(|gone| gone == realm.context)
                    });
                }
            }
            "Debugger.paused" => {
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
            "Runtime.consoleAPICalled" => state.console.called(&self.feed, parse(params)?),
            "Runtime.exceptionThrown" => state.console.thrown(
                &self.feed,
                parse::<ExceptionThrown>(params)?.exception_details,
            ),
            "Page.frameRequestedNavigation"
            | "Page.frameStartedLoading"
            | "Page.frameStoppedLoading"
            | "Page.navigatedWithinDocument"
            | "Page.frameDetached" => self.frame_event(state, method, parse(params)?),
            "Page.frameNavigated" => self.navigated(state, parse::<FrameNavigated>(params)?.frame),
            "Page.windowOpen" => {
                state.tab_announced_until = Some(Instant::now() + ANNOUNCEMENT_PATIENCE)
            }
            "Page.javascriptDialogOpening" => self.answer_dialog(state, session, parse(params)?),
            "Page.fileChooserOpened" => {
                state.file_chooser = Some((
                    session.to_owned(),
                    parse::<FileChooserOpened>(params)?.backend_node_id,
                ));
                self.feed.signal(Signal::FileChooser);
            }
            "Page.screencastFrame" => {
                state
                    .screencast
                    .frame(&self.connection, &self.feed, session, parse(params)?)
            }
            "Browser.downloadWillBegin" => {
                let DownloadBegins {
                    frame_id,
                    url,
                    suggested_filename,
                } = parse(params)?;
                if let Some(frame) = state.frames.get_mut(&frame_id) {
                    frame.announced_until = None;
                    self.feed.signal(Signal::Download {
                        url: url.chars().take(2000).collect(),
                        name: suggested_filename,
                    });
                    self.close_if_unused(state, &frame_id);
                }
            }
            "Fetch.requestPaused" => self.request_paused(state, session, parse(params)?),
            "Runtime.bindingCalled" => {
                let called: BindingCalled = parse(params)?;
                let realm = Realm {
                    session: session.to_owned(),
                    context: called.execution_context_id,
                };
                self.take_report(state, realm, &called.payload)?;
            }
            _ => {
                let tabs = &state.tabs;
                let body = state.network.event(session, method, params, |frame| {
                    tabs.iter().any(|tab| tab.target == frame)
                });
                self.request_bodies(state, body);
            }
        }
        Ok(())
    }

    fn frame_event(self: &Arc<Self>, state: &mut State, method: &str, event: FrameEvent) {
        if method == "Page.frameDetached" {
            // A frame that is swapped lives on in another process.
            if event.reason != "swap" {
                state.frames.remove(&event.frame_id);
                let bodies = state.network.leave_frame(&event.frame_id);
                self.request_bodies(state, bodies);
            }
            return;
        }
        let frame = state.frames.entry(event.frame_id).or_default();
        match method {
            "Page.frameRequestedNavigation" if event.disposition == "currentTab" => {
                frame.announce()
            }
            "Page.frameRequestedNavigation" => {
                state.tab_announced_until = Some(Instant::now() + ANNOUNCEMENT_PATIENCE)
            }
            "Page.navigatedWithinDocument" => frame.announced_until = None,
            _ => {
                (frame.is_loading, frame.announced_until) =
                    (method == "Page.frameStartedLoading", None)
            }
        }
    }

    fn navigated(self: &Arc<Self>, state: &mut State, frame: FrameInfo) {
        let bodies = state.network.leave_document(&frame.id, &frame.loader_id);
        self.request_bodies(state, bodies);
        if let Some(tab) = state
            .tabs
            .iter_mut()
            .find(|tab| tab.target == frame.id && frame.url != "about:blank")
        {
            tab.has_navigated = true;
            state.visits += 1;
            self.refresh_config(state);
        }
    }

    fn answer_dialog(&self, state: &mut State, session: &str, dialog: DialogOpening) {
        let is_question = match dialog.kind.as_str() {
            "confirm" | "prompt" => true,
            "beforeunload" => !self.setup.always_leaves,
            _ => false,
        };
        let answer = if is_question {
            state.dialog
        } else {
            DialogAnswer::Accept
        };
        let reply = HandleDialog {
            accept: answer == DialogAnswer::Accept,
            prompt_text: state.prompt_text.clone().unwrap_or(dialog.default_prompt),
        };
        self.connection.post(Some(session), reply);
        state.console.answered(&self.feed, &dialog.message, answer);
    }

    /// A tab that was opened for something that never became a page would stay in front, blank.
    pub fn close_if_unused(&self, state: &mut State, frame: &str) {
        if let Some(tab) = state
            .tabs
            .iter()
            .skip(1)
            .find(|tab| tab.target == frame && !tab.has_navigated)
        {
            let target_id = tab.target.clone();
            self.connection.post(None, CloseTarget { target_id });
            state.frames.entry(frame.to_owned()).or_default().announce();
        }
    }

    fn request_paused(self: &Arc<Self>, state: &mut State, session: &str, paused: RequestPaused) {
        if paused.response_status_code.is_some() || paused.response_error_reason.is_some() {
            self.read_paused_response(state, session, paused);
        } else {
            self.setup.interceptors.run(self, state, session, paused);
        }
    }
}
