//! What differs within each pair of aligned steps.

use std::collections::{HashMap, HashSet};

use retap_engine::Context;
use retap_engine::volatile::mask;
use retap_store::{Authority, Error, Finding, Result, Run, StepSpan, StepStatus, Timeline};
use schemars::JsonSchema;
use serde::Serialize;

use super::alignment::{self, Pair};
use super::responses::Traffic;
use super::screens::{ScreenComparer, ScreenDiff};
use super::{Difference, Kind, Regression};
use crate::verdict::Dialog;

/// A step is slower if it takes this much longer, and twice as long.
const SLOWER_BY_MS: u64 = 500;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepDiff {
    /// Its index in each run's log; null in a run that lacks it.
    pub before: Option<usize>,
    pub after: Option<usize>,
    pub action: String,
    pub differences: Vec<Difference>,
    /// What may explain a difference but is none itself, such as a slower idle.
    pub notes: Vec<Difference>,
    /// The position in `screens` of the pair that it led to, if that is a new one.
    pub screen: Option<usize>,
}

pub(super) fn compare(
    context: &Context,
    before: &Run,
    after: &Run,
    regression: &Regression,
) -> Result<(Vec<StepDiff>, Vec<ScreenDiff>)> {
    let (old, new) = (before.timeline(), after.timeline());
    let (traffic, comparer) = (
        Traffic::new([(before, &old), (after, &new)]),
        ScreenComparer::new(before, after),
    );
    let (mut steps, mut last_screens) = (Vec::new(), HashMap::new());
    let mut screens: Vec<ScreenDiff> = Vec::new();
    for pair in alignment::align(&old.steps, &new.steps) {
        if context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let Some(mut step) = StepDiff::of(pair, &old, &new) else {
            continue;
        };
        if let (Some(one), Some(other)) = pair {
            let (spans, surface) = (
                (&old.steps[one], &new.steps[other]),
                new.steps[other].surface,
            );
            step.compare_results(spans.0, spans.1);
            step.compare_dialogs(spans.0, spans.1);
            for difference in traffic.compare(one, other)? {
                if difference.kind == Kind::Asset {
                    &mut step.notes
                } else {
                    &mut step.differences
                }
                .push(difference);
            }
            if let Some(ends) = old.screen_after(spans.0).zip(new.screen_after(spans.1))
                && last_screens.insert(surface, (ends.0.index, ends.1.index))
                    != Some((ends.0.index, ends.1.index))
            {
                let screen = comparer.compare(spans.1.index, surface, ends.0, ends.1)?;
                step.differences.extend(screen.differences());
                step.screen = Some(screens.len());
                screens.push(screen);
            }
        }
        steps.push(step);
    }
    place_findings(&mut steps, &regression.new, "new", |step| step.after);
    place_findings(&mut steps, &regression.resolved, "resolved", |step| {
        step.before
    });
    steps
        .iter_mut()
        .for_each(|step| step.differences.sort_by_key(|difference| difference.kind));
    Ok((steps, screens))
}

impl StepDiff {
    fn of((one, other): Pair, old: &Timeline<'_>, new: &Timeline<'_>) -> Option<Self> {
        let (one, other) = (
            one.map(|one| &old.steps[one]),
            other.map(|other| &new.steps[other]),
        );
        let span = other.or(one)?;
        let mut step = Self {
            before: one.map(|span| span.index),
            after: other.map(|span| span.index),
            action: span.step.action.to_string(),
            differences: Vec::new(),
            notes: Vec::new(),
            screen: None,
        };
        let message = match (one, other) {
            (Some(one), Some(other))
                if alignment::key(one) == alignment::key(other) || has_same_aim(one, other) =>
            {
                return Some(step);
            }
            (Some(one), Some(_)) => format!("in the first run this step was: {}", one.step.action),
            (Some(_), None) => "only the first run has this step".into(),
            (None, _) => "only the second run has this step".into(),
        };
        let is_harmless = one.into_iter().chain(other).all(only_looked);
        if is_harmless {
            &mut step.notes
        } else {
            &mut step.differences
        }
        .push(Difference::new(Kind::Step, message));
        Some(step)
    }

