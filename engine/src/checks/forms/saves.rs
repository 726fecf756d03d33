//! Finds saves that the app accepted and that are gone when it shows the same thing again.
//!
//! A form that creates something is rightly empty the next time. So an empty field counts only if the form kept another
//! entry, or is one for changing something that exists.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Rect, Result, Severity, Tree, step_name};

use super::{
    Entry, Submission, content, find_field, is_input, is_same_field, is_write, label, labels,
};
use crate::checks::Sighting;
use crate::checks::log::{Interaction, Log, route_of};
use crate::screen::page::Page;
use crate::screen::symptoms;

const LOST_SAVE: &str = "lost_save";
/// How many actions after a save the app is still expected to show it.
const MAX_LATER_ACTIONS: usize = 12;

static CREATES: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)(?:^|[^a-z])(?:add|new|create|compose|register|sign.?up|contact|feedback|invite)(?:$|[^a-z])",
    )
});
static SAVES: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)\b(?:saved?|updated?|changed|stored)\b"));
static COMMITS: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)^(?:confirm|post|publish|done)\b"));
/// Fields that are about one submit, and that no app keeps.
static TRANSIENT: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)search|filter|confirm|captcha|reason|comment|commit|token|secret|password|\bcode\b|\bkey\b|notify|\b(?:add|new|delete|remove|clear|select)\b",
    )
});
static PAGING: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)\b(?:next|older|more|show all|last page)\b|^[›»2]$"));

impl Submission<'_> {
    fn says_saved(&self) -> bool {
        self.success
            .as_ref()
            .is_some_and(|message| SAVES.is_match(message))
    }

    /// Whether it was meant to store something, and was no query.
    fn is_save(&self) -> bool {
        let name = self.control_name();
        let is_named_so = [&SAVES, &CREATES, &COMMITS]
            .iter()
            .any(|words| words.is_match(name));
        self.success.is_some() || (self.has_written && (is_named_so || name.is_empty()))
    }
}

/// Looks at the screens that follow a submission. `onward` begins with the submission's own interaction.
pub(super) fn check<'a>(
    log: &Log<'_>,
    submission: &Submission<'_>,
    onward: &[Interaction<'a>],
) -> Result<Option<Sighting<'a>>> {
    let is_accepted =
        !submission.has_failed && (submission.success.is_some() || submission.rejection.is_none());
    if !is_accepted || submission.entries.is_empty() {
        return Ok(None);
    }
    let form_page = Page::of(&submission.before.location);
    let mut is_loaded_anew = false;
    for (position, interaction) in onward.iter().take(MAX_LATER_ACTIONS).enumerate() {
        let has_loaded = log.has_loaded_page(interaction);
        let may_have_changed_data = is_input(interaction) || has_acted_on_data(log, interaction);
        if position > 0 && may_have_changed_data {
            break;
        }
        let Some(screen) = interaction.screen else {
            continue;
        };
        is_loaded_anew |= has_loaded || Page::of(&screen.location) != form_page;
        let tree = log.tree(screen.tree)?;
        if !is_loaded_anew || symptoms::is_pending(&tree) {
            continue;
        }
        let is_reload = position > 0 && has_loaded;
        let loss = match lost_fields(submission, &tree) {
            None if is_reload => {
                lost_record(submission, &tree).or_else(|| emptied_article(submission, &tree))
            }
            loss => loss,
        };
        if let Some(sighting) = loss {
            let mut sighting = sighting.at(Some(interaction.acting_step().index), Some(screen));
            sighting.shown_by = Some(submission.interaction.acting_step().index);
            return Ok(Some(sighting));
        }
    }
    Ok(None)
}

/// Whether an action sent a write. One that a page sends as it loads is a query or a count of visits.
fn has_acted_on_data(log: &Log<'_>, interaction: &Interaction<'_>) -> bool {
    let mut exchanges = log.exchanges_of(interaction);
    let first = exchanges.find(|exchange| exchange.request.top_level || is_write(log, exchange));
    first.is_some_and(|exchange| is_write(log, exchange))
}

