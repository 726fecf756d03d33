//! The changes that a generation's log holds, and the state that follows from them.
//!
//! [`Change`] is a stored format: a new field needs a default, and no stored name is changed or removed.

use jiff::Timestamp;
use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_store::{Error, EventKind, FailureCode, LoggedEvent, Result, UiBackend};
use serde::{Deserialize, Serialize};

use super::challenge::{ApprovalMode, Challenge};
use super::proposal::Proposal;
use super::snapshot::Capture;
use crate::taphound::authoring::context::{Policy, Selection};
use crate::taphound::authoring::flows::ExternalFlowBinding;
use crate::taphound::authoring::{Digest, Fault, FlowName};
use crate::taphound::journey::JourneyStep;

/// An entry of a generation's log. Each one after the first adds 1 to the revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub(super) enum Change {
    /// The generation started. `prefix` holds the steps of the base Flow.
    Bound {
        #[serde(rename = "terms")]
        setup: Box<Setup>,
        prefix: Vec<JourneyStep>,
    },
    /// A snapshot was taken.
    Observed {
        #[serde(rename = "sighting")]
        capture: Capture,
        snapshot_hash: Digest,
    },
    /// A proposal needs confirmation.
    Challenged {
        challenge: Challenge,
        proposal: Box<Proposal>,
        #[serde(rename = "chosenBy")]
        origin: Origin,
    },
    /// The challenge was declined, or its screen has changed.
    Withdrawn {
        challenge_id: String,
        code: FailureCode,
    },
    /// A step began. This is on disk before anything is sent to the device.
    Began {
        attempt: InFlight,
        proposal: Box<Proposal>,
        owner_pid: u32,
    },
    /// The step passed and was added to the Journey.
    Committed {
        step: Box<JourneyStep>,
        #[serde(rename = "chosenBy")]
        origin: Origin,
    },
    /// The step failed, so the generation needs recovery.
    Failed {
        failure: Fault,
    },
    /// The unfinished step or replay was discarded.
    Recovered,
    Verification {
        verification: Verification,
    },
    Publication {
        publication: Publication,
    },
    Archived,
}

/// What `start` fixed for the whole generation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    pub bindings: Bindings,
    pub target: Target,
    pub context_selection: Selection,
    pub variables: Variables,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_flow: Option<BaseFlow>,
    pub external_flows: Vec<ExternalFlowBinding>,
}

/// The hashes that tie a generation to its inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bindings {
    #[serde(flatten)]
    pub fixed: FixedBindings,
    /// The hash of the latest snapshot. It is cleared when anything happens that could outdate it.
    pub snapshot_hash: Option<Digest>,
}

/// The bindings that never change after `start`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FixedBindings {
    pub project_hash: Digest,
    pub config_hash: Digest,
    pub context_hash: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ui_backend: Option<UiBackend>,
}

/// The app and the device that a generation acts on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub package_name: QualifiedName,
    pub device_serial: String,
    pub reset_strategy: String,
    pub interaction_policy: Policy,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variables {
    pub run_id: String,
    pub timestamp: Timestamp,
    pub random_hex: String,
}

/// The Flow whose steps begin the Journey, and the replay that verified it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BaseFlow {
    pub name: FlowName,
    pub resolution_sha256: Digest,
    pub journey_sha256: Digest,
    pub verification_report_sha256: Digest,
    pub verification_run_id: String,
    pub step_count: usize,
}

/// Who chose a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Flow,
    Planner,
    ManualOverride,
}

/// An attempt at a step that has begun and has not been committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InFlight {
    pub step_index: usize,
    pub snapshot_hash: Digest,
    pub proposal_hash: Digest,
    pub attempt_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Approval>,
}

/// The confirmation that allowed a risky step.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub challenge_id: String,
    pub approval_mode: ApprovalMode,
}

/// How far the final replay has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    tag = "status",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Verification {
    NotRun,
    Running {
        attempt_id: String,
        owner_pid: u32,
        started_at: Timestamp,
    },
    Passed(Receipt),
    Failed {
        failure: Fault,
    },
}

/// The record of a replay that passed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub attempt_id: String,
    /// The report's path in the bundle.
    pub report_path: String,
    pub report_sha256: Digest,
    pub run_id: String,
    pub journey_sha256: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    tag = "status",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Publication {
    NotRun,
    Published { journey_path: String },
    Failed { failure: Fault },
}

/// Whether a generation can take commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Lifecycle {
    Active,
    RecoveryRequired,
    Archived,
}

/// A generation after all the changes in its log.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    version: Version<1>,
    pub id: String,
    pub revision: u64,
    #[serde(rename = "state")]
    pub lifecycle: Lifecycle,
    #[serde(flatten)]
    pub setup: Setup,
    pub candidate_steps: Vec<JourneyStep>,
    pub candidate_sources: Vec<Origin>,
    pub in_flight: Option<InFlight>,
    pub pending_confirmation: Option<Challenge>,
    pub verification: Verification,
    pub publication: Publication,
    /// The latest capture of the screen, with the revision that it created.
    #[serde(skip)]
    pub(super) capture: Option<(u64, Capture)>,
    /// The proposal that the pending confirmation is about.
    #[serde(skip)]
    pub(super) challenged: Option<(Proposal, Origin)>,
    #[serde(skip)]
    pub(super) unfinished: Option<Unfinished>,
}

/// A step or a replay that has begun, and has neither completed nor been recovered from.
#[derive(Clone, Debug)]
pub(super) struct Unfinished {
    pub owner_pid: u32,
    pub may_have_acted: bool,
    pub failure: Option<Fault>,
}

