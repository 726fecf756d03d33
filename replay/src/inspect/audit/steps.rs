//! Resolves a step's locators and judges its assertion again, and compares that with the step's
//! result.

use retap_engine::checks;
use retap_engine::runner::log_lines::LogMatcher;
use retap_engine::runner::model;
use retap_engine::runner::{downloads, screenshots, sent_requests};
use retap_engine::screen::assertions;
use retap_engine::screen::locate::{self, IntendedUse};
use retap_store::{
    Action, EventKind, Failure, FailureCode, Input, InputTarget, Locator, LoggedEvent, Result, Run,
    Signal, StepResult, StepSpan, StepStatus, Tree,
};

use super::{AuditState, describe_outcome, inputs};

pub(super) fn check(run: &Run, span: &StepSpan<'_>, state: &mut AuditState) -> Result<()> {
    let aimed_inputs = check_aimed_inputs(run, span, state)?;
    let Some(result) = span.result else {
        return Ok(());
    };
    let failure = result.failure.as_ref();
    if (result.status == StepStatus::Passed) != failure.is_none() {
        let status = format!("{:?}", result.status).to_lowercase();
        state.mismatch(
            Some(span.index),
            "the step's status",
            status,
            describe_outcome(failure),
        );
    }
    match failure.map(|failure| &failure.code) {
        None | Some(FailureCode::AssertionFailed | FailureCode::ModelDisagreed)
            if span.step.action.is_assertion() =>
        {
            check_assertion(run, span, result, state)
        }
        None if matches!(span.step.action, Action::If { .. }) => {
            check_branch(run, span, result, state)
        }
        Some(FailureCode::NotFound) if aimed_inputs == 0 => {
            check_not_found(run, span, result, state)
        }
        Some(FailureCode::NotHittable) => {
            inputs::check_not_hittable(run, span, state);
            Ok(())
        }
        _ => inputs::check_typing(run, span, failure, state),
    }
}

/// Checks each input that the step aimed at an element, and returns how many there are.
fn check_aimed_inputs(run: &Run, span: &StepSpan<'_>, state: &mut AuditState) -> Result<usize> {
    let mut count = 0;
    let mut latest_aim = None;
    for event in span.events {
        match &event.kind {
            EventKind::Aim { element, aim } => latest_aim = Some((*element, aim)),
            EventKind::Intent {
                input,
                target: Some(target),
            } => {
                let tree = run.observed(target.observation)?;
                let own = step_locator(span, Some(input), count == 0);
                let (locator, need) = own.unwrap_or((&target.locator, IntendedUse::Anything));
                check_match(&tree, span, target, locator, need, state);
                if let Some((element, aim)) = latest_aim.take()
                    && element == target.element
                {
                    inputs::check_against_aim(&tree, span, input, target, aim, need, state);
                }
                count += 1;
            }
            _ => {}
        }
    }
    Ok(count)
}

/// Returns the step's own locator for an input. Returns `None` if the runner made up a locator, as
/// it does to sign in and to pick an option.
fn step_locator<'a>(
    span: &StepSpan<'a>,
    input: Option<&Input>,
    is_first_input: bool,
) -> Option<(&'a Locator, IntendedUse)> {
    let action = &span.step.action;
    let first_locator = action.locators().first().copied();
    match (action, input) {
        (Action::ScrollTo { container, .. }, _) => Some((container, IntendedUse::Tap)),
        (Action::Select { target, .. }, Some(Input::Select { .. })) => {
            Some((target, IntendedUse::Select))
        }
        (Action::Select { .. }, _) => None,
        (Action::Hover { .. } | Action::Reveal { .. } | Action::Swipe { .. }, _) => {
            Some((first_locator?, IntendedUse::Anything))
        }
        _ if is_first_input => Some((first_locator?, IntendedUse::of(action))),
        _ => None,
    }
}

/// Checks that the locator resolves to the element that an input was aimed at.
fn check_match(
    tree: &Tree,
    span: &StepSpan<'_>,
    target: &InputTarget,
    locator: &Locator,
    need: IntendedUse,
    state: &mut AuditState,
) {
    state.checked.locators += 1;
    let element = tree.elements.get(target.element);
    let is_as_recorded = element
        .is_some_and(|element| element.role == target.role && element.bounds == target.bounds);
    let found = locate::resolve(locator, tree, need);
    if is_as_recorded && found == Some(target.element) {
        return;
    }
    let subject = format!("the match for {locator}");
    let recorded = format!(
        "{} {:?} (element {})",
        target.role, target.label, target.element
    );
    let derived = describe_match(tree, found);
    if is_as_recorded {
        state.disagreement(Some(span.index), &subject, recorded, derived);
    } else {
        state.mismatch(Some(span.index), &subject, recorded, derived);
    }
}

