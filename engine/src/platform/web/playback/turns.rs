//! Gives a page its responses, messages and timers one at a time, each once the one before has been handled.
//!
//! A page does not always ask again for all that it asked for in the recording. A turn that the page is not ready for
//! is skipped once the page has been quiet for a while. If the page asks later, it is answered at once.

use std::sync::Arc;

use retap_store::TimerFired;
use serde_json::{Value, json};
use tokio::time::{Duration, Instant, timeout, timeout_at};
use tracing::debug;

use super::order::{Turn, TurnKind};
use super::serving::Release;
use super::{Playback, Progress};
use crate::platform::web::browser_context::{BrowserContext, Realm, State};

/// How long the page may take to handle one turn before the next is given all the same.
const HANDLING_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a quiet page is given to get ready for a turn: twice as long as it had in the recording, within these bounds.
const MIN_READY_TIMEOUT: Duration = Duration::from_millis(150);
const MAX_READY_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a page that is never quiet is given to get ready for a turn.
const BUSY_TIMEOUT: Duration = Duration::from_secs(8);
/// A page that had this long between two turns had drawn the result of the first.
const DRAWING_TIME: Duration = Duration::from_millis(30);
/// The longest that a replay waits for that drawing.
const MAX_DRAWING_TIME: Duration = Duration::from_millis(500);
/// Scripts that came this close together are parts of one load, and are not waited for one by one.
const SCRIPT_BURST_MS: u64 = 15;

/// What became of an offer to the page.
enum Offer {
    NotReady,
    /// The turn is over, with nothing to wait for.
    Taken,
    /// The turn is over once the request with this id has its headers and, with `until_end`, has ended.
    Loading {
        id: String,
        until_end: bool,
    },
    /// The turn is over once this call of the runtime returns.
    Call(Realm, &'static str, Value),
}

/// When a turn may be given.
enum Due {
    Now,
    /// The turn must be looked at again at this time, or when the progress changes.
    NotBefore(Instant),
    /// The turn waits for the progress to change.
    NotYet,
}

/// The task that gives a context its turns.
struct Scheduler {
    playback: Arc<Playback>,
    context: Arc<BrowserContext>,
    /// When the latest turn that the page took was recorded.
    previous_ms: u64,
    /// How long the page has been quiet while a turn waited for it, since it last took one.
    quiet_for: Duration,
    /// How long the page has been waited for since it last took a turn.
    waited_for: Duration,
}

impl Playback {
    /// Starts a task that gives turns as they fall due, until the context closes.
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
        for (position, turn) in playback.order.turns.iter().enumerate() {
            if !self.wait_until_due(position, turn).await {
                return;
            }
            let was_taken = self.give(position, turn).await;
            let mut state = self.context.state();
            let mut progress = playback.progress();
            progress.turns_taken = position + 1;
            if !was_taken {
                if let TurnKind::Timer(fired) = &turn.kind {
                    self.context
                        .notify_all(&state, "missTimer", &json!([fired]));
                }
                playback.release(&self.context, &mut state, &mut progress, Release::Forced);
            }
            self.context.state_changed.notify_waiters();
        }
    }

    /// Waits until a turn may be given. Returns `false` if the context closes first.
    async fn wait_until_due(&mut self, position: usize, turn: &Turn) -> bool {
        let context = Arc::clone(&self.context);
        loop {
            let changed = context.state_changed.notified();
            if context.state().is_closed {
                return false;
            }
            match self.due(position, turn) {
                Due::Now => return true,
                Due::NotBefore(moment) => {
                    timeout_at(moment, changed).await.ok();
                }
                Due::NotYet => changed.await,
            }
        }
    }

    fn due(&mut self, position: usize, turn: &Turn) -> Due {
        let mut progress = self.playback.progress();
        self.end_stall(&mut progress);
        if position >= progress.turns_due {
            // The next step or input starts its waits from zero.
            self.quiet_for = Duration::ZERO;
            self.waited_for = Duration::ZERO;
            return progress.input_stalls_at.map_or(Due::NotYet, Due::NotBefore);
        }
        let Some(pace) = progress.pace else {
            return Due::Now;
        };
        let offset = Duration::from_millis(turn.arrival.at_ms.saturating_sub(pace.at_ms));
        match pace.began.checked_add(offset) {
            Some(due_at) if due_at > Instant::now() => Due::NotBefore(due_at),
            _ => Due::Now,
        }
    }

