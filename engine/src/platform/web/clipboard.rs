//! The clipboard of one browser context, which `page/clipboard.js` puts in place of the machine's.

use std::collections::BTreeMap;

use retap_store::Signal;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::browser_context::{BrowserContext, Realm, State};
use crate::driver::InputOutcome;

const PLAIN_TEXT: &str = "text/plain";
/// Every document gets the content with its config, so it must stay small.
const MAX_BYTES: usize = 1_000_000;

/// What was copied last, by media type.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Clipboard(BTreeMap<String, String>);

impl Clipboard {
    pub fn text(&self) -> Option<String> {
        self.0.get(PLAIN_TEXT).cloned()
    }

    fn is_too_large(&self) -> bool {
        let sizes = self
            .0
            .iter()
            .map(|(media_type, text)| media_type.len() + text.len());
        sizes.sum::<usize>() > MAX_BYTES
    }
}

impl BrowserContext {
    pub fn copy_text(&self, text: &str) -> InputOutcome {
        let content = Clipboard(BTreeMap::from([(PLAIN_TEXT.to_owned(), text.to_owned())]));
        if content.is_too_large() {
            return InputOutcome::Refused("the clipboard holds at most 1 MB".into());
        }
        self.set_clipboard(&mut self.state(), content, None);
        InputOutcome::Done
    }

    /// Gives the content to every document and to those yet to come. `origin` is the one that copied it, if any.
    pub fn set_clipboard(&self, state: &mut State, content: Clipboard, origin: Option<&Realm>) {
        state.clipboard = content;
        if state.clipboard.is_too_large() {
            let what = "what was copied, because it is larger than 1 MB".into();
            self.feed.signal(Signal::Dropped { what });
            state.clipboard = Clipboard::default();
        }
        self.refresh_config(state);
        let arguments = json!([state.clipboard]);
        for realm in state.realms() {
            // The origin may have copied something newer by now.
            if Some(&realm) != origin {
                self.notify(&realm, "setClipboard", &arguments);
            }
        }
    }
}
