use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use retap_replay::shrink::{self, Request, Shrunk};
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
        let login = self
            .login
            .arguments()
            .bind(&call.context, Default::default())?;
        let request = Request {
            run: call.run(self.run),
            finding: self.finding,
            out: call.path(self.out),
            url: self.url,
            email: login.email,
            password: login.password,
            secrets: Vec::from_iter(self.secrets),
            timeout: self
                .timeout
                .map_or(shrink::DEFAULT_TIMEOUT, Duration::from_secs),
            launch: self.surface.launch_options(call)?,
        };
        shrink::shrink(&call.context, request)
            .await
            .map(Answer::quoting_app)
    }
}
