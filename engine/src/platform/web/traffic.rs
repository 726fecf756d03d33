//! Which network activity is worth waiting for: not streams, polls or long polls.

use std::collections::HashMap;

use tokio::time::{Duration, Instant};

/// Data that takes longer may be a long poll. Steps still wait for their own targets after that.
const DATA_PATIENCE: Duration = Duration::from_secs(2);
/// Without its code a page does not work, so documents, scripts and styles get much longer.
const CODE_PATIENCE: Duration = Duration::from_secs(18);
/// A body that pauses this long after its headers is a stream, or one that the page never reads.
const BODY_PATIENCE: Duration = Duration::from_millis(300);
/// Requests this far apart, three times with no input between, are a poll; it is over after a longer gap.
const POLL_GAP: std::ops::Range<Duration> = Duration::from_millis(80)..Duration::from_secs(3);
/// How long a socket may take to answer what an action sent, or to go on with a burst of messages.
const REPLY_PATIENCE: Duration = Duration::from_millis(400);
const BURST_GAP: Duration = Duration::from_millis(120);
const MAX_BURST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Traffic {
    open: HashMap<u64, Flight>,
    habits: HashMap<String, Habit>,
    /// When a document, script or style sheet last finished loading.
    pub loaded_at: Option<Instant>,
    /// How often something has begun, or begun again, to be waited for.
    pub stirrings: u64,
    epoch: usize,
}

struct Flight {
    label: String,
    key: String,
    kind: Kind,
    epoch: usize,
    began: Instant,
    awaited_until: Instant,
    /// When a socket's current run of messages began, and when the last came.
    burst: Option<(Instant, Instant)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Code,
    Asset,
    Data,
    Channel,
}

/// What is known about requests that look alike.
struct Habit {
    last_seen: Instant,
    epoch: usize,
    repeats: u32,
    is_poll: bool,
    /// When one that had stayed open ended.
    outstayed_at: Option<Instant>,
    is_long_poll: bool,
}

impl Traffic {
    /// Called before each input. Data that was already on its way is not that input's doing.
    pub fn begin(&mut self, epoch: usize) {
        self.epoch = epoch;
        let now = Instant::now();
        self.open
            .values_mut()
            .filter(|flight| flight.kind != Kind::Code)
            .for_each(|flight| flight.awaited_until = now);
        self.habits
            .retain(|_, habit| habit.is_long_poll || habit.last_seen.elapsed() < POLL_GAP.end);
    }

    pub fn sent(&mut self, request: u64, method: &str, url: &str, resource: &str, body: &[u8]) {
        let (now, (path, query)) = (Instant::now(), url.split_once('?').unwrap_or((url, "")));
        let without_numbers = |text: &str| {
            text.chars()
                .filter(|it| !it.is_ascii_digit())
                .take(200)
                .collect::<String>()
        };
        let key = format!(
            "{method} {path} {} {}",
            without_numbers(query),
            without_numbers(&String::from_utf8_lossy(&body[..body.len().min(400)]))
        );
        let kind = match resource {
            "document" | "script" | "stylesheet" => Kind::Code,
            "websocket" | "eventsource" => Kind::Channel,
            "fetch" | "xhr" => Kind::Data,
            _ => Kind::Asset,
        };
        let patience = match kind {
            Kind::Code => CODE_PATIENCE,
            _ if ["ping", "media", "prefetch"].contains(&resource) || self.is_habitual(&key) => {
                Duration::ZERO
            }
            _ => DATA_PATIENCE,
        };
        self.stirrings += u64::from(!patience.is_zero());
        let label = format!("{method} {}", path.chars().take(120).collect::<String>());
        self.open.insert(
            request,
            Flight {
                label,
                key,
                kind,
                epoch: self.epoch,
                began: now,
                awaited_until: now + patience,
                burst: None,
            },
        );
    }

    fn is_habitual(&mut self, key: &str) -> bool {
        let (now, epoch) = (Instant::now(), self.epoch);
        let fresh = || Habit {
            last_seen: now,
            epoch,
            repeats: 0,
            is_poll: false,
            outstayed_at: None,
            is_long_poll: false,
        };
        let habit = self.habits.entry(key.to_owned()).or_insert_with(fresh);
        if habit.epoch != epoch {
            habit.repeats = 0;
        } else if POLL_GAP.contains(&(now - habit.last_seen)) {
            habit.repeats += 1;
        }
        habit.is_poll |= habit.repeats >= 2;
        habit.is_long_poll |= habit
            .outstayed_at
            .is_some_and(|ended| now - ended < BODY_PATIENCE);
        (habit.last_seen, habit.epoch) = (now, epoch);
        habit.is_poll || habit.is_long_poll
    }

