//! Lists the faults that are worth trying on some recordings, likeliest first.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use retap_engine::platform::web::InjectedFault;
use retap_store::text::static_regex;
use retap_store::{Action, Fault, FaultKind, Hash, Result, Timeline};
use url::Url;

use super::candidates::{self, Candidate};
use super::faults::{self, FAULT_KINDS};
use super::names::RequestName;
use super::recording::{Recording, text_of};

/// An app fails in the same way whichever part of a large lazy load is missing.
const MAX_SCRIPTS_PER_LOAD: usize = 3;

/// Matches the name of a control that submits. One such as `Add` or `+` may be meant to be tapped twice.
static SUBMITS: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:submit|save|send|create|confirm|pay|order|buy|purchase|check ?out|book|post|publish|register|sign up|transfer|donate|invite)\b",
    )
});

/// One fault at one request of a recording.
pub(super) struct Trial {
    pub recording: Arc<Recording>,
    pub fault: Fault,
    pub injected: InjectedFault,
    pub name: RequestName,
    /// The interactions in which the request was sent, and in which its response came.
    pub sent_in: usize,
    pub answered_in: usize,
    pub is_write: bool,
    /// The request is the write that the user's action was for, and no side effect of it.
    pub is_main_write: bool,
    /// The typed texts that the request holds.
    pub carried_texts: Vec<String>,
    pub response_body: Option<Hash>,
}

/// What the user does while a late response is on its way. Each is a race of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variant {
    Plain,
    Typing,
    AsksAgain,
}

struct Planner<'a> {
    recording: &'a Arc<Recording>,
    timeline: &'a Timeline<'a>,
    candidates: Vec<Candidate<'a>>,
}

/// Returns each fault once for each group of alike requests.
pub(super) fn trials(recordings: &[Arc<Recording>]) -> Result<Vec<Arc<Trial>>> {
    let mut all = Vec::new();
    for recording in recordings {
        let timeline = recording.run.timeline();
        all.extend(Planner::new(recording, &timeline)?.trials()?);
    }
    // Of alike requests, the one that takes the fewest steps to reach is kept.
    all.sort_by_key(|(trial, _)| {
        let is_peripheral = trial.name.is_telemetry || trial.name.is_third_party;
        (is_peripheral, trial.fault.kind, trial.sent_in)
    });
    let mut seen = HashSet::new();
    all.retain(|(trial, variant)| seen.insert((trial.row(), trial.fault.kind, *variant)));
    Ok(all.into_iter().map(|(trial, _)| Arc::new(trial)).collect())
}

/// Returns the trial of a given fault, if the recording has its request.
pub(super) fn trial_of(recording: &Arc<Recording>, fault: &Fault) -> Result<Option<Trial>> {
    let timeline = recording.run.timeline();
    let planner = Planner::new(recording, &timeline)?;
    let candidate = planner.candidates.iter().find(|candidate| {
        let exchange = candidate.exchange;
        exchange.request.request == fault.request && exchange.sent.surface == Some(fault.surface)
    });
    let Some(candidate) = candidate else {
        return Ok(None);
    };
    let response_body = text_of(&recording.run, candidate.response.body)?;
    Ok(planner.trial(candidate, fault.kind, &response_body))
}

impl Trial {
    /// Identifies the request's row in the table: the app's origin, and the request's name.
    pub fn row(&self) -> (String, String) {
        let target = Url::parse(&self.recording.run.provenance().target);
        let origin = target.map(|url| url.origin().ascii_serialization());
        (origin.unwrap_or_default(), self.name.label.clone())
    }

    pub fn description(&self) -> String {
        faults::describe_fault(&self.name.label, self.fault.kind)
    }
}

impl<'a> Planner<'a> {
    fn new(recording: &'a Arc<Recording>, timeline: &'a Timeline<'a>) -> Result<Self> {
        Ok(Self {
            recording,
            timeline,
            candidates: candidates::of(recording, timeline)?,
        })
    }

    fn trials(&self) -> Result<Vec<(Trial, Variant)>> {
        let mut trials = Vec::new();
        let mut seen = HashSet::new();
        let mut script_counts: HashMap<_, usize> = HashMap::new();
        for candidate in &self.candidates {
            let mut fitting = Vec::new();
            for kind in FAULT_KINDS {
                if let Some(variant) = self.fit(candidate, kind)
                    && !seen.contains(&(&candidate.name, kind, variant))
                {
                    fitting.push((kind, variant));
                }
            }
            if fitting.is_empty() {
                continue;
            }
            let mut response_body = String::new();
            if candidate.is_data() {
                response_body = text_of(&self.recording.run, candidate.response.body)?;
            } else if candidate.is_script() {
                // What the app loads once it has data is another load than what it started with.
                let mut data = self.data_sent_in(candidate.sent_in);
                let has_data = data.any(|data| data.arrival <= candidate.exchange.sent.seq);
                let count = script_counts
                    .entry((candidate.sent_in, has_data))
                    .or_default();
                *count += 1;
                if *count > MAX_SCRIPTS_PER_LOAD {
                    continue;
                }
            }
            for (kind, variant) in fitting {
                if let Some(trial) = self.trial(candidate, kind, &response_body) {
                    seen.insert((&candidate.name, kind, variant));
                    trials.push((trial, variant));
                }
            }
        }
        Ok(trials)
    }

