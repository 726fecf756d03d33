//! Asks a model whether a claim holds on a screen. Only `assert_ai` comes here.
//!
//! The endpoint is read from the environment alone, so that no file in a repository can send a
//! screen anywhere.

use std::collections::HashMap;
use std::env;
use std::fmt::Display;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Action, EventKind, Failure, FailureCode, ModelAnswer, Run, StepSpan, Tree};
use serde::Deserialize;
use serde_json::{Deserializer, Value, json};
use tracing::debug;

use crate::screen::{name, outline};
use crate::support::http;

const INSTRUCTIONS: &str = include_str!("model_instructions.txt");
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTLINE_CHARS: usize = 6000;
const MAX_REASON_CHARS: usize = 400;
const MAX_ANSWER_BYTES: u64 = 1 << 20;
/// The most opening braces, counted from the end of a reply, at which a verdict is looked for.
const MAX_VERDICT_CANDIDATES: usize = 64;
/// The statuses with which servers refuse a question that has an image.
const IMAGE_REFUSED_STATUSES: [u16; 4] = [400, 415, 422, 500];

/// The answer that each `assert_ai` step of an earlier run got, by the step's index.
pub(super) type RecordedAnswers = HashMap<usize, Result<ModelAnswer, Failure>>;

pub(super) fn recorded_answers(run: &Run) -> RecordedAnswers {
    let timeline = run.timeline();
    let mut answers = RecordedAnswers::new();
    for span in &timeline.steps {
        if !matches!(span.step.action, Action::AssertAi { .. }) {
            continue;
        }
        if let Some(answer) = answer_in(span) {
            answers.insert(span.index, Ok(answer.clone()));
        } else if let Some(result) = span.result
            && let Some(failure) = &result.failure
        {
            answers.insert(span.index, Err(failure.clone()));
        }
    }
    answers
}

/// Returns the answer that a recorded step got from a model.
pub fn answer_in<'a>(span: &StepSpan<'a>) -> Option<&'a ModelAnswer> {
    span.events.iter().find_map(|event| match &event.kind {
        EventKind::ModelAnswer(answer) => Some(answer),
        _ => None,
    })
}

/// Says how a step ends on that answer.
pub fn judge(answer: &ModelAnswer) -> Result<(), Failure> {
    if answer.holds {
        return Ok(());
    }
    let message = format!("the model {:?} says no: {:?}", answer.model, answer.reason);
    Err(Failure::new(FailureCode::ModelDisagreed, message))
}

pub(super) fn unconfigured() -> Failure {
    let message = "no model is configured; set RETAP_AI_URL to an OpenAI-compatible endpoint, and RETAP_AI_MODEL";
    Failure::new(FailureCode::ModelUnconfigured, message)
}

pub(super) fn unavailable(cause: impl Display) -> Failure {
    let advice = "check RETAP_AI_URL, RETAP_AI_MODEL and RETAP_AI_KEY";
    Failure::new(
        FailureCode::ModelUnavailable,
        format!("the model gave no answer: {cause}; {advice}"),
    )
}

/// An OpenAI-compatible chat completions endpoint.
pub(super) struct Endpoint {
    url: String,
    model: String,
    pub key: Option<String>,
}

/// A model's verdict, with the model's name and what it was shown.
pub(super) struct Opinion {
    pub model: String,
    pub verdict: Verdict,
    pub saw_screenshot: bool,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Verdict {
    pub holds: bool,
    #[serde(default)]
    pub reason: String,
}

#[derive(Deserialize)]
struct Completion {
    model: Option<String>,
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
}

impl Endpoint {
    /// Reads the endpoint from the environment. Returns `None` if `RETAP_AI_URL` is not set.
    pub fn configured() -> Option<Self> {
        let configured_url = non_blank_variable("RETAP_AI_URL")?;
        let base_url = configured_url
            .trim()
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions");
        Some(Self {
            url: format!("{base_url}/chat/completions"),
            model: non_blank_variable("RETAP_AI_MODEL").unwrap_or_default(),
            key: non_blank_variable("RETAP_AI_KEY"),
        })
    }

