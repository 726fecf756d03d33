//! Waits for the app to log a line.

use retap_store::{EventKind, LogPattern};
use tokio::time::Instant;

use super::Halt;
use super::actions::Attempt;
use crate::runner::log_lines::LogMatcher;

impl Attempt<'_> {
    /// Lines count from the start of the latest step that was no assertion.
    pub(super) async fn assert_log(&mut self, pattern: &LogPattern) -> Result<(), Halt> {
        let (matcher, deadline) = (LogMatcher::new(pattern)?, self.deadline());
        let mut next = self.stage.acted_at;
        loop {
            let events = self.stage.feed.recorder.events_since(next)?;
            next += events.len() as u64;
            let mut own = events
                .iter()
                .filter(|event| event.surface == Some(self.stage.feed.surface));
            if own.any(
                |event| matches!(&event.kind, EventKind::Signal(signal) if matcher.accepts(signal)),
            ) {
                return Ok(());
            }
            let patience = deadline.saturating_duration_since(Instant::now());
            if patience.is_zero() {
                return Err(matcher.failure().into());
            }
            self.stage.driver.logged(patience).await?;
        }
    }
}
