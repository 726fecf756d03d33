//! Delivers page events one at a time, each once the page has handled the one before.
//!
//! A page does not always ask again for all that it asked for in the recording. An event that the page is not ready for
//! is skipped once the page has been quiet for a while. If the page asks later, it is answered at once.

use std::sync::Arc;

use retap_store::TimerFired;
use serde_json::{Value, json};
use tokio::time::{Duration, Instant, timeout, timeout_at};
use tracing::debug;

use super::order::{PageEvent, PageEventKind};
use super::serving::Prerequisites;
use super::{Playback, Progress};
use crate::platform::web::browser_context::{BrowserContext, Realm, State};

/// How long the page may take to handle one event before the next is delivered all the same.
const HANDLING_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a quiet page has to get ready for an event: twice as long as it had in the recording, within these bounds.
const MIN_READY_TIMEOUT: Duration = Duration::from_millis(150);
const MAX_READY_TIMEOUT: Duration = Duration::from_secs(2);
/// After a fork's fault, the page may never get ready. These take the place of the limits above and below.
const FORK_READY_TIMEOUT: Duration = Duration::from_millis(40);
const FORK_BUSY_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a page that is never quiet has to get ready for an event.
const BUSY_TIMEOUT: Duration = Duration::from_secs(8);
/// A page that had this long between two events had drawn the result of the first.
const DRAWING_TIME: Duration = Duration::from_millis(30);
/// The longest that a replay waits for that drawing.
const MAX_DRAWING_TIME: Duration = Duration::from_millis(500);
/// Scripts that came this close together are parts of one load, and are not waited for one by one.
const SCRIPT_BURST_MS: u64 = 15;

/// The result of starting a delivery, which says what is left to wait for.
enum DeliveryOutcome {
    NotReady,
    /// There is nothing to wait for.
    Done,
    /// The delivery is done once the request with this id has its headers and, with `until_end`, has ended.
    Loading {
        id: String,
        until_end: bool,
    },
    /// The delivery is done once this call of the runtime returns.
    Call(Realm, &'static str, Value),
}

/// When a page event may be delivered.
enum Due {
    Now,
    /// The event must be looked at again at this time, or when the progress changes.
    NotBefore(Instant),
    /// The event waits for the progress to change.
    NotYet,
}

/// The task that delivers a context's page events.
struct Scheduler {
    playback: Arc<Playback>,
    context: Arc<BrowserContext>,
    /// When the latest event that was delivered was recorded.
    previous_ms: u64,
    /// How long the page has been quiet while an event waited for it, since the last delivery.
    quiet_for: Duration,
    /// How long the page has been waited for since the last delivery.
    waited_for: Duration,
}

impl Playback {
    /// Starts a task that delivers page events as they fall due, until the context closes.
    pub(in crate::platform::web) fn start(self: &Arc<Self>, context: &Arc<BrowserContext>) {
        let scheduler = Scheduler {
            playback: Arc::clone(self),
            context: Arc::clone(context),
            previous_ms: 0,
            quiet_for: Duration::ZERO,
            waited_for: Duration::ZERO,
        };
        tokio::spawn(scheduler.run());
    }
}

impl Scheduler {
    async fn run(mut self) {
        let playback = Arc::clone(&self.playback);
        for (position, event) in playback.order.events.iter().enumerate() {
            if !self.wait_until_due(position, event).await {
                return;
            }
            let was_delivered = self.deliver_with_retries(position, event).await;
            let mut state = self.context.state();
            let mut progress = playback.progress();
            progress.events_done = position + 1;
            if !was_delivered {
                if let PageEventKind::Timer(fired) = &event.kind {
                    self.context
                        .notify_all(&state, "missTimer", &json!([fired]));
                }
                playback.release(
                    &self.context,
                    &mut state,
                    &mut progress,
                    Prerequisites::Ignored,
                );
            }
            self.context.state_changed.notify_waiters();
        }
    }

