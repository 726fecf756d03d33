//! The `retap_export` tool.

use std::path::PathBuf;

use retap_replay::export::{self, Exported, Request};
use retap_store::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::tool::{Call, Tool};

/// Write a run as a test: to a flow (.yml) or a playwright (.spec.ts) file.
#[derive(Deserialize, JsonSchema)]
pub struct Export {
    /// Default: latest.
    run: Option<String>,
    flow: Option<PathBuf>,
    playwright: Option<PathBuf>,
    name: Option<String>,
    #[serde(default)]
    replace: bool,
}

impl Tool for Export {
    const NAME: &str = "export";
    type Output = Exported;

    async fn call(self, call: &Call) -> Result<Answer<Exported>> {
        let request = Request {
            run: call.run(self.run),
            flow: self.flow.map(|path| call.path(path)),
            playwright: self.playwright.map(|path| call.path(path)),
            name: self.name,
            replace: self.replace,
        };
        export::export(&call.context, request).map(Answer::quoting_app)
    }
}
