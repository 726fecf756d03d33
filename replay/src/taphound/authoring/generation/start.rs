//! `generation start`: binds the inputs by hash, and brings the app to where the first step begins.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::Config;
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::secrets::Secrets;
use retap_store::{FailureCode, Purpose, Result};

use super::attached::app_target;
use super::replay::{self, Replay};
use super::reply::{FlowFailure, FlowFailureDetails, Outcome, Reply};
use super::session;
use super::state::{BaseFlow, Bindings, Change, FixedBindings, Setup, State, Target, Variables};
use crate::taphound::authoring::context::{ContextRequest, LoadedContext};
use crate::taphound::authoring::flows::{
    ExternalFlow, ExternalFlowBinding, Resolution, inline_external_flows,
};
use crate::taphound::authoring::project::Identity;
use crate::taphound::authoring::{Digest, Fault, FlowName};
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{self, Journey, JourneyFailure, JourneyStep};

/// The arguments of `generation start`.
#[derive(Clone, Debug, Default)]
pub struct StartRequest {
    pub context: ContextRequest,
    pub base_flow: Option<FlowName>,
    pub external_flows: Vec<FlowName>,
    pub allows_evidence_drift: bool,
    pub secrets: Vec<(String, String)>,
    pub launch: LaunchOptions,
}

/// Everything that a new generation is bound to, except its device.
struct Inputs {
    config: Config,
    project_context: LoadedContext,
    project_hash: Digest,
    external_flows: Vec<ExternalFlowBinding>,
    base_flow: Option<BaseFlow>,
    /// The steps of the base Flow, with which the Journey begins.
    prefix: Vec<JourneyStep>,
}

/// Starts a generation, after a cold launch of the app or a replay of the base Flow.
pub async fn start(context: &Context, request: StartRequest) -> Result<Reply> {
    let workspace = Workspace::open(context.project())?;
    let mut inputs = Inputs::read(&workspace, &request)?;
    workspace.ignore_build()?;

    let mut launch = LaunchOptions {
        android_config: Some(inputs.config.clone()),
        ..request.launch
    };
    if let Some(name) = request.base_flow {
        let Resolution { journey, manifest } = Resolution::of_flow(&workspace, &name)?;
        let replay = Replay::prepare(&workspace, &inputs.config, &journey, &request.secrets)?;
        let replayed = replay.run(context, launch.clone()).await?;
        let verdict = replayed.verdict;
        if let Some(failure) = replayed.failure {
            return Ok(base_flow_failed(&journey, verdict.report_path, failure));
        }
        // The generation continues from the screen that the replay left, so it needs the same device.
        launch.device = Some(verdict.report.environment.device_serial);
        inputs.prefix = inline_external_flows(&workspace, &journey.steps)?;
        inputs.base_flow = Some(BaseFlow {
            name,
            resolution_sha256: manifest.resolution_sha256,
            journey_sha256: manifest.inputs.journey.sha256,
            verification_report_sha256: Digest::of_bytes(replayed.report),
            verification_run_id: verdict.report.run_id,
            step_count: inputs.prefix.len(),
        });
    }

    let plan = Plan {
        secrets: Secrets::given(&request.secrets),
        ..Plan::new(Purpose::Generation, app_target(&inputs.config)?)
    };
    let mut runner = Runner::start(&Launcher::new(context, launch), plan).await?;
    let state = match begin(&mut runner, inputs).await {
        Ok(state) => state,
        // `finish` seals the run and returns the error with the run's id.
        Err(error) => return runner.finish(Err(error)).await.map(|(reply, _)| reply),
    };
    runner.suspend().await?;
    let outcome = Outcome::Started {
        setup: Box::new(state.setup.clone()),
        evidence_drift_allowed: request.allows_evidence_drift,
    };
    Ok(Reply::about(&state, outcome))
}

impl Inputs {
    /// Reads and checks the inputs that need no device. The base Flow is added after its replay.
    fn read(workspace: &Workspace, request: &StartRequest) -> Result<Self> {
        let config = workspace.config(request.context.config.as_deref())?;
        let project_context = LoadedContext::read(workspace, &request.context)?;
        project_context.require_fresh(&config, request.allows_evidence_drift)?;
        let project_hash = Digest::of_value(&Identity::configured(workspace, &config)?);
        let mut external_flows = Vec::new();
        for name in BTreeSet::from_iter(&request.external_flows) {
            let (_, binding) = ExternalFlow::read(workspace, name)?;
            external_flows.push(binding);
        }
        Ok(Self {
            config,
            project_context,
            project_hash,
            external_flows,
            base_flow: None,
            prefix: Vec::new(),
        })
    }
}

/// Launches the app unless a base Flow already has, and logs the generation's first change.
async fn begin(runner: &mut Runner, inputs: Inputs) -> Result<State> {
    if inputs.base_flow.is_none() {
        journey::launch_app(runner).await?;
    }
    let recorder = runner.recorder();
    let device = session::last_device(recorder)?;
    let project_context = &inputs.project_context;
    let fixed = FixedBindings {
        project_hash: inputs.project_hash,
        config_hash: Digest::of_value(&inputs.config),
        context_hash: project_context.hash(),
        ui_backend: Some(device.ui_backend),
    };
    let setup = Setup {
        bindings: Bindings {
            fixed,
            snapshot_hash: None,
        },
        target: Target {
            package_name: inputs.config.run.package_name,
            device_serial: device.serial,
            reset_strategy: "processOnly".into(),
            interaction_policy: project_context.index.content.interaction_policy.clone(),
        },
        context_selection: project_context.selection(),
        variables: Variables {
            run_id: recorder.id().to_owned(),
            timestamp: Timestamp::now(),
            random_hex: Digest::of_bytes(recorder.id())[..16].to_owned(),
        },
        base_flow: inputs.base_flow,
        external_flows: inputs.external_flows,
    };
    let change = Change::Bound {
        setup: Box::new(setup.clone()),
        prefix: inputs.prefix.clone(),
    };
    session::append(recorder, &change)?;
    recorder.make_resumable()?;
    Ok(State::initial(recorder.id(), setup, inputs.prefix))
}

fn base_flow_failed(flow: &Journey, report_path: PathBuf, failure: JourneyFailure) -> Reply {
    const HINT: &str =
        "mend the Flow or the app's state and start again; a base Flow is never skipped";
    let explanation = replay::explain(&failure);
    let fault = Fault {
        code: FailureCode::FlowReplayFailed,
        message: format!("the base Flow {} failed: {explanation}", flow.name),
    };
    let failed_step = failure.step_index.and_then(|index| flow.steps.get(index));
    let details = FlowFailureDetails {
        flow_name: flow.name.clone(),
        report_path,
        failed_step: failed_step.cloned(),
        primary_failure: failure,
        recovery: vec![HINT],
    };
    let failure = Box::new(FlowFailure {
        fault,
        hint: HINT,
        details,
    });
    Reply::new(Outcome::BaseFlowFailed { failure })
}
