//! `verify --journey`: replays a Journey and publishes its report.

use std::fs;
use std::path::{Path, PathBuf};

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::Config;
use retap_engine::runner::sequence::{BeforeStep, Supervisor, perform_sequence};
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
use tracing::debug;

use super::report::{Outcome, Report};
use super::workspace::{self, Workspace};
use super::{Journey, JourneyFailure, compile_from_launch, is_attended, publish};

/// The arguments of `verify --journey`.
#[derive(Clone, Debug, Default)]
pub struct JourneyRequest {
    pub journey: PathBuf,
    pub config: Option<PathBuf>,
    pub package: Option<String>,
    pub activity: Option<String>,
    pub reports: Option<PathBuf>,
    /// The names and values of the secrets that a recorded Journey holds placeholders for.
    pub secrets: Vec<(String, String)>,
    pub launch: LaunchOptions,
}

/// The result of `verify --journey`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JourneyVerdict {
    pub status: Outcome,
    pub exit_code: u8,
    pub report: Report,
    pub report_path: PathBuf,
    pub summary_path: PathBuf,
    /// The id of the run, which `look`, `log` and `report` take.
    pub run_id: String,
    pub provenance: Provenance,
}

/// Replays a Journey from a cold launch, and publishes its report.
pub async fn verify(context: &Context, request: JourneyRequest) -> Result<JourneyVerdict> {
    let workspace = Workspace::open(context.project())?;
    let config = workspace.config_with_overrides(
        request.config.as_deref(),
        request.package.as_deref(),
        request.activity.as_deref(),
    )?;
    let reports = request
        .reports
        .unwrap_or(config.artifacts_dir.clone().into());
    let reports = workspace.artifacts(reports)?;
    let journey = Journey::read(&workspace.path(&request.journey))?;
    let steps = compile_from_launch(&workspace, &config, &journey)?;
    let secrets = secrets_for(&steps, &request.secrets)?;

    workspace.ignore_build()?;
    fs::create_dir_all(&reports).while_trying("create the folder", &reports)?;
    let run = replay(context, &config, request.launch, &journey, &steps, secrets).await?;
    JourneyVerdict::publish(&run, &context.project().dir, &reports)
}

impl JourneyVerdict {
    /// Publishes the report of a finished replay in `reports`.
    pub fn publish(run: &Run, project: &Path, reports: &Path) -> Result<Self> {
        let report = publish::publish(run, project, reports).map_err(|error| Error {
            run_id: Some(run.id().into()),
            ..error
        })?;
        let failure = report.primary_failure.as_ref();
        Ok(Self {
            status: report.status,
            exit_code: failure.map_or(0, JourneyFailure::exit_code),
            report_path: report.artifacts.directory.join(report.artifacts.report),
            summary_path: report.artifacts.directory.join(report.artifacts.summary),
            report,
            run_id: run.id().to_owned(),
            provenance: run.provenance().clone(),
        })
    }
}

/// Performs a Journey's compiled steps up to the first failure.
///
/// Once the device is open, whatever goes wrong is recorded in the returned run and is not an error.
pub async fn replay(
    context: &Context,
    config: &Config,
    launch: LaunchOptions,
    journey: &Journey,
    steps: &[Step],
    secrets: Secrets,
) -> Result<Run> {
    let mut runner = start_runner(
        context,
        config,
        launch,
        &journey.name,
        Some(journey),
        secrets,
    )
    .await?;
    let outcome = perform(&mut runner, steps, journey).await;
    let was_interrupted = matches!(&outcome, Err(error) if error.kind == ErrorKind::Interrupted);
    // A missing screenshot does not stop the run, because the report lists it as a collection failure.
    if !was_interrupted && let Err(error) = runner.record_screenshot().await {
        debug!(code = %error.code, "the Journey's final screenshot failed");
    }
    let error = match runner.finish(outcome).await {
        Ok(((), run)) => return Ok(run),
        Err(error) => error,
    };
    if let Some(run_id) = &error.run_id
        && let Ok(run) = context.catalogue.open(run_id)
    {
        return Ok(run);
    }
    Err(error)
}

