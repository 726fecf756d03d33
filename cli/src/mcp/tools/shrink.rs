//! The `retap_shrink` tool.

use std::collections::BTreeMap;
use std::path::PathBuf;

use retap_replay::request;
use retap_replay::run::shrink::Shrunk;
use retap_store::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Login, Surface};
use crate::mcp::tool::{Call, Tool};

/// Turn a finding or a failed run into the shortest Flow that fails while the bug is there.
#[derive(Deserialize, JsonSchema)]
pub struct Shrink {
    /// latest (the default), a run id or a .retap file.
    run: Option<String>,
    /// Its id. Default: the failed step, else the most severe finding.
    finding: Option<String>,
    /// Where to write the Flow.
    out: PathBuf,
    #[serde(default)]
    replace: bool,
    /// Where the app is now.
    url: Option<String>,
    /// Values for the secrets that the run typed, by name.
    #[serde(default)]
    secrets: BTreeMap<String, String>,
    /// In seconds.
    timeout: Option<u64>,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

impl Tool for Shrink {
    const NAME: &str = "shrink";
    type Output = Shrunk;

    async fn call(self, call: &Call) -> Result<Answer<Shrunk>> {
        let request = request::Shrink {
            run: call.run(self.run),
            finding: self.finding,
            out: call.path(self.out),
            replace: self.replace,
            url: self.url,
            secrets: Vec::from_iter(self.secrets),
            timeout_seconds: self.timeout,
            login: self.login.login(),
            launch: self.surface.launch_options(call)?,
        };
        request.run(&call.context).await.map(Answer::quoting_app)
    }
}
