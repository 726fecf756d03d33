//! The verbs that add to a Journey: `observe`, `step`, `confirm`, `manual` and `bridge`.

use std::num::NonZeroU64;
use std::path::Path;

use retap_engine::support::Context;
use retap_store::secrets::{self, PASSWORD};
use retap_store::{Error, FailureCode, LayoutLocator, Result, Tree};

use super::live::{Admitted, Live};
use super::proposal::{self, ApprovalMode, Beginning, Binding, Challenge, Decision, Proposal};
use super::reply::{Outcome, Reply, Sight};
use super::risk::{self, Risk};
use super::session::{self, Session, SessionRequest};
use super::state::{Approval, Change, Origin};
use crate::taphound::authoring::flows::ExternalFlow;
use crate::taphound::authoring::malformed;
use crate::taphound::journey::{self, Bridge, BridgeScenario, Choice, JourneyAction};

#[derive(Clone, Debug)]
pub struct BridgeRequest {
    pub scenario: BridgeScenario,
    pub trigger_locator: LayoutLocator,
    /// Only a custom scenario needs one.
    pub description: Option<String>,
    pub return_timeout_ms: NonZeroU64,
    pub escape_timeout_ms: Option<NonZeroU64>,
    pub flow: Option<String>,
}

enum Verdict {
    Admitted(Box<Admitted>),
    Challenged(Box<Reply>),
}

pub async fn observe(context: &Context, request: &SessionRequest) -> Result<Reply> {
    let mut live = enter(context, request).await?;
    let observed = live.observe().await.map(|(snapshot, _)| {
        let binding = snapshot.binding();
        let sight = Sight {
            snapshot_ref: binding.reference(),
            base_revision: binding.base_revision,
            snapshot_hash: binding.snapshot_hash,
            snapshot: (!request.compact).then(|| Box::new(snapshot)),
        };
        Outcome::Observed(sight).of(&live.session.state)
    });
    live.leave(observed).await
}

pub async fn step(context: &Context, request: &SessionRequest, input: &Path) -> Result<Reply> {
    let proposal = Proposal::read(&context.project().dir.join(input))?;
    propose(
        Session::open(context, request).await?,
        proposal,
        Origin::Planner,
        request.compact,
    )
    .await
}

/// Observes, and lists what a person can choose from for [`manual`].
pub async fn choices(
    context: &Context,
    request: &SessionRequest,
) -> Result<(Binding, Vec<Choice>)> {
    let mut live = enter(context, request).await?;
    let observed = live
        .observe()
        .await
        .map(|(snapshot, tree)| (snapshot.binding(), Choice::all_in(&tree)));
    live.leave(observed).await
}

/// A step that a person chose. It passes the same checks as any other.
pub async fn manual(
    context: &Context,
    request: &SessionRequest,
    binding: Binding,
    deed: JourneyAction,
) -> Result<Reply> {
    let session = Session::open(context, request).await?;
    let before = proposal::activity_of(
        &session.state.terms.target.package_name,
        &session.tree_of(&binding)?,
    )?;
    let proposal = Proposal {
        deed,
        activity: Beginning { before },
        expect: None,
        binding,
    };
    propose(session, proposal, Origin::ManualOverride, request.compact).await
}

