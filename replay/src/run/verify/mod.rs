//! Re-executes a recording, against the live app or from its own log, and stops at the first
//! divergence.
//!
//! `live` and `offline` are the two entry points. Both take their steps from `script`, which uses
//! `earlier_rules` for old recordings, and perform them with `replay`. `expectation` checks each
//! step against the recording, and `pixels` compares the
//! screenshots afterwards. `trust` limits what a run from elsewhere may use, `relocation` moves a
//! run to another origin, and `stand_ins` replaces the secrets that an offline replay does not
//! have. `browser` restores the browser's settings for a live one, and `setup` what a captured test added to them.
//!
//! `regression` replays many runs on a new front end, and does not stop at a difference.

mod browser;
mod captured;
mod earlier_rules;
mod expectation;
mod live;
mod offline;
mod pixels;
pub(crate) mod regression;
mod relocation;
mod replay;
mod script;
pub(crate) mod setup;
mod stand_ins;
pub(crate) mod trust;

use retap_store::{Error, FailureCode, Result, Run};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use captured::unrepeatable;
pub(crate) use live::require_secrets;
pub use live::{LiveRequest, live};
pub use offline::{OfflineRequest, offline};
pub(crate) use offline::{offline_steps, start as start_replay};
pub use pixels::{PixelDifference, PixelReport};
pub use regression::{Regression, RegressionRequest, RunResult, Unverified, regression};
pub(crate) use relocation::Relocation;
pub use trust::SuppliedSecrets;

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
    /// For a live replay of a captured run: what its test set up, and this replay went without.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_carried_over: Vec<String>,
    /// Present for an offline replay.
    #[serde(flatten)]
    pub pixels: Option<PixelReport>,
}

impl Verification {
    fn of(recording: &Run, replay: &Run) -> Result<Self> {
        let verdict = Verdict::of(replay)?;
        let recorded = Verdict::of(recording)?;
        let mut reproduced = None;
        if let Some(original) = &recorded.primary_failure
            && !script::tolerates_failures(recording)
            && !matches!(
                original.failure.code,
                FailureCode::RunInterrupted | FailureCode::Diverged
            )
        {
            let is_same = verdict.primary_failure.as_ref().is_some_and(|replayed| {
                replayed.step_index == original.step_index
                    && replayed.failure.code == original.failure.code
            });
            reproduced = Some(is_same);
        }
        let verification = Self {
            verdict,
            verified_run_id: recording.id().to_owned(),
            reproduced,
            stopped_after: None,
            not_carried_over: Vec::new(),
            pixels: None,
        };
        Ok(captured::explain(recording, verification))
    }
}

fn no_surface() -> Error {
    Error::input(FailureCode::RunEmpty, "the run has no surface")
}

/// Verifies a recording against a fake app, with short timeouts because its screens appear at once.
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
