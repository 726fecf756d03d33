//! The `retap_feedback` tool.

use retap_replay::feedback::{self, Feedback, Kind, Request};
use retap_store::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::tool::{Call, Tool};

/// Draft a report about retap itself, not the app, with versions and without secrets.
#[derive(Deserialize, JsonSchema)]
pub struct Draft {
    title: String,
    body: Option<String>,
    #[serde(rename = "type")]
    kind: Option<Kind>,
    /// Add this run's platform, build and failure codes.
    run: Option<String>,
    /// Post it in public. Only after the user has read the draft and agreed.
    #[serde(default)]
    submit: bool,
}

impl Tool for Draft {
    const NAME: &str = "feedback";
    const ALIASES: &[(&str, &str)] = &[("capture", "run")];
    type Output = Feedback;

    async fn call(self, call: &Call) -> Result<Answer<Feedback>> {
        let request = Request {
            title: self.title,
            body: self.body.unwrap_or_default(),
            kind: self.kind.unwrap_or_default(),
            run: self.run.map(|run| call.run(Some(run))),
            repository: None,
            submit: self.submit,
        };
        feedback::feedback(&call.context, request)
            .await
            .map(Answer::plain)
    }
}
