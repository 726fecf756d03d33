//! The questions that `confirm` and `manual` ask a person. No lock is held while waiting for an answer.

use std::io::{self, IsTerminal};

use retap_engine::support::Context;
use retap_replay::taphound::authoring::generation::{self, Decision, Reply, SessionRequest};
use retap_store::{Error, FailureCode, Result};

use crate::commands::taphound::picker::{self, Answer};
use crate::terminal::output::{Terminal, Tone};
use crate::terminal::question;

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "camelCase")]
pub enum ManualAction {
    Click,
    LongClick,
    InputText,
    Swipe,
    ScrollTo,
    Back,
    Wait,
}

impl ManualAction {
    /// Returns the picker's command for this action.
    fn picker_command(self) -> &'static str {
        match self {
            Self::Click => "click",
            Self::LongClick => "long",
            Self::InputText => "type",
            Self::Swipe => "swipe",
            Self::ScrollTo => "scroll",
            Self::Back => "back",
            Self::Wait => "wait",
        }
    }

    /// Describes what the person must enter, or returns `None` if the action needs nothing more.
    fn needed_input(self) -> Option<&'static str> {
        match self {
            Self::Click | Self::LongClick => Some("the element's number"),
            Self::InputText => Some("the text"),
            Self::Swipe => Some("the element's number, and up, down, left or right"),
            Self::ScrollTo => {
                Some("the list's number, the finger's direction, and the text to find")
            }
            Self::Back | Self::Wait => None,
        }
    }

    fn needs_element(self) -> bool {
        matches!(
            self,
            Self::Click | Self::LongClick | Self::Swipe | Self::ScrollTo
        )
    }
}

/// Asks whether to approve a challenge.
pub async fn decide(
    context: &Context,
    request: &SessionRequest,
    challenge_id: &str,
) -> Result<Decision> {
    let challenge = generation::pending_challenge(context, request, challenge_id)?;
    if !io::stdin().is_terminal() {
        return Err(Error::check_failed(
            FailureCode::RiskConfirmationRequired,
            format!(
                "there is no terminal to ask about: {}",
                challenge.action_summary
            ),
        )
        .hint("ask the user, and pass the answer as --decision approve or --decision decline"));
    }
    let question = format!("Allow {}?", challenge.action_summary);
    if question::agrees(context, &question).await? {
        Ok(Decision::ApproveHere)
    } else {
        Ok(Decision::Decline)
    }
}

/// Asks for the details of an action, and performs it as the next step.
pub async fn manual(
    context: &Context,
    request: &SessionRequest,
    action: ManualAction,
) -> Result<Reply> {
    if !io::stdin().is_terminal() {
        return Err(Error::check_failed(
            FailureCode::ManualStepRequired,
            "`manual` asks a person, and its input is not a terminal",
        )
        .hint("run it in a terminal, or propose the step with `retap generation step`"));
    }
    let (binding, choices) = generation::choices(context, request).await?;
    let mut answer = String::new();
    if let Some(needed) = action.needed_input() {
        let mut prompt = Terminal::for_stream(&io::stderr());
        if action.needs_element() {
            picker::present_choices(&mut prompt, &choices);
        }
        prompt.styled(Tone::Strong, needed).plain(" > ");
        answer = question::ask(context, &prompt).await?;
    }
    let line = format!("{} {answer}", action.picker_command());
    let Ok(Answer::Step(chosen)) = picker::parse_answer(&line, &choices) else {
        let message = format!("that is not {}", action.needed_input().unwrap_or_default());
        return Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint("nothing was done; run it again"));
    };
    generation::manual(context, request, binding, *chosen).await
}
