//! Writes what each step shows once it is chosen. Each is a file of its own, so a long run's page stays small.

use minijinja::context;
use retap_engine::support::Context;
use retap_store::text::clip;
use retap_store::{Error, EventKind, Result, Run, StepSpan, Timeline};
use serde::Serialize;
use url::{Position, Url};

use super::bodies::Bodies;
use super::console::ConsoleLine;
use super::mismatch::Mismatch;
use super::screens::{self, Screens};
use super::source::Scripts;
use super::steps::{Capped, MAX_TEXT, Row};
use super::{elements, name_in_commands, requests};
use crate::support::html::Site;

const TEMPLATE_NAME: &str = "step.html";
/// How many steps before a failure are searched for errors that may explain it.
const EARLIER_STEPS: usize = 5;
/// How many steps with findings get the larger budget for selectors.
const MAX_IMPORTANT_STEPS: usize = 5;

/// Something that a step read, stored or was told.
#[derive(Serialize)]
struct StepValue {
    label: String,
    /// Absent if there was nothing to read.
    text: Option<String>,
}

/// `opening` is the position of the step at which the page opens.
pub(super) fn write_all(
    context: &Context,
    run: &Run,
    timeline: &Timeline<'_>,
    rows: &[Row<'_>],
    opening: usize,
    site: &mut Site,
) -> Result<()> {
    site.add_template(TEMPLATE_NAME, include_str!("page/step.html"))?;
    let origin = Url::parse(&run.provenance().target)
        .map(|url| url[..Position::BeforePath].to_owned())
        .unwrap_or_default();
    let mut scripts = Scripts::new(context, run);
    let mut screens = Screens::new(run);
    let mut bodies = Bodies::new(run, &name_in_commands(context, run), site)?;
    let important = important_steps(rows, opening);
    for (row, span) in rows.iter().zip(&timeline.steps) {
        if context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let budget = if important.contains(&row.position) {
            elements::IMPORTANT_SCREEN_BUDGET
        } else {
            elements::screen_budget(run.manifest().screens)
        };
        let failure = span.result.and_then(|result| result.failure.as_ref());
        let exchanges = timeline.exchanges_of(row.position);
        let values = context! {
            step => row,
            source => span.step.source,
            excerpt => scripts.excerpt(span.step),
            mismatch => failure.and_then(Mismatch::of),
            earlier_errors => failure.map(|_| earlier_errors(rows, row.position)),
            values => values_in(span),
            compared => screens::compared(run, span, site)?,
            screens => screens.of(span, row.screen, budget, site)?,
            console => Capped::of(ConsoleLine::all_in(span), ConsoleLine::is_error),
            requests => requests::rows(exchanges, &origin, &mut bodies, site)?,
            transfers => requests::transfers(span, &mut bodies, site)?,
        };
        let markup = site.render(TEMPLATE_NAME, values)?;
        site.data(&format!("step-{}", row.anchor), &markup)?;
    }
    Ok(())
}

/// Returns the positions of the steps that a reader is most likely to study.
fn important_steps(rows: &[Row<'_>], opening: usize) -> Vec<usize> {
    rows.iter()
        .filter(|row| !row.findings.is_empty())
        .take(MAX_IMPORTANT_STEPS)
        .map(|row| row.position)
        .chain([opening])
        .collect()
}

fn earlier_errors<'r, 'a>(rows: &'r [Row<'a>], position: usize) -> Vec<&'r Row<'a>> {
    let earlier = &rows[position.saturating_sub(EARLIER_STEPS)..position];
    earlier.iter().filter(|row| row.errors > 0).collect()
}

fn values_in(span: &StepSpan<'_>) -> Vec<StepValue> {
    let labelled = |label: &str, text: Option<&str>| StepValue {
        label: label.to_owned(),
        text: text.map(|text| clip(text, MAX_TEXT)),
    };
    // An assertion reads until it holds, so only its last reading counts.
    let mut last_reading = None;
    let mut values = Vec::new();
    for event in span.events {
        match &event.kind {
            EventKind::Reading { value } => last_reading = Some(labelled("Read", value.as_deref())),
            EventKind::Variable { name, value } => {
                values.push(labelled(&format!("${name}"), Some(value)));
            }
            EventKind::ModelAnswer(answer) => {
                values.push(labelled(&answer.model, Some(&answer.reason)));
            }
            _ => {}
        }
    }
    last_reading.into_iter().chain(values).collect()
}
