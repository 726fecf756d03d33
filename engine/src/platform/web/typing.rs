//! Gets text into a field: key by key where the page could tell the difference, and at once where it could not.

use retap_store::Point;
use serde::Deserialize;
use serde_json::json;

use super::commands::InsertText;
use super::connection::CallError;
use super::input::Outcome;
use super::keys;
use super::realm::unless_gone;
use super::tabs::{BrowserContext, Realm};
use crate::driver::Acted;

/// No mask or code is longer. A person would paste such a text.
const MAX_KEYS: usize = 200;

/// What `page/typing.js` says of the field that has the focus.
#[derive(Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
enum Field {
    Gone,
    Unfocused,
    /// A date, colour or range, whose value has been set.
    Picker,
    Editor {
        /// It draws its own text, and would indent and close brackets as keys come.
        is_drawn: bool,
    },
    Plain {
        /// A script hears of each key or change.
        is_watched: bool,
        /// It may take a text only key by key: it has key handlers of its own, or room for just a part.
        needs_keys: bool,
        is_secure: bool,
        /// The page keeps undoing the selection, so typing would not replace the old text.
        keeps_old_text: bool,
    },
}

impl BrowserContext {
    /// Replaces the content of the element.
    pub async fn fill(&self, (realm, index): (&Realm, usize), point: Point, text: &str) -> Outcome {
        let prepare = || self.ask::<Field>(realm, "prepareField", json!([index, text]));
        let mut field = unless_gone(prepare().await)?;
        if matches!(field, Some(Field::Unfocused)) {
            self.click(point, None).await?;
            field = unless_gone(prepare().await)?;
        }
        let field = field.unwrap_or(Field::Gone);
        match field {
            Field::Gone => return Ok(Acted::Missed),
            Field::Picker => return Ok(Acted::Done),
            Field::Unfocused => {
                return Ok(Acted::Refused("the field does not take the focus".into()));
            }
            Field::Editor { .. } => self.select_all(realm).await?,
            Field::Plain {
                keeps_old_text: true,
                ..
            } => {
                self.select_all(realm).await?;
                self.press("Backspace").await?;
            }
            Field::Plain { .. } => {}
        }
        if text.is_empty() {
            return self.press("Delete").await;
        }
        self.enter_text(realm, &field, text).await
    }

    /// Adds to whatever has the focus.
    pub async fn type_at_focus(&self, documents: &[Realm], text: &str) -> Outcome {
        for realm in documents {
            let field = self
                .ask::<Field>(realm, "focusedField", json!([text]))
                .await;
            if let Some(field @ (Field::Plain { .. } | Field::Editor { .. })) = unless_gone(field)?
            {
                return self.enter_text(realm, &field, text).await;
            }
        }
        // A game or a barcode reader listens on the whole page.
        if self.is_secret(text) || !fits_keys(text) {
            return self.insert(text).await;
        }
        self.type_keys(&self.main_realm().await?, text).await
    }

    /// An editor learns of the selection from an event that comes later.
    async fn select_all(&self, realm: &Realm) -> Result<(), CallError> {
        self.press("ControlOrMeta+a").await?;
        unless_gone(self.ask::<()>(realm, "catchUpWithKeys", json!([])).await)?;
        Ok(())
    }

    async fn enter_text(&self, realm: &Realm, field: &Field, text: &str) -> Outcome {
        let is_secret = self.is_secret(text);
        match *field {
            Field::Editor { is_drawn: true } => {
                let pasted = self.ask::<bool>(realm, "paste", json!([text])).await;
                if unless_gone(pasted)? == Some(true) {
                    return Ok(Acted::Done);
                }
            }
            Field::Plain {
                is_watched,
                needs_keys,
                is_secure,
                ..
            } => {
                // A page that gets a secret key by key may send its beginnings, so it gets it so only if it must.
                let wants_keys = if is_secret {
                    needs_keys && !is_secure
                } else {
                    needs_keys || is_watched
                };
                let playback = self.setup.playback.as_ref();
                let had_keys = playback.is_none_or(|playback| playback.has_single_keys());
                if wants_keys && had_keys && fits_keys(text) {
                    return self.type_keys(realm, text).await;
                }
            }
            _ => {}
        }
        // The last character is a key, for what opens suggestions on one. An editor would close a bracket or a quote.
        let is_editor = matches!(field, Field::Editor { .. });
        let last = text.chars().next_back();
        match last {
            Some(last)
                if !is_secret
                    && (last.is_ascii_alphanumeric()
                        || (last.is_ascii_graphic() && !is_editor)) =>
            {
                self.insert(&text[..text.len() - 1]).await?;
                self.send_keys(keys::character_events(last)).await
            }
            _ => {
                self.insert(text).await?;
                self.press("Shift").await
            }
        }
    }

    async fn type_keys(&self, realm: &Realm, text: &str) -> Outcome {
        if self.is_secret(text) {
            self.feed.recorder.secrets().begin_typing(text);
        }
        for (offset, character) in text.char_indices() {
            self.send_keys(keys::character_events(character)).await?;
            let typed = &text[..offset + character.len_utf8()];
            if typed.len() == text.len() {
                break;
            }
            let handled = self.ask::<()>(realm, "afterKey", json!([typed])).await;
            if unless_gone(handled)?.is_none() {
                return Ok(Acted::Refused(
                    "the page was left before all of the text was typed".into(),
                ));
            }
        }
        Ok(Acted::Done)
    }

    /// As from an input method.
    async fn insert(&self, text: &str) -> Outcome {
        if text.is_empty() {
            return Ok(Acted::Done);
        }
        // The page must have had what the focus or a selection set going.
        if let Some(playback) = &self.setup.playback {
            playback.before_keys(self, 0).await;
        }
        let text = text.to_owned();
        self.dispatch(vec![InsertText { text }]).await
    }

    fn is_secret(&self, text: &str) -> bool {
        self.feed.recorder.secrets().is_in(text)
    }
}

/// A line feed as a key would submit a form, and a tab would leave the field. A symbol may be several characters.
fn fits_keys(text: &str) -> bool {
    let is_key = |character: char| {
        character.is_alphanumeric() || character == ' ' || character.is_ascii_graphic()
    };
    text.chars().count() <= MAX_KEYS
        && text
            .chars()
            .all(|character| is_key(character) && character.len_utf16() == 1)
}
