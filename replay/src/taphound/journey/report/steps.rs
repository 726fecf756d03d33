//! Derives the report's entry for each step of a Journey from the runner's steps that it compiled to.

use retap_engine::screen::locate::layout;
use retap_engine::screen::outline;
use retap_store::{
    Action, DeviceOpened, EventKind, Failure, FailureCode, Input, JourneyOpened, JourneyPlace,
    JourneyRole, Locator, LoggedEvent, Result, Run, Signal, StepSpan,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Attachments, Outcome};
use crate::taphound::journey::{JourneyFailure, canonical};

/// The report's entry for one step of the Journey.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepReport {
    pub index: usize,
    pub action: String,
    pub status: Outcome,
    pub started_at_ms: u64,
    pub finished_at_ms: u64,
    pub duration_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locator: Option<LocatorReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<IdleReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scroll: Option<ScrollReport>,
    pub activity: ActivityReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expectation: Option<ExpectationReport>,
    pub logcat_path: String,
}

/// How a step's target was found, or why it was not.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocatorReport {
    /// `found` or `failed`.
    pub status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched_by: Option<&'static str>,
    pub fallback_used: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback_label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotated_screenshot_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// How the wait for an idle screen went.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IdleReport {
    /// `stable`, `timeout` or `cancelled`.
    pub status: &'static str,
    pub polls: usize,
    pub duration_ms: u64,
    pub strategy: String,
    pub backend_id: &'static str,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScrollReport {
    pub swipes_used: usize,
    pub max_swipes: u32,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ActivityReport {
    pub before: Checkpoint,
    pub after: Checkpoint,
}

/// One check of the activity in front.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Checkpoint {
    pub status: Outcome,
    pub expected: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ExpectationReport {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub status: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<FailureCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// A step of the runner, with its place in the Journey.
#[derive(Clone, Copy)]
struct Part<'a> {
    place: &'a JourneyPlace,
    span: &'a StepSpan<'a>,
}

/// Builds an entry for each step that was started, and adds the steps' files to `attachments`.
pub(super) fn step_reports(
    run: &Run,
    journey: &JourneyOpened,
    device: &DeviceOpened,
    attachments: &mut Attachments,
) -> Result<Vec<StepReport>> {
    let timeline = run.timeline();
    let mut parts = Vec::new();
    for span in &timeline.steps {
        match &span.step.journey {
            // Only what follows the launch is reported.
            Some(place) if is_opening(place) => parts.clear(),
            Some(place) => parts.push(Part { place, span }),
            None => {}
        }
    }
    parts
        .chunk_by(|left, right| left.place.step == right.place.step)
        .map(|step_parts| step_report(run, journey, device, step_parts, attachments))
        .collect()
}

/// Returns whether a step is the launch or the wait for the first activity.
pub(super) fn is_opening(place: &JourneyPlace) -> bool {
    matches!(place.role, JourneyRole::Launch | JourneyRole::Readiness)
}

