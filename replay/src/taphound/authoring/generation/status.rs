//! The commands that need no device: `status`, `list`, `recover` and `archive`.

use std::time::{Duration, Instant};

use retap_engine::runner::Runner;
use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result};
use tracing::debug;

use super::challenge::Challenge;
use super::job;
use super::reply::{Inspection, Outcome, PendingChallenge, Recovery, Reply};
use super::session::{self, Session, SessionRequest};
use super::state::{Change, Lifecycle, State};

/// A longer timeout is cut to this, so that its deadline cannot overflow.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// Reports where a generation stands. With a `timeout`, it first waits for any command or job on it.
pub async fn status(
    context: &Context,
    request: &SessionRequest,
    timeout: Option<Duration>,
) -> Result<Reply> {
    if let Some(timeout) = timeout {
        wait_until_unowned(context, &request.id, timeout).await?;
    }
    let state = read(context, request)?;
    let pending = |challenge: Challenge| PendingChallenge {
        expired: challenge.has_expired(),
        challenge,
    };
    let inspection = Inspection {
        state: state.lifecycle,
        candidate_step_count: state.candidate_steps.len(),
        in_flight: state.in_flight.clone(),
        pending_confirmation: state.pending_confirmation.clone().map(pending),
        verification: state.verification.clone(),
        publication: state.publication.clone(),
        recovery: Recovery::of(&state),
    };
    let outcome = Outcome::Inspected(Box::new(inspection));
    Ok(Reply::about(&state, outcome))
}

async fn wait_until_unowned(context: &Context, id: &str, timeout: Duration) -> Result<()> {
    let entry = session::find(context, id)?;
    let deadline = Instant::now() + timeout.min(MAX_TIMEOUT);
    while job::is_running(context, &entry.id) || entry.is_owned() {
        session::wait_for_next_poll(context).await?;
        if Instant::now() >= deadline {
            debug!(
                ?timeout,
                "stopped waiting for the generation's command or job to end"
            );
            return Err(session::being_finalized());
        }
    }
    Ok(())
}

/// Lists the project's generations. One that cannot be read is reported as progress and left out.
pub fn list(context: &Context) -> Reply {
    let mut sessions = Vec::new();
    for entry in session::entries(context) {
        match session::read(context, &entry) {
            Ok(Some(state)) => sessions.push(state),
            Ok(None) => debug!("skipped a generation whose start never finished"),
            Err(error) => context.progress(format!("{}: {error}", entry.id)),
        }
    }
    Reply::new(Outcome::Listed { sessions })
}

/// Returns the challenge that a person is asked to decide on.
pub fn pending_challenge(
    context: &Context,
    request: &SessionRequest,
    challenge_id: &str,
) -> Result<Challenge> {
    challenge_in(&read(context, request)?, challenge_id)
}

/// Discards the unfinished step or replay. It does not repeat anything.
pub async fn recover(context: &Context, request: &SessionRequest) -> Result<Reply> {
    let mut session = Session::open(context, request).await?;
    let recovery = Recovery::of(&session.state);
    if !recovery.available {
        let message = "the generation has nothing to recover from";
        return Err(
            Error::check_failed(FailureCode::RecoveryUnavailable, message)
                .hint("`retap generation status` shows where it stands"),
        );
    }
    session.record(Change::Recovered)?;
    let outcome = Outcome::Recovered {
        action_may_have_executed: recovery.action_may_have_executed,
        previous_attempt_outcome: recovery.attempt_outcome,
    };
    Ok(Reply::about(&session.state, outcome))
}

/// Ends the generation and seals its run.
pub async fn archive(context: &Context, request: &SessionRequest) -> Result<Reply> {
    let mut session = Session::open(context, request).await?;
    // An archived generation can still be opened only if an earlier command was cut off while sealing it.
    if session.state.lifecycle != Lifecycle::Archived {
        session.require_idle()?;
        session.record(Change::Archived)?;
    }
    let runner = Runner::on(context, session.recorder)?;
    runner.finish(Ok(())).await?;
    Ok(Reply::about(&session.state, Outcome::Archived))
}

/// Returns the pending challenge, and fails unless it has the given id.
pub(super) fn challenge_in(state: &State, challenge_id: &str) -> Result<Challenge> {
    if let Some(challenge) = &state.pending_confirmation
        && challenge.challenge_id == challenge_id
    {
        return Ok(challenge.clone());
    }
    let message = format!("no challenge {challenge_id:?} is pending; each can be used once");
    Err(session::confirmation_required(message)
        .hint("`retap generation status` shows the pending one"))
}

/// Reads the state without waiting for the lock, and checks that the config is the bound one.
fn read(context: &Context, request: &SessionRequest) -> Result<State> {
    let entry = session::find(context, &request.id)?;
    let state = session::read(context, &entry)?.ok_or_else(|| session::not_found(&request.id))?;
    session::bound_config(context, request, &state)?;
    Ok(state)
}
