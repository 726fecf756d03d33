//! Reads a value of the app, to keep it in a variable or to check it.

use regex::Regex;
use retap_store::text::clip;
use retap_store::{EventKind, Failure, FailureCode, Input, PageScript, ValueSource};

use super::Halt;
use super::attempt::Attempt;
use crate::driver::Property;
use crate::screen::assertions::{self, elements};
use crate::screen::locate::IntendedUse;

const MAX_SHOWN_CHARS: usize = 300;

/// A value, which may be absent, or why it could not be read this time.
type Reading = Result<Option<String>, Failure>;

impl Attempt<'_> {
    pub(super) async fn evaluate(
        &mut self,
        script: PageScript,
        into: Option<&str>,
    ) -> Result<(), Halt> {
        self.send(Input::Evaluate { script }, None).await?;
        let Some(name) = into else {
            return Ok(());
        };
        let value = self.returned.take().unwrap_or_else(|| "null".into());
        self.set_variable(name, &value)
    }

    /// Waits until there is a value with a match of `extract`, and stores it.
    pub(super) async fn read_into(
        &mut self,
        source: &ValueSource,
        extract: Option<&str>,
        name: &str,
    ) -> Result<(), Halt> {
        if let ValueSource::Text { target } = source {
            self.search_lists_for(target, IntendedUse::Anything).await?;
        }
        let deadline = self.deadline();
        loop {
            let reading = self.read_once(source).await?;
            let failure = match reading.and_then(|value| extracted(source, value, extract)) {
                Ok(value) => return self.set_variable(name, &value),
                Err(failure) => failure,
            };
            if !self.surface.observe_after_change(deadline).await? {
                return Err(self.timed_out(failure).await);
            }
        }
    }

    /// Waits for the step's value to pass its check, and logs the value that decided.
    pub(super) async fn assert_reading(&mut self) -> Result<(), Halt> {
        let deadline = self.deadline();
        let mut has_waited = false;
        loop {
            // A secret may be discovered during the wait, so the action is redacted for each reading.
            let action = self.recorder().redact(self.step.action.clone())?;
            let Some((source, check)) = action.checked_reading() else {
                return Err(
                    Failure::new(FailureCode::ActionFailed, "the step reads no value").into(),
                );
            };
            let reading = self.read_once(&source).await?;
            let outcome = match &reading {
                Ok(value) => assertions::judge_value(&source.to_string(), check, value.as_deref()),
                Err(failure) => Err(failure.clone()),
            };
            if outcome.is_err() && self.surface.observe_after_change(deadline).await? {
                has_waited = true;
                continue;
            }
            if let Ok(value) = reading {
                self.surface.append(EventKind::Reading { value })?;
            }
            return match outcome {
                Ok(()) if has_waited => self.settle().await,
                Ok(()) => Ok(()),
                Err(failure) => Err(self.timed_out(failure).await),
            };
        }
    }

    async fn read_once(&mut self, source: &ValueSource) -> Result<Reading, Halt> {
        let tree = self.surface.current().await?.tree;
        let find = |target| elements::only_match(target, &tree, IntendedUse::Anything);
        let property = match source {
            ValueSource::Url => return Ok(Ok(Some(tree.location.clone()))),
            ValueSource::Title => return Ok(Ok(Some(tree.title.clone()))),
            ValueSource::Text { target } => {
                return Ok(find(target).and_then(|index| {
                    elements::require_read_whole(target, &tree, index)?;
                    Ok(Some(elements::text_of(&tree, index)))
                }));
            }
            ValueSource::Count { target } => {
                let matches = elements::all_matches(target, &tree);
                return Ok(matches.map(|matches| Some(matches.len().to_string())));
            }
            ValueSource::Attribute { target, name } => {
                find(target).map(|element| Property::Attribute {
                    element,
                    name: name.clone(),
                })
            }
            ValueSource::Style { target, name } => find(target).map(|element| Property::Style {
                element,
                name: name.clone(),
            }),
            ValueSource::Clipboard => Ok(Property::Clipboard),
            ValueSource::Script { script } => Ok(Property::Script(script.clone())),
        };
        let property = match property {
            Ok(property) => property,
            Err(failure) => return Ok(Err(failure)),
        };
        match self.surface.driver.read(&property).await? {
            Ok(value) => Ok(Ok(self.recorder().redact(value)?)),
            Err(reason) => Ok(Err(failed(format!("{source} cannot be read: {reason}")))),
        }
    }
}

/// Returns the first group of the expression's match, or else the match. Without an expression, it is the value.
fn extracted(
    source: &ValueSource,
    value: Option<String>,
    extract: Option<&str>,
) -> Result<String, Failure> {
    let value = value.ok_or_else(|| failed(format!("{source} does not exist")))?;
    let Some(extract) = extract else {
        return Ok(value);
    };
    let captures = Regex::new(extract)
        .ok()
        .and_then(|regex| regex.captures(&value));
    if let Some(captures) = captures {
        let kept = captures.get(1).unwrap_or(captures.get_match());
        return Ok(kept.as_str().to_owned());
    }
    let shown = clip(&value, MAX_SHOWN_CHARS);
    let message = format!("{source} is {shown:?}, which has no match of /{extract}/");
    Err(failed(message).comparing(format!("/{extract}/"), shown))
}

fn failed(message: String) -> Failure {
    Failure::new(FailureCode::AssertionFailed, message)
}
