//! Handles the reports that the page runtime sends without being asked.

use std::sync::Arc;

use retap_store::{HeldBack, Signal, TimerFired, UnpromptedWrite};
use serde::Deserialize;

use super::browser_context::{BrowserContext, Realm, State};
use super::clipboard::Clipboard;
use super::inert_timers::TimerOutcome;
use super::protocol::without_lone_surrogates;

/// The global function through which the runtime reports. `page/realm.js` knows the name too.
pub(super) const BINDING: &str = "__retapReport";
/// The most writes that are kept from one reading of the screen to the next.
const MAX_UNPROMPTED_WRITES: usize = 50;

#[derive(Deserialize)]
#[serde(tag = "what", rename_all = "camelCase")]
enum Report {
    Timer(TimerFired),
    TimerOutcome(TimerOutcome),
    Keystroke,
    /// A tap has reached these handlers.
    Handlers {
        hashes: Vec<u32>,
    },
    UnpromptedWrite(UnpromptedWrite),
    /// A worker has begun to use its storage, or has finished.
    Storage {
        busy: bool,
    },
    Copied {
        content: Clipboard,
    },
    HeldBack(HeldBack),
    Channel(ChannelReport),
    /// In a replay, the page is blocked until this request is answered.
    Blocked {
        url: String,
    },
}

/// A report from a fake WebSocket or event stream, which `page/channels.js` gives the page in a replay.
#[derive(Deserialize)]
pub(super) struct ChannelReport {
    pub event: ChannelEvent,
    /// The number of the fake channel within its realm.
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
    pub fn handle_report(
        self: &Arc<Self>,
        state: &mut State,
        realm: Realm,
        payload: &str,
    ) -> serde_json::Result<()> {
        let payload = without_lone_surrogates(payload);
        match serde_json::from_str(&payload)? {
            Report::Timer(fired) => {
                if state.report_quota.try_take(&self.feed, 1) {
                    self.feed.signal(Signal::Timer(fired));
                }
            }
            Report::TimerOutcome(outcome) => state.inert_timers.note(&outcome),
            Report::Keystroke => self.feed.signal(Signal::Keystroke),
            Report::Handlers { hashes } => state.coverage.note(&hashes),
            Report::UnpromptedWrite(write) => {
                if state.unprompted_writes.len() < MAX_UNPROMPTED_WRITES {
                    state.unprompted_writes.push(write);
                }
            }
            Report::Copied { content } => self.set_clipboard(state, content, Some(&realm)),
            Report::HeldBack(mut held) => {
                if state.report_quota.try_take(&self.feed, 1) {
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
                    playback.unblock(self, state, url);
                }
            }
            Report::Channel(report) => {
                if let Some(playback) = &self.setup.playback {
                    playback.handle_channel_report(self, state, realm, report);
                }
            }
        }
        Ok(())
    }
}