    fn compare_dialogs(&mut self, one: &StepSpan<'_>, other: &StepSpan<'_>) {
        let [before, after] = [one, other]
            .map(|span| Vec::from_iter(Dialog::all_in(span).iter().map(Dialog::to_string)));
        for (own, others, run) in [(&after, &before, "second"), (&before, &after, "first")] {
            let known: HashSet<_> = others.iter().map(|dialog| mask(dialog)).collect();
            let unmatched = own.iter().find(|dialog| !known.contains(&mask(dialog)));
            self.differences.extend(
                unmatched
                    .map(|it| Difference::new(Kind::Dialog, format!("only the {run} run {it}"))),
            );
        }
    }

    fn compare_results(&mut self, one: &StepSpan<'_>, other: &StepSpan<'_>) {
        let failure = |span: &StepSpan<'_>| span.result.and_then(|result| result.failure.clone());
        let outcome = |span: &StepSpan<'_>| {
            (
                span.result.map(|it| it.status),
                failure(span).map(|it| it.code),
            )
        };
        if outcome(one) != outcome(other) {
            let why = failure(other)
                .or(failure(one))
                .map(|it| format!(": {}", it.message))
                .unwrap_or_default();
            let message = format!(
                "it {} in the first run and {} in the second{why}",
                verb(one),
                verb(other)
            );
            self.differences
                .push(Difference::new(Kind::Result, message));
            return;
        }
        let duration = |span: &StepSpan<'_>| span.ended_ms.saturating_sub(span.started_ms);
        let (was_ms, is_ms) = (duration(one), duration(other));
        if is_ms / 2 > was_ms && is_ms - was_ms > SLOWER_BY_MS {
            let busy = other
                .result
                .map(|result| result.still_changing.join(", "))
                .filter(|busy| !busy.is_empty());
            let busy = busy
                .map(|busy| format!("; still changing: {busy}"))
                .unwrap_or_default();
            self.notes.push(Difference::new(
                Kind::Idle,
                format!("it took {is_ms} ms to go idle, not {was_ms} ms{busy}"),
            ));
        }
    }
}

fn verb(span: &StepSpan<'_>) -> &'static str {
    match span.result.map(|result| result.status) {
        Some(StepStatus::Passed) => "passed",
        Some(StepStatus::Failed) => "failed",
        Some(StepStatus::Skipped) => "was skipped",
        None => "was cut off",
    }
}

/// Two locators for one element. What was done to it shows in the screens.
fn has_same_aim(one: &StepSpan<'_>, other: &StepSpan<'_>) -> bool {
    let aims = one.aimed().zip(other.aimed());
    aims.is_some_and(|(one, other)| {
        one.role == other.role && mask(&one.label) == mask(&other.label)
    })
}

fn only_looked(span: &StepSpan<'_>) -> bool {
    span.step.action.only_looks()
        && span
            .result
            .is_some_and(|result| result.status != StepStatus::Failed)
}

/// A finding that rests on a heuristic or on a model can come and go by itself, so it is only noted.
fn place_findings(
    steps: &mut [StepDiff],
    findings: &[Finding],
    fate: &str,
    index: fn(&StepDiff) -> Option<usize>,
) {
    let positions: HashMap<_, _> = steps
        .iter()
        .enumerate()
        .filter_map(|(at, step)| Some((index(step)?, at)))
        .collect();
    for finding in findings {
        let position = finding
            .step
            .and_then(|step| positions.get(&step).copied())
            .or(steps.len().checked_sub(1));
        let Some(step) = position.map(|position| &mut steps[position]) else {
            return;
        };
        let kind = if fate == "new" && finding.kind == "js_exception" {
            Kind::Exception
        } else {
            Kind::Finding
        };
        let list = if finding.authority == Authority::Deterministic {
            &mut step.differences
        } else {
            &mut step.notes
        };
        list.push(Difference::new(
            kind,
            format!("{fate} {}: {}", finding.kind, finding.title),
        ));
    }
}
