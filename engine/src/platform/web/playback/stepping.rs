//! Moves a replay through its recording as the driver looks, waits and acts.

use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Duration, Instant, sleep, timeout};
use tracing::debug;

use super::serving::Prerequisites;
use super::{Playback, Progress, TimeAnchor};
use crate::platform::web::browser_context::{BrowserContext, Realm, State};
use crate::platform::web::connection::{CALL_TIMEOUT, CallError};
use crate::platform::web::idle;
use crate::platform::web::realm::unless_gone;

/// How much longer than in the recording an input may take before the page events after it are delivered.
const INPUT_STALL_MARGIN: Duration = Duration::from_secs(3);
/// How long the recorded screen may fail to come before timers are fired that the recording does not list.
const UNLISTED_TIMERS_AFTER: Duration = Duration::from_secs(1);
/// How long a document may take to answer a call from here.
const PAGE_CALL_TIMEOUT: Duration = Duration::from_secs(2);
/// A screen is logged a moment after it was read, so the last few page events before it may not be in it.
const UNSURE_EVENTS: usize = 2;
/// An overdue timer is fired even if it is due this long after the release limit.
const MIN_TIMER_SLACK_MS: u64 = 50;
/// From this long after an input, that slack grows with the time that passes.
const SLACK_GROWS_AFTER: Duration = Duration::from_secs(2);

impl Playback {
    /// Enters the segment of the step under way, if it is a new one.
    pub(in crate::platform::web) fn advance(&self, context: &BrowserContext, state: &mut State) {
        let mut progress = self.progress();
        if self.enter_segment(context, state, &mut progress, true) {
            context.refresh_config(state);
            self.release(context, state, &mut progress, Prerequisites::Required);
        }
    }

    /// Enters the segment of a new input. While the input is sent, the page gets what it got during that input in the
    /// recording, at the same speed.
    pub(in crate::platform::web) fn begin_input(
        &self,
        context: &BrowserContext,
        state: &mut State,
    ) {
        let mut progress = self.progress();
        progress.inputs += 1;
        self.enter_segment(context, state, &mut progress, false);
        let start_seq = progress.segment.start_seq;
        let outcome_seq = progress.segment.outcome_seq;
        let took_ms = self
            .at_ms(outcome_seq)
            .saturating_sub(self.at_ms(start_seq));
        let took = Duration::from_millis(took_ms).min(CALL_TIMEOUT);
        progress.input_stalls_at = Some(Instant::now() + took + INPUT_STALL_MARGIN);
        progress.keys = 0;
        if progress.segment.keys.is_empty() {
            self.keep_recorded_speed(&mut progress);
            self.make_due(context, &mut progress, outcome_seq);
        }
    }

    /// Delivers all that the page had before the next of the input's keys, and sets its clock to that key's time.
    pub(in crate::platform::web) async fn before_keys(
        &self,
        context: &BrowserContext,
        count: usize,
    ) {
        let seq = {
            let mut progress = self.progress();
            let next = progress.segment.keys.get(progress.keys).copied();
            progress.keys += count;
            let Some(seq) = next else { return };
            self.make_due(context, &mut progress, seq);
            seq
        };
        self.catch_up(context).await;
        self.advance_clocks(context, &mut context.state(), self.wall_ms_at(seq));
    }

    /// Ends the input under way. One that missed is not counted.
    pub(in crate::platform::web) fn end_input(&self, context: &BrowserContext, has_missed: bool) {
        let mut progress = self.progress();
        if has_missed {
            progress.inputs = progress.inputs.saturating_sub(1);
        }
        progress.input_stalls_at = None;
        progress.time_anchor = None;
        context.state_changed.notify_waiters();
    }

