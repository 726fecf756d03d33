//! Sets up each tab and frame of a recording, and turns the browser's events into reports.

use std::collections::HashMap;
use std::slice;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::BoxFuture;
use retap_store::lock;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::mpsc::UnboundedSender;
use tracing::debug;

use super::gesture::{Answer, Gesture, Pointing, TabGesture};
use super::navigation::{Navigation, Navigations};
use super::scripts::{BINDING, Scripts, WORLD};
use crate::platform::web::browser_context::Realm;
use crate::platform::web::commands::{
    AddWorldBinding, AddWorldScript, EnablePage, EnableRuntime, Evaluate, GetHistory, Resume,
    SetAutoAttach,
};
use crate::platform::web::connection::{CallError, Connection, Listener};
use crate::platform::web::protocol::{
    Attached, BindingCalled, ContextCreated, ContextDestroyed, Detached, DialogClosed,
    DialogOpening, FrameEvent, FrameNavigated, History, parse, parse_text,
};

pub(super) type PendingHistory = BoxFuture<'static, Result<History, CallError>>;

/// What the listener passes on, in the order in which it happened.
pub(super) enum Report {
    Gesture(TabGesture),
    /// A tab shows another entry of its history. Only the history tells Back from Forward.
    Committed {
        tab: String,
        navigation: Option<Navigation>,
        history: PendingHistory,
    },
    /// The last tab has closed, or the browser has gone.
    Ended,
}

pub(super) struct RecordingListener {
    connection: Connection,
    scripts: Scripts,
    reports: UnboundedSender<Report>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the id of their target, which is also that of their main frame.
    tabs: HashMap<String, Tab>,
    /// The tab that each session belongs to.
    sessions: HashMap<String, String>,
    /// The recorder's isolated world in each document.
    worlds: Vec<Realm>,
    toolbar: Toolbar,
    /// A page has asked for a new tab, which has not loaded anything yet.
    expects_tab: bool,
}

#[derive(Default)]
struct Tab {
    session: String,
    navigations: Navigations,
    /// Whether its opening has been reported. A person's new tab is not until it shows a web page.
    is_reported: bool,
    /// Whether it has shown a page. Its first navigation is part of its opening.
    has_loaded: bool,
    is_opened_by_script: bool,
    /// It shows a page that no Flow opens, such as the browser's error page.
    is_on_browser_page: bool,
    dialog: Option<DialogOpening>,
    /// Present while it goes back or forward. The history then names the destination as its current entry.
    traversal: Option<PendingHistory>,
}

/// The argument of `show` in `page/record/start.js`.
#[derive(Default, Serialize)]
struct Toolbar {
    pointing: Option<Pointing>,
    status: String,
}

impl Listener for RecordingListener {
    fn event(self: Arc<Self>, session: Option<&str>, method: &str, params: &RawValue) {
        let session = session.unwrap_or_default();
        let handled = self.handle(&mut self.state(), session, method, params);
        if handled.is_err() {
            debug!(method, "an event could not be read");
        }
    }

    fn refused(&self, method: &'static str, _message: &str) {
        debug!(command = method, "the browser refused a command");
    }

    fn closed(&self) {
        self.reports.send(Report::Ended).ok();
    }

    fn has_tabs(&self) -> bool {
        !self.state().tabs.is_empty()
    }
}

impl RecordingListener {
    pub fn new(connection: Connection, reports: UnboundedSender<Report>) -> Self {
        Self {
            connection,
            scripts: Scripts::new(),
            reports,
            state: Mutex::default(),
        }
    }

    pub fn session_of(&self, tab: &str) -> Option<String> {
        Some(self.state().tabs.get(tab)?.session.clone())
    }

    /// The recorder's world in each document of a tab.
    pub fn worlds_of(&self, tab: &str) -> Vec<Realm> {
        let state = self.state();
        let is_in_tab = |world: &&Realm| {
            state
                .sessions
                .get(&world.session)
                .is_some_and(|id| id == tab)
        };
        state.worlds.iter().filter(is_in_tab).cloned().collect()
    }

    pub fn show_status(&self, status: &str) {
        let mut state = self.state();
        status.clone_into(&mut state.toolbar.status);
        // What the person points with is left alone, since they may have just changed it.
        self.draw(json!({"status": status}), &state.worlds);
    }

