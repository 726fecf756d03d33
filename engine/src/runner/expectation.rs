//! The conditions that a caller can add to a step.

use std::time::Duration;

use retap_store::{Failure, Tree};

/// What the screen must show once a step is done. The step waits for it, and fails without it.
pub trait Expectation: Send + Sync {
    /// Says whether the screen is the expected one.
    fn judge(&self, tree: &Tree) -> Result<(), Failure>;

    /// Returns how long to wait for such a screen. The step's own timeout applies if it is longer.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// Returns a failure that holds whatever the screen shows. It ends the wait and fails the step.
    fn immediate_failure(&self) -> Option<Failure> {
        None
    }

    /// Says whether the step's screenshot should be taken again.
    ///
    /// The runner sets no limit on retakes, so this must soon return `false`.
    fn wants_retake(&self, _png: &[u8]) -> bool {
        false
    }

    /// Returns what is wrong with the way that the screen is drawn.
    fn judge_screenshot(&self, _tree: &Tree, _png: &[u8]) -> Option<Failure> {
        None
    }
}