    /// If the step and its inputs lead to a new segment, sets the pages' clocks to its start and returns `true`.
    fn enter_segment(
        &self,
        context: &BrowserContext,
        state: &mut State,
        progress: &mut Progress,
        fires_overdue_timers: bool,
    ) -> bool {
        let Some(segment) = self.segments.at(progress.step, progress.inputs) else {
            return false;
        };
        if *segment == progress.segment {
            return false;
        }
        progress.segment = segment.clone();
        progress.stuck_since = None;
        let mut clock = self.first_clock();
        clock.start_ms = self.wall_ms_at(segment.start_seq);
        clock.horizon_ms = self.wall_ms_at(segment.release_limit_seq);
        clock.clock_offset_ms = offset_from_now(clock.start_ms);
        clock.animations = self.segments.animations(segment);
        context.notify_all(state, "setClock", &json!([clock, fires_overdue_timers]));
        state.replay_clock = Some(clock);
        self.set_stored_cookies(context, state, progress);
        self.make_due(context, progress, segment.start_seq);
        true
    }

    fn keep_recorded_speed(&self, progress: &mut Progress) {
        progress.time_anchor = Some(TimeAnchor {
            replay_time: Instant::now(),
            log_ms: self.at_ms(progress.segment.start_seq),
        });
    }

    /// Makes the page events up to this position of the log due.
    pub(super) fn make_due(&self, context: &BrowserContext, progress: &mut Progress, seq: u64) {
        progress.events_due = progress.events_due.max(self.order.count_by(seq));
        context.state_changed.notify_waiters();
    }

    /// Makes all page events due that came before the recording's next input or screenshot.
    pub(in crate::platform::web) fn make_segment_due(&self, context: &BrowserContext) {
        let mut progress = self.progress();
        let settled_seq = progress.segment.settled_seq;
        self.make_due(context, &mut progress, settled_seq);
    }

    pub(in crate::platform::web) fn has_due_events(&self) -> bool {
        let progress = self.progress();
        progress.events_done < progress.events_due
    }

    /// Waits until the page events that are due have been delivered or skipped.
    pub(in crate::platform::web) async fn catch_up(&self, context: &BrowserContext) {
        let has_caught_up = |state: &State| state.is_closed || !self.has_due_events();
        let deadline = Instant::now() + CALL_TIMEOUT;
        if !context.wait_until(deadline, has_caught_up).await {
            debug!("the replay goes on before the page has had all the events that are due");
        }
    }

    /// If the step under way was a `wait`, lets that time pass: at once, unless something runs by the real clock.
    /// In a fork, the step may have a cue instead.
    pub(in crate::platform::web) async fn pass_wait(&self, context: &BrowserContext) {
        self.perform_cue(context).await;
        let Some(wait) = self.progress().wait.take() else {
            return;
        };
        if !self.needs_real_time(context).await {
            self.make_segment_due(context);
            self.catch_up(context).await;
            // One of those events may have started something that runs by the real clock.
            if !self.needs_real_time(context).await {
                let end_ms = self.wall_ms_at(self.progress().segment.settled_seq);
                self.advance_clocks(context, &mut context.state(), end_ms);
                return;
            }
        }
        debug!(
            ?wait,
            "a wait takes its real time, since something in the page runs by the real clock"
        );
        self.keep_recorded_speed(&mut self.progress());
        self.make_segment_due(context);
        sleep(wait).await;
        self.progress().time_anchor = None;
        context.state_changed.notify_waiters();
    }

    /// Whether something runs by the real clock, which a replay cannot set forward.
    async fn needs_real_time(&self, context: &BrowserContext) -> bool {
        let realms = {
            let state = context.state();
            let progress = self.progress();
            // A worker's timers are not in the log.
            let mut sessions = state.sessions.values();
            let has_worker =
                sessions.any(|session| session.is_worker && !session.is_service_worker);
            if self.has_expiring_cookie(&progress) || has_worker {
                return true;
            }
            state.realms()
        };
        let calls = realms.iter().map(|realm| {
            let call = context.call::<bool>(realm, "needsRealTime", json!([]));
            timeout(PAGE_CALL_TIMEOUT, call)
        });
        let results = join_all(calls).await;
        // A document that has gone does not need real time. One that is too busy to answer may.
        results
            .iter()
            .any(|result| matches!(result, Ok(Ok(true)) | Err(_)))
    }

    /// Whether a cookie runs out between the start of this segment and the end of the recording.
    fn has_expiring_cookie(&self, progress: &Progress) -> bool {
        let now_ms = self.wall_ms_at(progress.segment.start_seq);
        let end_ms = self.wall_ms_at(self.run.events().len() as u64 - 1);
        let mut expiries = progress.cookie_expiries_ms.iter();
        expiries.any(|expiry| (now_ms..=end_ms).contains(expiry))
    }

