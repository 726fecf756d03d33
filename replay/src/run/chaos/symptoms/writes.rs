//! Judges what an app shows after a write has failed: a success that is none, or a form that has lost its text.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_engine::screen::locate;
use retap_engine::screen::symptoms::success_messages;
use retap_store::text::static_regex;
use retap_store::{Action, Element, FaultKind, Severity, TextCheck, Tree};

use super::screens::quoted;
use super::{Case, Kind, Symptom, showing, words};
use crate::run::chaos::trace::{Phase, line_of, lines};

/// More ways to say that something worked. They count because the text appears with the write.
pub(super) static CONFIRMATION: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)^\W*(?:thank(?:s| you)|done\b|all set|(?:saved|added|sent|created|updated|deleted|removed)\b)|^(?:\S+ ){0,6}(?:saved|placed|confirmed|deleted|removed|booked|paid|posted|uploaded|subscribed|completed?|received)\W*$|\bsuccessfully\b",
    )
});

pub(super) fn false_success(case: &Case<'_>) -> Option<Symptom> {
    // While a request is open, an app may show its hoped-for result.
    let has_failed = case.fault.has_lost_main_write && case.fault.kind != FaultKind::NoAnswer;
    if !has_failed || case.shows_error() {
        return None;
    }
    let before = case.fork.tree(Phase::Before)?;
    success_message(case, before)
        .or_else(|| success_alert(case))
        .or_else(|| silent_success(case, before))
}

/// Finds an alert of success. A Flow has no assertion for one.
fn success_alert(case: &Case<'_>) -> Option<Symptom> {
    let mut dialogs = case.fork.dialogs.iter();
    let text = dialogs.find(|text| CONFIRMATION.is_match(text) && !text.ends_with('?'))?;
    let step = case.fork.last(Phase::Faulted)?.step;
    let title = format!("The app says {}", quoted(text));
    let symptom = Symptom::new(Kind::FalseSuccess, Severity::High, step, title, None);
    Some(symptom.with_detail("The write failed, and the app showed this in an alert."))
}

/// Finds a message of success that came with the write in both forks.
fn success_message(case: &Case<'_>, before: &Tree) -> Option<Symptom> {
    let old_lines = lines(before);
    let new_message = |tree: &Tree| {
        let messages = success_messages(tree);
        tree.elements
            .iter()
            .enumerate()
            .position(|(index, element)| {
                let is_confirmation = !element.is_control() && CONFIRMATION.is_match(&element.text);
                (is_confirmation || messages.contains(&index))
                    && !old_lines.contains(&line_of(&element.text))
            })
    };
    let usual = [Phase::Faulted, Phase::Waited].map(|phase| case.control.tree(phase));
    usual.into_iter().flatten().find_map(new_message)?;
    for (shown, tree) in case.screens() {
        if shown.phase == Phase::FollowUp {
            break;
        }
        let Some(index) = new_message(tree) else {
            continue;
        };
        let text = &tree.elements[index].text;
        let title = format!("The app says {}", quoted(text));
        let assertion = Action::AssertAbsent {
            target: showing(text),
        };
        let symptom = Symptom::new(
            Kind::FalseSuccess,
            Severity::High,
            shown.step,
            title,
            assertion,
        );
        let detail = "The write failed, and the app shows no error.";
        return Some(symptom.with_detail(detail).marking(tree, index));
    }
    None
}