    /// Waits until an event may be delivered. Returns `false` if the context closes first.
    async fn wait_until_due(&mut self, position: usize, event: &PageEvent) -> bool {
        let context = Arc::clone(&self.context);
        loop {
            let changed = context.state_changed.notified();
            if context.state().is_closed {
                return false;
            }
            match self.due(position, event) {
                Due::Now => return true,
                Due::NotBefore(moment) => {
                    timeout_at(moment, changed).await.ok();
                }
                Due::NotYet => changed.await,
            }
        }
    }

    fn due(&mut self, position: usize, event: &PageEvent) -> Due {
        let mut progress = self.playback.progress();
        self.end_stall(&mut progress);
        if position >= progress.events_due {
            // The next step or input starts its waits from zero.
            self.quiet_for = Duration::ZERO;
            self.waited_for = Duration::ZERO;
            return progress.input_stalls_at.map_or(Due::NotYet, Due::NotBefore);
        }
        let Some(anchor) = progress.time_anchor else {
            return Due::Now;
        };
        let offset = Duration::from_millis(event.arrival.at_ms.saturating_sub(anchor.log_ms));
        match anchor.replay_time.checked_add(offset) {
            Some(due_at) if due_at > Instant::now() => Due::NotBefore(due_at),
            _ => Due::Now,
        }
    }

    /// Makes the rest of the segment due if the input under way is overdue, since it may be waiting for a later event.
    fn end_stall(&self, progress: &mut Progress) {
        let stalls_at = progress.input_stalls_at;
        if stalls_at.is_some_and(|moment| moment <= Instant::now()) {
            debug!("an input has not returned, so the page is given what followed it");
            progress.input_stalls_at = None;
            progress.time_anchor = None;
            let settled_seq = progress.segment.settled_seq;
            self.playback.make_due(&self.context, progress, settled_seq);
        }
    }

    /// Tries to deliver an event until the page is ready or has had long enough. Says whether it was delivered.
    async fn deliver_with_retries(&mut self, position: usize, event: &PageEvent) -> bool {
        let gap = self.gap_before(event);
        if gap >= DRAWING_TIME && self.waited_for.is_zero() {
            self.wait_for_drawing(gap.min(MAX_DRAWING_TIME)).await;
        }
        let ready_timeout = if self.playback.controls_timers() {
            (2 * gap).clamp(MIN_READY_TIMEOUT, MAX_READY_TIMEOUT)
        } else {
            MIN_READY_TIMEOUT
        };
        loop {
            let began = Instant::now();
            if self.try_deliver(position, event).await {
                self.previous_ms = event.arrival.at_ms;
                self.quiet_for = Duration::ZERO;
                self.waited_for = Duration::ZERO;
                return true;
            }
            let is_overdue = if self.playback.progress().has_left_recording() {
                self.quiet_for >= FORK_READY_TIMEOUT || self.waited_for >= FORK_BUSY_TIMEOUT
            } else {
                self.quiet_for >= ready_timeout || self.waited_for >= BUSY_TIMEOUT
            };
            if is_overdue || self.context.state().is_closed {
                debug!(
                    event = position,
                    kind = event.kind.name(),
                    waited = ?self.waited_for,
                    "skipping an event that the page is not ready for"
                );
                self.playback.skip(&self.context, event);
                return false;
            }
            self.wait_for_page(event, began).await;
        }
    }

    /// Waits for a frame in which nothing happens.
    async fn wait_for_drawing(&self, limit: Duration) {
        let deadline = Instant::now() + limit;
        loop {
            if self.is_quiet(false).await || Instant::now() >= deadline {
                return;
            }
        }
    }

