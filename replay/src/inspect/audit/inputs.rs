//! Checks that each input followed from its `aim` event, and that typed text arrived in its field.

use retap_engine::runner::read_back;
use retap_engine::screen::locate::IntendedUse;
use retap_store::secrets::{self, Secrets};
use retap_store::{
    Action, Aim, EventKind, Failure, FailureCode, Input, InputTarget, LoggedEvent, Point, Result,
    Run, StepSpan, Tree,
};

use super::AuditState;

/// Checks an input against the `aim` event before it, which records whether the element could be
/// hit, and at which point.
pub(super) fn check_against_aim(
    tree: &Tree,
    span: &StepSpan<'_>,
    input: &Input,
    target: &InputTarget,
    aim: &Aim,
    need: IntendedUse,
    state: &mut AuditState,
) {
    state.checked.aims += 1;
    let element = tree.elements.get(target.element);
    let is_disabled =
        need != IntendedUse::Anything && element.is_some_and(|element| !element.enabled);
    let input_point = point_of(input);
    let derived = match aim {
        Aim::Ready { .. } if is_disabled => "that it is disabled".into(),
        Aim::Ready { point } if input_point.is_none_or(|actual| actual == *point) => return,
        Aim::Ready { point } => format!("the point {},{}", point.x, point.y),
        Aim::Blocked { reason } => format!("that it {reason}"),
        Aim::UnderKeyboard => "that it is covered by the keyboard".into(),
        Aim::UnderBanner => "that it is covered by a notification".into(),
        Aim::Stale => "that it was replaced".into(),
    };
    let recorded = match input_point {
        Some(point) => format!("an input at {},{}", point.x, point.y),
        None => "an input".to_owned(),
    };
    let subject = format!("the aim at {} {:?}", target.role, target.label);
    state.mismatch(Some(span.index), &subject, recorded, derived);
}

fn point_of(input: &Input) -> Option<Point> {
    match input {
        Input::Tap { point }
        | Input::Click { point, .. }
        | Input::LongPress { point, .. }
        | Input::Hover { point }
        | Input::Fill { point, .. } => Some(*point),
        _ => None,
    }
}

/// Checks that a step that failed as not hittable ended with a failed aim or a failed input.
pub(super) fn check_not_hittable(run: &Run, span: &StepSpan<'_>, state: &mut AuditState) {
    // A step that types is logged once it has found its field, so its aims may come before it.
    let first_seq = span.events.first().map_or(0, |event| event.seq);
    let earlier = run.events()[..first_seq as usize].iter().rev();
    let is_result = |event: &LoggedEvent| matches!(event.kind, EventKind::Result(_));
    let since_last_result = earlier.take_while(|event| !is_result(event));
    let own = span.events.split(is_result).next().unwrap_or_default();
    let last_attempt_succeeded =
        own.iter()
            .rev()
            .chain(since_last_result)
            .find_map(|event| match &event.kind {
                EventKind::Aim { aim, .. } => Some(matches!(aim, Aim::Ready { .. })),
                EventKind::Outcome { failure } => Some(failure.is_none()),
                _ => None,
            });
    state.checked.aims += 1;
    if last_attempt_succeeded != Some(false) {
        state.mismatch(
            Some(span.index),
            "the step's target",
            "that it is not hittable",
            "nothing in its way",
        );
    }
}

/// Reads a `type` step's text back from the next observation, and checks that the step's result
/// agrees.
pub(super) fn check_typing(
    run: &Run,
    span: &StepSpan<'_>,
    failure: Option<&Failure>,
    state: &mut AuditState,
) -> Result<()> {
    let Action::Type {
        target: Some(target),
        text,
    } = &span.step.action
    else {
        return Ok(());
    };
    let failed_read_back = failure.is_some_and(|failure| {
        failure.code == FailureCode::ActionFailed && failure.actual.is_some()
    });
    if failure.is_some() && !failed_read_back {
        return Ok(());
    }
    let Some(seq) = observation_after_fill(span) else {
        return Ok(());
    };
    let tree = run.observed(seq)?;
    let derived_failure = read_back(target, text, &tree, &Secrets::default()).err();

    // The log does not hold secrets, so neither a field's value nor the bullets that hide it can be
    // compared with one.
    let has_secret = |text: &str| secrets::names_in(text).next().is_some();
    let actual = derived_failure
        .as_ref()
        .and_then(|failure| failure.actual.as_deref());
    if has_secret(text) || actual.is_some_and(has_secret) {
        state.secrets_typed += 1;
        return Ok(());
    }
    state.checked.texts += 1;
    if derived_failure.is_some() != failed_read_back {
        state.outcomes_differ(span, failure, derived_failure.as_ref());
    }
    Ok(())
}

/// Returns the `seq` of the first observation after the step last filled a field.
fn observation_after_fill(span: &StepSpan<'_>) -> Option<u64> {
    let is_fill = |kind: &EventKind| {
        matches!(
            kind,
            EventKind::Intent {
                input: Input::Fill { .. },
                ..
            }
        )
    };
    let fill = span.events.iter().rposition(|event| is_fill(&event.kind))?;
    let mut later = span.events[fill..].iter();
    let observation = later.find(|event| matches!(event.kind, EventKind::Observation { .. }))?;
    Some(observation.seq)
}
