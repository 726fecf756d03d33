//! Groups fields with the buttons that submit them.
//!
//! `fill` builds the actions that fill in such a form, with text that `values` makes up.

mod fill;
mod values;

use std::collections::BTreeMap;

use retap_store::{Element, Tree};

pub(crate) use self::fill::{fill, other_options};
use crate::screen::hazards;
use crate::screen::state::Control;

/// Outside a form element, a button this many elements after a field is still taken to submit it.
const MAX_GAP: usize = 8;

#[derive(Default)]
pub(crate) struct Form<'a> {
    pub fields: Vec<&'a Control>,
    /// The buttons that submit the form. There are none if only the Enter key does.
    pub submits: Vec<&'a Control>,
}

pub(crate) fn is_select(element: &Element) -> bool {
    field_kind(element) == "select"
}

fn field_kind(element: &Element) -> &str {
    element.field.as_ref().map_or("", |field| &field.kind)
}

fn is_field(element: &Element) -> bool {
    element.editable || is_select(element) || ["checkbox", "radio"].contains(&element.role.as_str())
}

/// Returns the forms that the markup declares, followed by the groups of fields that only look like forms.
pub(crate) fn find<'a>(tree: &Tree, controls: &'a [Control]) -> Vec<Form<'a>> {
    let mut forms = declared_forms(tree, controls);
    forms.extend(implicit_forms(tree, controls));
    forms
}

fn declared_forms<'a>(tree: &Tree, controls: &'a [Control]) -> Vec<Form<'a>> {
    let mut by_element: BTreeMap<usize, Form<'a>> = BTreeMap::new();
    for control in controls {
        let Some(form_element) = control.within.form else {
            continue;
        };
        let element = &tree.elements[control.index];
        let form = by_element.entry(form_element).or_default();
        if is_field(element) {
            form.fields.push(control);
        } else if ["submit", "image"].contains(&field_kind(element)) {
            form.submits.push(control);
        }
    }
    let mut forms = Vec::new();
    for (form_element, mut form) in by_element {
        let Some(last_field) = form.fields.last() else {
            continue;
        };
        // A form that a script submits has a plain button after its fields.
        let is_plain_submit = |control: &&Control| {
            control.within.form == Some(form_element)
                && control.index > last_field.index
                && may_submit(&tree.elements[control.index])
        };
        if form.submits.is_empty()
            && let Some(button) = controls.iter().find(is_plain_submit)
        {
            form.submits.push(button);
        }
        forms.push(form);
    }
    forms
}

/// Finds the forms outside any form element. Each starts at a text field and ends at a button or a gap.
fn implicit_forms<'a>(tree: &Tree, controls: &'a [Control]) -> Vec<Form<'a>> {
    let mut forms: Vec<Form<'a>> = Vec::new();
    for control in controls
        .iter()
        .filter(|control| control.within.form.is_none())
    {
        let element = &tree.elements[control.index];
        if let Some(form) = forms.last_mut()
            && form.submits.is_empty()
            && form
                .fields
                .last()
                .is_some_and(|field| is_adjacent(field, control))
        {
            if is_field(element) {
                form.fields.push(control);
            } else if may_submit(element) {
                form.submits.push(control);
            }
        } else if element.editable {
            forms.push(Form {
                fields: vec![control],
                submits: Vec::new(),
            });
        }
    }
    forms
}

/// Whether a control follows a field closely enough, and in the same part of the screen, to belong to its form.
fn is_adjacent(field: &Control, next: &Control) -> bool {
    let enters_row = field.within.row.is_none() && next.within.row.is_some();
    next.index - field.index <= MAX_GAP
        && field.within.dialog == next.within.dialog
        && field.within.is_shared == next.within.is_shared
        && !enters_row
}

/// Whether the element is a button, other than one that cancels, clears a field or shows a password.
fn may_submit(element: &Element) -> bool {
    if element.role != "button" {
        return false;
    }
    let name = hazards::words(element.name());
    let is_auxiliary = ["clear", "reset", "show", "hide"]
        .iter()
        .any(|word| name.starts_with(word));
    !is_auxiliary && !hazards::is_refusal(&name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;
    use crate::screen::state::controls;

    #[test]
    fn a_button_ends_a_form_unless_it_only_clears_a_field() {
        let tree = sketch("/", "textbox City\nbutton Clear\nbutton Find\ntextbox Note");
        let controls = controls(&tree, "");
        let forms = find(&tree, &controls);
        assert_eq!(forms.len(), 2);
        assert_eq!(forms[0].submits[0].index, 2);
        assert!(forms[1].submits.is_empty());
    }
}
