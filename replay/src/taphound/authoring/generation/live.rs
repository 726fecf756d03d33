//! A generation with its device attached: looking at the screen, and executing a step that was admitted.

use std::sync::Arc;
use std::time::Instant;

use retap_engine::platform::android;
use retap_engine::platform::android::strict::QualifiedName;
use retap_engine::runner::sequence::{Supervisor, Then, perform_sequence};
use retap_engine::runner::{Observation, Runner};
use retap_engine::target::{Launcher, Target};
use retap_store::{
    Action, Error, EventKind, Failure, FailureCode, JourneyRole, Purpose, Result, Signal, Step,
    StepResult, Tree, files,
};

use super::proposal::{self, Proposal};
use super::reply::{Outcome, Recovery, Reply, Success, Timing};
use super::session::Session;
use super::snapshot::{Sighting, Snapshot};
use super::state::{Approval, Change, InFlight, Origin};
use super::{risk, start, strict};
use crate::taphound::authoring::flows::ExternalFlow;
use crate::taphound::authoring::{Digest, Fault};
use crate::taphound::journey::{
    self, Activities, JourneyAction, JourneyFailure, JourneyStep, ReplayMode, canonical,
};

/// It must be ended with [`Live::leave`].
pub(super) struct Live {
    pub session: Session,
    runner: Runner,
    timing: Timing,
    began: Instant,
    lap: Instant,
}

/// A proposal that has passed every check that needs no device.
pub(super) struct Admitted {
    pub proposal: Proposal,
    pub origin: Origin,
    pub approval: Option<Approval>,
    /// With evidence for its target, and its External Flow's steps.
    pub deed: JourneyAction,
    pub flow: Option<ExternalFlow>,
}

/// Why a step that was under way is not kept.
struct Setback(Fault);

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self(Fault::from(&error))
    }
}

/// The steps that one action compiles to, under way.
struct ActionRun<'a> {
    live: &'a mut Live,
    steps: &'a [Step],
    deed: &'a mut JourneyAction,
    flow: Option<&'a ExternalFlow>,
    setback: Option<Setback>,
}

impl ActionRun<'_> {
    fn check(&mut self, step: &Step, result: &StepResult) -> Result<(), Setback> {
        Setback::unless_passed(step, result)?;
        let role = step.journey.as_ref().map(|place| place.role);
        if let JourneyAction::Bridge(bridge) = &mut self.deed
            && role == Some(JourneyRole::Escape)
        {
            bridge.escaped_package_name = Some(self.live.host_of(bridge.scenario, self.flow)?);
        }
        Ok(())
    }
}

impl Supervisor for ActionRun<'_> {
    fn runner(&mut self) -> &mut Runner {
        &mut self.live.runner
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<Then> {
        self.setback = self.check(&self.steps[position], result).err();
        Ok(Then::stop_if(self.setback.is_some()))
    }
}

impl Setback {
    fn unless_passed(step: &Step, result: &StepResult) -> Result<(), Self> {
        let Some(failure) = &result.failure else {
            return Ok(());
        };
        let JourneyFailure { code, message, .. } = JourneyFailure::of(step, failure);
        Err(Self(Fault { code, message }))
    }

    fn new(code: FailureCode, message: String) -> Self {
        Self(Fault {
            code: code.clone(),
            message,
        })
    }
}

impl Live {
    /// Leaves the app as it is.
    pub async fn enter(session: Session) -> Result<Self> {
        let (began, context) = (Instant::now(), &session.context);
        let target = Target::Android(
            session
                .config
                .app()
                .map_err(|cause| Error::input(FailureCode::ConfigInvalid, cause))?,
        );
        let launcher = Launcher::new(context, session.launch_options());
        let driver = context
            .unless_cancelled(launcher.driver_for(Purpose::Generation, &target, None))
            .await?;
        let mut runner = Runner::on(context, session.recorder.clone())?;
        let attached = runner.attach("main", driver).await;
        let mut live = Self {
            session,
            runner,
            timing: Timing::default(),
            began,
            lap: began,
        };
        live.timing.logcat_start_ms = live.lap();
        match attached.and_then(|()| live.require_bound_backend()) {
            Ok(()) => Ok(live),
            Err(error) => live.leave(Err(error)).await,
        }
    }

    pub async fn leave<T>(self, outcome: Result<T>) -> Result<T> {
        let suspended = self.runner.suspend().await;
        outcome.and_then(|value| suspended.map(|()| value))
    }

    fn require_bound_backend(&self) -> Result<()> {
        let now = start::device_of(&self.session.recorder)?.ui_backend;
        if self.session.state.terms.bindings.fixed.ui_backend.as_ref() == Some(&now) {
            return Ok(());
        }
        let message = format!(
            "the screen is now read by {} on {}, not as when the generation began",
            now.id, now.engine_version
        );
        Err(
            Error::environment(FailureCode::UiBackendUnavailable, message)
                .hint("use the same device, or start a new generation"),
        )
    }

    /// The milliseconds since the last call.
    fn lap(&mut self) -> u64 {
        std::mem::replace(&mut self.lap, Instant::now())
            .elapsed()
            .as_millis() as u64
    }

