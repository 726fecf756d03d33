//! Gives a page its responses, messages and timers one at a time, each once the one before has been handled.
//!
//! A page does not always ask again for all that it asked for in the recording. A turn that the page is not ready for
//! is passed over once the page has been quiet for a while. If the page asks later, it is answered at once.

use std::sync::Arc;

use retap_store::TimerFired;
use serde_json::{Value, json};
use tokio::time::{Duration, Instant, timeout};

use super::Playback;
use super::order::{Turn, TurnKind};
use crate::platform::web::tabs::{BrowserContext, Realm, State};

/// How long the page may take to handle one turn before the next is given all the same.
const HANDLING_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a quiet page is given to get ready for a turn: twice as long as it had in the recording, within these.
const MIN_READY_TIMEOUT: Duration = Duration::from_millis(150);
const MAX_READY_TIMEOUT: Duration = Duration::from_secs(2);
/// The same for a page that is never quiet.
const BUSY_TIMEOUT: Duration = Duration::from_secs(8);
/// A page that had this long between two turns had drawn the result of the first.
const DRAWING_TIME: Duration = Duration::from_millis(30);
const MAX_DRAWING_TIME: Duration = Duration::from_millis(500);
/// Scripts that came this close together are parts of one load, and are not waited for one by one.
const SCRIPT_BURST_MS: u64 = 15;

/// What became of an offer to the page.
enum Offer {
    NotReady,
    Taken,
    /// The page has it once the request of this id has its headers, or has ended.
    Loading {
        id: String,
        until_end: bool,
    },
    /// The page has handled it once this call returns.
    Call(Realm, &'static str, Value),
}

struct Conductor {
    playback: Arc<Playback>,
    tabs: Arc<BrowserContext>,
    /// When the latest turn that the page took was recorded.
    previous_ms: u64,
    /// How long the page has been quiet, and how long it has been waited for, since it last took a turn.
    quiet_for: Duration,
    waited_for: Duration,
}

impl Playback {
    /// Takes turns as they fall due, until the context closes.
    pub(in crate::platform::web) fn start(self: &Arc<Self>, tabs: &Arc<BrowserContext>) {
        let conductor = Conductor {
            playback: Arc::clone(self),
            tabs: Arc::clone(tabs),
            previous_ms: 0,
            quiet_for: Duration::ZERO,
            waited_for: Duration::ZERO,
        };
        tokio::spawn(conductor.run());
    }
}

impl Conductor {
    async fn run(mut self) {
        let playback = Arc::clone(&self.playback);
        for (position, turn) in playback.order.turns.iter().enumerate() {
            if !self.wait_until_due(position, turn).await {
                return;
            }
            let was_taken = self.give(position, turn).await;
            let mut state = self.tabs.state();
            let mut progress = playback.progress();
            progress.turns_taken = position + 1;
            if !was_taken {
                if let TurnKind::Timer(fired) = &turn.kind {
                    self.tabs.notify_all(&state, "missTimer", &json!([fired]));
                }
                playback.release(&self.tabs, &mut state, &mut progress, true);
            }
            self.tabs.stirred.notify_waiters();
        }
    }

    /// `false` if the context closes first.
    async fn wait_until_due(&mut self, position: usize, turn: &Turn) -> bool {
        loop {
            let stirred = self.tabs.stirred.notified();
            if self.tabs.state().is_closed {
                return false;
            }
            let wakes_at = {
                let mut progress = self.playback.progress();
                let stalls_at = progress.input_stalls_at;
                if stalls_at.is_some_and(|stall| stall <= Instant::now()) {
                    progress.input_stalls_at = None;
                    progress.pace = None;
                    let rest = progress.window.rest;
                    self.playback.call_for(&self.tabs, &mut progress, rest);
                }
                if position >= progress.turns_due {
                    // The next step or input starts afresh.
                    self.quiet_for = Duration::ZERO;
                    self.waited_for = Duration::ZERO;
                    progress.input_stalls_at
                } else {
                    let due_at = progress.pace.and_then(|pace| {
                        let offset_ms = turn.arrival.at_ms.saturating_sub(pace.at_ms);
                        pace.began.checked_add(Duration::from_millis(offset_ms))
                    });
                    if due_at.is_none_or(|due_at| due_at <= Instant::now()) {
                        return true;
                    }
                    due_at
                }
            };
            match wakes_at {
                Some(deadline) => drop(tokio::time::timeout_at(deadline, stirred).await),
                None => stirred.await,
            }
        }
    }

