//! Removes the sightings that retap caused by holding back a write. The app may then throw or show an error.

use std::collections::HashSet;

use retap_store::Signal;

use super::Sighting;
use super::finding_types::FindingType;
use super::forms::is_write;
use super::log::{Interaction, Log};

/// The types of finding that stay on screen through the steps that follow.
const LINGERING: [&str; 4] = [
    "empty_pane",
    "endless_loading",
    "error_surface",
    "garbled_text",
];

pub(super) fn drop_consequences(log: &Log<'_>, sightings: &mut Vec<Sighting<'_>>) {
    let mut affected_steps = HashSet::new();
    let mut saving_steps = HashSet::new();
    // An exception that was thrown before the write was held back is not a consequence of that.
    let mut earlier_exceptions = HashSet::new();
    for interaction in log.interactions() {
        let signals: Vec<&Signal> = interaction.signals().collect();
        let Some(first_held) = signals
            .iter()
            .position(|signal| is_noticed_hold(signal, &signals))
        else {
            continue;
        };
        if is_save_with_tidying(log, &interaction) {
            saving_steps.extend(interaction.steps.iter().map(|span| span.index));
        }
        affected_steps.extend(interaction.steps.iter().map(|span| span.index));
        for signal in &signals[..first_held] {
            if let Signal::Exception { message, .. } = signal
                && let Some(headline) = message.lines().next()
            {
                earlier_exceptions.insert(headline);
            }
        }
    }
    let is_affected = |sighting: &Sighting<'_>| {
        let step = sighting.shown_by.or(sighting.step);
        let is_about_save = ["garbled_text", "lost_save"].contains(&sighting.kind)
            && step.is_some_and(|step| saving_steps.contains(&step));
        FindingType::named(sighting.kind).may_follow_a_held_write
            && !is_about_save
            && step.is_some_and(|step| affected_steps.contains(&step))
            && !earlier_exceptions.contains(sighting.title.as_str())
    };
    // What stays on screen is judged by the first step that showed it.
    let mut by_step: Vec<&Sighting<'_>> = sightings.iter().collect();
    by_step.sort_by_key(|sighting| sighting.step);
    let mut seen_causes = HashSet::new();
    let mut lingering = HashSet::new();
    for sighting in by_step {
        let is_first = seen_causes.insert(sighting.cause.as_str());
        if is_first && LINGERING.contains(&sighting.kind) && is_affected(sighting) {
            lingering.insert(sighting.cause.clone());
        }
    }
    sightings.retain(|sighting| !is_affected(sighting) && !lingering.contains(&sighting.cause));
}

/// Whether the server accepted the action's writes, and only a deletion beside them, as of a draft, did not get there.
pub(super) fn is_save_with_tidying(log: &Log<'_>, interaction: &Interaction<'_>) -> bool {
    let writes = log
        .exchanges_of(interaction)
        .filter(|exchange| is_write(log, exchange));
    let (deletions, saves): (Vec<_>, Vec<_>) =
        writes.partition(|write| write.request.method == "DELETE");
    let is_held = |url: &str| {
        let mut signals = interaction.signals();
        signals.any(|signal| matches!(signal, Signal::HeldBack(held) if held.url == url))
    };
    let are_saves_accepted = saves.iter().all(|save| {
        !save.is_stubbed() && save.response.is_some_and(|response| response.status < 400)
    });
    !saves.is_empty()
        && are_saves_accepted
        && deletions
            .iter()
            .any(|deletion| is_held(&deletion.request.url))
}

/// Whether the signal is a held-back request that the page could notice. A page never learns what became of a beacon.
fn is_noticed_hold(signal: &Signal, all: &[&Signal]) -> bool {
    let Signal::HeldBack(held) = signal else {
        return false;
    };
    let is_beacon = all.iter().any(|other| match other {
        Signal::Request(request) => {
            request.url == held.url
                && ["ping", "cspviolationreport"].contains(&request.resource.as_str())
        }
        _ => false,
    });
    !is_beacon
}
