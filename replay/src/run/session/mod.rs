//! Live sessions: one app held open and driven a request at a time, recorded as an ordinary run.
//!
//! The MCP server keeps a [`Host`] in its own process. The shell reaches one in a [`background`] process.

pub mod background;
mod draft;
mod entries;
mod live;
mod messages;
mod notices;
mod refs;
mod save;
mod shape;
pub mod steps;
mod teller;
mod view;

use retap_engine::support::Context;
use retap_store::{Catalogue, Error, FailureCode, Result};

pub use self::draft::draft_flow;
pub use self::live::FOCUS_ACTIONS;
use self::live::Session;
pub use self::messages::*;
pub use self::save::{Destination, SaveRequest, SavedFlow, save_flow};

/// Holds at most one session.
#[derive(Default)]
pub struct Host {
    session: Option<Session>,
}

impl Host {
    /// Cancelling the context gives up the request and keeps the session. An error outside the app ends it.
    pub async fn handle(&mut self, context: &Context, request: Request) -> Result<Reply> {
        match (request, self.session.take()) {
            (Request::Start(_), Some(session)) => {
                Err(already_live(self.session.insert(session).run_id()))
            }
            (Request::Start(start), None) => {
                let (session, reply) = Session::start(context, *start).await?;
                self.session = Some(session);
                Ok(reply)
            }
            (_, None) => Err(no_session()),
            (Request::End, Some(session)) => session.end(Ok(())).await,
            (Request::Do(command), Some(session)) => {
                let session = self.session.insert(session);
                let outcome = context
                    .cancel
                    .run_until_cancelled(session.obey(context, command))
                    .await;
                match (outcome, self.session.take_if(|session| session.is_broken())) {
                    (Some(Err(error)), Some(broken)) => broken.end(Err(error)).await,
                    (outcome, _) => outcome.unwrap_or_else(|| Err(Error::interrupted())),
                }
            }
        }
    }

    pub fn run_id(&self) -> Option<&str> {
        self.session.as_ref().map(Session::run_id)
    }

    /// Where the live session's run is kept.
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
