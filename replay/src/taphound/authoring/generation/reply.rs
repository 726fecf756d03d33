//! The results of the `generation` commands, in TapHound's shapes.

use std::path::PathBuf;

use serde::Serialize;

use super::challenge::Challenge;
use super::proposal::Binding;
use super::snapshot::Snapshot;
use super::state::{InFlight, Lifecycle, Origin, Publication, Setup, State, Verification};
use crate::taphound::authoring::{Digest, Fault};
use crate::taphound::journey::{JourneyFailure, JourneyStep};

/// The result of any `generation` command.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub exit_code: u8,
    /// The generation's id, which is also its run's. It is absent if the reply is not about one generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
}

/// A reply's `status`, with the fields that belong to it.
#[derive(Debug, Serialize)]
#[serde(
    tag = "status",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Outcome {
    Started {
        #[serde(flatten)]
        setup: Box<Setup>,
        #[serde(skip_serializing_if = "retap_store::is_default")]
        evidence_drift_allowed: bool,
    },
    #[serde(rename = "error")]
    BaseFlowFailed {
        failure: Box<FlowFailure>,
    },
    Observed(ObservedSnapshot),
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

impl Reply {
    /// Creates a reply that is not about one generation.
    pub(super) fn new(outcome: Outcome) -> Self {
        let exit_code = match outcome {
            Outcome::BaseFlowFailed { .. } | Outcome::RecoveryRequired { .. } => 1,
            _ => 0,
        };
        Self {
            outcome,
            exit_code,
            generation_id: None,
            revision: None,
        }
    }

    /// Creates a reply that carries the id and the revision of a generation.
    pub(super) fn about(state: &State, outcome: Outcome) -> Self {
        Self {
            generation_id: Some(state.id.clone()),
            revision: Some(state.revision),
            ..Self::new(outcome)
        }
    }
}

/// Why the replay of a base Flow failed.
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

/// A snapshot to propose the next step from.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObservedSnapshot {
    pub base_revision: u64,
    pub snapshot_hash: Digest,
    pub snapshot_ref: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Box<Snapshot>>,
}

/// A step that was added, with the snapshot for the next one.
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

/// How long each phase of a step took.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// The time to connect to the device and to start its log and video.
    pub logcat_start_ms: u64,
    pub freshness_check_ms: u64,
    pub action_execution_ms: u64,
    pub idle_wait_ms: u64,
    pub post_action_observation_ms: u64,
    pub expectation_ms: u64,
    pub next_observation_ms: u64,
    pub total_ms: u64,
}

/// The result of `generation status`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    pub state: Lifecycle,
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

/// What is unfinished in a generation, and whether `recover` can discard it.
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
    /// Whether a process is still working on it. It is null unless something is unfinished.
    pub owner_alive: Option<bool>,
}

impl Recovery {
    pub(super) fn of(state: &State) -> Self {
        let available = state.lifecycle == Lifecycle::RecoveryRequired;
        let mut recovery = Self {
            available,
            kind: None,
            action_may_have_executed: false,
            attempt_outcome: None,
            required_decision: if available { Some("retry") } else { None },
            owner_alive: None,
        };
        let Some(unfinished) = &state.unfinished else {
            return recovery;
        };
        recovery.kind = match state.in_flight {
            Some(_) => Some("step"),
            None => Some("verification"),
        };
        recovery.action_may_have_executed = unfinished.may_have_acted;
        recovery.owner_alive = Some(state.lifecycle == Lifecycle::Active);
        if available {
            recovery.attempt_outcome = match unfinished.failure {
                Some(_) => Some("failed"),
                None => Some("unknown"),
            };
        }
        recovery
    }
}
