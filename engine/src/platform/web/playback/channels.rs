//! Recorded WebSockets and event streams, and how far each has been played.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use retap_store::{EventKind, Exchange, Hash, MessageDirection, Run, Signal, SurfaceId, header};

use super::exchanges::{RecordedExchanges, is_channel, path_of};
use super::serving::Prerequisites;
use super::substitutions::{Substitutions, without_digits};
use crate::platform::web::browser_context::Realm;

/// How many of the recorded messages a new one is compared with. Some, such as heartbeats, are never sent again.
const SENT_LOOKAHEAD: usize = 16;

/// A WebSocket or event stream of the page, which `page/channels.js` fakes in a replay.
#[derive(Clone, PartialEq)]
pub(super) struct FakeChannel {
    pub realm: Realm,
    /// Its number within the realm.
    pub id: usize,
}

/// Something that a channel got from its server.
pub(super) enum ServerEvent {
    Open { protocol: String },
    Text(Option<Hash>),
    Binary(Option<Hash>),
    Close,
    Error,
}

/// A recorded event that has not been delivered yet.
struct PendingEvent {
    seq: u64,
    /// How many messages the page had sent by then.
    sent_before: usize,
    event: ServerEvent,
}

struct Channel {
    /// The number of the request that opened it.
    request: u64,
    url: String,
    resource: String,
    pending: VecDeque<PendingEvent>,
    /// The recorded messages of the page that it has not sent again.
    unsent: VecDeque<Option<Hash>>,
    /// How many messages the page has sent in the replay.
    sent: usize,
    substitutions: Substitutions,
    /// Present once the page has opened the channel.
    fake: Option<FakeChannel>,
}

/// The channels of one surface, in the order they were opened.
pub(super) struct Channels(Vec<Channel>);

