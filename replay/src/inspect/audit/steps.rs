//! Resolves a step's locators and judges its assertion again.

use retap_engine::runner::log_lines::LogMatcher;
use retap_engine::runner::model;
use retap_engine::screen::assertions;
use retap_engine::screen::locate::{self, Need};
use retap_store::{
    Action, Aimed, EventKind, Failure, FailureCode, Input, Locator, Result, Run, StepResult,
    StepSpan, StepStatus, Tree,
};

use super::{Ledger, inputs, outcome};

pub(super) fn check(run: &Run, span: &StepSpan<'_>, ledger: &mut Ledger) -> Result<()> {
    let (mut is_first, mut latest_aim) = (true, None);
    for event in span.events {
        match &event.kind {
            EventKind::Aim { element, aim } => latest_aim = Some((*element, aim)),
            EventKind::Intent {
                input,
                target: Some(aimed),
            } => {
                let (tree, own) = (
                    run.observed(aimed.observation)?,
                    own_locator(span, input, is_first),
                );
                check_aim(&tree, span, aimed, own, ledger);
                if let Some((_, aim)) = latest_aim
                    .take()
                    .filter(|(element, _)| *element == aimed.element)
                {
                    let need = own.map_or(Need::Anything, |(_, need)| need);
                    inputs::check_reach(&tree, span, (input, aimed), (aim, need), ledger);
                }
                is_first = false;
            }
            _ => {}
        }
    }
    let Some(result) = span.result else {
        return Ok(());
    };
    if (result.status == StepStatus::Passed) != result.failure.is_none() {
        let status = format!("{:?}", result.status).to_lowercase();
        ledger.mismatch(
            Some(span.index),
            "the step's status",
            status,
            outcome(result.failure.as_ref()),
        );
    }
    let code = result.failure.as_ref().map(|failure| failure.code.clone());
    match code {
        None | Some(FailureCode::AssertionFailed | FailureCode::ModelDisagreed)
            if span.step.action.is_assertion() =>
        {
            check_assertion(run, span, result, ledger)
        }
        Some(FailureCode::NotFound) if is_first => check_miss(run, span, result, ledger),
        Some(FailureCode::NotHittable) => {
            inputs::check_unreached(span, ledger);
            Ok(())
        }
        _ => inputs::check_typing(run, span, result.failure.as_ref(), ledger),
    }
}

/// The locator of the step itself that an input was aimed by. Signing in and picking an option make their own.
fn own_locator<'a>(
    span: &StepSpan<'a>,
    input: &Input,
    is_first: bool,
) -> Option<(&'a Locator, Need)> {
    let action = &span.step.action;
    match (action, input) {
        (Action::ScrollTo { container, .. }, _) => Some((container, Need::Tap)),
        (Action::Select { target, .. }, Input::Select { .. }) => Some((target, Need::Select)),
        (Action::Select { .. }, _) => None,
        (Action::Hover { .. } | Action::Reveal { .. } | Action::Swipe { .. }, _) => {
            Some((action.locators().first()?, Need::Anything))
        }
        _ => Some((
            *action.locators().first().filter(|_| is_first)?,
            Need::of(action),
        )),
    }
}

fn check_aim(
    tree: &Tree,
    span: &StepSpan<'_>,
    aimed: &Aimed,
    own: Option<(&Locator, Need)>,
    ledger: &mut Ledger,
) {
    ledger.checked.locators += 1;
    let recorded = format!(
        "{} {:?} (element {})",
        aimed.role, aimed.label, aimed.element
    );
    let is_as_recorded = tree
        .elements
        .get(aimed.element)
        .is_some_and(|it| it.role == aimed.role && it.bounds == aimed.bounds);
    let (locator, need) = own.unwrap_or((&aimed.locator, Need::Anything));
    let found = locate::resolve(locator, tree, need);
    let subject = format!("the match for {locator}");
    if !is_as_recorded {
        ledger.mismatch(Some(span.index), &subject, recorded, matched(tree, found));
    } else if found != Some(aimed.element) {
        ledger.disagreement(Some(span.index), &subject, recorded, matched(tree, found));
    }
}

fn check_miss(
    run: &Run,
    span: &StepSpan<'_>,
    result: &StepResult,
    ledger: &mut Ledger,
) -> Result<()> {
    let action = &span.step.action;
    // With a second locator or an option to find, the result does not say which one was missed.
    let is_plain = action.locators().len() == 1 && !matches!(action, Action::Select { .. });
    let own = own_locator(span, &Input::Back, true).filter(|_| is_plain);
    if let Some(((locator, need), seq)) = own.zip(result.observation) {
        let tree = run.observed(seq)?;
        ledger.checked.locators += 1;
        if let found @ Some(_) = locate::resolve(locator, &tree, need) {
            ledger.disagreement(
                Some(span.index),
                &format!("the match for {locator}"),
                "nothing",
                matched(&tree, found),
            );
        }
    }
    Ok(())
}

fn check_assertion(
    run: &Run,
    span: &StepSpan<'_>,
    result: &StepResult,
    ledger: &mut Ledger,
) -> Result<()> {
    let action = &span.step.action;
    let unseen = || {
        Err(Failure::new(
            FailureCode::AssertionFailed,
            "nothing was observed",
        ))
    };
    let derived = match action {
        Action::AssertAi { .. } => {
            let answer = span.events.iter().find_map(|it| {
                if let EventKind::ModelAnswer(it) = &it.kind {
                    Some(it)
                } else {
                    None
                }
            });
            answer.map_or_else(unseen, model::judge)
        }
        Action::AssertNoFinding { finding } => retap_engine::checks::judge_absence(
            finding.as_deref(),
            ledger.findings(run)?,
            span.index,
        ),
        Action::AssertLog { line } => LogMatcher::new(line).and_then(|matcher| {
            let is_logged = signals_since_acting(run, span).any(|signal| matcher.accepts(signal));
            if is_logged {
                Ok(())
            } else {
                Err(matcher.failure())
            }
        }),
        _ => result
            .observation
            .map(|seq| run.observed(seq))
            .transpose()?
            .map_or_else(unseen, |it| assertions::judge(action, &it)),
    };
    ledger.checked.assertions += 1;
    if derived.is_ok() != result.failure.is_none() {
        ledger.outcomes_differ(span, result.failure.as_ref(), derived.as_ref().err());
    }
    Ok(())
}

/// The surface's signals from its latest step that was no assertion up to this step's result, newest first.
fn signals_since_acting<'a>(
    run: &'a Run,
    span: &StepSpan<'_>,
) -> impl Iterator<Item = &'a retap_store::Signal> {
    let result = span
        .events
        .iter()
        .find(|event| matches!(event.kind, EventKind::Result(_)));
    let (end, surface) = (
        result.map_or(0, |event| event.seq as usize),
        Some(span.surface),
    );
    let own = run.events()[..end]
        .iter()
        .rev()
        .filter(move |event| event.surface == surface);
    own.take_while(
        |event| !matches!(&event.kind, EventKind::Step { step, .. } if !step.action.is_assertion()),
    )
    .filter_map(|event| {
        if let EventKind::Signal(signal) = &event.kind {
            Some(signal)
        } else {
            None
        }
    })
}

fn matched(tree: &Tree, found: Option<usize>) -> String {
    found.map_or("nothing".into(), |index| {
        format!("{} (element {index})", tree.elements[index].summary())
    })
}
