//! Recorded WebSockets and event streams, and how far each has been played.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use retap_store::{Body, Exchange, Hash, MessageDirection, Run, Signal, SurfaceId, header};
use serde::Deserialize;

use super::answers::{Answers, path_of};
use crate::web::tabs::Realm;

/// What the stand-ins of `page/channels.js` say.
#[derive(Deserialize)]
pub(super) struct Report {
    pub what: String,
    pub id: usize,
    pub url: String,
    pub resource: String,
}

pub(super) enum Happening {
    Open { protocol: String },
    Message { body: Option<Hash>, binary: bool },
    Close,
    Error,
}

struct Channel {
    url: String,
    resource: String,
    /// Each with its place in the log, and how many messages the page had sent by then.
    to_come: VecDeque<(u64, usize, Happening)>,
    sent: usize,
    /// The realm and the number of the stand-in that plays it.
    player: Option<(Realm, usize)>,
}

pub(super) struct Channels(Vec<Channel>);

impl Channels {
    pub fn of(run: &Run, surface: SurfaceId, exchanges: &[&Exchange<'_>]) -> Self {
        let (mut channels, mut by_request) = (Vec::new(), HashMap::new());
        for request in exchanges
            .iter()
            .map(|it| it.request)
            .filter(|it| ["websocket", "eventsource"].contains(&it.resource.as_str()))
        {
            by_request.insert(request.request, channels.len());
            channels.push(Channel {
                url: request.url.clone(),
                resource: request.resource.clone(),
                to_come: VecDeque::new(),
                sent: 0,
                player: None,
            });
        }
        for event in run
            .events()
            .iter()
            .filter(|event| event.surface == Some(surface))
        {
            let (request, happening) = match &event.body {
                Body::Signal(Signal::Response(it)) if [101, 200].contains(&it.status) => {
                    let protocol = header(&it.headers, "sec-websocket-protocol")
                        .unwrap_or_default()
                        .to_owned();
                    (it.request, Some(Happening::Open { protocol }))
                }
                Body::Signal(Signal::RequestFailed {
                    request,
                    cancelled: false,
                    ..
                }) => (*request, Some(Happening::Error)),
                Body::Signal(Signal::Message(it)) => match it.direction {
                    MessageDirection::Sent => (it.request, None),
                    MessageDirection::Received => (
                        it.request,
                        Some(Happening::Message {
                            body: it.body,
                            binary: it.binary,
                        }),
                    ),
                    MessageDirection::Closed => (it.request, Some(Happening::Close)),
                },
                _ => continue,
            };
            let Some(channel) = by_request
                .get(&request)
                .map(|&position| &mut channels[position])
            else {
                continue;
            };
            match happening {
                Some(happening) => channel
                    .to_come
                    .push_back((event.seq, channel.sent, happening)),
                None => channel.sent += 1,
            }
        }
        channels.iter_mut().for_each(|channel| channel.sent = 0);
        Self(channels)
    }

    /// `false` if the page opened a channel that the recording does not have.
    pub fn note(&mut self, realm: Realm, report: &Report) -> bool {
        let player = Some((realm, report.id));
        if report.what == "sent" {
            self.0
                .iter_mut()
                .filter(|channel| channel.player == player)
                .for_each(|channel| channel.sent += 1);
            return true;
        }
        let is_free =
            |channel: &Channel| channel.player.is_none() && channel.resource == report.resource;
        let exact = self
            .0
            .iter()
            .position(|channel| is_free(channel) && channel.url == report.url);
        let found = exact.or_else(|| {
            self.0.iter().position(|channel| {
                is_free(channel) && path_of(&channel.url) == path_of(&report.url)
            })
        });
        if let Some(position) = found {
            self.0[position].player = player;
        }
        found.is_some() || report.what == "reopened"
    }

    /// Takes what is due on each open channel. A message waits for what the page sent and wrote before it,
    /// unless `impatient`: a heartbeat may never be sent again.
    pub fn due(
        &mut self,
        horizon: u64,
        epoch: &Range<u64>,
        answers: &Answers,
        impatient: bool,
    ) -> Vec<(Realm, usize, Vec<Happening>)> {
        let due = |channel: &mut Channel| {
            let (realm, id) = channel.player.clone()?;
            let is_due = |(seq, sent_before, happening): &&(u64, usize, Happening)| {
                let is_prompted = *sent_before <= channel.sent
                    && answers.has_happened(answers.last_write_before(*seq), epoch);
                *seq <= horizon
                    && (impatient || is_prompted || matches!(happening, Happening::Open { .. }))
            };
            let count = channel.to_come.iter().take_while(is_due).count();
            (count > 0).then(|| {
                (
                    realm,
                    id,
                    channel
                        .to_come
                        .drain(..count)
                        .map(|(.., happening)| happening)
                        .collect(),
                )
            })
        };
        self.0.iter_mut().filter_map(due).collect()
    }
}
