//! Calls the page runtime in the tab being driven, or in one of its frames.

use retap_store::Signal;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Duration, Instant};
use tracing::debug;

use super::browser_context::{BrowserContext, Realm, State, Tab};
use super::commands::{Evaluate, StopLoading};
use super::connection::{CALL_TIMEOUT, CallError};
use super::protocol::{RemoteObject, parse, parse_text};
use super::scripts::{self, API};

/// A document that is not there this long after the step has given up waiting for it is not coming.
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(15);
/// What a call evaluates to in a document that does not have the runtime.
const NO_RUNTIME: &str = "no runtime";

/// Why a wait for the tab's document ended.
enum MainDocument {
    Ready(Realm),
    /// The tab has crashed, or the context has closed.
    NoTab,
}

impl BrowserContext {
    /// The tab being driven.
    pub fn tab(&self) -> Result<Tab, CallError> {
        let state = self.state();
        if state.is_closed {
            return Err(CallError::Closed);
        }
        state.live_tab().cloned().ok_or(CallError::Crashed)
    }

    /// The document of the tab being driven.
    ///
    /// The browser holds back calls to a page that is being left, so this waits for the next document. It stops a
    /// navigation that gets no answer.
    pub async fn main_realm(&self) -> Result<Realm, CallError> {
        for _attempt in 0..2 {
            let deadline = Instant::now() + DOCUMENT_TIMEOUT;
            let document = self.wait_for(deadline, |state| main_document(state)).await;
            let tab = self.tab()?;
            if let Some(MainDocument::Ready(realm)) = document {
                return Ok(realm);
            }
            debug!("the tab has no document, so its navigation is stopped");
            self.connection.post(Some(&tab.session), StopLoading {});
        }
        Err(CallError::TimedOut)
    }

    /// Calls a function of the runtime and returns its result. `arguments` is a JSON array.
    pub async fn call<T: DeserializeOwned>(
        &self,
        realm: &Realm,
        function: &str,
        arguments: Value,
    ) -> Result<T, CallError> {
        self.call_with_code(realm, function, &arguments.to_string(), None)
            .await
    }

    /// As [`Self::call`], with `arguments` as the code of an array. A call that has not yielded after `limit_ms` is ended.
    pub async fn call_with_code<T: DeserializeOwned>(
        &self,
        realm: &Realm,
        function: &str,
        arguments: &str,
        limit_ms: Option<u64>,
    ) -> Result<T, CallError> {
        let expression = format!("{API}?.call({function:?}, {arguments}) ?? {NO_RUNTIME:?}");
        let mut answer = self.evaluate_to_text(realm, &expression, limit_ms).await?;
        if answer == NO_RUNTIME {
            // The document was there before retap attached, as a new tab's blank one is.
            let config = self.config_script(&self.state(), 0);
            let runtime = self.runtime_script(false);
            let script = format!("{runtime}{config}{expression}");
            answer = self.evaluate_to_text(realm, &script, limit_ms).await?;
        }
        parse_text(&answer).map_err(|error| {
            CallError::Refused(format!(
                "the page's answer to {function} cannot be read: {error}"
            ))
        })
    }

    /// Calls a function of the runtime without waiting for it.
    pub fn notify(&self, realm: &Realm, function: &str, arguments: &Value) {
        let expression = scripts::notification(function, arguments);
        let script = Evaluate::script(expression, Some(realm.execution_context));
        self.connection.post(Some(&realm.session), script);
    }

    /// The browser's handle on an element of the latest snapshot.
    pub async fn handle_of(&self, realm: &Realm, index: usize) -> Result<String, CallError> {
        let expression = format!("{API}.element({index})");
        let object = self.evaluate(realm, &expression, None).await?;
        object
            .object_id
            .ok_or_else(|| CallError::Refused("the element has gone".into()))
    }

    /// Returns when the document has gone. It is meant to be raced against a call, which times out first.
    pub async fn realm_gone(&self, realm: &Realm) {
        let deadline = Instant::now() + 2 * CALL_TIMEOUT;
        self.wait_until(deadline, |state| !state.has_realm(realm))
            .await;
    }

    async fn evaluate_to_text(
        &self,
        realm: &Realm,
        expression: &str,
        limit_ms: Option<u64>,
    ) -> Result<String, CallError> {
        let object = self.evaluate(realm, expression, limit_ms).await?;
        let text = object.value.and_then(|value| parse(&value).ok());
        text.ok_or_else(|| CallError::Refused("the page gave no answer".into()))
    }

    async fn evaluate(
        &self,
        realm: &Realm,
        expression: &str,
        limit_ms: Option<u64>,
    ) -> Result<RemoteObject, CallError> {
        let command = Evaluate {
            expression: expression.to_owned(),
            context_id: Some(realm.execution_context),
            await_promise: true,
            silent: true,
            timeout: limit_ms,
        };
        let reply = self.connection.send(Some(&realm.session), command);
        // A promise in a document that has gone is not always rejected.
        let reply = tokio::select! {
            biased;
            reply = reply => reply,
            () = self.realm_gone(realm) => Err(CallError::Refused("the document has gone".into())),
        };
        let evaluated = reply.map_err(|error| self.diagnose(error))?;
        if let Some(thrown) = evaluated.exception_details {
            let message = thrown.exception.description.unwrap_or(thrown.text);
            return Err(CallError::Refused(message));
        }
        Ok(evaluated.result)
    }

    /// Finds the real cause of a failed call, such as a crash or a lost browser. A tab that hangs is marked as crashed.
    pub fn diagnose(&self, error: CallError) -> CallError {
        if let Err(cause) = self.tab() {
            return cause;
        }
        if !matches!(error, CallError::TimedOut) {
            return error;
        }
        let mut guard = self.state();
        let state = &mut *guard;
        let Some(tab) = state.tabs.iter_mut().max_by_key(|tab| tab.turn) else {
            return error;
        };
        if state.network.awaits_document(&tab.target) {
            return CallError::Refused("the page is being left".into());
        }
        tab.has_crashed = true;
        let detail = format!(
            "Its main thread was busy for {} s, as in an endless loop.",
            CALL_TIMEOUT.as_secs()
        );
        self.feed.signal(Signal::Crash {
            message: "the page stopped responding".into(),
            detail,
        });
        error
    }
}

/// Returns `None` while the tab has no document, or is waiting for its next one.
fn main_document(state: &State) -> Option<MainDocument> {
    let Some(tab) = state.live_tab() else {
        return Some(MainDocument::NoTab);
    };
    if state.network.awaits_document(&tab.target) {
        return None;
    }
    let realm = state.realm_of(&tab.target)?;
    Some(MainDocument::Ready(realm.clone()))
}

/// Turns the refusal that a vanished document causes into `None`.
pub(super) fn unless_gone<T>(outcome: Result<T, CallError>) -> Result<Option<T>, CallError> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(CallError::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
