//! Re-executes a recording, against the live app or from its own log, and stops at the first divergence.

mod earlier_rules;
mod expectation;
mod legibility;
mod live;
mod offline;
mod pixels;
mod replay;
mod script;
pub(crate) mod trust;

use retap_store::{FailureCode, Result, Run};
use schemars::JsonSchema;
use serde::Serialize;

pub use live::{LiveRequest, live};
pub(crate) use live::{Move, require_secrets};
pub use offline::{OfflineRequest, offline};
pub use pixels::{PixelDifference, PixelReport};
pub use trust::Given;

use crate::inspect::verdict::Verdict;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// Of the new run, which re-executed the recording.
    #[serde(flatten)]
    pub verdict: Verdict,
    pub verified_run_id: String,
    /// For a recording that failed: whether the same step failed in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reproduced: Option<bool>,
    /// The step after which `--until` stopped the replay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_after: Option<usize>,
    /// Present for an offline replay.
    #[serde(flatten)]
    pub pixels: Option<PixelReport>,
}

impl Verification {
    fn of(recording: &Run, replay: &Run) -> Result<Self> {
        let verdict = Verdict::of(replay)?;
        let place = |verdict: &Verdict| {
            verdict
                .primary_failure
                .as_ref()
                .map(|it| (it.step_index, it.failure.code.clone()))
        };
        let recorded = place(&Verdict::of(recording)?);
        let recorded = recorded.filter(|(_, code)| {
            !script::tolerates_failures(recording)
                && *code != FailureCode::RunInterrupted
                && *code != FailureCode::Diverged
        });
        let reproduced = recorded.map(|recorded| place(&verdict) == Some(recorded));
        Ok(Self {
            verdict,
            verified_run_id: recording.id().to_owned(),
            reproduced,
            stopped_after: None,
            pixels: None,
        })
    }
}

/// A live `verify` against a scripted app, which never needs long to show a screen.
#[cfg(test)]
pub(crate) async fn on_fake(
    project: &retap_engine::fake::FakeProject,
    recording: &std::sync::Arc<Run>,
    app: &retap_engine::fake::FakeApp,
) -> Verification {
    let mut steps = script::steps(recording).unwrap();
    for recorded in &mut steps {
        recorded.screen_timeout = std::time::Duration::from_millis(50);
    }
    let purpose = retap_store::Purpose::Verify;
    let mut runner = project.runner_for(purpose, app).await.unwrap();
    let outcome = replay::perform(&mut runner, recording, &steps, replay::Mode::Live).await;
    let (_, replayed) = runner.finish(outcome).await.unwrap();
    Verification::of(recording, &replayed).unwrap()
}
