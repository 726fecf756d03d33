//! What a project's earlier runs tell the explorer: which controls they covered, and how scripts got deep into the app.

use retap_store::{
    Catalogue, Coverage, Digests, Entry, EventKind, Platform, Purpose, Run, RunState,
};
use tracing::debug;

use super::recording::Recording;

/// How many of the newest runs of scripts and sessions are read.
const MAX_RECORDED_RUNS: usize = 20;
/// How many of the newest explorations count as having tried a control.
const MAX_EARLIER_EXPLORATIONS: usize = 10;

#[derive(Clone, Default)]
pub struct History {
    /// The kinds of control that the baseline's run saw. Any other is tried first, unless this is empty.
    pub(super) seen: Digests,
    /// The kinds of control that are tried last.
    pub(super) tried: Digests,
    pub(super) recordings: Vec<Recording>,
}

impl History {
    /// Has the explorer first try what the baseline's run never saw. On the same build there is no such thing, so the
    /// steps stay those of that run.
    pub fn add_baseline(&mut self, coverage: &Coverage) {
        self.seen.extend(&coverage.seen);
    }

    /// Has the explorer leave for last what the baseline's run and the project's newest explorations tried.
    pub fn put_tried_last(&mut self, catalogue: &Catalogue, baseline: Option<&Coverage>) {
        if let Some(baseline) = baseline {
            self.tried.extend(&baseline.tried);
        }
        let explorations = sealed_runs(catalogue, &[Purpose::Explore], MAX_EARLIER_EXPLORATIONS);
        for run in explorations {
            self.tried.extend(&coverage_of(&run).tried);
        }
    }

    /// Lets the explorer start from the states that a run of a script or a session reached.
    pub fn add_recording(&mut self, run: &Run) {
        match Recording::of(run) {
            Ok(recording) => self.recordings.extend(recording),
            Err(error) => debug!(code = %error.code, "skipping a run that cannot be read"),
        }
        // The order must not depend on which script happened to end first.
        self.recordings
            .sort_by(|one, other| one.name.cmp(&other.name));
    }

    /// Adds the newest run of each of the project's scripts, and its newest sessions.
    pub(super) fn add_project_runs(&mut self, catalogue: &Catalogue, platform: Platform) {
        let purposes = [Purpose::Script, Purpose::Session];
        let mut names = Vec::new();
        for run in sealed_runs(catalogue, &purposes, MAX_RECORDED_RUNS) {
            let provenance = run.provenance();
            let is_superseded = provenance.name.is_some() && names.contains(&provenance.name);
            if provenance.platform == platform && !is_superseded {
                names.push(provenance.name.clone());
                self.add_recording(&run);
            }
        }
    }
}

/// Returns what an exploration saw and tried. It is empty for any other run.
pub(super) fn coverage_of(run: &Run) -> Coverage {
    let mut events = run.events().iter().rev();
    let coverage = events.find_map(|event| match &event.kind {
        EventKind::Explored(explored) => Some(explored.coverage.clone()),
        _ => None,
    });
    coverage.unwrap_or_default()
}

/// Opens the newest runs with one of these purposes. A damaged one is left out, and `bundle verify` reports it.
fn sealed_runs(
    catalogue: &Catalogue,
    purposes: &[Purpose],
    limit: usize,
) -> impl Iterator<Item = Run> {
    let is_wanted = |entry: &Entry| {
        entry.state == RunState::Sealed && purposes.iter().any(|&purpose| entry.is_for(purpose))
    };
    let entries: Vec<Entry> = catalogue.list().into_iter().filter(is_wanted).collect();
    entries
        .into_iter()
        .take(limit)
        .filter_map(|entry| entry.open().ok())
}
