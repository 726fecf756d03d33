//! Moves a replay through its recording as the driver looks, waits and acts.

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Duration, Instant, sleep_until, timeout};

use super::windows::Window;
use super::{Pace, Playback, Progress};
use crate::platform::web::connection::{CALL_TIMEOUT, CallError};
use crate::platform::web::idle;
use crate::platform::web::realm::unless_gone;
use crate::platform::web::tabs::{BrowserContext, Realm, State};

/// How much longer than in the recording an input may take before it is given what came after it.
const INPUT_STALL: Duration = Duration::from_secs(3);
/// How long the recorded screen may fail to come before timers are fired that the recording does not list.
const UNLISTED_TIMERS_AFTER: Duration = Duration::from_secs(1);
const QUESTION_TIMEOUT: Duration = Duration::from_secs(2);
/// A screen is logged a moment after it was read, so the last few turns before it may not be in it.
const UNSURE_TURNS: usize = 2;

impl Playback {
    /// Enters the window of the step under way, if it is a new one.
    pub(in crate::platform::web) fn advance(&self, tabs: &BrowserContext, state: &mut State) {
        let mut progress = self.progress();
        if self.enter_window(tabs, state, &mut progress, true) {
            tabs.refresh_config(state);
            self.release(tabs, state, &mut progress, false);
        }
    }

    /// While the input is sent, what happened during it in the recording comes at the same speed.
    pub(in crate::platform::web) fn begin_input(&self, tabs: &BrowserContext, state: &mut State) {
        let mut progress = self.progress();
        progress.inputs += 1;
        self.enter_window(tabs, state, &mut progress, false);
        let Window { start, outcome, .. } = progress.window;
        let took_ms = self.at_ms(outcome).saturating_sub(self.at_ms(start));
        let took = Duration::from_millis(took_ms).min(CALL_TIMEOUT);
        progress.input_stalls_at = Some(Instant::now() + took + INPUT_STALL);
        progress.keys = 0;
        if progress.window.keys.is_empty() {
            self.keep_recorded_speed(&mut progress);
            self.call_for(tabs, &mut progress, outcome);
        }
    }

    /// Gives the page all that it had before the next of the input's keys, and sets its clock to that key's time.
    pub(in crate::platform::web) async fn before_keys(&self, tabs: &BrowserContext, count: usize) {
        let seq = {
            let mut progress = self.progress();
            let next = progress.window.keys.get(progress.keys).copied();
            progress.keys += count;
            let Some(seq) = next else { return };
            self.call_for(tabs, &mut progress, seq);
            seq
        };
        self.catch_up(tabs).await;
        self.advance_clocks(tabs, &mut tabs.state(), self.wall_ms(self.at_ms(seq)));
    }

    /// An input that missed is taken back.
    pub(in crate::platform::web) fn end_input(&self, tabs: &BrowserContext, has_missed: bool) {
        let mut progress = self.progress();
        progress.inputs = progress.inputs.saturating_sub(usize::from(has_missed));
        progress.input_stalls_at = None;
        progress.pace = None;
        tabs.stirred.notify_waiters();
    }

    /// Sets the pages' clocks to the window's start. Says whether the window is a new one.
    fn enter_window(
        &self,
        tabs: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        fires_overdue_timers: bool,
    ) -> bool {
        let window = self.windows.at(progress.step, progress.inputs);
        let Some(window) = window.filter(|window| **window != progress.window) else {
            return false;
        };
        progress.window = window.clone();
        progress.stuck_since = None;
        let mut clock = self.first_clock();
        clock.start_ms = self.wall_ms(self.at_ms(window.start));
        clock.horizon_ms = self.wall_ms(self.at_ms(window.horizon));
        clock.clock_offset_ms = clock
            .start_ms
            .saturating_sub(jiff::Timestamp::now().as_millisecond());
        clock.animations = self.windows.animations(window);
        tabs.notify_all(state, "setClock", &json!([clock, fires_overdue_timers]));
        state.replay_clock = Some(clock);
        self.call_for(tabs, progress, window.start);
        true
    }

    fn keep_recorded_speed(&self, progress: &mut Progress) {
        progress.pace = Some(Pace {
            began: Instant::now(),
            at_ms: self.at_ms(progress.window.start),
        });
    }

    /// Makes the turns up to this position of the log due.
    pub(super) fn call_for(&self, tabs: &BrowserContext, progress: &mut Progress, seq: u64) {
        progress.turns_due = progress.turns_due.max(self.order.count_by(seq));
        tabs.stirred.notify_waiters();
    }

    /// Makes all turns due that came before the recording's next input or screenshot.
    pub(in crate::platform::web) fn call_for_rest(&self, tabs: &BrowserContext) {
        let mut progress = self.progress();
        let rest = progress.window.rest;
        self.call_for(tabs, &mut progress, rest);
    }

    pub(in crate::platform::web) fn has_due_turns(&self) -> bool {
        let progress = self.progress();
        progress.turns_taken < progress.turns_due
    }

    /// Waits until the turns that are due have been taken.
    pub(in crate::platform::web) async fn catch_up(&self, tabs: &BrowserContext) {
        let is_over = |state: &mut State| (state.is_closed || !self.has_due_turns()).then_some(());
        tabs.wait_for(Instant::now() + CALL_TIMEOUT, is_over).await;
    }

