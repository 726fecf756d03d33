//! The commands that add to a Journey: `observe`, `step`, `confirm`, `manual` and `bridge`.

use std::num::NonZeroU64;
use std::path::Path;

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, LayoutLocator, Result, Tree};

use super::admission::Admission;
use super::attached::AttachedSession;
use super::challenge::{ApprovalMode, Decision};
use super::proposal::{self, Beginning, Binding, Proposal};
use super::reply::{ObservedSnapshot, Outcome, Reply};
use super::session::{self, Session, SessionRequest};
use super::state::{Approval, Change, Origin};
use super::status::challenge_in;
use crate::taphound::authoring::malformed;
use crate::taphound::journey::{Bridge, BridgeScenario, Choice, JourneyAction};

/// The arguments of `generation bridge`.
#[derive(Clone, Debug)]
pub struct BridgeRequest {
    pub scenario: BridgeScenario,
    pub trigger_locator: LayoutLocator,
    /// What the bridge is for. Only a custom scenario needs one.
    pub description: Option<String>,
    pub return_timeout_ms: NonZeroU64,
    pub escape_timeout_ms: Option<NonZeroU64>,
    pub flow: Option<String>,
}

/// Takes the snapshot that the next proposal must be bound to.
pub async fn observe(context: &Context, request: &SessionRequest) -> Result<Reply> {
    let mut attached = open_and_attach(context, request).await?;
    let reply = attached.observe().await.map(|(snapshot, _)| {
        let binding = snapshot.binding();
        let observed = ObservedSnapshot {
            snapshot_ref: binding.reference(),
            base_revision: binding.base_revision,
            snapshot_hash: binding.snapshot_hash,
            snapshot: if request.compact {
                None
            } else {
                Some(Box::new(snapshot))
            },
        };
        Reply::about(&attached.session.state, Outcome::Observed(observed))
    });
    attached.detach(reply).await
}

/// Checks and performs the proposal in the file `input`.
pub async fn step(context: &Context, request: &SessionRequest, input: &Path) -> Result<Reply> {
    let proposal = Proposal::read(&context.project().dir.join(input))?;
    let session = Session::open(context, request).await?;
    propose(session, proposal, Origin::Planner, request.compact).await
}

/// Takes a snapshot, and lists what a person can choose from for [`manual`].
pub async fn choices(
    context: &Context,
    request: &SessionRequest,
) -> Result<(Binding, Vec<Choice>)> {
    let mut attached = open_and_attach(context, request).await?;
    let observed = attached.observe().await;
    let (snapshot, tree) = attached.detach(observed).await?;
    Ok((snapshot.binding(), Choice::all_in(&tree)))
}

/// Performs a step that a person chose. It goes through the same checks as any other.
pub async fn manual(
    context: &Context,
    request: &SessionRequest,
    binding: Binding,
    action: JourneyAction,
) -> Result<Reply> {
    let session = Session::open(context, request).await?;
    let tree = session.bound_tree(&binding)?;
    let proposal = proposal_on(&session, &tree, binding, action)?;
    propose(session, proposal, Origin::ManualOverride, request.compact).await
}

/// Takes a snapshot, and performs a bridge from that screen.
pub async fn bridge(
    context: &Context,
    request: &SessionRequest,
    bridge: BridgeRequest,
) -> Result<Reply> {
    let bridge = bridge.into_bridge()?;
    let mut attached = open_and_attach(context, request).await?;
    let outcome = perform_bridge(&mut attached, bridge, request.compact).await;
    attached.detach(outcome).await
}

async fn perform_bridge(
    attached: &mut AttachedSession,
    bridge: Bridge,
    is_compact: bool,
) -> Result<Reply> {
    let (snapshot, tree) = attached.observe().await?;
    let action = JourneyAction::Bridge(bridge);
    let proposal = proposal_on(&attached.session, &tree, snapshot.binding(), action)?;
    proposal
        .check()
        .map_err(|cause| malformed(FailureCode::ConfigInvalid, "--trigger-locator", cause))?;
    match attached.session.review(proposal, Origin::ManualOverride)? {
        Admission::Admitted(admitted) => attached.execute(*admitted, is_compact).await,
        Admission::Challenged(reply) => Ok(*reply),
    }
}