    /// Sets the pages' clocks to this time. A replay that runs slowly must not let them get ahead of the recording.
    pub(super) fn advance_clocks(&self, context: &BrowserContext, state: &mut State, wall_ms: i64) {
        let offset_ms = offset_from_now(wall_ms);
        if let Some(clock) = &mut state.replay_clock
            && (clock.controls_timers || offset_ms > clock.clock_offset_ms)
        {
            clock.clock_offset_ms = offset_ms;
            context.notify_all(state, "advanceClock", &json!([wall_ms]));
        }
    }

    /// While a replay waits for a recorded screen, delivers the next thing that the page had in the recording.
    /// Says whether there was one.
    pub(in crate::platform::web) async fn deliver_next(
        &self,
        context: &BrowserContext,
        acted_at: Instant,
    ) -> bool {
        self.progress().wait = None;
        if self.make_next_screen_due(context) {
            self.catch_up(context).await;
            return true;
        }
        let (realms, stuck_for) = {
            let mut state = context.state();
            let mut progress = self.progress();
            let release_limit_seq = progress.segment.release_limit_seq;
            if self.release(context, &mut state, &mut progress, Prerequisites::Ignored)
                || self.release_begun(context, &mut state, &mut progress, release_limit_seq)
            {
                return true;
            }
            let stuck_since = progress.stuck_since.get_or_insert_with(Instant::now);
            (state.realms(), stuck_since.elapsed())
        };
        if self.controls_timers() && stuck_for < UNLISTED_TIMERS_AFTER {
            return false;
        }
        fire_overdue_timer(context, &realms, acted_at).await
    }

    /// Lets the page draw what was just delivered.
    pub(in crate::platform::web) async fn let_page_draw(
        &self,
        context: &BrowserContext,
        documents: &[Realm],
        acted_at: Instant,
    ) -> Result<(), CallError> {
        let has_events_left = {
            let progress = self.progress();
            progress.events_due < self.order.count_by(progress.segment.settled_seq)
        };
        // A wait for idle would fire the timers that the scheduler has yet to deliver.
        if has_events_left {
            let main = context.main_realm().await?;
            unless_gone(context.call::<bool>(&main, "isQuiet", json!([false])).await)?;
        } else {
            idle::probe(context, documents, acted_at).await?;
        }
        Ok(())
    }

    /// Makes the page events up to the next recorded screen due, and says whether any event is due.
    ///
    /// A step may have waited for something that soon passed, so delivery stops at each screen that it saw.
    fn make_next_screen_due(&self, context: &BrowserContext) -> bool {
        let mut progress = self.progress();
        if progress.events_done < progress.events_due {
            return true;
        }
        let segment = &progress.segment;
        let positions = segment
            .observations
            .iter()
            .chain([&segment.release_limit_seq]);
        let next_screen = positions
            .map(|&seq| self.order.count_by(seq))
            .find(|&count| count > progress.events_due);
        let Some(count) = next_screen else {
            return false;
        };
        progress.events_due = count
            .saturating_sub(UNSURE_EVENTS)
            .max(progress.events_due + 1);
        context.state_changed.notify_waiters();
        true
    }
}

/// How far a time, in milliseconds since 1970, is ahead of the real clock.
fn offset_from_now(wall_ms: i64) -> i64 {
    wall_ms.saturating_sub(Timestamp::now().as_millisecond())
}

/// Fires one overdue timer in the first document that has one, and says whether any had.
async fn fire_overdue_timer(context: &BrowserContext, realms: &[Realm], acted_at: Instant) -> bool {
    let overtime = acted_at.elapsed().saturating_sub(SLACK_GROWS_AFTER);
    let slack_ms = MIN_TIMER_SLACK_MS + overtime.as_millis() as u64;
    for realm in realms {
        let fire = context.call::<bool>(realm, "fireOverdueTimer", json!([slack_ms]));
        if matches!(timeout(PAGE_CALL_TIMEOUT, fire).await, Ok(Ok(true))) {
            return true;
        }
    }
    false
}
