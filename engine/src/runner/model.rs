//! Asks a model whether a claim holds on a screen. Only `assert_ai` comes here.
//!
//! The endpoint is read from the environment alone, so that no file in a repository can send a screen anywhere.

use std::collections::HashMap;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use retap_store::{Action, EventKind, Failure, FailureCode, ModelAnswer, Run, StepSpan, Tree};
use serde::Deserialize;
use serde_json::json;

use crate::screen::{name, outline};

const INSTRUCTIONS: &str = include_str!("model_instructions.txt");
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTLINE: usize = 6000;
const MAX_REASON: usize = 400;
const MAX_ANSWER_BYTES: u64 = 1 << 20;

/// What each `assert_ai` step of an earlier run was told, by the step's index.
pub(crate) type RecordedAnswers = HashMap<usize, Result<ModelAnswer, Failure>>;

pub(crate) fn recorded_answers(run: &Run) -> RecordedAnswers {
    let timeline = run.timeline();
    let asked = timeline
        .steps
        .iter()
        .filter(|span| matches!(span.step.action, Action::AssertAi { .. }));
    let told = |span: &StepSpan<'_>| match answer_in(span) {
        Some(answer) => Some((span.index, Ok(answer.clone()))),
        None => Some((span.index, Err(span.result?.failure.clone()?))),
    };
    asked.filter_map(told).collect()
}

pub fn answer_in<'a>(span: &StepSpan<'a>) -> Option<&'a ModelAnswer> {
    span.events.iter().find_map(|event| {
        if let EventKind::ModelAnswer(answer) = &event.kind {
            Some(answer)
        } else {
            None
        }
    })
}

/// How a step ends on that answer.
pub fn judge(answer: &ModelAnswer) -> Result<(), Failure> {
    let message = || format!("the model {:?} says no: {:?}", answer.model, answer.reason);
    if answer.holds {
        Ok(())
    } else {
        Err(Failure::new(FailureCode::ModelDisagreed, message()))
    }
}

pub(crate) fn unconfigured() -> Failure {
    let message = "no model is configured; set RETAP_AI_URL to an OpenAI-compatible endpoint, and RETAP_AI_MODEL";
    Failure::new(FailureCode::ModelUnconfigured, message)
}

pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Failure {
    let advice = "check RETAP_AI_URL, RETAP_AI_MODEL and RETAP_AI_KEY";
    Failure::new(
        FailureCode::ModelUnavailable,
        format!("the model gave no answer: {cause}; {advice}"),
    )
}

pub(crate) struct Endpoint {
    url: String,
    model: String,
    pub key: Option<String>,
}

pub(crate) struct Opinion {
    pub model: String,
    pub verdict: Verdict,
    pub saw_screenshot: bool,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct Verdict {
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
    pub fn configured() -> Option<Self> {
        let variable = |name| {
            std::env::var(name)
                .ok()
                .filter(|value| !value.trim().is_empty())
        };
        let base = variable("RETAP_AI_URL")?;
        let url = format!(
            "{}/chat/completions",
            base.trim()
                .trim_end_matches('/')
                .trim_end_matches("/chat/completions")
        );
        Some(Self {
            url,
            model: variable("RETAP_AI_MODEL").unwrap_or_default(),
            key: variable("RETAP_AI_KEY"),
        })
    }

    /// Blocks. A model that refuses the screenshot is asked again with the screen's text alone.
    pub fn ask(&self, claim: &str, tree: &Tree, png: Option<&[u8]>) -> Result<Opinion, Failure> {
        let question = format!("<screen>\n{}\n</screen>\n\nClaim: {claim}", described(tree));
        let (mut status, mut body) = self.post(&question, png)?;
        let is_refused = png.is_some() && [400, 415, 422, 500].contains(&status);
        if is_refused {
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
        let said = completion
            .choices
            .into_iter()
            .find_map(|choice| choice.message.content)
            .unwrap_or_default();
        let verdict = verdict_in(&said)
            .ok_or_else(|| unavailable(format!("{:?} is no verdict", shortened(&said))))?;
        let model = completion.model.unwrap_or_else(|| self.model.clone());
        Ok(Opinion {
            model,
            verdict,
            saw_screenshot: png.is_some() && !is_refused,
        })
    }

    fn post(&self, question: &str, png: Option<&[u8]>) -> Result<(u16, String), Failure> {
        let content = png.map_or(json!(question), |png| {
            let image = json!({ "url": format!("data:image/png;base64,{}", STANDARD.encode(png)) });
            json!([{ "type": "image_url", "image_url": image }, { "type": "text", "text": question }])
        });
        let verdict = json!({
            "type": "object",
            "properties": { "reason": { "type": "string", "maxLength": MAX_REASON }, "holds": { "type": "boolean" } },
            "required": ["reason", "holds"],
            "additionalProperties": false,
        });
        let body = json!({
            "model": self.model,
            "messages": [{ "role": "system", "content": INSTRUCTIONS }, { "role": "user", "content": content }],
            "response_format": { "type": "json_schema", "json_schema": { "name": "verdict", "schema": verdict } },
        });
        let mut request = crate::support::http::agent(&self.url, TIMEOUT).post(&self.url);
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
}

/// What is in view comes first, so that a cut loses only what a person would not see either.
fn described(tree: &Tree) -> String {
    let mut lines = outline::lines(tree);
    lines.sort_by_key(|line| !tree.elements[line.element].hittable);
    let heading = format!("screen {:?}", name::of(tree));
    let all = [heading]
        .into_iter()
        .chain(lines.into_iter().map(|line| line.text))
        .collect::<Vec<_>>()
        .join("\n");
    all.chars().take(MAX_OUTLINE).collect()
}

/// Servers that ignore `response_format` let a model think aloud and fence its JSON, so the last verdict counts.
fn verdict_in(said: &str) -> Option<Verdict> {
    let parsed = |(start, _)| {
        serde_json::Deserializer::from_str(&said[start..])
            .into_iter()
            .next()?
            .ok()
    };
    let Verdict { holds, reason } = said.rmatch_indices('{').take(64).find_map(parsed)?;
    Some(Verdict {
        holds,
        reason: shortened(&reason),
    })
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_REASON).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_is_found_after_thoughts_and_inside_a_fence() {
        let said = "<think>{\"holds\": true}?</think>\n```json\n{\"reason\": \"no {cart}\", \"holds\": false}\n```";
        assert_eq!(
            verdict_in(said),
            Some(Verdict {
                holds: false,
                reason: "no {cart}".into()
            })
        );
    }

    #[test]
    fn prose_is_never_taken_for_a_yes() {
        for said in [
            "",
            "Yes, true.",
            "{\"holds\": \"yes\"}",
            "{\"reason\": \"true\"}",
            "{\"holds\": true",
        ] {
            assert_eq!(verdict_in(said), None, "{said}");
        }
    }
}
