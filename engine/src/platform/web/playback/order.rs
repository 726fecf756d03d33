//! The order in which responses, messages and timers ran a page's code.

use retap_store::{Arrival, EventKind, Run, Signal, SurfaceId, TimerFired};

use super::answers::Answers;
use super::channels::Channels;

pub(super) struct Turn {
    pub arrival: Arrival,
    pub kind: TurnKind,
}

pub(super) enum TurnKind {
    /// A whole response, the headers of a stream, or a failure.
    Answer(usize),
    /// The next piece of that answer's stream, or its end.
    Piece(usize),
    /// What that channel got at this position of the log.
    Message {
        channel: usize,
    },
    Timer(TimerFired),
}

pub(super) struct Order {
    /// A run of format 1 does not say when things reached the page, and so has no turns.
    pub is_recorded: bool,
    pub turns: Vec<Turn>,
    /// The position in `turns` of each answer that has one.
    turn_of_answer: Vec<Option<usize>>,
}

/// An event that was logged as it happened came after all that arrived before it.
pub(super) fn arrival_of(run: &Run, seq: u64) -> Arrival {
    let event = run.events().get(seq as usize);
    Arrival {
        before: seq,
        order: u64::MAX,
        at_ms: event.map_or(0, |event| event.at_ms),
    }
}

impl Order {
    /// A new build of the front end has scripts and timers of its own, so only data keeps its order.
    pub fn of(
        run: &Run,
        surface: SurfaceId,
        answers: &Answers,
        channels: &Channels,
        has_new_code: bool,
    ) -> Self {
        let is_recorded = answers.all.iter().any(|answer| answer.timing().is_some());
        let mut turns = Vec::new();
        let mut add = |arrival, kind| turns.push(Turn { arrival, kind });
        for (index, answer) in answers.all.iter().enumerate() {
            let takes_turn = answer.is_data() || (answer.is_fresh_script() && !has_new_code);
            if let Some(arrival) = answer.arrival
                && takes_turn
                && !answer.is_from_worker()
            {
                add(arrival, TurnKind::Answer(index));
                for piece in answer.stream_arrivals() {
                    add(piece, TurnKind::Piece(index));
                }
            }
        }
        for (channel, seq) in channels.happenings() {
            add(arrival_of(run, seq), TurnKind::Message { channel });
        }
        for event in run.events() {
            if let EventKind::Signal(Signal::Timer(fired)) = &event.kind
                && event.surface == Some(surface)
                && !has_new_code
            {
                add(arrival_of(run, event.seq), TurnKind::Timer(fired.clone()));
            }
        }
        if !is_recorded {
            turns.clear();
        }
        turns.sort_by_key(|turn| (turn.arrival.before, turn.arrival.order));
        let mut turn_of_answer = vec![None; answers.all.len()];
        for (position, turn) in turns.iter().enumerate() {
            if let TurnKind::Answer(answer) = turn.kind {
                turn_of_answer[answer] = Some(position);
            }
        }
        Self {
            is_recorded,
            turns,
            turn_of_answer,
        }
    }

    /// How many turns there had been by this position of the log.
    pub fn count_by(&self, seq: u64) -> usize {
        self.turns
            .partition_point(|turn| turn.arrival.before <= seq)
    }

    /// Whether the answer must wait for its turn, after that many have been taken.
    pub fn is_ahead(&self, answer: usize, turns_taken: usize) -> bool {
        self.turn_of_answer[answer].is_some_and(|turn| turn >= turns_taken)
    }
}
