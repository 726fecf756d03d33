//! Finds dialogs that cannot be left.

use retap_store::{Action, Element, Result, Severity, StepStatus, Tree};

use super::Sighting;
use super::log::{Interaction, Log, route_of};
use super::taps::Tap;
use crate::screen::symptoms;
use crate::screen::volatile::stable_form;

const STUCK_DIALOG: &str = "stuck_dialog";

/// Finds the modal dialogs that have no control to leave them by, and that Escape and a tap outside did not close.
///
/// One whose closing control does nothing is found together with that control.
pub(super) fn check<'a>(log: &'a Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let mut sightings = Vec::new();
    let interactions: Vec<_> = log.interactions().collect();
    for (position, interaction) in interactions.iter().enumerate() {
        if !interaction.is_escape() {
            continue;
        }
        let Some(screen) = interaction.screen else {
            continue;
        };
        let tree = log.tree(screen.tree)?;
        let Some(dialog) = top_dialog(&tree) else {
            continue;
        };
        let inside = &tree.elements[tree.descendants(dialog)];
        let has_way_on = inside.iter().any(|element| {
            let is_below_the_fold = element.bounds.visible_in(tree.viewport).is_none();
            (element.is_control() && (element.hittable || is_below_the_fold))
                || element.class == "iframe"
        });
        if !tree.overlaid || has_way_on || symptoms::loading_indicator(&tree).is_some() {
            continue;
        }
        if !resists_dismissal(log, &tree, &interactions[position..])? {
            continue;
        }
        let name = dialog_name(&tree);
        let route = route_of(&tree.location);
        let mut sighting = Sighting::new(STUCK_DIALOG, Severity::High, &name, title(&name))
            .with_cause(format!("{STUCK_DIALOG}|{route}|{}", stable_form(&name)))
            .with_detail("It has no control that can be tapped, and neither Escape nor a tap outside closed it.")
            .with_doubt("it may close by itself after a while")
            .at(Some(interaction.acting_step().index), Some(screen));
        sighting.bounds = tree.elements[dialog].bounds.visible_in(tree.viewport);
        sightings.push(sighting);
    }
    Ok(sightings)
}

/// Whether an idle tap should have closed a dialog, and the other ways to leave it failed too at some time in the run.
pub(super) fn is_trap(
    log: &Log<'_>,
    tap: &Tap<'_>,
    interactions: &[Interaction<'_>],
) -> Result<bool> {
    if !tap.should_close_dialog() {
        return Ok(false);
    }
    for position in 0..interactions.len() {
        if resists_dismissal(log, &tap.after, &interactions[position..])? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Rewrites the sighting of a dead closing control as one of the dialog. The cause stays the same.
pub(super) fn as_trap<'a>(sighting: Sighting<'a>, tap: &Tap<'_>) -> Sighting<'a> {
    let detail = format!(
        "It stayed open after a tap on {}, after Escape, and after a tap outside.",
        tap.element().summary()
    );
    let doubt = sighting
        .doubt
        .map(|_| "another of its controls may close it".to_owned());
    Sighting {
        kind: STUCK_DIALOG,
        severity: Severity::High,
        title: title(&dialog_name(&tap.after)),
        detail,
        doubt,
        ..sighting
    }
}

fn title(name: &str) -> String {
    format!("The dialog {name:?} cannot be closed")
}

/// Whether the next attempts are Escape and a tap outside, and the dialog of `tree` is still there after them.
fn resists_dismissal(log: &Log<'_>, tree: &Tree, attempts: &[Interaction<'_>]) -> Result<bool> {
    let [escape, outside, ..] = attempts else {
        return Ok(false);
    };
    let step = outside.acting_step();
    let has_tapped_outside = matches!(step.step.action, Action::TapAt { .. })
        && step
            .result
            .is_some_and(|result| result.status == StepStatus::Passed);
    if !escape.is_escape() || !has_tapped_outside {
        return Ok(false);
    }
    let Some(screen) = outside.screen else {
        return Ok(false);
    };
    let after = log.tree(screen.tree)?;
    let is_covered = after.overlaid || top_dialog(&after).is_some();
    Ok(is_covered && after.location == tree.location && dialog_name(&after) == dialog_name(tree))
}

fn top_dialog(tree: &Tree) -> Option<usize> {
    tree.elements.iter().rposition(Element::is_dialog)
}

/// Returns the top dialog's name or first text. A layer without a role is named by the first text that is not covered.
pub(super) fn dialog_name(tree: &Tree) -> String {
    let named = match top_dialog(tree) {
        Some(dialog) => tree.elements[dialog..tree.descendants(dialog).end]
            .iter()
            .find(|element| !element.name().is_empty() && !element.is_control()),
        None => tree
            .elements
            .iter()
            .find(|element| element.hittable && !element.text.is_empty() && !element.is_control()),
    };
    named.map_or("", Element::name).to_owned()
}
