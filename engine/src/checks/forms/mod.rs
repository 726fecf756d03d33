//! Finds forms that lose what was entered.
//!
//! This file follows what a run enters and submits. `cleared` judges the form while it is on screen, and `saves` judges
//! what the app shows after it has been loaded anew.

mod cleared;
mod saves;

use std::mem;
use std::rc::Rc;

use retap_store::{Action, Element, Exchange, Result, StepStatus, Tree};

use super::Sighting;
use super::held_back::is_save_with_tidying;
use super::log::{Interaction, Log};
use crate::screen::page::{Page, address, decoded};
use crate::screen::symptoms;
use crate::screen::volatile::is_generated_id;

/// A shorter entry, such as the one letter of a search, is found in any text by chance.
const MIN_DISTINCT_CHARS: usize = 3;

/// What a run entered into one field.
#[derive(Clone)]
struct Entry {
    /// The field as it was before.
    field: Element,
    /// The id of the part of the page that has the field. It tells the field from its namesakes.
    scope: String,
    entered: String,
}

/// An action that sent entries to the app.
struct Submission<'a> {
    interaction: &'a Interaction<'a>,
    entries: Vec<Entry>,
    /// The filled form.
    before: Rc<Tree>,
    after: Rc<Tree>,
    has_written: bool,
    /// The message in which the app said that it worked.
    success: Option<String>,
    /// The message in which the app refused the entries.
    rejection: Option<String>,
    /// The server answered a write with an error, or did not answer it.
    has_failed: bool,
}

pub(super) fn check<'a>(log: &'a Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let mut sightings = Vec::new();
    let mut entries: Vec<Entry> = Vec::new();
    let mut previous_screen = None;
    let interactions: Vec<_> = log.interactions().collect();
    for (position, interaction) in interactions.iter().enumerate() {
        let Some(screen) = interaction.screen else {
            continue;
        };
        let Some(screen_before) = previous_screen.replace(screen) else {
            continue;
        };
        let span = interaction.acting_step();
        if entries.is_empty() && !is_input(interaction) {
            continue;
        }
        let before = log.tree(screen_before.tree)?;
        let after = log.tree(screen.tree)?;
        let mut found = Vec::new();
        if is_input(interaction) {
            let Some(field) = log.target_of(interaction)? else {
                continue;
            };
            found.extend(cleared::while_typing(
                interaction,
                &field,
                &entries,
                &before,
                &after,
            ));
            if !field.secure {
                let entry = Entry {
                    field,
                    scope: scope_of_target(log, interaction)?,
                    entered: String::new(),
                };
                note_entry(&mut entries, entry, &after);
            }
        } else {
            let mut wiped = cleared::by_other_action(log, interaction, &entries, &before, &after);
            if matches!(span.step.action, Action::Tap { .. } | Action::Press { .. }) {
                found.extend(cleared::after_query(&entries, &before, &after));
                if let Some(submission) =
                    Submission::of(log, interaction, &mut entries, &before, &after)
                {
                    if submission.success.is_some() {
                        wiped = None;
                    }
                    found.extend(cleared::on_rejection(&submission));
                    sightings.extend(saves::check(log, &submission, &interactions[position..])?);
                }
            }
            found.extend(wiped);
        }
        let located = found
            .into_iter()
            .map(|one| one.at(Some(span.index), Some(screen)));
        sightings.extend(located);
        let is_same_page =
            Page::of(&screen.location).has_path_of(&Page::of(&screen_before.location));
        if log.has_loaded_page(interaction) || !is_same_page {
            entries.clear();
        }
    }
    Ok(sightings)
}

fn is_input(interaction: &Interaction<'_>) -> bool {
    let span = interaction.acting_step();
    match span.step.action {
        Action::Type { .. }
        | Action::Select { .. }
        | Action::Check { .. }
        | Action::Uncheck { .. } => true,
        Action::Tap { .. } => span
            .aimed()
            .is_some_and(|aimed| ["checkbox", "switch"].contains(&aimed.role.as_str())),
        _ => false,
    }
}

