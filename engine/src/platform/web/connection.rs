//! A DevTools connection: calls with replies, and events routed to the browser context they belong to.
//!
//! Events are handled on the reading task, before any later reply is delivered. So once a call has
//! returned, everything that the browser said before it has been taken into account.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use retap_store::text::compiled;
use retap_store::{Error, FailureCode, lock};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{Notify, mpsc, oneshot};

use super::commands::{Command, Detach, Resume};
use super::protocol::{Attached, Detached};

/// No call is waited for longer. A page that takes this long to answer is taken for hung.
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
    "No dialog is showing",
    "already in effect",
];

#[derive(Debug)]
pub(super) enum CallError {
    /// The browser answered with an error, as it does when a document went away mid-call.
    Refused(String),
    TimedOut,
    Crashed,
    Closed,
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(message) => {
                Error::environment(FailureCode::BrowserRefused, format!("the browser refused a command: {message}"))
                    .hint("try again; if it persists, check with `retap doctor` that the browser is a recent one")
            }
            CallError::TimedOut => {
                Error::check_failed(FailureCode::PageHung, format!("the page did not respond for {} s", CALL_TIMEOUT.as_secs()))
                    .hint("look for an endless loop in its scripts")
            }
            CallError::Crashed => {
                Error::check_failed(FailureCode::TabCrashed, "the tab crashed").hint("it may have run out of memory")
            }
            CallError::Closed => Error::environment(FailureCode::BrowserLost, "the browser exited or closed its connection")
                .hint("check that nothing kills it, such as a memory limit"),
        }
    }
}

type Reply = Result<Box<RawValue>, CallError>;

/// Takes the events of one browser context.
pub(super) trait Listener: Send + Sync {
    /// `session` is `None` for an event of the browser as a whole.
    fn event(self: Arc<Self>, session: Option<&str>, method: &str, params: &RawValue);

