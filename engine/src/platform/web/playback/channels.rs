//! Recorded WebSockets and event streams, and how far each has been played.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use retap_store::{EventKind, Exchange, Hash, MessageDirection, Run, Signal, SurfaceId, header};

use super::answers::{Answers, path_of};
use super::echoes::{Echoes, skeleton};
use crate::platform::web::tabs::Realm;

/// How many of the recorded messages a new one is compared with. Some, such as heartbeats, are never sent again.
const SENT_LOOKAHEAD: usize = 16;

/// The realm and the number of a stand-in of `page/channels.js`.
pub(super) type Player = (Realm, usize);

pub(super) enum Happening {
    Open { protocol: String },
    Text(Option<Hash>),
    Binary(Option<Hash>),
    Close,
    Error,
}

struct Coming {
    seq: u64,
    /// How many messages the page had sent by then.
    sent_before: usize,
    happening: Happening,
}

struct Channel {
    url: String,
    resource: String,
    to_come: VecDeque<Coming>,
    /// The recorded messages of the page that it has not sent again.
    to_send: VecDeque<Option<Hash>>,
    sent: usize,
    echoes: Echoes,
    player: Option<Player>,
}

pub(super) struct Channels(Vec<Channel>);

impl Channels {
    pub fn of(run: &Run, surface: SurfaceId, exchanges: &[&Exchange<'_>]) -> Self {
        let mut channels = Vec::new();
        let mut by_request = HashMap::new();
        for request in exchanges.iter().map(|exchange| exchange.request) {
            if ["websocket", "eventsource"].contains(&request.resource.as_str()) {
                by_request.insert(request.request, channels.len());
                channels.push(Channel {
                    url: request.url.clone(),
                    resource: request.resource.clone(),
                    to_come: VecDeque::new(),
                    to_send: VecDeque::new(),
                    sent: 0,
                    echoes: Echoes::default(),
                    player: None,
                });
            }
        }
        for event in run.events() {
            if let EventKind::Signal(signal) = &event.kind
                && event.surface == Some(surface)
                && let Some(&channel) =
                    request_of(signal).and_then(|number| by_request.get(&number))
            {
                channels[channel].add(event.seq, signal);
            }
        }
        Self(channels)
    }

    /// Each channel's number with each position of the log at which something happened on it.
    pub fn happenings(&self) -> impl Iterator<Item = (usize, u64)> {
        let channels = self.0.iter().enumerate();
        channels.flat_map(|(index, channel)| {
            channel
                .to_come
                .iter()
                .map(move |coming| (index, coming.seq))
        })
    }

    /// `false` if the recording has no such channel.
    pub fn open(&mut self, player: Player, resource: &str, url: &str) -> bool {
        let is_free = |channel: &Channel| channel.player.is_none() && channel.resource == resource;
        let is_same = |channel: &Channel| is_free(channel) && channel.url == url;
        let is_alike =
            |channel: &Channel| is_free(channel) && path_of(&channel.url) == path_of(url);
        let found = self.0.iter().position(is_same);
        let Some(position) = found.or_else(|| self.0.iter().position(is_alike)) else {
            return false;
        };
        let channel = &mut self.0[position];
        channel.echoes.learn_from_url(&channel.url, url);
        channel.player = Some(player);
        true
    }

    /// Returns what the message has in place of the recorded one's values.
    pub fn note_sent(&mut self, run: &Run, player: &Player, message: &[u8]) -> Option<Echoes> {
        let mut channels = self.0.iter_mut();
        let channel = channels.rfind(|channel| channel.player.as_ref() == Some(player))?;
        channel.sent += 1;
        let next = channel.to_send.iter().take(SENT_LOOKAHEAD);
        // A damaged blob teaches nothing, and the audit names it.
        let next: Vec<Vec<u8>> = next
            .map(|hash| {
                hash.and_then(|hash| run.blob(hash).ok())
                    .unwrap_or_default()
            })
            .collect();
        let bare = skeleton(message);
        let same = next.iter().position(|recorded| recorded == message);
        let alike = || next.iter().position(|recorded| skeleton(recorded) == bare);
        let position = same.or_else(alike).unwrap_or(0);
        channel.to_send.remove(position)?;
        channel.echoes.learn_from_body(&next[position], message);
        let mut echoes = Echoes::default();
        echoes.learn_from_body(&next[position], message);
        Some(echoes)
    }

    pub fn echoes(&self, channel: usize) -> &Echoes {
        &self.0[channel].echoes
    }

    /// Whether the page has opened the channel, and has sent and written what it had before this position of the log.
    pub fn is_ready(
        &self,
        channel: usize,
        seq: u64,
        answers: &Answers,
        epoch: &Range<u64>,
    ) -> bool {
        let channel = &self.0[channel];
        let mut due = channel
            .to_come
            .iter()
            .take_while(|coming| coming.seq <= seq);
        channel.player.is_some() && due.all(|coming| channel.is_prompted(coming, answers, epoch))
    }

    /// The open channels with something due, each with the position up to which it is. A message waits for what the
    /// page sent and wrote before it, unless `impatient`: a heartbeat may never be sent again.
    pub fn due(
        &self,
        horizon: u64,
        epoch: &Range<u64>,
        answers: &Answers,
        impatient: bool,
    ) -> Vec<(usize, u64)> {
        let due = |(index, channel): (usize, &Channel)| {
            channel.player.as_ref()?;
            let is_due = |coming: &&Coming| {
                coming.seq <= horizon && (impatient || channel.is_prompted(coming, answers, epoch))
            };
            let last = channel.to_come.iter().take_while(is_due).last()?;
            Some((index, last.seq))
        };
        self.0.iter().enumerate().filter_map(due).collect()
    }

    /// Takes what an open channel had got by this position of the log.
    pub fn take(&mut self, channel: usize, seq: u64) -> Option<(Player, Vec<Happening>)> {
        let channel = &mut self.0[channel];
        let player = channel.player.clone()?;
        let count = channel.to_come.partition_point(|coming| coming.seq <= seq);
        let last = channel.to_come.get(count.checked_sub(1)?)?;
        // What has not been sent by now is not waited for again.
        channel.sent = channel.sent.max(last.sent_before);
        let taken = channel.to_come.drain(..count);
        Some((player, taken.map(|coming| coming.happening).collect()))
    }
}

impl Channel {
    fn add(&mut self, seq: u64, signal: &Signal) {
        let happening = match signal {
            Signal::Response(response) if [101, 200].contains(&response.status) => {
                let protocol = header(&response.headers, "sec-websocket-protocol");
                let protocol = protocol.unwrap_or_default().to_owned();
                Happening::Open { protocol }
            }
            Signal::RequestFailed {
                cancelled: false, ..
            } => Happening::Error,
            Signal::Message(message) => match message.direction {
                MessageDirection::Sent => return self.to_send.push_back(message.body),
                MessageDirection::Received if message.binary => Happening::Binary(message.body),
                MessageDirection::Received => Happening::Text(message.body),
                MessageDirection::Closed => Happening::Close,
            },
            _ => return,
        };
        self.to_come.push_back(Coming {
            seq,
            sent_before: self.to_send.len(),
            happening,
        });
    }

    fn is_prompted(&self, coming: &Coming, answers: &Answers, epoch: &Range<u64>) -> bool {
        matches!(coming.happening, Happening::Open { .. })
            || (coming.sent_before <= self.sent
                && answers.has_happened(answers.last_write_before(coming.seq), epoch))
    }
}

fn request_of(signal: &Signal) -> Option<u64> {
    match signal {
        Signal::Response(response) => Some(response.request),
        Signal::RequestFailed { request, .. } => Some(*request),
        Signal::Message(message) => Some(message.request),
        _ => None,
    }
}
