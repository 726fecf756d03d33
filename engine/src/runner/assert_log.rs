//! The `assert_log` step, which waits for the app to log a line.

use retap_store::LogPattern;
use tokio::time::Instant;
use tracing::trace;

use super::Halt;
use super::attempt::Attempt;
use super::log_lines::LogMatcher;

impl Attempt<'_> {
    /// Looks at the lines since the start of the latest step that was not an assertion.
    pub(super) async fn assert_log(&mut self, pattern: &LogPattern) -> Result<(), Halt> {
        let matcher = LogMatcher::new(pattern)?;
        let deadline = self.deadline();
        let mut next_seq = self.surface.last_action_seq;
        loop {
            let events = self.recorder().events_since(next_seq)?;
            next_seq += events.len() as u64;
            let signals = self.surface.own_signals(&events);
            if signals.iter().any(|signal| matcher.accepts(signal)) {
                return Ok(());
            }
            let remaining = deadline.saturating_duration_since(Instant::now());
            if remaining.is_zero() {
                return Err(matcher.failure().into());
            }
            trace!("the app has not logged the line yet");
            self.surface.driver.logged(remaining).await?;
        }
    }
}