    /// Waits for the screen to come to rest, and makes it the one that proposals must be bound to.
    pub async fn observe(&mut self) -> Result<(Snapshot, Arc<Tree>)> {
        let began = Instant::now();
        if let Some(failure) = self.runner.perform(&Action::Settle.into()).await?.failure {
            return Err(unreadable(failure));
        }
        let (sighting, tree) = self.sight(began).await?;
        self.lap();
        Ok((self.bind(sighting, &tree)?, tree))
    }

    /// The latest observation, with what else the device says now. It does not read the screen.
    async fn sight(&self, began: Instant) -> Result<(Sighting, Arc<Tree>)> {
        let Observation { seq, tree, .. } = self
            .runner
            .observation()
            .cloned()
            .ok_or_else(|| Error::internal("nothing was observed"))?;
        let target = &self.session.state.terms.target;
        let survey = android::survey(&target.device_serial, &target.package_name).await?;
        let duration_ms = began.elapsed().as_millis() as u64;
        Ok((
            Sighting {
                observation: seq,
                captured_at: jiff::Timestamp::now(),
                duration_ms,
                survey,
            },
            tree,
        ))
    }

    fn bind(&mut self, sighting: Sighting, tree: &Tree) -> Result<Snapshot> {
        let Session {
            state,
            workspace,
            recorder,
            ..
        } = &self.session;
        let mut snapshot = Snapshot::of(state, state.revision + 1, &sighting, tree);
        let (binding, run) = (snapshot.binding(), recorder.view()?);
        let reference = binding.reference();
        if let Some(screenshot) = run
            .screens()
            .last()
            .and_then(|(_, screen)| screen.screenshot)
        {
            let path = format!("{}.png", reference.trim_end_matches(".json"));
            files::write_atomically(&workspace.path(&path), &run.blob(screenshot)?)?;
            snapshot.screenshot_path = Some(path);
        }
        files::write_atomically(
            &workspace.path(reference),
            canonical::pretty(&snapshot).as_bytes(),
        )?;
        self.session.record(Change::Observed {
            sighting,
            snapshot_hash: binding.snapshot_hash,
        })?;
        Ok(snapshot)
    }

    /// Reads the screen once, and refuses unless it is the one that the proposal was made for.
    pub async fn require_fresh(&mut self, proposal: &Proposal) -> Result<()> {
        self.runner.observe().await?.map_err(unreadable)?;
        let (sighting, tree) = self.sight(self.lap).await?;
        self.timing.freshness_check_ms = self.lap();
        if Snapshot::of(
            &self.session.state,
            proposal.binding.base_revision,
            &sighting,
            &tree,
        )
        .binding()
            == proposal.binding
        {
            return Ok(());
        }
        Err(proposal::stale(
            "the screen has changed since the snapshot was taken",
        ))
    }

    /// From here on, whatever goes wrong leaves the generation in need of recovery.
    pub async fn execute(&mut self, admitted: Admitted, is_compact: bool) -> Result<Reply> {
        let state = &self.session.state;
        let (step_index, pid) = (
            state.candidate_steps.len(),
            state.sighting.as_ref().and_then(|(_, it)| it.survey.pid),
        );
        let attempt = InFlight {
            step_index,
            snapshot_hash: admitted.proposal.binding.snapshot_hash.clone(),
            proposal_hash: Digest::of_value(&admitted.proposal),
            attempt_id: state.fresh_id(),
            confirmation: admitted.approval.clone(),
        };
        let (proposal, origin, first_event) = (
            Box::new(admitted.proposal.clone()),
            admitted.origin,
            self.session.recorder.length(),
        );
        self.session.record(Change::Began {
            attempt,
            proposal,
            owner_pid: std::process::id(),
        })?;
        let (step, sighting, tree) = match self.perform(admitted, pid, first_event).await {
            Ok(performed) => performed,
            Err(Setback(failure)) => return self.fail(failure, first_event),
        };
        self.session.record(Change::Committed {
            step: Box::new(step),
            origin,
        })?;
        let next = self.bind(sighting, &tree);
        self.timing.next_observation_ms = self.lap();
        let next_binding = next.as_ref().ok().map(Snapshot::binding);
        let success = Success {
            step_index,
            step: self.session.state.candidate_steps[step_index].clone(),
            source: origin,
            timing: Timing {
                total_ms: self.began.elapsed().as_millis() as u64,
                ..std::mem::take(&mut self.timing)
            },
            next_snapshot_ref: next_binding.as_ref().map(|binding| binding.reference()),
            next_binding,
            next_observation_failure: next.as_ref().err().map(Fault::from),
            next_snapshot: next.ok().filter(|_| !is_compact),
        };
        Ok(Outcome::Succeeded(Box::new(success)).of(&self.session.state))
    }

