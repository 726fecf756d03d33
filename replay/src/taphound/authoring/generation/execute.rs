//! Performs an admitted step on the device, and logs whether it was added to the Journey.

use std::sync::Arc;
use std::{mem, process};

use retap_engine::platform::android::strict::QualifiedName;
use retap_engine::runner::Runner;
use retap_engine::runner::sequence::{AfterStep, Supervisor, perform_sequence};
use retap_store::{EventKind, FailureCode, JourneyRole, Result, Signal, Step, StepResult, Tree};
use tracing::debug;

use super::admission::Admitted;
use super::attached::AttachedSession;
use super::reply::{Outcome, Recovery, Reply, Success};
use super::snapshot::{Capture, Snapshot};
use super::state::{Change, InFlight, Origin};
use super::{proposal, replay, risk};
use crate::taphound::authoring::flows::ExternalFlow;
use crate::taphound::authoring::{Digest, Fault};
use crate::taphound::journey::{
    self, Activities, BridgeScenario, JourneyAction, JourneyFailure, JourneyStep, ReplayMode,
};

/// A step that passed, with the screen that it ended on.
struct Performed {
    step: JourneyStep,
    capture: Capture,
    tree: Arc<Tree>,
}

impl AttachedSession {
    /// Performs a step and adds it to the Journey.
    ///
    /// Once the attempt is logged, anything that goes wrong leaves the generation in need of recovery.
    pub async fn execute(&mut self, admitted: Admitted, is_compact: bool) -> Result<Reply> {
        let state = &self.session.state;
        let app_pid = state
            .capture
            .as_ref()
            .and_then(|(_, capture)| capture.survey.pid);
        let origin = admitted.origin;
        let first_event = self.session.recorder.length();
        self.record_attempt(&admitted)?;
        match self.perform(admitted, app_pid, first_event).await {
            Ok(performed) => self.commit(performed, origin, is_compact),
            Err(failure) => self.fail(failure, first_event),
        }
    }

    fn record_attempt(&mut self, admitted: &Admitted) -> Result<()> {
        let state = &self.session.state;
        let attempt = InFlight {
            step_index: state.candidate_steps.len(),
            snapshot_hash: admitted.proposal.binding.snapshot_hash.clone(),
            proposal_hash: Digest::of_value(&admitted.proposal),
            attempt_id: state.fresh_id(),
            confirmation: admitted.approval.clone(),
        };
        self.session.record(Change::Began {
            attempt,
            proposal: Box::new(admitted.proposal.clone()),
            owner_pid: process::id(),
        })
    }

    /// Adds the step to the Journey, and saves the snapshot for the next one.
    fn commit(&mut self, performed: Performed, origin: Origin, is_compact: bool) -> Result<Reply> {
        let step_index = self.session.state.candidate_steps.len();
        self.session.record(Change::Committed {
            step: Box::new(performed.step),
            origin,
        })?;
        // The step is already added, so a failure to save the snapshot is only part of the reply.
        let next = self.save_snapshot(performed.capture, &performed.tree);
        self.timing.next_observation_ms = self.end_phase();
        let next_binding = next.as_ref().ok().map(Snapshot::binding);
        self.timing.total_ms = self.started_at.elapsed().as_millis() as u64;
        let success = Success {
            step_index,
            // The logged step is used, because its secrets are redacted.
            step: self.session.state.candidate_steps[step_index].clone(),
            source: origin,
            timing: mem::take(&mut self.timing),
            next_snapshot_ref: next_binding.as_ref().map(|binding| binding.reference()),
            next_binding,
            next_observation_failure: next.as_ref().err().map(Fault::from),
            next_snapshot: if is_compact { None } else { next.ok() },
        };
        let outcome = Outcome::Succeeded(Box::new(success));
        Ok(Reply::about(&self.session.state, outcome))
    }

    /// Logs that the step failed, and returns the reply that asks for recovery.
    fn fail(&mut self, mut failure: Fault, first_event: u64) -> Result<Reply> {
        let session = &mut self.session;
        failure.message = session
            .recorder
            .secrets()
            .redact_text(&failure.message)
            .into_owned();
        session.record(Change::Failed {
            failure: failure.clone(),
        })?;
        let events = session.recorder.events_since(first_event)?;
        let has_acted = events
            .iter()
            .any(|event| matches!(event.kind, EventKind::Intent { .. }));
        debug!(code = %failure.code, has_acted, "the step failed, so the generation needs recovery");
        let recovery = Recovery {
            action_may_have_executed: has_acted,
            ..Recovery::of(&session.state)
        };
        let outcome = Outcome::RecoveryRequired { failure, recovery };
        Ok(Reply::about(&session.state, outcome))
    }

