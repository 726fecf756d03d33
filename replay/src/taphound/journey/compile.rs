//! A Journey's steps as steps of the one executor: the check before, the action, the check after, the expectation.

use std::num::NonZeroU64;

use retap_engine::platform::android::strict::QualifiedName;
use retap_store::{
    Action, Error, JourneyPlace, JourneyRole, LayoutTarget, Locator, LogPattern, Result, Step,
    Stroke,
};

use super::{Condition, Expect, JourneyAction, JourneyStep, PatternKind, compile_action};

/// `patience` is how long a step waits for its target or its activity.
pub fn compile_steps(steps: &[JourneyStep], app: &str, patience: NonZeroU64) -> Result<Vec<Step>> {
    let compiled = steps
        .iter()
        .enumerate()
        .map(|(index, step)| compile_step(index, step, app, patience));
    Ok(compiled.collect::<Result<Vec<_>>>()?.concat())
}

/// A cold launch, and the wait for the activity on which the first step begins.
pub fn opening_steps(first: &JourneyStep, patience: NonZeroU64) -> [Step; 2] {
    [
        (JourneyRole::Launch, Action::Launch { reset: false }),
        (JourneyRole::Readiness, at(&first.activity.before)),
    ]
    .map(|(role, action)| placed(0, &first.deed, role, action, patience))
}

fn compile_step(
    index: usize,
    step: &JourneyStep,
    app: &str,
    patience: NonZeroU64,
) -> Result<Vec<Step>> {
    let checkpoint = |role, activity| placed(index, &step.deed, role, at(activity), patience);
    let mut steps = vec![checkpoint(JourneyRole::Before, &step.activity.before)];
    steps.extend(compile_action(index, &step.deed, app, patience)?);
    steps.push(checkpoint(JourneyRole::After, &step.activity.after));
    steps.extend(
        step.expect
            .iter()
            .map(|expect| compile_expect(index, &step.deed, expect)),
    );
    Ok(steps)
}

pub fn compile_expect(index: usize, deed: &JourneyAction, expect: &Expect) -> Step {
    placed(
        index,
        deed,
        JourneyRole::Expect,
        assertion(expect),
        expect.timeout_ms,
    )
}

/// The action alone.
pub fn compile_deed(index: usize, deed: &JourneyAction, patience: NonZeroU64) -> Result<Step> {
    let target = || -> Locator {
        let layout = deed
            .locators()
            .first()
            .copied()
            .cloned()
            .unwrap_or_default();
        LayoutTarget {
            layout,
            capability: None,
            fallback: deed.fallback_label().map(str::to_owned),
        }
        .into()
    };
    let action = match *deed {
        JourneyAction::Click { .. } => Action::Tap { target: target() },
        JourneyAction::LongClick { duration_ms, .. } => Action::LongPress {
            target: target(),
            duration_ms: duration_ms.get(),
        },
        JourneyAction::InputText { ref text } => Action::Type {
            target: None,
            text: text.clone(),
        },
        JourneyAction::Swipe {
            direction,
            distance_percent: distance,
            duration_ms,
            ..
        } => Action::Stroke {
            target: target(),
            stroke: Stroke {
                direction,
                distance,
                duration_ms: duration_ms.get(),
            },
        },
        JourneyAction::ScrollTo {
            ref container,
            direction,
            max_swipes,
            distance_percent: distance,
            duration_ms,
            ..
        } => {
            let stroke = Stroke {
                direction,
                distance,
                duration_ms: duration_ms.get(),
            };
            Action::ScrollTo {
                target: target(),
                container: container.clone().into(),
                stroke,
                max_swipes,
            }
        }
        JourneyAction::Back {} => Action::Back,
        JourneyAction::Wait {} => Action::Settle,
        JourneyAction::Bridge(_) => {
            return Err(Error::internal(format!(
                "steps[{index}] is a bridge, which is no single action"
            )));
        }
    };
    Ok(placed(index, deed, JourneyRole::Action, action, patience))
}

pub(super) fn placed(
    index: usize,
    deed: &JourneyAction,
    role: JourneyRole,
    action: Action,
    patience: NonZeroU64,
) -> Step {
    Step {
        timeout_ms: Some(patience.get()),
        must_settle: role == JourneyRole::Action,
        source: Some(format!("steps[{index}]")),
        journey: Some(JourneyPlace {
            step: index,
            action: deed.name().into(),
            role,
        }),
        ..action.into()
    }
}

pub(super) fn at(activity: &QualifiedName) -> Action {
    Action::AssertActivity {
        activity: activity.to_string(),
        package: None,
    }
}

fn assertion(expect: &Expect) -> Action {
    match &expect.condition {
        Condition::Activity { value } => Action::AssertActivity {
            activity: value.to_string(),
            package: expect.package_name.as_deref().map(str::to_owned),
        },
        Condition::Element { locator } => Action::AssertExists {
            target: locator.clone().into(),
        },
        Condition::Logcat {
            tag,
            level,
            pattern,
            matching,
        } => Action::AssertLog {
            line: log_pattern(tag, level, pattern, *matching),
        },
    }
}

pub(super) fn log_pattern(
    tag: &str,
    level: &Option<String>,
    pattern: &str,
    kind: PatternKind,
) -> LogPattern {
    LogPattern {
        tag: tag.to_owned(),
        level: level.clone(),
        pattern: pattern.to_owned(),
        regex: kind == PatternKind::Regex,
    }
}
