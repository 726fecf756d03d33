//! Runs a step's script in the page, and reads the values that the tree does not hold.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use retap_store::PageScript;
use retap_store::secrets::Secrets;
use retap_store::text::{clip, static_regex};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Duration, Instant, timeout};

use super::ChromiumDriver;
use super::browser_context::{BrowserContext, Realm};
use super::commands::CompileScript;
use super::connection::CallError;
use super::reveal::{self, escape_for_literal};
use crate::driver::Property;

const DEFAULT_TIMEOUT_MS: u64 = 6000;
const MIN_TIMEOUT_MS: u64 = 1000;
/// This is less than the time after which a page counts as hung.
const MAX_TIMEOUT_MS: u64 = 25_000;
/// In a replay, a script that takes longer is taken to be waiting for a recorded response or timer.
const WAITING_SCRIPT_TIME: Duration = Duration::from_millis(100);
const MAX_REASON_CHARACTERS: usize = 1000;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(?-u)\$\{(\w+)\}|\$(\w+)"));

/// A value if there is one, or else why it cannot be had.
pub(super) type Reading = Result<Option<String>, String>;

/// What a function of `page/values.js` returns.
#[derive(Deserialize)]
struct Answer {
    value: Option<String>,
    error: Option<String>,
}

/// How long a script may take in a step with this timeout.
pub(super) fn script_timeout(step_timeout_ms: Option<u64>) -> Duration {
    let wanted_ms = step_timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
    Duration::from_millis(wanted_ms.clamp(MIN_TIMEOUT_MS, MAX_TIMEOUT_MS))
}

impl ChromiumDriver {
    pub(super) async fn read_property(
        &self,
        context: &BrowserContext,
        property: &Property,
    ) -> Result<Reading, CallError> {
        match property {
            Property::Attribute { element, name } => {
                self.read_element(context, "attribute", *element, name)
                    .await
            }
            Property::Style { element, name } => {
                self.read_element(context, "style", *element, name).await
            }
            Property::Checked { element } => {
                self.read_element(context, "checked", *element, "").await
            }
            Property::Clipboard => Ok(Ok(context.state().clipboard.text())),
            Property::Script(script) => context.read_script(script, self.script_timeout).await,
        }
    }

    async fn read_element(
        &self,
        context: &BrowserContext,
        function: &str,
        element: usize,
        name: &str,
    ) -> Result<Reading, CallError> {
        let (realm, index) = self.layout.locate(element)?;
        let answer = context.call(realm, function, json!([index, name])).await?;
        Ok(context.to_reading(answer))
    }
}

impl BrowserContext {
    /// Runs a script in the tab's own document. The debugger compiles it, so no Content Security Policy applies.
    pub async fn run_script(
        &self,
        script: &PageScript,
        limit: Duration,
    ) -> Result<Reading, CallError> {
        let source = fill_in(script, &self.feed.recorder.secrets());
        let main = self.main_realm().await?;

        let expression = source.trim_end().trim_end_matches(';');
        let mut function = format!("async () => (\n{expression}\n)");
        if self.syntax_error(&main, &function).await?.is_some() {
            function = format!("async () => {{\n{source}\n}}");
            if let Some(error) = self.syntax_error(&main, &function).await? {
                return Ok(Err(self.quotable(&format!(
                    "the script is not valid JavaScript: {error}"
                ))));
            }
        }

        let limit_ms = limit.as_millis() as u64;
        let arguments = format!("[{function}, {limit_ms}]");
        let began = Instant::now();
        let call = self.call_with_code(&main, "runScript", &arguments, Some(limit_ms));
        match call.await {
            Ok(answer) => Ok(self.to_reading(answer)),
            // The browser reports a script that it has ended only as an internal error.
            Err(CallError::Refused(_)) if began.elapsed() >= limit => {
                Ok(Err(format!("the script did not end within {limit_ms} ms")))
            }
            Err(CallError::Refused(cause)) => Ok(Err(self.quotable(&format!(
                "the script gave no result, as when its page is left: {cause}"
            )))),
            Err(error) => Err(error),
        }
    }

    /// Runs a script that is no input. A replay stays where it is, unless the script waits for what comes next.
    async fn read_script(
        &self,
        script: &PageScript,
        limit: Duration,
    ) -> Result<Reading, CallError> {
        let running = self.run_script(script, limit);
        let Some(playback) = &self.setup.playback else {
            return running.await;
        };
        let began = Instant::now();
        tokio::pin!(running);
        loop {
            if let Ok(reading) = timeout(WAITING_SCRIPT_TIME, &mut running).await {
                return reading;
            }
            tokio::select! {
                reading = &mut running => return reading,
                _ = playback.deliver_next(self, began) => {}
            }
        }
    }

    /// Compiles code without running it.
    async fn syntax_error(&self, realm: &Realm, code: &str) -> Result<Option<String>, CallError> {
        let compile = CompileScript {
            expression: code.to_owned(),
            source_url: "",
            persist_script: false,
            execution_context_id: realm.execution_context,
        };
        let reply = self.connection.send(Some(&realm.session), compile).await;
        let thrown = reply
            .map_err(|error| self.diagnose(error))?
            .exception_details;
        Ok(thrown.map(|thrown| thrown.exception.description.unwrap_or(thrown.text)))
    }

    fn to_reading(&self, answer: Answer) -> Reading {
        match answer.error {
            Some(error) => Err(self.quotable(&error)),
            None => Ok(answer.value),
        }
    }

    /// Secrets are redacted first, since one that is cut in two would no longer be found.
    fn quotable(&self, reason: &str) -> String {
        clip(
            &self.feed.recorder.secrets().redact_text(reason),
            MAX_REASON_CHARACTERS,
        )
    }
}

/// Returns the source with its variables and secrets as escaped text. Any other `$name` is the script's own.
fn fill_in(script: &PageScript, secrets: &Secrets) -> String {
    let source = reveal::escaped(secrets, &script.source, escape_for_literal);
    let filled = VARIABLE.replace_all(&source, |found: &Captures<'_>| {
        let wanted = found
            .get(1)
            .or(found.get(2))
            .map_or("", |name| name.as_str());
        match script.variables.iter().find(|(name, _)| name == wanted) {
            Some((_, value)) => escape_for_literal(&secrets.reveal(value)),
            None => found[0].to_owned(),
        }
    });
    filled.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_escaped_and_is_not_searched_for_further_variables() {
        let secrets = Secrets::given(&[("KEY".into(), "it's`".into())]);
        let script = PageScript {
            source: "f('$A', `${B}`, $AB, ${own}, $N)".into(),
            variables: vec![
                ("A".into(), "$B".into()),
                ("B".into(), "__RETAP_KEY__".into()),
                ("N".into(), "-1.5".into()),
            ],
        };
        assert_eq!(
            fill_in(&script, &secrets),
            r"f('\u0024B', `it\u0027s\u0060`, $AB, ${own}, -1.5)"
        );
    }
}
