//! A DevTools connection: calls with replies, and events routed to the browser context they belong to.
//!
//! Events are handled on the reading task, before any later reply is delivered. So once a call has
//! returned, everything that the browser said before it has been taken into account.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use retap_store::{Error, FailureCode, lock};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::coop::consume_budget;
use tokio::time::timeout;
use tracing::debug;

use super::commands::{Command, Detach, Resume};
use super::protocol::{Attached, Detached, parse};

/// No call is waited for longer. A page that takes this long to answer is treated as hung.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// What the browser says when the tab, document, request or dialog that a command was meant for is no longer there,
/// or when another frame of the same process has had the same setting. Pages come and go, so none of it is a fault.
const HARMLESS_REFUSALS: &[&str] = &[
    "Session with given id not found",
    "No session with given id",
    "No target with given id",
    "Target closed",
    "Target crashed",
    "Inspected target navigated or closed",
    "Not attached to an active page",
    "Cannot find context with specified id",
    "Cannot find default execution context",
    "Execution context was destroyed",
    "Could not find object with given id",
    "Invalid InterceptionId",
    // Tabs and workers that share a process have the same settings.
    "override is already in effect",
    // A navigation cancels the questions about certificates that are still open.
    "Unknown event id",
    "No dialog is showing",
    "already in effect",
];

/// Why a command got no result.
#[derive(Debug)]
pub(super) enum CallError {
    /// The browser answered with an error, as it does when a document went away mid-call.
    Refused(String),
    TimedOut,
    /// The tab has crashed or hangs.
    Crashed,
    /// The connection or the context has closed.
    Closed,
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(message) => {
                let message = format!("the browser refused a command: {message}");
                let hint = "try again; if it persists, check with `retap doctor` that the browser is a recent one";
                Error::environment(FailureCode::BrowserRefused, message).hint(hint)
            }
            CallError::TimedOut => {
                let message = format!("the page did not respond for {} s", CALL_TIMEOUT.as_secs());
                Error::check_failed(FailureCode::PageHung, message)
                    .hint("look for an endless loop in its scripts")
            }
            CallError::Crashed => Error::check_failed(FailureCode::TabCrashed, "the tab crashed")
                .hint("it may have run out of memory"),
            CallError::Closed => {
                let message = "the browser exited or closed its connection";
                Error::environment(FailureCode::BrowserLost, message)
                    .hint("check that nothing kills it, such as a memory limit")
            }
        }
    }
}

type Reply = Result<Box<RawValue>, CallError>;

/// Takes the events of one browser context.
pub(super) trait Listener: Send + Sync {
    /// Handles an event. `session` is `None` for an event of the browser as a whole.
    fn event(self: Arc<Self>, session: Option<&str>, method: &str, params: &RawValue);

    /// Handles the refusal of a posted command. Harmless refusals are not passed on.
    fn refused(&self, method: &'static str, message: &str);

    /// Handles the end of the connection.
    fn closed(&self);

    fn has_tabs(&self) -> bool;
}

/// A handle on the connection to a browser. Its clones share that connection.
#[derive(Clone)]
pub(super) struct Connection {
    outgoing: mpsc::UnboundedSender<String>,
    routes: Arc<Mutex<Routes>>,
    /// Is notified when a target detaches or the connection closes.
    target_gone: Arc<Notify>,
}

/// Who gets each reply and each event.
#[derive(Default)]
struct Routes {
    next_id: u64,
    is_closed: bool,
    waiting: HashMap<u64, PendingCommand>,
    contexts: HashMap<String, Weak<dyn Listener>>,
    sessions: HashMap<String, Weak<dyn Listener>>,
}

/// A command that has not been answered yet.
struct PendingCommand {
    session: Option<String>,
    method: &'static str,
    /// Absent if the command was posted.
    caller: Option<oneshot::Sender<Reply>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outgoing<'a, P> {
    id: u64,
    method: &'static str,
    params: P,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming<'a> {
    id: Option<u64>,
    session_id: Option<&'a str>,
    method: Option<&'a str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<ErrorReply>,
}

#[derive(Deserialize)]
struct ErrorReply {
    message: String,
}

impl Connection {
    /// Starts one task that writes commands to `sink`, and one that reads messages from `stream`.
    pub fn new(
        mut sink: impl Sink<String> + Send + Unpin + 'static,
        mut stream: impl Stream<Item = impl AsRef<[u8]> + Send> + Send + Unpin + 'static,
    ) -> Self {
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        let connection = Self {
            outgoing,
            routes: Arc::default(),
            target_gone: Arc::default(),
        };
        tokio::spawn(async move {
            while let Some(message) = queue.recv().await {
                if sink.send(message).await.is_err() {
                    return;
                }
            }
        });
        let reader = connection.clone();
        tokio::spawn(async move {
            while let Some(message) = stream.next().await {
                reader.receive(message.as_ref());
                // In a flood the next message is always there, and the tasks that this one woke would never run.
                consume_budget().await;
            }
            reader.close();
        });
        connection
    }

