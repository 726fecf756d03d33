//! Turns the symptoms of a fork into findings, one for each cause.

use retap_engine::screen::name;
use retap_store::text::clip;
use retap_store::{Action, Authority, FaultKind, Finding, Hash, Result, Severity, Trigger};

use super::faults::Family;
use super::plan::Trial;
use super::recording::text_of;
use super::symptoms::{self, Circumstances, Kind, Symptom};
use super::trace::Trace;

const MAX_TITLE_CHARS: usize = 140;
const MAX_DETAIL_CHARS: usize = 2000;

/// A finding as one fork showed it.
#[derive(Clone)]
pub(super) struct Sighting {
    pub finding: Finding,
    /// The finding's own type, and those of its consequences.
    pub kinds: Vec<Kind>,
    /// Sightings that have the same fingerprint have the same cause, even if their requests differ.
    pub fingerprint: Option<String>,
    /// The step of a Flow that fails for as long as the finding shows.
    pub assertion: Option<Action>,
    /// The recording's last interaction that it takes to show it.
    pub last_interaction: usize,
}

/// Compares a fork with its control.
pub(super) fn sightings(trial: &Trial, fork: &Trace, control: &Trace) -> Result<Vec<Sighting>> {
    let recording = &trial.recording;
    let mut response_body = String::new();
    if Family::of(trial.fault.kind) == Family::Timing {
        response_body = text_of(&recording.run, trial.response_body)?;
    }
    let circumstances = Circumstances {
        kind: trial.fault.kind,
        name: &trial.name,
        method: &trial.fault.method,
        url: &trial.fault.url,
        is_write: trial.is_write,
        has_lost_main_write: trial.is_main_write && trial.injected.loses_write,
        carried_texts: &trial.carried_texts,
        typed_texts: &recording.typed_texts(fork.through),
        response_body: &response_body,
    };
    let mut sightings: Vec<Sighting> = Vec::new();
    for symptom in symptoms::judge(&circumstances, fork, control) {
        let mut earlier = sightings.iter_mut();
        match earlier.find(|sighting| sighting.kinds[0].explains(symptom.kind)) {
            Some(cause) => cause.add_consequence(&symptom),
            None => sightings.push(Sighting::of(trial, fork, symptom)),
        }
    }
    Ok(sightings)
}

impl Sighting {
    fn of(trial: &Trial, fork: &Trace, symptom: Symptom) -> Self {
        let kind = symptom.kind.name();
        let family = Family::of(trial.fault.kind).name();
        let cause = format!("chaos|{kind}|{}|{family}", trial.name.label);
        // A server that stays silent for a minute is rare, and few apps guard against it.
        let severity = match trial.fault.kind {
            FaultKind::NoAnswer => Severity::Low,
            _ => symptom.severity,
        };
        let shown = fork.after_step(symptom.step);
        let tree = shown.and_then(|shown| shown.tree.as_deref());
        let title = clip(&symptom.title, MAX_TITLE_CHARS);
        let finding = Finding {
            id: Hash::of(cause.as_bytes()).short(),
            kind: kind.into(),
            severity,
            authority: Authority::Deterministic,
            title: format!("{title} when {}", trial.description()),
            screen: tree.map(name::of),
            target: Some(trial.name.label.clone()),
            url: tree.map(|tree| tree.location.clone()),
            detail: symptom.detail.chars().take(MAX_DETAIL_CHARS).collect(),
            step: Some(symptom.step),
            screen_index: shown.and_then(|shown| shown.screen_index),
            bounds: symptom.bounds,
            occurrences: 1,
            trigger: Some(Trigger {
                action: Some(trial.description()),
                ..Trigger::default()
            }),
            expected: false,
            source: symptom.source,
            former_id: None,
        };
        let mut fingerprint = symptom.fingerprint;
        // An app that waits for ever lacks one thing, a timeout, however many requests show it.
        if trial.fault.kind == FaultKind::NoAnswer && symptom.kind == Kind::EndlessSpinner {
            let (app, _) = trial.row();
            fingerprint = Some(app);
        }
        Self {
            finding,
            kinds: vec![symptom.kind],
            fingerprint: fingerprint.map(|text| format!("{kind}|{text}")),
            assertion: symptom.assertion,
            last_interaction: shown.map_or(fork.through, |shown| shown.interaction),
        }
    }

    fn add_consequence(&mut self, symptom: &Symptom) {
        self.kinds.push(symptom.kind);
        let detail: String = symptom.detail.chars().take(MAX_DETAIL_CHARS).collect();
        self.finding.detail += &format!("\nAlso: {}.", symptom.title);
        if symptom.kind == Kind::Exception {
            self.finding.detail += &format!("\n{detail}");
            let kind = &self.finding.kind;
            self.fingerprint = symptom
                .fingerprint
                .as_ref()
                .map(|stack| format!("{kind}|{stack}"));
        }
    }
}
