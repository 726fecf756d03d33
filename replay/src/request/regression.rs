//! The request of `verify RUN...`, which is either a replay of one run or a regression suite.

use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, is_default};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Verified, Verify, refuse_options};
use crate::run::verify::regression::{has_accepted_baseline, is_folder};
use crate::run::verify::{self, Regression, RegressionRequest};

#[derive(Clone, Default)]
pub struct VerifyRuns {
    /// Runs, and folders of bundles. There is at least one.
    pub runs: Vec<String>,
    pub accept: bool,
    pub jobs: Option<usize>,
    /// The folder for the review page.
    pub out: Option<PathBuf>,
    /// How to verify them. Its own `run` is not used.
    pub options: Verify,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum VerifiedRuns {
    One(Verified),
    Suite(Box<Regression>),
}

impl VerifyRuns {
    pub async fn run(self, context: &Context) -> Result<VerifiedRuns> {
        if let [run] = self.runs.as_slice()
            && !self.needs_suite(context, run)
        {
            let request = Verify {
                run: run.clone(),
                ..self.options
            };
            return request.run(context).await.map(VerifiedRuns::One);
        }
        self.validate_suite()?;
        let request = RegressionRequest {
            runs: self.runs,
            frontend: self.options.frontend,
            accept: self.accept,
            jobs: self.jobs,
            out: self.out,
            watch: self.options.launch.watch,
        };
        let regression = verify::regression(context, request).await?;
        Ok(VerifiedRuns::Suite(Box::new(regression)))
    }

    /// Whether one argument is verified as a suite is. A plain replay knows no accepted baseline and writes no page.
    fn needs_suite(&self, context: &Context, run: &str) -> bool {
        if is_folder(run) || self.accept || self.out.is_some() {
            return true;
        }
        match &self.options.frontend {
            Some(frontend) if self.options.until.is_none() => {
                Path::new(frontend).is_dir() || has_accepted_baseline(context, run)
            }
            _ => false,
        }
    }

    fn validate_suite(&self) -> Result<()> {
        let invalid = |message: &str, hint: &str| {
            Err(Error::input(FailureCode::ConfigInvalid, message).hint(hint))
        };
        if self.accept && self.options.frontend.is_none() {
            let message = "only the screens of a new front end can be accepted";
            return invalid(message, "add --offline --frontend URL|DIR");
        }
        if !self.options.offline {
            let message = "several runs, a folder of runs or a review page need an offline replay";
            return invalid(message, "add --offline, or name one run");
        }
        let options = &self.options;
        let launch = &options.launch;
        let has_own_browser =
            launch.viewport.is_some() || launch.cdp.is_some() || !is_default(&launch.browser);
        refuse_options(
            "in a regression suite, which replays whole runs from their logs",
            &[
                (options.audit, "an audit"),
                (options.url.is_some(), "another URL for the app"),
                (!options.secrets.is_empty(), "a secret"),
                (has_own_browser, "a browser setting"),
                (options.until.is_some(), "a step to stop after"),
            ],
        )
    }
}
