//! Shows the screen of a running session.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_store::{Action, Catalogue, Error, FailureCode, Purpose, Result, Step};

use super::target::{self, TargetLook};
use crate::run::session::{Command, Host, Request, background};

pub(crate) struct LiveSession<'a> {
    run_id: String,
    catalogue: Catalogue,
    owner: Owner<'a>,
}

/// The process that holds a session.
enum Owner<'a> {
    ThisProcess(&'a mut Host),
    Background,
    /// Another process's MCP server, which takes requests from its own client only.
    Unreachable,
}

impl<'a> LiveSession<'a> {
    /// Finds this process's own session, else the shell's, else the project's newest.
    pub fn find(context: &Context, host: Option<&'a mut Host>) -> Option<Self> {
        if let Some(host) = host
            && let Some(run_id) = host.run_id()
        {
            return Some(Self {
                run_id: run_id.to_owned(),
                catalogue: host.catalogue()?.clone(),
                owner: Owner::ThisProcess(host),
            });
        }
        let mut live = context.catalogue.list();
        live.retain(|entry| entry.is_for(Purpose::Session) && entry.is_owned());
        let background_id = background::run_id(context);
        let in_background = live
            .iter()
            .find(|entry| Some(&entry.id) == background_id.as_ref());
        let (entry, owner) = match in_background {
            Some(entry) => (entry, Owner::Background),
            None => (live.first()?, Owner::Unreachable),
        };
        Some(Self {
            run_id: entry.id.clone(),
            catalogue: context.catalogue.clone(),
            owner,
        })
    }

    /// Performs the actions as steps of the session, and describes the resulting screen.
    pub async fn look(
        self,
        context: &Context,
        actions: Vec<Action>,
        out: Option<PathBuf>,
    ) -> Result<TargetLook> {
        let is_passive = actions.is_empty();
        let mut steps: Vec<Step> = actions.into_iter().map(Step::from).collect();
        if is_passive {
            // The app may have changed since the session's last step.
            steps.push(Action::Settle.into());
        }
        let request = Request::Do(Command::Perform(steps));
        let reply = match self.owner {
            Owner::ThisProcess(host) => Some(host.handle(context, request).await?),
            Owner::Background => Some(background::send(context, request).await?),
            Owner::Unreachable if is_passive => None,
            Owner::Unreachable => {
                let message = format!("run {} is the session of an MCP client", self.run_id);
                return Err(Error::input(FailureCode::SessionActive, message)
                    .hint("only that client can act on it; name a target to open the app afresh"));
            }
        };
        let run = self.catalogue.open(&self.run_id)?;
        let mut look = target::describe(&self.catalogue, &run, out)?;
        look.failure = reply.and_then(|reply| reply.failure());
        Ok(look)
    }
}
