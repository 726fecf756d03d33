//! Finds forms that throw away what was typed: while it is typed, on another action, or when they show it again.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Action, Element, FailureCode, MessageDirection, Severity, Signal, Tree};

use super::{
    Entry, Submission, content, find_field, identity, is_same_field, is_write, label, labels,
};
use crate::checks::Sighting;
use crate::checks::log::{Interaction, Log, route_of};
use crate::screen::page::{Page, address};
use crate::screen::symptoms;
use crate::screen::volatile::stable_form;

const LOST_INPUT: &str = "lost_input";

/// Controls that are meant to empty a form, or that may take its text without showing it.
static MAY_EMPTY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:clear|reset|cancel|discard|close|dismiss|undo|revert|delete|remove|new|add|create|save|send|submit|subscribe|join|sign|post|apply|confirm|done|ok|next|back|previous|skip|start|restart)\b|^\W$|^x$",
    )
});
static SEARCH: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(?i)search|filter|find"));

/// Finds a field that stays empty when it is typed into, or earlier `entries` that filling it in wiped.
pub(super) fn while_typing<'a>(
    interaction: &Interaction<'_>,
    field: &Element,
    entries: &[Entry],
    before: &Tree,
    after: &Tree,
) -> Option<Sighting<'a>> {
    let span = interaction.acting_step();
    if before.location != after.location {
        return None;
    }
    let failure = span.result?.failure.as_ref();
    if let Action::Type { text, .. } = &span.step.action
        && failure.is_some_and(|failure| failure.code == FailureCode::ActionFailed)
    {
        return refused_text(field, text, after);
    }
    let is_wiped = |entry: &&Entry| {
        is_plain_text_field(&entry.field)
            && identity(&entry.field) != identity(field)
            && entry.is_held_in(before)
            && entry.is_lost_in(after)
    };
    let wiped: Vec<&Entry> = entries.iter().filter(is_wiped).collect();
    let first = wiped.first()?;
    let title = format!("The form loses what was typed in {}", labels(&wiped));
    let detail = format!("It was gone after {:?} was filled in.", label(field));
    Some(
        lost_input(&first.field, after, title)
            .with_detail(detail)
            .with_doubt("one field may be meant to reset the other"),
    )
}

/// A combobox may drop a text that matches no option, and a field with a format one that does not fit it.
fn is_plain_text_field(element: &Element) -> bool {
    element.role == "textbox"
        && element.field.as_ref().is_some_and(|field| {
            ["text", "textarea", "email", "url"].contains(&field.kind.as_str())
                && field.pattern.is_empty()
        })
}

fn refused_text<'a>(field: &Element, text: &str, after: &Tree) -> Option<Sighting<'a>> {
    let entry = Entry {
        field: field.clone(),
        scope: String::new(),
        entered: text.to_owned(),
    };
    // A mask for numbers drops letters, so it would have kept a digit.
    let has_both = text.contains(char::is_alphabetic) && text.contains(char::is_numeric);
    let is_empty = content(find_field(after, field)?).is_empty();
    if !is_plain_text_field(field) || !has_both || !is_empty || !entry.is_lost_in(after) {
        return None;
    }
    let title = format!("The field {:?} loses what is typed in it", label(field));
    Some(
        lost_input(field, after, title)
            .with_detail(format!("It was empty after {text:?} was typed."))
            .with_doubt("it may accept only some characters"),
    )
}

/// Finds the entries that an action wiped without using them: they are not on screen, and were not sent anywhere.
pub(super) fn by_other_action<'a>(
    log: &Log<'_>,
    interaction: &Interaction<'_>,
    entries: &[Entry],
    before: &Tree,
    after: &Tree,
) -> Option<Sighting<'a>> {
    let span = interaction.acting_step();
    let should_keep_entries = match &span.step.action {
        Action::Tap { .. }
        | Action::DoubleTap { .. }
        | Action::RightTap { .. }
        | Action::Drag { .. } => span
            .aimed()
            .is_some_and(|aimed| !aimed.label.is_empty() && !MAY_EMPTY.is_match(&aimed.label)),
        Action::Press { key, .. } => key == "Tab" || key.starts_with("Arrow"),
        _ => false,
    };
    let has_used_socket = interaction.signals().any(|signal| {
        matches!(signal, Signal::Message(message) if message.direction == MessageDirection::Sent)
    });
    if !should_keep_entries
        || has_used_socket
        || Page::of(&before.location) != Page::of(&after.location)
        || log.has_loaded_page(interaction)
    {
        return None;
    }
    let is_sent = |entry: &Entry| {
        log.exchanges_of(interaction).any(|exchange| {
            let body = exchange
                .request
                .body
                .and_then(|hash| log.run.blob(hash).ok());
            let is_in_body = match body.and_then(|bytes| String::from_utf8(bytes).ok()) {
                Some(text) => entry.is_sent_in(&text),
                // A write that cannot be read may have it.
                None => is_write(log, exchange),
            };
            is_in_body || entry.is_sent_in(&exchange.request.url)
        })
    };
    // A field that has moved, or has its earlier text again, may be that of another row or record.
    let is_wiped = |entry: &&Entry| {
        let place = |tree| {
            entry
                .field_in(tree)
                .map(|field| (field.bounds.x, field.bounds.width))
        };
        is_plain_text_field(&entry.field)
            && content(&entry.field).is_empty()
            && !SEARCH.is_match(label(&entry.field))
            && entry.is_held_in(before)
            && entry.is_lost_in(after)
            && place(before) == place(after)
            && !is_sent(entry)
    };
    let wiped: Vec<&Entry> = entries.iter().filter(is_wiped).collect();
    let first = wiped.first()?;
    let title = format!("The form loses what was typed in {}", labels(&wiped));
    let detail = format!(
        "It was gone after this step, which did not send it: {}.",
        span.step.action
    );
    Some(
        lost_input(&first.field, after, title)
            .with_detail(detail)
            .with_doubt("that step may be meant to empty it"),
    )
}