pub async fn bridge(
    context: &Context,
    request: &SessionRequest,
    bridge: BridgeRequest,
) -> Result<Reply> {
    let BridgeRequest {
        scenario,
        trigger_locator,
        description,
        return_timeout_ms,
        escape_timeout_ms,
        flow,
    } = bridge;
    let description = match (
        description
            .as_deref()
            .map(str::trim)
            .filter(|text| !text.is_empty()),
        scenario,
    ) {
        (Some(text), _) => text,
        (None, BridgeScenario::PhotoCapture) => "Take a photo with the camera",
        (None, BridgeScenario::PickImage) => "Pick an image",
        (None, BridgeScenario::PickFile) => "Pick a file",
        (None, BridgeScenario::Custom) => {
            return Err(Error::input(
                FailureCode::ConfigInvalid,
                "a custom bridge needs a description",
            )
            .hint("pass --description"));
        }
    };
    let (description, escaped_package_name, external_steps) = (description.to_owned(), None, None);
    let bridge = Bridge {
        scenario,
        description,
        trigger_locator,
        return_timeout_ms,
        escape_timeout_ms,
        escaped_package_name,
        flow,
        external_steps,
    };
    let mut live = enter(context, request).await?;
    let outcome = async {
        let (snapshot, tree) = live.observe().await?;
        let before = proposal::activity_of(&live.session.state.terms.target.package_name, &tree)?;
        let proposal = Proposal {
            deed: JourneyAction::Bridge(bridge),
            activity: Beginning { before },
            expect: None,
            binding: snapshot.binding(),
        };
        proposal
            .check()
            .map_err(|cause| malformed(FailureCode::ConfigInvalid, "--trigger-locator", cause))?;
        match live.session.judge(proposal, Origin::ManualOverride)? {
            Verdict::Admitted(admitted) => live.execute(*admitted, request.compact).await,
            Verdict::Challenged(reply) => Ok(*reply),
        }
    };
    let outcome = outcome.await;
    live.leave(outcome).await
}

pub async fn confirm(
    context: &Context,
    request: &SessionRequest,
    challenge_id: &str,
    decision: Decision,
) -> Result<Reply> {
    let mut session = Session::open(context, request).await?;
    let challenge = super::status::challenge_in(&session.state, challenge_id)?;
    let (proposal, origin) = session
        .state
        .challenged
        .clone()
        .ok_or_else(|| Error::internal("a challenge has no proposal"))?;
    let withdrawal = |code: FailureCode| Change::Withdrawn {
        challenge_id: challenge_id.to_owned(),
        code,
    };
    let approval_mode = match decision {
        Decision::Decline => {
            session.record(withdrawal(FailureCode::Declined))?;
            return Ok(Outcome::Declined {
                challenge_id: challenge.challenge_id,
            }
            .of(&session.state));
        }
        _ if challenge.has_expired() => {
            return Err(session::confirmation_required(format!(
                "the challenge expired at {:.0}",
                challenge.expires_at
            ))
            .hint("decline it, observe, and propose the step again"));
        }
        Decision::ApproveHere => ApprovalMode::LocalTty,
        Decision::ApproveDelegated => ApprovalMode::Delegated,
    };
    let tree = session.tree_of(&proposal.binding)?;
    let approval = Some(Approval {
        challenge_id: challenge.challenge_id,
        approval_mode,
    });
    let admitted = Admitted {
        approval,
        ..session.admit(proposal, origin, &tree)?
    };
    let mut live = Live::enter(session).await?;
    let outcome = match live.require_fresh(&admitted.proposal).await {
        Ok(()) => live.execute(admitted, request.compact).await,
        // Consent was for that screen alone.
        Err(error) if error.code == FailureCode::SnapshotStale => live
            .session
            .record(withdrawal(FailureCode::SnapshotStale))
            .and(Err(error)),
        Err(error) => Err(error),
    };
    live.leave(outcome).await
}

async fn enter(context: &Context, request: &SessionRequest) -> Result<Live> {
    let session = Session::open(context, request).await?;
    session.require_growing()?;
    Live::enter(session).await
}

async fn propose(
    mut session: Session,
    proposal: Proposal,
    origin: Origin,
    is_compact: bool,
) -> Result<Reply> {
    let admitted = match session.judge(proposal, origin)? {
        Verdict::Admitted(admitted) => *admitted,
        Verdict::Challenged(reply) => return Ok(*reply),
    };
    let mut live = Live::enter(session).await?;
    let outcome = match live.require_fresh(&admitted.proposal).await {
        Ok(()) => live.execute(admitted, is_compact).await,
        Err(error) => Err(error),
    };
    live.leave(outcome).await
}

impl Session {
    /// The screen that a binding names, if the binding is the current one.
    fn tree_of(&self, binding: &Binding) -> Result<Tree> {
        let state = &self.state;
        let is_current = binding.generation_id == state.id
            && state.terms.bindings.snapshot_hash.as_ref() == Some(&binding.snapshot_hash);
        match &state.sighting {
            Some((revision, sighting)) if is_current && *revision == binding.base_revision => {
                self.recorder.view()?.observed(sighting.observation)
            }
            _ => Err(proposal::stale(format!(
                "the proposal is not bound to the latest snapshot: it names revision {}, and the generation is at {}",
                binding.base_revision, state.revision
            ))),
        }
    }

