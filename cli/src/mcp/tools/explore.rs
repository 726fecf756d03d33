use std::path::PathBuf;
use std::time::Duration;

use retap_engine::explore::goal::{self, Goal, GoalResult};
use retap_engine::explore::{self, Allowance, Exploration, ReadOnly, Request};
use retap_store::{IoContext, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Budget, Login, PICTURE_WIDTH, Surface};
use crate::mcp::tool::{Call, Tool};
use crate::output::{Present, Terminal};

/// Drive an app unaided and report what is wrong with it; it submits forms but skips destructive controls. With goal,
/// go to one screen and show it. With readOnly, only open pages. Finding nothing is no proof that the app works.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explore {
    /// A URL, a project directory, an APK, an .app or an app id. Default: the project's.
    target: Option<String>,
    /// A screen to find, as in "Billing settings".
    goal: Option<String>,
    /// For goal: a map in place of the project's.
    map_path: Option<PathBuf>,
    seed: Option<u64>,
    /// An earlier result's file, or its findings, against which findings are new, persisting or resolved.
    baseline: Option<Baseline>,
    /// Also delete, pay, message people and sign out.
    #[serde(default)]
    allow_destructive: bool,
    /// Never click, type or submit.
    #[serde(default)]
    read_only: bool,
    /// For readOnly: how many pages to open.
    pages: Option<usize>,
    delay_ms: Option<u64>,
    link_check_limit: Option<usize>,
    #[serde(flatten)]
    budget: Budget,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a path or a list of findings")]
enum Baseline {
    File(PathBuf),
    Findings(Vec<rmcp::model::JsonObject>),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Explored {
    Freely(Box<Exploration>),
    Towards(Box<GoalResult>),
}

impl Tool for Explore {
    const NAME: &str = "explore";
    const ALIASES: &[(&str, &str)] = &[("url", "target"), ("baselineFindings", "baseline")];
    const IGNORED: &[&str] = &[
        "clearData",
        "inputOverrides",
        "loginSteps",
        "interactive",
        "interactiveResponsePath",
        "visualReadyPath",
        "capture",
    ];
    type Output = Explored;

    async fn call(self, call: &Call) -> Result<Answer<Explored>> {
        let (context, given) = (&call.context, call.target(self.target));
        let mut read_only = self
            .read_only
            .then(|| ReadOnly::of(&Vec::from_iter(given.as_deref()), None))
            .transpose()?;
        if let Some(pass) = &mut read_only {
            pass.pages = self.pages.unwrap_or(pass.pages).max(1);
            pass.links = self.link_check_limit.unwrap_or(pass.links);
            pass.delay = self.delay_ms.map(Duration::from_millis);
        }
        let allowance = Allowance {
            seed: self.seed.unwrap_or(explore::DEFAULT_SEED),
            allow_destructive: self.allow_destructive,
            credentials: self.login.credentials(context)?.filter(|_| !self.read_only),
            ..self.budget.allowance(explore::DEFAULT_ACTIONS)
        };
        let scratch = context.catalogue.scratch()?;
        let baseline = match self.baseline {
            None => None,
            Some(Baseline::File(path)) => Some(call.path(path)),
            Some(Baseline::Findings(findings)) => {
                let (path, json) = (
                    scratch.path().join("baseline.json"),
                    serde_json::json!({ "findings": findings }),
                );
                std::fs::write(&path, json.to_string()).while_trying("write", &path)?;
                Some(path)
            }
        };
        let request = Request {
            target: given,
            launch: self.surface.launch_options(call)?,
            allowance,
            baseline,
            read_only,
        };
        let Some(text) = self.goal else {
            return Ok(Answer::quoting_app(Explored::Freely(Box::new(
                explore::explore(context, &request).await?,
            ))));
        };
        let goal = Goal {
            text,
            map: self.map_path.map(|map| call.path(map)),
            out: None,
        };
        let sought = goal::seek(context, &request, &goal).await?;
        let pictures = Vec::from_iter(sought.screenshot.clone());
        Ok(Answer::quoting_app(Explored::Towards(Box::new(sought)))
            .showing(PICTURE_WIDTH, |_| pictures))
    }
}

impl Present for Explored {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Freely(exploration) => exploration.present(out),
            Self::Towards(sought) => sought.present(out),
        }
    }
}
