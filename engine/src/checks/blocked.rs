//! Finds controls that no tap can reach, although Escape and a tap elsewhere were tried.

use retap_store::{Aim, Element, EventKind, FailureCode, Result, Severity, StepSpan, Tree};

use super::Sighting;
use super::log::{Interaction, Log, route_of};
use crate::screen::symptoms;
use crate::screen::volatile::stable_form;

pub(super) const UNREACHABLE: &str = "unreachable_control";

/// What is meant to lie over a page for a while.
const POPUP_ROLES: [&str; 6] = ["alert", "dialog", "listbox", "menu", "status", "tooltip"];
const OUT_OF_VIEW: &str = "cannot be brought into view";

pub(super) fn check<'a>(log: &'a Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let mut sightings = Vec::new();
    let interactions: Vec<_> = log.interactions().collect();
    for (position, interaction) in interactions.iter().enumerate() {
        let span = interaction.acting_step();
        let Some((observation, index, reason)) = blocked_aim(span) else {
            continue;
        };
        if !has_outlasted_escape(log, &interactions, position)? {
            continue;
        }
        let tree = log.observed(observation)?;
        let Some(element) = tree.elements.get(index) else {
            continue;
        };
        if tree.overlaid || !symptoms::is_operable(element) || is_hidden_on_purpose(element, &tree)
        {
            continue;
        }
        // A heading that takes taps is a label, over which its field may lie.
        if element.role == "heading" || is_covered_by_own_part(&tree, index, reason) {
            continue;
        }
        let Some(mut sighting) = describe(element, reason) else {
            continue;
        };
        if was_ever_within_reach(log, element, &tree)? {
            continue;
        }
        sighting.bounds = element.bounds.visible_in(tree.viewport);
        sightings.push(sighting.at(Some(span.index), interaction.screen));
    }
    Ok(sightings)
}

/// Whether the blocked step at `position` came just after an Escape, or before one that closed nothing.
fn has_outlasted_escape(
    log: &Log<'_>,
    interactions: &[Interaction<'_>],
    position: usize,
) -> Result<bool> {
    // A tap outside may lie between the Escape and the second try.
    let just_before = &interactions[position.saturating_sub(2)..position];
    let next = interactions
        .get(position + 1)
        .filter(|next| next.is_escape());
    let Some(escape) = next else {
        return Ok(just_before.iter().any(Interaction::is_escape));
    };
    let (Some(before), Some(after)) = (interactions[position].screen, escape.screen) else {
        return Ok(false);
    };
    Ok(log.tree(after.tree)?.elements.len() >= log.tree(before.tree)?.elements.len())
}

/// Builds the sighting of a covered control. Its cause is the cover, which may lie over many controls.
pub(super) fn covered<'a>(name: &str, cover: &str) -> Sighting<'a> {
    let title = format!("{name:?} cannot be tapped: it is covered by {cover}");
    let without_text = cover.split(" \"").next().unwrap_or(cover);
    Sighting::new(UNREACHABLE, Severity::Medium, name, title)
        .with_cause(format!("covered|{}", stable_form(without_text)))
        .with_doubt("the cover may go away in a way that was not tried")
}

/// Builds the sighting of a control that is out of reach for a reason of its own.
pub(super) fn cut_off<'a>(name: &str, title: String) -> Sighting<'a> {
    Sighting::new(UNREACHABLE, Severity::Medium, name, title)
        .with_cause(format!("cut_off|{}", stable_form(name)))
        .with_doubt("another control may bring it into view")
}

fn describe<'a>(element: &Element, reason: &str) -> Option<Sighting<'a>> {
    let name = element.name();
    let sighting = if let Some(cover) = reason.strip_prefix("is covered by ") {
        if POPUP_ROLES.iter().any(|role| cover.starts_with(role)) {
            return None;
        }
        covered(name, cover)
    } else if reason == OUT_OF_VIEW {
        cut_off(name, format!("{name:?} cannot be tapped: it {reason}"))
    } else {
        return None;
    };
    Some(
        sighting.with_detail(
            "No scroll position brings it under the pointer, and Escape did not help.",
        ),
    )
}

/// For a step that could not reach its target: the `seq` of the observation, the target's index there, and the reason.
fn blocked_aim<'a>(span: &StepSpan<'a>) -> Option<(u64, usize, &'a str)> {
    if span.result?.failure.as_ref()?.code != FailureCode::NotHittable {
        return None;
    }
    let mut observation = span.result?.observation;
    let mut blocked = None;
    for event in span.events {
        match &event.kind {
            EventKind::Observation { .. } => observation = Some(event.seq),
            EventKind::Aim {
                element,
                aim: Aim::Blocked { reason },
            } => blocked = Some((observation?, *element, reason.as_str())),
            _ => {}
        }
    }
    blocked
}

/// Whether the cover is named after a part of the page that holds the control, as when only a hover brings the control
/// forward. An empty layer in such a part is found by an inspection.
fn is_covered_by_own_part(tree: &Tree, index: usize, reason: &str) -> bool {
    tree.ancestors(index).any(|ancestor| {
        let id = &tree.elements[ancestor].id;
        !id.is_empty() && reason.contains(&format!("#{id} "))
    })
}

/// A link for screen readers is tiny, and a closed drawer lies beside the viewport.
fn is_hidden_on_purpose(element: &Element, tree: &Tree) -> bool {
    let bounds = element.bounds;
    let is_beside_viewport =
        bounds.x.saturating_add(bounds.width) <= 0 || bounds.x >= tree.viewport.width as i32;
    let is_skip_link = element.role == "link" && bounds.y < 0 && element.href.contains('#');
    element.name().is_empty()
        || bounds.width <= 1
        || bounds.height <= 1
        || is_beside_viewport
        || is_skip_link
}

/// Whether the control could be tapped at any time on this route. What covered it was then opened by the run itself.
fn was_ever_within_reach(log: &Log<'_>, control: &Element, tree: &Tree) -> Result<bool> {
    let route = route_of(&tree.location);
    let is_same = |other: &Element| {
        other.role == control.role && other.name() == control.name() && other.id == control.id
    };
    for (_, screen) in log.run.screens() {
        if route_of(&screen.location) != route {
            continue;
        }
        let shown = log.tree(screen.tree)?;
        let mut namesakes = shown
            .elements
            .iter()
            .filter(|other| is_same(other))
            .peekable();
        if namesakes.peek().is_some() && namesakes.all(|other| other.hittable) {
            return Ok(true);
        }
    }
    Ok(false)
}
