//! The order in which responses, messages and timers ran a page's code.

use retap_store::{DeliveryPosition, EventKind, Run, Signal, SurfaceId, TimerFired};

use super::channels::Channels;
use super::exchanges::RecordedExchanges;

/// A recorded response, message or timer that ran the page's code.
pub(super) struct PageEvent {
    pub arrival: DeliveryPosition,
    pub kind: PageEventKind,
}

/// What a page event delivers. An exchange or a channel is given by its position among those recorded.
pub(super) enum PageEventKind {
    /// A whole response, the headers of a stream, or a failure.
    Response(usize),
    /// The next piece of that exchange's stream, or its end.
    Piece(usize),
    /// What that channel got at this position of the log.
    Message {
        channel: usize,
    },
    Timer(TimerFired),
}

impl PageEventKind {
    /// What `retap -v` calls this kind.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Response(_) => "response",
            Self::Piece(_) => "piece of a stream",
            Self::Message { .. } => "message",
            Self::Timer(_) => "timer",
        }
    }
}

/// The page events of one surface, in the order they were recorded.
pub(super) struct Order {
    /// A run of format 1 does not say when things reached the page, and so has no page events.
    pub is_recorded: bool,
    pub events: Vec<PageEvent>,
    /// For each exchange, the position in `events` of its response, if that is a page event.
    event_of_exchange: Vec<Option<usize>>,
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
    /// Lists the page events. With `has_new_code` only data keeps its order, since a new build has its own scripts and
    /// timers.
    pub fn of(
        run: &Run,
        surface: SurfaceId,
        exchanges: &RecordedExchanges,
        channels: &Channels,
        has_new_code: bool,
    ) -> Self {
        let is_recorded = exchanges
            .all
            .iter()
            .any(|exchange| exchange.timing().is_some());
        let mut events: Vec<PageEvent> = Vec::new();
        if is_recorded {
            events.extend(response_events(exchanges, has_new_code));
            events.extend(message_events(run, channels));
            if !has_new_code {
                events.extend(timer_events(run, surface));
            }
        }
        events.sort_by_key(|event| (event.arrival.before, event.arrival.order));
        let mut event_of_exchange = vec![None; exchanges.all.len()];
        for (position, event) in events.iter().enumerate() {
            if let PageEventKind::Response(exchange) = event.kind {
                event_of_exchange[exchange] = Some(position);
            }
        }
        Self {
            is_recorded,
            events,
            event_of_exchange,
        }
    }

    /// How many page events there had been by this position of the log.
    pub fn count_by(&self, seq: u64) -> usize {
        self.events
            .partition_point(|event| event.arrival.before <= seq)
    }

    /// Whether the exchange's response is a page event that is still to come, once that many are done.
    pub fn is_ahead(&self, exchange: usize, events_done: usize) -> bool {
        self.event_of_exchange[exchange].is_some_and(|event| event >= events_done)
    }
}

fn response_events(exchanges: &RecordedExchanges, has_new_code: bool) -> Vec<PageEvent> {
    let mut events = Vec::new();
    for (index, exchange) in exchanges.all.iter().enumerate() {
        let Some(arrival) = exchange.arrival else {
            continue;
        };
        let runs_code = exchange.is_data() || (exchange.is_fresh_script() && !has_new_code);
        if !runs_code || exchange.is_from_worker() {
            continue;
        }
        events.push(PageEvent {
            arrival,
            kind: PageEventKind::Response(index),
        });
        for arrival in exchange.stream_arrivals() {
            events.push(PageEvent {
                arrival,
                kind: PageEventKind::Piece(index),
            });
        }
    }
    events
}

fn message_events(run: &Run, channels: &Channels) -> Vec<PageEvent> {
    let event = |(channel, seq)| PageEvent {
        arrival: arrival_of(run, seq),
        kind: PageEventKind::Message { channel },
    };
    channels.event_positions().into_iter().map(event).collect()
}

fn timer_events(run: &Run, surface: SurfaceId) -> Vec<PageEvent> {
    let mut events = Vec::new();
    for logged in run.events() {
        if let EventKind::Signal(Signal::Timer(fired)) = &logged.kind
            && logged.surface == Some(surface)
        {
            events.push(PageEvent {
                arrival: arrival_of(run, logged.seq),
                kind: PageEventKind::Timer(fired.clone()),
            });
        }
    }
    events
}
