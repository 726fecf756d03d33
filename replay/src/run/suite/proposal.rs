//! Proposes a replacement for a locator that no longer matches.
//!
//! The proposal is the element most like the one that the locator matched in the last passing run.
//! The step still fails, whether or not `repair` then writes it.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::support::Context;
use retap_store::{
    Action, Element, Ending, Locator, Purpose, Run, RunState, StepSpan, StepStatus, Tree,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::repair::Repair;
use super::successor::most_alike;
use crate::script::{self, Script};

/// How many of the project's newest script runs are searched for a passing one.
const MAX_RUNS_SEARCHED: usize = 2000;
const MAX_RUNS_OPENED: usize = 20;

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
    /// The change to the script, as a unified diff. Absent if the step does not spell the selector out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// `--repair` wrote the change.
    pub written: bool,
    #[serde(skip)]
    pub(super) repair: Option<Repair>,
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
pub fn propose(context: &Context, script: &Script, run: &Run) -> Option<Proposal> {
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
    // A variable has another value in each run, so the uses are compared as they were written.
    let position = action
        .locators()
        .iter()
        .position(|&locator| locator == broken)?;
    let written = *failed.step.written_action().locators().get(position)?;
    let position_in = |span: &StepSpan<'_>| {
        let locators = span.step.written_action().locators();
        locators.iter().position(|&locator| locator == written)
    };
    let uses_locator = |span: &&StepSpan<'_>| position_in(span).is_some();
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
    let old_locator = *passed.step.action.locators().get(position_in(passed)?)?;
    let old_index = locate::resolve(old_locator, &old_tree, IntendedUse::of(&passed.step.action))?;
    let (new_index, resemblance) = most_alike(&old_tree, old_index, &new_tree, scope_of(broken))?;
    let old = &old_tree.elements[old_index];
    let is_a_check = action.is_assertion() || matches!(action, Action::Read { .. });
    if is_a_check && !says_the_same(old, &new_tree.elements[new_index]) {
        return None;
    }
    let locator = mended(broken, old, &new_tree, new_index, IntendedUse::of(action));
    let (repair, diff) = Repair::of(script, failed.step, broken, &locator).unzip();
    Some(Proposal {
        diff,
        written: false,
        repair,
        was: old.summary(),
        passing_run_id: passing_run.id().to_owned(),
        element: new_tree.elements[new_index].summary(),
        selector: script::write_selector(&locator),
        locator,
        resemblance: (resemblance * 100.0).round() / 100.0,
    })
}

/// A check that moved from "Payment accepted" to "Payment declined" would hide the very failure that it is for.
fn says_the_same(old: &Element, new: &Element) -> bool {
    old.editable || (old.name() == new.name() && old.text == new.text)
}

/// Returns the part of a locator that says where its element is, if it has one.
fn scope_of(locator: &Locator) -> Option<&Locator> {
    match locator {
        Locator::Query(query) => query.within.as_ref(),
        _ => None,
    }
}

/// Finds the newest passing run of the same script on the same platform.
fn last_passing(context: &Context, run: &Run) -> Option<Run> {
    let own = run.provenance();
    let entries = context.catalogue.list().into_iter();
    let scripts =
        entries.filter(|entry| entry.state == RunState::Sealed && entry.is_for(Purpose::Script));
    let passing = scripts.take(MAX_RUNS_SEARCHED).filter(|entry| {
        entry.manifest().is_ok_and(|manifest| {
            let is_same = manifest.provenance.name == own.name
                && manifest.provenance.platform == own.platform;
            is_same && manifest.outcome == Some(Ending::Completed)
        })
    });
    // Two files may give their scripts one name.
    let own_file = first_file(run);
    passing
        .take(MAX_RUNS_OPENED)
        .filter_map(|entry| entry.open().ok())
        .find(|other| first_file(other) == own_file)
}

/// Returns the name of the first file that the run has a step from. Its folder depends on where the command was run.
fn first_file(run: &Run) -> Option<OsString> {
    let timeline = run.timeline();
    let (file, _) = timeline
        .steps
        .iter()
        .find_map(|span| script::written_at(span.step))?;
    Path::new(file).file_name().map(OsStr::to_owned)
}

/// Returns a locator for the new element. It keeps the form that the author chose, if that can still single it out.
fn mended(
    broken: &Locator,
    old: &Element,
    tree: &Tree,
    index: usize,
    need: IntendedUse,
) -> Locator {
    let updated = with_new_properties(broken, old, &tree.elements[index]);
    let finds_element = locate::choose(&updated, tree, need)
        .is_ok_and(|choice| choice.element == index && choice.partial_match.is_none());
    if finds_element {
        return updated;
    }
    locate::describe_durable(tree, index)
}

fn with_new_properties(locator: &Locator, old: &Element, new: &Element) -> Locator {
    let new_id = |id: &String| {
        if *id == old.test_id {
            Some(new.test_id.clone())
        } else if *id == old.id {
            Some(new.id.clone())
        } else {
            None
        }
    };
    let mut query = match locator {
        Locator::Phrase(phrase) => {
            return Locator::Phrase(new_id(phrase).unwrap_or_else(|| new.name().to_owned()));
        }
        Locator::Layout(_) => return locator.clone(),
        Locator::Query(query) => query.clone(),
    };
    if let Some(id) = &mut query.id
        && let Some(changed) = new_id(id)
    {
        *id = changed;
    }
    if let Some(role) = &mut query.role
        && old.role != new.role
    {
        role.clone_from(&new.role);
    }
    for name in [&mut query.label, &mut query.text].into_iter().flatten() {
        if old.name() != new.name() {
            *name = new.name().into();
        }
    }
    Locator::Query(query)
}