/// Builds the entry for one step of the Journey. `parts` is not empty.
fn step_report(
    run: &Run,
    journey: &JourneyOpened,
    device: &DeviceOpened,
    parts: &[Part<'_>],
    attachments: &mut Attachments,
) -> Result<StepReport> {
    let place = parts[0].place;
    let first = parts[0].span;
    let last = parts[parts.len() - 1].span;
    let span_with = |role| {
        let part = parts.iter().find(|part| part.place.role == role)?;
        Some(part.span)
    };
    let file_path = |name: &str| format!("steps/{:03}-{name}", place.step + 1);

    let logcat_path = file_path("logcat.txt");
    let logcat = parts.iter().flat_map(|part| logcat_text(part.span.events));
    attachments.push((logcat_path.clone(), logcat.collect()));

    let action = span_with(JourneyRole::Action);
    let mut locator = None;
    if let Some(action) = action {
        if failure(action).is_some_and(|failure| failure.code == FailureCode::NotIdle) {
            let diff = canonical::pretty(&layout_diff(run, action)?);
            attachments.push((file_path("layout-diff.json"), diff.into()));
        }
        locator = locator_report(
            run,
            action,
            file_path("fallback-annotated.png"),
            attachments,
        )?;
    }

    let [before, after] = journey
        .activities
        .get(place.step)
        .cloned()
        .unwrap_or_default();
    let status = match outcome(Some(last)) {
        Outcome::Passed => Outcome::Passed,
        _ => Outcome::Failed,
    };
    Ok(StepReport {
        index: place.step,
        action: place.action.clone(),
        status,
        started_at_ms: first.started_ms,
        finished_at_ms: last.ended_ms,
        duration_ms: last.ended_ms.saturating_sub(first.started_ms),
        locator,
        idle: action.and_then(|span| idle_report(span, device)),
        scroll: action.and_then(scroll_report),
        activity: ActivityReport {
            before: checkpoint(span_with(JourneyRole::Before), &before),
            after: checkpoint(span_with(JourneyRole::After), &after),
        },
        expectation: span_with(JourneyRole::Expect).map(expectation_report),
        logcat_path,
    })
}

/// Returns the app's log lines and native crash reports among `events`, as the contents of a file.
pub(super) fn logcat_text(events: &[LoggedEvent]) -> Vec<u8> {
    let mut text = String::new();
    for event in events {
        match &event.kind {
            EventKind::Signal(Signal::Log(line)) => text += &format!("{line}\n"),
            // The system writes these reports, so their lines are not among the app's.
            EventKind::Signal(Signal::Crash { detail, .. }) if detail.starts_with("***") => {
                text += &format!("{detail}\n");
            }
            _ => {}
        }
    }
    text.into_bytes()
}

pub(super) fn failure<'a>(span: &StepSpan<'a>) -> Option<&'a Failure> {
    span.result?.failure.as_ref()
}

fn outcome(span: Option<&StepSpan<'_>>) -> Outcome {
    match span.and_then(|span| span.result) {
        Some(result) if result.failure.is_some() => Outcome::Failed,
        Some(_) => Outcome::Passed,
        None => Outcome::NotRun,
    }
}

fn checkpoint(span: Option<&StepSpan<'_>>, expected: &str) -> Checkpoint {
    let status = outcome(span);
    let actual = if status == Outcome::Passed {
        Some(expected.to_owned())
    } else {
        span.and_then(failure)
            .and_then(|failure| failure.actual.clone())
    };
    Checkpoint {
        status,
        expected: expected.to_owned(),
        actual,
    }
}

fn expectation_report(span: &StepSpan<'_>) -> ExpectationReport {
    let kind = match span.step.action {
        Action::AssertActivity { .. } => "activity",
        Action::AssertLog { .. } => "logcat",
        _ => "element",
    };
    let failure = failure(span).map(|failure| JourneyFailure::of(span.step, failure));
    ExpectationReport {
        kind,
        status: outcome(Some(span)),
        code: failure.as_ref().map(|failure| failure.code.clone()),
        message: failure.map(|failure| failure.message),
    }
}

/// Reports on the action's target, if it has one. A fallback's screenshot is attached as `screenshot_path`.
fn locator_report(
    run: &Run,
    span: &StepSpan<'_>,
    screenshot_path: String,
    attachments: &mut Attachments,
) -> Result<Option<LocatorReport>> {
    let Some(Locator::Layout(target)) = span.step.action.locators().first().copied() else {
        return Ok(None);
    };
    let matched = match target_observation(span) {
        Some(seq) => layout::resolve(target, &run.observed(seq)?).ok(),
        None => None,
    };
    let fallback = span.events.iter().find_map(|event| match &event.kind {
        EventKind::Fallback(fallback) => Some(fallback),
        _ => None,
    });
    let is_found = matched.is_some() || fallback.is_some_and(|fallback| fallback.point.is_some());

    let mut annotated_screenshot_path = None;
    if let Some(hash) = fallback.and_then(|fallback| fallback.screenshot) {
        attachments.push((screenshot_path.clone(), run.blob(hash)?));
        annotated_screenshot_path = Some(screenshot_path);
    }
    let message = match failure(span) {
        Some(failure) if !is_found => Some(failure.message.clone()),
        _ => fallback.map(|fallback| fallback.cause.clone()),
    };
    Ok(Some(LocatorReport {
        status: if is_found { "found" } else { "failed" },
        matched_by: matched.map(|matched| matched.by),
        fallback_used: fallback.is_some(),
        fallback_label: fallback.map(|fallback| fallback.label.clone()),
        annotated_screenshot_path,
        message,
    }))
}

