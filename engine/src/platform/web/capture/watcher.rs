//! Takes the events of a client's context that retap must not act on, and passes the rest to the usual handlers.

use std::sync::{Arc, Mutex};

use retap_store::{DialogAnswer, OriginStorage, ResponseSource, Signal, StorageState, lock};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::platform::web::browser_context::BrowserContext;
use crate::platform::web::connection::Listener;
use crate::platform::web::protocol::{
    BindingCalled, DialogClosed, DialogOpening, DownloadBegins, RequestProgress, parse, parse_text,
};

pub(super) struct Watcher {
    pub context: Arc<BrowserContext>,
    pub seen: Mutex<Seen>,
}

#[derive(Default)]
pub(super) struct Seen {
    /// The dialog that the client has yet to answer.
    pub open_dialog: Option<DialogOpening>,
    pub effects: StepEffects,
    /// The local storage of each origin before its first document ran, without secrets.
    pub origins: Vec<OriginStorage>,
    /// Grows with the first change of a document after it was read or given an input.
    pub change_count: u64,
}

/// What turned out about a step while it was under way.
#[derive(Default)]
pub struct StepEffects {
    pub dialog: DialogAnswer,
    pub prompt_text: Option<String>,
    /// The options that the client's script chose in a list, if it did.
    pub selected: Option<Vec<ChosenOption>>,
}

#[derive(Deserialize)]
pub struct ChosenOption {
    pub label: String,
    pub value: String,
}

/// What `page/capture.js` sends.
#[derive(Deserialize)]
struct CaptureReport {
    capture: Report,
}

#[derive(Deserialize)]
#[serde(tag = "what", rename_all = "camelCase")]
enum Report {
    Changed,
    Storage(OriginStorage),
    Selected { options: Vec<ChosenOption> },
}

impl Listener for Watcher {
    fn event(self: Arc<Self>, session: Option<&str>, method: &str, params: &RawValue) {
        if self.context.state().is_closed {
            return;
        }
        let is_taken = self.take(method, params).unwrap_or(false);
        if !is_taken {
            Arc::clone(&self.context).event(session, method, params);
        }
    }

    fn refused(&self, method: &'static str, message: &str) {
        self.context.refused(method, message);
    }

    fn closed(&self) {
        self.context.closed();
    }

    fn has_tabs(&self) -> bool {
        self.context.has_tabs()
    }
}

impl Watcher {
    /// Handles an event that needs other handling than in retap's own browser, and says whether it is one.
    fn take(&self, method: &str, params: &RawValue) -> serde_json::Result<bool> {
        match method {
            "Page.javascriptDialogOpening" => {
                lock(&self.seen).open_dialog = Some(parse(params)?);
                self.context.state_changed.notify_waiters();
            }
            "Page.javascriptDialogClosed" => self.dialog_closed(parse(params)?),
            // Only the session that decides about downloads gets the browser's own event.
            "Page.downloadWillBegin" => {
                let download: DownloadBegins = parse(params)?;
                let feed = &self.context.feed;
                let url = feed.recorder.secrets().scrub_url(&download.url);
                let name = download.suggested_filename;
                feed.signal(Signal::Download { url, name });
            }
            "Retap.requestStubbed" => {
                let stubbed: RequestProgress = parse(params)?;
                let network = &mut self.context.state().network;
                network.note_source(&stubbed.request_id, ResponseSource::Stub);
            }
            "Runtime.bindingCalled" if params.get().contains(r#""payload":"{\"capture\""#) => {
                let called: BindingCalled = parse(params)?;
                self.handle_report(parse_text::<CaptureReport>(&called.payload)?.capture);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn dialog_closed(&self, closed: DialogClosed) {
        let mut seen = lock(&self.seen);
        let Some(dialog) = seen.open_dialog.take() else {
            return;
        };
        let answer = if closed.result || dialog.kind == "alert" {
            DialogAnswer::Accept
        } else {
            DialogAnswer::Dismiss
        };
        if dialog.kind != "alert" {
            seen.effects.dialog = answer;
        }
        if dialog.kind == "prompt" && closed.result {
            seen.effects.prompt_text = Some(closed.user_input);
        }
        drop(seen);
        let console = &mut self.context.state().console;
        console.log_dialog(&self.context.feed, &dialog.message, answer);
    }

    fn handle_report(&self, report: Report) {
        let mut seen = lock(&self.seen);
        match report {
            Report::Changed => seen.change_count += 1,
            Report::Selected { options } => seen.effects.selected = Some(options),
            Report::Storage(storage) => {
                let mut known = seen.origins.iter();
                if known.any(|known| known.origin == storage.origin) {
                    return;
                }
                let mut state = StorageState {
                    origins: vec![storage],
                    ..StorageState::default()
                };
                let mut secrets = self.context.feed.recorder.secrets();
                secrets.scrub_storage_state(&mut state);
                seen.origins.extend(state.origins);
            }
        }
    }
}