    /// Checks a proposal against its snapshot and the policy. A risky one is logged as a challenge.
    fn judge(&mut self, mut proposal: Proposal, origin: Origin) -> Result<Verdict> {
        self.require_growing()?;
        let (tree, target) = (self.tree_of(&proposal.binding)?, &self.state.terms.target);
        let survey = self
            .state
            .sighting
            .as_ref()
            .map(|(_, sighting)| sighting.survey.clone())
            .unwrap_or_default();
        proposal = session::concealed(&self.recorder, &proposal)?;
        let touched = proposal.fit(&target.package_name, &tree, &survey)?;
        let element = touched.first().map(|&index| &tree.elements[index]);
        if let JourneyAction::InputText { text } = &mut proposal.deed
            && element.is_some_and(|field| field.secure)
        {
            *text = self.protect(text);
        }
        let subject = element
            .map(|element| format!(" {}", element.summary()))
            .unwrap_or_default();
        let deed = format!(
            "{}{subject} on {}",
            proposal.deed.name(),
            proposal.activity.before
        );
        match risk::assess(&target.interaction_policy, &proposal.deed, &tree, &touched) {
            Risk::Safe => Ok(Verdict::Admitted(Box::new(
                self.admit(proposal, origin, &tree)?,
            ))),
            Risk::Forbidden => Err(Error::check_failed(
                FailureCode::ActionForbidden,
                format!("the context's policy forbids it to {deed}"),
            )
            .hint("reach the goal another way; the policy is fixed for a generation")),
            Risk::NeedsConfirmation(reason) => {
                let challenge =
                    Challenge::new(&self.state, &proposal, origin, format!("{deed} ({reason})"));
                self.record(Change::Challenged {
                    challenge: challenge.clone(),
                    proposal: Box::new(proposal),
                    origin,
                })?;
                Ok(Verdict::Challenged(Box::new(
                    Outcome::ConfirmationRequired { challenge }.of(&self.state),
                )))
            }
        }
    }

    /// A later command cannot know what an earlier one typed, so a second password gets a name of its own.
    fn protect(&self, password: &str) -> String {
        let (steps, usual) = (&self.state.candidate_steps, secrets::placeholder(PASSWORD));
        let is_taken = self.recorder.secrets().knows(PASSWORD)
            || steps.iter().any(
                |step| matches!(&step.deed, JourneyAction::InputText { text } if text.contains(&usual)),
            );
        let name = if is_taken {
            format!("{PASSWORD}_{}", steps.len())
        } else {
            PASSWORD.to_owned()
        };
        self.recorder.secrets().protect(&name, password)
    }

    fn admit(&self, proposal: Proposal, origin: Origin, tree: &Tree) -> Result<Admitted> {
        let (mut deed, mut flow) = (proposal.pinned_deed(tree)?, None);
        if let JourneyAction::Bridge(bridge) = &mut deed
            && let Some(name) = bridge.flow.take()
        {
            let bound = flow.insert(self.bound_flow(&name)?);
            (bridge.escaped_package_name, bridge.external_steps) = (
                Some(bound.escaped_package_name.clone()),
                Some(bound.steps.clone()),
            );
        }
        let steps = journey::compile_action(
            0,
            &deed,
            &self.config.run.package_name,
            self.config.idle.timeout_ms,
        )?;
        journey::require_secrets(&steps, &self.recorder.secrets())?;
        Ok(Admitted {
            proposal,
            origin,
            approval: None,
            deed,
            flow,
        })
    }

    fn bound_flow(&self, name: &str) -> Result<ExternalFlow> {
        let binding = self
            .state
            .terms
            .external_flows
            .iter()
            .find(|binding| *binding.name == *name)
            .ok_or_else(|| {
                Error::input(
                    FailureCode::ExternalFlowNotFound,
                    format!("the External Flow {name} is not bound to this generation"),
                )
                .hint("name it with --external-flow at `generation start`")
            })?;
        binding.reread(&self.workspace)
    }
}
