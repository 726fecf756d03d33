//! What `confirm` and `manual` ask a person. No lock is held while they think.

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
    let is_approved =
        question::agrees(context, &format!("Allow {}?", challenge.action_summary)).await?;
    Ok(if is_approved {
        Decision::ApproveHere
    } else {
        Decision::Decline
    })
}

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
    let (verb, wanted) = match action {
        ManualAction::Click => ("click", "the element's number"),
        ManualAction::LongClick => ("long", "the element's number"),
        ManualAction::InputText => ("type", "the text"),
        ManualAction::Swipe => ("swipe", "the element's number, and up, down, left or right"),
        ManualAction::ScrollTo => (
            "scroll",
            "the list's number, the finger's direction, and the text to find",
        ),
        ManualAction::Back => ("back", ""),
        ManualAction::Wait => ("wait", ""),
    };
    let (binding, choices) = generation::choices(context, request).await?;
    let mut prompt = Terminal::for_stream(&io::stderr());
    picker::list(
        &mut prompt,
        if wanted.contains("number") {
            &choices
        } else {
            &[]
        },
    );
    prompt.styled(Tone::Strong, wanted).plain(" > ");
    let answer = if wanted.is_empty() {
        String::new()
    } else {
        question::ask(context, &prompt).await?
    };
    match picker::understand(&format!("{verb} {answer}"), &choices) {
        Ok(Answer::Step(deed)) => generation::manual(context, request, binding, *deed).await,
        _ => Err(
            Error::input(FailureCode::ConfigInvalid, format!("that is not {wanted}"))
                .hint("nothing was done; run it again"),
        ),
    }
}
