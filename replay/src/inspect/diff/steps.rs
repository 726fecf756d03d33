//! Finds what differs within each pair of aligned steps.

use std::collections::HashMap;
use std::sync::Arc;

use retap_engine::screen::volatile::mask;
use retap_engine::support::Context;
use retap_store::{
    Authority, Error, Finding, Result, Run, Screen, StepSpan, StepStatus, SurfaceId,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::alignment;
use super::responses::ResponseComparer;
use super::screens::{ScreenComparer, ScreenDiff};
use super::{Difference, Kind, Regression};
use crate::inspect::compare::{Comparison, History};
use crate::inspect::verdict::Dialog;

/// The first word of the message about a finding that only the first run has.
pub(super) const RESOLVED: &str = "resolved";
/// The first word of the message about a finding that only the second run has.
const NEW: &str = "new";

/// A step counts as slower if it takes this much longer, and also twice as long.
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
    /// Observations that may explain a difference but are not one, such as a slower idle.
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
    let mut comparer = StepComparer {
        responses: ResponseComparer::new([&old, &new]),
        screens: ScreenComparer::new([before, after], [&old, &new]),
        screen_diffs: Vec::new(),
        last_screens: HashMap::new(),
    };
    let mut steps = Vec::new();
    for (old_position, new_position) in alignment::align(&old.steps, &new.steps) {
        if context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let old_span = old_position.map(|position| &old.steps[position]);
        let new_span = new_position.map(|position| &new.steps[position]);
        let Some(mut step) = StepDiff::new(old_span, new_span) else {
            continue;
        };
        if let Some(old_position) = old_position
            && let Some(new_position) = new_position
            && let Some(before) = old_history.after_step(old_position)
            && let Some(after) = new_history.after_step(new_position)
        {
            let comparison = Comparison { before, after };
            let old_span = &old.steps[old_position];
            let new_span = &new.steps[new_position];
            step.compare_actions(&comparison, old_span, new_span);
            step.compare_results(old_span, new_span);
            step.compare_dialogs(&comparison, old_span, new_span);
            comparer.compare_network(&mut step, &comparison, old_position, new_position)?;
            if let Some(old_screen) = old.screen_after(old_span)
                && let Some(new_screen) = new.screen_after(new_span)
            {
                comparer.compare_screens(
                    &mut step,
                    &comparison,
                    new_span,
                    old_screen,
                    new_screen,
                )?;
            }
        }
        steps.push(step);
    }
    add_findings(&mut steps, &regression.new, NEW, |step| step.after);
    add_findings(&mut steps, &regression.resolved, RESOLVED, |step| {
        step.before
    });
    for step in &mut steps {
        step.differences.sort_by_key(|difference| difference.kind);
    }
    Ok((steps, comparer.screen_diffs))
}

/// Compares the network traffic and the screens of aligned steps.
struct StepComparer<'a> {
    responses: ResponseComparer<'a>,
    screens: ScreenComparer<'a>,
    screen_diffs: Vec<ScreenDiff>,
    /// For each surface, the indexes of the two screens that were last compared.
    last_screens: HashMap<SurfaceId, (usize, usize)>,
}

impl StepComparer<'_> {
    fn compare_network(
        &self,
        step: &mut StepDiff,
        comparison: &Comparison<'_>,
        old_position: usize,
        new_position: usize,
    ) -> Result<()> {
        for message in comparison.write_differences(["the first run", "the second"]) {
            step.differences.push(Difference::new(Kind::Write, message));
        }
        for difference in self
            .responses
            .compare(comparison, old_position, new_position)?
        {
            if difference.kind == Kind::Asset {
                step.notes.push(difference);
            } else {
                step.differences.push(difference);
            }
        }
        Ok(())
    }

    /// Compares the screens that the step ended on, unless the step before ended on the same two.
    fn compare_screens(
        &mut self,
        step: &mut StepDiff,
        comparison: &Comparison<'_>,
        new_span: &StepSpan<'_>,
        old: &Screen,
        new: &Screen,
    ) -> Result<()> {
        let indexes = (old.index, new.index);
        let previous = self.last_screens.insert(new_span.surface, indexes);
        if previous == Some(indexes) {
            return Ok(());
        }
        let diff = self.screens.compare(comparison, new_span, old, new)?;
        step.differences.extend(diff.differences());
        step.screen = Some(self.screen_diffs.len());
        self.screen_diffs.push(diff);
        Ok(())
    }
}

impl StepDiff {
    /// Returns `None` if neither run has the step.
    fn new(old: Option<&StepSpan<'_>>, new: Option<&StepSpan<'_>>) -> Option<Self> {
        let span = new.or(old)?;
        let mut step = Self {
            before: old.map(|span| span.index),
            after: new.map(|span| span.index),
            number: span.number,
            action: span.step.action.to_string(),
            differences: Vec::new(),
            notes: Vec::new(),
            screen: None,
        };
        match (old, new) {
            (Some(_), Some(_)) => {}
            (Some(_), None) => {
                step.add_step_difference(&[span], "only the first run has this step")
            }
            (None, _) => step.add_step_difference(&[span], "only the second run has this step"),
        }
        Some(step)
    }