    /// Performs the action, checks that the app survived it and is in front, and checks the expectation.
    async fn perform(
        &mut self,
        admitted: Admitted,
        app_pid: Option<u32>,
        first_event: u64,
    ) -> Result<Performed, Fault> {
        let Admitted {
            proposal,
            mut action,
            flow,
            ..
        } = admitted;
        let index = self.session.state.candidate_steps.len();
        let app = self.session.state.setup.target.package_name.clone();

        self.perform_action(index, &app, &mut action, flow.as_ref())
            .await?;
        self.review_action_events(&app, first_event)?;

        let (mut capture, mut tree) = self.capture(self.phase_started_at).await?;
        if capture.survey.pid != app_pid {
            return Err(Fault {
                code: FailureCode::AppCrashed,
                message: format!("the process of {app} ended during the step"),
            });
        }
        let activity = Activities {
            before: proposal.activity.before,
            after: proposal::activity_of(&app, &tree)?,
        };
        self.timing.post_action_observation_ms = self.end_phase();

        if let Some(expect) = &proposal.expect {
            let step = journey::compile_expect(index, &action, expect);
            let result = self.runner.perform(&step).await?;
            require_passed(&step, &result)?;
            let latest_seq = self.runner.observation().map(|latest| latest.seq);
            if latest_seq.is_some_and(|seq| seq != capture.observation) {
                (capture, tree) = self.capture(self.phase_started_at).await?;
            }
            self.timing.expectation_ms = self.end_phase();
        }

        let replay_mode = match &action {
            JourneyAction::Bridge(_) if flow.is_some() => Some(ReplayMode::Auto),
            JourneyAction::Bridge(_) => Some(ReplayMode::Manual),
            _ => None,
        };
        let step = JourneyStep {
            action,
            activity,
            expect: proposal.expect,
            replay_mode,
            device: None,
        };
        Ok(Performed {
            step,
            capture,
            tree,
        })
    }

    /// Performs the steps that an action compiles to. A bridge gets the package that it entered filled in.
    async fn perform_action(
        &mut self,
        index: usize,
        app: &str,
        action: &mut JourneyAction,
        flow: Option<&ExternalFlow>,
    ) -> Result<(), Fault> {
        let timeout = self.session.config.idle.timeout_ms;
        let mut steps = journey::compile_action(index, action, app, timeout)?;
        for step in &mut steps {
            replay::make_strict(step, app);
        }
        let mut supervisor = ActionSupervisor {
            attached: self,
            steps: &steps,
            action,
            flow,
            failure: None,
        };
        perform_sequence(&mut supervisor, &steps).await?;
        match supervisor.failure {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    /// Splits the action's time into input and waiting, and fails if the app crashed meanwhile.
    fn review_action_events(&mut self, app: &str, first_event: u64) -> Result<(), Fault> {
        let phase_ms = self.end_phase();
        let mut sent_at_ms = 0;
        for event in self.session.recorder.events_since(first_event)? {
            match &event.kind {
                EventKind::Intent { .. } => sent_at_ms = event.at_ms,
                EventKind::Outcome { .. } => {
                    self.timing.action_execution_ms += event.at_ms - sent_at_ms;
                }
                EventKind::Signal(Signal::Crash { message, .. }) => {
                    return Err(Fault {
                        code: FailureCode::AppCrashed,
                        message: format!("{app} crashed: {message}"),
                    });
                }
                _ => {}
            }
        }
        self.timing.idle_wait_ms = phase_ms.saturating_sub(self.timing.action_execution_ms);
        Ok(())
    }

    /// Returns the app that a bridge has entered. It fails unless the bridge may enter that app.
    fn escaped_package(
        &self,
        scenario: BridgeScenario,
        flow: Option<&ExternalFlow>,
    ) -> Result<QualifiedName, Fault> {
        let observation = self.runner.observation();
        let location = observation.map_or("", |observation| &observation.tree.location);
        let (package, activity) = location.split_once('/').unwrap_or_default();
        let mismatch = |code, wanted: &str| Fault {
            code,
            message: format!("the trigger opened {location}, not {wanted}"),
        };

        if let Some(flow) = flow {
            if *flow.escaped_package_name != *package {
                let wanted = &flow.escaped_package_name;
                return Err(mismatch(FailureCode::ExternalPackageMismatch, wanted));
            }
            if let Some(wanted) = &flow.expected_escape_activity
                && **wanted != *activity
            {
                return Err(mismatch(FailureCode::ExternalActivityMismatch, wanted));
            }
        } else {
            if !risk::fits_scenario(scenario, package) {
                let wanted = "an app known for that scenario; use `custom`, or an External Flow";
                return Err(mismatch(FailureCode::ScenarioPackageMismatch, wanted));
            }
            let message = format!("waiting for you to finish in {package} and come back");
            self.session.context.progress(message);
        }
        package.parse().map_err(|message| Fault {
            code: FailureCode::ExternalPackageMismatch,
            message,
        })
    }
}

/// Watches the steps that one action compiles to, and stops at the first that fails.
struct ActionSupervisor<'a> {
    attached: &'a mut AttachedSession,
    steps: &'a [Step],
    action: &'a mut JourneyAction,
    flow: Option<&'a ExternalFlow>,
    failure: Option<Fault>,
}

impl ActionSupervisor<'_> {
    fn check(&mut self, step: &Step, result: &StepResult) -> Result<(), Fault> {
        require_passed(step, result)?;
        let role = step.journey.as_ref().map(|place| place.role);
        if let JourneyAction::Bridge(bridge) = &mut self.action
            && role == Some(JourneyRole::Escape)
        {
            let package = self.attached.escaped_package(bridge.scenario, self.flow)?;
            bridge.escaped_package_name = Some(package);
        }
        Ok(())
    }
}

impl Supervisor for ActionSupervisor<'_> {
    fn runner(&mut self) -> &mut Runner {
        &mut self.attached.runner
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<AfterStep> {
        self.failure = self.check(&self.steps[position], result).err();
        Ok(AfterStep::stop_if(self.failure.is_some()))
    }
}

fn require_passed(step: &Step, result: &StepResult) -> Result<(), Fault> {
    let Some(failure) = &result.failure else {
        return Ok(());
    };
    let JourneyFailure { code, message, .. } = JourneyFailure::of(step, failure);
    Err(Fault { code, message })
}
