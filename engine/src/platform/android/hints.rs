//! Keeps a field's name after it has been typed into, on a device that reports no hints.
//!
//! There an empty field gives its hint as its text, and nothing tells that from a value. So once the field is
//! filled, its hint is gone from the layout.

use retap_store::{Element, Tree};

#[derive(Default)]
pub(super) struct Hints {
    filled: Vec<FilledField>,
}

struct FilledField {
    location: String,
    id: String,
    left: i32,
    hint: String,
    /// What it was last known to hold.
    value: String,
    /// No other input has been sent since it was filled, so it is the one with the focus.
    is_latest: bool,
}

fn possible_hint(element: &Element) -> &str {
    element
        .field
        .as_ref()
        .map_or("", |field| &field.possible_hint)
}

impl Hints {
    /// Call this before every input.
    pub fn begin_input(&mut self) {
        for field in &mut self.filled {
            field.is_latest = false;
        }
    }

    /// Notes that the field of that tree is about to be filled with the text.
    pub fn remember(&mut self, tree: &Tree, field: &Element, text: &str) {
        let hint = possible_hint(field);
        if hint.is_empty() {
            return;
        }
        self.filled
            .retain(|earlier| earlier.location == tree.location && earlier.hint != hint);
        self.filled.push(FilledField {
            location: tree.location.clone(),
            id: field.id.clone(),
            left: field.bounds.x,
            hint: hint.to_owned(),
            value: text.to_owned(),
            is_latest: true,
        });
    }

    /// Gives the fields that were filled their hints again.
    pub fn restore(&mut self, tree: &mut Tree) {
        for filled in &mut self.filled {
            let Some(index) = filled.find(tree) else {
                continue;
            };
            let element = &mut tree.elements[index];
            let shown = element.value.clone().unwrap_or_default();
            let Some(field) = &mut element.field else {
                continue;
            };
            field.possible_hint = filled.hint.clone();
            // What an emptied field shows again is its hint for certain.
            if filled.value.is_empty() && shown == filled.hint {
                element.value = Some(String::new());
            } else {
                filled.value = shown;
            }
        }
    }
}

impl FilledField {
    /// Fields move up and down and often have no id, so this goes by what the field holds.
    fn find(&self, tree: &Tree) -> Option<usize> {
        if tree.location != self.location {
            return None;
        }
        let only = |is_wanted: &dyn Fn(&Element) -> bool| {
            let mut found = tree.elements.iter().enumerate().filter(|(_, field)| {
                field.editable
                    && field.id == self.id
                    && field.bounds.x == self.left
                    && is_wanted(field)
            });
            let (index, _) = found.next()?;
            found.next().is_none().then_some(index)
        };
        let expected = if self.value.is_empty() {
            &self.hint
        } else {
            &self.value
        };
        let by_value = only(&|field| field.value.as_ref() == Some(expected));
        by_value.or_else(|| only(&|field| self.is_latest && field.focused))
    }
}
