//! Limits how much of one kind of signal a page may put in the log.

use retap_store::Signal;

use crate::driver::Feed;

/// A count for each step, which stops a burst, and a reserve for the run, which stops a steady flood.
pub(super) struct Quota {
    /// The signals that are limited, in the plural.
    what: &'static str,
    max_per_step: usize,
    count_in_step: usize,
    reserve: usize,
    /// What each input adds to the reserve, so that a long run is not mistaken for a flood.
    refill: usize,
    has_logged_drop: bool,
}

impl Quota {
    pub const fn new(
        what: &'static str,
        max_per_step: usize,
        reserve: usize,
        refill: usize,
    ) -> Self {
        Self {
            what,
            max_per_step,
            count_in_step: 0,
            reserve,
            refill,
            has_logged_drop: false,
        }
    }

    /// Starts a new count. It is called before each input.
    pub fn renew(&mut self) {
        self.count_in_step = 0;
        self.has_logged_drop = false;
        self.reserve = self.reserve.saturating_add(self.refill);
    }

    /// Takes `cost` from the quota, and says whether the signal may be logged. The first refusal in a step is logged.
    pub fn try_take(&mut self, feed: &Feed, cost: usize) -> bool {
        let has_reserve = cost <= self.reserve;
        if has_reserve && self.count_in_step < self.max_per_step {
            self.reserve -= cost;
            self.count_in_step += 1;
            return true;
        }
        if !self.has_logged_drop {
            self.has_logged_drop = true;
            let what = if has_reserve {
                format!("{} beyond {} in one step", self.what, self.max_per_step)
            } else {
                format!("{} beyond the limit for one run", self.what)
            };
            feed.signal(Signal::Dropped { what });
        }
        false
    }
}