    /// If the step under way was a `wait`, lets that time pass: at once, unless something runs by the real clock.
    pub(in crate::platform::web) async fn pass_wait(&self, tabs: &BrowserContext) {
        let Some(wait) = self.progress().wait.take() else {
            return;
        };
        if !self.needs_real_time(tabs).await {
            self.call_for_rest(tabs);
            self.catch_up(tabs).await;
            // One of those turns may have started such a thing.
            if !self.needs_real_time(tabs).await {
                let end_ms = self.wall_ms(self.at_ms(self.progress().window.rest));
                return self.advance_clocks(tabs, &mut tabs.state(), end_ms);
            }
        }
        self.keep_recorded_speed(&mut self.progress());
        self.call_for_rest(tabs);
        sleep_until(Instant::now() + wait).await;
        self.progress().pace = None;
        tabs.stirred.notify_waiters();
    }

    async fn needs_real_time(&self, tabs: &BrowserContext) -> bool {
        let realms = {
            let state = tabs.state();
            let progress = self.progress();
            let now_ms = self.wall_ms(self.at_ms(progress.window.start));
            let end_ms = self.wall_ms(self.at_ms(self.run.events().len() as u64 - 1));
            let mut expiries = progress.cookie_expiries_ms.iter();
            let mut sessions = state.sessions.values();
            // A worker's timers are not in the log.
            if expiries.any(|expiry| (now_ms..=end_ms).contains(expiry))
                || sessions.any(|session| session.is_worker && !session.is_service_worker)
            {
                return true;
            }
            state.realms()
        };
        let questions = realms.iter().map(|realm| {
            let question = tabs.ask::<bool>(realm, "needsRealTime", json!([]));
            timeout(QUESTION_TIMEOUT, question)
        });
        let answers = join_all(questions).await;
        // A document that has gone needs nothing, and one that is too busy to say may.
        answers
            .iter()
            .any(|answer| matches!(answer, Ok(Ok(true)) | Err(_)))
    }

    /// Sets the pages' clocks to this time. A replay that runs slowly must not let them get ahead of the recording.
    pub(super) fn advance_clocks(&self, tabs: &BrowserContext, state: &mut State, wall_ms: i64) {
        let offset_ms = wall_ms.saturating_sub(jiff::Timestamp::now().as_millisecond());
        if let Some(clock) = &mut state.replay_clock
            && (clock.is_conducted || offset_ms > clock.clock_offset_ms)
        {
            clock.clock_offset_ms = offset_ms;
            tabs.notify_all(state, "advanceClock", &json!([wall_ms]));
        }
    }

    /// While a replay waits for a recorded screen, gives the page the next thing that it had in the recording.
    /// Says whether there was one.
    pub(in crate::platform::web) async fn hurry(
        &self,
        tabs: &BrowserContext,
        acted_at: Instant,
    ) -> bool {
        self.progress().wait = None;
        if self.call_for_next_screen(tabs) {
            self.catch_up(tabs).await;
            return true;
        }
        let (realms, stuck_for) = {
            let mut state = tabs.state();
            let mut progress = self.progress();
            let horizon = progress.window.horizon;
            if self.release(tabs, &mut state, &mut progress, true)
                || self.release_begun(tabs, &mut state, &mut progress, horizon)
            {
                return true;
            }
            let stuck_since = progress.stuck_since.get_or_insert_with(Instant::now);
            (state.realms(), stuck_since.elapsed())
        };
        if self.is_conducted() && stuck_for < UNLISTED_TIMERS_AFTER {
            return false;
        }
        let overtime = acted_at.elapsed().saturating_sub(Duration::from_secs(2));
        let slack_ms = 50 + overtime.as_millis() as u64;
        for realm in realms {
            let fire = tabs.ask::<bool>(&realm, "fireOverdueTimer", json!([slack_ms]));
            if matches!(timeout(QUESTION_TIMEOUT, fire).await, Ok(Ok(true))) {
                return true;
            }
        }
        false
    }

    /// Lets the page draw what it was just given.
    pub(in crate::platform::web) async fn let_page_answer(
        &self,
        tabs: &BrowserContext,
        documents: &[Realm],
        acted_at: Instant,
    ) -> Result<(), CallError> {
        let has_turns_left = {
            let progress = self.progress();
            progress.turns_due < self.order.count_by(progress.window.rest)
        };
        // A wait for idle would fire the timers whose turns are still to come.
        if has_turns_left {
            let main = tabs.main_realm().await?;
            unless_gone(tabs.ask::<bool>(&main, "isCalm", json!([false])).await)?;
        } else {
            idle::probe(tabs, documents, acted_at).await?;
        }
        Ok(())
    }

    /// A step may have waited for something that soon passed, so the turns stop at each screen that it saw.
    fn call_for_next_screen(&self, tabs: &BrowserContext) -> bool {
        let mut progress = self.progress();
        let window = &progress.window;
        let positions = window.observations.iter().chain([&window.horizon]);
        let next_screen = positions
            .map(|&seq| self.order.count_by(seq))
            .find(|&count| count > progress.turns_due);
        if progress.turns_taken < progress.turns_due {
            return true;
        }
        let Some(count) = next_screen else {
            return false;
        };
        progress.turns_due = count
            .saturating_sub(UNSURE_TURNS)
            .max(progress.turns_due + 1);
        tabs.stirred.notify_waiters();
        true
    }
}
