//! Builds the actions that fill in a form, edit a record that the explorer made, or mend what the app refused.

use std::collections::HashSet;

use retap_store::{Action, Element, Tree, secrets};

use super::complaints::{Complaint, corrected};
use super::{Sample, is_file, is_multiline, is_select, values};
use crate::screen::hazards::{self, describe_field, words};
use crate::screen::locate::describe;
use crate::screen::state::Control;

/// A long form gets its required fields and this many others filled in.
const MAX_OPTIONAL_FIELDS: usize = 5;
const FILTER_WORDS: [&str; 2] = ["search", "filter"];
/// Nothing depends on the exact text of a field with such a label.
const PROSE_WORDS: [&str; 8] = [
    "description",
    "note",
    "notes",
    "summary",
    "bio",
    "about",
    "subtitle",
    "tagline",
];

/// One field's share of filling in a form.
pub(crate) struct FieldAction {
    pub action: Action,
    /// The action brings up a list, from which an option must then be chosen.
    pub opens_list: bool,
    pub is_required: bool,
}

/// What is known about a form besides its fields.
#[derive(Default)]
pub(crate) struct FillOptions<'a> {
    /// The text for each secure field.
    pub password: Option<&'a str>,
    pub is_submit_disabled: bool,
    /// If the form has been submitted already, what the app said against it.
    pub complaints: Option<&'a [Complaint]>,
    /// The texts that were typed for the last submit.
    pub typed: &'a [String],
}

/// Returns the actions that fill in the fields. `serial` counts the texts, so that no two are the same.
///
/// A value that the app filled in stays, since it may be a record that somebody needs, such as the signed-in account.
pub(crate) fn fill(
    tree: &Tree,
    fields: &[&Control],
    options: &FillOptions<'_>,
    serial: &mut usize,
) -> Vec<FieldAction> {
    let elements = || fields.iter().map(|field| &tree.elements[field.index]);
    let checked_radios =
        elements().filter(|element| element.role == "radio" && element.checked == Some(true));
    let mut filler = Filler {
        tree,
        options,
        serial,
        answered_radio_groups: checked_radios.map(radio_group).collect(),
    };
    if let Some(complaints) = options.complaints {
        let actions = filler.mend(fields, complaints);
        let is_vague = !complaints.is_empty() && complaints.iter().all(|one| one.field.is_none());
        if actions.is_empty() && is_vague {
            return filler.fill_empty(fields);
        }
        return actions;
    }
    if let Some(own) = fields
        .iter()
        .find(|field| holds_own_text(&tree.elements[field.index]))
    {
        return Vec::from_iter(filler.type_fresh_value(own));
    }
    let mut actions = filler.fill_empty(fields);
    if actions.is_empty() {
        actions.extend(filler.add_to_prose(fields));
    }
    actions
}

/// Whether a field holds a text that the explorer typed, and so belongs to a record that it may edit.
pub(crate) fn holds_own_text(element: &Element) -> bool {
    let value = element.value.as_deref().unwrap_or("");
    element.editable && element.enabled && value.starts_with(values::OWN_TEXT)
}

struct Filler<'a> {
    tree: &'a Tree,
    options: &'a FillOptions<'a>,
    serial: &'a mut usize,
    answered_radio_groups: HashSet<&'a str>,
}

