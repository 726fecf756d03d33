//! The limits on the actions and the time of an exploration.

use std::time::Duration;

use retap_engine::explore::{self, Limits};
use retap_store::{Error, FailureCode, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub actions: Option<usize>,
    pub timeout_seconds: Option<u64>,
}

impl Budget {
    /// The default number of actions for `ci` and `init`, where exploring is only part of the job.
    pub const BRIEF_ACTIONS: usize = 40;

    pub(crate) fn allowance(self, default_actions: usize) -> Result<Limits> {
        let timeout = match self.timeout_seconds {
            None => explore::DEFAULT_TIMEOUT,
            Some(0) => {
                return Err(
                    Error::input(FailureCode::ConfigInvalid, "the timeout is 0 seconds")
                        .hint("give at least 1, or leave it out"),
                );
            }
            Some(seconds) => Duration::from_secs(seconds),
        };
        Ok(Limits {
            actions: self.actions.unwrap_or(default_actions),
            timeout,
            ..Limits::default()
        })
    }
}