/// Returns the `seq` of the observation in which the step found its target.
fn target_observation(span: &StepSpan<'_>) -> Option<u64> {
    if !matches!(span.step.action, Action::ScrollTo { .. }) {
        return span.aimed().map(|aimed| aimed.observation);
    }
    // The target of a scroll is on the screen only at the end, and only if the scroll passed.
    let result = span.result?;
    if result.failure.is_some() {
        return None;
    }
    result.observation
}

/// Reports on the wait that followed the step's last input.
fn idle_report(span: &StepSpan<'_>, device: &DeviceOpened) -> Option<IdleReport> {
    let last_input = span
        .events
        .iter()
        .rposition(|event| matches!(event.kind, EventKind::Outcome { failure: None }));
    let wait_events = match last_input {
        Some(position) => &span.events[position..],
        // A `wait` step sends no input, so all of it is the wait.
        None if span.step.action == Action::Settle => span.events,
        None => return None,
    };
    let polls: Vec<_> = wait_events
        .iter()
        .filter(|event| matches!(event.kind, EventKind::Idle(_)))
        .collect();
    let duration_ms = match polls.last() {
        Some(last_poll) => last_poll.at_ms.saturating_sub(wait_events[0].at_ms),
        None => 0,
    };
    let status = match span.result {
        Some(result) if !result.still_changing.is_empty() => "timeout",
        Some(result) if result.observation.is_some() => "stable",
        _ => "cancelled",
    };
    let backend_id = if device.idle_strategy == "frameStats" {
        "gfxFrameStats"
    } else if device.ui_backend.id == "android-cli" {
        "androidCli"
    } else {
        "uiautomator"
    };
    Some(IdleReport {
        status,
        polls: polls.len(),
        duration_ms,
        strategy: device.idle_strategy.clone(),
        backend_id,
    })
}

fn scroll_report(span: &StepSpan<'_>) -> Option<ScrollReport> {
    let Action::ScrollTo { max_swipes, .. } = span.step.action else {
        return None;
    };
    let swipes = span.events.iter().filter(|event| {
        matches!(
            event.kind,
            EventKind::Intent {
                input: Input::Drag { .. },
                ..
            }
        )
    });
    Some(ScrollReport {
        swipes_used: swipes.count(),
        max_swipes,
    })
}

/// An entry of `layout-diff.json`.
#[derive(Serialize)]
struct LayoutChange {
    before: Vec<String>,
    after: Vec<String>,
}

/// Compares the screen from before a step's wait with the last one that the wait saw.
fn layout_diff(run: &Run, span: &StepSpan<'_>) -> Result<Vec<LayoutChange>> {
    let Some(last_seq) = span.result.and_then(|result| result.observation) else {
        return Ok(Vec::new());
    };
    let earlier = run.events()[..last_seq as usize]
        .iter()
        .rfind(|event| matches!(event.kind, EventKind::Observation { .. }));
    let earlier_seq = earlier.map_or(last_seq, |event| event.seq);
    let before = outline::lines(&run.observed(earlier_seq)?);
    let after = outline::lines(&run.observed(last_seq)?);

    let texts =
        |lines: Vec<&outline::Line>| lines.into_iter().map(|line| line.text.clone()).collect();
    let changes = outline::changes(&before, &after)
        .into_iter()
        .map(|change| LayoutChange {
            before: texts(change.before),
            after: texts(change.after),
        });
    Ok(changes.collect())
}
