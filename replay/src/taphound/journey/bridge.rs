//! Compiles a bridge: the trigger, the wait for the other app, the steps there, and the return.

use std::io::{self, IsTerminal};
use std::num::NonZeroU64;

use retap_store::{
    Action, Capability, Error, FailureCode, JourneyRole, LayoutTarget, Locator, Result, Step,
};

use super::compile::{assert_activity, assertion, compile_simple_action, runner_step};
use super::format::milliseconds;
use super::{JourneyAction, JourneyStep, ReplayMode};

/// Compiles any action into the steps between its two activity checks.
///
/// A bridge's `flow` must already be inlined.
pub fn compile_action(
    index: usize,
    action: &JourneyAction,
    app: &str,
    timeout: NonZeroU64,
) -> Result<Vec<Step>> {
    let JourneyAction::Bridge(bridge) = action else {
        return Ok(vec![compile_simple_action(index, action, timeout)?]);
    };
    let step = |role, compiled, timeout| runner_step(index, action, role, compiled, timeout);

    let target = LayoutTarget {
        layout: bridge.trigger_locator.clone(),
        capability: Some(Capability::Clickable),
        fallback: None,
    };
    let tap = Action::Tap {
        target: target.into(),
    };
    let mut trigger = step(JourneyRole::Action, tap, timeout);
    // The other app may never become idle. A camera's preview keeps changing, for example.
    trigger.must_settle = false;
    let escape_timeout = bridge.escape_timeout_ms.unwrap_or(milliseconds::<3000>());
    let escape = step(
        JourneyRole::Escape,
        assert_not_in_front(app),
        escape_timeout,
    );
    let mut steps = vec![trigger, escape];

    let package_check = bridge
        .escaped_package_name
        .as_ref()
        .map(|package| step(JourneyRole::Visit, assert_in_front(package), timeout));
    // With external steps, the package is checked before each of them instead.
    if bridge.external_steps.is_none()
        && let Some(check) = &package_check
    {
        steps.push(check.clone());
    }
    for external in bridge.external_steps.iter().flatten() {
        if let Some(check) = &package_check {
            steps.push(check.clone());
        }
        let activity_check = assert_activity(&external.expected_activity);
        steps.push(step(JourneyRole::Visit, activity_check, timeout));
        let mut compiled = compile_simple_action(index, &external.action, timeout)?.action;
        require_capability(&mut compiled);
        steps.push(step(JourneyRole::External, compiled, timeout));
        if let Some(expect) = &external.expect {
            steps.push(step(
                JourneyRole::External,
                assertion(expect),
                expect.timeout_ms,
            ));
        }
    }

    steps.push(step(
        JourneyRole::Return,
        assert_in_front(app),
        bridge.return_timeout_ms,
    ));
    Ok(steps)
}

fn assert_in_front(package: &str) -> Action {
    Action::AssertPackage {
        package: package.to_owned(),
        in_front: true,
    }
}

fn assert_not_in_front(package: &str) -> Action {
    Action::AssertPackage {
        package: package.to_owned(),
        in_front: false,
    }
}

/// Requires the action's target to support the action, and removes its fallback.
///
/// If the matched element does not support the action, the element around it that does is used.
pub fn require_capability(action: &mut Action) {
    let (target, capability) = match action {
        Action::Tap { target } => (target, Capability::Clickable),
        Action::LongPress { target, .. } => (target, Capability::LongClickable),
        Action::ScrollTo { container, .. } => (container, Capability::Scrollable),
        _ => return,
    };
    if let Locator::Layout(target) = target {
        target.capability = Some(capability);
        target.fallback = None;
    }
}

/// Returns whether a person is at the terminal to finish a manual bridge.
pub fn is_attended() -> bool {
    io::stdin().is_terminal()
}

impl JourneyStep {
    /// Returns whether the step is a manual bridge.
    pub(super) fn needs_person(&self) -> bool {
        self.action.is_bridge() && self.replay_mode != Some(ReplayMode::Auto)
    }

    /// Fails if the step is a manual bridge and nobody is at the terminal.
    pub fn require_attended(&self, index: usize, is_attended: bool) -> Result<()> {
        if is_attended || !self.needs_person() {
            return Ok(());
        }
        Err(Error::check_failed(
            FailureCode::ManualStepRequired,
            format!("steps[{index}] is a manual bridge, which needs a person at the terminal"),
        )
        .hint("run it in a terminal, or give the bridge an External Flow"))
    }
}