    pub fn is_open(&self) -> bool {
        !self.routes().is_closed
    }

    /// Returns when no context has a tab, or the connection has closed.
    pub async fn tabs_closed(&self) {
        loop {
            let target_gone = self.target_gone.notified();
            if !self.is_open() || !self.has_tabs() {
                return;
            }
            target_gone.await;
        }
    }

    /// Returns when the session's target has gone, or the connection has closed.
    pub async fn session_ended(&self, session: &str) {
        loop {
            let target_gone = self.target_gone.notified();
            if !self.is_open() || !self.routes().sessions.contains_key(session) {
                return;
            }
            target_gone.await;
        }
    }

    fn has_tabs(&self) -> bool {
        let listeners = self.all_listeners();
        listeners.iter().any(|listener| listener.has_tabs())
    }

    fn session_listener(&self, session: &str) -> Option<Arc<dyn Listener>> {
        self.routes().sessions.get(session)?.upgrade()
    }

    fn all_listeners(&self) -> Vec<Arc<dyn Listener>> {
        self.routes()
            .contexts
            .values()
            .filter_map(Weak::upgrade)
            .collect()
    }

    /// Sends the events of a browser context to a listener, and forgets the listeners that have been dropped.
    pub fn listen(&self, context_id: &str, listener: Weak<dyn Listener>) {
        let mut routes = self.routes();
        routes
            .contexts
            .retain(|_, listener| listener.strong_count() > 0);
        routes
            .sessions
            .retain(|_, listener| listener.strong_count() > 0);
        routes.contexts.insert(context_id.to_owned(), listener);
    }

    /// Sends a command and returns its reply. It is sent at once, so commands reach the browser in the order they are
    /// made, whenever they are awaited.
    pub fn send<C: Command>(
        &self,
        session: Option<&str>,
        command: C,
    ) -> impl Future<Output = Result<C::Reply, CallError>> + Send + use<C> {
        let (caller, reply) = oneshot::channel();
        self.transmit(session, C::METHOD, command, Some(caller));
        Self::read_reply(C::METHOD, reply)
    }

    /// As [`Self::send`], for a command whose parameters a recording holds.
    pub fn send_recorded(
        &self,
        session: &str,
        method: &'static str,
        params: &serde_json::Value,
    ) -> impl Future<Output = Result<IgnoredAny, CallError>> + Send + use<> {
        let (caller, reply) = oneshot::channel();
        self.transmit(Some(session), method, params, Some(caller));
        Self::read_reply(method, reply)
    }

    /// Sends a command without waiting for its reply. A refusal goes to [`Listener::refused`].
    pub fn post<C: Command>(&self, session: Option<&str>, command: C) {
        self.transmit(session, C::METHOD, command, None);
    }

    /// Queues a command. On a closed connection `caller` is dropped, so the reply is [`CallError::Closed`].
    fn transmit(
        &self,
        session: Option<&str>,
        method: &'static str,
        params: impl Serialize,
        caller: Option<oneshot::Sender<Reply>>,
    ) {
        let mut routes = self.routes();
        routes.next_id += 1;
        let message = Outgoing {
            id: routes.next_id,
            method,
            params,
            session_id: session,
        };
        let text = serde_json::to_string(&message).expect("a command's fields are plain data");
        if !routes.is_closed && self.outgoing.send(text).is_ok() {
            let pending = PendingCommand {
                session: session.map(str::to_owned),
                method,
                caller,
            };
            routes.waiting.insert(message.id, pending);
        }
    }

