//! Builds the actions that fill in a form.

use std::collections::HashSet;

use retap_store::{Action, Element, Tree};

use super::{is_select, values};
use crate::screen::hazards;
use crate::screen::locate::describe;
use crate::screen::state::Control;

/// A long form gets its required fields and this many others filled in.
const MAX_OPTIONAL_FIELDS: usize = 6;

/// Returns the actions that fill in the empty fields. Each secure field is given `password`.
///
/// A value that the app filled in stays, since it may be a record that somebody needs, such as the signed-in account.
pub(crate) fn fill(
    tree: &Tree,
    fields: &[&Control],
    is_submit_disabled: bool,
    password: Option<&str>,
) -> Vec<Action> {
    let elements = fields.iter().map(|field| &tree.elements[field.index]);
    let checked_radios =
        elements.filter(|element| element.role == "radio" && element.checked == Some(true));
    let mut filler = Filler {
        tree,
        password,
        is_submit_disabled,
        answered_radio_groups: checked_radios.map(radio_group).collect(),
    };
    let mut actions = Vec::new();
    let mut optional_fields = 0;
    for field in fields {
        let element = &tree.elements[field.index];
        let is_optional = !is_required(element);
        if !element.enabled || (is_optional && optional_fields >= MAX_OPTIONAL_FIELDS) {
            continue;
        }
        if let Some(action) = filler.action_for(field) {
            actions.push(action);
            if is_optional {
                optional_fields += 1;
            }
        }
    }
    actions
}

struct Filler<'a> {
    tree: &'a Tree,
    password: Option<&'a str>,
    is_submit_disabled: bool,
    answered_radio_groups: HashSet<&'a str>,
}

impl Filler<'_> {
    fn action_for(&mut self, field: &Control) -> Option<Action> {
        let tree = self.tree;
        let element = &tree.elements[field.index];
        let value = element.value.as_deref().unwrap_or("");
        let target = || describe(tree, field.index);
        if element.secure {
            let text = self.password?.to_owned();
            return Some(Action::Type {
                target: Some(target()),
                text,
            });
        }
        if element.editable && value.trim().is_empty() {
            let text = values::for_field(element)?;
            return Some(Action::Type {
                target: Some(target()),
                text,
            });
        }
        // A list that shows its options needs none chosen, and what is typed before it may change them.
        if element.role == "listbox" && !is_required(element) {
            return None;
        }
        if is_select(element) && is_placeholder_option(value) {
            let option = other_options(element).next()?.to_owned();
            return Some(Action::Select {
                target: target(),
                option,
            });
        }
        if self.should_tick(field) {
            return Some(Action::Tap { target: target() });
        }
        None
    }

    /// Whether to tick a radio button or a checkbox. Ticking a radio button answers its group.
    fn should_tick(&mut self, field: &Control) -> bool {
        let element = &self.tree.elements[field.index];
        if element.checked != Some(false) || hazards::of_control(self.tree, field).is_some() {
            return false;
        }
        if element.role == "radio" {
            return self.answered_radio_groups.insert(radio_group(element));
        }
        let is_agreement = ["agree", "terms", "accept"]
            .iter()
            .any(|word| field.name.contains(word));
        is_required(element) || is_agreement || self.is_submit_disabled
    }
}

fn is_required(element: &Element) -> bool {
    element.field.as_ref().is_some_and(|field| field.required) || element.label.ends_with('*')
}

fn radio_group(element: &Element) -> &str {
    element.field.as_ref().map_or("", |field| &field.name)
}

/// Returns the options of a list that are harmless, are not a placeholder, and are not chosen already.
pub(crate) fn other_options(select: &Element) -> impl Iterator<Item = &str> {
    let options = select.field.iter().flat_map(|field| &field.options);
    options.map(String::as_str).filter(|&option| {
        let is_chosen = select.value.as_deref() == Some(option);
        !is_chosen && !is_placeholder_option(option) && hazards::of_text(option).is_none()
    })
}

/// Whether an option only asks for a choice, as `Choose…` and `---` do.
fn is_placeholder_option(option: &str) -> bool {
    let words = hazards::words(option);
    option.starts_with('-')
        || words.is_empty()
        || ["select", "choose", "pick", "please"]
            .iter()
            .any(|word| words.starts_with(word))
}
