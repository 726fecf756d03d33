//! The `retap_ci` tool.

use std::path::PathBuf;

use retap_replay::gate::{self, BaselineRequest, FailOn, GateRequest, InstallRequest};
use retap_replay::request::GatedApp;
use retap_store::{Error, FailureCode, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Budget, Login, Surface};
use crate::mcp::tool::{Call, Tool};
use crate::terminal::output::{Present, Terminal};

/// The release gate: run the project's scripts, explore, and answer pass, fail or inconclusive.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ci {
    /// run (the default) is the gate. baseline accepts the present findings as known. install writes the GitHub
    /// workflow, and inspect only shows it.
    action: Option<Verb>,
    /// A URL or another target. Default: the project's.
    target: Option<String>,
    /// The baseline's name.
    target_key: Option<String>,
    /// The baseline to read, or for baseline, to write.
    baseline_path: Option<PathBuf>,
    /// A policy of `retap ci --fail-on`.
    fail_on: Option<String>,
    /// For baseline: a run or result file to take findings from.
    report_path: Option<String>,
    workflow_path: Option<PathBuf>,
    /// OWNER/REPO@REF of retap's Action.
    action_ref: Option<String>,
    default_branch: Option<String>,
    #[serde(default)]
    replace: bool,
    #[serde(flatten)]
    budget: Budget,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Run,
    Baseline,
    Install,
    Inspect,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum CiResult {
    Report(Box<gate::Report>),
    Baseline(Box<gate::WrittenBaseline>),
    Workflow(gate::Installed),
}

impl Tool for Ci {
    const NAME: &str = "ci";
    const ALIASES: &[(&str, &str)] = &[("url", "target")];
    const IGNORED: &[&str] = &["modelPath", "manifestPath", "allowUnresolved"];
    type Output = CiResult;

    async fn call(self, call: &Call) -> Result<Answer<CiResult>> {
        let context = &call.context;
        let launch = self.surface.launch_options(call)?;
        // Tapp's tool cannot run the gate, so a call meant for it must not start driving the app.
        let default_action = if call.has_tapp_name {
            Verb::Inspect
        } else {
            Verb::Run
        };
        let action = self.action.unwrap_or(default_action);
        if matches!(action, Verb::Install | Verb::Inspect) {
            let request = InstallRequest {
                out: self.workflow_path.map(|path| call.path(path)),
                action_ref: self.action_ref,
                default_branch: self.default_branch,
                url: self.target.filter(|target| target.contains("://")),
                platform: launch.selection.platform,
                shards: 1,
                dry_run: action == Verb::Inspect,
                replace: self.replace,
            };
            let workflow = gate::install(context, request)?;
            return Ok(Answer::plain(CiResult::Workflow(workflow)));
        }
        let app = GatedApp {
            target: call.target(self.target),
            target_key: self.target_key,
            budget: self.budget.budget(),
            login: self.login.login(),
            launch,
            ..GatedApp::default()
        };
        let subject = app.subject(context)?;
        let baseline = self.baseline_path.map(|path| call.path(path));
        if action == Verb::Baseline {
            let request = BaselineRequest {
                subject,
                suites: Default::default(),
                from: call.target(self.report_path),
                out: baseline,
                replace: self.replace,
            };
            let written = gate::write_baseline(context, request).await?;
            return Ok(Answer::quoting_app(CiResult::Baseline(Box::new(written))));
        }
        let request = GateRequest {
            subject,
            baseline,
            fail_on: self.fail_on.as_deref().map(parse_fail_on).transpose()?,
            suites: Default::default(),
            changes: Default::default(),
            schedule: Default::default(),
            shard: Default::default(),
            outputs: Default::default(),
        };
        let report = gate::run(context, request).await?;
        Ok(Answer::quoting_app(CiResult::Report(Box::new(report))))
    }
}

fn parse_fail_on(policy: &str) -> Result<FailOn> {
    policy.parse().map_err(|cause| {
        let message = format!("`failOn` is not valid: {cause}");
        Error::input(FailureCode::ConfigInvalid, message)
    })
}

impl Present for CiResult {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Report(report) => report.present(out),
            Self::Baseline(baseline) => baseline.present(out),
            Self::Workflow(workflow) => workflow.present(out),
        }
    }
}
