//! What the page runtime tells retap of its own accord.

use std::sync::Arc;

use retap_store::{HeldBack, Signal, TimerFired};
use serde::Deserialize;

use super::tabs::{BrowserContext, Realm, State};

/// The function through which it does so. `page/realm.js` knows the name too.
pub(super) const BINDING: &str = "__retapTell";

#[derive(Deserialize)]
#[serde(tag = "what", rename_all = "camelCase")]
enum Report {
    Timer(TimerFired),
    Keystroke,
    /// A worker has begun to use its storage, or has finished.
    Storage {
        busy: bool,
    },
    HeldBack(HeldBack),
    Channel(ChannelReport),
    /// In a replay, the page stands still until this request is answered.
    Blocked {
        url: String,
    },
}

/// What a stand-in of `page/channels.js` says.
#[derive(Deserialize)]
pub(super) struct ChannelReport {
    pub event: ChannelEvent,
    /// Numbers the realm's stand-ins.
    pub id: usize,
    pub url: String,
    pub resource: String,
    /// The message that was sent, unless it was binary.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(super) enum ChannelEvent {
    Opened,
    Reopened,
    Sent,
}

impl BrowserContext {
    pub fn take_report(
        self: &Arc<Self>,
        state: &mut State,
        realm: Realm,
        payload: &str,
    ) -> serde_json::Result<()> {
        let payload = super::connection::without_lone_surrogates(payload);
        match serde_json::from_str(&payload)? {
            Report::Timer(fired) => {
                if state.timers.admits(&self.feed, 1) {
                    self.feed.signal(Signal::Timer(fired));
                }
            }
            Report::Keystroke => self.feed.signal(Signal::Keystroke),
            Report::HeldBack(mut held) => {
                if state.timers.admits(&self.feed, 1) {
                    held.url = self.feed.recorder.secrets().scrub_url(&held.url);
                    self.feed.signal(Signal::HeldBack(held));
                }
            }
            Report::Storage { busy } => {
                if let Some(session) = state.sessions.get_mut(&realm.session) {
                    session.uses_storage = busy;
                }
            }
            Report::Blocked { url } => {
                if let Some(playback) = &self.setup.playback {
                    playback.blocked_on(self, state, url);
                }
            }
            Report::Channel(report) => {
                if let Some(playback) = &self.setup.playback {
                    playback.channel_used(self, state, realm, report);
                }
            }
        }
        Ok(())
    }
}
