//! Fills in a form, submits it, and mends it from the app's own messages until it is accepted.

use std::sync::Arc;

use retap_store::{Action, Element, Result, Tree};
use tracing::debug;

use super::perform::Traffic;
use super::{ArrivedBy, Explorer};
use crate::explore::current_tree;
use crate::screen::forms::{self, Complaint, FieldAction, FillOptions};
use crate::screen::locate::describe;
use crate::screen::moves::{Move, MoveKind};
use crate::screen::state::{self, Control};
use crate::screen::symptoms;

const MAX_MENDS: usize = 3;
const MEND_REASON: &str = "to mend what the app refused";

/// A form that is being submitted.
pub(super) struct Submission {
    /// The screen before anything was typed.
    pub form: Arc<Tree>,
    pub typed: Vec<String>,
    /// The actions that typed those texts.
    pub typing: Vec<Action>,
    /// Whether a required field is left empty at first, to see how the app refuses a form.
    pub withholds_field: bool,
}

impl Explorer<'_> {
    /// Fills in the form of a move and submits it. Returns whether the submit passed.
    ///
    /// `complaints` is `None` for the first attempt.
    pub(super) async fn fill_and_submit(
        &mut self,
        chosen: &Move,
        submission: &mut Submission,
        complaints: Option<&[Complaint]>,
        reason: &str,
    ) -> Result<bool> {
        let tree = Arc::clone(&self.tree);
        let mut filling = self.filling(chosen, submission, complaints);
        if complaints.is_some() && filling.is_empty() {
            return Ok(false);
        }
        if submission.withholds_field && self.repeat_created_record(chosen, &mut filling) {
            submission.withholds_field = false;
        }
        if submission.withholds_field {
            submission.withholds_field =
                tree.elements[chosen.element].enabled && withhold_required_field(&mut filling);
        }
        for field in filling {
            if let Action::Type { text, .. } = &field.action {
                submission.typed.push(text.clone());
                submission.typing.push(field.action.clone());
            }
            let Some(has_passed) = self.act_in(&tree, field.action, reason).await? else {
                return Ok(false);
            };
            if self.was_covered {
                return Ok(false);
            }
            if has_passed && field.opens_list {
                self.choose_suggestion(reason).await?;
            }
        }
        self.traffic = Traffic::default();
        self.perform_actions(chosen.actions(&tree), &tree, reason)
            .await
    }

    /// Types the texts of the record that this form made, if it made one, to see how the app takes a duplicate.
    fn repeat_created_record(&self, submit: &Move, filling: &mut [FieldAction]) -> bool {
        let mut known = self.shared.lock();
        let Some(typing) = known.created.get_mut(&submit.key).and_then(Option::take) else {
            return false;
        };
        for field in filling {
            let is_same_field = |earlier: &&Action| earlier.locators() == field.action.locators();
            if let Some(earlier) = typing.iter().rfind(is_same_field) {
                field.action = earlier.clone();
            }
        }
        true
    }

    fn filling(
        &self,
        chosen: &Move,
        submission: &Submission,
        complaints: Option<&[Complaint]>,
    ) -> Vec<FieldAction> {
        let controls = state::controls(&self.tree, "");
        let indexes = fields_of(chosen);
        let fields: Vec<&Control> = controls
            .iter()
            .filter(|control| indexes.contains(&control.index))
            .collect();
        let options = FillOptions {
            password: self
                .credentials
                .map(|credentials| credentials.password.as_str()),
            is_submit_disabled: !self.tree.elements[chosen.element].enabled,
            complaints,
            typed: &submission.typed,
        };
        forms::fill(
            &self.tree,
            &fields,
            &options,
            &mut self.shared.lock().serial,
        )
    }

    async fn choose_suggestion(&mut self, reason: &str) -> Result<()> {
        if let Some(tree) = current_tree(self.runner)
            && let Some(option) = forms::first_suggestion(&tree)
        {
            let target = describe(&tree, option);
            self.act(Action::Tap { target }, reason).await?;
        }
        Ok(())
    }

    /// Submits the form again for as long as the app says what is wrong with it. Returns whether it was accepted.
    pub(super) async fn mend(
        &mut self,
        chosen: &Move,
        submission: &mut Submission,
    ) -> Result<bool> {
        for attempt in 0..=MAX_MENDS {
            let Some(again) = self.same_form(chosen, &submission.form) else {
                return Ok(true);
            };
            let complaints = forms::complaints(&submission.form, &self.tree, fields_of(&again));
            let was_incomplete = std::mem::take(&mut submission.withholds_field);
            if complaints.is_empty() && !was_incomplete {
                return Ok(true);
            }
            if attempt == MAX_MENDS {
                break;
            }
            debug!(attempt, complaints = complaints.len(), "mending a form");
            let steps_before = self.steps_performed;
            let has_passed = self
                .fill_and_submit(&again, submission, Some(&complaints), MEND_REASON)
                .await?;
            if self.steps_performed == steps_before {
                return Ok(complaints.is_empty());
            }
            self.handle_new_screen(ArrivedBy::Move(chosen)).await?;
            if !has_passed {
                break;
            }
        }
        Ok(false)
    }

    /// Returns the move that submits the same form by the same control, if it is still on screen.
    fn same_form(&self, submitted: &Move, before: &Tree) -> Option<Move> {
        // A button such as Create may open a dialog that has a button of the same name.
        let is_in_dialog = |tree, element| symptoms::is_within(tree, element, Element::is_dialog);
        let was_in_dialog = is_in_dialog(before, submitted.element);
        let is_same = |other: &&Move| {
            matches!(other.kind, MoveKind::Submit(_))
                && other.name == submitted.name
                && other
                    .field_names
                    .split('|')
                    .any(|name| submitted.field_names.contains(name))
                && other.is_shared == submitted.is_shared
                && is_in_dialog(&self.tree, other.element) == was_in_dialog
        };
        let candidates = self.available.values().filter(is_same);
        let nearest =
            candidates.min_by_key(|other| (other.element.abs_diff(submitted.element), &other.key));
        nearest.cloned()
    }
}

fn fields_of(submit: &Move) -> &[usize] {
    match &submit.kind {
        MoveKind::Submit(fields) => fields,
        _ => &[],
    }
}

/// Takes out the last required text, if another text is typed. Returns whether it did.
fn withhold_required_field(filling: &mut Vec<FieldAction>) -> bool {
    let is_text = |field: &FieldAction| matches!(field.action, Action::Type { .. });
    let last_required = filling
        .iter()
        .rposition(|field| is_text(field) && field.is_required);
    match last_required {
        Some(position) if filling.iter().filter(|field| is_text(field)).count() > 1 => {
            filling.remove(position);
            true
        }
        _ => false,
    }
}