/// Finds the entries that a form for the same thing no longer has.
fn lost_fields<'a>(submission: &Submission<'_>, tree: &Tree) -> Option<Sighting<'a>> {
    let entries = || submission.entries.iter();
    let lost: Vec<&Entry> = entries()
        .filter(|entry| entry.is_lost_in(tree) && !TRANSIENT.is_match(label(&entry.field)))
        .collect();
    let first = lost.first()?;
    if is_for_creating(tree, &first.field) {
        return None;
    }
    let has_kept_another = entries().any(|entry| entry.is_text() && entry.is_held_in(tree));
    if !has_kept_another && !is_same_thing_unchanged(submission, tree) {
        return None;
    }
    let title = format!("What was saved in {} is gone", labels(&lost));
    let now = find_field(tree, &first.field)?;
    let outcome = format!(
        "Loaded anew, {:?} has {:?} in place of {:?}.",
        label(&first.field),
        content(now),
        first.entered
    );
    let bounds = now.bounds.visible_in(tree.viewport);
    Some(describe(submission, first, title, &outcome, bounds))
}

/// Whether the page, or the dialog that has the field, says that it makes something new.
fn is_for_creating(tree: &Tree, field: &Element) -> bool {
    let Some(index) = tree
        .elements
        .iter()
        .position(|other| is_same_field(field, other))
    else {
        return false;
    };
    let headings = tree.elements[..index]
        .iter()
        .filter(|element| element.role == "heading");
    let mut names = vec![headings.map(Element::name).next_back().unwrap_or("")];
    for ancestor in tree.ancestors(index).map(|index| &tree.elements[index]) {
        if ancestor.is_dialog() || ancestor.role == "form" {
            names.push(&ancestor.label);
        }
    }
    let path = Page::of(&tree.location).to_string();
    names.push(path.split('?').next().unwrap_or(""));
    names.iter().any(|name| CREATES.is_match(name))
}

/// Whether the submission changed something that exists, and the screen shows the form of that same thing.
fn is_same_thing_unchanged(submission: &Submission<'_>, tree: &Tree) -> bool {
    let Submission {
        before, entries, ..
    } = submission;
    if Page::of(&tree.location) != Page::of(&before.location)
        || CREATES.is_match(submission.control_name())
    {
        return false;
    }
    let is_entered = |field: &Element| {
        entries
            .iter()
            .any(|entry| is_same_field(&entry.field, field))
    };
    let prefilled: Vec<&Element> = before
        .elements
        .iter()
        .filter(|field| field.editable && !field.secure && !is_entered(field))
        .filter(|field| !content(field).is_empty())
        .collect();
    let is_another_record = prefilled
        .iter()
        .any(|field| find_field(tree, field).is_some_and(|now| content(now) != content(field)));
    let texts = || entries.iter().filter(|entry| entry.is_text());
    // A form that adds to a list is emptied, and the list has the text.
    let is_listed = texts().any(|entry| entry.shown_in(tree).is_some());
    let had_values =
        !prefilled.is_empty() || texts().any(|entry| !content(&entry.field).is_empty());
    let was_saved = submission.has_written && SAVES.is_match(submission.control_name());
    !is_another_record && !is_listed && (submission.says_saved() || (was_saved && had_values))
}

