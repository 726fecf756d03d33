//! Decides, without the device, whether a proposal may be performed.

use retap_engine::platform::android::WindowState;
use retap_store::secrets::{self, PASSWORD};
use retap_store::{Element, Error, FailureCode, Result, Tree};

use super::challenge::Challenge;
use super::proposal::{self, Binding, Proposal};
use super::reply::{Outcome, Reply};
use super::risk::{self, Risk};
use super::session::{self, Session};
use super::state::{Approval, Change, Origin};
use crate::taphound::authoring::flows::ExternalFlow;
use crate::taphound::journey::{self, JourneyAction};

/// What happens next to a valid proposal.
pub(super) enum Admission {
    Admitted(Box<Admitted>),
    /// The proposal needs confirmation. The reply holds the challenge.
    Challenged(Box<Reply>),
}

/// A proposal that has passed every check that needs no device.
pub(super) struct Admitted {
    pub proposal: Proposal,
    pub origin: Origin,
    pub approval: Option<Approval>,
    /// The proposal's action, with evidence for its target and with the steps of its External Flow.
    pub action: JourneyAction,
    pub flow: Option<ExternalFlow>,
}

impl Session {
    /// Returns the screen that a binding names. It fails unless that is the latest snapshot.
    pub fn bound_tree(&self, binding: &Binding) -> Result<Tree> {
        let state = &self.state;
        if let Some((revision, capture)) = &state.capture
            && binding.generation_id == state.id
            && binding.base_revision == *revision
            && state.setup.bindings.snapshot_hash.as_ref() == Some(&binding.snapshot_hash)
        {
            return self.recorder.view()?.observed(capture.observation);
        }
        Err(proposal::stale(format!(
            "the proposal is not bound to the latest snapshot: it names revision {}, and the generation is at {}",
            binding.base_revision, state.revision
        )))
    }

    /// Checks a proposal against its snapshot and the policy. A risky one is logged as a challenge.
    pub fn review(&mut self, proposal: Proposal, origin: Origin) -> Result<Admission> {
        self.require_accepts_steps()?;
        let tree = self.bound_tree(&proposal.binding)?;
        let target = &self.state.setup.target;
        let survey = match &self.state.capture {
            Some((_, capture)) => capture.survey.clone(),
            None => WindowState::default(),
        };
        let mut proposal = session::redacted(&self.recorder, &proposal)?;
        let touched = proposal.check_on_screen(&target.package_name, &tree, &survey)?;
        let element = touched.first().map(|&index| &tree.elements[index]);
        if let JourneyAction::InputText { text } = &mut proposal.action
            && element.is_some_and(|field| field.secure)
        {
            *text = self.protect_password(text);
        }

        let summary = summarize(&proposal, element);
        match risk::assess(
            &target.interaction_policy,
            &proposal.action,
            &tree,
            &touched,
        ) {
            Risk::Safe => {
                let admitted = self.admit(proposal, origin, &tree)?;
                Ok(Admission::Admitted(Box::new(admitted)))
            }
            Risk::Forbidden => {
                let message = format!("the context's policy forbids it to {summary}");
                Err(Error::check_failed(FailureCode::ActionForbidden, message)
                    .hint("reach the goal another way; the policy is fixed for a generation"))
            }
            Risk::NeedsConfirmation(reason) => {
                let reply = self.challenge(proposal, origin, format!("{summary} ({reason})"))?;
                Ok(Admission::Challenged(Box::new(reply)))
            }
        }
    }

    fn challenge(&mut self, proposal: Proposal, origin: Origin, summary: String) -> Result<Reply> {
        let challenge = Challenge::new(&self.state, &proposal, origin, summary);
        self.record(Change::Challenged {
            challenge: challenge.clone(),
            proposal: Box::new(proposal),
            origin,
        })?;
        let outcome = Outcome::ConfirmationRequired { challenge };
        Ok(Reply::about(&self.state, outcome))
    }

    /// Registers the text for a password field as a secret, and returns its placeholder.
    ///
    /// A later command cannot know what an earlier one typed, so a second password gets a name of its own.
    fn protect_password(&self, password: &str) -> String {
        let steps = &self.state.candidate_steps;
        let placeholder = secrets::placeholder(PASSWORD);
        let was_typed = steps.iter().any(|step| match &step.action {
            JourneyAction::InputText { text } => text.contains(&placeholder),
            _ => false,
        });
        let is_known = self.recorder.secrets().knows(PASSWORD);
        let name = if is_known || was_typed {
            format!("{PASSWORD}_{}", steps.len())
        } else {
            PASSWORD.to_owned()
        };
        self.recorder.secrets().protect(&name, password)
    }

    /// Completes the action of a safe or approved proposal, and checks that its secrets are known.
    pub fn admit(&self, proposal: Proposal, origin: Origin, tree: &Tree) -> Result<Admitted> {
        let mut action = proposal.action_with_evidence(tree)?;
        let mut flow = None;
        if let JourneyAction::Bridge(bridge) = &mut action
            && let Some(name) = bridge.flow.take()
        {
            let bound = self.bound_flow(&name)?;
            bridge.escaped_package_name = Some(bound.escaped_package_name.clone());
            bridge.external_steps = Some(bound.steps.clone());
            flow = Some(bound);
        }
        let app = &self.config.run.package_name;
        let steps = journey::compile_action(0, &action, app, self.config.idle.timeout_ms)?;
        journey::require_secrets(&steps, &self.recorder.secrets())?;
        Ok(Admitted {
            proposal,
            origin,
            approval: None,
            action,
            flow,
        })
    }

    /// Reads an External Flow that `start` bound.
    fn bound_flow(&self, name: &str) -> Result<ExternalFlow> {
        let bindings = &self.state.setup.external_flows;
        let Some(binding) = bindings.iter().find(|binding| *binding.name == *name) else {
            let message = format!("the External Flow {name} is not bound to this generation");
            return Err(Error::input(FailureCode::ExternalFlowNotFound, message)
                .hint("name it with --external-flow at `generation start`"));
        };
        binding.reread(&self.workspace)
    }
}

/// Describes a proposal for a person, as in `click button "Pay" on com.example.Cart`.
fn summarize(proposal: &Proposal, element: Option<&Element>) -> String {
    let action = proposal.action.name();
    let activity = &proposal.activity.before;
    match element {
        Some(element) => format!("{action} {} on {activity}", element.summary()),
        None => format!("{action} on {activity}"),
    }
}