    /// Asks whether the claim holds, and blocks until the model answers.
    ///
    /// A model that refuses the screenshot is asked again with only the screen's text.
    pub fn ask(&self, claim: &str, tree: &Tree, png: Option<&[u8]>) -> Result<Opinion, Failure> {
        let question = format!(
            "<screen>\n{}\n</screen>\n\nClaim: {claim}",
            describe_screen(tree)
        );
        let (mut status, mut body) = self.post(&question, png)?;
        let mut saw_screenshot = png.is_some();
        if saw_screenshot && IMAGE_REFUSED_STATUSES.contains(&status) {
            debug!(status, "asking the model again without the screenshot");
            saw_screenshot = false;
            (status, body) = self.post(&question, None)?;
        }
        if status != 200 {
            return Err(unavailable(format!(
                "the endpoint answered {status} {:?}",
                shortened(&body)
            )));
        }
        let completion: Completion = serde_json::from_str(&body)
            .map_err(|_| unavailable(format!("{:?} is not a chat completion", shortened(&body))))?;
        let reply = completion
            .choices
            .into_iter()
            .find_map(|choice| choice.message.content)
            .unwrap_or_default();
        let verdict = verdict_in(&reply)
            .ok_or_else(|| unavailable(format!("{:?} is no verdict", shortened(&reply))))?;
        let model = completion.model.unwrap_or_else(|| self.model.clone());
        Ok(Opinion {
            model,
            verdict,
            saw_screenshot,
        })
    }

    /// Sends the question, and returns the status and the body of the response.
    fn post(&self, question: &str, png: Option<&[u8]>) -> Result<(u16, String), Failure> {
        let body = self.request_body(question, png);
        let mut request = http::agent(&self.url, TIMEOUT).post(&self.url);
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let mut response = request.send_json(body).map_err(unavailable)?;
        let body = response
            .body_mut()
            .with_config()
            .limit(MAX_ANSWER_BYTES)
            .read_to_string()
            .map_err(unavailable)?;
        Ok((response.status().as_u16(), body))
    }

    fn request_body(&self, question: &str, png: Option<&[u8]>) -> Value {
        let content = match png {
            Some(png) => {
                let url = format!("data:image/png;base64,{}", STANDARD.encode(png));
                json!([
                    { "type": "image_url", "image_url": { "url": url } },
                    { "type": "text", "text": question },
                ])
            }
            None => json!(question),
        };
        let verdict_schema = json!({
            "type": "object",
            "properties": {
                "reason": { "type": "string", "maxLength": MAX_REASON_CHARS },
                "holds": { "type": "boolean" },
            },
            "required": ["reason", "holds"],
            "additionalProperties": false,
        });
        json!({
            "model": self.model,
            "messages": [
                { "role": "system", "content": INSTRUCTIONS },
                { "role": "user", "content": content },
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": { "name": "verdict", "schema": verdict_schema },
            },
        })
    }
}

fn non_blank_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Describes the screen as text, up to a limit.
///
/// The elements in view come first, so that the cut loses only what a person would not see either.
fn describe_screen(tree: &Tree) -> String {
    let mut lines = outline::lines(tree);
    lines.sort_by_key(|line| !tree.elements[line.element].hittable);
    let mut description = format!("screen {:?}", name::of(tree));
    for line in lines {
        description.push('\n');
        description.push_str(&line.text);
    }
    description.chars().take(MAX_OUTLINE_CHARS).collect()
}

/// Finds the last verdict in a model's reply.
///
/// A server that ignores `response_format` lets the model reason first and put its JSON in a fence.
fn verdict_in(reply: &str) -> Option<Verdict> {
    for (start, _) in reply.rmatch_indices('{').take(MAX_VERDICT_CANDIDATES) {
        let mut values = Deserializer::from_str(&reply[start..]).into_iter::<Verdict>();
        if let Some(Ok(verdict)) = values.next() {
            return Some(Verdict {
                holds: verdict.holds,
                reason: shortened(&verdict.reason),
            });
        }
    }
    None
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_REASON_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_is_found_after_thoughts_and_inside_a_fence() {
        let reply = "<think>{\"holds\": true}?</think>\n```json\n{\"reason\": \"no {cart}\", \"holds\": false}\n```";
        assert_eq!(
            verdict_in(reply),
            Some(Verdict {
                holds: false,
                reason: "no {cart}".into()
            })
        );
    }

    #[test]
    fn prose_is_never_taken_for_a_yes() {
        for reply in [
            "",
            "Yes, true.",
            "{\"holds\": \"yes\"}",
            "{\"reason\": \"true\"}",
            "{\"holds\": true",
        ] {
            assert_eq!(verdict_in(reply), None, "{reply}");
        }
    }
}
