//! The `retap_verify` tool.

use std::collections::BTreeMap;

use retap_replay::request::{self, Verified};
use retap_store::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Login, Surface};
use crate::mcp::tool::{Call, Tool};

/// Re-execute a recorded run and stop at the first divergence.
#[derive(Deserialize, JsonSchema)]
pub struct Verify {
    /// latest (the default), a run id or a .retap file.
    run: Option<String>,
    /// live (the default) needs the app. offline replays the recorded network. audit only checks the log.
    mode: Option<Mode>,
    /// For live: where the app is now. For offline: a new build of the frontend.
    url: Option<String>,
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
    type Output = Verified;

    async fn call(self, call: &Call) -> Result<Answer<Verified>> {
        let mut request = request::Verify {
            run: call.run(self.run),
            offline: self.mode == Some(Mode::Offline),
            audit: self.mode == Some(Mode::Audit),
            secrets: Vec::from_iter(self.secrets),
            login: self.login.login(),
            launch: self.surface.launch_options(call)?,
            ..request::Verify::default()
        };
        if request.offline {
            request.frontend = self.url;
        } else {
            request.url = self.url;
        }
        request.run(&call.context).await.map(Answer::quoting_app)
    }
}
