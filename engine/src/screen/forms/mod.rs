//! Groups fields with the buttons that submit them.
//!
//! `fill` builds the actions that fill in such a form, with text that `values` makes up and files from `samples`.
//! `complaints` reads what the app says against a submit.

mod complaints;
mod fill;
mod samples;
mod values;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::{Element, Tree};

pub(crate) use self::complaints::{Complaint, complaints};
pub(crate) use self::fill::{
    FieldAction, FillOptions, fill, first_suggestion, holds_own_text, other_options, sample_for,
};
pub(crate) use self::samples::{SAMPLES, Sample};
use crate::screen::hazards;
use crate::screen::state::Control;

/// Outside a form element, a button this many elements after a field is still taken to submit it.
const MAX_GAP: usize = 8;
const MAX_BUTTON_GAP: usize = 3;
/// How many containers around a Save button are searched for its fields.
const MAX_PANEL_LEVELS: usize = 5;
/// A container with more fields than this is a page of several forms.
const MAX_PANEL_FIELDS: usize = 20;

static SAVING_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    hazards::pattern(
        r"^(?:save|create|confirm|submit|done|ok|update|execute|speichern|enregistrer|guardar|salvar|salva)\b|^apply(?: \w+)?$|^(?:сохранить|保存)",
    )
});

static SUBMITTING_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    hazards::pattern(
        r"^(?:add|go|search|find|filter|send|post|next|continue|run|upload|import|rename|set)\b",
    )
});

#[derive(Default)]
pub(crate) struct Form<'a> {
    pub fields: Vec<&'a Control>,
    /// The buttons that submit the form. There are none if only the Enter key does.
    pub submits: Vec<&'a Control>,
}

pub(crate) fn is_select(element: &Element) -> bool {
    field_kind(element) == "select"
}

pub(crate) fn is_file(element: &Element) -> bool {
    field_kind(element) == "file"
}

/// Whether Enter starts a new line in the field. A rich-text editor on the web is no form control, so it has no kind.
pub(crate) fn is_multiline(element: &Element) -> bool {
    let is_rich_text = element.field.is_none() && element.class == "div";
    element.editable && (field_kind(element) == "textarea" || is_rich_text)
}

fn field_kind(element: &Element) -> &str {
    element.field.as_ref().map_or("", |field| &field.kind)
}

fn is_field(element: &Element) -> bool {
    element.editable
        || is_select(element)
        || is_file(element)
        || ["checkbox", "radio", "combobox"].contains(&element.role.as_str())
}

/// Returns the forms that the markup declares, followed by the groups of fields that only look like forms.
pub(crate) fn find<'a>(tree: &Tree, controls: &'a [Control]) -> Vec<Form<'a>> {
    let mut forms = declared_forms(tree, controls);
    let panels = panel_forms(tree, controls);
    let mut implicit = implicit_forms(tree, controls);
    let button_of = |form: &Form<'_>| form.submits.first().map(|button| button.index);
    implicit.retain(|form| {
        panels
            .iter()
            .all(|panel| button_of(panel) != button_of(form))
    });
    forms.extend(panels);
    forms.extend(implicit);
    forms
}

/// Finds the dialogs and panels that have fields and a Save button, which may stand anywhere in them.
fn panel_forms<'a>(tree: &Tree, controls: &'a [Control]) -> Vec<Form<'a>> {
    let mut forms = Vec::new();
    for button in controls {
        let element = &tree.elements[button.index];
        let saves =
            button.within.form.is_none() && may_submit(element) && says_save(element.name());
        if saves && let Some(fields) = fields_around(tree, controls, button) {
            forms.push(Form {
                fields,
                submits: vec![button],
            });
        }
    }
    forms
}