/// Finds a text that the page showed after the submission, and that the same page lacks after it was loaded anew.
fn lost_record<'a>(submission: &Submission<'_>, tree: &Tree) -> Option<Sighting<'a>> {
    let after = &submission.after;
    let has_pages = tree
        .elements
        .iter()
        .any(|element| element.clickable && PAGING.is_match(element.name()));
    if Page::of(&tree.location) != Page::of(&after.location) || !submission.is_save() || has_pages {
        return None;
    }
    let texts = || submission.entries.iter().filter(|entry| entry.is_text());
    if tree.is_partial() || texts().any(|entry| entry.shown_in(tree).is_some()) {
        return None;
    }
    // A page that thanks for a message may quote it too, and only once.
    let says_saved = submission.says_saved();
    let messages = symptoms::success_messages(after);
    let is_listed = |entry: &&Entry| {
        let Some(index) = entry.shown_in(after) else {
            return false;
        };
        let is_in_message = after.ancestors(index).chain([index]).any(|outer| {
            messages.contains(&outer)
                || ["status", "alert"].contains(&after.elements[outer].role.as_str())
        });
        // An app that opens articles as it is asked to keeps in the fragment which ones are open.
        let is_record = |element: &Element| {
            symptoms::is_record(element)
                && (element.role != "article" || tree.location == after.location)
        };
        (says_saved || symptoms::is_within(after, index, is_record))
            && !after.elements[index].editable
            && !is_in_message
            && entry.field.role != "searchbox"
    };
    let entry = texts().find(is_listed)?;
    // The list may be in a tab or a dialog that a load closes.
    if surroundings(tree) != surroundings(after) {
        return None;
    }
    Some(describe_record(submission, entry))
}

/// Finds a text that an article showed after the submission, and that the article of that heading has no longer.
fn emptied_article<'a>(submission: &Submission<'_>, tree: &Tree) -> Option<Sighting<'a>> {
    let after = &submission.after;
    let is_same_page = Page::of(&tree.location) == Page::of(&after.location);
    if !submission.is_save() || !is_same_page || tree.is_partial() {
        return None;
    }
    let is_gone = |entry: &&Entry| {
        let heading = entry
            .shown_in(after)
            .and_then(|index| article_heading(after, index));
        let is_same_article = |index: usize| {
            tree.elements[index].role == "article" && article_heading(tree, index) == heading
        };
        entry.is_text()
            && heading.is_some()
            && entry.shown_in(tree).is_none()
            && (0..tree.elements.len()).any(is_same_article)
    };
    let entry = submission.entries.iter().find(is_gone)?;
    Some(describe_record(submission, entry))
}

/// Returns the first heading of the article that is or holds an element, unless that element is a field.
fn article_heading(tree: &Tree, index: usize) -> Option<&str> {
    if tree.elements[index].editable {
        return None;
    }
    let mut outward = [index].into_iter().chain(tree.ancestors(index));
    let article = outward.find(|&outer| tree.elements[outer].role == "article")?;
    let mut inside = tree.elements[tree.descendants(article)].iter();
    inside
        .find(|element| element.role == "heading")
        .map(Element::name)
}

fn describe_record<'a>(submission: &Submission<'_>, entry: &Entry) -> Sighting<'a> {
    let title = format!("The saved {:?} is gone after a reload", entry.entered);
    let outcome = "The page showed it, and no longer did when it was loaded anew.";
    describe(submission, entry, title, outcome, None)
}

/// Names the parts of a page that are open.
fn surroundings(tree: &Tree) -> Vec<&str> {
    let open = tree.elements.iter().filter(|element| {
        element.is_dialog()
            || element.expanded == Some(true)
            || (element.role == "tab" && element.selected)
    });
    open.map(Element::name).collect()
}

fn describe<'a>(
    submission: &Submission<'_>,
    entry: &Entry,
    title: String,
    outcome: &str,
    bounds: Option<Rect>,
) -> Sighting<'a> {
    let span = submission.interaction.acting_step();
    let verdict = match &submission.success {
        Some(message) => format!("The app said {message:?}."),
        None => "The server accepted the form.".into(),
    };
    let during = format!("During {}: {}", step_name(span.number), span.step.action);
    let route = route_of(&submission.before.location);
    let mut sighting = Sighting::new(LOST_SAVE, Severity::High, label(&entry.field), title)
        .with_cause(format!("{LOST_SAVE}|{route}"))
        .with_detail(format!("{verdict} {outcome}\n{during}"))
        .with_doubt("the app may not be meant to keep it, or may show it later");
    sighting.bounds = bounds;
    sighting
}
