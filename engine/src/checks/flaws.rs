//! Turns the flaws that inspections found in a page's markup into sightings.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Flaw, FlawKind, Severity};

use super::log::{Log, inspections};
use super::network::{asset_cause, path_of};
use super::{Sighting, blocked};
use crate::screen::page::address;
use crate::screen::volatile::{mask, stable_form};

pub(super) const UNWIRED: &str = "unwired_control";

/// The part of an id that a framework makes up: React's `:r1:`, `«r1»` or `_r_1_`, and all after it, or a counter.
static GENERATED_PART: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?:[:«][rR]\w+[:»]|_[rR]_\w+?_).*|\d+"));

pub(super) fn check<'a>(log: &Log<'a>) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    for span in &log.timeline.steps {
        for inspection in inspections(span) {
            for flaw in &inspection.flaws {
                if flaw.kind == FlawKind::BrokenImage && log.is_stubbed(&flaw.subject) {
                    continue;
                }
                let Some(sighting) = describe(log, flaw) else {
                    continue;
                };
                let screen = log.timeline.screen(inspection.screen);
                let mut sighting = sighting.at(Some(span.index), screen);
                sighting.control = Some(name_of(flaw).to_owned());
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

/// Returns the cause of an `aria-controls` that names nothing. A framework numbers the ids of one component anew on
/// each page, so those that it generated count as one.
pub(super) fn dangling_cause(id: &str) -> String {
    let without_counter = GENERATED_PART.replace_all(id, "…");
    format!("dangling_aria_controls|{}", mask(&without_counter))
}

/// Returns the name of the element that has the flaw.
fn name_of(flaw: &Flaw) -> &str {
    if flaw.label.is_empty() {
        &flaw.subject
    } else {
        &flaw.label
    }
}

fn describe<'a>(log: &Log<'_>, flaw: &Flaw) -> Option<Sighting<'a>> {
    let Flaw { subject, label, .. } = flaw;
    let sighting = match flaw.kind {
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
            flaw_sighting("dangling_aria_controls", Severity::Medium, subject, title)
                .with_cause(dangling_cause(subject))
                .with_detail(format!(
                    "Its aria-controls names {subject:?}, and no element has that id."
                ))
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
        FlawKind::CoveredControl => blocked::covered(label, subject).with_detail(
            "An element with nothing in it lies over the control, and takes its taps.",
        ),
        FlawKind::CutOffControl => blocked::cut_off(subject, format!("{subject:?} is cut off"))
            .with_detail("An element that cannot be scrolled hides a half of it or more."),
        // These are merged by a check of their own.
        FlawKind::UnnamedControl => return None,
        FlawKind::SuspectedCover => return None,
    };
    Some(sighting)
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
