//! The requests of `verify` and `shrink`, which both perform a recorded run again.

use std::path::PathBuf;
use std::time::Duration;

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Purpose, Result, is_default};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Login, refuse_options};
use crate::inspect::audit::{self, Audit};
use crate::run::chaos;
use crate::run::shrink::{self, Shrunk};
use crate::run::verify::{self, LiveRequest, OfflineRequest, SuppliedSecrets, Verification};
use crate::script::Bindings;
use crate::support::outputs::{self, Format};

#[derive(Clone, Default)]
pub struct Verify {
    pub run: String,
    pub offline: bool,
    pub audit: bool,
    pub url: Option<String>,
    /// Values for the run's placeholders, by name.
    pub secrets: Vec<(String, String)>,
    pub frontend: Option<String>,
    pub until: Option<usize>,
    pub login: Login,
    pub launch: LaunchOptions,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Verified {
    Replayed(Box<Verification>),
    Audited(Box<Audit>),
}

impl Verify {
    pub async fn run(self, context: &Context) -> Result<Verified> {
        self.validate()?;
        if self.audit {
            let audit = audit::check(context, &self.run)?;
            return Ok(Verified::Audited(Box::new(audit)));
        }
        if let Some(verification) = self.replay_fork(context).await? {
            return Ok(Verified::Replayed(Box::new(verification)));
        }
        let verification = if self.offline {
            let request = OfflineRequest {
                run: self.run,
                frontend: self.frontend,
                watch: self.launch.watch,
                until: self.until,
            };
            verify::offline(context, request).await?
        } else {
            let request = LiveRequest {
                run: self.run,
                url: self.url,
                given: given(context, &self.login, self.secrets)?,
                launch: self.launch,
            };
            verify::live(context, request).await?
        };
        Ok(Verified::Replayed(Box::new(verification)))
    }

    /// Replays the run with its fault, if it is a fork that `chaos` kept.
    async fn replay_fork(&self, context: &Context) -> Result<Option<Verification>> {
        // Opening a long run whole takes a while, and only a replay can be a fork.
        if context.catalogue.skim(&self.run)?.provenance().purpose != Purpose::Verify {
            return Ok(None);
        }
        let run = context.catalogue.open(&self.run)?;
        let Some(fork) = run.fork() else {
            return Ok(None);
        };
        refuse_options(
            "with the bundle of a chaos finding",
            &[
                (self.frontend.is_some(), "a new frontend"),
                (self.until.is_some(), "a step to stop after"),
            ],
        )?;
        if !self.offline {
            let message = "the fault of a chaos finding can be brought on only offline";
            let error = Error::input(FailureCode::ConfigInvalid, message);
            return Err(error.hint("pass --offline, or run the finding's Flow against the app"));
        }
        let replayed = chaos::replay(context, &run, fork, self.launch.watch);
        replayed.await.map(Some)
    }

    fn validate(&self) -> Result<()> {
        let for_live = [
            (self.url.is_some(), "another URL for the app"),
            (!self.secrets.is_empty(), "a secret"),
            (!is_default(&self.launch.browser), "a browser setting"),
        ];
        if self.audit {
            let mode = "in an audit, which only reads the log";
            refuse_options(mode, &for_live)?;
            refuse_options(
                mode,
                &[
                    (self.offline, "offline replay"),
                    (self.launch.watch, "a window to watch"),
                ],
            )?;
        }
        if self.offline {
            let mode = "in an offline replay, which takes everything from the log";
            refuse_options(mode, &for_live)?;
            refuse_options(
                mode,
                &[
                    (self.launch.viewport.is_some(), "a viewport"),
                    (self.launch.cdp.is_some(), "a running browser"),
                ],
            )
        } else {
            refuse_options(
                "outside an offline replay",
                &[
                    (self.frontend.is_some(), "a new frontend"),
                    (self.until.is_some(), "a step to stop after"),
                ],
            )
        }
    }
}

#[derive(Clone, Default)]
pub struct Shrink {
    pub run: String,
    pub finding: Option<String>,
    pub out: PathBuf,
    /// Overwrite whatever is at `out`.
    pub replace: bool,
    pub url: Option<String>,
    pub secrets: Vec<(String, String)>,
    pub timeout_seconds: Option<u64>,
    pub login: Login,
    pub launch: LaunchOptions,
}

impl Shrink {
    pub async fn run(self, context: &Context) -> Result<Shrunk> {
        if !self.replace {
            outputs::check(context, Some(&self.out), Format::ShrunkFlow)?;
        }
        let timeout = self.timeout_seconds.map(Duration::from_secs);
        let request = shrink::Request {
            run: self.run,
            finding: self.finding,
            out: self.out,
            url: self.url,
            given: given(context, &self.login, self.secrets)?,
            timeout: timeout.unwrap_or(shrink::DEFAULT_TIMEOUT),
            launch: self.launch,
        };
        shrink::shrink(context, request).await
    }
}

fn given(
    context: &Context,
    login: &Login,
    secrets: Vec<(String, String)>,
) -> Result<SuppliedSecrets> {
    let bindings = login.bind(context, Bindings::default())?;
    let is_named = login.password.is_some() || login.actor.is_some();
    Ok(SuppliedSecrets {
        is_from_environment: bindings.password.is_some() && !is_named,
        email: bindings.email,
        password: bindings.password,
        secrets,
    })
}
