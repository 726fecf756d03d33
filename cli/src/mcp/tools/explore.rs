//! The `retap_explore` tool.

use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_replay::request::{self, BaselineSource, Explored};
use retap_store::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Budget, Login, PICTURE_WIDTH, Surface};
use crate::mcp::tool::{Call, Tool};

/// Drive an app unaided and report what is wrong with it; it submits forms but skips destructive controls. With goal,
/// go to one screen and show it. With readOnly, only open pages. Finding nothing is no proof that the app works.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explore {
    /// A URL, project folder, APK, .app or app id. Default: the project's.
    target: Option<String>,
    /// A screen to find, as in "Billing settings".
    goal: Option<String>,
    /// For goal.
    map_path: Option<PathBuf>,
    seed: Option<u64>,
    /// An earlier result's file, or its findings, to compare with.
    baseline: Option<Baseline>,
    /// Also delete, pay, message people and sign out.
    #[serde(default)]
    allow_destructive: bool,
    /// Also submit forms and save on hosts other than this machine.
    #[serde(default)]
    allow_writes: bool,
    /// Never click, type or submit. Not with goal.
    #[serde(default)]
    read_only: bool,
    /// For readOnly.
    pages: Option<usize>,
    /// For readOnly.
    delay_ms: Option<u64>,
    /// For readOnly, per page.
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

impl Tool for Explore {
    const NAME: &str = "explore";
    const LISTS_SURFACE: bool = true;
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
        let baseline = self.baseline.map(|baseline| match baseline {
            Baseline::File(path) => BaselineSource::File(call.path(path)),
            Baseline::Findings(findings) => {
                BaselineSource::Json(serde_json::json!(findings).to_string())
            }
        });
        let request = request::Explore {
            targets: Vec::from_iter(call.target(self.target)),
            budget: self.budget.budget(),
            seed: self.seed,
            baseline,
            allow_destructive: self.allow_destructive,
            goal: self.goal,
            map: self.map_path.map(|map| call.path(map)),
            read_only: self.read_only,
            pages: self.pages,
            delay_ms: self.delay_ms,
            links: self.link_check_limit,
            login: self.login.login(),
            launch: LaunchOptions {
                allow_writes: self.allow_writes,
                ..self.surface.launch_options(call)?
            },
            ..request::Explore::default()
        };
        let explored = request.run(&call.context).await?;
        let pictures = match &explored {
            Explored::Freely(_) => Vec::new(),
            Explored::Towards(result) => Vec::from_iter(result.screenshot.clone()),
        };
        Ok(Answer::quoting_app(explored).with_pictures(pictures, PICTURE_WIDTH))
    }
}
