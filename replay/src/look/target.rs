//! Opens a target, optionally acts on it, and shows where that leads.

use std::path::PathBuf;

use retap_engine::{Context, Credentials, LaunchOptions, Launcher, Plan, Runner, perform_sequence};
use retap_store::secrets::PASSWORD;
use retap_store::{
    Action, Error, Failure, Finding, Point, Provenance, Purpose, Result, Run, Step, StepResult,
    files,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::elements::{self, ElementView};

pub struct TargetRequest {
    /// Absent, the project's.
    pub target: Option<String>,
    pub options: LaunchOptions,
    pub credentials: Option<Credentials>,
    /// Each an id, a label, some text or a point such as `120,48`.
    pub taps: Vec<String>,
    /// Awaited after the taps.
    pub wait_for: Option<String>,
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

pub async fn at_target(context: &Context, request: TargetRequest) -> Result<TargetLook> {
    let launcher = Launcher::new(
        context,
        LaunchOptions {
            as_is: true,
            ..request.options
        },
    );
    let mut plan = Plan::new(
        Purpose::Look,
        launcher.target(request.target.as_deref()).await?,
    );
    let login = request
        .credentials
        .map(|Credentials { email, password }| Action::Login {
            email,
            password: plan.secrets.add(PASSWORD, &password),
        });
    let wait = request.wait_for.map(|text| Action::WaitFor {
        target: text.as_str().into(),
    });
    let steps: Vec<Step> = [Action::Launch { reset: false }]
        .into_iter()
        .chain(login)
        .chain(request.taps.iter().map(|target| tap(target)))
        .chain(wait)
        .map(Step::from)
        .collect();
    let mut runner = Runner::start(&launcher, plan).await?;
    let outcome = perform_sequence(&mut runner, &steps).await;
    let (last, run) = runner.finish(outcome).await?;
    let last = last.ok_or_else(|| Error::internal("the launch was not performed"))?;
    describe(context, &run, last, request.out)
}

fn tap(target: &str) -> Action {
    match Point::parse(target) {
        Some(point) => Action::TapAt { point },
        None => Action::Tap {
            target: target.into(),
        },
    }
}

fn describe(
    context: &Context,
    run: &Run,
    last: StepResult,
    out: Option<PathBuf>,
) -> Result<TargetLook> {
    let screen = run.screens().last().map(|(_, screen)| screen);
    let mut screenshot = None;
    if let Some(hash) = screen.and_then(|screen| screen.screenshot) {
        let path = match out {
            Some(path) => path,
            None => context
                .catalogue
                .output_folder(run.id())?
                .join("screenshot.png"),
        };
        files::write_derived(&path, &run.blob(hash)?)?;
        screenshot = Some(path);
    }
    let tree = screen
        .map(|screen| run.tree(screen.tree))
        .transpose()?
        .unwrap_or_default();
    let findings = run.concluded().map(|(_, findings)| findings.to_vec());
    Ok(TargetLook {
        run_id: run.id().to_owned(),
        provenance: run.provenance().clone(),
        screenshot,
        screen: screen.map(|screen| screen.name.clone()).unwrap_or_default(),
        stable: screen.is_some_and(|screen| screen.stable) && last.still_changing.is_empty(),
        still_changing: last.still_changing,
        elements: elements::of(&tree),
        location: tree.location,
        findings: findings.unwrap_or_default(),
        failure: last.failure,
    })
}
