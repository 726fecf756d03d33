//! Finds the steps of an exploration after which the screen could not be read.

use retap_store::Timeline;

use crate::runner::is_unreadable;

pub(super) const REMEDY: &str = "look for what freezes the app there; a screen that never stops changing needs a resident reader, \
     which `retap doctor android` checks";

/// Describes each such screen once, as in `the screen after button "Cacti" could not be read (...)`.
pub(super) fn screens(timeline: &Timeline<'_>) -> Vec<String> {
    let mut screens = Vec::new();
    let mut was_unreadable = false;
    for span in &timeline.steps {
        let failure = span.result.and_then(|result| result.failure.as_ref());
        let failure = failure.filter(|failure| is_unreadable(failure));
        // The steps that follow on the same screen did not lead there.
        if let Some(failure) = failure
            && !was_unreadable
        {
            let action = match span.aimed() {
                Some(target) if !target.label.is_empty() => {
                    format!("{} {:?}", target.role, target.label)
                }
                _ => format!("`{}`", span.step.action),
            };
            let cause = failure
                .message
                .trim_start_matches("cannot read the screen: ");
            let screen = format!("the screen after {action} could not be read ({cause})");
            if !screens.contains(&screen) {
                screens.push(screen);
            }
        }
        was_unreadable = failure.is_some();
    }
    screens
}
