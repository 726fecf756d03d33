//! Handles the browser's events, and keeps a context's state up to date from them.

use std::sync::Arc;

use retap_store::{DialogAnswer, Signal};
use serde_json::value::RawValue;
use tracing::debug;

use super::browser_context::{BrowserContext, FileChooser, Realm, State};
use super::commands::{CloseTarget, Command, EnableFetch, HandleDialog, SetTimeZone};
use super::connection::{CallError, Listener};
use super::protocol::{
    BindingCalled, ContextCreated, ContextDestroyed, Detached, DialogOpening, ExceptionThrown,
    ExecutionContext, FileChooserOpened, FrameEvent, FrameInfo, FrameNavigated, RequestPaused,
    parse,
};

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
        self.state_changed.notify_waiters();
    }

    fn refused(&self, method: &'static str, message: &str) {
        let mut state = self.state();
        if state.is_closed {
            return;
        }
        debug!(command = method, "the browser refused a command");
        // Without these commands, requests would bypass the interceptors, or a test would run in the wrong time zone.
        let is_interception = method == EnableFetch::METHOD;
        let is_chosen_time_zone =
            method == SetTimeZone::METHOD && self.setup.settings.options.timezone.is_some();
        if is_interception || is_chosen_time_zone {
            state.fatal_refusal = Some(format!("{method}: {message}"));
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
        self.state_changed.notify_waiters();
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
        if self.handle_for_storage_tab(state, session, method, params)? {
            return Ok(());
        }
        match method {
            "Target.attachedToTarget" => self.attach(state, session, parse(params)?),
            "Target.detachedFromTarget" => {
                let detached: Detached = parse(params)?;
                self.detach(state, &detached.session_id);
            }
            "Inspector.targetCrashed" => self.target_crashed(state, session),
            "Debugger.paused" => self.start_worker(state, session),
            "Runtime.executionContextCreated" => {
                let created: ContextCreated = parse(params)?;
                add_realm(state, session, created.context);
            }
            "Runtime.executionContextDestroyed" | "Runtime.executionContextsCleared" => {
                let destroyed: ContextDestroyed = parse(params)?;
                remove_realms(state, session, destroyed.execution_context_id);
            }
            "Runtime.consoleAPICalled" => state.console.log_call(&self.feed, parse(params)?),
            "Runtime.exceptionThrown" => {
                let thrown: ExceptionThrown = parse(params)?;
                let details = thrown.exception_details;
                if let Some(stack) = state.console.log_exception(&self.feed, details) {
                    self.map_stack(state, stack);
                }
            }
            "Runtime.bindingCalled" => {
                let called: BindingCalled = parse(params)?;
                let realm = Realm {
                    session: session.to_owned(),
                    execution_context: called.execution_context_id,
                };
                self.handle_report(state, realm, &called.payload)?;
            }
            "Page.frameRequestedNavigation"
            | "Page.frameStartedLoading"
            | "Page.frameStoppedLoading"
            | "Page.navigatedWithinDocument" => track_navigation(state, method, parse(params)?),
            "Page.frameDetached" => self.frame_detached(state, parse(params)?),
            "Page.frameNavigated" => {
                let navigated: FrameNavigated = parse(params)?;
                self.frame_navigated(state, navigated.frame);
            }
            "Page.windowOpen" => state.announce_tab(),
            "Page.javascriptDialogOpening" => self.answer_dialog(state, session, parse(params)?),
            "Page.fileChooserOpened" => {
                let opened: FileChooserOpened = parse(params)?;
                state.file_chooser = Some(FileChooser {
                    session: session.to_owned(),
                    backend_node_id: opened.backend_node_id,
                });
                self.feed.signal(Signal::FileChooser);
            }
            "Page.screencastFrame" => {
                let frame = parse(params)?;
                state
                    .screencast
                    .handle_frame(&self.connection, &self.feed, session, frame);
            }
            "Browser.downloadWillBegin" => self.download_began(state, parse(params)?),
            "Browser.downloadProgress" => self.download_progressed(state, parse(params)?),
            "Fetch.requestPaused" => self.request_paused(state, session, parse(params)?),
            "Fetch.authRequired" => self.answer_challenge(state, session, parse(params)?),
            "Security.certificateError" => self.judge_certificate(state, session, parse(params)?),
            _ => {
                let tabs = &state.tabs;
                let is_main_frame = |frame: &str| tabs.iter().any(|tab| tab.target == frame);
                let body = state.network.handle(session, method, params, is_main_frame);
                self.request_bodies(state, body);
            }
        }
        Ok(())
    }

    fn target_crashed(&self, state: &mut State, session: &str) {
        let Some(tab) = state.tabs.iter_mut().find(|tab| tab.session == session) else {
            return;
        };
        tab.has_crashed = true;
        self.feed.signal(Signal::Crash {
            message: "the tab crashed".into(),
            detail: "Its renderer process died.".into(),
        });
        self.connection.abandon(session, || CallError::Crashed);
    }

    fn frame_detached(self: &Arc<Self>, state: &mut State, event: FrameEvent) {
        // A frame that is swapped lives on in another process.
        if event.reason == "swap" {
            return;
        }
        state.frames.remove(&event.frame_id);
        let bodies = state.network.leave_frame(&event.frame_id);
        self.request_bodies(state, bodies);
    }

    fn frame_navigated(self: &Arc<Self>, state: &mut State, frame: FrameInfo) {
        let bodies = state.network.leave_document(&frame.id, &frame.loader_id);
        self.request_bodies(state, bodies);
        if frame.url == "about:blank" {
            return;
        }
        if let Some(tab) = state.tabs.iter_mut().find(|tab| tab.target == frame.id) {
            tab.has_navigated = true;
            state.visits += 1;
            self.refresh_config(state);
        }
    }

    fn answer_dialog(&self, state: &mut State, session: &str, dialog: DialogOpening) {
        let is_question = match dialog.kind.as_str() {
            "confirm" | "prompt" => true,
            "beforeunload" => !self.setup.always_confirms_leaving,
            _ => false,
        };
        let answer = if is_question {
            state.dialog_answer
        } else {
            DialogAnswer::Accept
        };
        let reply = HandleDialog {
            accept: answer == DialogAnswer::Accept,
            prompt_text: state.prompt_text.clone().unwrap_or(dialog.default_prompt),
        };
        self.connection.post(Some(session), reply);
        state
            .console
            .log_dialog(&self.feed, &dialog.message, answer);
    }

    /// Closes a tab that was opened for something that never became a page. It would otherwise stay in front, blank.
    pub fn close_if_unused(&self, state: &mut State, frame_id: &str) {
        let mut popups = state.tabs.iter().skip(1);
        let is_unused = popups.any(|tab| tab.target == frame_id && !tab.has_navigated);
        if is_unused {
            let target_id = frame_id.to_owned();
            self.connection.post(None, CloseTarget { target_id });
            state.announce_navigation(frame_id.to_owned());
        }
    }

    fn request_paused(self: &Arc<Self>, state: &mut State, session: &str, paused: RequestPaused) {
        let is_response =
            paused.response_status_code.is_some() || paused.response_error_reason.is_some();
        if is_response {
            self.read_paused_response(state, session, paused);
        } else {
            self.setup.interceptors.run(self, state, session, paused);
        }
    }
}