/// Finds the entries that a search or a filter put in its page's query, and that its form no longer has.
pub(super) fn after_query<'a>(
    entries: &[Entry],
    before: &Tree,
    after: &Tree,
) -> Option<Sighting<'a>> {
    let url = address(&after.location)?;
    let is_same_form = Page::of(&before.location).has_path_of(&Page::of(&after.location));
    if !is_same_form || before.location == after.location || symptoms::is_pending(after) {
        return None;
    }
    // A form may move a condition to a row of its own, so any field can hold an entry.
    let is_held = |entry: &Entry| {
        let mut values = after
            .elements
            .iter()
            .filter_map(|field| field.value.as_deref());
        values.any(|value| value.trim().eq_ignore_ascii_case(&entry.entered))
    };
    let is_lost = |entry: &&Entry| {
        let mut elements = after.elements.iter();
        let Some(index) = elements.position(|other| is_same_field(&entry.field, other)) else {
            return false;
        };
        // A form that keeps nothing may be for adding conditions, which the page then shows as text.
        let is_shown_instead = !entries.iter().any(is_held) && entry.shown_in(after).is_some();
        (is_plain_text_field(&entry.field) || entry.field.role == "searchbox")
            && entry.is_held_in(before)
            && url.query_pairs().any(|(_, value)| value == entry.entered)
            && content(&after.elements[index]).is_empty()
            && !is_held(entry)
            && !is_shown_instead
            && !symptoms::is_within(after, index, symptoms::is_page_frame)
    };
    let lost: Vec<&Entry> = entries.iter().filter(is_lost).collect();
    let first = lost.first()?;
    let title = format!("The form loses what was typed in {}", labels(&lost));
    let detail = format!(
        "The page's address has {:?}, and none of its fields does.",
        first.entered
    );
    Some(
        lost_input(&first.field, after, title)
            .with_detail(detail)
            .with_doubt("the form may be meant to start empty each time"),
    )
}

/// Finds the entries that are gone from a form which the app has refused and shows again.
pub(super) fn on_rejection<'a>(submission: &Submission<'_>) -> Option<Sighting<'a>> {
    let Submission { before, after, .. } = submission;
    let rejection = submission.rejection.as_ref()?;
    let is_same_form = Page::of(&before.location).has_path_of(&Page::of(&after.location));
    // Sign-in forms are often emptied on purpose.
    let is_sign_in =
        before.elements.iter().any(|element| element.secure) && submission.entries.len() == 1;
    if submission.success.is_some() || !is_same_form || is_sign_in {
        return None;
    }
    let entries = submission.entries.iter();
    let lost: Vec<&Entry> = entries
        .filter(|entry| entry.is_text() && entry.is_lost_in(after))
        .collect();
    let first = lost.first()?;
    let title = format!("The form loses what was typed in {}", labels(&lost));
    Some(
        lost_input(&first.field, after, title)
            .with_detail(format!(
                "It came back saying {rejection:?}, and must be filled in again."
            ))
            .with_doubt("the form may be emptied on purpose"),
    )
}

fn lost_input<'a>(field: &Element, tree: &Tree, title: String) -> Sighting<'a> {
    let route = route_of(&tree.location);
    let cause = format!("{LOST_INPUT}|{route}|{}", stable_form(identity(field)));
    let mut sighting =
        Sighting::new(LOST_INPUT, Severity::Medium, label(field), title).with_cause(cause);
    sighting.bounds =
        find_field(tree, field).and_then(|field| field.bounds.visible_in(tree.viewport));
    sighting
}
