//! Follows a secret into the field that it was typed in, where formatting or splitting would hide it from a search.

use retap_store::secrets::{self, PART, placeholder};
use retap_store::{Element, Signal, Tree};

use super::read_back::{boxes_from, essence};
use crate::driver::Feed;

pub(super) struct TypedSecret {
    id: String,
    label: String,
    /// The text as the log has it, and as it was typed.
    logged: String,
    typed: String,
    is_shape_logged: bool,
}

impl TypedSecret {
    pub fn new(field: &Element, logged: &str, typed: String) -> Self {
        Self {
            id: field.id.clone(),
            label: field.label.clone(),
            logged: logged.to_owned(),
            typed,
            is_shape_logged: false,
        }
    }

    pub fn is_in(&self, field: &Element) -> bool {
        field.editable && field.id == self.id && field.label == self.label
    }

    pub fn redact(&mut self, tree: &mut Tree, feed: &Feed) {
        let wanted = essence(&self.typed);
        let essence_of = |field: &Element| essence(field.value.as_deref().unwrap_or_default());
        let is_piece = |field: &Element| {
            let held = essence_of(field);
            !field.secure && !held.is_empty() && (wanted.contains(&held) || held.contains(&wanted))
        };
        let mut elements = tree.elements.iter();
        let Some(first) = elements.position(|field| self.is_in(field) && is_piece(field)) else {
            return;
        };
        let is_verbatim = tree.elements[first].value.as_ref() == Some(&self.typed);
        let mut boxes = Vec::new();
        let mut held = String::new();
        for index in boxes_from(tree, first) {
            if held.len() >= wanted.len() || !is_piece(&tree.elements[index]) {
                break;
            }
            held.push_str(&essence_of(&tree.elements[index]));
            boxes.push(index);
        }
        for index in boxes {
            let is_whole = index == first && held == wanted;
            tree.elements[index].value = Some(if is_whole {
                self.logged.clone()
            } else {
                placeholder(PART)
            });
        }
        if !is_verbatim && !std::mem::replace(&mut self.is_shape_logged, true) {
            self.log_shape(feed);
        }
    }

    /// A field that formats or splits a text takes only one of the right shape, so a replay must make one up.
    fn log_shape(&self, feed: &Feed) {
        let mut names = secrets::names_in(&self.logged);
        let Some(name) = names.find(|name| placeholder(name) == self.logged) else {
            return;
        };
        let class_of = |character: char| match character {
            _ if character.is_numeric() => '9',
            _ if character.is_alphabetic() => 'a',
            _ => '-',
        };
        feed.signal(Signal::SecretShape {
            name: name.to_owned(),
            shape: self.typed.chars().map(class_of).collect(),
        });
    }
}
