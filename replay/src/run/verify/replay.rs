//! Performs a recording's steps again and checks each against the recording, live or offline.

use std::sync::Arc;

use retap_engine::platform::web::Playback;
use retap_engine::runner::Runner;
use retap_engine::runner::sequence::{AfterStep, BeforeStep, Supervisor, perform_sequence};
use retap_store::{Result, Run, Step, StepResult, StepStatus};
use tracing::{debug, trace};

use super::captured;
use super::expectation::{ReplayChecker, StepExpectation};
use super::script::RecordedStep;

/// Where the replayed app gets its code and its data.
#[derive(Clone)]
pub(super) enum Mode {
    Live,
    /// Both come from the log. If pixels can be compared, a screenshot that differs is taken again.
    Offline {
        playbacks: Vec<Arc<Playback>>,
        retakes_screens: bool,
    },
    /// The code comes from a new build, and the data from the log.
    NewFrontend {
        playbacks: Vec<Arc<Playback>>,
    },
}

impl Mode {
    pub fn playbacks(&self) -> &[Arc<Playback>] {
        match self {
            Self::Live => &[],
            Self::Offline { playbacks, .. } | Self::NewFrontend { playbacks } => playbacks,
        }
    }
}

/// Performs the steps, and returns how many screenshots were taken again.
pub(super) async fn perform(
    runner: &mut Runner,
    recording: &Arc<Run>,
    recorded: &[RecordedStep<'_>],
    mode: Mode,
) -> Result<usize> {
    runner.reuse_baselines(Arc::clone(recording));
    let checker = Arc::new(ReplayChecker::new(recording, runner.recorder(), mode)?);
    let steps: Vec<Step> = recorded
        .iter()
        .map(|recorded| recorded.step.clone())
        .collect();
    let mut replay = Replay {
        runner,
        recorded,
        checker: Arc::clone(&checker),
        has_diverged: false,
        is_captured: captured::is_captured(recording),
    };
    let outcome = perform_sequence(&mut replay, &steps).await;
    // A log that could not be read is the cause of whatever else went wrong.
    checker.check_health()?;
    outcome?;
    Ok(checker.retakes())
}

struct Replay<'a> {
    runner: &'a mut Runner,
    recorded: &'a [RecordedStep<'a>],
    checker: Arc<ReplayChecker>,
    has_diverged: bool,
    is_captured: bool,
}

impl Supervisor for Replay<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    fn reports_progress(&self) -> bool {
        true
    }

    async fn before(&mut self, position: usize, _step: &mut Step) -> Result<BeforeStep> {
        // Only teardown steps run after a divergence, and the recording cannot predict their
        // results.
        if self.has_diverged {
            return Ok(BeforeStep::Perform);
        }
        for playback in self.checker.mode.playbacks() {
            playback.begin_step(position);
        }
        // The page may have gone on since the step before, which the client did not let it finish.
        if self.is_captured {
            self.runner.forget_observations();
        }
        let recorded = &self.recorded[position];
        trace!(position, is_judged = recorded.is_judged, screen_timeout = ?recorded.screen_timeout, "replaying a step");
        let expected = StepExpectation::new(&self.checker, position, recorded);
        Ok(BeforeStep::Expect(Arc::new(expected)))
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<AfterStep> {
        self.checker.check_health()?;
        if result.status == StepStatus::Failed && !self.recorded[position].failed {
            let code = result.failure.as_ref().map(|failure| failure.code.as_str());
            debug!(position, code, "the replay diverged from the recording");
            self.has_diverged = true;
        }
        Ok(AfterStep::stop_if(self.has_diverged))
    }
}
