//! Re-executes a recording, against the live app or from its own log, and stops at the first divergence.

mod earlier_rules;
mod live;
mod offline;
mod pixels;
mod screens;
mod script;

use retap_store::{Failure, Result, Run};
use schemars::JsonSchema;
use serde::Serialize;

pub use live::{LiveRequest, live};
pub(crate) use live::{Move, require_secrets};
pub use offline::{OfflineRequest, offline};
pub use pixels::{PixelDifference, PixelReport};

use crate::verdict::Verdict;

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
                && code != "interrupted"
                && code != Failure::DIVERGED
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