/// Checks that the locator of a step that failed as not found really matches nothing.
fn check_not_found(
    run: &Run,
    span: &StepSpan<'_>,
    result: &StepResult,
    state: &mut AuditState,
) -> Result<()> {
    let action = &span.step.action;
    // If there is a second locator or an option to find, the result does not say which was missing.
    if action.locators().len() != 1 || matches!(action, Action::Select { .. }) {
        return Ok(());
    }
    let Some((locator, need)) = step_locator(span, None, true) else {
        return Ok(());
    };
    let Some(seq) = result.observation else {
        return Ok(());
    };
    let tree = run.observed(seq)?;
    state.checked.locators += 1;
    let found = locate::resolve(locator, &tree, need);
    if found.is_some() {
        let subject = format!("the match for {locator}");
        state.disagreement(
            Some(span.index),
            &subject,
            "nothing",
            describe_match(&tree, found),
        );
    }
    Ok(())
}

fn check_assertion(
    run: &Run,
    span: &StepSpan<'_>,
    result: &StepResult,
    state: &mut AuditState,
) -> Result<()> {
    let action = &span.step.action;
    let derived = match action {
        Action::AssertAi { .. } => judge_model_answer(span),
        Action::AssertNoFinding { finding } => {
            checks::judge_absence(finding.as_deref(), state.findings(run)?, span.index)
        }
        Action::AssertLog { line } => {
            LogMatcher::new(line).and_then(|matcher| judge_log(&matcher, run, span))
        }
        Action::AssertRequest(_) => {
            sent_requests::judge(events_before_result(run, span), |body| run.blob(body))
        }
        Action::AssertDownload { .. } => downloads::judge_download(run, span),
        Action::AssertScreenshot { .. } => screenshots::judge_screenshot(run, span),
        _ if action.checked_reading().is_some() => judge_reading(span),
        _ => match result.observation {
            Some(seq) => assertions::judge(action, &run.observed(seq)?),
            None => Err(nothing_observed()),
        },
    };
    state.checked.assertions += 1;
    if derived.is_ok() != result.failure.is_none() {
        state.outcomes_differ(span, result.failure.as_ref(), derived.as_ref().err());
    }
    Ok(())
}

/// Checks that the run took the branch that its observation calls for.
fn check_branch(
    run: &Run,
    span: &StepSpan<'_>,
    result: &StepResult,
    state: &mut AuditState,
) -> Result<()> {
    let (Action::If { condition, .. }, Some(seq)) = (&span.step.action, result.observation) else {
        return Ok(());
    };
    state.checked.assertions += 1;
    let holds = assertions::judge(condition, &run.observed(seq)?).is_ok();
    if result.held != Some(holds) {
        let describe = |holds: bool| {
            if holds {
                "that it holds"
            } else {
                "that it does not hold"
            }
        };
        state.disagreement(
            Some(span.index),
            &span.step.action.to_string(),
            describe(!holds),
            describe(holds),
        );
    }
    Ok(())
}

fn judge_reading(span: &StepSpan<'_>) -> Result<(), Failure> {
    let (source, check) = span
        .step
        .action
        .checked_reading()
        .ok_or_else(nothing_observed)?;
    for event in span.events {
        if let EventKind::Reading { value } = &event.kind {
            return assertions::judge_value(&source.to_string(), check, value.as_deref());
        }
    }
    Err(nothing_observed())
}

/// Returns the run's events from its start up to the step's result.
fn events_before_result<'a>(run: &'a Run, span: &StepSpan<'_>) -> &'a [LoggedEvent] {
    let result = span
        .events
        .iter()
        .find(|event| matches!(event.kind, EventKind::Result(_)));
    &run.events()[..result.map_or(0, |event| event.seq as usize)]
}

fn judge_model_answer(span: &StepSpan<'_>) -> Result<(), Failure> {
    for event in span.events {
        if let EventKind::ModelAnswer(answer) = &event.kind {
            return model::judge(answer);
        }
    }
    Err(nothing_observed())
}

fn judge_log(matcher: &LogMatcher, run: &Run, span: &StepSpan<'_>) -> Result<(), Failure> {
    let signals = signals_since_last_action(run, span);
    if signals.into_iter().any(|signal| matcher.accepts(signal)) {
        Ok(())
    } else {
        Err(matcher.failure())
    }
}

fn nothing_observed() -> Failure {
    Failure::new(FailureCode::AssertionFailed, "nothing was observed")
}

/// Returns the surface's signals between its last step that was not an assertion and this step's
/// result, newest first.
fn signals_since_last_action<'a>(run: &'a Run, span: &StepSpan<'_>) -> Vec<&'a Signal> {
    let mut signals = Vec::new();
    for event in events_before_result(run, span).iter().rev() {
        if event.surface != Some(span.surface) {
            continue;
        }
        match &event.kind {
            EventKind::Step { step, .. } if !step.action.is_assertion() => break,
            EventKind::Signal(signal) => signals.push(signal),
            _ => {}
        }
    }
    signals
}

fn describe_match(tree: &Tree, found: Option<usize>) -> String {
    match found {
        Some(index) => format!("{} (element {index})", tree.elements[index].summary()),
        None => "nothing".to_owned(),
    }
}
