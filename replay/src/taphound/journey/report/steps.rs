//! The report's entry for each step of the Journey, from the several steps that it was compiled to.

use retap_engine::screen::locate::layout;
use retap_engine::screen::outline;
use retap_store::{
    Action, DeviceOpened, EventKind, Failure, FailureCode, Input, JourneyOpened, JourneyRole,
    Locator, Logged, Result, Run, Signal, StepSpan,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Attachments, Outcome};
use crate::taphound::journey::{JourneyFailure, canonical};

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

pub(super) fn project(
    run: &Run,
    journey: &JourneyOpened,
    device: &DeviceOpened,
    files: &mut Attachments,
) -> Result<Vec<StepReport>> {
    let timeline = run.timeline();
    let placed: Vec<_> = timeline
        .steps
        .iter()
        .filter_map(|span| Some((span.step.journey.as_ref()?, span)))
        .collect();
    let opening = placed
        .iter()
        .rposition(|(place, _)| matches!(place.role, JourneyRole::Launch | JourneyRole::Readiness));
    let mut reports = Vec::new();
    for parts in placed[opening.map_or(0, |last| last + 1)..].chunk_by(|a, b| a.0.step == b.0.step)
    {
        let ((place, first), (_, last)) = (parts[0], parts[parts.len() - 1]);
        let part = |role| {
            parts
                .iter()
                .find(|(place, _)| place.role == role)
                .map(|(_, span)| *span)
        };
        let (action, file) = (part(JourneyRole::Action), |name: &str| {
            format!("steps/{:03}-{name}", place.step + 1)
        });
        files.push((
            file("logcat.txt"),
            parts
                .iter()
                .flat_map(|(_, span)| logcat_text(span.events))
                .collect(),
        ));
        if let Some(span) =
            action.filter(|span| failure(span).is_some_and(|it| it.code == FailureCode::NotIdle))
        {
            files.push((
                file("layout-diff.json"),
                canonical::pretty(&layout_diff(run, span)?).into(),
            ));
        }
        let [before, after] = journey
            .activities
            .get(place.step)
            .cloned()
            .unwrap_or_default();
        reports.push(StepReport {
            index: place.step,
            action: place.action.clone(),
            status: if outcome(Some(last)) == Outcome::Passed {
                Outcome::Passed
            } else {
                Outcome::Failed
            },
            started_at_ms: first.started_ms,
            finished_at_ms: last.ended_ms,
            duration_ms: last.ended_ms.saturating_sub(first.started_ms),
            locator: action
                .map(|span| locator(run, span, file("fallback-annotated.png"), files))
                .transpose()?
                .flatten(),
            idle: action.and_then(|span| idle(span, &device.idle_strategy, &device.ui_backend.id)),
            scroll: action.and_then(scroll),
            activity: ActivityReport {
                before: checkpoint(part(JourneyRole::Before), &before),
                after: checkpoint(part(JourneyRole::After), &after),
            },
            expectation: part(JourneyRole::Expect).map(expectation),
            logcat_path: file("logcat.txt"),
        });
    }
    Ok(reports)
}

pub(super) fn logcat_text(events: &[Logged]) -> Vec<u8> {
    let line = |event: &Logged| match &event.kind {
        EventKind::Signal(Signal::Log(line)) => Some(format!("{line}\n")),
        // The system writes these reports, so their lines are not among the app's.
        EventKind::Signal(Signal::Crash { detail, .. }) if detail.starts_with("***") => {
            Some(format!("{detail}\n"))
        }
        _ => None,
    };
    events
        .iter()
        .filter_map(line)
        .collect::<String>()
        .into_bytes()
}

fn failure<'a>(span: &StepSpan<'a>) -> Option<&'a Failure> {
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
    let (status, mismatch) = (
        outcome(span),
        span.and_then(failure)
            .and_then(|failure| failure.actual.clone()),
    );
    let actual = if status == Outcome::Passed {
        Some(expected.to_owned())
    } else {
        mismatch
    };
    Checkpoint {
        status,
        expected: expected.to_owned(),
        actual,
    }
}

fn expectation(span: &StepSpan<'_>) -> ExpectationReport {
    let kind = match span.step.action {
        Action::AssertActivity { .. } => "activity",
        Action::AssertLog { .. } => "logcat",
        _ => "element",
    };
    let (code, message) = failure(span)
        .map(|it| JourneyFailure::of(span.step, it))
        .map(|it| (it.code, it.message))
        .unzip();
    ExpectationReport {
        kind,
        status: outcome(Some(span)),
        code,
        message,
    }
}