/// Finds a screen that shows the write's result, and says nothing that it would not say after a success.
fn silent_success(case: &Case<'_>, before: &Tree) -> Option<Symptom> {
    let (shown, tree, usual) = case.final_screens()?;
    let now = lines(tree);
    let is_retrying = case.fork.strikes_ms.len() > 1;
    if is_retrying || now != lines(usual) {
        return None;
    }
    let symptom = |title: String, assertion| {
        let detail = "The write failed, but the screen is the same as after a success, and the app does not try again.";
        Symptom::new(
            Kind::FalseSuccess,
            Severity::High,
            shown.step,
            title,
            assertion,
        )
        .with_detail(detail)
    };
    for text in case.fault.carried_texts {
        if let Some(index) = line_with(tree, text)
            && line_with(before, text).is_none()
            && field_with(tree, text).is_none()
        {
            let target = showing(&tree.elements[index].text);
            let title = format!("{} looks saved", quoted(text));
            return Some(symptom(title, Action::AssertAbsent { target }).marking(tree, index));
        }
    }
    if case.fault.method != "DELETE" || has_dialog(before) {
        return None;
    }
    let is_gone = |element: &&Element| {
        let line = line_of(&element.text);
        !line.is_empty() && !element.is_control() && !now.contains(&line)
    };
    let gone = &before.elements.iter().find(is_gone)?.text;
    let target = showing(gone);
    Some(symptom(
        format!("{} looks deleted", quoted(gone)),
        Action::AssertExists { target },
    ))
}

/// A dialog that asks before a deletion goes away whatever the result.
fn has_dialog(tree: &Tree) -> bool {
    tree.elements.iter().any(Element::is_dialog)
}

pub(super) fn lost_input(case: &Case<'_>) -> Option<Symptom> {
    let (shown, tree, _) = case.final_screens()?;
    let before = case.fork.tree(Phase::Before)?;
    // An app that goes on trying still has the text.
    let has_given_up = if case.fault.kind == FaultKind::SocketDrop {
        // One that says that it is offline may have queued the message.
        !case.shows_error()
    } else {
        case.fork.strikes_ms.len() == 1 || case.shows_error()
    };
    let asks_to_sign_in = case.fault.kind == FaultKind::Unauthorized
        && (tree.location != before.location || tree.elements.iter().any(|element| element.secure));
    let is_open = case.fault.kind == FaultKind::NoAnswer && !case.shows_error();
    if !case.fault.has_lost_main_write || !has_given_up || asks_to_sign_in || is_open {
        return None;
    }
    let mut texts = case.fault.carried_texts.iter();
    let (text, field) = texts.find_map(|text| {
        let field = field_with(before, text)?;
        if is_kept(before, tree, text) {
            None
        } else {
            Some((text, field))
        }
    })?;
    let detail =
        "The write failed, and the text is nowhere on the screen, so the user must type it again.";
    Some(lost_text(shown.step, text, before, field).with_detail(detail))
}

/// The symptom that a text is gone, which the field with this index in `before` held.
pub(super) fn lost_text(step: usize, text: &str, before: &Tree, field: usize) -> Symptom {
    let title = format!("The typed text {} is lost", quoted(text));
    let assertion = Action::AssertValue {
        target: locate::describe(before, field),
        check: TextCheck::Contains(text.into()),
    };
    Symptom::new(Kind::LostInput, Severity::High, step, title, assertion)
}

/// Whether a typed text is still on screen. An old line that only shares words with it does not count.
pub(super) fn is_kept(before: &Tree, after: &Tree, typed: &str) -> bool {
    let old_elements = before.elements.iter().filter(|element| !element.editable);
    let old_texts: HashSet<&str> = old_elements.map(|element| element.text.as_str()).collect();
    let shows_it = |element: &Element| {
        let is_whole = element.text.contains(typed);
        is_whole || (holds(&element.text, typed) && !old_texts.contains(element.text.as_str()))
    };
    field_with(after, typed).is_some() || after.elements.iter().any(shows_it)
}

/// Finds the field that holds a typed text.
pub(super) fn field_with(tree: &Tree, typed: &str) -> Option<usize> {
    let mut indexes = 0..tree.elements.len();
    indexes.find(|&index| tree.elements[index].editable && holds(&tree.content_of(index), typed))
}

/// Finds the element outside the fields that shows a typed text.
fn line_with(tree: &Tree, typed: &str) -> Option<usize> {
    let mut elements = tree.elements.iter();
    elements.position(|element| !element.editable && holds(&element.text, typed))
}

/// An app may format or shorten what was typed, so most of its words are enough.
fn holds(shown: &str, typed: &str) -> bool {
    if shown.is_empty() {
        return false;
    }
    let typed_words = words(typed);
    let shared = typed_words.intersection(&words(shown)).count();
    3 * shared >= 2 * typed_words.len()
}
