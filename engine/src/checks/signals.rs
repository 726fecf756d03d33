//! Finds crashes, uncaught exceptions, refused sign-ins and failed assertions.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Action, FailureCode, Rect, Severity, Signal, StepSpan, StepStatus, step_name};

use super::log::Log;
use super::{Sighting, exceptions};
use crate::screen::locate::{self, IntendedUse};
use crate::screen::page::address;
use crate::screen::volatile::{mask, without_numbers};

pub(super) const ASSERTION_FAILED: &str = "flow_assertion_failed";

/// The browser reports these as exceptions although nothing went wrong.
static HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"ResizeObserver loop|\bAbortError\b"));
static TOP_FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?m)^\s*at (?:async |new )?([^\s(]+ \()?"));

pub(super) fn check<'a>(log: &Log<'a>) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    let mut latest_screen = None;
    let mapped_stacks = exceptions::mapped_stacks(log.run);
    for span in &log.timeline.steps {
        latest_screen = log.timeline.screen_after(span).or(latest_screen);
        let signalled = span.signals().filter_map(|(_, signal)| match signal {
            Signal::Exception {
                message,
                stack,
                url,
            } => {
                let sighting = exception(log, message, stack, url)?;
                match mapped_stacks.iter().find(|mapped| mapped.stack == *stack) {
                    Some(mapped) => Some(exceptions::locate(sighting, message, mapped)),
                    None => Some(sighting),
                }
            }
            Signal::Crash { message, detail } => Some(crash(message, detail)),
            _ => None,
        });
        for sighting in signalled.chain(step_failure(span)) {
            let detail = format!(
                "{}\nDuring {}: {}",
                sighting.detail,
                step_name(span.number),
                span.step.action
            );
            let mut sighting = sighting
                .with_detail(detail.trim_start())
                .at(Some(span.index), latest_screen);
            sighting.bounds = visible_target_bounds(log, span);
            sightings.push(sighting);
        }
    }
    sightings
}

/// Returns the bounds of the step's target in the step's screenshot, if the step stayed on the same page.
fn visible_target_bounds(log: &Log<'_>, span: &StepSpan<'_>) -> Option<Rect> {
    let before = log.run.observed(span.aimed()?.observation).ok()?;
    let after = log.timeline.screen_after(span)?;
    if before.location != after.location {
        return None;
    }
    log.visible_bounds(span, target_bounds_after(log, span)?)
}

/// Returns the bounds of the step's target on the screen that the step ended on.
pub(super) fn target_bounds_after(log: &Log<'_>, span: &StepSpan<'_>) -> Option<Rect> {
    let screen = log.timeline.screen_after(span)?;
    let tree = log.run.tree(screen.tree).ok()?;
    let index = locate::resolve(&span.aimed()?.locator, &tree, IntendedUse::Anything)?;
    Some(tree.elements[index].bounds)
}

fn exception<'a>(log: &Log<'_>, message: &str, stack: &str, url: &str) -> Option<Sighting<'a>> {
    if HARMLESS.is_match(message) {
        return None;
    }
    let headline = message
        .lines()
        .next()
        .unwrap_or("an exception without a message");
    let target = mask(headline);
    let function = top_function(stack).unwrap_or("");
    let cause = format!("js_exception|{}|{function}", without_numbers(&target));
    let detail = if stack.contains(headline) {
        stack.to_owned()
    } else {
        format!("{message}\n{stack}")
    };
    let sighting = Sighting::new("js_exception", Severity::High, &target, headline.to_owned())
        .with_cause(cause)
        .with_detail(detail);
    if address(url).is_some_and(|script| !log.is_own(&script)) {
        return Some(sighting.with_doubt("it was thrown by a script from another site"));
    }
    Some(sighting)
}

/// Returns the name of the function at the top of a stack, unless the name is short enough to be a minifier's.
///
/// Minified names, like line numbers and file names, change with every build and so cannot identify a fault.
fn top_function(stack: &str) -> Option<&str> {
    let frame = TOP_FUNCTION.captures(stack)?;
    let name = frame.get(1)?.as_str().trim_end_matches(" (");
    if name.len() > 3 { Some(name) } else { None }
}

fn crash<'a>(message: &str, detail: &str) -> Sighting<'a> {
    let target = without_numbers(&mask(message));
    Sighting::new("crash", Severity::Critical, &target, message.to_owned()).with_detail(detail)
}

/// Returns the sighting for a step that failed in a way that shows a fault of the app.
fn step_failure<'a>(span: &StepSpan<'_>) -> Option<Sighting<'a>> {
    let result = span.result?;
    if result.status != StepStatus::Failed {
        return None;
    }
    let failure = result.failure.as_ref()?;
    let action = &span.step.action;
    let sighting = match failure.code {
        FailureCode::AuthFailed => {
            let title = "The app refused the credentials".into();
            Sighting::new("auth_failed", Severity::High, "sign-in", title)
        }
        FailureCode::Crashed if !has_crash_signal(span) => crash(&failure.message, ""),
        // `assert_no_finding` fails because of another finding, which needs no second one.
        FailureCode::AssertionFailed if !matches!(action, Action::AssertNoFinding { .. }) => {
            let title = format!("Failed to {action}");
            Sighting::new(
                ASSERTION_FAILED,
                Severity::High,
                &mask(&action.to_string()),
                title,
            )
        }
        _ => return None,
    };
    Some(sighting.with_detail(&failure.message))
}

pub(super) fn has_crash_signal(span: &StepSpan<'_>) -> bool {
    span.signals()
        .any(|(_, signal)| matches!(signal, Signal::Crash { .. }))
}
