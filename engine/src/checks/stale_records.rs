//! Removes the sightings that come from opening the old address of a record that the run itself has moved.
//!
//! An app may give a record a new id when it is renamed. It is then right to say that the old one is not found.

use std::collections::HashSet;

use retap_store::{Action, Exchange};

use super::Sighting;
use super::forms::is_write;
use super::log::Log;
use super::network::is_missing;
use super::screens::FAILED_SCREENS;
use crate::screen::page::address;
use crate::screen::volatile::names_a_record;

pub(super) fn drop_consequences(log: &Log<'_>, sightings: &mut Vec<Sighting<'_>>) {
    let steps = steps_on_moved_records(log);
    let is_consequence = |sighting: &Sighting<'_>| {
        let is_refusal = sighting.kind == "network_error" && sighting.doubt.is_some();
        let is_symptom = FAILED_SCREENS.contains(&sighting.kind) && sighting.kind != "blank_screen";
        (is_refusal || is_symptom) && sighting.step.is_some_and(|step| steps.contains(&step))
    };
    // A message may stay on screen, or come back with every poll.
    let messages: HashSet<String> = sightings
        .iter()
        .filter(|sighting| sighting.kind == "error_surface" && is_consequence(sighting))
        .map(|sighting| sighting.title.clone())
        .collect();
    sightings.retain(|sighting| !is_consequence(sighting) && !messages.contains(&sighting.title));
}

/// Returns the steps in which the server did not find a record that the run had written to.
///
/// The run must have opened its address first. A link that the app still shows should work.
fn steps_on_moved_records(log: &Log<'_>) -> HashSet<usize> {
    let mut written = HashSet::new();
    let mut moved = HashSet::new();
    let mut steps = HashSet::new();
    for interaction in log.interactions() {
        let is_opened = matches!(interaction.acting_step().step.action, Action::Open { .. });
        for exchange in log.exchanges_of(&interaction) {
            let (Some(record), Some(response)) = (record_of(exchange), exchange.response) else {
                continue;
            };
            if response.status < 400 && is_write(log, exchange) {
                written.insert(record);
            } else if is_missing(response.status) && written.contains(&record) {
                if is_opened {
                    moved.insert(record.clone());
                }
                if moved.contains(&record) {
                    steps.extend(interaction.steps.iter().map(|span| span.index));
                }
            }
        }
    }
    steps
}

/// Returns the path of a request up to its last id, as `/api/studies/3` is of `/api/studies/3/rename`.
fn record_of(exchange: &Exchange<'_>) -> Option<String> {
    let url = address(&exchange.request.url)?;
    let segments: Vec<&str> = url.path_segments()?.collect();
    let last_id = segments
        .iter()
        .rposition(|segment| names_a_record(segment))?;
    Some(segments[..=last_id].join("/"))
}
