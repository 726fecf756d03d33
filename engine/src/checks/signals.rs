//! Crashes, uncaught exceptions, refused sign-ins and failed assertions.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Action, FailureCode, Severity, Signal, StepSpan, StepStatus};

use super::Sighting;
use super::visit::Log;
use crate::screen::page::address;
use crate::screen::volatile::{mask, numberless};

pub(super) const ASSERTION_FAILED: &str = "flow_assertion_failed";

/// The browser reports these as exceptions although nothing went wrong.
static HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"ResizeObserver loop|\bAbortError\b"));
static TOP_FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"(?m)^\s*at (?:async |new )?([^\s(]+ \()?"));

pub(super) fn check<'a>(log: &Log<'a>) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    let mut latest_screen = None;
    for span in &log.timeline.steps {
        latest_screen = log.timeline.screen_after(span).or(latest_screen);
        let signalled = span.signals().filter_map(|(_, signal)| match signal {
            Signal::Exception {
                message,
                stack,
                url,
            } => exception(log, message, stack, url),
            Signal::Crash { message, detail } => Some(crash(message, detail)),
            _ => None,
        });
        for sighting in signalled.chain(failure(span)) {
            let touched = span
                .aimed()
                .filter(|aimed| still_shown(log, span, aimed.observation));
            let bounds = touched.and_then(|aimed| {
                log.pictured(span, place_after(log, span).unwrap_or(aimed.bounds))
            });
            let detail = format!(
                "{}\nDuring {}: {}",
                sighting.detail,
                retap_store::step_name(span.number),
                span.step.action
            );
            let detail = detail.trim_start().to_owned();
            sightings.push(
                Sighting {
                    bounds,
                    detail,
                    ..sighting
                }
                .at(Some(span.index), latest_screen),
            );
        }
    }
    sightings
}

/// Whether the step ended on the page where it touched its target.
fn still_shown(log: &Log<'_>, span: &StepSpan<'_>, observation: u64) -> bool {
    let (before, after) = (
        log.run.observed(observation).ok(),
        log.timeline.screen_after(span),
    );
    before
        .zip(after)
        .is_some_and(|(before, after)| before.location == after.location)
        && place_after(log, span).is_some()
}

/// Where the step's target is on the screen that the step ended on.
pub(super) fn place_after(log: &Log<'_>, span: &StepSpan<'_>) -> Option<retap_store::Rect> {
    let tree = log.run.tree(log.timeline.screen_after(span)?.tree).ok()?;
    let index = crate::screen::locate::resolve(
        &span.aimed()?.locator,
        &tree,
        crate::screen::locate::Need::Anything,
    )?;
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
    // Lines and file names move with every build, and a minifier's one-letter names do too.
    let function = TOP_FUNCTION
        .captures(stack)
        .and_then(|frame| Some(frame.get(1)?.as_str().trim_end_matches(" (")));
    let function = function.filter(|name| name.len() > 3).unwrap_or("");
    let is_foreign = address(url).is_some_and(|script| !log.is_own(&script));
    Some(Sighting {
        cause: format!("js_exception|{}|{function}", numberless(&target)),
        detail: if stack.contains(headline) {
            stack.to_owned()
        } else {
            format!("{message}\n{stack}")
        },
        doubt: is_foreign.then(|| "it was thrown by a script from another site".into()),
        ..Sighting::new("js_exception", Severity::High, &target, headline.to_owned())
    })
}

fn crash<'a>(message: &str, detail: &str) -> Sighting<'a> {
    let sighting = Sighting::new(
        "crash",
        Severity::Critical,
        &numberless(&mask(message)),
        message.to_owned(),
    );
    Sighting {
        detail: detail.to_owned(),
        ..sighting
    }
}

fn failure<'a>(span: &StepSpan<'_>) -> Option<Sighting<'a>> {
    let failure = span
        .result
        .filter(|result| result.status == StepStatus::Failed)?
        .failure
        .as_ref()?;
    let action = &span.step.action;
    let sighting = match failure.code {
        FailureCode::AuthFailed => Sighting::new(
            "auth_failed",
            Severity::High,
            "sign-in",
            "The app refused the credentials".into(),
        ),
        FailureCode::Crashed
            if !span
                .signals()
                .any(|(_, signal)| matches!(signal, Signal::Crash { .. })) =>
        {
            crash(&failure.message, "")
        }
        // That step fails because of another finding, which says all there is to say.
        _ if matches!(action, Action::AssertNoFinding { .. }) => return None,
        FailureCode::AssertionFailed => Sighting::new(
            ASSERTION_FAILED,
            Severity::High,
            &mask(&action.to_string()),
            format!("Failed to {action}"),
        ),
        _ => return None,
    };
    Some(Sighting {
        detail: failure.message.clone(),
        ..sighting
    })
}
