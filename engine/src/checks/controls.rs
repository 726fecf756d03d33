//! Controls that were tapped and did nothing.

use std::collections::HashSet;

use retap_store::{Action, Element, Result, Severity, Signal, StepStatus, Tree};

use super::Sighting;
use super::flaws::dead_control_cause;
use super::signals::place_after;
use super::visit::{Log, Visit};
use crate::screen::outline;
use crate::screen::page::address;
use crate::screen::volatile::steady;

/// Adds the taps that did nothing, and withdraws what was said of a control that was then seen to work.
pub(super) fn check<'a>(log: &'a Log<'a>, sightings: &mut Vec<Sighting<'a>>) -> Result<()> {
    let (mut working, mut working_here) = (HashSet::new(), HashSet::new());
    let mut inert = Vec::new();
    for visit in log.visits() {
        let span = visit.input();
        let has_passed = span
            .result
            .is_some_and(|it| it.status == StepStatus::Passed && it.still_changing.is_empty());
        let tapped = span
            .aimed()
            .filter(|_| has_passed && matches!(span.step.action, Action::Tap { .. }));
        let (Some(aimed), Some(screen)) = (tapped, visit.screen) else {
            continue;
        };
        let (before, after) = (
            log.run.observed(aimed.observation)?,
            log.run.tree(screen.tree)?,
        );
        let Some(element) = before.elements.get(aimed.element) else {
            continue;
        };
        let has_changed = has_changed(&before, &after);
        // A request may be the page's own polling, so only a change on screen outweighs missing wiring.
        if has_changed {
            working_here.insert((steady(element.name()), before.location.clone()));
        }
        if has_changed || had_unseen_effect(&visit) {
            working.insert(dead_control_cause(element.name()));
        } else if promises_effect(element) && was_watched(&visit, &after) {
            let title = format!("Tapping {} does nothing", element.summary());
            let sighting = Sighting {
                cause: dead_control_cause(element.name()),
                detail: "The screen stayed the same, and the app sent no request.".into(),
                doubt: Some("there may have been nothing for it to do".into()),
                bounds: place_after(log, span).and_then(|bounds| log.pictured(span, bounds)),
                ..Sighting::new(
                    "unresponsive_element",
                    Severity::Medium,
                    element.name(),
                    title,
                )
            };
            inert.push(sighting.at(Some(span.index), Some(screen)));
        }
    }
    sightings.retain(|sighting| {
        let is_about_wiring = [super::flaws::UNWIRED, "placeholder_link"].contains(&sighting.kind);
        let place = sighting.target.as_deref().zip(sighting.screen);
        !(is_about_wiring
            && place.is_some_and(|(name, on)| {
                working_here.contains(&(steady(name), on.location.clone()))
            }))
    });
    sightings.extend(
        inert
            .into_iter()
            .filter(|sighting| !working.contains(&sighting.cause)),
    );
    Ok(())
}

/// Tapping what is already chosen, or a mere container with a listener, may rightly do nothing.
fn promises_effect(element: &Element) -> bool {
    let kind = element.field.as_ref().map_or("", |field| &field.kind);
    element.role == "button"
        && !element.selected
        && element.checked != Some(true)
        && !element.name().is_empty()
        && !["reset", "file", "color"].contains(&kind)
}

/// A page can do much that its tree does not show, so it counts only if an inspection says what the tap set off.
fn was_watched(visit: &Visit<'_>, tree: &Tree) -> bool {
    address(&tree.location).is_none()
        || visit
            .inspections()
            .any(|inspection| inspection.tap_effects.is_some())
}

fn had_unseen_effect(visit: &Visit<'_>) -> bool {
    let mut effects = visit
        .inspections()
        .filter_map(|inspection| inspection.tap_effects.as_ref());
    let signals = visit.input().signals().map(|(_, signal)| signal);
    let mut signals = signals.filter(|signal| !signal.is_bookkeeping());
    effects.any(|effects| !effects.is_empty())
        || signals
            .any(|signal| !matches!(signal, Signal::Response(_) | Signal::RequestFailed { .. }))
}

fn has_changed(before: &Tree, after: &Tree) -> bool {
    let page = |tree: &Tree| tree.location.trim_end_matches('#').to_owned();
    page(before) != page(after)
        || !outline::changes(&outline::lines(before), &outline::lines(after)).is_empty()
}
