//! When a locator stops matching, proposes the element most like the one it matched in the last passing run.
//! A proposal is only ever shown: the step has failed, and no script is changed.

use std::collections::HashSet;
use std::fmt;

use retap_engine::screen::locate::{self, Need, fold};
use retap_engine::support::Context;
use retap_store::{
    Action, Element, Ending, Locator, Purpose, Run, RunState, StepSpan, StepStatus, Tree,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::script;

/// How many of the project's newest script runs are searched for a passing one.
const MAX_RUNS_SEARCHED: usize = 2000;
const MIN_RESEMBLANCE: f64 = 0.45;
/// An element this far from where the old one stood gains nothing by its place.
const FAR_PIXELS: f64 = 400.0;
const MAX_COMPARED: usize = 200;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    /// What the locator matched then, as in `button "Save"`.
    pub was: String,
    /// The run in which it did.
    pub passing_run_id: String,
    /// What is most like it now.
    pub element: String,
    pub locator: Locator,
    /// The locator as a Flow spells it.
    pub selector: String,
    /// From 0 to 1.
    pub resemblance: f64,
}

impl fmt::Display for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            was,
            element,
            selector,
            ..
        } = self;
        write!(
            formatter,
            "it last matched {was}, which {element} most resembles; if that is meant, write {selector}"
        )
    }
}

/// For the first failed step of a script's run. Whatever cannot be read gives no proposal.
pub fn propose(context: &Context, run: &Run) -> Option<Proposal> {
    let timeline = run.timeline();
    let failed = timeline.steps.iter().find(|span| {
        span.result
            .is_some_and(|it| it.status == StepStatus::Failed)
    })?;
    let (action, now) = (
        &failed.step.action,
        run.observed(failed.result?.observation?).ok()?,
    );
    let lost = action
        .locators()
        .into_iter()
        .find(|it| locate::resolve(it, &now, Need::of(action)).is_none())?;
    if matches!(action, Action::AssertAbsent { .. }) {
        return None;
    }
    let passing = last_passing(context, run)?;
    let uses_it = |span: &&StepSpan<'_>| span.step.action.locators().contains(&lost);
    let occurrence = timeline.steps[..failed.index]
        .iter()
        .filter(uses_it)
        .count();
    let earlier = passing.timeline();
    let span = earlier
        .steps
        .iter()
        .filter(uses_it)
        .take(occurrence + 1)
        .last()?;
    let then = passing
        .observed(
            span.aimed()
                .map(|aimed| aimed.observation)
                .or(span.result?.observation)?,
        )
        .ok()?;
    let was = locate::resolve(lost, &then, Need::of(&span.step.action))?;
    let (element, resemblance) = most_alike(&then, was, &now)?;
    let locator = locate::describe(&now, element);
    Some(Proposal {
        was: then.elements[was].summary(),
        passing_run_id: passing.id().to_owned(),
        element: now.elements[element].summary(),
        selector: script::write_selector(&locator),
        locator,
        resemblance: (resemblance * 100.0).round() / 100.0,
    })
}

fn last_passing(context: &Context, run: &Run) -> Option<Run> {
    let own = run.provenance();
    let entries = context.catalogue.list().into_iter();
    let scripts =
        entries.filter(|entry| entry.state == RunState::Sealed && entry.is_for(Purpose::Script));
    let passing = scripts.take(MAX_RUNS_SEARCHED).find(|entry| {
        entry.manifest().is_ok_and(|manifest| {
            let is_same = manifest.provenance.name == own.name
                && manifest.provenance.platform == own.platform;
            is_same && manifest.outcome == Some(Ending::Completed)
        })
    });
    passing?.open().ok()
}

/// An element that stood beside the old one and is still there is not what the old one became.
fn most_alike(then: &Tree, was: usize, now: &Tree) -> Option<(usize, f64)> {
    let identity = |it: &Element| {
        (
            it.role.clone(),
            it.name().to_owned(),
            it.id.clone(),
            it.test_id.clone(),
        )
    };
    let old = &then.elements[was];
    let bystanders: HashSet<_> = then
        .elements
        .iter()
        .map(identity)
        .filter(|it| *it != identity(old))
        .collect();
    let candidates = now.elements.iter().enumerate().filter(|(_, element)| {
        element.is_control() == old.is_control()
            && element.editable == old.editable
            && !bystanders.contains(&identity(element))
    });
    let scored = candidates.map(|(index, element)| (index, resemblance(old, element)));
    scored
        .filter(|(_, score)| *score >= MIN_RESEMBLANCE)
        .min_by(|a, b| b.1.total_cmp(&a.1))
}

/// A weighted mean over the traits that the old element had.
fn resemblance(old: &Element, new: &Element) -> f64 {
    let short = |text: &str| fold(&text.chars().take(MAX_COMPARED).collect::<String>());
    let alike = |old: &str, new: &str| {
        (!old.is_empty()).then(|| strsim::sorensen_dice(&short(old), &short(new)))
    };
    let same = |old: &str, new: &str| (!old.is_empty()).then_some(f64::from(old == new));
    let field_name = |element: &Element| {
        element
            .field
            .as_ref()
            .map(|field| field.name.clone())
            .unwrap_or_default()
    };
    let (from, to) = (old.bounds.center(), new.bounds.center());
    let distance = (f64::from(from.x) - f64::from(to.x)).hypot(f64::from(from.y) - f64::from(to.y));
    let traits = [
        (3.0, alike(&old.test_id, &new.test_id)),
        (3.0, alike(&old.id, &new.id)),
        (3.0, alike(old.name(), new.name())),
        (2.0, alike(&field_name(old), &field_name(new))),
        (2.0, alike(&old.href, &new.href)),
        (2.0, same(&old.role, &new.role)),
        (1.0, same(&old.class, &new.class)),
        (2.0, Some(1.0 - (distance / FAR_PIXELS).min(1.0))),
    ];
    let present = || {
        traits
            .iter()
            .filter_map(|(weight, score)| Some((weight, (*score)?)))
    };
    present().map(|(weight, score)| weight * score).sum::<f64>()
        / present().map(|(weight, _)| weight).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use retap_store::Rect;

    use super::*;

    fn buttons(labels: &[&str]) -> Tree {
        let button = |(position, label): (usize, &&str)| Element {
            role: "button".into(),
            class: "button".into(),
            label: label.to_string(),
            clickable: true,
            bounds: Rect {
                x: 100 * position as i32,
                y: 0,
                width: 80,
                height: 30,
            },
            ..Element::default()
        };
        Tree {
            elements: labels.iter().enumerate().map(button).collect(),
            ..Tree::default()
        }
    }

    #[test]
    fn a_renamed_button_is_proposed_even_if_a_neighbour_reads_more_alike() {
        let (then, now) = (
            buttons(&["Save as", "Save"]),
            buttons(&["Save as", "Apply"]),
        );
        assert_eq!(most_alike(&then, 1, &now).unwrap().0, 1);
    }

    #[test]
    fn a_removed_button_gets_no_proposal() {
        assert!(most_alike(&buttons(&["Save", "Delete"]), 0, &buttons(&["Delete"])).is_none());
    }
}
