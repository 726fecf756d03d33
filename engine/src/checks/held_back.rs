//! Removes the sightings that retap caused by holding back a write. The app may then throw or show an error.

use std::collections::HashSet;

use retap_store::{Signal, StepSpan};

use super::Sighting;
use super::finding_types::FindingType;
use super::log::Log;

pub(super) fn drop_consequences(log: &Log<'_>, sightings: &mut Vec<Sighting<'_>>) {
    let mut affected_steps = HashSet::new();
    // An exception that was thrown before the write was held back is not a consequence of that.
    let mut earlier_exceptions = HashSet::new();
    for interaction in log.interactions() {
        let signals = interaction.steps.iter().flat_map(StepSpan::signals);
        let signals: Vec<&Signal> = signals.map(|(_, signal)| signal).collect();
        let Some(first_held) = signals
            .iter()
            .position(|signal| is_noticed_hold(signal, &signals))
        else {
            continue;
        };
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
        FindingType::named(sighting.kind).may_follow_a_held_write
            && step.is_some_and(|step| affected_steps.contains(&step))
            && !earlier_exceptions.contains(sighting.title.as_str())
    };
    // An error message stays on screen through the steps that follow, so it is judged by the first step that showed it.
    let mut by_step: Vec<&Sighting<'_>> = sightings.iter().collect();
    by_step.sort_by_key(|sighting| sighting.step);
    let mut seen_causes = HashSet::new();
    let mut lingering = HashSet::new();
    for sighting in by_step {
        let is_first = seen_causes.insert(sighting.cause.as_str());
        if is_first && sighting.kind == "error_surface" && is_affected(sighting) {
            lingering.insert(sighting.cause.clone());
        }
    }
    sightings.retain(|sighting| !is_affected(sighting) && !lingering.contains(&sighting.cause));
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
