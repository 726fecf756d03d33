//! Whether each input followed from its aim, and whether typed text was found in its field.

use retap_engine::runner::read_back;
use retap_engine::screen::locate::Need;
use retap_store::secrets::{self, Secrets};
use retap_store::{
    Action, Aim, Aimed, EventKind, Failure, FailureCode, Input, Point, Result, Run, StepSpan, Tree,
};

use super::Ledger;

/// What covers an element is an observation of its own, the `aim` event. What was done about it must follow.
pub(super) fn check_reach(
    tree: &Tree,
    span: &StepSpan<'_>,
    (input, aimed): (&Input, &Aimed),
    (aim, need): (&Aim, Need),
    ledger: &mut Ledger,
) {
    ledger.checked.aims += 1;
    let is_disabled = need != Need::Anything
        && tree
            .elements
            .get(aimed.element)
            .is_some_and(|it| !it.enabled);
    let derived = match aim {
        Aim::Ready { .. } if is_disabled => "that it is disabled".into(),
        Aim::Ready { point } if touched(input).is_none_or(|touched| touched == *point) => return,
        Aim::Ready { point } => format!("the point {},{}", point.x, point.y),
        Aim::Blocked { reason } => format!("that it {reason}"),
        Aim::UnderKeyboard => "that it is covered by the keyboard".into(),
        Aim::Stale => "that it was replaced".into(),
    };
    let recorded = touched(input).map_or("an input".into(), |point| {
        format!("an input at {},{}", point.x, point.y)
    });
    ledger.mismatch(
        Some(span.index),
        &format!("the aim at {} {:?}", aimed.role, aimed.label),
        recorded,
        derived,
    );
}

fn touched(input: &Input) -> Option<Point> {
    match input {
        Input::Tap { point }
        | Input::LongPress { point, .. }
        | Input::Hover { point }
        | Input::Fill { point, .. } => Some(*point),
        _ => None,
    }
}

/// A step that failed as not hittable must have ended on an aim or an input that came to nothing.
pub(super) fn check_unreached(span: &StepSpan<'_>, ledger: &mut Ledger) {
    let was_reached = span
        .events
        .iter()
        .rev()
        .find_map(|event| match &event.kind {
            EventKind::Aim { aim, .. } => Some(matches!(aim, Aim::Ready { .. })),
            EventKind::Outcome { failure } => Some(failure.is_none()),
            _ => None,
        });
    ledger.checked.aims += 1;
    if was_reached != Some(false) {
        ledger.mismatch(
            Some(span.index),
            "the step's target",
            "that it is not hittable",
            "nothing in its way",
        );
    }
}

/// A secret is not in the log, so a field cannot be compared with one, and nor can the bullets that hide it.
pub(super) fn check_typing(
    run: &Run,
    span: &StepSpan<'_>,
    failure: Option<&Failure>,
    ledger: &mut Ledger,
) -> Result<()> {
    let Action::Type {
        target: Some(target),
        text,
    } = &span.step.action
    else {
        return Ok(());
    };
    let is_mistyped =
        failure.is_some_and(|it| it.code == FailureCode::ActionFailed && it.actual.is_some());
    let filled = span.events.iter().rposition(|it| {
        matches!(
            it.kind,
            EventKind::Intent {
                input: Input::Fill { .. },
                ..
            }
        )
    });
    let mut after = filled
        .map_or(&[][..], |filled| &span.events[filled..])
        .iter();
    let read = after.find(|event| matches!(event.kind, EventKind::Observation { .. }));
    let Some(read) = read.filter(|_| failure.is_none() || is_mistyped) else {
        return Ok(());
    };
    let tree = run.observed(read.seq)?;
    let derived = read_back(target, text, &tree, &Secrets::default());
    let hides_secret = |text: &str| secrets::names_in(text).next().is_some();
    if hides_secret(text)
        || derived
            .as_ref()
            .is_err_and(|it| it.actual.as_deref().is_some_and(hides_secret))
    {
        ledger.secrets_typed += 1;
        return Ok(());
    }
    ledger.checked.texts += 1;
    if derived.is_err() != is_mistyped {
        ledger.outcomes_differ(span, failure, derived.as_ref().err());
    }
    Ok(())
}