impl Change {
    /// Returns the change that an event holds, or `None` for any other kind of event.
    pub fn of(event: &LoggedEvent) -> Result<Option<Self>> {
        let EventKind::Generation { change } = &event.kind else {
            return Ok(None);
        };
        let change = Self::deserialize(change).map_err(|error| {
            let message = format!(
                "event {} of the generation cannot be read: {error}",
                event.seq
            );
            Error::input(FailureCode::SessionInvalid, message)
                .hint("it may be from a later version of retap")
        })?;
        Ok(Some(change))
    }
}

impl State {
    /// Folds a run's events into a state. Returns `None` if the run's `start` never finished.
    pub(super) fn of(id: &str, events: &[LoggedEvent]) -> Result<Option<Self>> {
        let mut folded: Option<Self> = None;
        for event in events {
            let change = Change::of(event)?;
            if let Some(state) = &mut folded {
                match change {
                    Some(change) => state.apply(change),
                    None => state.apply_runner_event(&event.kind),
                }
            } else if let Some(Change::Bound { setup, prefix }) = change {
                folded = Some(Self::initial(id, *setup, prefix));
            }
        }
        Ok(folded)
    }

    fn apply_runner_event(&mut self, kind: &EventKind) {
        match kind {
            EventKind::Intent { .. } => {
                if let Some(unfinished) = &mut self.unfinished {
                    unfinished.may_have_acted = true;
                }
            }
            EventKind::Ended(_) => self.lifecycle = Lifecycle::Archived,
            _ => {}
        }
    }

    /// Returns the state at revision 0, right after `start`.
    pub(super) fn initial(id: &str, setup: Setup, prefix: Vec<JourneyStep>) -> Self {
        Self {
            version: Version,
            id: id.to_owned(),
            revision: 0,
            lifecycle: Lifecycle::Active,
            setup,
            candidate_sources: vec![Origin::Flow; prefix.len()],
            candidate_steps: prefix,
            in_flight: None,
            pending_confirmation: None,
            verification: Verification::NotRun,
            publication: Publication::NotRun,
            capture: None,
            challenged: None,
            unfinished: None,
        }
    }

    pub(super) fn apply(&mut self, change: Change) {
        self.revision += 1;
        match change {
            Change::Bound { .. } => {}
            Change::Observed {
                capture,
                snapshot_hash,
            } => {
                self.capture = Some((self.revision, capture));
                self.setup.bindings.snapshot_hash = Some(snapshot_hash);
            }
            Change::Challenged {
                challenge,
                proposal,
                origin,
            } => {
                self.pending_confirmation = Some(challenge);
                self.challenged = Some((*proposal, origin));
            }
            Change::Withdrawn { .. } => self.clear_transient(),
            Change::Began {
                attempt, owner_pid, ..
            } => {
                self.clear_transient();
                self.in_flight = Some(attempt);
                self.unfinished = Some(Unfinished {
                    owner_pid,
                    may_have_acted: false,
                    failure: None,
                });
            }
            Change::Committed { step, origin } => {
                self.clear_transient();
                self.candidate_steps.push(*step);
                self.candidate_sources.push(origin);
                self.verification = Verification::NotRun;
            }
            Change::Failed { failure } => {
                self.lifecycle = Lifecycle::RecoveryRequired;
                if let Some(unfinished) = &mut self.unfinished {
                    unfinished.failure = Some(failure);
                }
            }
            Change::Recovered => {
                self.clear_transient();
                self.lifecycle = Lifecycle::Active;
                self.verification = Verification::NotRun;
            }
            Change::Verification { verification } => {
                self.clear_transient();
                // The replay is a run of its own, so this log cannot say how far it got.
                if let Verification::Running { owner_pid, .. } = verification {
                    self.unfinished = Some(Unfinished {
                        owner_pid,
                        may_have_acted: true,
                        failure: None,
                    });
                }
                self.verification = verification;
            }
            Change::Publication { publication } => self.publication = publication,
            Change::Archived => self.lifecycle = Lifecycle::Archived,
        }
    }

    /// Clears everything that is tied to one screen or one attempt.
    fn clear_transient(&mut self) {
        self.capture = None;
        self.setup.bindings.snapshot_hash = None;
        self.pending_confirmation = None;
        self.challenged = None;
        self.in_flight = None;
        self.unfinished = None;
    }

    /// Returns the state given that no process is working on it, so that anything unfinished needs recovery.
    #[must_use]
    pub(super) fn without_owner(mut self) -> Self {
        if self.unfinished.is_some() && self.lifecycle == Lifecycle::Active {
            self.lifecycle = Lifecycle::RecoveryRequired;
        }
        self
    }

    /// Returns an id for an attempt or a challenge that is about to be logged. It is unique across generations.
    pub(super) fn fresh_id(&self) -> String {
        Digest::of_bytes(format!("{} {}", self.id, self.revision))[..16].to_owned()
    }
}

#[cfg(test)]
mod tests {
    use retap_engine::platform::android::WindowState;

    use super::*;

    #[test]
    fn an_observation_is_stored_under_the_key_sighting() {
        let capture = Capture {
            observation: 7,
            captured_at: Timestamp::UNIX_EPOCH,
            duration_ms: 0,
            survey: WindowState::default(),
        };
        let change = Change::Observed {
            capture,
            snapshot_hash: Digest::of_bytes(""),
        };
        let stored = serde_json::to_value(change).unwrap();
        assert_eq!(stored["type"], "observed");
        assert_eq!(stored["sighting"]["observation"], 7);
    }
}