    /// Makes the rest of the window due if the input under way is overdue, since it may be waiting for a later turn.
    fn end_stall(&self, progress: &mut Progress) {
        let stalls_at = progress.input_stalls_at;
        if stalls_at.is_some_and(|moment| moment <= Instant::now()) {
            debug!("an input has not returned, so the page is given what followed it");
            progress.input_stalls_at = None;
            progress.pace = None;
            let rest = progress.window.rest;
            self.playback.make_due(&self.context, progress, rest);
        }
    }

    /// Offers a turn until the page takes it or has had long enough. Says whether the page took it.
    async fn give(&mut self, position: usize, turn: &Turn) -> bool {
        let gap = self.gap_before(turn);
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
            if self.offer(position, turn).await {
                self.previous_ms = turn.arrival.at_ms;
                self.quiet_for = Duration::ZERO;
                self.waited_for = Duration::ZERO;
                return true;
            }
            let is_overdue = self.quiet_for >= ready_timeout || self.waited_for >= BUSY_TIMEOUT;
            if is_overdue || self.context.state().is_closed {
                debug!(
                    turn = position,
                    kind = turn.kind.name(),
                    waited = ?self.waited_for,
                    "skipping a turn that the page is not ready for"
                );
                self.playback.skip(&self.context, turn);
                return false;
            }
            self.wait_for_page(turn, began).await;
        }
    }

    /// Waits for a frame in which nothing happens.
    async fn wait_for_drawing(&self, limit: Duration) {
        let deadline = Instant::now() + limit;
        loop {
            if self.is_calm(false).await || Instant::now() >= deadline {
                return;
            }
        }
    }

    /// Gives the page one frame to get ready for a turn that was offered at `began`, and counts the time.
    async fn wait_for_page(&mut self, turn: &Turn, began: Instant) {
        let is_ready = |state: &State| state.is_closed || self.playback.is_ready_for(turn);
        let is_calm = tokio::select! {
            is_calm = self.is_calm(true) => is_calm,
            true = self.context.wait_until(began + HANDLING_TIMEOUT, is_ready) => false,
        };
        self.waited_for += began.elapsed();
        let mut state = self.context.state();
        if !is_calm || state.network.traffic.awaits_any() {
            self.quiet_for = Duration::ZERO;
            return;
        }
        self.quiet_for += began.elapsed();
        // In the recording, a script may have gone on from a response's headers before its body had ended.
        let mut progress = self.playback.progress();
        let caused_at = match turn.kind {
            TurnKind::Answer(answer) => progress.answers.all[answer].sent,
            _ => turn.arrival.before,
        };
        self.playback
            .release_begun(&self.context, &mut state, &mut progress, caused_at);
    }

    /// How long the page had, in the recording, since the turn or the input before.
    fn gap_before(&self, turn: &Turn) -> Duration {
        let start = self.playback.progress().window.start;
        let since_ms = self.previous_ms.max(self.playback.at_ms(start));
        Duration::from_millis(turn.arrival.at_ms.saturating_sub(since_ms))
    }

    /// Lets the page draw a frame, and says whether nothing happened in it.
    async fn is_calm(&self, is_stuck: bool) -> bool {
        let Some(main) = self.realms().into_iter().next() else {
            let has_document = |state: &State| !state.realms().is_empty();
            let deadline = Instant::now() + MIN_READY_TIMEOUT;
            let has_loaded = self.context.wait_until(deadline, has_document).await;
            return !has_loaded;
        };
        let call = self.context.call(&main, "isQuiet", json!([is_stuck]));
        match timeout(HANDLING_TIMEOUT, call).await {
            Ok(Ok(is_calm)) => is_calm,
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
            .tabs
            .last()
            .and_then(|tab| state.realm_of(&tab.target));
        let mut realms = state.realms();
        realms.sort_by_key(|realm| Some(realm) != main);
        realms
    }

    /// Gives the page its turn if it is ready, and waits until it has handled it. Says whether it was ready.
    async fn offer(&self, position: usize, turn: &Turn) -> bool {
        if let TurnKind::Timer(fired) = &turn.kind {
            return self.fire(fired).await;
        }
        match self.hand_over(position, turn) {
            Offer::NotReady => return false,
            Offer::Taken => {}
            Offer::Loading { id, until_end } => {
                let has_arrived = |state: &State| {
                    let network = &state.network;
                    network.has_headers(&id) && (!until_end || network.has_ended(&id))
                };
                let deadline = Instant::now() + HANDLING_TIMEOUT;
                self.context.wait_until(deadline, has_arrived).await;
            }
            Offer::Call(realm, function, arguments) => {
                // If the document has gone or is stuck, the step reports that.
                let call = self.context.call::<()>(&realm, function, arguments);
                timeout(HANDLING_TIMEOUT, call).await.ok();
            }
        }
        true
    }

    /// Starts a turn other than a timer's, and says what to wait for.
    fn hand_over(&self, position: usize, turn: &Turn) -> Offer {
        let playback = &self.playback;
        if !playback.is_ready_for(turn) {
            return Offer::NotReady;
        }
        let main = self.realms().into_iter().next();
        let mut state = self.context.state();
        let mut progress = playback.progress();
        let wall_ms = playback.wall_ms(turn.arrival.at_ms);
        playback.advance_clocks(&self.context, &mut state, wall_ms);
        match turn.kind {
            TurnKind::Answer(index) => {
                self.hand_over_answer(&mut state, &mut progress, position, index)
            }
            TurnKind::Piece(answer) => {
                progress.feed_stream(&self.context, &state, answer);
                main.map_or(Offer::Taken, |main| Offer::Call(main, "drain", json!([])))
            }
            TurnKind::Message { channel } => {
                match playback.next_deliveries(&mut progress, channel, turn.arrival.before) {
                    Some((realm, arguments)) => Offer::Call(realm, "deliver", arguments),
                    None => Offer::Taken,
                }
            }
            TurnKind::Timer(_) => Offer::NotReady,
        }
    }

    fn hand_over_answer(
        &self,
        state: &mut State,
        progress: &mut Progress,
        position: usize,
        index: usize,
    ) -> Offer {
        let Some(held_at) = progress.held.iter().position(|held| held.answer == index) else {
            // The request was answered out of turn.
            return Offer::Taken;
        };
        let held = progress.held.remove(held_at);
        let id = held.ticket.network_id.clone();
        self.playback.serve(&self.context, state, progress, held);
        let answer = &progress.answers.all[index];
        if !answer.is_data() && self.is_script_next(progress, position) {
            return Offer::Taken;
        }
        let until_end = answer.has_ended();
        Offer::Loading { id, until_end }
    }

    /// Whether the next turn is a script that arrived right after the turn at `position`.
    fn is_script_next(&self, progress: &Progress, position: usize) -> bool {
        let turns = &self.playback.order.turns;
        let Some(next) = turns.get(position + 1) else {
            return false;
        };
        let TurnKind::Answer(answer) = next.kind else {
            return false;
        };
        let burst_ends_ms = turns[position]
            .arrival
            .at_ms
            .saturating_add(SCRIPT_BURST_MS);
        !progress.answers.all[answer].is_data() && next.arrival.at_ms < burst_ends_ms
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
    /// Whether the page has done all that it had done before this turn. A timer never counts as ready, since only the
    /// page knows whether it has set one.
    fn is_ready_for(&self, turn: &Turn) -> bool {
        let progress = self.progress();
        let epoch = self.windows.epoch(&progress.window);
        let answers = &progress.answers;
        match turn.kind {
            TurnKind::Answer(index) => {
                let answer = &answers.all[index];
                answer.is_used && answers.has_happened(answer.preceding_write, &epoch)
            }
            TurnKind::Piece(_) => {
                let write = answers.last_write_before(turn.arrival.before);
                answers.has_happened(write, &epoch)
            }
            TurnKind::Message { channel } => {
                let seq = turn.arrival.before;
                progress.channels.is_ready(channel, seq, answers, &epoch)
            }
            TurnKind::Timer(_) => false,
        }
    }

    /// Skips a turn, and keeps later turns from waiting for the same write.
    fn skip(&self, context: &BrowserContext, turn: &Turn) {
        let state = context.state();
        let mut progress = self.progress();
        progress.answers.abandon_write_before(turn.arrival.before);
        if let TurnKind::Piece(answer) = turn.kind {
            progress.feed_stream(context, &state, answer);
        }
    }
}