/// Starts a run on the config's app without launching the app. `replayed` is `None` for a recording.
pub(super) async fn start_runner(
    context: &Context,
    config: &Config,
    launch: LaunchOptions,
    name: &str,
    replayed: Option<&Journey>,
    secrets: Secrets,
) -> Result<Runner> {
    let app = config.app().map_err(workspace::invalid)?;
    let opened = JourneyOpened {
        name: name.to_owned(),
        sha256: replayed.map(Journey::sha256),
        package_name: app.id.to_string(),
        launch_activity: app.activity.as_deref().unwrap_or_default().to_owned(),
        activities: replayed.map(expected_activities).unwrap_or_default(),
    };
    let purpose = if replayed.is_some() {
        Purpose::Script
    } else {
        Purpose::Session
    };
    let launch = LaunchOptions {
        android_config: Some(config.clone()),
        ..launch
    };
    let launcher = Launcher::new(context, launch);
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

/// Launches the app afresh, and turns a failed launch into an error.
pub async fn launch_app(runner: &mut Runner) -> Result<()> {
    let Some(failure) = runner.launch().await?.failure else {
        return Ok(());
    };
    Err(
        Error::check_failed(FailureCode::AppLaunchFailed, failure.message)
            .hint("check `run` in the config"),
    )
}

/// Returns the activity before and the activity after each step.
fn expected_activities(journey: &Journey) -> Vec<[String; 2]> {
    let activities = journey.steps.iter().map(|step| &step.activity);
    activities
        .map(|activity| [activity.before.to_string(), activity.after.to_string()])
        .collect()
}

async fn perform(runner: &mut Runner, steps: &[Step], journey: &Journey) -> Result<()> {
    perform_sequence(&mut JourneySupervisor { runner, journey }, steps).await?;
    Ok(())
}

/// Reports a replay's progress, and stops at a manual bridge if nobody is at the terminal.
struct JourneySupervisor<'a> {
    runner: &'a mut Runner,
    journey: &'a Journey,
}

impl Supervisor for JourneySupervisor<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    async fn before(&mut self, _position: usize, step: &mut Step) -> Result<BeforeStep> {
        // One step of a Journey compiles to several, and progress counts those that the author wrote.
        if let Some(place) = &step.journey
            && place.role == JourneyRole::Action
        {
            let written = &self.journey.steps[place.step];
            written.require_attended(place.step, is_attended())?;
            let mut message = place.action.clone();
            if written.needs_person() {
                message.push_str(": finish in the other app, and come back");
            }
            let total = self.journey.steps.len();
            self.runner
                .context()
                .progress_at(place.step + 1, total, message);
        }
        Ok(BeforeStep::Perform)
    }
}

/// Returns the given secrets, after checking that they cover every secret that the steps type.
pub fn secrets_for(steps: &[Step], given: &[(String, String)]) -> Result<Secrets> {
    let secrets = Secrets::given(given);
    require_secrets(steps, &secrets)?;
    Ok(secrets)
}

/// Fails if a step would type a placeholder because the value of its secret is unknown.
pub fn require_secrets(steps: &[Step], secrets: &Secrets) -> Result<()> {
    for step in steps {
        let Action::Type { text, .. } = &step.action else {
            continue;
        };
        let revealed = secrets.reveal(text);
        if let Some(name) = secrets::names_in(&revealed).next() {
            return Err(secret_required(name));
        }
    }
    Ok(())
}

fn secret_required(name: &str) -> Error {
    let hint = if name == secrets::PASSWORD {
        "pass --password".to_owned()
    } else {
        format!("pass --secret {name}=VALUE")
    };
    let message = format!("the Journey types the secret {name}");
    Error::input(FailureCode::SecretRequired, message).hint(hint)
}