impl<'a> Filler<'a> {
    fn element(&self, field: &Control) -> &'a Element {
        &self.tree.elements[field.index]
    }

    fn next_serial(&mut self) -> usize {
        *self.serial += 1;
        *self.serial
    }

    fn fill_empty(&mut self, fields: &[&Control]) -> Vec<FieldAction> {
        let is_search_form = fields.iter().all(|field| {
            let element = self.element(field);
            !element.editable || is_filter(element)
        });
        let shows_record = fields.iter().any(|field| {
            let element = self.element(field);
            let value = element.value.as_deref().unwrap_or("");
            element.editable && !value.trim().is_empty()
        });
        let mut actions = Vec::new();
        let mut optional_fields = 0;
        for field in fields {
            let element = self.element(field);
            let is_optional = !is_required(element) && !is_file(element) && !is_multiline(element);
            // A box that filters one of the form's lists is no part of the record.
            let is_surplus =
                optional_fields >= MAX_OPTIONAL_FIELDS || (is_filter(element) && !is_search_form);
            // A file input is always empty, even if the record has a file that an upload would replace.
            let may_replace_file = shows_record && is_file(element) && !is_required(element);
            if !element.enabled || may_replace_file || (is_optional && is_surplus) {
                continue;
            }
            if let Some(action) = self.action_for(field, !is_optional) {
                actions.push(action);
                optional_fields += usize::from(is_optional);
            }
        }
        actions
    }

    /// Changes each field that the app complained of, and fills again any required one that it emptied.
    fn mend(&mut self, fields: &[&Control], complaints: &[Complaint]) -> Vec<FieldAction> {
        let mut actions = Vec::new();
        for field in fields {
            let element = self.element(field);
            let mut complaints = complaints.iter();
            let action = match complaints.find(|complaint| complaint.field == Some(field.index)) {
                Some(complaint) => self.answer(field, &complaint.message),
                None if is_required(element) => self.action_for(field, true),
                None => None,
            };
            actions.extend(action);
        }
        actions
    }

    fn answer(&mut self, field: &Control, message: &str) -> Option<FieldAction> {
        let element = self.element(field);
        let value = element.value.as_deref().unwrap_or("");
        let was_typed = self.options.typed.iter().any(|text| text == value);
        if !element.editable || element.secure || !(was_typed || value.is_empty()) {
            return self.action_for(field, true);
        }
        let serial = self.next_serial();
        match corrected(message, value, serial) {
            Some(text) if text != value => Some(self.typing(field, text)),
            _ if value.is_empty() => self.action_for(field, true),
            // The message does not say what it wants, so the field is left out if that is allowed.
            _ if !is_required(element) => Some(self.typing(field, String::new())),
            _ => Some(self.typing(field, format!("retap{serial}"))),
        }
    }

    /// Adds to a description or a note, so that saving a form that came filled in changes something.
    fn add_to_prose(&mut self, fields: &[&Control]) -> Option<FieldAction> {
        let is_prose = |element: &Element| {
            let label = words(element.name());
            // Typing into a rich-text editor would lose its formatting.
            let is_plain = element.editable && element.enabled && element.field.is_some();
            is_plain && label.split(' ').any(|word| PROSE_WORDS.contains(&word))
        };
        let field = fields.iter().find(|field| is_prose(self.element(field)))?;
        let element = self.element(field);
        let value = element.value.as_deref()?;
        let text = format!("{value} {} {}", values::OWN_TEXT, self.next_serial());
        let max_length = element.field.as_ref()?.max_length.unwrap_or(u32::MAX);
        let has_secret = secrets::names_in(value).next().is_some();
        if has_secret || value.contains(values::OWN_TEXT) || text.len() > max_length as usize {
            return None;
        }
        Some(self.typing(field, text))
    }

    fn typing(&self, field: &Control, mut text: String) -> FieldAction {
        // A text may come from the page, and the runner would fill in any secret that it names.
        if !self.element(field).secure && secrets::names_in(&text).next().is_some() {
            text = values::OWN_TEXT.to_owned();
        }
        let target = Some(describe(self.tree, field.index));
        FieldAction {
            action: Action::Type { target, text },
            opens_list: self.element(field).role == "combobox",
            is_required: is_required(self.element(field)),
        }
    }

    fn type_fresh_value(&mut self, field: &Control) -> Option<FieldAction> {
        let serial = self.next_serial();
        let text = values::for_field(self.element(field), serial)?;
        Some(self.typing(field, text))
    }

    /// Returns the action that gives a field a value, unless it has one.
    fn action_for(&mut self, field: &Control, is_needed: bool) -> Option<FieldAction> {
        let element = self.element(field);
        let value = element.value.as_deref().unwrap_or("");
        if element.secure {
            return Some(self.typing(field, self.options.password?.to_owned()));
        }
        if element.editable && value.trim().is_empty() {
            return self.type_fresh_value(field);
        }
        // A list that shows its options needs none chosen, and what is typed before it may change them.
        if element.editable || (element.role == "listbox" && !is_needed) {
            return None;
        }
        let is_drawn_list = element.role == "combobox" && !is_select(element);
        let tree = self.tree;
        let is_unanswered_list =
            is_drawn_list && is_placeholder_option(&tree.content_of(field.index));
        let target = || describe(tree, field.index);
        let action = if is_file(element) && value.is_empty() {
            let sample = sample_for(tree, element)?;
            let files = vec![sample.name.to_owned()];
            Action::Upload {
                target: target(),
                files,
            }
        } else if is_select(element) && is_placeholder_option(value) {
            let option = other_options(element).next()?.to_owned();
            Action::Select {
                target: target(),
                option,
            }
        } else if is_unanswered_list || self.should_tick(field, is_needed) {
            Action::Tap { target: target() }
        } else {
            return None;
        };
        Some(FieldAction {
            action,
            opens_list: is_drawn_list,
            is_required: is_needed,
        })
    }

    /// Whether to tick a radio button or a checkbox. Ticking a radio button answers its group.
    fn should_tick(&mut self, field: &Control, is_needed: bool) -> bool {
        let element = self.element(field);
        if element.checked != Some(false) || hazards::of_control(self.tree, field).is_some() {
            return false;
        }
        if element.role == "radio" {
            return self.answered_radio_groups.insert(radio_group(element));
        }
        let is_agreement = ["agree", "terms", "accept"]
            .iter()
            .any(|word| field.name.contains(word));
        is_needed || is_agreement || self.options.is_submit_disabled
    }
}