    pub fn excuse(&mut self, request: u64) {
        self.open
            .entry(request)
            .and_modify(|flight| flight.awaited_until = Instant::now());
    }

    /// Headers or a part of the body arrived.
    pub fn progressed(&mut self, request: u64) {
        let now = Instant::now();
        if let Some(flight) = self
            .open
            .get_mut(&request)
            .filter(|flight| flight.kind != Kind::Code && flight.awaited_until > now)
        {
            flight.awaited_until = (now + BODY_PATIENCE).min(flight.began + DATA_PATIENCE);
        }
    }

    /// A message went over a socket or a stream. One that goes on without a break is a feed.
    pub fn message(&mut self, request: u64, was_sent: bool) {
        let (now, Some(flight)) = (Instant::now(), self.open.get_mut(&request)) else {
            return;
        };
        let began = flight
            .burst
            .filter(|(_, last)| now - *last < REPLY_PATIENCE)
            .map_or(now, |(began, _)| began);
        flight.burst = Some((began, now));
        let wait = if was_sent { REPLY_PATIENCE } else { BURST_GAP };
        flight.awaited_until = if now - began < MAX_BURST {
            now + wait
        } else {
            now
        };
        self.stirrings += u64::from(flight.awaited_until > now);
    }

    pub fn ended(&mut self, request: u64, was_cancelled: bool) {
        let Some(flight) = self.open.remove(&request) else {
            return;
        };
        if flight.kind == Kind::Code {
            self.loaded_at = Some(Instant::now());
        }
        if flight.kind == Kind::Data
            && (flight.epoch != self.epoch || flight.began.elapsed() >= DATA_PATIENCE)
        {
            let now = Instant::now();
            let fresh = || Habit {
                last_seen: now,
                epoch: flight.epoch,
                repeats: 0,
                is_poll: false,
                outstayed_at: None,
                is_long_poll: false,
            };
            let habit = self.habits.entry(flight.key).or_insert_with(fresh);
            habit.outstayed_at = Some(now);
            habit.is_long_poll |= was_cancelled && flight.began.elapsed() >= DATA_PATIENCE;
        }
    }

    /// What is being waited for, oldest first, and when the first of it stops counting.
    pub fn awaited(&self) -> (Vec<String>, Option<Instant>) {
        let now = Instant::now();
        let mut flights: Vec<_> = self
            .open
            .iter()
            .filter(|(_, flight)| flight.awaited_until > now)
            .collect();
        flights.sort_by_key(|(request, _)| **request);
        let labels = flights
            .iter()
            .take(4)
            .map(|(_, flight)| format!("request {}", flight.label))
            .collect();
        (
            labels,
            flights.iter().map(|(_, flight)| flight.awaited_until).min(),
        )
    }

    /// A document, script or style sheet that is still on its way.
    pub fn awaited_code(&self) -> Option<String> {
        let is_awaited =
            |flight: &&Flight| flight.kind == Kind::Code && flight.awaited_until > Instant::now();
        self.open
            .values()
            .filter(is_awaited)
            .map(|flight| flight.label.clone())
            .min()
    }

    /// Whether anything is open by which the page could still be sent something.
    pub fn is_listening(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether the latest input started a request that has not been answered yet, or spoke on a socket.
    pub fn is_expecting(&self, since: Instant) -> bool {
        self.open.values().any(|flight| match flight.kind {
            Kind::Channel => {
                flight.began >= since || flight.burst.is_some_and(|(began, _)| began >= since)
            }
            _ => {
                flight.began >= since
                    && !self
                        .habits
                        .get(&flight.key)
                        .is_some_and(|habit| habit.is_poll || habit.is_long_poll)
            }
        })
    }

    /// Whether something that holds up the load event has been given up on.
    pub fn has_stalled_asset(&self) -> bool {
        self.open.values().any(|flight| {
            matches!(flight.kind, Kind::Asset | Kind::Code)
                && flight.awaited_until <= Instant::now()
        })
    }
}