    async fn read_reply<T: DeserializeOwned>(
        method: &'static str,
        reply: oneshot::Receiver<Reply>,
    ) -> Result<T, CallError> {
        let Ok(reply) = timeout(CALL_TIMEOUT, reply).await else {
            debug!(command = method, "the browser did not answer in time");
            return Err(CallError::TimedOut);
        };
        match reply {
            Ok(Ok(result)) => parse(&result).map_err(|error| {
                CallError::Refused(format!("{method}: unexpected reply: {error}"))
            }),
            Ok(Err(CallError::Refused(message))) => {
                Err(CallError::Refused(format!("{method}: {message}")))
            }
            Ok(Err(error)) => Err(error),
            Err(_) => Err(CallError::Closed),
        }
    }

    /// Fails the calls that a session will never answer.
    pub fn abandon(&self, session: &str, error: fn() -> CallError) {
        let mut routes = self.routes();
        let abandoned = routes
            .waiting
            .extract_if(|_, pending| pending.session.as_deref() == Some(session));
        for caller in abandoned.filter_map(|(_, pending)| pending.caller) {
            caller.send(Err(error())).ok();
        }
    }

    fn handle_reply(&self, id: u64, reply: Reply) {
        let Some(pending) = self.routes().waiting.remove(&id) else {
            return;
        };
        if let Some(caller) = pending.caller {
            // A caller that has gone was cancelled, or has reported its own timeout.
            caller.send(reply).ok();
            return;
        }
        let Err(CallError::Refused(message)) = reply else {
            return;
        };
        if HARMLESS_REFUSALS.iter().any(|text| message.contains(text)) {
            return;
        }
        for listener in self.listeners_of(pending.session.as_deref()) {
            listener.refused(pending.method, &message);
        }
    }

    fn receive(&self, bytes: &[u8]) {
        let Ok(incoming) = serde_json::from_slice::<Incoming<'_>>(bytes) else {
            return;
        };
        if let Some(id) = incoming.id {
            let reply = match incoming.result {
                Some(result) => Ok(result.to_owned()),
                None => {
                    let message = incoming.error.map(|error| error.message);
                    Err(CallError::Refused(message.unwrap_or_default()))
                }
            };
            self.handle_reply(id, reply);
        } else if let Some(method) = incoming.method
            && let Some(params) = incoming.params
        {
            self.handle_event(incoming.session_id, method, params);
        }
    }

    fn handle_event(&self, session: Option<&str>, method: &str, params: &RawValue) {
        if method == "Target.attachedToTarget"
            && let Ok(attached) = parse::<Attached>(params)
        {
            if let Some(owner) = self.route_new_session(session, attached) {
                owner.event(session, method, params);
            }
            return;
        }
        for listener in self.listeners_of(session) {
            listener.event(session, method, params);
        }
        if method == "Target.detachedFromTarget" {
            if let Ok(detached) = parse::<Detached>(params) {
                self.routes().sessions.remove(&detached.session_id);
            }
            self.target_gone.notify_waiters();
        }
    }

    /// The listener of a session, or every listener for a message of the browser as a whole.
    fn listeners_of(&self, session: Option<&str>) -> Vec<Arc<dyn Listener>> {
        match session {
            Some(session) => Vec::from_iter(self.session_listener(session)),
            None => self.all_listeners(),
        }
    }

    /// Gives a new session to the listener of its parent or of its browser context, and returns that listener.
    fn route_new_session(
        &self,
        parent: Option<&str>,
        attached: Attached,
    ) -> Option<Arc<dyn Listener>> {
        let session_id = attached.session_id;
        let mut routes = self.routes();
        let owner = match parent {
            Some(parent) => routes.sessions.get(parent),
            None => routes
                .contexts
                .get(&attached.target_info.browser_context_id),
        };
        if let Some(owner) = owner.and_then(Weak::upgrade) {
            routes.sessions.insert(session_id, Arc::downgrade(&owner));
            return Some(owner);
        }
        drop(routes);
        // Somebody else's tab in a shared browser must not be left waiting for retap.
        self.post(Some(&session_id), Resume {});
        self.post(parent, Detach { session_id });
        None
    }

    fn close(&self) {
        let mut routes = self.routes();
        routes.is_closed = true;
        routes.waiting.clear();
        drop(routes);
        for listener in self.all_listeners() {
            listener.closed();
        }
        self.target_gone.notify_waiters();
    }

    fn routes(&self) -> MutexGuard<'_, Routes> {
        lock(&self.routes)
    }
}