    /// Says whether a kind of fault can happen to the request, and in which variant.
    fn fit(&self, candidate: &Candidate<'_>, kind: FaultKind) -> Option<Variant> {
        let has_succeeded = candidate.response.status < 300;
        let fits = match kind {
            FaultKind::MissingScript => candidate.is_script(),
            FaultKind::SocketDrop => candidate.is_channel(),
            _ if !candidate.is_data() => false,
            FaultKind::Swap | FaultKind::Late if candidate.is_streamed() => false,
            FaultKind::Swap => return self.swap_variant(candidate),
            FaultKind::Late => return self.late_variant(candidate),
            FaultKind::DoubleSubmit => has_succeeded && self.is_submitted(candidate),
            FaultKind::EmptyList => has_succeeded && !candidate.is_write,
            FaultKind::MalformedJson => has_succeeded,
            FaultKind::ServerError => candidate.response.status != 500,
            FaultKind::Unauthorized => candidate.response.status != 401,
            FaultKind::TooManyRequests => candidate.response.status != 429,
            FaultKind::CutOff | FaultKind::NoAnswer => true,
        };
        if fits { Some(Variant::Plain) } else { None }
    }

    fn data_sent_in(&self, interaction: usize) -> impl Iterator<Item = &Candidate<'a>> {
        let start = self
            .candidates
            .partition_point(|candidate| candidate.sent_in < interaction);
        self.candidates[start..]
            .iter()
            .take_while(move |candidate| candidate.sent_in == interaction)
            .filter(|candidate| candidate.is_data())
    }

    /// A request for other data of the same kind may overlap on a slower network, even if it did not in the recording.
    fn swap_variant(&self, candidate: &Candidate<'_>) -> Option<Variant> {
        let mut variant = None;
        for other in self.data_sent_in(candidate.sent_in) {
            if other.arrival <= candidate.arrival || other.name.is_telemetry {
                continue;
            }
            let asks_for_the_same = other.exchange.request.url == candidate.exchange.request.url
                && other.body == candidate.body;
            if other.name == candidate.name && !asks_for_the_same {
                return Some(Variant::AsksAgain);
            }
            if other.exchange.sent.seq < candidate.arrival && !candidate.name.is_telemetry {
                variant = Some(Variant::Plain);
            }
        }
        variant
    }

    fn late_variant(&self, candidate: &Candidate<'_>) -> Option<Variant> {
        let next = self.recording.next_in_page(candidate.sent_in)?;
        let is_late_already = candidate.answered_in > candidate.sent_in;
        let next_leaves_page = self.recording.interactions[next].loads_page;
        if is_late_already || next_leaves_page || candidate.name.is_telemetry {
            return None;
        }
        let mut next_requests = self.data_sent_in(next);
        if next_requests.any(|other| other.name == candidate.name) {
            return Some(Variant::AsksAgain);
        }
        match self.recording.acting_step(next).action {
            Action::Type { .. } => Some(Variant::Typing),
            _ => Some(Variant::Plain),
        }
    }

    /// Whether a tap or a key submitted the request. Only a POST does harm when it is repeated.
    fn is_submitted(&self, candidate: &Candidate<'_>) -> bool {
        if candidate.exchange.request.method != "POST" || !self.is_main_write(candidate) {
            return false;
        }
        let interaction = &self.recording.interactions[candidate.sent_in];
        let aimed = self.timeline.steps[interaction.steps.start].aimed();
        let has_submitting_name = aimed.is_some_and(|aimed| SUBMITS.is_match(&aimed.label));
        let is_submit = has_submitting_name || !candidate.carried_texts.is_empty();
        match &self.recording.acting_step(candidate.sent_in).action {
            Action::Tap { .. } => is_submit,
            Action::Press { key, .. } => is_submit && key.ends_with("Enter"),
            _ => false,
        }
    }

    fn is_main_write(&self, candidate: &Candidate<'_>) -> bool {
        let action = &self.recording.acting_step(candidate.sent_in).action;
        let only_opens = matches!(
            action,
            Action::Launch { .. } | Action::Open { .. } | Action::Reload | Action::Back
        );
        if only_opens || !candidate.changes_user_data() {
            return false;
        }
        let mut others = self.data_sent_in(candidate.sent_in);
        let has_other_write =
            others.any(|other| other.changes_user_data() && other.name != candidate.name);
        let has_typed_text = !candidate.carried_texts.is_empty();
        // A message on a socket may be a heartbeat.
        if candidate.is_channel() {
            return has_typed_text && !has_other_write;
        }
        has_typed_text || !has_other_write
    }

    fn trial(
        &self,
        candidate: &Candidate<'_>,
        kind: FaultKind,
        response_body: &str,
    ) -> Option<Trial> {
        let request = candidate.exchange.request;
        let injected = InjectedFault {
            request: request.request,
            injection: faults::injection(kind, candidate.response, response_body)?,
            loses_write: candidate.changes_user_data() && faults::loses_write(kind),
        };
        let fault = Fault {
            kind,
            method: request.method.clone(),
            url: request.url.clone(),
            surface: candidate.exchange.sent.surface.unwrap_or_default(),
            request: request.request,
        };
        Some(Trial {
            recording: Arc::clone(self.recording),
            fault,
            injected,
            name: candidate.name.clone(),
            sent_in: candidate.sent_in,
            answered_in: candidate.answered_in,
            is_write: candidate.is_write,
            is_main_write: self.is_main_write(candidate),
            carried_texts: candidate.carried_texts.clone(),
            response_body: candidate.response.body,
        })
    }
}
