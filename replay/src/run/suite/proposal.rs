//! Proposes a replacement for a locator that no longer matches.
//!
//! The proposal is the element most like the one that the locator matched in the last passing run.
//! It is only shown: the step still fails, and no script is changed.

use std::collections::HashSet;
use std::fmt;

use retap_engine::screen::locate::{self, IntendedUse, fold};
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
/// The distance from the old element at which position no longer adds to the score.
const FAR_PIXELS: f64 = 400.0;
/// How many characters of a text are compared.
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
            "{was} may have become {element}; if so, write {selector}"
        )
    }
}

/// Makes a proposal for the run's first failed step. Returns `None` if anything cannot be read.
pub fn propose(context: &Context, run: &Run) -> Option<Proposal> {
    let timeline = run.timeline();
    let failed = timeline.steps.iter().find(|span| {
        span.result
            .is_some_and(|result| result.status == StepStatus::Failed)
    })?;
    let action = &failed.step.action;
    // An assertion that names a text tests that text, so another text is no repair.
    let tests_its_locator = matches!(
        action,
        Action::AssertAbsent { .. } | Action::AssertExists { .. } | Action::WaitFor { .. }
    );
    if tests_its_locator {
        return None;
    }
    let new_tree = run.observed(failed.result?.observation?).ok()?;
    let broken = action
        .locators()
        .into_iter()
        .find(|locator| locate::resolve(locator, &new_tree, IntendedUse::of(action)).is_none())?;

    // A script may use a locator several times, so the same use is looked up in the passing run.
    let uses_locator = |span: &&StepSpan<'_>| span.step.action.locators().contains(&broken);
    let earlier_uses = timeline.steps[..failed.index]
        .iter()
        .filter(uses_locator)
        .count();
    let passing_run = last_passing(context, run)?;
    let passing_timeline = passing_run.timeline();
    let passing_uses = passing_timeline.steps.iter().filter(uses_locator);
    let passed = passing_uses.take(earlier_uses + 1).last()?;

    let aimed_at = passed.aimed().map(|aimed| aimed.observation);
    let observation = aimed_at.or(passed.result?.observation)?;
    let old_tree = passing_run.observed(observation).ok()?;
    let old_index = locate::resolve(broken, &old_tree, IntendedUse::of(&passed.step.action))?;
    let (new_index, resemblance) = most_alike(&old_tree, old_index, &new_tree)?;
    let locator = locate::describe(&new_tree, new_index);
    Some(Proposal {
        was: old_tree.elements[old_index].summary(),
        passing_run_id: passing_run.id().to_owned(),
        element: new_tree.elements[new_index].summary(),
        selector: script::write_selector(&locator),
        locator,
        resemblance: (resemblance * 100.0).round() / 100.0,
    })
}

/// Finds the newest passing run of the same script on the same platform.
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

/// Returns the index and the score of the new element that most resembles the old one.
///
/// An element that already existed beside the old one cannot be its replacement.
fn most_alike(old_tree: &Tree, old_index: usize, new_tree: &Tree) -> Option<(usize, f64)> {
    let old = &old_tree.elements[old_index];
    let mut others: HashSet<_> = old_tree.elements.iter().map(identity).collect();
    others.remove(&identity(old));

    let mut best = None;
    for (index, element) in new_tree.elements.iter().enumerate() {
        let is_same_kind =
            element.is_control() == old.is_control() && element.editable == old.editable;
        if !is_same_kind || others.contains(&identity(element)) {
            continue;
        }
        let score = resemblance(old, element);
        if score >= MIN_RESEMBLANCE && best.is_none_or(|(_, best_score)| score > best_score) {
            best = Some((index, score));
        }
    }
    best
}

fn identity(element: &Element) -> [&str; 4] {
    [&element.role, element.name(), &element.id, &element.test_id]
}

/// Scores two elements from 0 to 1, as a weighted mean over the properties that the old one had.
fn resemblance(old: &Element, new: &Element) -> f64 {
    let weighted_scores = [
        (3.0, similarity(&old.test_id, &new.test_id)),
        (3.0, similarity(&old.id, &new.id)),
        (3.0, similarity(old.name(), new.name())),
        (2.0, similarity(field_name(old), field_name(new))),
        (2.0, similarity(&old.href, &new.href)),
        (2.0, equality(&old.role, &new.role)),
        (1.0, equality(&old.class, &new.class)),
        (2.0, Some(proximity(old, new))),
    ];
    let mut total = 0.0;
    let mut total_weight = 0.0;
    for (weight, score) in weighted_scores {
        if let Some(score) = score {
            total += weight * score;
            total_weight += weight;
        }
    }
    total / total_weight
}

fn similarity(old: &str, new: &str) -> Option<f64> {
    if old.is_empty() {
        return None;
    }
    let normalise = |text: &str| fold(&text.chars().take(MAX_COMPARED).collect::<String>());
    Some(strsim::sorensen_dice(&normalise(old), &normalise(new)))
}

fn equality(old: &str, new: &str) -> Option<f64> {
    if old.is_empty() {
        return None;
    }
    Some(if old == new { 1.0 } else { 0.0 })
}

fn proximity(old: &Element, new: &Element) -> f64 {
    let from = old.bounds.center();
    let to = new.bounds.center();
    let horizontal = f64::from(from.x) - f64::from(to.x);
    let vertical = f64::from(from.y) - f64::from(to.y);
    1.0 - (horizontal.hypot(vertical) / FAR_PIXELS).min(1.0)
}

fn field_name(element: &Element) -> &str {
    element.field.as_ref().map_or("", |field| &field.name)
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
        let then = buttons(&["Save as", "Save"]);
        let now = buttons(&["Save as", "Apply"]);
        assert_eq!(most_alike(&then, 1, &now).unwrap().0, 1);
    }

    #[test]
    fn a_removed_button_gets_no_proposal() {
        assert!(most_alike(&buttons(&["Save", "Delete"]), 0, &buttons(&["Delete"])).is_none());
    }
}
