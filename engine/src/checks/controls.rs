//! Finds controls that were tapped and did nothing.

use std::collections::HashSet;

use retap_store::{Action, Element, Result, Severity, Signal, StepSpan, StepStatus, Tree};

use super::Sighting;
use super::flaws::{UNWIRED, dead_control_cause};
use super::log::{Interaction, Log};
use super::signals::target_bounds_after;
use crate::screen::icons;
use crate::screen::outline;
use crate::screen::page::address;
use crate::screen::volatile::stable_form;

/// Adds a sighting for each tap that did nothing, and removes the sightings of controls that were seen to work.
pub(super) fn check<'a>(log: &'a Log<'a>, sightings: &mut Vec<Sighting<'a>>) -> Result<()> {
    // The causes of the controls that had any effect, on any page.
    let mut had_effect = HashSet::new();
    // The names and locations of the controls that changed the screen.
    let mut changed_screen = HashSet::new();
    let mut unresponsive = Vec::new();
    for interaction in log.interactions() {
        let span = interaction.acting_step();
        if !is_completed_tap(span) {
            continue;
        }
        let (Some(aimed), Some(screen)) = (span.aimed(), interaction.screen) else {
            continue;
        };
        let before = log.run.observed(aimed.observation)?;
        let after = log.run.tree(screen.tree)?;
        let Some(element) = before.elements.get(aimed.element) else {
            continue;
        };
        let has_changed = has_changed(&before, &after);
        if has_changed {
            changed_screen.insert((stable_form(element.name()), before.location.clone()));
        }
        if has_changed || had_invisible_effect(&interaction) {
            had_effect.insert(dead_control_cause(element.name()));
        } else if should_have_effect(element) && were_effects_recorded(&interaction, &after) {
            let mut sighting = unresponsive_sighting(element).at(Some(span.index), Some(screen));
            sighting.bounds =
                target_bounds_after(log, span).and_then(|bounds| log.visible_bounds(span, bounds));
            unresponsive.push(sighting);
        }
    }
    // A request may be the page's own polling, so only a change on screen disproves a missing handler.
    let is_disproved = |sighting: &Sighting<'_>| {
        let (Some(name), Some(screen)) = (&sighting.target, sighting.screen) else {
            return false;
        };
        [UNWIRED, "placeholder_link"].contains(&sighting.kind)
            && changed_screen.contains(&(stable_form(name), screen.location.clone()))
    };
    sightings.retain(|sighting| !is_disproved(sighting));
    unresponsive.retain(|sighting| !had_effect.contains(&sighting.cause));
    sightings.extend(unresponsive);
    Ok(())
}

/// Whether the step is a tap that passed and left the screen idle.
fn is_completed_tap(span: &StepSpan<'_>) -> bool {
    matches!(span.step.action, Action::Tap { .. })
        && span.result.is_some_and(|result| {
            result.status == StepStatus::Passed && result.still_changing.is_empty()
        })
}

fn unresponsive_sighting<'a>(element: &Element) -> Sighting<'a> {
    let title = format!("Tapping {} does nothing", element.summary());
    Sighting::new(
        "unresponsive_element",
        Severity::Medium,
        element.name(),
        title,
    )
    .with_cause(dead_control_cause(element.name()))
    .with_detail("The screen stayed the same, and the app sent no request.")
    .with_doubt("there may have been nothing for it to do")
}

/// Whether a tap must do something. A control that is already chosen, or a container with a listener, may do nothing.
fn should_have_effect(element: &Element) -> bool {
    let kind = element.field.as_ref().map_or("", |field| &field.kind);
    element.role == "button"
        && !element.selected
        && element.checked != Some(true)
        && !element.name().is_empty()
        && !["reset", "file", "color"].contains(&kind)
}

/// Whether the log would show any effect of the tap.
///
/// A web page can do much that its tree does not show, so it needs an inspection that lists what the tap set off.
fn were_effects_recorded(interaction: &Interaction<'_>, tree: &Tree) -> bool {
    address(&tree.location).is_none()
        || interaction
            .inspections()
            .any(|inspection| inspection.tap_effects.is_some())
}

fn had_invisible_effect(interaction: &Interaction<'_>) -> bool {
    let mut tap_effects = interaction
        .inspections()
        .filter_map(|inspection| inspection.tap_effects.as_ref());
    if tap_effects.any(|effects| !effects.is_empty()) {
        return true;
    }
    interaction.acting_step().signals().any(|(_, signal)| {
        let ends_request = matches!(signal, Signal::Response(_) | Signal::RequestFailed { .. });
        !signal.is_bookkeeping() && !ends_request
    })
}

fn has_changed(before: &Tree, after: &Tree) -> bool {
    let page = |tree: &Tree| tree.location.trim_end_matches('#').to_owned();
    // An icon may be all that changes.
    let lines = |tree: &Tree| outline::lines(&icons::restore(tree.clone()));
    page(before) != page(after) || !outline::changes(&lines(before), &lines(after)).is_empty()
}
