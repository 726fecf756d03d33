//! Judges what a late response does to the screen: it may bring back old data, or overwrite what was typed.

use std::collections::HashSet;

use retap_store::{Action, Element, Severity, Tree};
use serde_json::Value;

use super::screens::quoted;
use super::writes::{field_with, is_kept, lost_text};
use super::{Case, Kind, Symptom, showing, words};
use crate::run::chaos::faults::Family;
use crate::run::chaos::trace::{Phase, line_of, lines};

/// The screens around the arrival of a late response.
struct Race<'a> {
    before: &'a Tree,
    after: &'a Tree,
    /// The control's screen after the same actions.
    usual: &'a Tree,
    /// The step that ended on `after`.
    step: usize,
}

impl<'a> Race<'a> {
    fn of(case: &Case<'a>) -> Option<Self> {
        let released = case.fork.last(Phase::Released)?;
        if Family::of(case.fault.kind) != Family::Timing || !case.can_judge(released) {
            return None;
        }
        Some(Self {
            before: case.fork.tree(Phase::Faulted)?,
            after: released.tree.as_deref()?,
            usual: case.control.tree(Phase::Faulted)?,
            step: released.step,
        })
    }
}

pub(super) fn stale_data(case: &Case<'_>) -> Option<Symptom> {
    let race = Race::of(case)?;
    if case.fault.is_write {
        return None;
    }
    let before = lines(race.before);
    let after = lines(race.after);
    let usual = lines(race.usual);
    let usual_later = case.control.tree(Phase::Waited).map(lines)?;
    let values = values_of(case.fault.response_body);
    let is_content = |element: &Element| !element.editable && !element.text.trim().is_empty();

    let brought = race.after.elements.iter().position(|element| {
        let line = line_of(&element.text);
        let is_expected = [&before, &usual, &usual_later]
            .iter()
            .any(|lines| lines.contains(&line));
        is_content(element) && !is_expected && has_any(&element.text, &values)
    });
    let removed = race.before.elements.iter().find(|element| {
        let line = line_of(&element.text);
        let is_right = usual.contains(&line) && usual_later.contains(&line);
        is_content(element) && is_right && !after.contains(&line)
    });
    // Without newer data, a response that only adds something may just be slow.
    let replaces = brought.is_some() && removed.is_some();
    if !replaces && !has_newer_data(case, race.step) {
        return None;
    }
    let detail = "The screen was right until the older response arrived.";
    let symptom = |title, assertion| {
        Symptom::new(Kind::StaleData, Severity::High, race.step, title, assertion)
            .with_detail(detail)
    };
    if let Some(index) = brought {
        let text = &race.after.elements[index].text;
        let title = format!("The screen shows the stale {}", quoted(text));
        let target = showing(text);
        return Some(symptom(title, Action::AssertAbsent { target }).marking(race.after, index));
    }
    let text = &removed?.text;
    let title = format!("Stale data removes {}", quoted(text));
    let target = showing(text);
    Some(symptom(title, Action::AssertExists { target }))
}

/// Whether the page asked for the same kind of data again, or wrote, before the late response arrived.
fn has_newer_data(case: &Case<'_>, released_at: usize) -> bool {
    let requests = case.fork.requests.iter();
    let earlier: Vec<_> = requests.filter(|sent| sent.step < released_at).collect();
    let alike = earlier.iter().filter(|sent| sent.name == *case.fault.name);
    let has_written = earlier.iter().any(|sent| {
        sent.is_after_strike && sent.request.method != "GET" && !sent.name.is_telemetry
    });
    alike.count() > 1 || has_written
}

/// The words of each text and number in a response. One that is not JSON has a value between any two tags.
fn values_of(body: &str) -> Vec<HashSet<String>> {
    let Ok(json) = serde_json::from_str::<Value>(body) else {
        return body.split(['<', '>', '\n']).map(words).collect();
    };
    let mut values = Vec::new();
    let mut pending = vec![&json];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.values()),
            Value::String(text) => values.push(words(text)),
            Value::Number(number) => values.push(words(&number.to_string())),
            Value::Null | Value::Bool(_) => {}
        }
    }
    values
}

fn has_any(text: &str, values: &[HashSet<String>]) -> bool {
    let shown = words(text);
    let mut values = values.iter();
    values.any(|value| !value.is_empty() && value.is_subset(&shown))
}

pub(super) fn overwritten_input(case: &Case<'_>) -> Option<Symptom> {
    let race = Race::of(case)?;
    for text in case.fault.typed_texts {
        if let Some(field) = field_with(race.before, text)
            && field_with(race.usual, text).is_some()
            && !is_kept(race.before, race.after, text)
        {
            let detail =
                "It was typed while the request was open, and went when the response arrived.";
            return Some(lost_text(race.step, text, race.before, field).with_detail(detail));
        }
    }
    None
}
