//! The request of `explore`, which runs freely, towards a goal, or read-only.

use std::path::PathBuf;
use std::time::Duration;

use retap_engine::explore::baseline::Baseline;
use retap_engine::explore::goal::{self, Goal, GoalResult};
use retap_engine::explore::{self, Exploration, Limits, ReadOnly};
use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Budget, Login, refuse_options};
use crate::support::outputs::{self, Format};

#[derive(Clone, Default)]
pub struct Explore {
    /// The targets. An empty list means the project's app, and only a read-only pass takes several.
    pub targets: Vec<String>,
    pub budget: Budget,
    pub seed: Option<u64>,
    pub jobs: Option<usize>,
    pub prefers_untried: bool,
    pub baseline: Option<BaselineSource>,
    pub allow_destructive: bool,
    pub json_out: Option<PathBuf>,
    pub goal: Option<String>,
    pub map: Option<PathBuf>,
    /// Where the goal's screenshot goes.
    pub screenshot: Option<PathBuf>,
    pub read_only: bool,
    pub url_list: Option<PathBuf>,
    pub pages: Option<usize>,
    pub delay_ms: Option<u64>,
    pub links: Option<usize>,
    pub login: Login,
    pub launch: LaunchOptions,
}

#[derive(Clone)]
pub enum BaselineSource {
    File(PathBuf),
    /// The text of such a file.
    Json(String),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Explored {
    Freely(Box<Exploration>),
    Towards(Box<GoalResult>),
}

impl Explore {
    pub async fn run(self, context: &Context) -> Result<Explored> {
        self.validate()?;
        outputs::check(context, self.json_out.as_deref(), Format::Json)?;
        outputs::check(context, self.screenshot.as_deref(), Format::Png)?;
        let request = self.exploration(context)?;
        let explored = match self.goal {
            Some(text) => {
                let goal = Goal {
                    text,
                    map: self.map,
                    out: self.screenshot,
                };
                Explored::Towards(Box::new(goal::seek(context, &request, &goal).await?))
            }
            None => Explored::Freely(Box::new(explore::explore(context, &request).await?)),
        };
        if let Some(path) = &self.json_out {
            outputs::write_json(path, &explored)?;
        }
        Ok(explored)
    }

    fn validate(&self) -> Result<()> {
        if self.read_only {
            refuse_options(
                "in a read-only pass, which never taps, types or submits",
                &[
                    (self.goal.is_some(), "a goal"),
                    (self.allow_destructive, "allowing destructive controls"),
                    (self.launch.allow_writes, "allowing writes"),
                ],
            )?;
        } else {
            refuse_options(
                "outside a read-only pass",
                &[
                    (self.targets.len() > 1, "more than one target"),
                    (self.url_list.is_some(), "a list of URLs"),
                    (self.pages.is_some(), "a number of pages"),
                    (self.delay_ms.is_some(), "a delay between pages"),
                    (self.links.is_some(), "a number of links"),
                ],
            )?;
        }
        if self.goal.is_some() || self.read_only {
            refuse_options(
                "with a goal or in a read-only pass",
                &[
                    (self.jobs.is_some_and(|jobs| jobs > 1), "more than one job"),
                    (self.prefers_untried, "preferring untried controls"),
                ],
            )?;
        }
        if let Some(jobs) = self.jobs
            && !(1..=explore::MAX_JOBS).contains(&jobs)
        {
            let message = format!("the number of jobs is {jobs}");
            let hint = format!("give from 1 to {}, or leave it out", explore::MAX_JOBS);
            return Err(Error::input(FailureCode::ConfigInvalid, message).hint(hint));
        }
        if self.goal.is_some() {
            refuse_options("with a goal", &[(self.baseline.is_some(), "a baseline")])?;
        } else {
            refuse_options(
                "without a goal",
                &[
                    (self.map.is_some(), "a map"),
                    (self.screenshot.is_some(), "a path for the screenshot"),
                ],
            )?;
        }
        if self.pages == Some(0) {
            return Err(
                Error::input(FailureCode::ConfigInvalid, "the number of pages is 0")
                    .hint("give at least 1, or leave it out"),
            );
        }
        Ok(())
    }

    fn exploration(&self, context: &Context) -> Result<explore::Request> {
        let baseline = match &self.baseline {
            None => None,
            Some(BaselineSource::File(path)) => Some(Baseline::read(path)?),
            Some(BaselineSource::Json(text)) => {
                Some(Baseline::from_json(text, "the list of findings")?)
            }
        };
        let mut request = explore::Request {
            target: self.targets.first().cloned(),
            launch: self.launch.clone(),
            allowance: Limits {
                seed: self.seed.unwrap_or(explore::DEFAULT_SEED),
                allow_destructive: self.allow_destructive,
                ..self.budget.allowance(explore::DEFAULT_ACTIONS)?
            },
            baseline,
            read_only: None,
            history: explore::History::default(),
            jobs: self.jobs.unwrap_or(1),
            prefers_untried: self.prefers_untried,
        };
        if self.read_only {
            let pass = self.read_only_pass()?;
            request.target = pass.urls.first().map(ToString::to_string);
            request.read_only = Some(pass);
        } else {
            request.allowance.credentials = self.login.credentials(context)?;
        }
        Ok(request)
    }

    fn read_only_pass(&self) -> Result<ReadOnly> {
        let urls: Vec<&str> = self.targets.iter().map(String::as_str).collect();
        let mut pass = ReadOnly::of(&urls, self.url_list.as_deref())?;
        pass.pages = self.pages.unwrap_or(pass.pages);
        pass.links = self.links.unwrap_or(pass.links);
        pass.delay = self.delay_ms.map(Duration::from_millis);
        Ok(pass)
    }
}
