//! The two reasons why a step stops early: it failed, or the run cannot go on.

use retap_store::{Error, ErrorKind, Failure, FailureCode, Result};
use tokio::time::{Instant, timeout_at};

use crate::screen::missing_script;

pub(super) enum Halt {
    /// The step failed, and later steps can still run.
    Failed(Failure),
    /// The run cannot go on.
    Fatal(Error),
}

impl Halt {
    /// Splits an outcome, so that `?` returns a fatal error and leaves a failure to the caller.
    pub fn separate<T>(outcome: Result<T, Self>) -> Result<Result<T, Failure>> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Failed(failure)) => Ok(Err(failure)),
            Err(Self::Fatal(error)) => Err(error),
        }
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Halt {
    /// A driver reports an app that died or hung as `CheckFailed`, which fails only the step.
    fn from(error: Error) -> Self {
        let error = missing_script::reclassify_crash(error);
        if error.kind != ErrorKind::CheckFailed {
            return Self::Fatal(error);
        }
        let code = match error.code {
            FailureCode::UiSnapshotFailed => FailureCode::SnapshotFailed,
            FailureCode::UiSnapshotInvalid => FailureCode::SnapshotInvalid,
            _ => FailureCode::Crashed,
        };
        Self::Failed(Failure::new(code, error.message))
    }
}

/// Runs `work` until the run's deadline. After the deadline, the work is not started at all.
pub(super) async fn within_deadline<T>(
    deadline: Option<Instant>,
    work: impl Future<Output = Result<T, impl Into<Halt>>>,
) -> Result<T, Halt> {
    let outcome = match deadline {
        None => work.await,
        Some(deadline) if Instant::now() >= deadline => return Err(out_of_time()),
        Some(deadline) => timeout_at(deadline, work)
            .await
            .map_err(|_| out_of_time())?,
    };
    outcome.map_err(Into::into)
}

fn out_of_time() -> Halt {
    Halt::Failed(Failure::new(
        FailureCode::OutOfTime,
        "the time budget ran out while the app was still busy",
    ))
}
