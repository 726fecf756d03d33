//! The verbs that need no device: `status`, `list`, `recover` and `archive`.

use std::time::{Duration, Instant};

use retap_engine::runner::Runner;
use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result};

use super::job;
use super::proposal::Challenge;
use super::reply::{Inspection, Outcome, PendingChallenge, Recovery, Reply};
use super::session::{self, Session, SessionRequest};
use super::state::{Change, State};

/// With `patience`, first waits for whatever command or job is at work on the generation.
pub async fn status(
    context: &Context,
    request: &SessionRequest,
    patience: Option<Duration>,
) -> Result<Reply> {
    if let Some(patience) = patience {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let (entry, deadline) = (
            session::find(context, &request.id)?,
            Instant::now() + patience.min(LONGEST),
        );
        while job::is_running(context, &entry.id) || entry.is_owned() {
            if !session::pause(context, deadline).await? {
                return Err(session::being_finalized());
            }
        }
    }
    let state = read(context, request)?;
    let pending = |challenge: Challenge| PendingChallenge {
        expired: challenge.has_expired(),
        challenge,
    };
    let inspection = Inspection {
        state: state.standing,
        candidate_step_count: state.candidate_steps.len(),
        in_flight: state.in_flight.clone(),
        pending_confirmation: state.pending_confirmation.clone().map(pending),
        verification: state.verification.clone(),
        publication: state.publication.clone(),
        recovery: Recovery::of(&state),
    };
    Ok(Outcome::Inspected(Box::new(inspection)).of(&state))
}

/// One that cannot be read is reported as progress, and left out.
pub fn list(context: &Context) -> Reply {
    let read = |entry| {
        session::read(context, &entry)
            .inspect_err(|error| context.progress(format!("{}: {error}", entry.id)))
            .ok()?
    };
    Outcome::Listed {
        sessions: session::entries(context)
            .into_iter()
            .filter_map(read)
            .collect(),
    }
    .alone()
}

/// What a person is asked to decide on.
pub fn pending_challenge(
    context: &Context,
    request: &SessionRequest,
    challenge_id: &str,
) -> Result<Challenge> {
    challenge_in(&read(context, request)?, challenge_id)
}

/// Forgets the unfinished step or replay. It repeats nothing.
pub async fn recover(context: &Context, request: &SessionRequest) -> Result<Reply> {
    let mut session = Session::open(context, request).await?;
    let Recovery {
        available,
        action_may_have_executed,
        attempt_outcome,
        ..
    } = Recovery::of(&session.state);
    if !available {
        return Err(Error::check_failed(
            FailureCode::RecoveryUnavailable,
            "the generation has nothing to recover from",
        )
        .hint("`retap generation status` shows where it stands"));
    }
    session.record(Change::Recovered)?;
    Ok(Outcome::Recovered {
        action_may_have_executed,
        previous_attempt_outcome: attempt_outcome,
    }
    .of(&session.state))
}

/// Ends the generation and seals its run.
pub async fn archive(context: &Context, request: &SessionRequest) -> Result<Reply> {
    let mut session = Session::open(context, request).await?;
    // One that is archived and still open was cut off while it was being sealed.
    if session.state.standing != super::state::Standing::Archived {
        session.require_calm()?;
        session.record(Change::Archived)?;
    }
    Runner::on(context, session.recorder)?
        .finish(Ok(()))
        .await?;
    Ok(Outcome::Archived.of(&session.state))
}

pub(super) fn challenge_in(state: &State, challenge_id: &str) -> Result<Challenge> {
    state
        .pending_confirmation
        .clone()
        .filter(|challenge| challenge.challenge_id == challenge_id)
        .ok_or_else(|| {
            session::confirmation_required(format!(
                "no challenge {challenge_id:?} is pending; each can be used once"
            ))
            .hint("`retap generation status` shows the pending one")
        })
}

fn read(context: &Context, request: &SessionRequest) -> Result<State> {
    let state = session::read(context, &session::find(context, &request.id)?)?
        .ok_or_else(|| session::not_found(&request.id))?;
    session::bound_config(context, request, &state)?;
    Ok(state)
}
