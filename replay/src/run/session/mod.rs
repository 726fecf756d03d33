//! Live sessions: one app held open and driven a request at a time, recorded as an ordinary run.
//!
//! The MCP server keeps a [`Host`] in its own process. The shell reaches one in a [`background`]
//! process. Both exchange the types in `messages`, with steps that [`steps`] builds.
//!
//! `live` carries out the requests. To describe a screen, `refs` numbers its controls and `entries`
//! turns it into lines, both with the help of `hierarchy`. `view` picks the lines that fit,
//! `presenter` leaves out what the caller has seen, and `activity` adds what the app did meanwhile.
//!
//! `save` writes a session as a Flow, and `draft` writes one from the project's map.

mod activity;
pub mod background;
mod draft;
mod entries;
mod hierarchy;
mod live;
mod messages;
mod presenter;
mod refs;
pub(crate) mod save;
pub mod steps;
mod view;

use retap_engine::support::Context;
use retap_store::{Catalogue, Error, FailureCode, Result};
use tracing::debug;

pub use self::draft::draft_flow;
pub use self::live::FOCUS_ACTIONS;
use self::live::Session;
pub use self::messages::*;
pub(crate) use self::save::without_origin;
pub use self::save::{Destination, SaveRequest, SavedFlow, save_flow};

/// Holds at most one session.
#[derive(Default)]
pub struct Host {
    session: Option<Session>,
}

impl Host {
    /// Handles one request.
    ///
    /// Cancelling the context abandons the request and keeps the session. An error that does not
    /// come from the app ends the session.
    pub async fn handle(&mut self, context: &Context, request: Request) -> Result<Reply> {
        match request {
            Request::Start(start) => self.start(context, *start).await,
            Request::Do(command) => self.execute(context, command).await,
            Request::End => {
                let session = self.session.take().ok_or_else(no_session)?;
                debug!("ending the session on request");
                session.end(Ok(())).await
            }
        }
    }

    async fn start(&mut self, context: &Context, start: Start) -> Result<Reply> {
        if let Some(run_id) = self.run_id() {
            return Err(already_live(run_id));
        }
        debug!("starting a session");
        let (session, reply) = Session::start(context, start).await?;
        self.session = Some(session);
        Ok(reply)
    }

    async fn execute(&mut self, context: &Context, command: Command) -> Result<Reply> {
        let session = self.session.as_mut().ok_or_else(no_session)?;
        let work = session.execute(context, command);
        let outcome = context.cancel.run_until_cancelled(work).await;
        let broken = self.session.take_if(|session| session.is_broken());
        match (outcome, broken) {
            (Some(Err(error)), Some(session)) => {
                debug!(code = %error.code, "an error ends the session");
                session.end(Err(error)).await
            }
            (Some(outcome), _) => outcome,
            (None, _) => {
                debug!("the request was cancelled");
                Err(Error::interrupted())
            }
        }
    }

    pub fn run_id(&self) -> Option<&str> {
        self.session.as_ref().map(Session::run_id)
    }

    /// Returns the catalogue that holds the live session's run.
    pub fn catalogue(&self) -> Option<&Catalogue> {
        self.session.as_ref().map(Session::catalogue)
    }

    /// Closes the app and seals the run, if there is one.
    pub async fn close(&mut self, outcome: Result<()>) {
        if let Some(session) = self.session.take() {
            session.end(outcome).await.ok();
        }
    }
}

fn no_session() -> Error {
    Error::input(FailureCode::SessionNotStarted, "no session is live").hint(
        "begin one with `start`; a session that was ended or left idle is in `retap runs list`",
    )
}

fn already_live(run_id: &str) -> Error {
    Error::input(
        FailureCode::SessionActive,
        format!("a session is already live, recording run {run_id}"),
    )
    .hint("go on with it, or `end` it first")
}