    fn fail(&mut self, mut failure: Fault, first_event: u64) -> Result<Reply> {
        failure.message = self
            .session
            .recorder
            .secrets()
            .redact_text(&failure.message)
            .into_owned();
        self.session.record(Change::Failed {
            failure: failure.clone(),
        })?;
        let has_acted = self
            .session
            .recorder
            .events_since(first_event)?
            .iter()
            .any(|it| matches!(it.kind, EventKind::Intent { .. }));
        let recovery = Recovery {
            action_may_have_executed: has_acted,
            ..Recovery::of(&self.session.state)
        };
        Ok(Outcome::RecoveryRequired { failure, recovery }.of(&self.session.state))
    }

    async fn perform(
        &mut self,
        admitted: Admitted,
        pid: Option<u32>,
        first_event: u64,
    ) -> Result<(JourneyStep, Sighting, Arc<Tree>), Setback> {
        let Admitted {
            proposal,
            mut deed,
            flow,
            ..
        } = admitted;
        let (index, app) = (
            self.session.state.candidate_steps.len(),
            self.session.state.terms.target.package_name.clone(),
        );
        let mut steps =
            journey::compile_action(index, &deed, &app, self.session.config.idle.timeout_ms)?;
        for step in &mut steps {
            strict::tighten(step, &app);
        }
        let mut action = ActionRun {
            live: self,
            steps: &steps,
            deed: &mut deed,
            flow: flow.as_ref(),
            setback: None,
        };
        perform_sequence(&mut action, &steps).await?;
        if let Some(setback) = action.setback {
            return Err(setback);
        }
        let (acting_ms, mut sent_at) = (self.lap(), 0);
        for event in self.session.recorder.events_since(first_event)? {
            match &event.kind {
                EventKind::Intent { .. } => sent_at = event.at_ms,
                EventKind::Outcome { .. } => {
                    self.timing.action_execution_ms += event.at_ms - sent_at
                }
                EventKind::Signal(Signal::Crash { message, .. }) => {
                    return Err(Setback::new(
                        FailureCode::AppCrashed,
                        format!("{app} crashed: {message}"),
                    ));
                }
                _ => {}
            }
        }
        self.timing.idle_wait_ms = acting_ms.saturating_sub(self.timing.action_execution_ms);

        let (mut sighting, mut tree) = self.sight(self.lap).await?;
        if sighting.survey.pid != pid {
            return Err(Setback::new(
                FailureCode::AppCrashed,
                format!("the process of {app} ended during the step"),
            ));
        }
        let activity = Activities {
            before: proposal.activity.before,
            after: proposal::activity_of(&app, &tree)?,
        };
        self.timing.post_action_observation_ms = self.lap();
        if let Some(expect) = &proposal.expect {
            self.run(&journey::compile_expect(index, &deed, expect))
                .await?;
            if self
                .runner
                .observation()
                .is_some_and(|latest| latest.seq != sighting.observation)
            {
                (sighting, tree) = self.sight(self.lap).await?;
            }
            self.timing.expectation_ms = self.lap();
        }
        let replay_mode = matches!(deed, JourneyAction::Bridge(_)).then_some(if flow.is_some() {
            ReplayMode::Auto
        } else {
            ReplayMode::Manual
        });
        Ok((
            JourneyStep {
                deed,
                activity,
                expect: proposal.expect,
                replay_mode,
                device: None,
            },
            sighting,
            tree,
        ))
    }

    async fn run(&mut self, step: &Step) -> Result<(), Setback> {
        Setback::unless_passed(step, &self.runner.perform(step).await?)
    }

    /// The app that a bridge has entered, if it is one that the bridge may enter.
    fn host_of(
        &self,
        scenario: journey::BridgeScenario,
        flow: Option<&ExternalFlow>,
    ) -> Result<QualifiedName, Setback> {
        let location = self
            .runner
            .observation()
            .map_or("", |observation| &observation.tree.location);
        let (package, activity) = location.split_once('/').unwrap_or_default();
        let mismatch = |code, wanted: &str| {
            Setback::new(code, format!("the trigger opened {location}, not {wanted}"))
        };
        match flow {
            Some(flow) if *flow.escaped_package_name != *package => Err(mismatch(
                FailureCode::ExternalPackageMismatch,
                &flow.escaped_package_name,
            )),
            Some(ExternalFlow {
                expected_escape_activity: Some(entry),
                ..
            }) if **entry != *activity => {
                Err(mismatch(FailureCode::ExternalActivityMismatch, entry))
            }
            None if !risk::suits(scenario, package) => Err(mismatch(
                FailureCode::ScenarioPackageMismatch,
                "an app known for that scenario; use `custom`, or an External Flow",
            )),
            _ => {
                if flow.is_none() {
                    self.session.context.progress(format!(
                        "waiting for you to finish in {package} and come back"
                    ));
                }
                package
                    .parse()
                    .map_err(|cause| Setback::new(FailureCode::ExternalPackageMismatch, cause))
            }
        }
    }
}

fn unreadable(failure: Failure) -> Error {
    let code = match failure.code {
        FailureCode::Crashed => FailureCode::AppCrashed,
        FailureCode::SnapshotInvalid => FailureCode::UiSnapshotInvalid,
        _ => FailureCode::UiSnapshotFailed,
    };
    Error::check_failed(code, failure.message).hint("check the device, then observe again")
}
