//! The order in which responses, messages and timers ran a page's code.

use retap_store::{DeliveryPosition, EventKind, Run, Signal, SurfaceId, TimerFired};

use super::answers::Answers;
use super::channels::Channels;

/// One thing that ran the page's code.
pub(super) struct Turn {
    pub arrival: DeliveryPosition,
    pub kind: TurnKind,
}

/// What a turn gives the page. An answer or a channel is given by its position among those recorded.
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

impl TurnKind {
    /// What `retap -v` calls this kind.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Answer(_) => "response",
            Self::Piece(_) => "piece of a stream",
            Self::Message { .. } => "message",
            Self::Timer(_) => "timer",
        }
    }
}

/// The turns of one surface, in the order they were recorded.
pub(super) struct Order {
    /// A run of format 1 does not say when things reached the page, and so has no turns.
    pub is_recorded: bool,
    pub turns: Vec<Turn>,
    /// The position in `turns` of each answer that has one.
    turn_of_answer: Vec<Option<usize>>,
}

/// The arrival of an event that was logged as it happened. It comes after all that arrived before it was logged.
pub(super) fn arrival_of(run: &Run, seq: u64) -> DeliveryPosition {
    let event = run.events().get(seq as usize);
    DeliveryPosition {
        before: seq,
        order: u64::MAX,
        at_ms: event.map_or(0, |event| event.at_ms),
    }
}

impl Order {
    /// Lists the turns. With `has_new_code` only data keeps its order, since a new build has its own scripts and timers.
    pub fn of(
        run: &Run,
        surface: SurfaceId,
        answers: &Answers,
        channels: &Channels,
        has_new_code: bool,
    ) -> Self {
        let is_recorded = answers.all.iter().any(|answer| answer.timing().is_some());
        let mut turns: Vec<Turn> = Vec::new();
        if is_recorded {
            turns.extend(answer_turns(answers, has_new_code));
            turns.extend(message_turns(run, channels));
            if !has_new_code {
                turns.extend(timer_turns(run, surface));
            }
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

fn answer_turns(answers: &Answers, has_new_code: bool) -> Vec<Turn> {
    let mut turns = Vec::new();
    for (index, answer) in answers.all.iter().enumerate() {
        let Some(arrival) = answer.arrival else {
            continue;
        };
        let runs_code = answer.is_data() || (answer.is_fresh_script() && !has_new_code);
        if !runs_code || answer.is_from_worker() {
            continue;
        }
        turns.push(Turn {
            arrival,
            kind: TurnKind::Answer(index),
        });
        for arrival in answer.stream_arrivals() {
            turns.push(Turn {
                arrival,
                kind: TurnKind::Piece(index),
            });
        }
    }
    turns
}

fn message_turns(run: &Run, channels: &Channels) -> Vec<Turn> {
    let turn = |(channel, seq)| Turn {
        arrival: arrival_of(run, seq),
        kind: TurnKind::Message { channel },
    };
    channels.event_positions().into_iter().map(turn).collect()
}

fn timer_turns(run: &Run, surface: SurfaceId) -> Vec<Turn> {
    let mut turns = Vec::new();
    for event in run.events() {
        if let EventKind::Signal(Signal::Timer(fired)) = &event.kind
            && event.surface == Some(surface)
        {
            turns.push(Turn {
                arrival: arrival_of(run, event.seq),
                kind: TurnKind::Timer(fired.clone()),
            });
        }
    }
    turns
}