impl BridgeRequest {
    fn into_bridge(self) -> Result<Bridge> {
        let description = match self.description.as_deref().map(str::trim) {
            Some(text) if !text.is_empty() => text,
            _ => default_description(self.scenario)?,
        };
        Ok(Bridge {
            scenario: self.scenario,
            description: description.to_owned(),
            trigger_locator: self.trigger_locator,
            return_timeout_ms: self.return_timeout_ms,
            escape_timeout_ms: self.escape_timeout_ms,
            escaped_package_name: None,
            flow: self.flow,
            external_steps: None,
        })
    }
}

fn default_description(scenario: BridgeScenario) -> Result<&'static str> {
    match scenario {
        BridgeScenario::PhotoCapture => Ok("Take a photo with the camera"),
        BridgeScenario::PickImage => Ok("Pick an image"),
        BridgeScenario::PickFile => Ok("Pick a file"),
        BridgeScenario::Custom => {
            let message = "a custom bridge needs a description";
            Err(Error::input(FailureCode::ConfigInvalid, message).hint("pass --description"))
        }
    }
}

/// Answers the pending challenge, and performs its step if it is approved.
pub async fn confirm(
    context: &Context,
    request: &SessionRequest,
    challenge_id: &str,
    decision: Decision,
) -> Result<Reply> {
    let mut session = Session::open(context, request).await?;
    let challenge = challenge_in(&session.state, challenge_id)?;
    let Some((proposal, origin)) = session.state.challenged.clone() else {
        return Err(Error::internal("a challenge has no proposal"));
    };
    let withdrawal = |code: FailureCode| Change::Withdrawn {
        challenge_id: challenge_id.to_owned(),
        code,
    };
    let approval_mode = match decision {
        Decision::ApproveHere => ApprovalMode::LocalTty,
        Decision::ApproveDelegated => ApprovalMode::Delegated,
        Decision::Decline => {
            session.record(withdrawal(FailureCode::Declined))?;
            let outcome = Outcome::Declined {
                challenge_id: challenge.challenge_id,
            };
            return Ok(Reply::about(&session.state, outcome));
        }
    };
    if challenge.has_expired() {
        let message = format!("the challenge expired at {:.0}", challenge.expires_at);
        return Err(session::confirmation_required(message)
            .hint("decline it, observe, and propose the step again"));
    }

    let tree = session.bound_tree(&proposal.binding)?;
    let mut admitted = session.admit(proposal, origin, &tree)?;
    admitted.approval = Some(Approval {
        challenge_id: challenge.challenge_id,
        approval_mode,
    });
    let mut attached = AttachedSession::attach(session).await?;
    let outcome = match attached.require_fresh(&admitted.proposal).await {
        Ok(()) => attached.execute(admitted, request.compact).await,
        Err(error) if error.code == FailureCode::SnapshotStale => {
            // The approval was for that screen only, so the challenge is withdrawn.
            let withdrawn = attached
                .session
                .record(withdrawal(FailureCode::SnapshotStale));
            withdrawn.and(Err(error))
        }
        Err(error) => Err(error),
    };
    attached.detach(outcome).await
}

async fn open_and_attach(context: &Context, request: &SessionRequest) -> Result<AttachedSession> {
    let session = Session::open(context, request).await?;
    session.require_accepts_steps()?;
    AttachedSession::attach(session).await
}

/// Builds the proposal to perform `action` on the screen `tree`, with no expectation.
fn proposal_on(
    session: &Session,
    tree: &Tree,
    binding: Binding,
    action: JourneyAction,
) -> Result<Proposal> {
    let before = proposal::activity_of(&session.state.setup.target.package_name, tree)?;
    Ok(Proposal {
        action,
        activity: Beginning { before },
        expect: None,
        binding,
    })
}

/// Reviews a proposal, and performs it if it is admitted and the screen has not changed.
async fn propose(
    mut session: Session,
    proposal: Proposal,
    origin: Origin,
    is_compact: bool,
) -> Result<Reply> {
    let admitted = match session.review(proposal, origin)? {
        Admission::Admitted(admitted) => *admitted,
        Admission::Challenged(reply) => return Ok(*reply),
    };
    let mut attached = AttachedSession::attach(session).await?;
    let outcome = match attached.require_fresh(&admitted.proposal).await {
        Ok(()) => attached.execute(admitted, is_compact).await,
        Err(error) => Err(error),
    };
    attached.detach(outcome).await
}
