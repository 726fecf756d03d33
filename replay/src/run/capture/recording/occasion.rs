//! Why a client's page is read. That decides how long the client is held up for it.

use std::time::Duration;

/// The longest that an input is held back for a page that is still drawing.
const MAX_REST_WAIT: Duration = Duration::from_millis(40);
/// The last screen is the one that a test ends on, so it gets longer to come to rest than the others.
const MAX_FINAL_REST_WAIT: Duration = Duration::from_millis(150);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// An input is due, or a check has ended.
    Step,
    /// A field is about to be filled, right after another was.
    NextField,
    /// A script is about to run, right after an input or another script. It needs no reading, and the test may be
    /// polling the page or count on getting ahead of it.
    HastyScript,
    /// The context is about to close.
    Closing,
}

impl Occasion {
    pub fn max_wait(self) -> Duration {
        match self {
            Self::Step | Self::NextField => MAX_REST_WAIT,
            Self::HastyScript => Duration::ZERO,
            Self::Closing => MAX_FINAL_REST_WAIT,
        }
    }

    /// A screenshot costs more than the rest of a step. The one of a filled form shows each of its fields.
    pub fn takes_screenshot(self) -> bool {
        self != Self::NextField
    }
}
