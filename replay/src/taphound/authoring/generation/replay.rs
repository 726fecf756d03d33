//! The strict replay that a base Flow and a finished Journey must pass.

use std::fs;

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::Config;
use retap_engine::support::Context;
use retap_store::secrets::Secrets;
use retap_store::{Action, FailureCode, IoContext, JourneyRole, Result, Run, Step};

use super::proposal::focused_field;
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{self, Journey, JourneyFailure, JourneyVerdict, Phase};

/// The result of a strict replay.
pub(super) struct Replayed {
    pub verdict: JourneyVerdict,
    /// The bytes of `report.json`.
    pub report: Vec<u8>,
    /// The report's primary failure, or else one that only a strict replay checks for.
    pub failure: Option<JourneyFailure>,
}

/// A replay that is ready to run. Preparing it does not touch the device.
pub(super) struct Replay<'a> {
    workspace: &'a Workspace,
    config: &'a Config,
    journey: &'a Journey,
    steps: Vec<Step>,
    secrets: Secrets,
}

impl<'a> Replay<'a> {
    pub fn prepare(
        workspace: &'a Workspace,
        config: &'a Config,
        journey: &'a Journey,
        secrets: &[(String, String)],
    ) -> Result<Self> {
        // A bad folder for reports is rejected now, before the replay.
        workspace.artifacts(&config.artifacts_dir)?;
        let mut steps = journey::compile_from_launch(workspace, config, journey)?;
        for step in &mut steps {
            make_strict(step, &config.run.package_name);
        }
        let secrets = journey::secrets_for(&steps, secrets)?;
        Ok(Self {
            workspace,
            config,
            journey,
            steps,
            secrets,
        })
    }

    /// Replays the Journey from a cold launch, and publishes its report.
    pub async fn run(self, context: &Context, launch: LaunchOptions) -> Result<Replayed> {
        let Self {
            workspace,
            config,
            journey,
            steps,
            secrets,
        } = self;
        let run = journey::replay(context, config, launch, journey, &steps, secrets).await?;
        let reports = workspace.artifacts(&config.artifacts_dir)?;
        let verdict = JourneyVerdict::publish(&run, &workspace.root, &reports)?;
        let report = fs::read(&verdict.report_path).while_trying("read", &verdict.report_path)?;
        let typing_failure = typing_without_focus(&run)?;
        let failure = verdict.report.primary_failure.clone().or(typing_failure);
        Ok(Replayed {
            verdict,
            report,
            failure,
        })
    }
}

/// Makes a step strict.
///
/// An action loses its fallback and needs a target that supports it. An activity check also needs
/// the app itself to be in front.
pub(super) fn make_strict(step: &mut Step, app: &str) {
    let role = step.journey.as_ref().map(|place| place.role);
    let is_checkpoint = matches!(role, Some(JourneyRole::Before | JourneyRole::After));
    match &mut step.action {
        Action::AssertActivity { package, .. } if is_checkpoint => *package = Some(app.to_owned()),
        action => journey::require_capability(action),
    }
}

/// Returns a failure for the first text that was typed while not exactly one element had the focus.
fn typing_without_focus(run: &Run) -> Result<Option<JourneyFailure>> {
    for pair in run.timeline().steps.windows(2) {
        let previous = &pair[0];
        let step = pair[1].step;
        if !matches!(step.action, Action::Type { .. }) {
            continue;
        }
        let Some(seq) = previous.result.and_then(|result| result.observation) else {
            continue;
        };
        if focused_field(&run.observed(seq)?).is_err() {
            return Ok(Some(JourneyFailure {
                code: FailureCode::JourneyActionFailed,
                message: "text was typed while no single element had the focus".into(),
                phase: Phase::Replay,
                step_index: step.journey.as_ref().map(|place| place.step),
            }));
        }
    }
    Ok(None)
}

/// Formats a failure, as in `steps[2]: LOCATOR_NOT_FOUND: nothing matches ...`.
pub(super) fn explain(failure: &JourneyFailure) -> String {
    match failure.step_index {
        Some(index) => format!("steps[{index}]: {}: {}", failure.code, failure.message),
        None => format!("{}: {}", failure.code, failure.message),
    }
}
