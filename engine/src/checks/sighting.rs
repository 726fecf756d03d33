//! A sighting is one occurrence of a fault. The sightings of one cause are merged into a finding.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use retap_store::{Authority, Finding, Hash, Rect, Screen, Severity, SourceLocation};

use super::triggers::{self, PerformedAction};
use crate::screen::page::address;

const MAX_TITLE_CHARS: usize = 200;
const MAX_DETAIL_CHARS: usize = 2000;

pub(super) fn finding_id(cause: &str) -> String {
    Hash::of(cause.as_bytes()).short()
}

pub(super) struct Sighting<'a> {
    /// Identifies the fault, in this run and in any other.
    pub cause: String,
    pub kind: &'static str,
    pub severity: Severity,
    pub title: String,
    pub target: Option<String>,
    /// The name of the control in whose markup an inspection found the fault.
    pub control: Option<String>,
    pub detail: String,
    /// The reason why this may not be a fault. It makes the finding advisory.
    pub doubt: Option<String>,
    pub step: Option<usize>,
    /// The step that brought the fault on screen, if it was noticed only during a later step.
    pub shown_by: Option<usize>,
    pub screen: Option<&'a Screen>,
    /// The bounds of the element, if the screenshot shows it.
    pub bounds: Option<Rect>,
    pub source: Option<Box<SourceLocation>>,
    pub former_id: Option<String>,
}

impl<'a> Sighting<'a> {
    pub fn new(kind: &'static str, severity: Severity, target: &str, title: String) -> Self {
        Self {
            cause: format!("{kind}|{target}"),
            kind,
            severity,
            title,
            target: Some(target.to_owned()),
            control: None,
            detail: String::new(),
            doubt: None,
            step: None,
            shown_by: None,
            screen: None,
            bounds: None,
            source: None,
            former_id: None,
        }
    }

    pub fn with_cause(self, cause: String) -> Self {
        Self { cause, ..self }
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    pub fn with_doubt(self, doubt: &str) -> Self {
        Self {
            doubt: Some(doubt.to_owned()),
            ..self
        }
    }

    pub fn at(self, step: Option<usize>, screen: Option<&'a Screen>) -> Self {
        Self {
            step,
            screen,
            ..self
        }
    }

    fn into_finding(self, occurrences: usize) -> Finding {
        let mut detail = truncated(&self.detail, MAX_DETAIL_CHARS);
        let mut authority = Authority::Deterministic;
        if let Some(doubt) = &self.doubt {
            detail += &format!("\nAdvisory: {doubt}.");
            authority = Authority::Advisory;
        }
        let location = self.screen.map(|screen| screen.location.clone());
        Finding {
            id: finding_id(&self.cause),
            kind: self.kind.into(),
            severity: self.severity,
            authority,
            title: truncated(&self.title, MAX_TITLE_CHARS),
            screen: self.screen.map(|screen| screen.name.clone()),
            target: self
                .target
                .map(|target| truncated(&target, MAX_TITLE_CHARS)),
            url: location.filter(|location| address(location).is_some()),
            detail,
            step: self.step,
            screen_index: self.screen.map(|screen| screen.index),
            bounds: self.bounds,
            occurrences,
            trigger: None,
            expected: false,
            source: self.source,
            former_id: self.former_id,
        }
    }
}

fn truncated(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).collect()
}

/// Returns one finding for each cause, most severe first.
pub(super) fn merge(sightings: Vec<Sighting<'_>>, actions: &[PerformedAction<'_>]) -> Vec<Finding> {
    let mut by_cause: HashMap<String, Vec<Sighting<'_>>> = HashMap::new();
    for sighting in sightings {
        by_cause
            .entry(sighting.cause.clone())
            .or_default()
            .push(sighting);
    }
    let mut findings: Vec<Finding> = by_cause
        .into_values()
        .filter_map(|sightings| merge_one_cause(sightings, actions))
        .collect();
    findings.sort_by_key(|finding| {
        let is_advisory = finding.authority != Authority::Deterministic;
        (
            Reverse(finding.severity),
            is_advisory,
            finding.step,
            finding.id.clone(),
        )
    });
    findings
}

/// Builds the finding for one cause, preferring the sightings that are not in doubt.
///
/// The trigger comes from the first of them. The text comes from the first that shows the element, if any does.
fn merge_one_cause(
    sightings: Vec<Sighting<'_>>,
    actions: &[PerformedAction<'_>],
) -> Option<Finding> {
    let steps: HashSet<Option<usize>> = sightings.iter().map(|sighting| sighting.step).collect();
    let first = sightings
        .iter()
        .min_by_key(|sighting| (sighting.doubt.is_some(), sighting.step))?;
    let first_step = first.shown_by.or(first.step);
    let best = sightings.into_iter().min_by_key(|sighting| {
        (
            sighting.doubt.is_some(),
            sighting.bounds.is_none(),
            sighting.step,
        )
    })?;
    let mut finding = best.into_finding(steps.len());
    finding.trigger = first_step.and_then(|step| triggers::of_finding(&finding, step, actions));
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sure_sighting_outweighs_an_earlier_doubtful_one_of_the_same_cause() {
        let at_step = |step| {
            Sighting::new(
                "broken_link",
                Severity::Medium,
                "/help",
                "Broken link".into(),
            )
            .at(Some(step), None)
        };
        let findings = merge(
            vec![
                at_step(1).with_doubt("it may be slow"),
                at_step(2),
                at_step(2),
            ],
            &[],
        );
        assert_eq!(findings.len(), 1);
        assert_eq!(findings[0].authority, Authority::Deterministic);
        assert_eq!(findings[0].step, Some(2));
        assert_eq!(findings[0].occurrences, 2);
    }
}