    fn draw(&self, changes: impl Serialize, worlds: &[Realm]) {
        let expression = format!("globalThis.recorder?.show({})", json!(changes));
        for world in worlds {
            let script = Evaluate::script(expression.clone(), Some(world.execution_context));
            self.connection.post(Some(&world.session), script);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn report(&self, tab: &str, gesture: Gesture) {
        let tab = tab.to_owned();
        let report = Report::Gesture(TabGesture { tab, gesture });
        // The receiver goes only when the recording has ended.
        self.reports.send(report).ok();
    }

    fn handle(
        &self,
        state: &mut State,
        session: &str,
        method: &str,
        params: &RawValue,
    ) -> serde_json::Result<()> {
        match method {
            "Target.attachedToTarget" => self.attach(state, session, parse(params)?),
            "Target.detachedFromTarget" => self.detach(state, parse(params)?),
            "Runtime.executionContextCreated" => self.add_world(state, session, parse(params)?),
            "Runtime.executionContextDestroyed" | "Runtime.executionContextsCleared" => {
                let destroyed: ContextDestroyed = parse(params)?;
                let id = destroyed.execution_context_id;
                state.worlds.retain(|world| {
                    world.session != session || id.is_some_and(|id| id != world.execution_context)
                });
            }
            "Runtime.bindingCalled" => self.binding_called(state, session, parse(params)?),
            "Page.frameRequestedNavigation" | "Page.frameStartedNavigating" => {
                self.note_navigation(state, method, parse(params)?);
            }
            "Page.frameStoppedLoading" => self.stopped_loading(state, parse(params)?),
            "Page.windowOpen" => state.expects_tab = true,
            "Page.frameNavigated" => {
                let FrameNavigated { frame } = parse(params)?;
                self.committed(state, &frame.id, &frame.url, false);
            }
            "Page.navigatedWithinDocument" => {
                let event: FrameEvent = parse(params)?;
                self.committed(state, &event.frame_id, &event.url, true);
            }
            "Page.javascriptDialogOpening" => {
                if let Some(tab) = state.tab_of(session) {
                    tab.dialog = Some(parse(params)?);
                }
            }
            "Page.javascriptDialogClosed" => self.dialog_closed(state, session, parse(params)?),
            _ => {}
        }
        Ok(())
    }

    /// Sets up a new target, which waits until it is resumed. `parent` is empty for a tab.
    fn attach(&self, state: &mut State, parent: &str, attached: Attached) {
        let target = attached.target_info;
        let session = attached.session_id;
        if target.kind == "page" {
            // The first tab is retap's own. A script may fill a popup that never loads anything.
            let is_expected = state.expects_tab && !target.url.contains("://newtab");
            let is_reported = state.tabs.is_empty() || target.can_access_opener || is_expected;
            if is_reported {
                state.expects_tab = false;
                self.report(&target.target_id, Gesture::TabOpened { url: None });
            }
            let tab = Tab {
                session: session.clone(),
                is_reported,
                is_opened_by_script: target.can_access_opener,
                ..Tab::default()
            };
            state.tabs.insert(target.target_id.clone(), tab);
            state.sessions.insert(session.clone(), target.target_id);
            self.inject(&session);
        } else if target.kind == "iframe"
            && let Some(tab) = state.sessions.get(parent).cloned()
        {
            state.sessions.insert(session.clone(), tab);
            self.inject(&session);
        }
        self.connection.post(Some(&session), Resume {});
    }

    fn inject(&self, session: &str) {
        let session = Some(session);
        self.connection.post(session, EnableRuntime {});
        self.connection.post(session, EnablePage {});
        let binding = AddWorldBinding {
            name: BINDING,
            execution_context_name: WORLD,
        };
        self.connection.post(session, binding);
        // The recorder comes first, so that it sees each input before anything else does.
        for (world_name, source) in [
            (Some(WORLD), &self.scripts.isolated),
            (None, &self.scripts.beside_app),
        ] {
            let script = AddWorldScript {
                source: source.clone(),
                world_name,
                run_immediately: true,
            };
            self.connection.post(session, script);
        }
        self.connection
            .post(session, SetAutoAttach::to(&["iframe"]));
    }

    fn detach(&self, state: &mut State, detached: Detached) {
        let session = detached.session_id;
        state.worlds.retain(|world| world.session != session);
        let Some(id) = state.sessions.remove(&session) else {
            return;
        };
        let closed = state
            .tabs
            .extract_if(|_, tab| tab.session == session)
            .next();
        let Some((_, tab)) = closed else {
            return;
        };
        let may_be_by_script = tab.is_opened_by_script;
        self.report(&id, Gesture::TabClosed { may_be_by_script });
        if state.tabs.is_empty() {
            self.reports.send(Report::Ended).ok();
        }
    }

    fn add_world(&self, state: &mut State, session: &str, created: ContextCreated) {
        if created.context.name != WORLD {
            return;
        }
        let world = Realm {
            session: session.to_owned(),
            execution_context: created.context.id,
        };
        // A new document points with nothing, and by the time it is told so, the person may have chosen something.
        match state.toolbar.pointing {
            Some(_) => self.draw(&state.toolbar, slice::from_ref(&world)),
            None => self.draw(
                json!({"status": state.toolbar.status}),
                slice::from_ref(&world),
            ),
        }
        state.worlds.push(world);
    }

    fn binding_called(&self, state: &mut State, session: &str, called: BindingCalled) {
        let Some(id) = state.sessions.get(session).cloned() else {
            return;
        };
        let Some(tab) = state.tabs.get_mut(&id) else {
            return;
        };
        // A tab that opens in the background does not wait for retap, which may so have missed its first page.
        tab.has_loaded = true;
        if !tab.is_reported && !tab.is_on_browser_page {
            tab.is_reported = true;
            self.report(&id, Gesture::TabOpened { url: None });
        }
        match parse_text(&called.payload).unwrap_or(Gesture::Unreadable) {
            Gesture::PageTraverses => tab.navigations.page_traverses(),
            Gesture::Pointing { pointing } => {
                state.toolbar.pointing = pointing;
                // The document that chose it may have chosen again by now.
                let mut others = state.worlds.clone();
                others.retain(|world| {
                    world.session != session
                        || world.execution_context != called.execution_context_id
                });
                self.draw(json!({"pointing": pointing}), &others);
            }
            gesture @ (Gesture::Undo | Gesture::Finish) => self.report(&id, gesture),
            _ if tab.is_on_browser_page => {}
            gesture => self.report(&id, gesture),
        }
    }

    fn note_navigation(&self, state: &mut State, method: &str, event: FrameEvent) {
        if matches!(event.disposition.as_str(), "newTab" | "newWindow") {
            self.expect_tab(state);
            return;
        }
        let Some(tab) = state.tabs.get_mut(&event.frame_id) else {
            return;
        };
        if method == "Page.frameRequestedNavigation" {
            tab.navigations.requested_by_page(event.url);
            return;
        }
        tab.traversal = None;
        if event.navigation_type.starts_with("history") {
            tab.traversal = Some(self.ask_for_history(tab));
        }
        tab.navigations.started(event.url, event.navigation_type);
    }

    /// Notes that a page has asked for a tab. The browser may have opened it before the page said so.
    fn expect_tab(&self, state: &mut State) {
        let mut tabs = state.tabs.iter_mut();
        let opened = tabs.find(|(_, tab)| !tab.is_reported && !tab.has_loaded);
        state.expects_tab = opened.is_none();
        if let Some((id, tab)) = opened {
            tab.is_reported = true;
            self.report(id, Gesture::TabOpened { url: None });
        }
    }

    fn ask_for_history(&self, tab: &Tab) -> PendingHistory {
        Box::pin(self.connection.send(Some(&tab.session), GetHistory {}))
    }

    /// A page may report its commit before the browser's history has it, so the history is read again here.
    fn stopped_loading(&self, state: &State, event: FrameEvent) {
        if let Some(tab) = state.tabs.get(&event.frame_id)
            && tab.traversal.is_none()
        {
            let report = Report::Committed {
                history: self.ask_for_history(tab),
                tab: event.frame_id,
                navigation: None,
            };
            self.reports.send(report).ok();
        }
    }

    fn committed(&self, state: &mut State, frame: &str, url: &str, is_same_document: bool) {
        let Some(tab) = state.tabs.get_mut(frame) else {
            return;
        };
        let mut navigation = tab.navigations.committed(is_same_document);
        if url == "about:blank" {
            return;
        }
        let is_web_page = url.starts_with("http://") || url.starts_with("https://");
        let was_on_browser_page = tab.is_on_browser_page;
        tab.is_on_browser_page = !is_web_page && !url.starts_with("blob:");
        if !tab.is_reported {
            let is_opened_by_page = !tab.has_loaded && std::mem::take(&mut state.expects_tab);
            tab.is_reported = is_opened_by_page || is_web_page;
            if is_opened_by_page {
                self.report(frame, Gesture::TabOpened { url: None });
            } else if is_web_page {
                let url = match navigation.take() {
                    Some(Navigation::Open { url: typed }) => Some(typed),
                    _ => Some(url.to_owned()),
                };
                self.report(frame, Gesture::TabOpened { url });
            }
        }
        // The Flow never went to a mistyped address, so it has no need to come back from there.
        let leaves_browser_page =
            was_on_browser_page && matches!(navigation, Some(Navigation::Traverse { .. }));
        if !tab.has_loaded || !is_web_page || leaves_browser_page {
            navigation = None;
        }
        tab.has_loaded = true;
        let traversal = tab.traversal.take();
        let report = Report::Committed {
            tab: frame.to_owned(),
            navigation,
            history: traversal.unwrap_or_else(|| self.ask_for_history(tab)),
        };
        self.reports.send(report).ok();
    }

    fn dialog_closed(&self, state: &mut State, session: &str, closed: DialogClosed) {
        let Some(dialog) = state.tab_of(session).and_then(|tab| tab.dialog.take()) else {
            return;
        };
        if dialog.kind == "alert" {
            return;
        }
        let has_text = dialog.kind == "prompt" && closed.result;
        let answer = Answer {
            question: dialog.message,
            is_accepted: closed.result,
            text: has_text.then_some(closed.user_input),
        };
        if let Some(tab) = state.sessions.get(session) {
            self.report(tab, Gesture::Answered(answer));
        }
    }
}

impl State {
    fn tab_of(&mut self, session: &str) -> Option<&mut Tab> {
        self.tabs.get_mut(self.sessions.get(session)?)
    }
}
