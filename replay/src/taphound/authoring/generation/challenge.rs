//! The challenge that asks a person to confirm a risky step, and the answers to it.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::proposal::Proposal;
use super::state::{Origin, State};
use crate::taphound::authoring::Digest;

const LIFETIME: SignedDuration = SignedDuration::from_mins(5);

/// A request to confirm one proposal on one screen.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Challenge {
    pub challenge_id: String,
    pub step_index: usize,
    proposal_hash: Digest,
    snapshot_hash: Digest,
    evidence_hash: Digest,
    pub action_summary: String,
    pub expires_at: Timestamp,
    /// This is always `pending`, because a challenge is approved and used in one event.
    status: String,
}

impl Challenge {
    pub(super) fn new(
        state: &State,
        proposal: &Proposal,
        origin: Origin,
        action_summary: String,
    ) -> Self {
        Self {
            challenge_id: state.fresh_id(),
            step_index: state.candidate_steps.len(),
            proposal_hash: Digest::of_value(proposal),
            snapshot_hash: proposal.binding.snapshot_hash.clone(),
            evidence_hash: Digest::of_value(&(proposal, origin)),
            action_summary,
            expires_at: Timestamp::now() + LIFETIME,
            status: "pending".into(),
        }
    }

    pub(super) fn has_expired(&self) -> bool {
        Timestamp::now() >= self.expires_at
    }
}

/// The answer to a challenge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// A person approved it at the terminal.
    ApproveHere,
    /// A caller approved it on behalf of a person.
    ApproveDelegated,
    Decline,
}

/// How a challenge was approved, as the log stores it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApprovalMode {
    LocalTty,
    Delegated,
}
