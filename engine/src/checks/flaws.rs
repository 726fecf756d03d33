//! What inspections saw in a page's markup.

use retap_store::{Flaw, FlawKind, Severity};

use super::Sighting;
use super::network::{asset_cause, path_of};
use super::visit::{Log, inspections};
use crate::screen::page::address;
use crate::screen::volatile::{mask, steady};

pub(super) const UNWIRED: &str = "unwired_control";

pub(super) fn check<'a>(log: &Log<'a>) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    for span in &log.timeline.steps {
        for inspection in inspections(span) {
            for flaw in &inspection.flaws {
                let sighting = describe(log, flaw);
                let bounds = flaw.bounds.and_then(|bounds| log.pictured(span, bounds));
                let sighting = Sighting {
                    bounds,
                    doubt: flaw.doubt.clone().or(sighting.doubt),
                    ..sighting
                };
                sightings
                    .push(sighting.at(Some(span.index), log.timeline.screen(inspection.screen)));
            }
        }
    }
    sightings
}

/// The cause of a control that does nothing, whichever check noticed.
pub(super) fn dead_control_cause(name: &str) -> String {
    format!("dead_control|{}", steady(name))
}

fn describe<'a>(log: &Log<'_>, flaw: &Flaw) -> Sighting<'a> {
    let Flaw { subject, label, .. } = flaw;
    let sighting = |kind, severity, target: &str, title: String, detail: String| Sighting {
        cause: format!("{kind}|{}", mask(target)),
        detail,
        ..Sighting::new(kind, severity, target, title)
    };
    match flaw.kind {
        FlawKind::AnchorMissing => sighting(
            "anchor_missing",
            Severity::Medium,
            &format!("#{subject}"),
            format!("The link {label:?} leads to #{subject}, which is not on the page"),
            format!("No element has the id or name {subject:?}."),
        ),
        FlawKind::DanglingAriaControls => sighting(
            "dangling_aria_controls",
            Severity::Medium,
            subject,
            format!("{label:?} says that it controls #{subject}, which is not on the page"),
            format!("Its aria-controls names {subject:?}, and no element has that id."),
        ),
        FlawKind::PlaceholderLink => Sighting {
            cause: format!("placeholder_link|{}", steady(subject)),
            ..sighting(
                "placeholder_link",
                if label.is_empty() {
                    Severity::Low
                } else {
                    Severity::Medium
                },
                subject,
                format!("The link {subject:?} leads nowhere"),
                "Its href is a placeholder, and no script handles it.".into(),
            )
        },
        FlawKind::UnwiredControl => Sighting {
            cause: dead_control_cause(subject),
            ..sighting(
                UNWIRED,
                Severity::Medium,
                subject,
                format!("The button {subject:?} is wired to nothing"),
                "It has no handler, and belongs to no form or link.".into(),
            )
        },
        FlawKind::BrokenImage => {
            let url = address(subject);
            let own = url.as_ref().filter(|url| log.is_own(url));
            let target = own.map_or(subject.clone(), path_of);
            let detail = format!("The image {label:?} could not be loaded or decoded: {subject}");
            let broken = sighting(
                "broken_image",
                Severity::Medium,
                &target,
                format!("Broken image: {target}"),
                detail,
            );
            let is_foreign = url.is_some() && own.is_none();
            let doubt = is_foreign
                .then(|| "it is on another site, which this machine may not reach".into());
            Sighting {
                cause: own.map_or(broken.cause.clone(), asset_cause),
                doubt,
                ..broken
            }
        }
        FlawKind::MixedContent => sighting(
            "mixed_content",
            Severity::Medium,
            subject,
            format!("A secure page uses {subject}"),
            "Browsers block or rewrite what an https page loads over http.".into(),
        ),
        FlawKind::HorizontalOverflow => sighting(
            "horizontal_overflow",
            Severity::Low,
            subject,
            format!("The page is wider than its viewport, because of {subject}"),
            format!("It scrolls sideways by {label}."),
        ),
    }
}
