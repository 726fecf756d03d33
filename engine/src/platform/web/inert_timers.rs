//! Learns which of an app's timers do nothing, so that later steps need not wait for them.
//!
//! `page/inert.js` reports what each awaited timer did. No timer ever fires earlier or later because of this.

use std::collections::HashMap;
use std::mem;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Duration, timeout};

use super::browser_context::BrowserContext;

/// How often a timer must have done nothing, and never anything.
const MIN_IDLE_FIRINGS: usize = 2;
/// Later kinds of timer are always waited for.
const MAX_ORIGINS: usize = 1000;
/// A skipped timer is due within half of this.
const SKIPPED_TIMEOUT: Duration = Duration::from_secs(1);

/// What a timer did when it fired.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TimerOutcome {
    /// A hash of the timer's callback, its delay and the stack that set it.
    origin: u32,
    had_effect: bool,
}

#[derive(Clone, Copy)]
enum Record {
    IdleFirings(usize),
    HadEffect,
}

impl Record {
    fn is_inert(self) -> bool {
        matches!(self, Self::IdleFirings(count) if count >= MIN_IDLE_FIRINGS)
    }
}

/// What the timers of one run have done, by their origin.
#[derive(Default)]
pub(super) struct InertTimers {
    records: HashMap<u32, Record>,
    /// Whether a wait may have left one out since they were last waited for.
    may_be_pending: bool,
    /// Whether one that was left out has done something since then.
    had_late_effect: bool,
}

impl InertTimers {
    pub fn note(&mut self, outcome: &TimerOutcome) {
        if self.records.len() >= MAX_ORIGINS && !self.records.contains_key(&outcome.origin) {
            return;
        }
        let entry = self.records.entry(outcome.origin);
        let record = entry.or_insert(Record::IdleFirings(0));
        self.had_late_effect |= outcome.had_effect && record.is_inert();
        *record = match *record {
            Record::IdleFirings(count) if !outcome.had_effect => Record::IdleFirings(count + 1),
            _ => Record::HadEffect,
        };
    }

    /// Returns the origins of the timers that a wait leaves out.
    pub fn skip(&mut self) -> Vec<u32> {
        let mut origins = Vec::new();
        for (&origin, record) in &self.records {
            if record.is_inert() {
                origins.push(origin);
            }
        }
        self.may_be_pending |= !origins.is_empty();
        origins
    }
}

/// Waits for the timers that were left out. Returns whether one of them may have done something after all.
pub(super) async fn wait_for_skipped(context: &BrowserContext) -> bool {
    let realms = {
        let mut state = context.state();
        if !mem::take(&mut state.inert_timers.may_be_pending) {
            return false;
        }
        state.realms()
    };
    let wait = |realm| context.call::<()>(realm, "waitForSkippedTimers", json!([]));
    let waits = realms
        .iter()
        .map(|realm| timeout(SKIPPED_TIMEOUT, wait(realm)));
    let answers = join_all(waits).await;
    // A document that did not answer may have been replaced by its timer.
    let has_lost_document = answers.iter().any(|answer| !matches!(answer, Ok(Ok(()))));
    mem::take(&mut context.state().inert_timers.had_late_effect) || has_lost_document
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_skipped_after(effects: &[bool]) -> bool {
        let mut timers = InertTimers::default();
        for &had_effect in effects {
            timers.note(&TimerOutcome {
                origin: 7,
                had_effect,
            });
        }
        timers.skip() == [7]
    }

    #[test]
    fn a_timer_is_skipped_after_two_idle_firings_and_never_after_an_effect() {
        assert!(!is_skipped_after(&[false]));
        assert!(is_skipped_after(&[false, false]));
        assert!(!is_skipped_after(&[false, false, true]));
        assert!(!is_skipped_after(&[true, false, false, false]));
    }
}
