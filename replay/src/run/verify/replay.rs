//! Performs a recording's steps again, holding each to what the recording showed. Both kinds of replay use it.

use std::sync::Arc;

use retap_engine::platform::web::Playback;
use retap_engine::runner::Runner;
use retap_engine::runner::sequence::{Next, Supervisor, Then, perform_sequence};
use retap_store::{Result, Run, Step, StepResult, StepStatus};

use super::expectation::{AsRecorded, Referee};
use super::script::Recorded;

/// Where the replayed app gets its code and its data.
#[derive(Clone)]
pub(super) enum Mode {
    Live,
    /// Both from the log. Screenshots are taken again while they differ, if pixels can be compared at all.
    Offline {
        playbacks: Vec<Arc<Playback>>,
        retakes_screens: bool,
    },
    /// The code from a new build, and the data from the log.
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

/// Returns how many screenshots were taken again.
pub(super) async fn perform(
    runner: &mut Runner,
    recording: &Arc<Run>,
    recorded: &[Recorded<'_>],
    mode: Mode,
) -> Result<usize> {
    let referee = Arc::new(Referee::new(recording, runner.recorder(), mode)?);
    let steps: Vec<Step> = recorded
        .iter()
        .map(|recorded| recorded.step.clone())
        .collect();
    let mut replay = Replay {
        runner,
        recorded,
        referee: Arc::clone(&referee),
        has_diverged: false,
    };
    let outcome = perform_sequence(&mut replay, &steps).await;
    // A log that could not be read is the cause of whatever else went wrong.
    referee.check_health()?;
    outcome.map(|_| referee.retakes())
}

struct Replay<'a> {
    runner: &'a mut Runner,
    recorded: &'a [Recorded<'a>],
    referee: Arc<Referee>,
    has_diverged: bool,
}

impl Supervisor for Replay<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    fn reports_progress(&self) -> bool {
        true
    }

    async fn before(&mut self, position: usize, _step: &mut Step) -> Result<Next> {
        // Only teardown gets here, and the recording says nothing of how it goes after a divergence.
        if self.has_diverged {
            return Ok(Next::Perform);
        }
        for playback in self.referee.mode.playbacks() {
            playback.begin_step(position);
        }
        let expected = AsRecorded::new(&self.referee, position, &self.recorded[position]);
        Ok(Next::Expect(Arc::new(expected)))
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<Then> {
        self.referee.check_health()?;
        self.has_diverged |= result.status == StepStatus::Failed && !self.recorded[position].failed;
        Ok(Then::stop_if(self.has_diverged))
    }
}
