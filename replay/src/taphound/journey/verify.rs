//! `verify --journey`: replays a Journey and publishes its report.

use std::fs;
use std::path::{Path, PathBuf};

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::Config;
use retap_engine::runner::sequence::{Next, Supervisor, perform_sequence};
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::secrets::{self, Secrets};
use retap_store::{
    Action, Error, ErrorKind, EventKind, FailureCode, IoContext, JourneyOpened, JourneyRole,
    Provenance, Purpose, Result, Run, Step,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::report::{Outcome, Report};
use super::workspace::{self, Workspace};
use super::{Journey, JourneyFailure, compile_steps, is_attended, opening_steps, publish};
use crate::taphound::authoring::flows::inline_external_flows;

#[derive(Clone, Debug, Default)]
pub struct JourneyRequest {
    pub journey: PathBuf,
    pub config: Option<PathBuf>,
    pub package: Option<String>,
    pub activity: Option<String>,
    pub reports: Option<PathBuf>,
    /// By name, the values of the placeholders that stand for secrets in a recorded Journey.
    pub secrets: Vec<(String, String)>,
    pub launch: LaunchOptions,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JourneyVerdict {
    pub status: Outcome,
    pub exit_code: u8,
    pub report: Report,
    pub report_path: PathBuf,
    pub summary_path: PathBuf,
    /// The run that `look`, `log` and `report` take.
    pub run_id: String,
    pub provenance: Provenance,
}

pub async fn verify(context: &Context, request: JourneyRequest) -> Result<JourneyVerdict> {
    let workspace = Workspace::open(context.project())?;
    let config = workspace.config_for(
        request.config.as_deref(),
        request.package.as_deref(),
        request.activity.as_deref(),
    )?;
    let reports = workspace.artifacts(
        request
            .reports
            .unwrap_or(config.artifacts_dir.clone().into()),
    )?;
    let journey = Journey::read(&workspace.path(&request.journey))?;
    let patience = config.idle.timeout_ms;
    let compiled = compile_steps(
        &inline_external_flows(&workspace, &journey.steps)?,
        &config.run.package_name,
        patience,
    )?;
    let steps = [opening_steps(&journey.steps[0], patience).into(), compiled].concat();
    let secrets = secrets_for(&steps, &request.secrets)?;
    workspace.ignore_build()?;
    fs::create_dir_all(&reports).while_trying("create the folder", &reports)?;
    let run = replay(context, &config, request.launch, &journey, &steps, secrets).await?;
    JourneyVerdict::publish(&run, &context.project().dir, &reports)
}

impl JourneyVerdict {
    pub fn publish(run: &Run, project: &Path, reports: &Path) -> Result<Self> {
        let report = publish::publish(run, project, reports).map_err(|error| Error {
            run_id: Some(run.id().into()),
            ..error
        })?;
        Ok(Self {
            status: report.status,
            exit_code: report
                .primary_failure
                .as_ref()
                .map_or(0, JourneyFailure::exit_code),
            report_path: report.artifacts.directory.join(report.artifacts.report),
            summary_path: report.artifacts.directory.join(report.artifacts.summary),
            report,
            run_id: run.id().to_owned(),
            provenance: run.provenance().clone(),
        })
    }
}

/// Performs a Journey's compiled steps up to the first failure. Once the device is open, whatever happens
/// is in the run that comes back, and not an error.
pub async fn replay(
    context: &Context,
    config: &Config,
    launch: LaunchOptions,
    journey: &Journey,
    steps: &[Step],
    secrets: Secrets,
) -> Result<Run> {
    let mut runner = open(
        context,
        config,
        launch,
        &journey.name,
        Some(journey),
        secrets,
    )
    .await?;
    let outcome = perform(&mut runner, steps, journey).await;
    if !outcome
        .as_ref()
        .is_err_and(|error| error.kind == ErrorKind::Interrupted)
    {
        runner.photograph().await.ok();
    }
    match runner.finish(outcome).await {
        Ok(((), run)) => Ok(run),
        Err(error) => error
            .run_id
            .as_ref()
            .and_then(|id| context.catalogue.open(id).ok())
            .ok_or(error),
    }
}

/// Starts the run of a replay or else of a recording on the config's app, without launching it.
pub(super) async fn open(
    context: &Context,
    config: &Config,
    launch: LaunchOptions,
    name: &str,
    replayed: Option<&Journey>,
    secrets: Secrets,
) -> Result<Runner> {
    let app = config.app().map_err(workspace::invalid)?;
    let launch_activity = app.activity.as_deref().unwrap_or_default().to_owned();
    let promised = replayed
        .iter()
        .flat_map(|journey| &journey.steps)
        .map(|step| &step.activity);
    let opened = JourneyOpened {
        name: name.to_owned(),
        sha256: replayed.map(Journey::sha256),
        package_name: app.id.to_string(),
        launch_activity,
        activities: promised
            .map(|activity| [activity.before.to_string(), activity.after.to_string()])
            .collect(),
    };
    let purpose = if replayed.is_some() {
        Purpose::Script
    } else {
        Purpose::Session
    };
    let launcher = Launcher::new(
        context,
        LaunchOptions {
            android_config: Some(config.clone()),
            ..launch
        },
    );
    let plan = Plan {
        name: Some(name.to_owned()),
        secrets,
        ..Plan::new(purpose, Target::Android(app))
    };
    let runner = Runner::start(&launcher, plan).await?;
    runner
        .recorder()
        .append(None, EventKind::Journey(Box::new(opened)))?;
    Ok(runner)
}

async fn perform(runner: &mut Runner, steps: &[Step], journey: &Journey) -> Result<()> {
    perform_sequence(&mut JourneyRun { runner, journey }, steps).await?;
    Ok(())
}

struct JourneyRun<'a> {
    runner: &'a mut Runner,
    journey: &'a Journey,
}

impl Supervisor for JourneyRun<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    /// One step of a Journey compiles to several, and progress counts those that the author wrote.
    async fn before(&mut self, _position: usize, step: &mut Step) -> Result<Next> {
        if let Some(place) = &step.journey
            && place.role == JourneyRole::Action
        {
            let written = &self.journey.steps[place.step];
            written.require_attendant(place.step, is_attended())?;
            let appeal = if written.needs_person() {
                ": finish in the other app, and come back"
            } else {
                ""
            };
            self.runner.context().progress_at(
                place.step + 1,
                self.journey.steps.len(),
                format!("{}{appeal}", place.action),
            );
        }
        Ok(Next::Perform)
    }
}

pub(crate) fn secrets_for(steps: &[Step], given: &[(String, String)]) -> Result<Secrets> {
    let secrets = Secrets::given(given);
    require_secrets(steps, &secrets).map(|()| secrets)
}

/// Refuses to type a placeholder in place of its secret.
pub(crate) fn require_secrets(steps: &[Step], secrets: &Secrets) -> Result<()> {
    let typed = steps.iter().filter_map(|step| {
        if let Action::Type { text, .. } = &step.action {
            Some(text)
        } else {
            None
        }
    });
    let missing = typed
        .map(|text| secrets.reveal(text))
        .find_map(|text| secrets::names_in(&text).next().map(str::to_owned));
    missing.map_or(Ok(()), |name| {
        let flag = if name == secrets::PASSWORD {
            "--password".into()
        } else {
            format!("--secret {name}=VALUE")
        };
        Err(Error::input(
            FailureCode::SecretRequired,
            format!("the Journey types the secret {name}"),
        )
        .hint(format!("pass {flag}")))
    })
}