fn locator(
    run: &Run,
    span: &StepSpan<'_>,
    annotated: String,
    files: &mut Attachments,
) -> Result<Option<LocatorReport>> {
    let Some(Locator::Layout(target)) = span.step.action.locators().first().copied() else {
        return Ok(None);
    };
    let fallback = span.events.iter().find_map(|it| {
        if let EventKind::Fallback(it) = &it.kind {
            Some(it)
        } else {
            None
        }
    });
    let found_in = match span.step.action {
        Action::ScrollTo { .. } => span
            .result
            .filter(|it| it.failure.is_none())
            .and_then(|it| it.observation),
        _ => span.aimed().map(|aimed| aimed.observation),
    };
    let matched = found_in
        .map(|seq| run.observed(seq))
        .transpose()?
        .and_then(|tree| layout::resolve(target, &tree).ok());
    let is_found = matched.is_some() || fallback.is_some_and(|fallback| fallback.point.is_some());
    let screenshot = fallback
        .and_then(|fallback| fallback.screenshot)
        .map(|hash| run.blob(hash))
        .transpose()?;
    let annotated_screenshot_path = screenshot.is_some().then(|| annotated.clone());
    files.extend(screenshot.map(|png| (annotated, png)));
    Ok(Some(LocatorReport {
        status: if is_found { "found" } else { "failed" },
        matched_by: matched.map(|matched| matched.by),
        fallback_used: fallback.is_some(),
        fallback_label: fallback.map(|fallback| fallback.label.clone()),
        annotated_screenshot_path,
        message: failure(span)
            .filter(|_| !is_found)
            .map(|it| it.message.clone())
            .or(fallback.map(|it| it.cause.clone())),
    }))
}

/// The wait that followed the step's last input.
fn idle(span: &StepSpan<'_>, strategy: &str, backend: &str) -> Option<IdleReport> {
    let acted = span
        .events
        .iter()
        .rposition(|event| matches!(event.kind, EventKind::Outcome { failure: None }));
    let waiting = &span.events[acted.or((span.step.action == Action::Settle).then_some(0))?..];
    let samples: Vec<_> = waiting
        .iter()
        .filter(|event| matches!(event.kind, EventKind::Idle(_)))
        .collect();
    Some(IdleReport {
        status: match span.result {
            Some(result) if !result.still_changing.is_empty() => "timeout",
            Some(result) if result.observation.is_some() => "stable",
            _ => "cancelled",
        },
        polls: samples.len(),
        duration_ms: samples
            .last()
            .map_or(0, |last| last.at_ms.saturating_sub(waiting[0].at_ms)),
        strategy: strategy.to_owned(),
        backend_id: match (strategy, backend) {
            ("frameStats", _) => "gfxFrameStats",
            (_, "android-cli") => "androidCli",
            _ => "uiautomator",
        },
    })
}

fn scroll(span: &StepSpan<'_>) -> Option<ScrollReport> {
    let Action::ScrollTo { max_swipes, .. } = span.step.action else {
        return None;
    };
    let swipes = span.events.iter().filter(|it| {
        matches!(
            it.kind,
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

#[derive(Serialize)]
struct LayoutChange {
    before: Vec<String>,
    after: Vec<String>,
}

/// What differs between the screen from before the wait and the last one that it saw.
fn layout_diff(run: &Run, span: &StepSpan<'_>) -> Result<Vec<LayoutChange>> {
    let Some(last) = span.result.and_then(|result| result.observation) else {
        return Ok(Vec::new());
    };
    let earlier = run.events()[..last as usize]
        .iter()
        .rfind(|event| matches!(event.kind, EventKind::Observation { .. }));
    let lines = |seq| run.observed(seq).map(|tree| outline::lines(&tree));
    let (before, after) = (
        lines(earlier.map_or(last, |event| event.seq))?,
        lines(last)?,
    );
    let texts =
        |lines: Vec<&outline::Line>| lines.into_iter().map(|line| line.text.clone()).collect();
    Ok(outline::changes(&before, &after)
        .into_iter()
        .map(|it| LayoutChange {
            before: texts(it.before),
            after: texts(it.after),
        })
        .collect())
}