impl Channels {
    pub fn of(run: &Run, surface: SurfaceId, logged: &[&Exchange<'_>]) -> Self {
        let mut channels = Vec::new();
        let mut by_request = HashMap::new();
        for request in logged.iter().map(|exchange| exchange.request) {
            if is_channel(request) {
                by_request.insert(request.request, channels.len());
                channels.push(Channel {
                    request: request.request,
                    url: request.url.clone(),
                    resource: request.resource.clone(),
                    pending: VecDeque::new(),
                    unsent: VecDeque::new(),
                    sent: 0,
                    substitutions: Substitutions::default(),
                    fake: None,
                });
            }
        }
        for event in run.events() {
            if let EventKind::Signal(signal) = &event.kind
                && event.surface == Some(surface)
                && let Some(request) = request_of(signal)
                && let Some(&channel) = by_request.get(&request)
            {
                channels[channel].add(event.seq, signal);
            }
        }
        Self(channels)
    }

    /// Each channel's number with each position of the log at which something happened on it.
    pub fn event_positions(&self) -> Vec<(usize, u64)> {
        let mut positions = Vec::new();
        for (index, channel) in self.0.iter().enumerate() {
            for pending in &channel.pending {
                positions.push((index, pending.seq));
            }
        }
        positions
    }

    /// Pairs a channel that the page has opened with a recorded one. Returns `false` if the recording has none.
    pub fn open(&mut self, fake: FakeChannel, resource: &str, url: &str) -> bool {
        let is_free = |channel: &Channel| channel.fake.is_none() && channel.resource == resource;
        let is_same = |channel: &Channel| is_free(channel) && channel.url == url;
        let is_alike =
            |channel: &Channel| is_free(channel) && path_of(&channel.url) == path_of(url);
        let found = self.0.iter().position(is_same);
        let Some(position) = found.or_else(|| self.0.iter().position(is_alike)) else {
            return false;
        };
        let channel = &mut self.0[position];
        channel.substitutions.learn_from_url(&channel.url, url);
        channel.fake = Some(fake);
        true
    }

    /// Pairs a message that the page has sent with a recorded one, and returns the values in which they differ.
    pub fn note_sent(
        &mut self,
        run: &Run,
        fake: &FakeChannel,
        message: &[u8],
    ) -> Option<Substitutions> {
        let mut channels = self.0.iter_mut();
        let channel = channels.rfind(|channel| channel.fake.as_ref() == Some(fake))?;
        channel.sent += 1;
        // A damaged blob is read as empty here. The audit reports it.
        let read = |hash: &Option<Hash>| {
            hash.and_then(|hash| run.blob(hash).ok())
                .unwrap_or_default()
        };
        let candidates: Vec<Vec<u8>> = channel
            .unsent
            .iter()
            .take(SENT_LOOKAHEAD)
            .map(read)
            .collect();
        let position = closest_message(&candidates, message);
        channel.unsent.remove(position)?;
        let recorded = &candidates[position];
        channel.substitutions.learn_from_body(recorded, message);
        let mut substitutions = Substitutions::default();
        substitutions.learn_from_body(recorded, message);
        Some(substitutions)
    }

    /// The channel that the request with this number opened.
    pub fn position_of(&self, request: u64) -> Option<usize> {
        self.0.iter().position(|channel| channel.request == request)
    }

    pub fn fake_of(&self, channel: usize) -> Option<&FakeChannel> {
        self.0[channel].fake.as_ref()
    }

    pub fn has_path(&self, channel: usize, url: &str) -> bool {
        path_of(&self.0[channel].url) == path_of(url)
    }

    /// Whether the next thing that the channel gets is the end of its handshake.
    pub fn is_opening(&self, channel: usize) -> bool {
        let next = self.0[channel].pending.front();
        next.is_some_and(|pending| matches!(pending.event, ServerEvent::Open { .. }))
    }

    pub fn substitutions(&self, channel: usize) -> &Substitutions {
        &self.0[channel].substitutions
    }

    /// Whether the page has opened the channel, and has sent and written what it had before this position of the log.
    pub fn is_ready(
        &self,
        channel: usize,
        seq: u64,
        exchanges: &RecordedExchanges,
        input_range: &Range<u64>,
    ) -> bool {
        let channel = &self.0[channel];
        let mut due = channel
            .pending
            .iter()
            .take_while(|pending| pending.seq <= seq);
        channel.fake.is_some()
            && due.all(|pending| channel.has_prerequisites(pending, exchanges, input_range))
    }

    /// The open channels with something due, each with the position of the log up to which it is due.
    pub fn due(
        &self,
        release_limit_seq: u64,
        input_range: &Range<u64>,
        exchanges: &RecordedExchanges,
        prerequisites: Prerequisites,
    ) -> Vec<(usize, u64)> {
        let mut due = Vec::new();
        for (index, channel) in self.0.iter().enumerate() {
            if channel.fake.is_none() {
                continue;
            }
            let is_due = |pending: &&PendingEvent| {
                pending.seq <= release_limit_seq
                    && (prerequisites == Prerequisites::Ignored
                        || channel.has_prerequisites(pending, exchanges, input_range))
            };
            if let Some(last) = channel.pending.iter().take_while(is_due).last() {
                due.push((index, last.seq));
            }
        }
        due
    }

    /// Takes what an open channel had got by this position of the log.
    pub fn take(&mut self, channel: usize, seq: u64) -> Option<(FakeChannel, Vec<ServerEvent>)> {
        let channel = &mut self.0[channel];
        let fake = channel.fake.clone()?;
        let count = channel
            .pending
            .partition_point(|pending| pending.seq <= seq);
        let last = channel.pending.get(count.checked_sub(1)?)?;
        // What has not been sent by now is not waited for again.
        channel.sent = channel.sent.max(last.sent_before);
        let taken = channel.pending.drain(..count);
        Some((fake, taken.map(|pending| pending.event).collect()))
    }
}

impl Channel {
    fn add(&mut self, seq: u64, signal: &Signal) {
        let event = match signal {
            Signal::Response(response) if [101, 200].contains(&response.status) => {
                let protocol = header(&response.headers, "sec-websocket-protocol");
                let protocol = protocol.unwrap_or_default().to_owned();
                ServerEvent::Open { protocol }
            }
            Signal::RequestFailed {
                cancelled: false, ..
            } => ServerEvent::Error,
            Signal::Message(message) => match message.direction {
                MessageDirection::Sent => {
                    self.unsent.push_back(message.body);
                    return;
                }
                MessageDirection::Received if message.binary => ServerEvent::Binary(message.body),
                MessageDirection::Received => ServerEvent::Text(message.body),
                MessageDirection::Closed => ServerEvent::Close,
            },
            _ => return,
        };
        self.pending.push_back(PendingEvent {
            seq,
            sent_before: self.unsent.len(),
            event,
        });
    }

    /// Whether the page has sent the messages and made the write that came before this event in the recording.
    fn has_prerequisites(
        &self,
        pending: &PendingEvent,
        exchanges: &RecordedExchanges,
        input_range: &Range<u64>,
    ) -> bool {
        if matches!(pending.event, ServerEvent::Open { .. }) {
            return true;
        }
        let write = exchanges.last_write_before(pending.seq);
        pending.sent_before <= self.sent && exchanges.has_happened(write, input_range)
    }
}

/// The position of the candidate that equals the message, else of one that differs only in digits, else of the first.
fn closest_message(candidates: &[Vec<u8>], message: &[u8]) -> usize {
    if let Some(position) = candidates.iter().position(|recorded| recorded == message) {
        return position;
    }
    let shape = without_digits(message);
    let alike = candidates
        .iter()
        .position(|recorded| without_digits(recorded) == shape);
    alike.unwrap_or(0)
}

fn request_of(signal: &Signal) -> Option<u64> {
    match signal {
        Signal::Response(response) => Some(response.request),
        Signal::RequestFailed { request, .. } => Some(*request),
        Signal::Message(message) => Some(message.request),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_paired_with_its_equal_before_one_of_the_same_shape() {
        let candidates = [b"ping".to_vec(), b"get 1".to_vec(), b"get 2".to_vec()];
        assert_eq!(closest_message(&candidates, b"get 2"), 2);
        assert_eq!(closest_message(&candidates, b"get 3"), 1);
        assert_eq!(closest_message(&candidates, b"bye"), 0);
    }
}
