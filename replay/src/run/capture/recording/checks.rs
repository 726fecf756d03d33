//! Records Playwright's assertions, and the calls that failed.
//!
//! One becomes an assertion of retap only if that comes to the same outcome on the screen of that moment. Any other is a
//! step that only waits, and a replay then checks no more than its screen.

use std::sync::LazyLock;

use regex::Regex;
use retap_engine::platform::web::capture::{Call, Expectation, ExpectedText};
use retap_engine::screen::assertions;
use retap_store::text::{clip, static_regex};
use retap_store::{
    Action, Bounds, Failure, FailureCode, Locator, Result, States, Step, StepResult, TextCheck,
    TextPattern,
};

use super::Recording;
use super::selector::locator_of;
use super::steps::OpenStep;
use super::surface::Observed;
use crate::run::capture::worker::ClientTab;

const MAX_MESSAGE_CHARACTERS: usize = 2000;
/// Playwright's own for an assertion. retap's is a little longer, so a step need not name it.
const DEFAULT_TIMEOUT_MS: u64 = 5000;

static ANSI_ESCAPE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\x1b\[[0-9;]*m"));
/// A line of Playwright's call log with the text for a field. The text is not escaped, and may span lines.
static TYPED_TEXT: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"(?ms)\b(fill|type|pressSequentially)\(".*?(?:"\)\r?$|\z)"#));

/// A check that failed, as it was logged.
pub(super) struct FailedCheck {
    pub step_seq: u64,
    pub step: Step,
    pub result_seq: u64,
    pub result: StepResult,
}

impl Recording {
    pub(super) async fn follow_check(
        &mut self,
        tab: &ClientTab,
        call: Call,
        expectation: &Expectation,
        error: Option<String>,
    ) -> Result<()> {
        let surface = self.surface_of(&tab.context).unwrap_or_default();
        let is_assertion = ["expect", "waitForSelector"].contains(&call.method.as_str());
        let assertion = assertion_of(expectation);
        let selectors = &mut self.surfaces[surface].selectors;
        let known_count = selectors.len();
        for locator in assertion.iter().flat_map(Action::locators) {
            for selector in locator.css_selectors() {
                if !selectors.iter().any(|known| known == selector) {
                    selectors.push(selector.to_owned());
                }
            }
        }
        let timeout_ms = call.timeout_ms.filter(|ms| *ms != DEFAULT_TIMEOUT_MS);
        let mut step = self.prepare_step(tab, Some(call)).await?;
        let before = step.before.clone();
        if before.is_none() {
            // One of the new selectors may be why the page could not be read.
            self.surfaces[surface].selectors.truncate(known_count);
        }
        let message = error.map(|error| failure_message(&error, expectation, is_assertion));
        let message = message.map(|message| self.plain_message(&message));
        step.failure = message.map(|message| Failure::new(FailureCode::TestFailed, message));
        if let (Some(action), Some(before)) = (assertion, before) {
            let action = self.recorder.redact(action)?;
            let judged = assertions::judge(&action, &before.tree).err();
            if judged.is_some() == step.failure.is_some() {
                step.step.action = action;
                step.step.timeout_ms = timeout_ms;
                step.failure = judged;
            }
        }
        step.step.optional = step.failure.is_some();
        self.begin_step(step).await?;
        // What the page does after a failure is no part of it, so such a step ends at once.
        if let Some(step) = self.open.take_if(|step| step.failure.is_some()) {
            let (result_seq, result) = self.log_result(&step)?;
            self.failed_checks.push(FailedCheck {
                step_seq: step.seq,
                step: step.step,
                result_seq,
                result,
            });
        }
        Ok(())
    }

    /// A test framework's message without its colours and the texts for fields, and not too long.
    pub(super) fn plain_message(&self, message: &str) -> String {
        let plain = ANSI_ESCAPE.replace_all(message, "");
        // A call that failed may never have reached its field, so nothing says whether its text is a password.
        let plain = TYPED_TEXT.replace_all(&plain, "$1(…)");
        // Secrets are redacted first, since one that is cut in two would no longer be found.
        let redacted = self.recorder.secrets().redact_text(&plain).into_owned();
        clip(redacted.trim(), MAX_MESSAGE_CHARACTERS)
    }
}

impl OpenStep {
    /// Takes back an assertion that held only in passing, while the page was drawing. No replay can stop there.
    pub(super) fn conclude_check(&mut self, after: Option<&Observed>) {
        let (Some(before), Some(after)) = (&self.before, after) else {
            return;
        };
        let action = &self.step.action;
        if action.is_assertion()
            && !before.still_changing.is_empty()
            && assertions::judge(action, &after.tree).is_err()
        {
            self.step.action = Action::Settle;
            self.step.timeout_ms = None;
        }
    }
}

fn failure_message(error: &str, expectation: &Expectation, is_assertion: bool) -> String {
    let subject = expectation.selector.as_deref().unwrap_or("the page");
    if !is_assertion {
        return format!("{subject}: {error}");
    }
    let negation = if expectation.is_not { "not " } else { "" };
    let claim = expectation.expression.replace('.', " ");
    format!("expected {subject} {negation}{claim}")
}

fn assertion_of(expectation: &Expectation) -> Option<Action> {
    let is_not = expectation.is_not;
    let first_text = expectation.expected_text.first();
    let check = first_text.and_then(|expected| check_of(expected, is_not));
    let selector = expectation.selector.as_deref();
    let target = || -> Option<Locator> { locator_of(selector?) };
    let action = match expectation.expression.as_str() {
        "to.have.title" => Action::AssertTitle { check: check? },
        "to.have.url" if !is_not => match pattern_of(first_text?)? {
            TextPattern::Text(url) => Action::AssertUrl { url },
            TextPattern::Regex { regex } => Action::AssertUrlMatches { regex },
        },
        "to.be.visible" | "to.be.attached" => presence(target()?, !is_not),
        "to.be.hidden" | "to.be.detached" => presence(target()?, is_not),
        "to.have.text" => Action::AssertText {
            target: target()?,
            check: check?,
        },
        "to.have.value" => Action::AssertValue {
            target: target()?,
            check: check?,
        },
        "to.have.text.array" if !is_not => Action::AssertList {
            target: target()?,
            items: expectation
                .expected_text
                .iter()
                .map(pattern_of)
                .collect::<Option<_>>()?,
        },
        "to.have.count" if !is_not => {
            let count = expectation.expected_number? as usize;
            Action::AssertCount {
                target: target()?,
                count: Bounds {
                    min: count,
                    max: Some(count),
                },
            }
        }
        _ => Action::AssertState {
            target: target()?,
            states: states_of(expectation)?,
        },
    };
    Some(action)
}

fn presence(target: Locator, is_there: bool) -> Action {
    if is_there {
        Action::AssertExists { target }
    } else {
        Action::AssertAbsent { target }
    }
}

fn states_of(expectation: &Expectation) -> Option<States> {
    let holds = expectation.expected_flag.unwrap_or(true) != expectation.is_not;
    let mut states = States::default();
    match expectation.expression.as_str() {
        "to.be.checked" => states.checked = Some(holds),
        "to.be.unchecked" => states.checked = Some(!holds),
        "to.be.enabled" => states.enabled = Some(holds),
        "to.be.disabled" => states.enabled = Some(!holds),
        "to.be.editable" => states.editable = Some(holds),
        "to.be.focused" => states.focused = Some(holds),
        _ => return None,
    }
    Some(states)
}

fn pattern_of(expected: &ExpectedText) -> Option<TextPattern> {
    match &expected.regex_source {
        Some(regex) => Some(TextPattern::Regex {
            regex: regex.clone(),
        }),
        None => expected.string.clone().map(TextPattern::Text),
    }
}

fn check_of(expected: &ExpectedText, is_not: bool) -> Option<TextCheck> {
    let pattern = pattern_of(expected)?;
    let is_partial = expected.match_substring || expected.regex_source.is_some();
    Some(match (is_partial, is_not) {
        (true, false) => TextCheck::Contains(pattern),
        (true, true) => TextCheck::NotContains(pattern),
        (false, false) => TextCheck::Equals(pattern),
        (false, true) => TextCheck::NotEquals(pattern),
    })
}
