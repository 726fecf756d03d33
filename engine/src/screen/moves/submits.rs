//! Finds the ways to submit a form: by each of its buttons, and by the keyboard.

use std::collections::BTreeSet;

use retap_store::{Hazard, Tree};

use super::collect::Collector;
use super::{Intent, MoveKind, cover};
use crate::screen::forms::{self, Form};
use crate::screen::hazards;
use crate::screen::state::Control;

const SUBMIT_WEIGHT: f64 = 14.0;
/// A field without a button is most often a search.
const LONE_FIELD_WEIGHT: f64 = 8.0;
/// The button after some fields may have nothing to do with them.
const DOUBTFUL_BUTTON_WEIGHT: f64 = 7.0;
/// A second way to submit the same fields shows less than the first.
const OTHER_BUTTON_WEIGHT: f64 = 4.0;
const KEYBOARD_WEIGHT: f64 = 3.0;
/// People submit a longer form with its button.
const MAX_KEYBOARD_FIELDS: usize = 3;
/// An editor may have a whole toolbar between its field and its button.
const MAX_BUTTON_DISTANCE: usize = 40;

impl Collector<'_> {
    /// Adds a move for each safe way to submit the form, and returns whether its fields may be touched.
    pub(super) fn add_form(&mut self, form: &Form<'_>, controls: &[Control]) -> bool {
        let tree = self.tree;
        let last_text_field = form.fields.iter().copied().rfind(|field| {
            let element = &tree.elements[field.index];
            element.editable && element.enabled && element.role != "slider"
        });
        if form.submits.is_empty() {
            let Some(field) = last_text_field else {
                return true;
            };
            let hazard = hazards::of_form(tree, &form.fields, None)
                .or_else(|| hazard_nearby(tree, field, controls));
            let Some(factor) = self.allow_or_avoid(field.index, hazard) else {
                return false;
            };
            self.add_submit(form, field, LONE_FIELD_WEIGHT * factor);
            return true;
        }

        let mut is_allowed = false;
        let mut has_hazard = false;
        let mut has_shown_button = false;
        for &button in &form.submits {
            let hazard = hazards::of_form(tree, &form.fields, Some(button));
            has_hazard |= hazard.is_some();
            let Some(factor) = self.allow_or_avoid(button.index, hazard) else {
                continue;
            };
            is_allowed = true;
            if cover::is_visually_hidden(tree, button.index) {
                continue;
            }
            let weight = if has_shown_button {
                OTHER_BUTTON_WEIGHT
            } else if forms::says_submit(&tree.elements[button.index]) {
                SUBMIT_WEIGHT
            } else {
                DOUBTFUL_BUTTON_WEIGHT
            };
            self.add_submit(form, button, weight * factor);
            has_shown_button = true;
        }
        // Enter presses the first button, so every one must be harmless.
        if !has_hazard
            && let Some(field) = last_text_field
            && hazard_nearby(tree, field, controls).is_none()
        {
            if !has_shown_button {
                self.add_submit(form, field, LONE_FIELD_WEIGHT);
            } else if form.fields.len() <= MAX_KEYBOARD_FIELDS {
                self.add_submit(form, field, KEYBOARD_WEIGHT);
            }
        }
        is_allowed
    }

    fn add_submit(&mut self, form: &Form<'_>, submitter: &Control, weight: f64) {
        let fields: Vec<usize> = form.fields.iter().map(|field| field.index).collect();
        let is_own = |&field: &usize| forms::holds_own_text(&self.tree.elements[field]);
        let (intent, weight) = if fields.iter().any(is_own) {
            // The form has been saved once already.
            (Intent::EditOwnRecord, weight / 2.0)
        } else {
            (Intent::Other, weight)
        };
        let moves_before = self.found.moves.len();
        self.add_move(submitter, MoveKind::Submit(fields), intent, weight);
        if let Some(submit) = self.found.moves.get_mut(moves_before) {
            let editable = form
                .fields
                .iter()
                .filter(|field| self.tree.elements[field.index].editable);
            let names: BTreeSet<&str> = editable.map(|field| field.name.as_str()).collect();
            submit.field_names = Vec::from_iter(names).join("|");
        }
    }
}

/// Returns the harm of a Send or Pay button near a field. The keyboard may do what that button does.
fn hazard_nearby(tree: &Tree, field: &Control, controls: &[Control]) -> Option<Hazard> {
    let is_near = |control: &&Control| {
        control.index.abs_diff(field.index) <= MAX_BUTTON_DISTANCE
            && control.destination.is_none()
            && control.within.form == field.within.form
            && control.within.dialog == field.within.dialog
    };
    let nearby = controls.iter().filter(is_near);
    let mut harms = nearby.filter_map(|control| hazards::of_control(tree, control));
    harms.find(|hazard| [Hazard::Messages, Hazard::Pays].contains(hazard))
}

#[cfg(test)]
mod tests {
    use retap_store::Exploring;

    use super::*;
    use crate::fake::sketch;
    use crate::screen::moves::find;
    use crate::screen::state::Routes;

    #[test]
    fn no_key_is_pressed_in_a_field_whose_send_button_stands_further_on() {
        let has_keyboard_submit = |last: &str| {
            let tree = sketch(
                "/",
                &format!("textbox Your words\nbutton Bold\nbutton {last}"),
            );
            let found = find(&tree, &[], &Routes::default(), &Exploring::default());
            let mut moves = found.moves.iter();
            moves.any(|found| found.element == 0 && matches!(found.kind, MoveKind::Submit(_)))
        };
        assert!(has_keyboard_submit("Italic"));
        assert!(!has_keyboard_submit("Comment"));
    }
}
