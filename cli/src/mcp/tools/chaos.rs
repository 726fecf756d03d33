//! The `retap_chaos` tool.

use std::path::PathBuf;

use retap_replay::run::chaos;
use retap_store::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::tool::{Call, Tool};

/// Replay web runs offline with failed, late or repeated requests, and report what breaks.
#[derive(Deserialize, JsonSchema)]
pub struct Chaos {
    /// Default: latest.
    #[serde(default)]
    runs: Vec<String>,
    /// In seconds.
    timeout: Option<u64>,
    baseline: Option<PathBuf>,
}

impl Tool for Chaos {
    const NAME: &str = "chaos";
    type Output = chaos::Chaos;

    async fn call(self, call: &Call) -> Result<Answer<chaos::Chaos>> {
        let named = self.runs.into_iter();
        let mut runs: Vec<String> = named.map(|run| call.run(Some(run))).collect();
        if runs.is_empty() {
            runs.push(call.run(None));
        }
        let request = chaos::Request {
            runs,
            timeout_seconds: self.timeout,
            baseline: self.baseline.map(|path| call.path(path)),
            ..chaos::Request::default()
        };
        let result = chaos::chaos(&call.context, request).await?;
        Ok(Answer::quoting_app(result))
    }
}
