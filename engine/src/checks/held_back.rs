//! An app that is refused a write may throw or show an error. That is retap's doing, and no finding.

use std::collections::HashSet;

use retap_store::{Signal, StepSpan};

use super::Sighting;
use super::visit::Log;

/// What a request that fails or a form that is not sent can cause.
const CONSEQUENCES: [&str; 4] = [
    "js_exception",
    "error_surface",
    "blank_screen",
    "unresponsive_element",
];

pub(super) fn drop_consequences(log: &Log<'_>, sightings: &mut Vec<Sighting<'_>>) {
    let mut affected_steps = HashSet::new();
    let mut earlier_exceptions = HashSet::new();
    for visit in log.visits() {
        let signals = visit.steps.iter().flat_map(StepSpan::signals);
        let signals: Vec<&Signal> = signals.map(|(_, signal)| signal).collect();
        let Some(first_held) = signals
            .iter()
            .position(|signal| is_noticed_hold(signal, &signals))
        else {
            continue;
        };
        affected_steps.extend(visit.steps.iter().map(|span| span.index));
        for signal in &signals[..first_held] {
            if let Signal::Exception { message, .. } = signal {
                earlier_exceptions.extend(message.lines().next());
            }
        }
    }
    let is_affected = |sighting: &Sighting<'_>| {
        let step = sighting.shown_by.or(sighting.step);
        CONSEQUENCES.contains(&sighting.kind)
            && step.is_some_and(|step| affected_steps.contains(&step))
            && !earlier_exceptions.contains(sighting.title.as_str())
    };
    // An error message stays on screen through the steps that follow, so it goes by the first step that showed it.
    let mut ordered: Vec<&Sighting<'_>> = sightings.iter().collect();
    ordered.sort_by_key(|sighting| sighting.step);
    let mut seen = HashSet::new();
    let first = ordered
        .into_iter()
        .filter(|sighting| seen.insert(sighting.cause.as_str()));
    let lingering =
        first.filter(|sighting| sighting.kind == "error_surface" && is_affected(sighting));
    let lingering: HashSet<String> = lingering.map(|sighting| sighting.cause.clone()).collect();
    sightings.retain(|sighting| !is_affected(sighting) && !lingering.contains(&sighting.cause));
}

/// A page never learns what became of a beacon.
fn is_noticed_hold(signal: &Signal, all: &[&Signal]) -> bool {
    let Signal::HeldBack(held) = signal else {
        return false;
    };
    let is_its_beacon = |other: &&Signal| matches!(other, Signal::Request(request) if request.url == held.url && ["ping", "cspviolationreport"].contains(&request.resource.as_str()));
    !all.iter().any(is_its_beacon)
}
