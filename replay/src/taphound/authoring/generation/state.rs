//! What a generation's log can say, and the state that follows from it.
//!
//! [`Change`] is stored format: a new field needs a default, and nothing is renamed or removed.

use jiff::Timestamp;
use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_store::{Error, EventKind, FailureCode, Logged, Result, UiBackend};
use serde::{Deserialize, Serialize};

use super::proposal::{ApprovalMode, Challenge, Proposal};
use super::snapshot::Sighting;
use crate::taphound::authoring::context::{Policy, Selection};
use crate::taphound::authoring::flows::ExternalFlowBinding;
use crate::taphound::authoring::{Digest, Fault, FlowName};
use crate::taphound::journey::JourneyStep;

/// Each one after the first adds 1 to the revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub(super) enum Change {
    Bound {
        terms: Box<Terms>,
        prefix: Vec<JourneyStep>,
    },
    Observed {
        sighting: Sighting,
        snapshot_hash: Digest,
    },
    Challenged {
        challenge: Challenge,
        proposal: Box<Proposal>,
        #[serde(rename = "chosenBy")]
        origin: Origin,
    },
    /// The challenge was declined, or its screen has gone.
    Withdrawn {
        challenge_id: String,
        code: FailureCode,
    },
    /// Durable before anything is sent to the device.
    Began {
        attempt: InFlight,
        proposal: Box<Proposal>,
        owner_pid: u32,
    },
    Committed {
        step: Box<JourneyStep>,
        #[serde(rename = "chosenBy")]
        origin: Origin,
    },
    Failed {
        failure: Fault,
    },
    Recovered,
    Verification {
        verification: Verification,
    },
    Publication {
        publication: Publication,
    },
    Archived,
}

/// What `start` fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub bindings: Bindings,
    pub target: Target,
    pub context_selection: Selection,
    pub variables: Variables,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_flow: Option<BaseFlow>,
    pub external_flows: Vec<ExternalFlowBinding>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bindings {
    #[serde(flatten)]
    pub fixed: FixedBindings,
    /// Of the latest snapshot, until anything happens that could outdate it.
    pub snapshot_hash: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FixedBindings {
    pub project_hash: Digest,
    pub config_hash: Digest,
    pub context_hash: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ui_backend: Option<UiBackend>,
}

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

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub challenge_id: String,
    pub approval_mode: ApprovalMode,
}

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
    Passed(Proof),
    Failed {
        failure: Fault,
    },
}

/// The report of a replay that passed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proof {
    pub attempt_id: String,
    /// In the bundle.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Active,
    RecoveryRequired,
    Archived,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    version: Version<1>,
    pub id: String,
    pub revision: u64,
    #[serde(rename = "state")]
    pub standing: Standing,
    #[serde(flatten)]
    pub terms: Terms,
    pub candidate_steps: Vec<JourneyStep>,
    pub candidate_sources: Vec<Origin>,
    pub in_flight: Option<InFlight>,
    pub pending_confirmation: Option<Challenge>,
    pub verification: Verification,
    pub publication: Publication,
    /// The latest look at the screen, and the revision that it made.
    #[serde(skip)]
    pub(super) sighting: Option<(u64, Sighting)>,
    /// What the pending confirmation is about.
    #[serde(skip)]
    pub(super) challenged: Option<(Proposal, Origin)>,
    #[serde(skip)]
    pub(super) unfinished: Option<Unfinished>,
}

/// A step or a replay that has begun and has not been settled.
#[derive(Clone, Debug)]
pub(super) struct Unfinished {
    pub owner_pid: u32,
    pub may_have_acted: bool,
    pub failure: Option<Fault>,
}

impl Change {
    pub fn of(event: &Logged) -> Result<Option<Self>> {
        let EventKind::Generation { change } = &event.kind else {
            return Ok(None);
        };
        Self::deserialize(change).map(Some).map_err(|error| {
            Error::input(
                FailureCode::SessionInvalid,
                format!(
                    "event {} of the generation cannot be read: {error}",
                    event.seq
                ),
            )
            .hint("it may be from a later version of retap")
        })
    }
}

