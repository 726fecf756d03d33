//! Compiles a Journey's steps into steps of the runner.
//!
//! Each step becomes a check of the activity before, the action, a check of the activity after, and
//! the expectation if it has one.

use std::num::NonZeroU64;

use retap_engine::platform::android::Config;
use retap_engine::platform::android::strict::QualifiedName;
use retap_store::{
    Action, Error, JourneyPlace, JourneyRole, LayoutTarget, Locator, LogPattern, Result, Step,
    Stroke,
};

use super::workspace::Workspace;
use super::{Condition, Expect, Journey, JourneyAction, JourneyStep, PatternKind, compile_action};
use crate::taphound::authoring::flows::inline_external_flows;

/// Compiles a whole replay: a cold launch, the wait for the first activity, and then every step.
pub fn compile_from_launch(
    workspace: &Workspace,
    config: &Config,
    journey: &Journey,
) -> Result<Vec<Step>> {
    let timeout = config.idle.timeout_ms;
    let inlined = inline_external_flows(workspace, &journey.steps)?;
    let first = &journey.steps[0];
    let opening_step = |role, action| runner_step(0, &first.action, role, action, timeout);
    let mut steps = vec![
        opening_step(JourneyRole::Launch, Action::Launch { reset: false }),
        opening_step(
            JourneyRole::Readiness,
            assert_activity(&first.activity.before),
        ),
    ];
    steps.extend(compile_steps(&inlined, &config.run.package_name, timeout)?);
    Ok(steps)
}

/// Compiles steps without a launch. `timeout` is how long a step waits for its target or activity.
pub(super) fn compile_steps(
    steps: &[JourneyStep],
    app: &str,
    timeout: NonZeroU64,
) -> Result<Vec<Step>> {
    let mut compiled = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let checkpoint = |role, activity| {
            runner_step(
                index,
                &step.action,
                role,
                assert_activity(activity),
                timeout,
            )
        };
        compiled.push(checkpoint(JourneyRole::Before, &step.activity.before));
        compiled.extend(compile_action(index, &step.action, app, timeout)?);
        compiled.push(checkpoint(JourneyRole::After, &step.activity.after));
        if let Some(expect) = &step.expect {
            compiled.push(compile_expect(index, &step.action, expect));
        }
    }
    Ok(compiled)
}

/// Compiles the expectation of the Journey's step at `index`.
pub fn compile_expect(index: usize, action: &JourneyAction, expect: &Expect) -> Step {
    runner_step(
        index,
        action,
        JourneyRole::Expect,
        assertion(expect),
        expect.timeout_ms,
    )
}

/// Compiles an action that is not a bridge, without the checks around it.
pub(super) fn compile_simple_action(
    index: usize,
    action: &JourneyAction,
    timeout: NonZeroU64,
) -> Result<Step> {
    let compiled = match action {
        JourneyAction::Click { .. } => Action::Tap {
            target: target_of(action),
        },
        JourneyAction::LongClick { duration_ms, .. } => Action::LongPress {
            target: target_of(action),
            duration_ms: duration_ms.get(),
        },
        JourneyAction::InputText { text } => Action::Type {
            target: None,
            text: text.clone(),
        },
        JourneyAction::Swipe {
            direction,
            distance_percent,
            duration_ms,
            ..
        } => Action::Stroke {
            target: target_of(action),
            stroke: Stroke {
                direction: *direction,
                distance: *distance_percent,
                duration_ms: duration_ms.get(),
            },
        },
        JourneyAction::ScrollTo {
            container,
            direction,
            max_swipes,
            distance_percent,
            duration_ms,
            ..
        } => Action::ScrollTo {
            target: target_of(action),
            container: container.clone().into(),
            stroke: Stroke {
                direction: *direction,
                distance: *distance_percent,
                duration_ms: duration_ms.get(),
            },
            max_swipes: *max_swipes,
        },
        JourneyAction::Back {} => Action::Back,
        JourneyAction::Wait {} => Action::Settle,
        JourneyAction::Bridge(_) => {
            return Err(Error::internal(format!(
                "steps[{index}] is a bridge, which is no single action"
            )));
        }
    };
    Ok(runner_step(
        index,
        action,
        JourneyRole::Action,
        compiled,
        timeout,
    ))
}

fn target_of(action: &JourneyAction) -> Locator {
    let first_locator = action.locators().first().copied();
    let target = LayoutTarget {
        layout: first_locator.cloned().unwrap_or_default(),
        capability: None,
        fallback: action.fallback_label().map(str::to_owned),
    };
    target.into()
}

/// Wraps `action` in a step that records which step of the Journey it came from, and in what role.
pub(super) fn runner_step(
    index: usize,
    journey_action: &JourneyAction,
    role: JourneyRole,
    action: Action,
    timeout: NonZeroU64,
) -> Step {
    Step {
        timeout_ms: Some(timeout.get()),
        must_settle: role == JourneyRole::Action,
        source: Some(format!("steps[{index}]")),
        journey: Some(JourneyPlace {
            step: index,
            action: journey_action.name().into(),
            role,
        }),
        ..action.into()
    }
}

pub(super) fn assert_activity(activity: &QualifiedName) -> Action {
    Action::AssertActivity {
        activity: activity.to_string(),
        package: None,
    }
}

/// Returns the runner's action that checks an expectation.
pub(super) fn assertion(expect: &Expect) -> Action {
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