/// Notes the execution context in which a frame's own scripts run.
fn add_realm(state: &mut State, session: &str, created: ExecutionContext) {
    let ExecutionContext {
        id,
        origin,
        aux_data,
        ..
    } = created;
    state.leftovers.note_origin(&origin);
    if aux_data.is_default && !aux_data.frame_id.is_empty() {
        let frame = state.frames.entry(aux_data.frame_id).or_default();
        frame.realm = Some(Realm {
            session: session.to_owned(),
            execution_context: id,
        });
    }
}

/// Forgets one execution context of the session, or all of them if none is named.
fn remove_realms(state: &mut State, session: &str, execution_context: Option<i64>) {
    let is_gone = |realm: &Realm| {
        realm.session == session && execution_context.is_none_or(|id| id == realm.execution_context)
    };
    for frame in state.frames.values_mut() {
        if frame.realm.as_ref().is_some_and(is_gone) {
            frame.realm = None;
        }
    }
}

/// Notes whether a frame is about to load a document, is loading one, or has finished.
fn track_navigation(state: &mut State, method: &str, event: FrameEvent) {
    let frame = state.frames.entry(event.frame_id).or_default();
    match method {
        "Page.frameRequestedNavigation" if event.disposition == "currentTab" => frame.announce(),
        "Page.frameRequestedNavigation" => state.announce_tab(),
        "Page.navigatedWithinDocument" => frame.announced_until = None,
        _ => {
            frame.is_loading = method == "Page.frameStartedLoading";
            frame.announced_until = None;
        }
    }
}
