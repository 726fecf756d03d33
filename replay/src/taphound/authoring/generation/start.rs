//! `generation start`: binds the inputs by hash, and brings the app to where the first step begins.

use std::collections::BTreeSet;

use retap_engine::platform::LaunchOptions;
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::secrets::Secrets;
use retap_store::{DeviceOpened, Error, EventKind, FailureCode, Purpose, Recorder, Result};

use super::reply::{FlowFailure, FlowFailureDetails, Outcome, Reply};
use super::session;
use super::state::{BaseFlow, Bindings, Change, FixedBindings, State, Target, Terms, Variables};
use super::strict::{self, Replay, Replayed};
use crate::taphound::authoring::context::{ContextRequest, Loaded};
use crate::taphound::authoring::flows::{ExternalFlow, Resolution, inline_external_flows};
use crate::taphound::authoring::project::Identity;
use crate::taphound::authoring::{Digest, Fault, FlowName};
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{Journey, JourneyFailure};

#[derive(Clone, Debug, Default)]
pub struct StartRequest {
    pub context: ContextRequest,
    pub base_flow: Option<FlowName>,
    pub external_flows: Vec<FlowName>,
    pub allows_evidence_drift: bool,
    pub secrets: Vec<(String, String)>,
    pub launch: LaunchOptions,
}

pub async fn start(context: &Context, request: StartRequest) -> Result<Reply> {
    let workspace = Workspace::open(context.project())?;
    let config = workspace.config(request.context.config.as_deref())?;
    let loaded = Loaded::read(&workspace, &request.context)?;
    loaded.require_fresh(&config, request.allows_evidence_drift)?;
    let project_hash = Digest::of_value(&Identity::configured(&workspace, &config)?);
    let bind = |name| ExternalFlow::read(&workspace, name).map(|(_, binding)| binding);
    let external_flows = BTreeSet::from_iter(&request.external_flows)
        .into_iter()
        .map(bind)
        .collect::<Result<_>>()?;
    workspace.ignore_build()?;

    let mut launch = LaunchOptions {
        android_config: Some(config.clone()),
        ..request.launch
    };
    let (mut base_flow, mut prefix) = (None, Vec::new());
    if let Some(name) = request.base_flow {
        let Resolution { journey, manifest } = Resolution::of_flow(&workspace, &name)?;
        let replay = Replay::prepare(&workspace, &config, &journey, &request.secrets)?;
        let Replayed {
            verdict,
            report,
            failure,
        } = replay.run(context, launch.clone()).await?;
        if let Some(failure) = failure {
            return Ok(flow_failed(&journey, verdict.report_path, failure));
        }
        launch.device = Some(verdict.report.environment.device_serial);
        prefix = inline_external_flows(&workspace, &journey.steps)?;
        base_flow = Some(BaseFlow {
            name,
            resolution_sha256: manifest.resolution_sha256,
            journey_sha256: manifest.inputs.journey.sha256,
            verification_report_sha256: Digest::of_bytes(report),
            verification_run_id: verdict.report.run_id,
            step_count: prefix.len(),
        });
    }

    let app = config
        .app()
        .map_err(|cause| Error::input(FailureCode::ConfigInvalid, cause))?;
    let plan = Plan {
        secrets: Secrets::given(&request.secrets),
        ..Plan::new(
            Purpose::Generation,
            retap_engine::target::Target::Android(app),
        )
    };
    let mut runner = Runner::start(&Launcher::new(context, launch), plan).await?;
    let bound = async {
        if base_flow.is_none()
            && let Some(failure) = runner.launch().await?.failure
        {
            return Err(
                Error::check_failed(FailureCode::AppLaunchFailed, failure.message)
                    .hint("check `run` in the config"),
            );
        }
        let (recorder, device) = (runner.recorder(), device_of(runner.recorder())?);
        let fixed = FixedBindings {
            project_hash,
            config_hash: Digest::of_value(&config),
            context_hash: loaded.hash(),
            ui_backend: Some(device.ui_backend),
        };
        let target = Target {
            package_name: config.run.package_name.clone(),
            device_serial: device.serial,
            reset_strategy: "processOnly".into(),
            interaction_policy: loaded.index.content.interaction_policy.clone(),
        };
        let variables = Variables {
            run_id: recorder.id().to_owned(),
            timestamp: jiff::Timestamp::now(),
            random_hex: Digest::of_bytes(recorder.id())[..16].to_owned(),
        };
        let bindings = Bindings {
            fixed,
            snapshot_hash: None,
        };
        let terms = Terms {
            bindings,
            target,
            context_selection: loaded.selection(),
            variables,
            base_flow,
            external_flows,
        };
        session::append(
            recorder,
            &Change::Bound {
                terms: Box::new(terms.clone()),
                prefix: prefix.clone(),
            },
        )?;
        recorder.make_resumable()?;
        Ok(State::bound(recorder.id(), terms, prefix))
    };
    let state = match bound.await {
        Ok(state) => state,
        Err(error) => return runner.finish(Err(error)).await.map(|(reply, _)| reply),
    };
    runner.suspend().await?;
    Ok(Outcome::Started {
        terms: Box::new(state.terms.clone()),
        evidence_drift_allowed: request.allows_evidence_drift,
    }
    .of(&state))
}

/// The device that was last attached to the run.
pub(super) fn device_of(recorder: &Recorder) -> Result<DeviceOpened> {
    let device = |event: retap_store::Logged| {
        if let EventKind::Device(device) = event.event.kind {
            Some(*device)
        } else {
            None
        }
    };
    recorder
        .events_since(0)?
        .into_iter()
        .rev()
        .find_map(device)
        .ok_or_else(|| Error::internal("the run names no device"))
}

fn flow_failed(flow: &Journey, report_path: std::path::PathBuf, failure: JourneyFailure) -> Reply {
    const REMEDY: &str =
        "mend the Flow or the app's state and start again; a base Flow is never skipped";
    let message = format!(
        "the base Flow {} failed: {}",
        flow.name,
        strict::explain(&failure)
    );
    let details = FlowFailureDetails {
        flow_name: flow.name.clone(),
        report_path,
        failed_step: failure
            .step_index
            .and_then(|index| flow.steps.get(index).cloned()),
        primary_failure: failure,
        recovery: vec![REMEDY],
    };
    let fault = Fault {
        code: FailureCode::FlowReplayFailed,
        message,
    };
    Outcome::BaseFlowFailed {
        failure: Box::new(FlowFailure {
            fault,
            hint: REMEDY,
            details,
        }),
    }
    .alone()
}
