//! A bridge as steps of the one executor: the trigger, the wait for another app, the steps there, the return.

use std::io::{self, IsTerminal};
use std::num::NonZeroU64;

use retap_store::{
    Action, Capability, Error, FailureCode, JourneyRole, LayoutTarget, Locator, Result, Step,
};

use super::compile::{at, compile_expect, placed};
use super::format::milliseconds;
use super::{Bridge, JourneyAction, JourneyStep, ReplayMode, compile_deed};

/// The steps between a Journey step's two checkpoints. A bridge's `flow` must have been inlined.
pub fn compile_action(
    index: usize,
    deed: &JourneyAction,
    app: &str,
    patience: NonZeroU64,
) -> Result<Vec<Step>> {
    let JourneyAction::Bridge(bridge) = deed else {
        return Ok(vec![compile_deed(index, deed, patience)?]);
    };
    let Bridge {
        trigger_locator,
        escape_timeout_ms,
        escaped_package_name,
        external_steps,
        ..
    } = bridge;
    let part = |role, action, patience| placed(index, deed, role, action, patience);
    let package = |package: &str, in_front| Action::AssertPackage {
        package: package.to_owned(),
        in_front,
    };
    let trigger = LayoutTarget {
        layout: trigger_locator.clone(),
        capability: Some(Capability::Clickable),
        fallback: None,
    };
    // The other app, a camera above all, need not come to rest.
    let mut steps = vec![
        Step {
            must_settle: false,
            ..part(
                JourneyRole::Action,
                Action::Tap {
                    target: trigger.into(),
                },
                patience,
            )
        },
        part(
            JourneyRole::Escape,
            package(app, false),
            escape_timeout_ms.unwrap_or(milliseconds::<3000>()),
        ),
    ];
    let in_host = escaped_package_name
        .as_ref()
        .map(|host| part(JourneyRole::Visit, package(host, true), patience));
    steps.extend(in_host.clone().filter(|_| external_steps.is_none()));
    for external in external_steps.iter().flatten() {
        let mut action = compile_deed(index, &external.deed, patience)?.action;
        demand_capability(&mut action);
        steps.extend(in_host.clone());
        steps.push(part(
            JourneyRole::Visit,
            at(&external.expected_activity),
            patience,
        ));
        steps.push(part(JourneyRole::External, action, patience));
        let expectation = |expect| compile_expect(index, deed, expect).action;
        steps.extend(
            external
                .expect
                .iter()
                .map(|it| part(JourneyRole::External, expectation(it), it.timeout_ms)),
        );
    }
    steps.push(part(
        JourneyRole::Return,
        package(app, true),
        bridge.return_timeout_ms,
    ));
    Ok(steps)
}

/// Has a match that cannot take the action give way to the element around it that can, and drops its fallback.
pub fn demand_capability(action: &mut Action) {
    let (target, capability) = match action {
        Action::Tap { target } => (target, Capability::Clickable),
        Action::LongPress { target, .. } => (target, Capability::LongClickable),
        Action::ScrollTo { container, .. } => (container, Capability::Scrollable),
        _ => return,
    };
    if let Locator::Layout(target) = target {
        (target.capability, target.fallback) = (Some(capability), None);
    }
}

/// Whether a person is there to finish a manual bridge.
pub fn is_attended() -> bool {
    io::stdin().is_terminal()
}

impl JourneyStep {
    pub fn needs_person(&self) -> bool {
        matches!(self.deed, JourneyAction::Bridge(_)) && self.replay_mode != Some(ReplayMode::Auto)
    }

    pub fn require_attendant(&self, index: usize, is_attended: bool) -> Result<()> {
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
