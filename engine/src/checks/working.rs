//! Records the controls that worked in a run, and tells whether one that does nothing in a later run is one of them.
//!
//! A sound control may have nothing to do: Next on the last page, or Collapse when all is collapsed. So the record of a
//! control says in which situation it worked, and only a tap in the same situation counts against it.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::{clip, static_regex};
use retap_store::{Action, Result, Run, Signal, Tree, WorkingControl};

use super::controls::is_filled;
use super::log::{Interaction, Log, route_of};
use super::taps::{self, Effect, Tap};
use crate::screen::volatile::stable_form;

/// How many of the lines that a tap showed or hid are kept.
const MAX_LINES: usize = 3;
const MAX_LINE_CHARS: usize = 80;

/// Controls whose effect depends on what was done before, in ways that the screen need not show.
static DEPENDS_ON_HISTORY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:undo|redo|paste|stop|pause|resume|reset|restore|revert|clear|back|forward|next|prev|previous|more|zoom|fit|save|apply|retry|refresh|today)\b",
    )
});

/// Returns the controls that had an effect each time that they were tapped, in a stable order.
pub fn working_controls(run: &Run) -> Result<Vec<WorkingControl>> {
    let log = Log::of(run);
    let interactions: Vec<_> = log.interactions().collect();
    let mut working = BTreeMap::new();
    let mut idle = HashSet::new();
    for (position, interaction) in interactions.iter().enumerate() {
        let Some(tap) = Tap::of(&log, interaction)? else {
            continue;
        };
        let control = identify(&tap);
        let key = (control.page.clone(), control.control.clone(), control.index);
        match tap.effect {
            Effect::Nothing => {
                idle.insert(key);
            }
            Effect::Visible | Effect::Invisible if !tap.element().name().is_empty() => {
                let earlier = &interactions[..position];
                working
                    .entry(key)
                    .or_insert_with(|| with_situation(control, &tap, earlier));
            }
            _ => {}
        }
    }
    working.retain(|key, _| !idle.contains(key));
    Ok(working.into_values().collect())
}

/// Whether a tap that did nothing had an effect in the baseline, in the same situation.
pub(super) fn has_stopped(
    tap: &Tap<'_>,
    earlier: &[Interaction<'_>],
    baseline: &[WorkingControl],
) -> bool {
    let tapped = identify(tap);
    let is_same = |known: &&WorkingControl| {
        known.page == tapped.page && known.control == tapped.control && known.index == tapped.index
    };
    let Some(known) = baseline.iter().find(is_same) else {
        return false;
    };
    let element = tap.element();
    let is_chosen = element.selected || (element.role == "radio" && element.checked == Some(true));
    let on_screen = line_texts(&tap.before);
    let inputs = inputs_of(&tap.before);
    !is_chosen
        && known.inputs.iter().all(|input| inputs.contains(input))
        && known.hides.iter().all(|line| on_screen.contains(line))
        && !known.shows.iter().any(|line| on_screen.contains(line))
        && (known.after.is_none() || known.after == Some(previous_action(earlier)))
}

/// Returns the parts of a record that say which control it is about.
fn identify(tap: &Tap<'_>) -> WorkingControl {
    let element = tap.element();
    let name = stable_form(element.name());
    let namesakes = tap.before.elements[..tap.index]
        .iter()
        .filter(|other| other.role == element.role && stable_form(other.name()) == name);
    WorkingControl {
        page: route_of(&tap.before.location),
        control: format!("{} {name}", element.role),
        index: namesakes.count(),
        ..WorkingControl::default()
    }
}

fn with_situation(
    mut control: WorkingControl,
    tap: &Tap<'_>,
    earlier: &[Interaction<'_>],
) -> WorkingControl {
    control.inputs = inputs_of(&tap.before);
    let has_left_route = route_of(&tap.after.location) != control.page;
    if !has_left_route {
        let before = line_texts(&tap.before);
        let after = line_texts(&tap.after);
        control.shows = first_missing(&after, &before);
        control.hides = first_missing(&before, &after);
    }
    let is_effect_recorded =
        has_left_route || !control.shows.is_empty() || !control.hides.is_empty();
    if !is_effect_recorded || DEPENDS_ON_HISTORY.is_match(tap.element().name()) {
        control.after = Some(previous_action(earlier));
    }
    control
}

fn line_texts(tree: &Tree) -> Vec<String> {
    let lines = taps::lines(tree).into_iter().filter(|line| !line.ticking);
    lines.map(|line| clip(&line.key, MAX_LINE_CHARS)).collect()
}

/// Returns the first few of `lines` that `others` lacks.
fn first_missing(lines: &[String], others: &[String]) -> Vec<String> {
    let others: HashSet<&String> = others.iter().collect();
    let missing = lines.iter().filter(|line| !others.contains(line));
    missing.take(MAX_LINES).cloned().collect()
}

/// Names the fields that are filled and the choices that are made.
fn inputs_of(tree: &Tree) -> Vec<String> {
    let chosen = tree
        .elements
        .iter()
        .filter(|element| is_filled(element) || element.selected);
    let mut names: Vec<String> = chosen.map(|element| stable_form(element.name())).collect();
    names.sort();
    names.dedup();
    names
}

/// Describes the latest action, leaving out those that only scroll. All ways to load a page count as the same.
fn previous_action(earlier: &[Interaction<'_>]) -> String {
    let mut steps = earlier.iter().rev().map(Interaction::acting_step);
    let Some(span) = steps.find(|span| !matches!(span.step.action, Action::Reveal { .. })) else {
        return String::new();
    };
    let has_loaded_page = span
        .signals()
        .any(|(_, signal)| matches!(signal, Signal::Request(request) if request.top_level));
    match span.aimed() {
        _ if has_loaded_page => "load".into(),
        Some(aimed) => format!("{} {}", span.step.action.name(), stable_form(&aimed.label)),
        None => span.step.action.name(),
    }
}
