//! Finds controls that have no accessible name. An app may have hundreds, so each kind of control gives one finding.

use std::collections::{BTreeMap, HashSet};

use retap_store::{FlawKind, Rect, Result, Screen, Severity, Tree};

use super::Sighting;
use super::log::{Log, inspections};
use crate::screen::page::address;
use crate::screen::volatile::stable_form;

const UNNAMED: &str = "unnamed_control";
const MAX_LISTED: usize = 12;

/// One control without a name.
struct Unnamed<'a> {
    /// A selector, or a native control's id or class.
    description: String,
    step: usize,
    screen: &'a Screen,
    bounds: Option<Rect>,
}

pub(super) fn check<'a>(log: &'a Log<'a>) -> Result<Vec<Sighting<'a>>> {
    let mut by_kind: BTreeMap<&str, Vec<Unnamed<'a>>> = BTreeMap::new();
    let mut seen = HashSet::new();
    let mut add = |role: &str, unnamed: Unnamed<'a>| {
        if seen.insert(stable_form(&unnamed.description)) {
            by_kind.entry(kind_of(role)).or_default().push(unnamed);
        }
    };
    for span in &log.timeline.steps {
        for inspection in inspections(span) {
            let Some(screen) = log.timeline.screen(inspection.screen) else {
                continue;
            };
            for flaw in &inspection.flaws {
                if flaw.kind != FlawKind::UnnamedControl {
                    continue;
                }
                let unnamed = Unnamed {
                    description: flaw.subject.clone(),
                    step: span.index,
                    screen,
                    bounds: flaw
                        .bounds
                        .and_then(|bounds| log.visible_bounds(span, bounds)),
                };
                add(&flaw.label, unnamed);
            }
        }
        if let Some(screen) = log.timeline.screen_after(span)
            && address(&screen.location).is_none()
        {
            let tree = log.tree(screen.tree)?;
            for unnamed in unnamed_native_buttons(&tree, span.index, screen) {
                add("button", unnamed);
            }
        }
    }
    let described = by_kind.iter().map(|(kind, all)| describe(kind, all));
    Ok(described.flatten().collect())
}

fn kind_of(role: &str) -> &'static str {
    match role {
        "link" => "link",
        "button" | "tab" | "menuitem" => "button",
        _ => "field",
    }
}

/// A native screen has no inspection. A screen reader names a button there by whatever is inside it.
fn unnamed_native_buttons<'a>(tree: &Tree, step: usize, screen: &'a Screen) -> Vec<Unnamed<'a>> {
    let mut found = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        if element.role != "button" || !element.hittable || !element.clickable {
            continue;
        }
        let whole = &tree.elements[index..tree.descendants(index).end];
        if whole.iter().all(|part| part.name().is_empty()) {
            found.push(Unnamed {
                description: format!("{} {}", element.class, element.id)
                    .trim()
                    .to_owned(),
                step,
                screen,
                bounds: element.bounds.visible_in(tree.viewport),
            });
        }
    }
    found
}

fn describe<'a>(kind: &str, all: &[Unnamed<'a>]) -> Option<Sighting<'a>> {
    let first = all.first()?;
    let shown = all.iter().find(|one| one.bounds.is_some()).unwrap_or(first);
    let title = match all.len() {
        1 => format!("A {kind} has no accessible name: {}", shown.description),
        count => format!(
            "{count} kinds of {kind} have no accessible name, such as {}",
            shown.description
        ),
    };
    let mut detail = format!("A screen reader cannot say what such a {kind} is for.");
    for one in all.iter().take(MAX_LISTED) {
        detail += &format!("\n{} on {:?}", one.description, one.screen.name);
    }
    let mut sighting = Sighting::new(UNNAMED, Severity::Low, &shown.description, title)
        .with_cause(format!("{UNNAMED}|{kind}"))
        .with_detail(detail)
        .with_doubt("it may be clear to those who see it")
        .at(Some(shown.step), Some(shown.screen));
    sighting.bounds = shown.bounds;
    Some(sighting)
}