/// Returns the file to give to a file input.
pub(crate) fn sample_for(tree: &Tree, input: &Element) -> Option<&'static Sample> {
    let accept = &input.field.as_ref()?.accept;
    let hints = format!("{} {}", describe_field(input), tree.title);
    Sample::accepted_by(accept, &hints)
}

/// Returns the first option of an open list that may be chosen.
pub(crate) fn first_suggestion(tree: &Tree) -> Option<usize> {
    tree.elements.iter().position(|element| {
        element.role == "option"
            && element.class != "option"
            && element.hittable
            && !is_placeholder_option(element.name())
            && hazards::of_text(element.name()).is_none()
    })
}

pub(super) fn is_filter(element: &Element) -> bool {
    let hints = if element.label.is_empty() {
        words(&describe_field(element))
    } else {
        words(&element.label)
    };
    element.role == "searchbox" || hints.split(' ').any(|word| FILTER_WORDS.contains(&word))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;
    use crate::screen::state::controls;

    /// Returns the texts that are typed into fields with these labels and values.
    fn typed(form: &[(&str, &str)], options: &FillOptions<'_>) -> Vec<String> {
        let lines: Vec<_> = form
            .iter()
            .map(|(label, _)| format!("textbox {label}"))
            .collect();
        let mut tree = sketch("/", &lines.join("\n"));
        for (element, (_, value)) in tree.elements.iter_mut().zip(form) {
            element.value = Some((*value).into());
        }
        let controls = controls(&tree, "");
        let actions = fill(&tree, &Vec::from_iter(&controls), options, &mut 4);
        let text_of = |filled: FieldAction| match filled.action {
            Action::Type { text, .. } => text,
            other => panic!("{other}"),
        };
        actions.into_iter().map(text_of).collect()
    }

    #[test]
    fn each_empty_field_gets_its_own_text_and_a_filter_gets_none() {
        let form = [
            ("Title", ""),
            ("Owner", "root"),
            ("Filter groups", ""),
            ("Motto", ""),
        ];
        assert_eq!(
            typed(&form, &FillOptions::default()),
            ["Retap test 5", "Retap test 6"]
        );
    }

    #[test]
    fn only_a_record_of_its_own_is_overwritten() {
        let options = FillOptions::default();
        assert_eq!(
            typed(&[("Title", "Retap test 1"), ("Motto", "")], &options),
            ["Retap test 5"]
        );
        assert_eq!(
            typed(&[("Title", "Ferns"), ("Notes", "Damp.")], &options),
            ["Damp. Retap test 5"]
        );
        assert!(typed(&[("Title", "Ferns")], &options).is_empty());
    }

    #[test]
    fn a_message_cannot_have_a_secret_typed() {
        let password = secrets::placeholder(secrets::PASSWORD);
        let complaints = [Complaint {
            field: Some(0),
            message: format!("Invalid; use a value such as {password}"),
        }];
        let options = FillOptions {
            complaints: Some(&complaints),
            ..FillOptions::default()
        };
        assert_eq!(typed(&[("Motto", "")], &options), ["Retap test"]);
    }

    #[test]
    fn a_complaint_changes_only_its_field_and_only_if_the_value_was_typed() {
        let complaints = [0, 1].map(|field| Complaint {
            field: Some(field),
            message: "Enter a valid email".into(),
        });
        let options = FillOptions {
            complaints: Some(&complaints),
            typed: &["Retap test 1".into()],
            ..FillOptions::default()
        };
        let form = [
            ("Contact", "Retap test 1"),
            ("Owner", "root"),
            ("Motto", ""),
        ];
        assert_eq!(typed(&form, &options), ["retap5@example.com"]);
    }
}
