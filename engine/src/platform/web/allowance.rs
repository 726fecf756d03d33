//! How much of one kind of signal a page may put in the log.

use retap_store::Signal;

use crate::driver::Feed;

/// A count for each step, which stops a burst, and a reserve for the run, which stops a steady flood.
pub(super) struct Allowance {
    what: &'static str,
    per_step: usize,
    taken: usize,
    reserve: usize,
    /// What each input adds to the reserve, so that a long run is not mistaken for a flood.
    income: usize,
    has_complained: bool,
}

impl Allowance {
    pub const fn new(what: &'static str, per_step: usize, reserve: usize, income: usize) -> Self {
        Self {
            what,
            per_step,
            taken: 0,
            reserve,
            income,
            has_complained: false,
        }
    }

    /// Called before each input.
    pub fn renew(&mut self) {
        (self.taken, self.has_complained) = (0, false);
        self.reserve = self.reserve.saturating_add(self.income);
    }

    /// Whether one more may be logged. The first refusal in a step is logged instead.
    pub fn admits(&mut self, feed: &Feed, cost: usize) -> bool {
        let what = match self.reserve.checked_sub(cost) {
            Some(left) if self.taken < self.per_step => {
                (self.reserve, self.taken) = (left, self.taken + 1);
                return true;
            }
            _ if std::mem::replace(&mut self.has_complained, true) => return false,
            Some(_) => format!("{} beyond {} in one step", self.what, self.per_step),
            None => format!("{} beyond the limit for one run", self.what),
        };
        feed.signal(Signal::Dropped { what });
        false
    }
}
