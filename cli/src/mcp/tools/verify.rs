//! The `retap_verify` tool.

use std::collections::BTreeMap;

use retap_replay::request::{self, VerifiedRuns};
use retap_store::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Login, Surface};
use crate::mcp::tool::{Call, Tool};

/// Re-execute a recorded run and stop at the first divergence.
#[derive(Deserialize, JsonSchema)]
pub struct Verify {
    /// latest (the default), a run id, a .retap file or, for offline, a folder of them.
    run: Option<String>,
    /// For offline: more runs, whose changes are listed together.
    #[serde(default)]
    runs: Vec<String>,
    /// live (the default) needs the app. offline replays the recorded network. audit only checks the log.
    mode: Option<Mode>,
    /// For live: where the app is now. For offline: a new build's URL or folder.
    url: Option<String>,
    /// Make that build's screens the baseline.
    #[serde(default)]
    accept: bool,
    /// Values for the secrets that the run typed, by name.
    #[serde(default)]
    secrets: BTreeMap<String, String>,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Live,
    Offline,
    Audit,
}

impl Tool for Verify {
    const NAME: &str = "verify";
    type Output = VerifiedRuns;

    async fn call(self, call: &Call) -> Result<Answer<VerifiedRuns>> {
        let mut runs = Vec::from_iter(self.run);
        runs.extend(self.runs);
        if runs.is_empty() {
            runs.push("latest".into());
        }
        let mut options = request::Verify {
            offline: self.mode == Some(Mode::Offline),
            audit: self.mode == Some(Mode::Audit),
            secrets: Vec::from_iter(self.secrets),
            login: self.login.login(),
            launch: self.surface.launch_options(call)?,
            ..request::Verify::default()
        };
        if options.offline {
            options.frontend = call.target(self.url);
        } else {
            options.url = self.url;
        }
        let request = request::VerifyRuns {
            runs: runs.into_iter().map(|run| resolve(call, run)).collect(),
            accept: self.accept,
            options,
            ..request::VerifyRuns::default()
        };
        request.run(&call.context).await.map(Answer::quoting_app)
    }
}

/// Resolves a `RUN`, which here may also be a folder of the project.
fn resolve(call: &Call, run: String) -> String {
    let path = call.path(&run);
    if run != "latest" && path.is_dir() {
        return path.display().to_string();
    }
    call.run(Some(run))
}
