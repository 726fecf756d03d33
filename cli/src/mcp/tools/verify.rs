use std::collections::BTreeMap;

use retap_replay::audit::{self, Audit};
use retap_replay::verify::{self, LiveRequest, OfflineRequest, Verification};
use retap_store::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Login, Surface};
use crate::mcp::tool::{Call, Tool};
use crate::output::{Present, Terminal};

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

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Live,
    Offline,
    Audit,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Verified {
    Replayed(Box<Verification>),
    Audited(Box<Audit>),
}

impl Tool for Verify {
    const NAME: &str = "verify";
    type Output = Verified;

    async fn call(self, call: &Call) -> Result<Answer<Verified>> {
        let Self {
            run,
            mode,
            url,
            secrets,
            login,
            surface,
        } = self;
        let (context, run, launch) = (&call.context, call.run(run), surface.launch_options(call)?);
        let verification = match mode.unwrap_or(Mode::Live) {
            Mode::Audit => {
                return Ok(Answer::quoting_app(Verified::Audited(Box::new(
                    audit::check(context, &run)?,
                ))));
            }
            Mode::Offline => {
                verify::offline(
                    context,
                    OfflineRequest {
                        run,
                        frontend: url,
                        watch: launch.watch,
                        until: None,
                    },
                )
                .await?
            }
            Mode::Live => {
                let (login, secrets) = (
                    login.arguments().bind(context, Default::default())?,
                    Vec::from_iter(secrets),
                );
                let request = LiveRequest {
                    run,
                    url,
                    email: login.email,
                    password: login.password,
                    secrets,
                    launch,
                };
                verify::live(context, request).await?
            }
        };
        Ok(Answer::quoting_app(Verified::Replayed(Box::new(
            verification,
        ))))
    }
}

impl Present for Verified {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Replayed(verification) => verification.present(out),
            Self::Audited(audit) => audit.present(out),
        }
    }
}