    /// Allows the page one frame to get ready for an event that was tried at `began`, and counts the time.
    async fn wait_for_page(&mut self, event: &PageEvent, began: Instant) {
        let is_ready = |state: &State| state.is_closed || self.playback.is_ready_for(event);
        let is_quiet = tokio::select! {
            is_quiet = self.is_quiet(true) => is_quiet,
            true = self.context.wait_until(began + HANDLING_TIMEOUT, is_ready) => false,
        };
        self.waited_for += began.elapsed();
        let mut state = self.context.state();
        if !is_quiet || state.network.traffic.awaits_any() {
            self.quiet_for = Duration::ZERO;
            return;
        }
        self.quiet_for += began.elapsed();
        // In the recording, a script may have gone on from a response's headers before its body had ended.
        let mut progress = self.playback.progress();
        let caused_at = match event.kind {
            PageEventKind::Response(index) => progress.exchanges.all[index].sent,
            _ => event.arrival.before,
        };
        self.playback
            .release_begun(&self.context, &mut state, &mut progress, caused_at);
    }

    /// How long the page had, in the recording, since the event or the input before.
    fn gap_before(&self, event: &PageEvent) -> Duration {
        let start = self.playback.progress().segment.start_seq;
        let since_ms = self.previous_ms.max(self.playback.at_ms(start));
        Duration::from_millis(event.arrival.at_ms.saturating_sub(since_ms))
    }

    /// Lets the page draw a frame, and says whether nothing happened in it.
    async fn is_quiet(&self, is_stuck: bool) -> bool {
        let Some(main) = self.realms().into_iter().next() else {
            let has_document = |state: &State| !state.realms().is_empty();
            let deadline = Instant::now() + MIN_READY_TIMEOUT;
            let has_loaded = self.context.wait_until(deadline, has_document).await;
            return !has_loaded;
        };
        let call = self.context.call(&main, "isQuiet", json!([is_stuck]));
        match timeout(HANDLING_TIMEOUT, call).await {
            Ok(Ok(is_quiet)) => is_quiet,
            Ok(Err(_)) => {
                // The document is being replaced, or its tab has crashed.
                let is_gone = |state: &State| !state.has_realm(&main);
                let deadline = Instant::now() + MIN_READY_TIMEOUT;
                let was_replaced = self.context.wait_until(deadline, is_gone).await;
                !was_replaced
            }
            Err(_) => false,
        }
    }

    /// Every document, starting with that of the tab being driven.
    fn realms(&self) -> Vec<Realm> {
        let state = self.context.state();
        let main = state
            .driven_tab()
            .and_then(|tab| state.realm_of(&tab.target));
        let mut realms = state.realms();
        realms.sort_by_key(|realm| Some(realm) != main);
        realms
    }

    /// Delivers an event if the page is ready, and waits until the page has handled it. Says whether it was ready.
    async fn try_deliver(&self, position: usize, event: &PageEvent) -> bool {
        if let PageEventKind::Timer(fired) = &event.kind {
            return self.fire(fired).await;
        }
        match self.start_delivery(position, event) {
            DeliveryOutcome::NotReady => return false,
            DeliveryOutcome::Done => {}
            DeliveryOutcome::Loading { id, until_end } => {
                let has_arrived = |state: &State| {
                    let network = &state.network;
                    network.has_headers(&id) && (!until_end || network.has_ended(&id))
                };
                let deadline = Instant::now() + HANDLING_TIMEOUT;
                self.context.wait_until(deadline, has_arrived).await;
            }
            DeliveryOutcome::Call(realm, function, arguments) => {
                // If the document has gone or is stuck, the step reports that.
                let call = self.context.call::<()>(&realm, function, arguments);
                timeout(HANDLING_TIMEOUT, call).await.ok();
            }
        }
        true
    }

