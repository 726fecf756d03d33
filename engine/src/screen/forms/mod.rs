//! Groups fields with the button that submits them, and fills them.

mod values;

use std::collections::{BTreeMap, HashSet};

use retap_store::{Action, Element, Tree};

use crate::screen::hazards;
use crate::screen::locate::describe;
use crate::screen::state::Control;

/// Outside a form element, a button this close after a field is taken to submit it.
const MAX_GAP: usize = 8;
/// A long form gets its required fields and this many others.
const MAX_OPTIONAL: usize = 6;

pub(crate) struct Form<'a> {
    pub fields: Vec<&'a Control>,
    /// Empty if only the Enter key submits it.
    pub submits: Vec<&'a Control>,
}

pub(crate) fn is_select(element: &Element) -> bool {
    element
        .field
        .as_ref()
        .is_some_and(|field| field.kind == "select")
}

fn is_field(element: &Element) -> bool {
    element.editable || is_select(element) || ["checkbox", "radio"].contains(&element.role.as_str())
}

pub(crate) fn find<'a>(tree: &Tree, controls: &'a [Control]) -> Vec<Form<'a>> {
    let mut declared: BTreeMap<usize, Form<'a>> = BTreeMap::new();
    let mut loose: Vec<Form<'a>> = Vec::new();
    let mut is_open = false;
    for control in controls {
        let element = &tree.elements[control.index];
        if let Some(form) = control.within.form {
            let form = declared.entry(form).or_insert(Form {
                fields: Vec::new(),
                submits: Vec::new(),
            });
            if is_field(element) {
                form.fields.push(control);
            } else if element
                .field
                .as_ref()
                .is_some_and(|field| ["submit", "image"].contains(&field.kind.as_str()))
            {
                form.submits.push(control);
            }
            continue;
        }
        let continued = loose
            .last_mut()
            .filter(|form| is_open && form.fields.last().is_some_and(|it| adjoins(it, control)));
        match continued {
            Some(form) if is_field(element) => form.fields.push(control),
            Some(form) if element.role == "button" && !is_aside(element) => {
                form.submits.push(control);
                is_open = false;
            }
            None if element.editable => {
                loose.push(Form {
                    fields: vec![control],
                    submits: Vec::new(),
                });
                is_open = true;
            }
            _ => {}
        }
    }
    // A form whose script submits it has a plain button after its fields.
    for (index, form) in declared
        .iter_mut()
        .filter(|(_, form)| form.submits.is_empty())
    {
        let after = form.fields.last().map_or(usize::MAX, |field| field.index);
        let mut buttons = controls
            .iter()
            .filter(|it| it.within.form == Some(*index) && it.index > after);
        form.submits.extend(buttons.find(|it| {
            tree.elements[it.index].role == "button" && !is_aside(&tree.elements[it.index])
        }));
    }
    declared
        .into_values()
        .chain(loose)
        .filter(|form| !form.fields.is_empty())
        .collect()
}

fn adjoins(field: &Control, next: &Control) -> bool {
    let (here, there) = (&field.within, &next.within);
    let is_same_row = there.row.is_none() || here.row.is_some();
    next.index - field.index <= MAX_GAP
        && here.dialog == there.dialog
        && here.is_shared == there.is_shared
        && is_same_row
}

/// A button beside a field that does not submit it.
fn is_aside(button: &Element) -> bool {
    let name = hazards::words(button.name());
    hazards::is_refusal(&name)
        || ["clear", "reset", "show", "hide"]
            .iter()
            .any(|word| name.starts_with(word))
}

/// The options that are harmless, are no prompt such as `Choose…`, and are not chosen already.
pub(crate) fn other_options(select: &Element) -> impl Iterator<Item = &str> {
    let options = select
        .field
        .iter()
        .flat_map(|field| &field.options)
        .map(String::as_str);
    options
        .filter(|option| !is_prompt(option))
        .filter(|it| select.value.as_deref() != Some(it) && hazards::of_text(it).is_none())
}

fn is_prompt(option: &str) -> bool {
    let words = hazards::words(option);
    option.starts_with('-')
        || words.is_empty()
        || ["select", "choose", "pick", "please"]
            .iter()
            .any(|it| words.starts_with(it))
}

/// Fills what is empty. What the app filled in stays, since it may be a record that somebody needs, such as the
/// account that is signed in. `password` is what a secure field is given.
pub(crate) fn fill(
    tree: &Tree,
    fields: &[&Control],
    is_submit_disabled: bool,
    password: Option<&str>,
) -> Vec<Action> {
    let group = |element: &Element| {
        element
            .field
            .as_ref()
            .map(|field| field.name.clone())
            .unwrap_or_default()
    };
    let elements = || {
        fields
            .iter()
            .map(|control| (*control, &tree.elements[control.index]))
    };
    let mut answered: HashSet<String> = elements()
        .filter(|(_, it)| it.role == "radio" && it.checked == Some(true))
        .map(|(_, it)| group(it))
        .collect();
    let (mut actions, mut optional) = (Vec::new(), 0);
    for (control, element) in elements().filter(|(_, element)| element.enabled) {
        let is_required = element.field.as_ref().is_some_and(|field| field.required)
            || element.label.ends_with('*');
        if !is_required && optional >= MAX_OPTIONAL {
            continue;
        }
        let (value, target) = (element.value.as_deref().unwrap_or(""), || {
            describe(tree, control.index)
        });
        let action = match element.role.as_str() {
            _ if element.secure => password.map(|text| Action::Type {
                target: Some(target()),
                text: text.into(),
            }),
            _ if element.editable && value.trim().is_empty() => {
                values::for_field(element).map(|text| Action::Type {
                    target: Some(target()),
                    text,
                })
            }
            // A list that shows its options has none chosen by right, and what is typed before it may change them.
            "listbox" if !is_required => None,
            _ if is_select(element) && is_prompt(value) => {
                other_options(element).next().map(|option| Action::Select {
                    target: target(),
                    option: option.into(),
                })
            }
            _ if element.checked != Some(false) || hazards::of_control(tree, control).is_some() => {
                None
            }
            "radio" => answered
                .insert(group(element))
                .then(|| Action::Tap { target: target() }),
            _ => {
                let is_condition = ["agree", "terms", "accept"]
                    .iter()
                    .any(|word| control.name.contains(word));
                (is_required || is_condition || is_submit_disabled)
                    .then(|| Action::Tap { target: target() })
            }
        };
        optional += usize::from(action.is_some() && !is_required);
        actions.extend(action);
    }
    actions
}
