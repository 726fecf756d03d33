//! Redacts a secret in the field that it was typed into.
//!
//! A field may format the text or split it over several boxes, and a search for the secret would
//! then miss it.

use retap_store::secrets::{self, PART, placeholder};
use retap_store::{Element, Signal, Tree};

use super::read_back::{fields_from, unformatted};
use crate::driver::Feed;

/// A text with a secret in it, and the field that it was typed into.
pub(super) struct TypedSecret {
    field_id: String,
    field_label: String,
    /// The text as the log has it, with placeholders.
    logged_text: String,
    /// The text as it was typed.
    typed_text: String,
    is_shape_logged: bool,
}

impl TypedSecret {
    pub fn new(field: &Element, logged_text: &str, typed_text: String) -> Self {
        Self {
            field_id: field.id.clone(),
            field_label: field.label.clone(),
            logged_text: logged_text.to_owned(),
            typed_text,
            is_shape_logged: false,
        }
    }

    /// Says whether the text was typed into this field.
    pub fn is_in(&self, field: &Element) -> bool {
        field.editable && field.id == self.field_id && field.label == self.field_label
    }

    /// Replaces the value of each field that shows the text, or a part of it, with a placeholder.
    ///
    /// This may log a signal, so the caller must not hold the lock on the recorder's secrets.
    pub fn redact(&mut self, tree: &mut Tree, feed: &Feed) {
        let secret = unformatted(&self.typed_text);
        let first = tree
            .elements
            .iter()
            .position(|field| self.is_in(field) && shows_part_of(field, &secret));
        let Some(first) = first else {
            return;
        };
        let is_verbatim = tree.elements[first].value.as_ref() == Some(&self.typed_text);

        let mut boxes = Vec::new();
        let mut shown = String::new();
        for index in fields_from(tree, first) {
            let field = &tree.elements[index];
            if shown.len() >= secret.len() || !shows_part_of(field, &secret) {
                break;
            }
            shown.push_str(&unformatted_value(field));
            boxes.push(index);
        }
        for index in boxes {
            let replacement = if index == first && shown == secret {
                self.logged_text.clone()
            } else {
                placeholder(PART)
            };
            let element = &mut tree.elements[index];
            element.value = Some(replacement);
            // On a device that reports no hints, this may repeat what the field shows.
            if let Some(field) = &mut element.field {
                let hint = unformatted(&field.possible_hint);
                if secret.contains(&hint) || hint.contains(&secret) {
                    field.possible_hint.clear();
                }
            }
        }

        if !is_verbatim && !self.is_shape_logged {
            self.is_shape_logged = true;
            self.log_shape(feed);
        }
    }

    /// Logs which characters of the secret are digits and which are letters.
    ///
    /// A field that formats or splits its text accepts only a text of the right shape, so a replay
    /// must make one up.
    fn log_shape(&self, feed: &Feed) {
        let mut names = secrets::names_in(&self.logged_text);
        let Some(name) = names.find(|name| placeholder(name) == self.logged_text) else {
            return;
        };
        feed.signal(Signal::SecretShape {
            name: name.to_owned(),
            shape: self.typed_text.chars().map(shape_of).collect(),
        });
    }
}

fn unformatted_value(field: &Element) -> String {
    unformatted(field.value.as_deref().unwrap_or_default())
}

/// Says whether the field shows a part of the unformatted secret, or all of it.
fn shows_part_of(field: &Element, secret: &str) -> bool {
    let value = unformatted_value(field);
    if field.secure || value.is_empty() {
        return false;
    }
    secret.contains(&value) || value.contains(secret)
}

fn shape_of(character: char) -> char {
    if character.is_numeric() {
        '9'
    } else if character.is_alphabetic() {
        'a'
    } else {
        '-'
    }
}