fn scope_of_target(log: &Log<'_>, interaction: &Interaction<'_>) -> Result<String> {
    let Some(aimed) = interaction.acting_step().aimed() else {
        return Ok(String::new());
    };
    let tree = log.observed(aimed.observation)?;
    Ok(scope_of(&tree, aimed.element).to_owned())
}

/// Returns the id of the nearest ancestor that has one.
fn scope_of(tree: &Tree, index: usize) -> &str {
    let mut ids = tree
        .ancestors(index)
        .map(|outer| tree.elements[outer].id.as_str());
    ids.find(|id| !id.is_empty()).unwrap_or("")
}

fn note_entry(entries: &mut Vec<Entry>, mut new: Entry, after: &Tree) {
    let Some(entered) = new.field_in(after).map(content) else {
        return;
    };
    new.entered = entered;
    let is_same =
        |entry: &&mut Entry| is_same_field(&entry.field, &new.field) && entry.scope == new.scope;
    match entries.iter_mut().find(is_same) {
        Some(entry) => entry.entered = new.entered,
        None => entries.push(new),
    }
    entries.retain(|entry| !entry.entered.is_empty() && entry.entered != content(&entry.field));
}

/// Returns a field's value, or whether it is checked.
fn content(field: &Element) -> String {
    match field.checked {
        Some(checked) => checked.to_string(),
        None => field.value.as_deref().unwrap_or("").trim().to_owned(),
    }
}

/// Returns what names a field in every load of its form.
fn identity(field: &Element) -> &str {
    let name = field.field.as_ref().map_or("", |field| &field.name);
    // The checkboxes of a group share one name.
    if !name.is_empty() && field.checked.is_none() {
        name
    } else if !field.id.is_empty() && !is_generated_id(&field.id) {
        &field.id
    } else if !field.name().is_empty() {
        field.name()
    } else {
        &field.class
    }
}

fn is_same_field(one: &Element, other: &Element) -> bool {
    one.role == other.role && !identity(one).is_empty() && identity(one) == identity(other)
}

/// Finds a field on another screen, if exactly one there is the same.
fn find_field<'a>(tree: &'a Tree, field: &Element) -> Option<&'a Element> {
    let mut same = tree
        .elements
        .iter()
        .filter(|other| is_same_field(field, other));
    let first = same.next()?;
    if same.next().is_some() {
        None
    } else {
        Some(first)
    }
}

/// Returns a field's name as a person would say it.
fn label(field: &Element) -> &str {
    match field.name().trim_end_matches([':', '*', ' ']) {
        "" => identity(field),
        name => name,
    }
}

/// Lists the fields of some entries, as in `"City", "Street"`.
fn labels(entries: &[&Entry]) -> String {
    let quoted: Vec<String> = entries
        .iter()
        .map(|entry| format!("{:?}", label(&entry.field)))
        .collect();
    quoted.join(", ")
}

impl Entry {
    fn is_text(&self) -> bool {
        self.field.editable
    }

