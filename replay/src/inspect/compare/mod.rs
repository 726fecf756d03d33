//! Defines what counts as a difference between two runs. `diff` and both kinds of replay use this
//! module, so they cannot disagree.
//!
//! Two things do not count. One is text that each run generates anew (see
//! `retap_engine::screen::volatile`, and `records` for ids). The other is a change that the app
//! makes by itself, which one run observed a little earlier than the other (see `timing`).
//!
//! `history` indexes the events of one run. `screens` compares what two runs showed, and `writes`
//! compares what they sent, with `bodies` turning the payloads into lines and `drafts` knowing what
//! was saved half typed.

pub(crate) mod bodies;
mod drafts;
mod history;
mod records;
mod screens;
mod timing;
mod writes;

use retap_engine::screen::volatile::Evidence;

pub(crate) use history::{History, Moment};
pub(crate) use screens::{ComparableScreen, ScreenChanges, ScreenPart};
pub(crate) use writes::{WriteChange, WriteDifference};

/// The text that replaces each run's own origin before a comparison.
const OWN_ORIGIN: &str = "http://localhost:0";

/// Two runs, each at the moment that is being compared.
#[derive(Clone, Copy)]
pub(crate) struct Comparison<'a> {
    pub before: Moment<'a>,
    pub after: Moment<'a>,
}

impl Comparison<'_> {
    /// Whether a text of the first run and one of the second are equal apart from volatile parts.
    pub fn is_same_text(&self, before: &str, after: &str) -> bool {
        if before == after {
            return true;
        }
        let evidence = Evidence {
            periods: [self.before.period(), self.after.period()],
            may_have_issued_ids: self.before.may_have_issued_ids()
                && self.after.may_have_issued_ids(),
            are_new_records: &|before, after| records::are_new(self, before, after),
        };
        let [first, second] = [self.before.history, self.after.history];
        let before = first.without_origins(before);
        let after = second.without_origins(after);
        if evidence.explains(&before, &after) {
            return true;
        }
        if first.drafts.is_empty() && second.drafts.is_empty() {
            return false;
        }
        evidence.explains(
            &first.drafts.complete(&before, self.before.step),
            &second.drafts.complete(&after, self.after.step),
        )
    }

    pub fn are_same_lines(&self, before: &[String], after: &[String]) -> bool {
        let mut pairs = before.iter().zip(after);
        before.len() == after.len() && pairs.all(|(one, other)| self.is_same_text(one, other))
    }

    /// Returns the same comparison with the two runs exchanged.
    fn swapped(&self) -> Self {
        Self {
            before: self.after,
            after: self.before,
        }
    }
}

#[cfg(test)]
mod tests;