    /// Starts to deliver an event other than a timer, and says what to wait for.
    fn start_delivery(&self, position: usize, event: &PageEvent) -> DeliveryOutcome {
        let playback = &self.playback;
        if !playback.is_ready_for(event) {
            return DeliveryOutcome::NotReady;
        }
        let main = self.realms().into_iter().next();
        let mut state = self.context.state();
        let mut progress = playback.progress();
        let wall_ms = playback.wall_ms(event.arrival.at_ms);
        playback.advance_clocks(&self.context, &mut state, wall_ms);
        match event.kind {
            PageEventKind::Response(index) => {
                self.start_response_delivery(&mut state, &mut progress, position, index)
            }
            PageEventKind::Piece(index) => {
                progress.feed_stream(&self.context, &state, index);
                main.map_or(DeliveryOutcome::Done, |main| {
                    DeliveryOutcome::Call(main, "drain", json!([]))
                })
            }
            PageEventKind::Message { channel } => {
                match playback.take_channel_events(&mut progress, channel, event.arrival.before) {
                    Some((realm, arguments)) => DeliveryOutcome::Call(realm, "deliver", arguments),
                    None => DeliveryOutcome::Done,
                }
            }
            PageEventKind::Timer(_) => DeliveryOutcome::NotReady,
        }
    }

    fn start_response_delivery(
        &self,
        state: &mut State,
        progress: &mut Progress,
        position: usize,
        index: usize,
    ) -> DeliveryOutcome {
        let Some(held_at) = progress.held.iter().position(|held| held.exchange == index) else {
            // The response has already been released, out of order.
            return DeliveryOutcome::Done;
        };
        let held = progress.held.remove(held_at);
        let id = held.ticket.network_id.clone();
        self.playback.serve(&self.context, state, progress, held);
        if progress.holds_back(&id) {
            return DeliveryOutcome::Done;
        }
        let exchange = &progress.exchanges.all[index];
        if !exchange.is_data() && self.is_script_next(progress, position) {
            return DeliveryOutcome::Done;
        }
        let until_end = exchange.has_ended();
        DeliveryOutcome::Loading { id, until_end }
    }

    /// Whether the next event is a script that arrived right after the event at `position`.
    fn is_script_next(&self, progress: &Progress, position: usize) -> bool {
        let events = &self.playback.order.events;
        let Some(next) = events.get(position + 1) else {
            return false;
        };
        let PageEventKind::Response(index) = next.kind else {
            return false;
        };
        let burst_ends_ms = events[position]
            .arrival
            .at_ms
            .saturating_add(SCRIPT_BURST_MS);
        !progress.exchanges.all[index].is_data() && next.arrival.at_ms < burst_ends_ms
    }

    /// Fires a recorded timer in the first document that has it, and says whether any had.
    async fn fire(&self, fired: &TimerFired) -> bool {
        for realm in self.realms() {
            let fire = self
                .context
                .call::<bool>(&realm, "fireTimer", json!([fired]));
            // A call that times out has found the timer, whose callback is still running.
            if matches!(timeout(HANDLING_TIMEOUT, fire).await, Ok(Ok(true)) | Err(_)) {
                return true;
            }
        }
        false
    }
}

impl Playback {
    /// Whether the page has done all that it had done before this event. A timer never counts as ready, since only the
    /// page knows whether it has set one.
    fn is_ready_for(&self, event: &PageEvent) -> bool {
        let progress = self.progress();
        let input_range = self.segments.input_range(&progress.segment);
        let exchanges = &progress.exchanges;
        match event.kind {
            PageEventKind::Response(index) => {
                let exchange = &exchanges.all[index];
                exchange.is_used && exchanges.has_happened(exchange.preceding_write, &input_range)
            }
            PageEventKind::Piece(_) => {
                let write = exchanges.last_write_before(event.arrival.before);
                exchanges.has_happened(write, &input_range)
            }
            PageEventKind::Message { channel } => {
                let seq = event.arrival.before;
                progress
                    .channels
                    .is_ready(channel, seq, exchanges, &input_range)
            }
            PageEventKind::Timer(_) => false,
        }
    }

    /// Skips an event, and keeps later events from waiting for the same write.
    fn skip(&self, context: &BrowserContext, event: &PageEvent) {
        let state = context.state();
        let mut progress = self.progress();
        progress
            .exchanges
            .abandon_write_before(event.arrival.before);
        if let PageEventKind::Piece(index) = event.kind {
            progress.feed_stream(context, &state, index);
        }
    }
}
