//! Adapts the steps of format 1 recordings to the current locator rules.
//!
//! Format 1 matched inside words and took the first of several matching controls. Its runs must
//! still replay as they were recorded.

use retap_engine::screen::assertions;
use retap_engine::screen::locate::{self, IntendedUse};
use retap_store::{Action, Result, Run, StepSpan};

const LAST_FORMAT_WITH_LOOSE_MATCHING: u32 = 1;

/// Returns an action that has, under the current rules, the effect that a passed step had.
pub(super) fn equivalent_action(run: &Run, span: &StepSpan<'_>) -> Result<Action> {
    let mut action = span.step.action.clone();
    if run.manifest().format > LAST_FORMAT_WITH_LOOSE_MATCHING {
        return Ok(action);
    }
    if action.is_assertion() {
        let Some(seq) = span.result.and_then(|result| result.observation) else {
            return Ok(action);
        };
        // The replay still compares the screen with the one on which the assertion held.
        let still_holds = assertions::judge(&action, &run.observed(seq)?).is_ok();
        return Ok(if still_holds { action } else { Action::Settle });
    }
    let is_by_target = !matches!(action, Action::ScrollTo { .. });
    let need = IntendedUse::of(&action);
    if let Some(aimed) = span.aimed()
        && is_by_target
        && aimed.role != "option"
        && let Some(target) = action.locators_mut().into_iter().next()
    {
        let tree = run.observed(aimed.observation)?;
        let choice = locate::choose(target, &tree, need);
        let is_the_same = choice.is_ok_and(|choice| choice.element == aimed.element);
        if !is_the_same && aimed.element < tree.elements.len() {
            *target = locate::describe(&tree, aimed.element);
        }
    }
    Ok(action)
}
