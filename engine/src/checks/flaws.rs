//! Turns the flaws that inspections found in a page's markup into sightings.

use retap_store::{Flaw, FlawKind, Severity};

use super::Sighting;
use super::log::{Log, inspections};
use super::network::{asset_cause, path_of};
use crate::screen::page::address;
use crate::screen::volatile::{mask, stable_form};

pub(super) const UNWIRED: &str = "unwired_control";

pub(super) fn check<'a>(log: &Log<'a>) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    for span in &log.timeline.steps {
        for inspection in inspections(span) {
            for flaw in &inspection.flaws {
                if flaw.kind == FlawKind::BrokenImage && log.is_stubbed(&flaw.subject) {
                    continue;
                }
                let screen = log.timeline.screen(inspection.screen);
                let mut sighting = describe(log, flaw).at(Some(span.index), screen);
                sighting.bounds = flaw
                    .bounds
                    .and_then(|bounds| log.visible_bounds(span, bounds));
                if let Some(doubt) = &flaw.doubt {
                    sighting = sighting.with_doubt(doubt);
                }
                sightings.push(sighting);
            }
        }
    }
    sightings
}

/// Returns the cause of a control that does nothing. It is the same whichever check noticed.
pub(super) fn dead_control_cause(name: &str) -> String {
    format!("dead_control|{}", stable_form(name))
}

fn describe<'a>(log: &Log<'_>, flaw: &Flaw) -> Sighting<'a> {
    let Flaw { subject, label, .. } = flaw;
    match flaw.kind {
        FlawKind::AnchorMissing => {
            let title = format!("The link {label:?} leads to #{subject}, which is not on the page");
            flaw_sighting(
                "anchor_missing",
                Severity::Medium,
                &format!("#{subject}"),
                title,
            )
            .with_detail(format!("No element has the id or name {subject:?}."))
        }
        FlawKind::DanglingAriaControls => {
            let title =
                format!("{label:?} says that it controls #{subject}, which is not on the page");
            flaw_sighting("dangling_aria_controls", Severity::Medium, subject, title).with_detail(
                format!("Its aria-controls names {subject:?}, and no element has that id."),
            )
        }
        FlawKind::PlaceholderLink => {
            let severity = if label.is_empty() {
                Severity::Low
            } else {
                Severity::Medium
            };
            let title = format!("The link {subject:?} leads nowhere");
            Sighting::new("placeholder_link", severity, subject, title)
                .with_cause(format!("placeholder_link|{}", stable_form(subject)))
                .with_detail("Its href is a placeholder, and no script handles it.")
        }
        FlawKind::UnwiredControl => {
            let title = format!("The button {subject:?} is wired to nothing");
            Sighting::new(UNWIRED, Severity::Medium, subject, title)
                .with_cause(dead_control_cause(subject))
                .with_detail("It has no handler, and belongs to no form or link.")
        }
        FlawKind::BrokenImage => broken_image(log, subject, label),
        FlawKind::MixedContent => {
            let title = format!("A secure page uses {subject}");
            flaw_sighting("mixed_content", Severity::Medium, subject, title)
                .with_detail("Browsers block or rewrite what an https page loads over http.")
        }
        FlawKind::HorizontalOverflow => {
            let title = format!("The page is wider than its viewport, because of {subject}");
            flaw_sighting("horizontal_overflow", Severity::Low, subject, title)
                .with_detail(format!("It scrolls sideways by {label}."))
        }
    }
}

/// Builds a sighting whose cause leaves out the volatile parts of the target.
fn flaw_sighting<'a>(
    kind: &'static str,
    severity: Severity,
    target: &str,
    title: String,
) -> Sighting<'a> {
    Sighting::new(kind, severity, target, title).with_cause(format!("{kind}|{}", mask(target)))
}

fn broken_image<'a>(log: &Log<'_>, source: &str, label: &str) -> Sighting<'a> {
    let named = |target: &str| {
        let title = format!("Broken image: {target}");
        let detail = format!("The image {label:?} could not be loaded or decoded: {source}");
        flaw_sighting("broken_image", Severity::Medium, target, title).with_detail(detail)
    };
    match address(source) {
        Some(url) if log.is_own(&url) => named(&path_of(&url)).with_cause(asset_cause(&url)),
        Some(_) => {
            named(source).with_doubt("it is on another site, which this machine may not reach")
        }
        None => named(source),
    }
}
