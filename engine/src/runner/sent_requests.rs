//! The `assert_request` step, which looks in the log for a request that the app has sent.

use retap_store::text::clip;
use retap_store::{
    Action, Bounds, Exchange, ExpectedRequest, Failure, FailureCode, Hash, LoggedEvent, Result,
    StepStatus, Timeline, header,
};
use serde_json::Value;
use url::form_urlencoded;

use super::Halt;
use super::attempt::Attempt;
use crate::screen::patterns;

const MAX_LISTED: usize = 5;
const MAX_SHOWN_CHARS: usize = 300;

impl Attempt<'_> {
    pub(super) async fn assert_request(&mut self) -> Result<(), Halt> {
        let deadline = self.deadline();
        let recorder = self.recorder().clone();
        let mut events = Vec::new();
        let mut has_waited = false;
        loop {
            self.surface.current().await?;
            events.extend(recorder.events_since(events.len() as u64)?);
            let Err(failure) = judge(&events, |body| recorder.blob(body)) else {
                break;
            };
            if !self.surface.observe_after_change(deadline).await? {
                return Err(self.timed_out(failure).await);
            }
            has_waited = true;
        }
        if has_waited {
            self.settle().await?;
        }
        Ok(())
    }
}

/// Judges the last step of `events`, which must begin at the start of the run.
pub fn judge(
    events: &[LoggedEvent],
    read_blob: impl Fn(Hash) -> Result<Vec<u8>>,
) -> Result<(), Failure> {
    let timeline = Timeline::of(events);
    let Some((span, earlier)) = timeline.steps.split_last() else {
        return Err(failed("the run has no step".into()));
    };
    let Action::AssertRequest(expected) = &span.step.action else {
        return Err(failed("the step expects no request".into()));
    };
    let repeats = earlier.iter().filter(|earlier| {
        let has_passed = earlier
            .result
            .is_some_and(|result| result.status == StepStatus::Passed);
        has_passed && earlier.surface == span.surface && earlier.step.action == span.step.action
    });
    let bounds = expected.count.unwrap_or(Bounds {
        min: repeats.count() + 1,
        max: None,
    });

    let mut count = 0;
    let mut near_misses = Vec::new();
    for exchange in &timeline.exchanges {
        if exchange.sent.surface != Some(span.surface)
            || !patterns::matches_url(&expected.url, &exchange.request.url)
        {
            continue;
        }
        let bytes = exchange.request.body.and_then(|body| read_blob(body).ok());
        let body = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        if is_as_expected(expected, exchange, &body) {
            count += 1;
        } else {
            near_misses.push(describe(exchange, &body));
        }
    }
    if bounds.allow(count) {
        return Ok(());
    }
    if count > 0 {
        let message = format!("the count of such requests is {count}, not {bounds}");
        return Err(failed(message).comparing(bounds.to_string(), count.to_string()));
    }
    let latest = &near_misses[near_misses.len().saturating_sub(MAX_LISTED)..];
    let (message, actual) = match latest.last() {
        Some(last) => (
            format!("the app sent no such request; the nearest is {last}"),
            latest.join("\n"),
        ),
        None => (
            format!("the app sent no request to {}", expected.url),
            "(none)".into(),
        ),
    };
    Err(failed(message).comparing(expected.to_string(), actual))
}

fn is_as_expected(expected: &ExpectedRequest, exchange: &Exchange<'_>, body: &str) -> bool {
    let request = exchange.request;
    let status = exchange.response.map(|response| response.status);
    let has_method = match &expected.method {
        Some(method) => *method == request.method,
        // A preflight is the browser's request, not the app's.
        None => request.method != "OPTIONS",
    };
    let has_status = expected.http_status.is_none() || expected.http_status == status;
    let has_content = expected
        .content
        .as_ref()
        .is_none_or(|check| patterns::passes(check, Some(body)));
    let content_type = header(&request.headers, "content-type").unwrap_or_default();
    let has_json = expected
        .json
        .as_ref()
        .is_none_or(|json| has_fields(body, content_type, json));
    has_method && has_status && has_content && has_json
}

fn has_fields(body: &str, content_type: &str, expected: &str) -> bool {
    let Ok(expected) = serde_json::from_str::<Value>(expected) else {
        return false;
    };
    if let Ok(actual) = serde_json::from_str(body) {
        return patterns::contains_json(&actual, &expected);
    }
    let Value::Object(fields) = &expected else {
        return false;
    };
    content_type.contains("x-www-form-urlencoded")
        && fields.iter().all(|(wanted_name, wanted)| {
            let mut sent = form_urlencoded::parse(body.as_bytes());
            sent.any(|(name, value)| {
                name == *wanted_name && value == patterns::json_as_text(wanted)
            })
        })
}

fn describe(exchange: &Exchange<'_>, body: &str) -> String {
    let mut text = format!("{} {}", exchange.request.method, exchange.request.url);
    if !body.is_empty() {
        text += &format!(" with {}", clip(body, MAX_SHOWN_CHARS));
    }
    if let Some(response) = exchange.response {
        text += &format!(", which got {}", response.status);
    }
    text
}

fn failed(message: String) -> Failure {
    Failure::new(FailureCode::AssertionFailed, message)
}
