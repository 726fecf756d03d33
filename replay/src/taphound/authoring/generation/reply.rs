//! What the verbs of `generation` answer, in TapHound's shapes.

use std::path::PathBuf;

use serde::Serialize;

use super::proposal::{Binding, Challenge};
use super::snapshot::Snapshot;
use super::state::{InFlight, Origin, Publication, Standing, State, Terms, Verification};
use crate::taphound::authoring::{Digest, Fault};
use crate::taphound::journey::{JourneyFailure, JourneyStep};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub exit_code: u8,
    /// Also the id of its run. Absent if the reply is about no one generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
}

#[derive(Debug, Serialize)]
#[serde(
    tag = "status",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Outcome {
    Started {
        #[serde(flatten)]
        terms: Box<Terms>,
        #[serde(skip_serializing_if = "retap_store::is_default")]
        evidence_drift_allowed: bool,
    },
    #[serde(rename = "error")]
    BaseFlowFailed {
        failure: Box<FlowFailure>,
    },
    Observed(Sight),
    Succeeded(Box<Success>),
    ConfirmationRequired {
        challenge: Challenge,
    },
    Declined {
        challenge_id: String,
    },
    RecoveryRequired {
        failure: Fault,
        recovery: Recovery,
    },
    Inspected(Box<Inspection>),
    Recovered {
        action_may_have_executed: bool,
        previous_attempt_outcome: Option<&'static str>,
    },
    Archived,
    Listed {
        sessions: Vec<State>,
    },
    Verified {
        bundle_path: PathBuf,
        journey_path: PathBuf,
        meta_path: PathBuf,
        replayed: bool,
    },
    FinalizationStarted {
        job_id: String,
        owner_pid: u32,
        output_path: PathBuf,
        progress_path: PathBuf,
    },
}

impl Outcome {
    pub(super) fn of(self, state: &State) -> Reply {
        Reply {
            generation_id: Some(state.id.clone()),
            revision: Some(state.revision),
            ..self.alone()
        }
    }

    pub(super) fn alone(self) -> Reply {
        let has_failed = matches!(
            self,
            Self::BaseFlowFailed { .. } | Self::RecoveryRequired { .. }
        );
        Reply {
            outcome: self,
            exit_code: has_failed.into(),
            generation_id: None,
            revision: None,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct FlowFailure {
    #[serde(flatten)]
    pub fault: Fault,
    pub hint: &'static str,
    pub details: FlowFailureDetails,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FlowFailureDetails {
    pub flow_name: String,
    pub report_path: PathBuf,
    pub primary_failure: JourneyFailure,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_step: Option<JourneyStep>,
    pub recovery: Vec<&'static str>,
}

/// A screen to propose the next step from.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sight {
    pub base_revision: u64,
    pub snapshot_hash: Digest,
    pub snapshot_ref: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Box<Snapshot>>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Success {
    pub step_index: usize,
    pub step: JourneyStep,
    pub source: Origin,
    pub timing: Timing,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_binding: Option<Binding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_snapshot_ref: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_snapshot: Option<Snapshot>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_observation_failure: Option<Fault>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// Reaching the device, and starting its log and video.
    pub logcat_start_ms: u64,
    pub freshness_check_ms: u64,
    pub action_execution_ms: u64,
    pub idle_wait_ms: u64,
    pub post_action_observation_ms: u64,
    pub expectation_ms: u64,
    pub next_observation_ms: u64,
    pub total_ms: u64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    pub state: Standing,
    pub candidate_step_count: usize,
    pub in_flight: Option<InFlight>,
    pub pending_confirmation: Option<PendingChallenge>,
    pub verification: Verification,
    pub publication: Publication,
    pub recovery: Recovery,
}

#[derive(Debug, Serialize)]
pub struct PendingChallenge {
    #[serde(flatten)]
    pub challenge: Challenge,
    pub expired: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    pub available: bool,
    /// `step` or `verification`.
    pub kind: Option<&'static str>,
    pub action_may_have_executed: bool,
    /// `failed`, or `unknown` if its process died.
    pub attempt_outcome: Option<&'static str>,
    pub required_decision: Option<&'static str>,
    /// Null unless something is unfinished.
    pub owner_alive: Option<bool>,
}

impl Recovery {
    pub(super) fn of(state: &State) -> Self {
        let (unfinished, available) = (
            state.unfinished.as_ref(),
            state.standing == Standing::RecoveryRequired,
        );
        Self {
            available,
            kind: unfinished.map(|_| {
                if state.in_flight.is_some() {
                    "step"
                } else {
                    "verification"
                }
            }),
            action_may_have_executed: unfinished.is_some_and(|it| it.may_have_acted),
            attempt_outcome: unfinished.filter(|_| available).map(|it| {
                if it.failure.is_some() {
                    "failed"
                } else {
                    "unknown"
                }
            }),
            required_decision: available.then_some("retry"),
            owner_alive: unfinished.map(|_| state.standing == Standing::Active),
        }
    }
}
