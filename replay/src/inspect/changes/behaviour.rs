//! Finds the ways in which a step went wrong in a replay: it threw, failed, did nothing or led elsewhere.

use std::sync::LazyLock;

use regex::Regex;
use retap_engine::screen::page::Page;
use retap_engine::screen::state::Routes;
use retap_store::text::{clip, static_regex};
use retap_store::{Failure, FailureCode, Finding, Signal, StepSpan, StepStatus};

use super::content::line_key;
use super::walk::{ScreenPair, StepPair};
use super::{ChangeKind, Sighting};
use crate::inspect::verdict::Dialog;
use crate::support::html::Mark;

const MAX_MESSAGE_CHARACTERS: usize = 200;

/// What browsers and HTTP clients throw when a request gets no response.
static NO_RESPONSE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?m)Failed to fetch$|Network ?Error"));

/// Returns a sighting for each of the replay's new findings that this step threw.
pub(super) fn exceptions(step: &StepPair<'_>, new_findings: &[Finding]) -> Vec<Sighting> {
    let mut sightings = Vec::new();
    for finding in new_findings {
        let is_thrown_again = step.new.signals().any(|(_, signal)| {
            matches!(signal, Signal::Exception { message, .. } if message.starts_with(&finding.title))
        });
        if finding.step == Some(step.new.index)
            || (finding.step < Some(step.new.index) && is_thrown_again)
        {
            let mut sighting =
                Sighting::new(ChangeKind::Exception, &finding.id, finding.title.clone());
            let frames = finding.detail.lines().map(str::trim);
            let frames: Vec<&str> = frames.filter(|line| line.starts_with("at ")).collect();
            sighting
                .details
                .extend((!frames.is_empty()).then(|| frames.join("\n")));
            sighting.source = finding.source.as_deref().cloned();
            sightings.push(sighting);
        }
    }
    sightings
}

/// Whether an exception only says that a request went unanswered, which is the replay's doing.
pub(super) fn is_about_no_response(finding: &Finding) -> bool {
    NO_RESPONSE.is_match(&finding.title)
}

/// Why a step could not be performed or did not hold. A screen that only differed from another run's does not count.
pub(crate) fn own_failure<'a>(span: &StepSpan<'a>) -> Option<&'a Failure> {
    let result = span.result?;
    let failure = result.failure.as_ref()?;
    let is_own = result.status == StepStatus::Failed && failure.code != FailureCode::Diverged;
    is_own.then_some(failure)
}

pub(super) fn failed_step(step: &StepPair<'_>) -> Option<Sighting> {
    if own_failure(step.old).is_some() {
        return None;
    }
    let failure = own_failure(step.new)?;
    let action = step.old.step.action.to_string();
    let reason = failure.message.lines().next().unwrap_or_default();
    let title = format!("{action} fails: {}", clip(reason, MAX_MESSAGE_CHARACTERS));
    let mut sighting = Sighting::new(ChangeKind::Step, &line_key(&action), title);
    if let (Some(expected), Some(actual)) = (&failure.expected, &failure.actual) {
        sighting.lines = [expected, actual].map(|text| vec![clip(text, MAX_MESSAGE_CHARACTERS)]);
    }
    Some(sighting)
}

/// The sighting for an input that changed something in the baseline, and nothing in the replay.
pub(super) fn no_effect(step: &StepPair<'_>, screens: Option<&ScreenPair<'_>>) -> Sighting {
    let action = step.old.step.action.to_string();
    let title = format!("{action} no longer has its effect");
    let Some(aimed) = step.new.aimed() else {
        return Sighting::new(ChangeKind::NoEffect, &line_key(&action), title);
    };
    let control = format!("{} {}", aimed.role, line_key(&aimed.label));
    let mut sighting = Sighting::new(ChangeKind::NoEffect, &control, title);
    if let Some(screens) = screens {
        let tree = &screens.new.tree;
        sighting.marks[1].extend(Mark::new(aimed.bounds, tree.viewport));
        // A label such as "Save" stands for another control on each page.
        let page = Routes::default().template(&tree.location).path;
        let effects = screens
            .changes
            .differences
            .iter()
            .flat_map(|change| &change.before);
        sighting.keys.clear();
        sighting.add_key(&format!("{page}|{control}"));
        if let Some(effect) = effects.into_iter().find(|part| part.text.contains('"')) {
            sighting.add_key(&format!("{control}|{}", line_key(&effect.text)));
        }
    }
    sighting
}

pub(super) fn other_page(step: &StepPair<'_>, screens: &ScreenPair<'_>) -> Sighting {
    let locations = [&screens.old.tree.location, &screens.new.tree.location];
    let [before, after] = locations.map(|location| Page::of(location).to_string());
    let routes = locations.map(|location| Routes::default().template(location).path);
    let title = format!("{} leads to {after}, not {before}", step.old.step.action);
    Sighting::new(ChangeKind::Location, &routes.join(">"), title)
}

/// Returns a sighting if the step met other alerts or questions than in the baseline.
pub(super) fn dialog(step: &StepPair<'_>) -> Option<Sighting> {
    let [before, after] = [step.old, step.new].map(|span| {
        let dialogs = Dialog::all_in(span).into_iter();
        Vec::from_iter(dialogs.map(|dialog| {
            format!(
                "the dialog {:?}",
                clip(&dialog.message, MAX_MESSAGE_CHARACTERS)
            )
        }))
    });
    if step.comparison.are_same_lines(&before, &after) {
        return None;
    }
    let title = match (before.first(), after.first()) {
        (Some(old), Some(new)) => format!("{old} became {new}"),
        (Some(old), None) => format!("{old} is gone"),
        (None, new) => format!("{} is new", new?),
    };
    let mut sighting = Sighting::new(ChangeKind::Dialog, &line_key(&title), title);
    sighting.lines = [before, after];
    Some(sighting)
}
