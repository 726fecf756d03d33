//! The strict replay that a base Flow and a finished candidate must pass.

use std::fs;

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::Config;
use retap_engine::support::Context;
use retap_store::{Action, FailureCode, IoContext, JourneyRole, Result, Run, Step};

use super::proposal::sole_focus;
use crate::taphound::authoring::flows::inline_external_flows;
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{self, Journey, JourneyFailure, JourneyVerdict, Phase};

pub(super) struct Replayed {
    pub verdict: JourneyVerdict,
    /// The bytes of `report.json`.
    pub report: Vec<u8>,
    pub failure: Option<JourneyFailure>,
}

/// A replay that is ready to run; getting here has not touched the device.
pub(super) struct Replay<'a> {
    workspace: &'a Workspace,
    config: &'a Config,
    journey: &'a Journey,
    steps: Vec<Step>,
    secrets: retap_store::secrets::Secrets,
}

impl<'a> Replay<'a> {
    pub fn prepare(
        workspace: &'a Workspace,
        config: &'a Config,
        journey: &'a Journey,
        secrets: &[(String, String)],
    ) -> Result<Self> {
        workspace.artifacts(&config.artifacts_dir)?;
        let (app, patience) = (&config.run.package_name, config.idle.timeout_ms);
        let compiled = journey::compile_steps(
            &inline_external_flows(workspace, &journey.steps)?,
            app,
            patience,
        )?;
        let mut steps = [
            journey::opening_steps(&journey.steps[0], patience).into(),
            compiled,
        ]
        .concat();
        steps.iter_mut().for_each(|step| tighten(step, app));
        Ok(Self {
            workspace,
            config,
            journey,
            secrets: journey::secrets_for(&steps, secrets)?,
            steps,
        })
    }

    pub async fn run(self, context: &Context, launch: LaunchOptions) -> Result<Replayed> {
        let run = journey::replay(
            context,
            self.config,
            launch,
            self.journey,
            &self.steps,
            self.secrets,
        )
        .await?;
        let verdict = JourneyVerdict::publish(
            &run,
            &self.workspace.root,
            &self.workspace.artifacts(&self.config.artifacts_dir)?,
        )?;
        let report = fs::read(&verdict.report_path).while_trying("read", &verdict.report_path)?;
        let failure = verdict
            .report
            .primary_failure
            .clone()
            .or(typing_in_vain(&run)?);
        Ok(Replayed {
            verdict,
            report,
            failure,
        })
    }
}

/// No fallback, a target that can take the action, and the app itself in front at each checkpoint.
pub(super) fn tighten(step: &mut Step, app: &str) {
    let role = step.journey.as_ref().map(|place| place.role);
    match &mut step.action {
        Action::AssertActivity { package, .. }
            if matches!(role, Some(JourneyRole::Before | JourneyRole::After)) =>
        {
            *package = Some(app.to_owned());
        }
        action => journey::demand_capability(action),
    }
}

/// The first text that was typed while the focus was not on exactly one element.
fn typing_in_vain(run: &Run) -> Result<Option<JourneyFailure>> {
    for pair in run
        .timeline()
        .steps
        .windows(2)
        .filter(|pair| matches!(pair[1].step.action, Action::Type { .. }))
    {
        let seen = pair[0]
            .result
            .and_then(|result| result.observation)
            .map(|seq| run.observed(seq))
            .transpose()?;
        if seen.is_some_and(|tree| sole_focus(&tree).is_none()) {
            return Ok(Some(JourneyFailure {
                code: FailureCode::JourneyActionFailed,
                message: "text was typed while no single element had the focus".into(),
                phase: Phase::Replay,
                step_index: pair[1].step.journey.as_ref().map(|place| place.step),
            }));
        }
    }
    Ok(None)
}

/// As in `steps[2]: LOCATOR_NOT_FOUND: nothing matches ...`.
pub(super) fn explain(failure: &JourneyFailure) -> String {
    let place = failure
        .step_index
        .map(|index| format!("steps[{index}]: "))
        .unwrap_or_default();
    format!("{place}{}: {}", failure.code, failure.message)
}