/// Returns the fields of the smallest container around a button that has a text field.
fn fields_around<'a>(
    tree: &Tree,
    controls: &'a [Control],
    button: &Control,
) -> Option<Vec<&'a Control>> {
    for container in tree.ancestors(button.index).take(MAX_PANEL_LEVELS) {
        let panel = &tree.elements[container];
        let is_whole_page = panel.role == "main" || (panel.depth == 0 && !panel.is_dialog());
        if is_whole_page {
            return None;
        }
        let inside = tree.descendants(container);
        let is_free_field = |control: &&Control| {
            inside.contains(&control.index)
                && control.within.form.is_none()
                && control.within.dialog == button.within.dialog
                && is_field(&tree.elements[control.index])
        };
        let fields: Vec<&Control> = controls.iter().filter(is_free_field).collect();
        if fields.len() > MAX_PANEL_FIELDS {
            return None;
        }
        if fields
            .iter()
            .any(|field| holds_data(&tree.elements[field.index]))
        {
            return Some(fields);
        }
    }
    None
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
            && let [button] = form.submits.as_mut_slice()
            && control.index - button.index <= MAX_BUTTON_GAP
            && !says_submit(&tree.elements[button.index])
            && may_submit(element)
            && says_submit(element)
            && form
                .fields
                .iter()
                .any(|field| holds_data(&tree.elements[field.index]))
        {
            // The button before it only opens a list, or the like.
            *button = control;
        } else if let Some(form) = forms.last_mut()
            && form.submits.is_empty()
            && form
                .fields
                .last()
                .is_some_and(|field| is_adjacent(field, control))
        {
            if is_field(element) {
                form.fields.push(control);
            } else if may_submit(element) && !is_creation_beside_search(tree, form, element) {
                form.submits.push(control);
            }
        } else if element.editable || is_file(element) {
            forms.push(Form {
                fields: vec![control],
                submits: Vec::new(),
            });
        }
    }
    forms
}

fn holds_data(field: &Element) -> bool {
    field.editable && !fill::is_filter(field)
}

/// The toolbar of a list often has a search box and then a button that makes a new record.
fn is_creation_beside_search(tree: &Tree, form: &Form<'_>, button: &Element) -> bool {
    let name = hazards::words(button.name());
    let creates = ["create", "new", "add"]
        .iter()
        .any(|word| name.starts_with(word));
    let mut fields = form.fields.iter();
    creates && !fields.any(|field| holds_data(&tree.elements[field.index]))
}

/// Whether a control follows a field closely enough, and in the same part of the screen, to belong to its form.
fn is_adjacent(field: &Control, next: &Control) -> bool {
    let enters_row = field.within.row.is_none() && next.within.row.is_some();
    next.index - field.index <= MAX_GAP
        && field.within.dialog == next.within.dialog
        && field.within.is_shared == next.within.is_shared
        && !enters_row
}

pub(crate) fn says_save(name: &str) -> bool {
    SAVING_WORDS.is_match(&hazards::words(name))
}

/// Whether a button's markup or name says that it submits the fields before it.
pub(crate) fn says_submit(button: &Element) -> bool {
    let name = hazards::words(button.name());
    field_kind(button) == "submit"
        || SAVING_WORDS.is_match(&name)
        || SUBMITTING_WORDS.is_match(&name)
}

/// Whether the element is a button, other than one that cancels, clears a field or shows a password.
fn may_submit(element: &Element) -> bool {
    if element.role != "button" || is_file(element) || element.expanded.is_some() {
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

    #[test]
    fn of_two_buttons_after_a_field_the_one_that_says_so_submits_it() {
        let tree = sketch("/", "textbox Tag\nbutton All tags\nbutton Add");
        assert_eq!(find(&tree, &controls(&tree, ""))[0].submits[0].index, 2);
    }

    #[test]
    fn a_create_button_does_not_submit_the_search_beside_it() {
        let tree = sketch("/", "main\n region List\n  textbox Search\n  button Create");
        let controls = controls(&tree, "");
        assert!(
            find(&tree, &controls)
                .iter()
                .all(|form| form.submits.is_empty())
        );
    }

    #[test]
    fn a_save_button_submits_its_dialog_wherever_it_stands() {
        let tree = sketch(
            "/",
            "textbox Find\ndialog New\n button Save\n textbox Name\n button Add",
        );
        let controls = controls(&tree, "");
        let dialog = &find(&tree, &controls)[0];
        assert_eq!(dialog.submits[0].index, 2);
        assert_eq!(
            Vec::from_iter(dialog.fields.iter().map(|field| field.index)),
            [3]
        );
    }
}