    /// Says whether the page took the turn.
    async fn give(&mut self, position: usize, turn: &Turn) -> bool {
        let gap = self.gap_before(turn);
        if gap >= DRAWING_TIME && self.waited_for.is_zero() {
            let deadline = Instant::now() + gap.min(MAX_DRAWING_TIME);
            while !self.is_calm(false).await && Instant::now() < deadline {}
        }
        let ready_timeout = if self.playback.is_conducted() {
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
            if is_overdue || self.tabs.state().is_closed {
                self.playback.pass_over(&self.tabs, turn);
                return false;
            }
            let is_ready = |state: &mut State| {
                (state.is_closed || self.playback.is_ready_for(turn)).then_some(())
            };
            let is_calm = tokio::select! {
                is_calm = self.is_calm(true) => is_calm,
                Some(()) = self.tabs.wait_for(began + HANDLING_TIMEOUT, is_ready) => false,
            };
            self.waited_for += began.elapsed();
            let mut state = self.tabs.state();
            if !is_calm || !state.network.traffic.awaited().0.is_empty() {
                self.quiet_for = Duration::ZERO;
                continue;
            }
            self.quiet_for += began.elapsed();
            // A script may have gone on from a response's headers, before its body had ended.
            let mut progress = self.playback.progress();
            let cause = match turn.kind {
                TurnKind::Answer(answer) => progress.answers.all[answer].sent,
                _ => turn.arrival.before,
            };
            self.playback
                .release_begun(&self.tabs, &mut state, &mut progress, cause);
        }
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
            let has_document = |state: &mut State| (!state.realms().is_empty()).then_some(());
            let deadline = Instant::now() + MIN_READY_TIMEOUT;
            return self.tabs.wait_for(deadline, has_document).await.is_none();
        };
        let question = self.tabs.ask(&main, "isCalm", json!([is_stuck]));
        match timeout(HANDLING_TIMEOUT, question).await {
            Ok(Ok(is_calm)) => is_calm,
            Ok(Err(_)) => {
                // The document is being replaced, or its tab has crashed.
                let is_gone = |state: &mut State| (!state.has_realm(&main)).then_some(());
                let deadline = Instant::now() + MIN_READY_TIMEOUT;
                self.tabs.wait_for(deadline, is_gone).await.is_none()
            }
            Err(_) => false,
        }
    }

    /// Every document, that of the tab being driven first.
    fn realms(&self) -> Vec<Realm> {
        let state = self.tabs.state();
        let front = state
            .tabs
            .last()
            .and_then(|tab| state.frames.get(&tab.target));
        let main = front.and_then(|frame| frame.realm.as_ref());
        let mut realms = state.realms();
        realms.sort_by_key(|realm| Some(realm) != main);
        realms
    }

    /// Gives the page its turn if it is ready, and waits until it has handled it.
    async fn offer(&self, position: usize, turn: &Turn) -> bool {
        if let TurnKind::Timer(fired) = &turn.kind {
            return self.fire(fired).await;
        }
        match self.hand_over(position, turn) {
            Offer::NotReady => return false,
            Offer::Taken => {}
            Offer::Loading { id, until_end } => {
                let has_arrived = |state: &mut State| {
                    let network = &state.network;
                    (network.has_headers(&id) && (!until_end || network.has_ended(&id)))
                        .then_some(())
                };
                let deadline = Instant::now() + HANDLING_TIMEOUT;
                self.tabs.wait_for(deadline, has_arrived).await;
            }
            Offer::Call(realm, function, arguments) => {
                // A document that has gone, or is stuck, is the step's to report.
                let call = self.tabs.ask::<()>(&realm, function, arguments);
                timeout(HANDLING_TIMEOUT, call).await.ok();
            }
        }
        true
    }

    fn hand_over(&self, position: usize, turn: &Turn) -> Offer {
        let playback = &self.playback;
        if !playback.is_ready_for(turn) {
            return Offer::NotReady;
        }
        let main = self.realms().into_iter().next();
        let mut state = self.tabs.state();
        let mut progress = playback.progress();
        let wall_ms = playback.wall_ms(turn.arrival.at_ms);
        playback.advance_clocks(&self.tabs, &mut state, wall_ms);
        match turn.kind {
            TurnKind::Answer(index) => {
                let held = progress.held.iter().position(|held| held.answer == index);
                let Some(held) = held.map(|held| progress.held.remove(held)) else {
                    return Offer::Taken;
                };
                let id = held.ticket.network_id.clone();
                playback.serve(&self.tabs, &mut state, &mut progress, held);
                let answers = &progress.answers.all;
                let is_in_burst = playback.order.turns.get(position + 1).is_some_and(|next| {
                    matches!(next.kind, TurnKind::Answer(next) if !answers[next].is_data())
                        && next.arrival.at_ms < turn.arrival.at_ms.saturating_add(SCRIPT_BURST_MS)
                });
                if is_in_burst && !answers[index].is_data() {
                    return Offer::Taken;
                }
                let until_end = answers[index].has_ended();
                Offer::Loading { id, until_end }
            }
            TurnKind::Piece(answer) => {
                playback.feed_stream(&self.tabs, &state, &mut progress, answer);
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

    async fn fire(&self, fired: &TimerFired) -> bool {
        for realm in self.realms() {
            let fire = self.tabs.ask::<bool>(&realm, "fireTimer", json!([fired]));
            // A callback may run long.
            if matches!(timeout(HANDLING_TIMEOUT, fire).await, Ok(Ok(true)) | Err(_)) {
                return true;
            }
        }
        false
    }
}

impl Playback {
    /// Only the page knows whether it has a timer.
    fn is_ready_for(&self, turn: &Turn) -> bool {
        let progress = self.progress();
        let epoch = self.windows.epoch(&progress.window);
        let answers = &progress.answers;
        match turn.kind {
            TurnKind::Answer(index) => {
                let answer = &answers.all[index];
                answer.is_used && answers.has_happened(answer.follows, &epoch)
            }
            TurnKind::Piece(_) => {
                answers.has_happened(answers.last_write_before(turn.arrival.before), &epoch)
            }
            TurnKind::Message { channel } => {
                let seq = turn.arrival.before;
                progress.channels.is_ready(channel, seq, answers, &epoch)
            }
            TurnKind::Timer(_) => false,
        }
    }

    /// Keeps later turns from waiting for the same write.
    fn pass_over(&self, tabs: &BrowserContext, turn: &Turn) {
        let state = tabs.state();
        let mut progress = self.progress();
        progress.answers.forgo_write_before(turn.arrival.before);
        if let TurnKind::Piece(answer) = turn.kind {
            self.feed_stream(tabs, &state, &mut progress, answer);
        }
    }
}
