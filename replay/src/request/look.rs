//! The request of `look`, which shows a target, the live session or a recorded run.

use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_store::{Result, is_default};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Login, refuse_options};
use crate::inspect::look::{self, RunLook, RunRequest};
use crate::run::look::{LiveSession, TargetLook, TargetRequest, actions, at_target};
use crate::run::session::Host;
use crate::support::outputs::{self, Format};

#[derive(Clone, Default)]
pub struct Look {
    /// A `TARGET`, or a run if [`look::is_run_reference`] accepts it.
    pub target: Option<String>,
    pub run: Option<String>,
    pub tree: bool,
    pub out: Option<PathBuf>,
    pub taps: Vec<String>,
    pub wait_for: Option<String>,
    pub at: Option<String>,
    /// The number of a step, as results and reports show it.
    pub step: Option<usize>,
    pub lossless: bool,
    pub frames: bool,
    pub login: Login,
    pub launch: LaunchOptions,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum LookResult {
    Now {
        /// Whether a person asked to see every element. The JSON always has them.
        #[serde(skip)]
        tree: bool,
        #[serde(flatten)]
        look: TargetLook,
    },
    Recorded(RunLook),
}

impl Look {
    /// Chooses what to look at, and looks. `host` holds this process's own session, if it can have
    /// one.
    pub async fn run(mut self, context: &Context, host: Option<&mut Host>) -> Result<LookResult> {
        outputs::check(context, self.out.as_deref(), Format::Png)?;
        if let Some(number) = self.step {
            refuse_options("with a step", &[(self.at.is_some(), "another moment")])?;
            self.at = Some(format!("step {number}"));
        }
        if self.at.is_none() {
            refuse_options(
                "without a moment of a run",
                &[(self.lossless, "a lossless picture")],
            )?;
        }
        let wants_moment = self.at.is_some() || self.frames;
        if self.run.is_none() {
            self.run = self.target.take_if(|target| {
                look::is_run_reference(target) || (wants_moment && !target.contains("://"))
            });
        }
        if self.run.is_some() || wants_moment {
            return self.at_run(context).map(LookResult::Recorded);
        }
        let tree = self.tree;
        let look = match self.live_session(context, host) {
            Some(session) => self.at_session(context, session).await?,
            None => self.at_target(context).await?,
        };
        Ok(LookResult::Now { tree, look })
    }

    /// Whether the request could be about a session, because it names no app, device or run.
    pub fn may_show_session(&self) -> bool {
        let launch = &self.launch;
        let names_app = self.target.is_some()
            || launch.app.is_some()
            || launch.cdp.is_some()
            || launch.device.is_some()
            || launch.selection.target.is_some()
            || launch.selection.platform.is_some();
        let names_moment = self.at.is_some() || self.step.is_some() || self.frames;
        !names_app && self.run.is_none() && !names_moment
    }

    fn live_session<'a>(
        &self,
        context: &Context,
        host: Option<&'a mut Host>,
    ) -> Option<LiveSession<'a>> {
        if !self.may_show_session() {
            return None;
        }
        LiveSession::find(context, host)
    }

    fn at_run(self, context: &Context) -> Result<RunLook> {
        refuse_options(
            "when looking at a recorded run",
            &[
                (self.target.is_some(), "a live target"),
                (!self.taps.is_empty(), "a tap"),
                (self.wait_for.is_some(), "a text to wait for"),
            ],
        )?;
        let request = RunRequest {
            run: self.run.unwrap_or_else(|| "latest".into()),
            at: self.at,
            lossless: self.lossless,
            tree: self.tree,
            out: self.out,
            frames: self.frames,
        };
        look::at_run(context, &request)
    }

    async fn at_session(self, context: &Context, session: LiveSession<'_>) -> Result<TargetLook> {
        refuse_options(
            "on the live session, which is shown when no target is named",
            &[
                (self.login.is_given(), "a sign-in"),
                (self.launch.viewport.is_some(), "a viewport"),
                (!is_default(&self.launch.browser), "a browser setting"),
            ],
        )?;
        let actions = actions(&self.taps, self.wait_for.as_deref());
        session.look(context, actions, self.out).await
    }

    async fn at_target(self, context: &Context) -> Result<TargetLook> {
        let request = TargetRequest {
            target: self.target,
            options: self.launch,
            credentials: self.login.credentials(context)?,
            actions: actions(&self.taps, self.wait_for.as_deref()),
            out: self.out,
        };
        at_target(context, request).await
    }
}
