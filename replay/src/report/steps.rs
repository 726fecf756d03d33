//! The rows of the report's timeline.

use std::collections::HashMap;

use retap_engine::support::Context;
use retap_store::text::clip;
use retap_store::{
    Error, EventKind, Exchange, Finding, Result, Run, Screen, Signal, StepResult, StepSpan,
    SurfaceId, Timeline,
};
use serde::Serialize;
use url::{Position, Url};

use crate::support::html::{Mark, Site};

/// How many console lines and requests are listed for each step. `retap log` shows the rest.
const MAX_LISTED: usize = 150;
const MAX_TEXT: usize = 2000;

#[derive(Serialize)]
pub(super) struct Row<'a> {
    index: usize,
    /// The step's number, or `None` for the launch of a surface.
    number: Option<usize>,
    /// What follows `#step-` in the page's address.
    anchor: String,
    title: String,
    action: String,
    source: Option<&'a str>,
    surface: SurfaceId,
    result: Option<&'a StepResult>,
    started_ms: u64,
    ended_ms: u64,
    screen: Option<&'a Screen>,
    picture: Option<String>,
    /// The screen that it acted on, with its target marked.
    aimed_picture: Option<String>,
    marks: Vec<Mark>,
    findings: usize,
    console: Capped<ConsoleLine>,
    requests: Capped<RequestRow<'a>>,
}

#[derive(Serialize)]
struct Capped<T> {
    items: Vec<T>,
    total: usize,
}

#[derive(Serialize)]
struct ConsoleLine {
    level: String,
    text: String,
}

#[derive(Serialize)]
struct RequestRow<'a> {
    method: &'a str,
    url: String,
    resource: &'a str,
    status: String,
    has_failed: bool,
    duration_ms: Option<u64>,
}

pub(super) fn rows<'a>(
    context: &Context,
    run: &'a Run,
    timeline: &'a Timeline<'a>,
    findings: &[Finding],
    site: &mut Site,
) -> Result<Vec<Row<'a>>> {
    let mut finding_counts: HashMap<_, usize> = HashMap::new();
    for finding in findings {
        *finding_counts.entry(finding.step).or_default() += 1;
    }
    let origin = Url::parse(&run.provenance().target)
        .map(|url| url[..Position::BeforePath].to_owned())
        .unwrap_or_default();
    let mut rows = Vec::new();
    let mut current_screens = HashMap::new();
    for (position, span) in timeline.steps.iter().enumerate() {
        if context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let screen = timeline.screen_after(span);
        let mut marks = Vec::new();
        let mut aimed_screenshot = None;
        if let Some(screen) = screen
            && let Some(before) = current_screens.insert(span.surface, screen)
            && let Some(mark) = target_mark(run, span, before)?
        {
            marks.push(mark);
            aimed_screenshot = before.screenshot;
        }
        let (anchor, title) = match span.number {
            Some(number) => (number.to_string(), format!("Step {number}")),
            None => (format!("launch-{}", span.surface), "Launch".into()),
        };
        let console = span
            .signals()
            .filter_map(|(_, signal)| ConsoleLine::of(signal));
        let requests = timeline
            .exchanges_of(position)
            .iter()
            .map(|exchange| RequestRow::of(exchange, &origin));
        rows.push(Row {
            index: span.index,
            number: span.number,
            anchor,
            title,
            action: clip(&span.step.action.to_string(), MAX_TEXT),
            source: span.step.source.as_deref(),
            surface: span.surface,
            result: span.result,
            started_ms: span.started_ms,
            ended_ms: span.ended_ms,
            screen,
            picture: site.screenshot(run, screen.and_then(|screen| screen.screenshot))?,
            aimed_picture: site.screenshot(run, aimed_screenshot)?,
            marks,
            findings: finding_counts.get(&Some(span.index)).copied().unwrap_or(0),
            console: Capped::of(console, |line| line.level == "error"),
            requests: Capped::of(requests, |request| request.has_failed),
        });
    }
    Ok(rows)
}

/// Marks the step's target, if the screenshot from before the step shows it where it was touched.
fn target_mark(run: &Run, span: &StepSpan<'_>, before: &Screen) -> Result<Option<Mark>> {
    let Some(aimed) = span.aimed() else {
        return Ok(None);
    };
    let tree = run.tree(before.tree)?;
    let is_same_tree = run
        .events()
        .get(aimed.observation as usize)
        .is_some_and(|event| event.kind == EventKind::Observation { tree: before.tree });
    let is_there = is_same_tree
        || tree
            .elements
            .iter()
            .any(|element| element.bounds == aimed.bounds && element.name() == aimed.label);
    if !is_there {
        return Ok(None);
    }
    Ok(Mark::new(aimed.bounds, tree.viewport))
}

impl<T> Capped<T> {
    /// Keeps the first items and counts all of them. Errors are kept up to twice the limit.
    fn of(items: impl Iterator<Item = T>, is_error: fn(&T) -> bool) -> Self {
        let mut capped = Self {
            items: Vec::new(),
            total: 0,
        };
        for item in items {
            capped.total += 1;
            let limit = if is_error(&item) {
                2 * MAX_LISTED
            } else {
                MAX_LISTED
            };
            if capped.items.len() < limit {
                capped.items.push(item);
            }
        }
        capped
    }
}

impl ConsoleLine {
    fn of(signal: &Signal) -> Option<Self> {
        let (level, text) = match signal {
            Signal::Console { level, text, .. } => (level.as_str(), text.clone()),
            Signal::Exception { message, stack, .. } if stack.contains(message) => {
                ("error", stack.clone())
            }
            Signal::Exception { message, stack, .. } => ("error", format!("{message}\n{stack}")),
            Signal::Crash { message, detail } => ("error", format!("{message}\n{detail}")),
            Signal::Log(line) => {
                let is_error = ["E", "F"].contains(&line.level.as_str());
                let level = if is_error {
                    "error"
                } else {
                    line.level.as_str()
                };
                (level, format!("{}: {}", line.tag, line.text))
            }
            Signal::Dialog { message, .. } => ("dialog", message.clone()),
            Signal::Download { name, .. } => ("download", name.clone()),
            Signal::TabOpened { url } => ("new tab", url.clone()),
            Signal::NavigationBlocked { url } => ("held back", url.clone()),
            Signal::Dropped { what } => ("warning", format!("not all were kept: {what}")),
            _ => return None,
        };
        Some(Self {
            level: level.to_owned(),
            text: clip(text.trim_end(), MAX_TEXT),
        })
    }
}

impl<'a> RequestRow<'a> {
    fn of(exchange: &Exchange<'a>, origin: &str) -> Self {
        let (status, has_failed) = match (exchange.response, exchange.failure) {
            (Some(response), _) => (response.status.to_string(), response.status >= 400),
            (None, Some((_, true))) => ("cancelled".into(), false),
            (None, Some((error, false))) => (error.to_owned(), true),
            (None, None) => ("open".into(), false),
        };
        let url = &exchange.request.url;
        let path = url
            .strip_prefix(origin)
            .filter(|path| path.starts_with('/'));
        Self {
            method: &exchange.request.method,
            url: clip(path.unwrap_or(url), MAX_TEXT),
            resource: &exchange.request.resource,
            status,
            has_failed,
            duration_ms: exchange
                .finished
                .map(|event| event.at_ms.saturating_sub(exchange.sent.at_ms)),
        }
    }
}
