//! Tells whether the app's process has crashed or ended, from the device's status and from logcat.

use std::time::Duration;

use retap_store::{Error, FailureCode, Result};
use tracing::debug;

use super::logcat::{Logcat, LogcatFilter};
use super::status::Status;

/// How long a crash report may take to arrive after the process has gone.
const CRASH_REPORT_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) enum ProcessState {
    /// The driver has not launched the app, or is about to launch it again.
    Unknown,
    Launched,
    /// The process has ended. The text is the message for the user.
    Ended(String),
}

impl ProcessState {
    /// Updates the state, and fails if the app that was launched is no longer running.
    pub async fn check(
        &mut self,
        package: &str,
        status: &Status,
        logcat: &mut Logcat,
    ) -> Result<()> {
        logcat.update_filter(|filter| filter.learn(&status.processes));
        if let Self::Launched = self
            && let Some(message) = find_exit(package, status, logcat).await
        {
            *self = Self::Ended(message);
        }
        if let Self::Ended(message) = self {
            let error = Error::check_failed(FailureCode::AppCrashed, message.clone());
            return Err(error.hint("`retap log RUN` shows its logcat"));
        }
        Ok(())
    }
}

/// Returns how the app ended, or `None` if it is still running.
async fn find_exit(package: &str, status: &Status, logcat: &mut Logcat) -> Option<String> {
    let is_gone = status.processes.is_empty() && status.package() != package;
    if is_gone || logcat.filter().is_reporting_on_app() {
        debug!(is_gone, "waiting for a crash report");
        logcat.wait_for_crash(CRASH_REPORT_TIMEOUT).await;
    }
    if is_gone {
        logcat.update_filter(LogcatFilter::report_fatal_signal);
    }
    let crash = logcat.filter().take_crash();
    match crash {
        Some(cause) => Some(format!("{package} crashed: {cause}")),
        None if is_gone => Some(format!("the process of {package} has ended")),
        None => None,
    }
}
