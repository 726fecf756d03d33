//! Rewrites a recorded step's selectors so that they keep working in a saved Flow.

use retap_engine::screen::locate::{self, IntendedUse};
use retap_store::{Action, Locator, Result, Run, StepSpan};

/// Returns the step's action with selectors that find the same element when the app's data has
/// changed, or else fail.
pub(crate) fn durable_action(run: &Run, span: &StepSpan<'_>) -> Result<Action> {
    // A selector with a variable in it must find whatever the next run's value names.
    if let Some(template) = &span.step.template {
        return Ok((**template).clone());
    }
    let mut action = span.step.action.clone();
    let Some(aimed) = span.aimed() else {
        return Ok(action);
    };
    let tree = run.observed(aimed.observation)?;
    let mut need = IntendedUse::of(&action);
    // The first locator is the target. A drag has a second, for where it ends.
    for locator in action.locators_mut() {
        if !matches!(locator, Locator::Layout(_))
            && let Some(element) = locate::resolve(locator, &tree, need)
        {
            *locator = locate::make_durable(locator, &tree, element, need);
        }
        need = IntendedUse::Anything;
    }
    Ok(action)
}
