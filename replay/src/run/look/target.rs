//! Opens a target, optionally acts on it, and describes the resulting screen.

use std::path::PathBuf;

use retap_engine::checks;
use retap_engine::platform::LaunchOptions;
use retap_engine::runner::sequence::perform_sequence;
use retap_engine::runner::{Plan, Runner};
use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::secrets::PASSWORD;
use retap_store::{
    Action, Catalogue, Failure, Finding, Provenance, Purpose, Result, Run, Step, Tree, files,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::inspect::look::elements::{self, ElementView};
use crate::run::session::steps;

pub struct TargetRequest {
    /// `None` means the project's target.
    pub target: Option<String>,
    pub options: LaunchOptions,
    pub credentials: Option<Credentials>,
    /// The actions to perform after signing in.
    pub actions: Vec<Action>,
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetLook {
    pub run_id: String,
    pub provenance: Provenance,
    /// A PNG; absent if the app would not give one.
    pub screenshot: Option<PathBuf>,
    /// The screen's name.
    pub screen: String,
    /// The URL, or the app's activity or bundle id.
    pub location: String,
    /// False if the screen was still changing when the wait for idle ran out.
    pub stable: bool,
    pub still_changing: Vec<String>,
    pub elements: Vec<ElementView>,
    pub findings: Vec<Finding>,
    /// Why signing in, a tap or the wait failed. The rest describes the screen on which it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// Launches the target, signs in and acts as requested, and describes the last screen.
pub async fn at_target(context: &Context, request: TargetRequest) -> Result<TargetLook> {
    let options = LaunchOptions {
        as_is: true,
        ..request.options
    };
    let launcher = Launcher::new(context, options);
    let target = launcher.target(request.target.as_deref()).await?;
    let mut plan = Plan::new(Purpose::Look, target);

    let mut actions = vec![Action::Launch { reset: false }];
    if let Some(Credentials { email, password }) = request.credentials {
        let password = plan.secrets.add(PASSWORD, &password);
        actions.push(Action::Login { email, password });
    }
    actions.extend(request.actions);
    let steps: Vec<Step> = actions.into_iter().map(Step::from).collect();

    let mut runner = Runner::start(&launcher, plan).await?;
    let outcome = perform_sequence(&mut runner, &steps).await;
    let (_, run) = runner.finish(outcome).await?;
    describe(&context.catalogue, &run, request.out)
}

/// Returns the taps, followed by the wait. A tap names an id, a label, text or a point (`120,48`).
pub fn actions(taps: &[String], wait_for: Option<&str>) -> Vec<Action> {
    let mut actions = Vec::new();
    for target in taps {
        actions.push(steps::tap(target.as_str().into()));
    }
    if let Some(text) = wait_for {
        actions.push(Action::WaitFor {
            target: text.into(),
        });
    }
    actions
}

/// Describes the run's last screen and the result of its last step.
pub(super) fn describe(
    catalogue: &Catalogue,
    run: &Run,
    out: Option<PathBuf>,
) -> Result<TargetLook> {
    let screen = run.screens().last().map(|(_, screen)| screen);
    let mut screenshot = None;
    if let Some(screen) = screen
        && let Some(hash) = screen.screenshot
    {
        // A session can be looked at many times, so each screen gets a file of its own.
        let name = match run.provenance().purpose {
            Purpose::Session => format!("{:03}-look.png", screen.index),
            _ => "screenshot.png".into(),
        };
        let path = match out {
            Some(path) => path,
            None => catalogue.output_folder(run.id())?.join(name),
        };
        files::write_derived(&path, &run.blob(hash)?)?;
        screenshot = Some(path);
    }
    let tree = match screen {
        Some(screen) => run.tree(screen.tree)?,
        None => Tree::default(),
    };
    let findings = match run.recorded_findings() {
        Some((_, findings)) => findings.to_vec(),
        None => checks::findings(run)?,
    };
    let last = run.timeline().steps.last().and_then(|span| span.result);
    let still_changing = last.map_or(Vec::new(), |result| result.still_changing.clone());
    Ok(TargetLook {
        run_id: run.id().to_owned(),
        provenance: run.provenance().clone(),
        screenshot,
        screen: screen.map(|screen| screen.name.clone()).unwrap_or_default(),
        stable: screen.is_some_and(|screen| screen.stable) && still_changing.is_empty(),
        still_changing,
        elements: elements::of(&tree),
        location: tree.location,
        findings,
        failure: last.and_then(|result| result.failure.clone()),
    })
}
