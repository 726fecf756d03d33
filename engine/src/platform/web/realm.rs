//! Calls the page runtime in the tab being driven, or in one of its frames.

use retap_store::Signal;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Duration, Instant};

use super::commands::{Evaluate, StopLoading};
use super::connection::{CALL_TIMEOUT, CallError, parse, without_lone_surrogates};
use super::protocol::{Evaluated, RemoteObject};
use super::scripts::API;
use super::tabs::{BrowserContext, Realm, Tab};

/// A document that is not there this long after the step has given up waiting for it is not coming.
const DOCUMENT_PATIENCE: Duration = Duration::from_secs(15);
const NO_RUNTIME: &str = "no runtime";

impl BrowserContext {
    /// The tab being driven.
    pub fn tab(&self) -> Result<Tab, CallError> {
        let state = self.state();
        match state.tabs.last() {
            _ if state.is_closed => Err(CallError::Closed),
            Some(tab) if !tab.has_crashed => Ok(tab.clone()),
            _ => Err(CallError::Crashed),
        }
    }

    /// The document of the tab being driven. The browser holds back calls to a page that is being
    /// left, so this waits for the next one, and stops a navigation that gets no answer.
    pub async fn main_realm(&self) -> Result<Realm, CallError> {
        for _ in 0..2 {
            let found = self.wait_for(Instant::now() + DOCUMENT_PATIENCE, |state| {
                let Some(tab) = state
                    .tabs
                    .last()
                    .filter(|tab| !tab.has_crashed && !state.is_closed)
                else {
                    return Some(None);
                };
                state
                    .frames
                    .get(&tab.target)?
                    .realm
                    .clone()
                    .filter(|_| !state.network.awaits_document(&tab.target))
                    .map(Some)
            });
            match (found.await, self.tab()?) {
                (Some(Some(realm)), _) => return Ok(realm),
                (_, tab) => self.connection.post(Some(&tab.session), StopLoading {}),
            }
        }
        Err(CallError::TimedOut)
    }

    /// Calls a function of the runtime. `arguments` is a JSON array.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        realm: &Realm,
        function: &str,
        arguments: Value,
    ) -> Result<T, CallError> {
        let expression = format!("{API}?.call({function:?}, {arguments}) ?? {NO_RUNTIME:?}");
        let mut answer = self.text_of(realm, &expression).await?;
        if answer == NO_RUNTIME {
            // A document that was there before retap attached, such as a new tab's blank one.
            let config = self.config_script(&self.state(), 0);
            answer = self
                .text_of(
                    realm,
                    &format!("{}{config}{expression}", self.runtime_script(false)),
                )
                .await?;
        }
        let unreadable = |error| {
            CallError::Refused(format!(
                "the page's answer to {function} cannot be read: {error}"
            ))
        };
        serde_json::from_str(&answer)
            .or_else(|_| serde_json::from_str(&without_lone_surrogates(&answer)))
            .map_err(unreadable)
    }

    /// Calls a function of the runtime without waiting for it.
    pub fn notify(&self, realm: &Realm, function: &str, arguments: Value) {
        let expression = format!("void {API}?.call({function:?}, {arguments})");
        let script = Evaluate::script(expression, Some(realm.context));
        self.connection.post(Some(&realm.session), script);
    }

    /// The browser's handle on an element of the latest snapshot.
    pub async fn handle_of(&self, realm: &Realm, index: usize) -> Result<String, CallError> {
        let object = self
            .evaluate(realm, &format!("{API}.element({index})"))
            .await?;
        object
            .object_id
            .ok_or_else(|| CallError::Refused("the element has gone".into()))
    }

    async fn text_of(&self, realm: &Realm, expression: &str) -> Result<String, CallError> {
        let value = self.evaluate(realm, expression).await?.value;
        value
            .and_then(|value| parse(&value).ok())
            .ok_or_else(|| CallError::Refused("the page gave no answer".into()))
    }

    async fn evaluate(&self, realm: &Realm, expression: &str) -> Result<RemoteObject, CallError> {
        let command = Evaluate {
            expression: expression.to_owned(),
            context_id: Some(realm.context),
            await_promise: true,
            silent: true,
        };
        let reply = self.connection.send(Some(&realm.session), command);
        // A promise in a document that has gone is not always rejected.
        let gone = self.wait_for(Instant::now() + 2 * CALL_TIMEOUT, |state| {
            (!state.has_realm(realm)).then_some(())
        });
        let reply = tokio::select! {
            biased;
            reply = reply => reply,
            _ = gone => Err(CallError::Refused("the document has gone".into())),
        };
        match reply.map_err(|error| self.explain(error))? {
            Evaluated {
                exception_details: Some(thrown),
                ..
            } => Err(CallError::Refused(
                thrown.exception.description.unwrap_or(thrown.text),
            )),
            Evaluated { result, .. } => Ok(result),
        }
    }

    /// Gives a crash or a lost browser as the cause of a failed call, and gives up a tab that hangs.
    pub fn explain(&self, error: CallError) -> CallError {
        if let Err(cause) = self.tab() {
            return cause;
        }
        let mut state = self.state();
        let is_navigating = state
            .tabs
            .last()
            .is_some_and(|tab| state.network.awaits_document(&tab.target));
        match (error, state.tabs.last_mut()) {
            (CallError::TimedOut, _) if is_navigating => {
                CallError::Refused("the page is being left".into())
            }
            (CallError::TimedOut, Some(tab)) => {
                tab.has_crashed = true;
                let detail = format!(
                    "Its main thread was busy for {} s, as in an endless loop.",
                    CALL_TIMEOUT.as_secs()
                );
                self.feed.signal(Signal::Crash {
                    message: "the page stopped responding".into(),
                    detail,
                });
                CallError::TimedOut
            }
            (error, _) => error,
        }
    }
}

/// Turns the refusal that a vanished document causes into `None`.
pub(super) fn unless_gone<T>(outcome: Result<T, CallError>) -> Result<Option<T>, CallError> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(CallError::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