impl State {
    /// `None` for a run whose `start` never finished.
    pub(super) fn of(id: &str, events: &[Logged]) -> Result<Option<Self>> {
        let mut folded: Option<Self> = None;
        for event in events {
            match (Change::of(event)?, &mut folded) {
                (Some(Change::Bound { terms, prefix }), None) => {
                    folded = Some(Self::bound(id, *terms, prefix))
                }
                (Some(change), Some(state)) => state.apply(change),
                (None, Some(state)) => match (&event.kind, &mut state.unfinished) {
                    (EventKind::Intent { .. }, Some(unfinished)) => {
                        unfinished.may_have_acted = true
                    }
                    (EventKind::Ended(_), _) => state.standing = Standing::Archived,
                    _ => {}
                },
                (_, None) => {}
            }
        }
        Ok(folded)
    }

    pub(super) fn bound(id: &str, terms: Terms, prefix: Vec<JourneyStep>) -> Self {
        Self {
            version: Version,
            id: id.to_owned(),
            revision: 0,
            standing: Standing::Active,
            terms,
            candidate_sources: vec![Origin::Flow; prefix.len()],
            candidate_steps: prefix,
            in_flight: None,
            pending_confirmation: None,
            verification: Verification::NotRun,
            publication: Publication::NotRun,
            sighting: None,
            challenged: None,
            unfinished: None,
        }
    }

    pub(super) fn apply(&mut self, change: Change) {
        self.revision += 1;
        match change {
            Change::Bound { .. } => {}
            Change::Observed {
                sighting,
                snapshot_hash,
            } => {
                (self.sighting, self.terms.bindings.snapshot_hash) =
                    (Some((self.revision, sighting)), Some(snapshot_hash));
            }
            Change::Challenged {
                challenge,
                proposal,
                origin,
            } => {
                (self.pending_confirmation, self.challenged) =
                    (Some(challenge), Some((*proposal, origin)));
            }
            Change::Withdrawn { .. } => self.clear(),
            Change::Began {
                attempt, owner_pid, ..
            } => {
                self.clear();
                self.in_flight = Some(attempt);
                self.unfinished = Some(Unfinished {
                    owner_pid,
                    may_have_acted: false,
                    failure: None,
                });
            }
            Change::Committed { step, origin } => {
                self.clear();
                self.candidate_steps.push(*step);
                self.candidate_sources.push(origin);
                self.verification = Verification::NotRun;
            }
            Change::Failed { failure } => {
                self.standing = Standing::RecoveryRequired;
                self.unfinished = self.unfinished.take().map(|it| Unfinished {
                    failure: Some(failure),
                    ..it
                });
            }
            Change::Recovered => {
                self.clear();
                (self.standing, self.verification) = (Standing::Active, Verification::NotRun);
            }
            Change::Verification { verification } => {
                self.clear();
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
            Change::Archived => self.standing = Standing::Archived,
        }
    }

    /// Drops all that is tied to one screen or one attempt.
    fn clear(&mut self) {
        (self.sighting, self.terms.bindings.snapshot_hash) = (None, None);
        (self.pending_confirmation, self.challenged) = (None, None);
        (self.in_flight, self.unfinished) = (None, None);
    }

    /// The state once it is known that nobody is at work on it, so that what is unfinished will stay so.
    #[must_use]
    pub(super) fn without_owner(self) -> Self {
        let is_stuck = self.unfinished.is_some() && self.standing == Standing::Active;
        Self {
            standing: if is_stuck {
                Standing::RecoveryRequired
            } else {
                self.standing
            },
            ..self
        }
    }

    /// For an attempt or a challenge that is about to be logged; no other in any generation has it.
    pub(super) fn fresh_id(&self) -> String {
        Digest::of_bytes(format!("{} {}", self.id, self.revision))[..16].to_owned()
    }
}