    /// Records that the runs performed different steps. If all of those are harmless, it is only a
    /// note.
    fn add_step_difference(&mut self, spans: &[&StepSpan<'_>], message: &str) {
        let difference = Difference::new(Kind::Step, message);
        if spans.iter().all(|span| is_harmless(span)) {
            self.notes.push(difference);
        } else {
            self.differences.push(difference);
        }
    }

    fn compare_actions(
        &mut self,
        comparison: &Comparison<'_>,
        old: &StepSpan<'_>,
        new: &StepSpan<'_>,
    ) {
        let before = old.step.action.to_string();
        let is_same = comparison.is_same_text(&before, &self.action) || has_same_target(old, new);
        if !is_same {
            let message = format!("in the first run this step was: {before}");
            self.add_step_difference(&[old, new], &message);
        }
    }

    fn compare_dialogs(
        &mut self,
        comparison: &Comparison<'_>,
        old: &StepSpan<'_>,
        new: &StepSpan<'_>,
    ) {
        // An editor that watches its form on a timer asks "leave this page?" only once that timer has fired.
        let skips_leaving = comparison.has_left_changing_page();
        let before = describe_dialogs(old, skips_leaving);
        let after = describe_dialogs(new, skips_leaving);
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

    fn compare_results(&mut self, old: &StepSpan<'_>, new: &StepSpan<'_>) {
        let old_failure = old.result.and_then(|result| result.failure.as_ref());
        let new_failure = new.result.and_then(|result| result.failure.as_ref());
        let has_same_status =
            old.result.map(|result| result.status) == new.result.map(|result| result.status);
        let has_same_code =
            old_failure.map(|failure| &failure.code) == new_failure.map(|failure| &failure.code);
        if has_same_status && has_same_code {
            self.compare_durations(old, new);
            return;
        }
        let mut message = format!(
            "it {} in the first run and {} in the second",
            describe_status(old),
            describe_status(new)
        );
        if let Some(failure) = new_failure.or(old_failure) {
            message.push_str(&format!(": {}", failure.message));
        }
        self.differences
            .push(Difference::new(Kind::Result, message));
    }

    fn compare_durations(&mut self, old: &StepSpan<'_>, new: &StepSpan<'_>) {
        let old_ms = old.ended_ms.saturating_sub(old.started_ms);
        let new_ms = new.ended_ms.saturating_sub(new.started_ms);
        let is_slower = new_ms / 2 > old_ms && new_ms - old_ms > SLOWER_BY_MS;
        if !is_slower {
            return;
        }
        let mut message = format!("it took {new_ms} ms to go idle, not {old_ms} ms");
        if let Some(result) = new.result {
            let still_changing = result.still_changing.join(", ");
            if !still_changing.is_empty() {
                message.push_str(&format!("; still changing: {still_changing}"));
            }
        }
        self.notes.push(Difference::new(Kind::Idle, message));
    }
}

fn describe_dialogs(span: &StepSpan<'_>, skips_leaving: bool) -> Vec<String> {
    let mut dialogs = Dialog::all_in(span);
    if skips_leaving {
        // The browser words that question itself, so it is the one without a message.
        dialogs.retain(|dialog| !dialog.message.is_empty());
    }
    dialogs.iter().map(Dialog::to_string).collect()
}

fn describe_status(span: &StepSpan<'_>) -> &'static str {
    match span.result.map(|result| result.status) {
        Some(StepStatus::Passed) => "passed",
        Some(StepStatus::Failed) => "failed",
        Some(StepStatus::Skipped) => "was skipped",
        None => "was cut off",
    }
}

/// Whether two steps acted on the same element, perhaps through different locators. Any difference
/// in what they did to it shows in the screens.
fn has_same_target(old: &StepSpan<'_>, new: &StepSpan<'_>) -> bool {
    let aims = old.aimed().zip(new.aimed());
    aims.is_some_and(|(old, new)| old.role == new.role && mask(&old.label) == mask(&new.label))
}

/// Whether the step only looked at the app and did not fail.
fn is_harmless(span: &StepSpan<'_>) -> bool {
    span.step.action.is_passive()
        && span
            .result
            .is_some_and(|result| result.status != StepStatus::Failed)
}

/// Adds each finding to the step that it belongs to, or else to the last step. `label` is [`NEW`]
/// or [`RESOLVED`], and `log_index` gives a step's index in the run that has the findings.
fn add_findings(
    steps: &mut [StepDiff],
    findings: &[Finding],
    label: &str,
    log_index: fn(&StepDiff) -> Option<usize>,
) {
    let Some(last_position) = steps.len().checked_sub(1) else {
        return;
    };
    let mut positions = HashMap::new();
    for (position, step) in steps.iter().enumerate() {
        if let Some(index) = log_index(step) {
            positions.insert(index, position);
        }
    }
    for finding in findings {
        let position = finding
            .step
            .and_then(|index| positions.get(&index).copied());
        let step = &mut steps[position.unwrap_or(last_position)];
        let kind = if label == NEW && finding.kind == "js_exception" {
            Kind::Exception
        } else {
            Kind::Finding
        };
        let message = format!("{label} {}: {}", finding.kind, finding.title);
        let difference = Difference::new(kind, message);
        // A finding from a heuristic or a model can come and go by itself, so it is only a note.
        if finding.authority == Authority::Deterministic {
            step.differences.push(difference);
        } else {
            step.notes.push(difference);
        }
    }
}
