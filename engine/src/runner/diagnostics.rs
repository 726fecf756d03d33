//! What `retap -v` shows about a step: its place in the run, its kind, its outcome and its duration.
//!
//! An action holds locators, URLs and typed text, and a failure's message may quote the app. Only
//! kinds and codes are logged, so that no secret can reach the diagnostic log.

use std::time::Duration;

use retap_store::{Action, Result, StepResult};
use tracing::{Span, debug, debug_span};

/// Returns the span for all events of a step. `index` counts from 0, which is usually the launch.
pub(super) fn step_span(index: usize, action: &Action) -> Span {
    debug_span!("step", index, action = %action.name())
}

pub(super) fn log_step_end(outcome: &Result<StepResult>, duration: Duration) {
    let duration_ms = duration.as_millis();
    match outcome {
        Ok(result) => {
            let code = result.failure.as_ref().map(|failure| failure.code.as_str());
            debug!(status = ?result.status, code, duration_ms, "ended");
        }
        Err(error) => debug!(code = error.code.as_str(), duration_ms, "ended in an error"),
    }
}