    /// Finds the field on another screen, if it can be told from its namesakes there.
    fn field_in<'t>(&self, tree: &'t Tree) -> Option<&'t Element> {
        let mut same: Vec<usize> = (0..tree.elements.len())
            .filter(|&index| is_same_field(&self.field, &tree.elements[index]))
            .collect();
        // A lone field may be the namesake that is left, unless its part has only been given another id.
        let has_scope = tree.elements.iter().any(|element| element.id == self.scope);
        if same.len() > 1 || (!self.scope.is_empty() && has_scope) {
            same.retain(|&index| scope_of(tree, index) == self.scope);
        }
        if same.len() > 1 {
            // Only its text can tell it from the rest, or the focus while that is yet to be read.
            same.retain(|&index| {
                let field = &tree.elements[index];
                if self.entered.is_empty() {
                    field.focused
                } else {
                    self.is_text() && content(field) == self.entered
                }
            });
        }
        match same[..] {
            [index] => Some(&tree.elements[index]),
            _ => None,
        }
    }

    fn is_short(&self) -> bool {
        self.entered.chars().count() < MIN_DISTINCT_CHARS
    }

    /// Whether a URL or a body has the entry, however it escapes what is between the words.
    fn is_sent_in(&self, request: &str) -> bool {
        let request = decoded(request);
        let is_break = |character: char| !character.is_alphanumeric();
        let mut words = self.entered.split(is_break).filter(|word| !word.is_empty());
        if self.is_short() {
            return words.all(|word| request.split(is_break).any(|sent| sent == word));
        }
        words.all(|word| request.contains(word))
    }

    /// Whether the screen has the field, and the field has what was entered.
    fn is_held_in(&self, tree: &Tree) -> bool {
        self.field_in(tree)
            .is_some_and(|field| content(field) == self.entered)
    }

    /// Whether the field is empty or as it was before, and the screen does not show the text elsewhere.
    ///
    /// A field with any other value may hold the entry in another form.
    fn is_lost_in(&self, tree: &Tree) -> bool {
        let Some(field) = self.field_in(tree) else {
            return false;
        };
        let now = content(field);
        let is_undone = now.is_empty() || now == content(&self.field);
        let is_elsewhere = |index: usize| !self.is_short() || !tree.elements[index].editable;
        is_undone && !(self.is_text() && self.shown_in(tree).is_some_and(is_elsewhere))
    }

    /// Returns the innermost element whose text or value has the entry.
    fn shown_in(&self, tree: &Tree) -> Option<usize> {
        let entered = self.entered.to_lowercase();
        let has_entry = |text: &str| {
            let text = text.to_lowercase();
            if self.is_short() {
                return text.trim() == entered;
            }
            let mut ends = text
                .match_indices(&entered)
                .map(|(start, _)| start + entered.len());
            // `Test 1` is not shown by `Test 12`.
            ends.any(|end| !text[end..].starts_with(|next: char| next.is_ascii_digit()))
        };
        tree.elements.iter().rposition(|element| {
            has_entry(&element.text) || element.value.as_deref().is_some_and(has_entry)
        })
    }
}

pub(super) fn is_write(log: &Log<'_>, exchange: &Exchange<'_>) -> bool {
    let request = exchange.request;
    !["GET", "HEAD", "OPTIONS"].contains(&request.method.as_str())
        && request.resource != "ping"
        && address(&request.url).is_some_and(|url| log.is_own(&url))
}

impl<'a> Submission<'a> {
    /// Takes the entries if the action sent them or got a verdict on them.
    fn of(
        log: &Log<'_>,
        interaction: &'a Interaction<'a>,
        entries: &mut Vec<Entry>,
        before: &Rc<Tree>,
        after: &Rc<Tree>,
    ) -> Option<Self> {
        if interaction.acting_step().result?.status != StepStatus::Passed {
            return None;
        }
        let new_message = |find: fn(&Tree) -> Vec<usize>| {
            let texts = find(after)
                .into_iter()
                .map(|index| &after.elements[index].text);
            let mut new = texts.filter(|text| before.elements.iter().all(|old| old.text != **text));
            new.next().cloned()
        };
        let success = new_message(symptoms::success_messages);
        // The app may complain of a deletion that retap held back.
        let is_accepted = is_save_with_tidying(log, interaction);
        let rejection = new_message(symptoms::rejection_messages).filter(|_| !is_accepted);
        let writes: Vec<_> = log
            .exchanges_of(interaction)
            .filter(|exchange| is_write(log, exchange))
            .collect();
        if writes.is_empty() && success.is_none() && rejection.is_none() {
            return None;
        }
        let has_failed = !is_accepted
            && writes.iter().any(|write| {
                write.is_stubbed() || write.response.is_none_or(|response| response.status >= 400)
            });
        let mut entries = mem::take(entries);
        entries.retain(|entry| entry.is_held_in(before));
        Some(Self {
            interaction,
            entries,
            has_written: !writes.is_empty(),
            success,
            rejection,
            has_failed,
            before: Rc::clone(before),
            after: Rc::clone(after),
        })
    }

    /// The name of the control that was tapped, if the form was not sent by a key.
    fn control_name(&self) -> &str {
        let span = self.interaction.acting_step();
        match (&span.step.action, span.aimed()) {
            (Action::Tap { .. }, Some(aimed)) => &aimed.label,
            _ => "",
        }
    }
}
