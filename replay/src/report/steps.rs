//! The rows of the report's list of steps.

use retap_store::text::clip;
use retap_store::{Finding, Screen, StepResult, SurfaceId, Timeline};
use serde::Serialize;

use super::console::ConsoleLine;
use super::requests::Outcome;

/// How many console lines and requests are listed for each step. `retap log` shows the rest.
const MAX_LISTED: usize = 150;
pub(super) const MAX_TEXT: usize = 2000;
const MAX_ERROR_TEXT: usize = 200;

#[derive(Serialize)]
pub(super) struct Row<'a> {
    /// Its position in the timeline.
    pub position: usize,
    /// The step's number, or `None` for the launch of a surface.
    pub number: Option<usize>,
    /// What follows `#step-` in the page's address.
    pub anchor: String,
    pub title: String,
    pub action: String,
    surface: SurfaceId,
    pub result: Option<&'a StepResult>,
    started_ms: u64,
    ended_ms: u64,
    /// The screen that it ended on.
    pub screen: Option<&'a Screen>,
    pub findings: Vec<NamedFinding<'a>>,
    /// How many of its requests failed, and how many errors its console shows.
    pub errors: usize,
    first_error: Option<String>,
}

#[derive(Serialize)]
pub(super) struct NamedFinding<'a> {
    /// What follows `#finding-` in the page's address.
    number: usize,
    finding: &'a Finding,
}

pub(super) fn rows<'a>(timeline: &Timeline<'a>, findings: &'a [Finding]) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for (position, span) in timeline.steps.iter().enumerate() {
        let anchor = match span.number {
            Some(number) => number.to_string(),
            None => format!("launch-{}", span.surface),
        };
        let title = match span.number {
            Some(number) => format!("Step {number}"),
            None => "Launch".into(),
        };
        let errors = errors_of(timeline, position);
        rows.push(Row {
            position,
            number: span.number,
            anchor,
            title,
            action: clip(&span.step.action.to_string(), MAX_TEXT),
            surface: span.surface,
            result: span.result,
            started_ms: span.started_ms,
            ended_ms: span.ended_ms,
            screen: timeline.screen_after(span),
            findings: Vec::new(),
            errors: errors.len(),
            first_error: errors.first().map(|error| clip(error, MAX_ERROR_TEXT)),
        });
    }
    for (number, finding) in (1..).zip(findings) {
        if let Some(row) = finding.step.and_then(|position| rows.get_mut(position)) {
            row.findings.push(NamedFinding { number, finding });
        }
    }
    rows
}

/// Describes each failed request and each console error of a step, in one line.
fn errors_of(timeline: &Timeline<'_>, position: usize) -> Vec<String> {
    let mut errors = Vec::new();
    for exchange in timeline.exchanges_of(position) {
        let outcome = Outcome::of(exchange);
        if outcome.has_failed {
            let request = exchange.request;
            let status = outcome.status;
            errors.push(format!("{status} for {} {}", request.method, request.url));
        }
    }
    for line in ConsoleLine::all_in(&timeline.steps[position]) {
        if line.is_error() {
            errors.push(line.text.lines().next().unwrap_or_default().to_owned());
        }
    }
    errors
}

/// The first items of a list that may be long.
#[derive(Serialize)]
pub(super) struct Capped<T> {
    pub items: Vec<T>,
    pub total: usize,
}

impl<T> Capped<T> {
    /// Keeps the first items and counts all of them. Errors are kept up to twice the limit.
    pub fn of(items: impl Iterator<Item = T>, is_error: impl Fn(&T) -> bool) -> Self {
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

    pub fn try_map<U, E>(self, convert: impl FnMut(T) -> Result<U, E>) -> Result<Capped<U>, E> {
        Ok(Capped {
            items: self
                .items
                .into_iter()
                .map(convert)
                .collect::<Result<_, E>>()?,
            total: self.total,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_listed_even_after_the_limit() {
        let capped = Capped::of(0..1000, |&number| number == 999);
        assert_eq!(capped.total, 1000);
        assert_eq!(capped.items.len(), MAX_LISTED + 1);
        assert_eq!(capped.items.last(), Some(&999));
    }
}
