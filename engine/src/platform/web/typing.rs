//! Gets text into a field: key by key where the page could tell the difference, and at once where it could not.

use retap_store::Point;
use serde::Deserialize;
use serde_json::json;

use super::browser_context::{BrowserContext, Realm};
use super::commands::InsertText;
use super::connection::CallError;
use super::input::Outcome;
use super::keys;
use super::realm::unless_gone;
use crate::driver::InputOutcome;

/// A longer text is inserted at once. No masked field or code is that long, and a person would paste it.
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
        /// The editor draws its own text, and would indent and close brackets as keys come.
        is_drawn: bool,
    },
    Plain {
        /// A script listens for each key or change.
        is_watched: bool,
        /// The field may take a text only key by key: it has key handlers of its own, or room for just a part.
        needs_keys: bool,
        is_secure: bool,
        /// The page keeps undoing the selection, so typing would not replace the old text.
        keeps_old_text: bool,
    },
}

impl Field {
    /// Whether the field should get its text key by key.
    fn wants_keys(&self, is_secret: bool) -> bool {
        let Self::Plain {
            is_watched,
            needs_keys,
            is_secure,
            ..
        } = *self
        else {
            return false;
        };
        // A page that gets a secret key by key may send its prefixes, so it gets single keys only if it needs them.
        if is_secret {
            needs_keys && !is_secure
        } else {
            needs_keys || is_watched
        }
    }

    /// Whether the character may be sent as a key after the rest of a text. An editor would close a bracket or a quote.
    fn takes_as_last_key(&self, character: char) -> bool {
        match self {
            Self::Editor { .. } => character.is_ascii_alphanumeric(),
            _ => character.is_ascii_graphic(),
        }
    }
}

impl BrowserContext {
    /// Replaces the content of the element.
    pub async fn fill(&self, (realm, index): (&Realm, usize), point: Point, text: &str) -> Outcome {
        let prepare = || self.call::<Field>(realm, "prepareField", json!([index, text]));
        let mut field = unless_gone(prepare().await)?;
        if matches!(field, Some(Field::Unfocused)) {
            self.click(point, None).await?;
            field = unless_gone(prepare().await)?;
        }
        let field = field.unwrap_or(Field::Gone);
        match field {
            Field::Gone => return Ok(InputOutcome::Missed),
            Field::Picker => return Ok(InputOutcome::Done),
            Field::Unfocused => {
                return Ok(InputOutcome::Refused(
                    "the field does not take the focus".into(),
                ));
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
        let is_inserted = self.state().inserted_texts.contains(text);
        if is_inserted {
            return self.insert(text).await;
        }
        self.enter_text(realm, &field, text).await
    }

    /// Adds text to whatever has the focus.
    pub async fn type_at_focus(&self, documents: &[Realm], text: &str) -> Outcome {
        for realm in documents {
            let field = self
                .call::<Field>(realm, "focusedField", json!([text]))
                .await;
            if let Some(field @ (Field::Plain { .. } | Field::Editor { .. })) = unless_gone(field)?
            {
                return self.enter_text(realm, &field, text).await;
            }
        }
        // A game or a barcode reader listens on the whole page.
        if self.is_secret(text) || !can_be_typed(text) {
            return self.insert(text).await;
        }
        let main = self.main_realm().await?;
        self.type_keys(&main, text).await
    }

    /// Selects the whole content, and waits for the later event from which an editor learns of the selection.
    async fn select_all(&self, realm: &Realm) -> Result<(), CallError> {
        self.press("ControlOrMeta+a").await?;
        unless_gone(self.call::<()>(realm, "catchUpWithKeys", json!([])).await)?;
        Ok(())
    }

    /// Enters text into the field that has the focus, in the way that suits the field.
    async fn enter_text(&self, realm: &Realm, field: &Field, text: &str) -> Outcome {
        let is_secret = self.is_secret(text);
        if matches!(field, Field::Editor { is_drawn: true }) {
            let pasted = self.call::<bool>(realm, "paste", json!([text])).await;
            if unless_gone(pasted)? == Some(true) {
                return Ok(InputOutcome::Done);
            }
        }
        let playback = self.setup.playback.as_ref();
        let allows_keys = playback.is_none_or(|playback| playback.has_single_keys());
        if field.wants_keys(is_secret) && allows_keys && can_be_typed(text) {
            return self.type_keys(realm, text).await;
        }
        // The last character is sent as a key, since some fields open their suggestions only on a key.
        if !is_secret
            && let Some(last) = text.chars().next_back()
            && field.takes_as_last_key(last)
        {
            self.insert(&text[..text.len() - last.len_utf8()]).await?;
            return self.send_keys(keys::character_events(last)).await;
        }
        self.insert(text).await?;
        self.press("Shift").await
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
            let handled = self.call::<()>(realm, "afterKey", json!([typed])).await;
            if unless_gone(handled)?.is_none() {
                return Ok(InputOutcome::Refused(
                    "the page was left before all of the text was typed".into(),
                ));
            }
        }
        Ok(InputOutcome::Done)
    }

    /// Inserts text at once, as an input method does.
    async fn insert(&self, text: &str) -> Outcome {
        if text.is_empty() {
            return Ok(InputOutcome::Done);
        }
        // In a replay, the page must first get whatever the focus or a selection caused in the recording.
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

/// Whether a text can be typed key by key.
///
/// A line feed as a key would submit a form, and a tab would leave the field. A symbol may be several characters.
fn can_be_typed(text: &str) -> bool {
    let is_key = |character: char| {
        character.is_alphanumeric() || character == ' ' || character.is_ascii_graphic()
    };
    text.chars().count() <= MAX_KEYS
        && text
            .chars()
            .all(|character| is_key(character) && character.len_utf16() == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_feeds_tabs_and_emoji_are_not_typed_as_keys() {
        assert!(can_be_typed("Zoë's 2 ferns"));
        for text in ["a\nb", "a\tb", "\u{1f600}"] {
            assert!(!can_be_typed(text), "{text:?}");
        }
    }

    #[test]
    fn a_field_that_is_only_watched_gets_a_secret_at_once() {
        let field = Field::Plain {
            is_watched: true,
            needs_keys: false,
            is_secure: false,
            keeps_old_text: false,
        };
        assert!(field.wants_keys(false));
        assert!(!field.wants_keys(true));
    }
}
