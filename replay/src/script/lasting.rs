//! A recorded step's action, with the selector that a kept Flow should have.

use retap_engine::screen::locate::{self, Need};
use retap_store::{Action, Locator, Result, Run, StepSpan};

/// Names each element so that on later data the step finds that one or fails.
pub(crate) fn lasting_action(run: &Run, span: &StepSpan<'_>) -> Result<Action> {
    let mut action = span.step.action.clone();
    let Some(aimed) = span.aimed() else {
        return Ok(action);
    };
    let tree = run.observed(aimed.observation)?;
    let mut need = Need::of(&action);
    // The first locator is the target. A drag has a second, for where it ends.
    for locator in action.locators_mut() {
        if !matches!(locator, Locator::Layout(_))
            && let Some(element) = locate::resolve(locator, &tree, need)
        {
            *locator = locate::make_lasting(locator, &tree, element, need);
        }
        need = Need::Anything;
    }
    Ok(action)
}