    /// The browser refused a command that was posted, for another reason than that its subject had gone.
    fn refused(&self, method: &'static str, message: &str);

    fn closed(&self);

    fn has_tabs(&self) -> bool;
}

#[derive(Clone)]
pub(super) struct Connection {
    outgoing: mpsc::UnboundedSender<String>,
    routes: Arc<Mutex<Routes>>,
    /// Told when a target goes, or the connection does.
    departures: Arc<Notify>,
}

#[derive(Default)]
struct Routes {
    next_id: u64,
    is_closed: bool,
    waiting: HashMap<u64, Pending>,
    contexts: HashMap<String, Weak<dyn Listener>>,
    sessions: HashMap<String, Weak<dyn Listener>>,
}

/// A command that has not been answered yet.
struct Pending {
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
    error: Option<Complaint>,
}

#[derive(Deserialize)]
struct Complaint {
    message: String,
}

impl Connection {
    pub fn new(
        mut sink: impl Sink<String> + Send + Unpin + 'static,
        mut stream: impl Stream<Item = impl AsRef<[u8]> + Send> + Send + Unpin + 'static,
    ) -> Self {
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        let connection = Self {
            outgoing,
            routes: Arc::default(),
            departures: Arc::default(),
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
                tokio::task::coop::consume_budget().await;
            }
            reader.close();
        });
        connection
    }

    pub fn is_open(&self) -> bool {
        !self.routes().is_closed
    }

    pub async fn tabs_closed(&self) {
        loop {
            let departure = self.departures.notified();
            if !self.is_open()
                || !self
                    .all_listeners()
                    .iter()
                    .any(|listener| listener.has_tabs())
            {
                return;
            }
            departure.await;
        }
    }

    fn all_listeners(&self) -> Vec<Arc<dyn Listener>> {
        self.routes()
            .contexts
            .values()
            .filter_map(Weak::upgrade)
            .collect()
    }

    pub fn listen(&self, context: &str, listener: Weak<dyn Listener>) {
        let mut routes = self.routes();
        routes
            .contexts
            .retain(|_, listener| listener.strong_count() > 0);
        routes
            .sessions
            .retain(|_, listener| listener.strong_count() > 0);
        routes.contexts.insert(context.to_owned(), listener);
    }

    /// Sends at once, so commands reach the browser in the order they are made, whenever they are awaited.
    pub fn send<C: Command>(
        &self,
        session: Option<&str>,
        command: C,
    ) -> impl Future<Output = Result<C::Reply, CallError>> + Send + use<C> {
        let (caller, reply) = oneshot::channel();
        self.transmit(session, C::METHOD, command, Some(caller));
        Self::read_reply(C::METHOD, reply)
    }

    /// Sends a command without waiting for its reply. A refusal goes to [`Listener::refused`].
    pub fn post<C: Command>(&self, session: Option<&str>, command: C) {
        self.transmit(session, C::METHOD, command, None);
    }

    /// On a closed connection the caller is dropped, which its reply then tells.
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
            let pending = Pending {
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
        let reply = tokio::time::timeout(CALL_TIMEOUT, reply).await;
        match reply.map_err(|_| CallError::TimedOut)? {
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

    fn answered(&self, id: u64, reply: Reply) {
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
        let listeners = match &pending.session {
            Some(session) => {
                Vec::from_iter(self.routes().sessions.get(session).and_then(Weak::upgrade))
            }
            None => self.all_listeners(),
        };
        for listener in listeners {
            listener.refused(pending.method, &message);
        }
    }

    fn receive(&self, bytes: &[u8]) {
        let Ok(incoming) = serde_json::from_slice::<Incoming<'_>>(bytes) else {
            return;
        };
        if let Some(id) = incoming.id {
            let reply = match (incoming.result, incoming.error) {
                (Some(result), _) => Ok(result.to_owned()),
                (None, error) => Err(CallError::Refused(
                    error.map(|error| error.message).unwrap_or_default(),
                )),
            };
            self.answered(id, reply);
        } else if let (Some(method), Some(params)) = (incoming.method, incoming.params) {
            for listener in self.listeners(incoming.session_id, method, params) {
                listener.event(incoming.session_id, method, params);
            }
            if method == "Target.detachedFromTarget" {
                parse::<Detached>(params)
                    .map(|gone| self.routes().sessions.remove(&gone.session_id))
                    .ok();
                self.departures.notify_waiters();
            }
        }
    }

    fn listeners(
        &self,
        session: Option<&str>,
        method: &str,
        params: &RawValue,
    ) -> Vec<Arc<dyn Listener>> {
        let attached = (method == "Target.attachedToTarget")
            .then(|| parse::<Attached>(params).ok())
            .flatten();
        let mut routes = self.routes();
        let owner = match (session, &attached) {
            (Some(session), _) => routes.sessions.get(session),
            (None, Some(attached)) => routes
                .contexts
                .get(&attached.target_info.browser_context_id),
            (None, None) => return routes.contexts.values().filter_map(Weak::upgrade).collect(),
        };
        let owner = owner.and_then(Weak::upgrade);
        match (attached, &owner) {
            (Some(attached), Some(owner)) => drop(
                routes
                    .sessions
                    .insert(attached.session_id, Arc::downgrade(owner)),
            ),
            // Somebody else's tab in a shared browser must not be left waiting for us.
            (Some(attached), None) => {
                drop(routes);
                let session_id = attached.session_id;
                self.post(Some(&session_id), Resume {});
                self.post(session, Detach { session_id });
            }
            (None, _) => {}
        }
        owner.into_iter().collect()
    }

    fn close(&self) {
        let mut routes = self.routes();
        routes.is_closed = true;
        routes.waiting.clear();
        drop(routes);
        self.all_listeners()
            .iter()
            .for_each(|listener| listener.closed());
        self.departures.notify_waiters();
    }

    fn routes(&self) -> MutexGuard<'_, Routes> {
        lock(&self.routes)
    }
}

/// A page's strings may hold half of a surrogate pair, which JSON can carry and Rust cannot.
pub(super) fn parse<T: DeserializeOwned>(json: &RawValue) -> serde_json::Result<T> {
    serde_json::from_str(json.get())
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(json.get())))
}

pub(super) fn without_lone_surrogates(json: &str) -> std::borrow::Cow<'_, str> {
    static ESCAPE: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let pattern =
            r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})";
        compiled(pattern)
    });
    ESCAPE.replace_all(json, |found: &regex::Captures<'_>| {
        if found.get(1).is_some() {
            "\u{fffd}".into()
        } else {
            found[0].to_owned()
        }
    })
}
