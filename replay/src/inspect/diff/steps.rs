//! What differs within each pair of aligned steps.

use std::collections::HashMap;
use std::sync::Arc;

use retap_engine::screen::volatile::mask;
use retap_engine::support::Context;
use retap_store::{Authority, Error, Finding, Result, Run, StepSpan, StepStatus, Timeline};
use schemars::JsonSchema;
use serde::Serialize;

use super::alignment::{self, Pair};
use super::responses::Traffic;
use super::screens::{ScreenComparer, ScreenDiff};
use super::{Difference, Kind, Regression};
use crate::inspect::compare::{Comparison, History};
use crate::inspect::verdict::Dialog;

/// How the message about a finding that went away begins.
pub(super) const RESOLVED: &str = "resolved";

/// A step is slower if it takes this much longer, and twice as long.
const SLOWER_BY_MS: u64 = 500;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepDiff {
    /// Its index in each run's log; null in a run that lacks it.
    pub before: Option<usize>,
    pub after: Option<usize>,
    /// Its number as people see it, in the second run if that has it; null for a launch.
    pub number: Option<usize>,
    pub action: String,
    pub differences: Vec<Difference>,
    /// What may explain a difference but is none itself, such as a slower idle.
    pub notes: Vec<Difference>,
    /// The position in `screens` of the pair that it led to, if that is a new one.
    pub screen: Option<usize>,
}

pub(super) fn compare(
    context: &Context,
    before: &Arc<Run>,
    after: &Arc<Run>,
    regression: &Regression,
) -> Result<(Vec<StepDiff>, Vec<ScreenDiff>)> {
    let old = before.timeline();
    let new = after.timeline();
    let old_history = History::of(Arc::clone(before))?;
    let new_history = History::of(Arc::clone(after))?;
    let traffic = Traffic::new([&old, &new]);
    let comparer = ScreenComparer::new([before, after], [&old, &new]);
    let mut steps = Vec::new();
    let mut screens: Vec<ScreenDiff> = Vec::new();
    let mut last_screens = HashMap::new();
    for pair in alignment::align(&old.steps, &new.steps) {
        if context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let Some(mut step) = StepDiff::of(pair, &old, &new) else {
            continue;
        };
        if let (Some(one), Some(other)) = pair
            && let Some(before) = old_history.after_step(one)
            && let Some(after) = new_history.after_step(other)
        {
            let comparison = Comparison { before, after };
            let old_span = &old.steps[one];
            let new_span = &new.steps[other];
            step.compare_actions(&comparison, old_span, new_span);
            step.compare_results(old_span, new_span);
            step.compare_dialogs(&comparison, old_span, new_span);
            for message in comparison.write_differences(["the first run", "the second"]) {
                step.differences.push(Difference::new(Kind::Write, message));
            }
            for difference in traffic.compare(&comparison, one, other)? {
                if difference.kind == Kind::Asset {
                    step.notes.push(difference);
                } else {
                    step.differences.push(difference);
                }
            }
            if let Some(old_screen) = old.screen_after(old_span)
                && let Some(new_screen) = new.screen_after(new_span)
            {
                let indexes = (old_screen.index, new_screen.index);
                if last_screens.insert(new_span.surface, indexes) != Some(indexes) {
                    let screen = comparer.compare(&comparison, new_span, old_screen, new_screen)?;
                    step.differences.extend(screen.differences());
                    step.screen = Some(screens.len());
                    screens.push(screen);
                }
            }
        }
        steps.push(step);
    }
    place_findings(&mut steps, &regression.new, "new", |step| step.after);
    place_findings(&mut steps, &regression.resolved, RESOLVED, |step| {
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
            number: span.number,
            action: span.step.action.to_string(),
            differences: Vec::new(),
            notes: Vec::new(),
            screen: None,
        };
        match (one, other) {
            (Some(_), Some(_)) => {}
            (Some(_), None) => step.note_other_step(&[span], "only the first run has this step"),
            (None, _) => step.note_other_step(&[span], "only the second run has this step"),
        }
        Some(step)
    }

    fn note_other_step(&mut self, spans: &[&StepSpan<'_>], message: &str) {
        let difference = Difference::new(Kind::Step, message);
        if spans.iter().all(|span| only_looked(span)) {
            self.notes.push(difference);
        } else {
            self.differences.push(difference);
        }
    }

    fn compare_actions(
        &mut self,
        comparison: &Comparison<'_>,
        one: &StepSpan<'_>,
        other: &StepSpan<'_>,
    ) {
        let before = one.step.action.to_string();
        let is_same = comparison.is_same_text(&before, &self.action) || has_same_aim(one, other);
        if !is_same {
            let message = format!("in the first run this step was: {before}");
            self.note_other_step(&[one, other], &message);
        }
    }

    fn compare_dialogs(
        &mut self,
        comparison: &Comparison<'_>,
        one: &StepSpan<'_>,
        other: &StepSpan<'_>,
    ) {
        let [before, after] = [one, other]
            .map(|span| Vec::from_iter(Dialog::all_in(span).iter().map(Dialog::to_string)));
        let only_after = after
            .iter()
            .find(|new| !before.iter().any(|old| comparison.is_same_text(old, new)));
        let only_before = before
            .iter()
            .find(|old| !after.iter().any(|new| comparison.is_same_text(old, new)));
        for (dialog, run) in [(only_after, "second"), (only_before, "first")] {
            if let Some(dialog) = dialog {
                let message = format!("only the {run} run {dialog}");
                self.differences
                    .push(Difference::new(Kind::Dialog, message));
            }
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
