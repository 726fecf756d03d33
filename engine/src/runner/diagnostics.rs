//! What `retap -v` shows about a step: its place in the run, its kind, its outcome and its duration.
//!
//! An action holds locators, URLs and typed text, and a failure's message may quote the app. Only
//! kinds and codes are logged, so that no secret can reach the diagnostic log.

use std::time::Duration;

use retap_store::{Action, Result, StepResult};
use tracing::{Span, debug, debug_span};

/// Returns the span for all events of a step. `index` counts from 0, which is usually the launch.
pub(super) fn step_span(index: usize, action: &Action) -> Span {
    debug_span!("step", index, action = %kind_of(action))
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

fn kind_of(action: &Action) -> &'static str {
    match action {
        Action::Launch { .. } => "launch",
        Action::Open { .. } => "open",
        Action::Reload => "reload",
        Action::Back => "back",
        Action::Tap { .. } => "tap",
        Action::TapAt { .. } => "tap_at",
        Action::LongPress { .. } => "long_press",
        Action::Hover { .. } => "hover",
        Action::Type { .. } => "type",
        Action::Select { .. } => "select",
        Action::Upload { .. } => "upload",
        Action::Press { .. } => "press",
        Action::Swipe { .. } => "swipe",
        Action::Stroke { .. } => "stroke",
        Action::ScrollTo { .. } => "scroll_to",
        Action::Reveal { .. } => "reveal",
        Action::Drag { .. } => "drag",
        Action::Login { .. } => "login",
        Action::Request(_) => "request",
        Action::Wait { .. } => "wait",
        Action::Settle => "settle",
        Action::Screenshot { .. } => "screenshot",
        Action::WaitFor { .. } => "wait_for",
        Action::AssertScreen { .. } => "assert_screen",
        Action::AssertExists { .. } => "assert_exists",
        Action::AssertAbsent { .. } => "assert_absent",
        Action::AssertText { .. } => "assert_text",
        Action::AssertUrl { .. } => "assert_url",
        Action::AssertNoFinding { .. } => "assert_no_finding",
        Action::AssertActivity { .. } => "assert_activity",
        Action::AssertPackage { .. } => "assert_package",
        Action::AssertLog { .. } => "assert_log",
        Action::AssertAi { .. } => "assert_ai",
    }
}
