//! The steps of a recording, made ready to be performed again.

use retap_engine::OUT_OF_TIME;
use retap_store::{
    Action, Body, Error, Failure, Hash, Purpose, Result, Run, Screen, Step, StepResult, StepSpan,
    StepStatus,
};

/// A screen is given at least this long to come, and three times as long as it took to record.
const MIN_PATIENCE_MS: u64 = 6000;

pub(super) struct Recorded<'a> {
    pub step: Step,
    /// The trees that the surface showed from the end of the step until its next input. Empty if the step
    /// must not be judged by them.
    pub trees: Vec<Hash>,
    /// The screen that the step produced, if it was a new one.
    pub screen: Option<&'a Screen>,
    /// It failed in the recording, and that failed the run.
    pub failed: bool,
}

/// An exploration and a session go on after a step that fails.
pub(super) fn tolerates_failures(run: &Run) -> bool {
    matches!(
        run.provenance().purpose,
        Purpose::Explore | Purpose::Session | Purpose::Generation
    )
}

/// One for each step up to the last that ended, so a position here is a step's index in both runs.
pub(super) fn steps(run: &Run) -> Result<Vec<Recorded<'_>>> {
    let timeline = run.timeline();
    let actors: Vec<_> = run.surfaces().map(|surface| surface.name.clone()).collect();
    let is_out_of_time = |result: &StepResult| {
        result
            .failure
            .as_ref()
            .is_some_and(|it| it.code == OUT_OF_TIME)
    };
    let last_ended = timeline
        .steps
        .iter()
        .rposition(|span| span.result.is_some_and(|it| !is_out_of_time(it)));
    let ended = timeline.steps[..last_ended.map_or(0, |last| last + 1)]
        .iter()
        .enumerate()
        .map(|(position, span)| {
            // A session goes on after a step that was cancelled, which has no result.
            let (status, failure) = span.result.map_or((StepStatus::Skipped, None), |it| {
                (it.status, it.failure.as_ref())
            });
            let mut step = span.step.clone();
            step.actor = actors
                .get(span.surface as usize)
                .filter(|_| actors.len() > 1)
                .cloned();
            let had_failed = status != StepStatus::Passed;
            let failed = status == StepStatus::Failed && !tolerates_failures(run);
            let was_model_skipped =
                failure.is_some_and(|it| it.code == Failure::MODEL_UNCONFIGURED);
            if had_failed && !failed && !was_model_skipped {
                step.optional = true;
                // It did nothing then, so it must do nothing now.
                if !span
                    .events
                    .iter()
                    .any(|event| matches!(event.body, Body::Intent { .. }))
                {
                    (step.action, step.timeout_ms) = (Action::Settle, Some(MIN_PATIENCE_MS));
                }
            }
            if !had_failed {
                let patience = MIN_PATIENCE_MS.max(
                    span.ended_ms
                        .saturating_sub(span.started_ms)
                        .saturating_mul(3),
                );
                (step.timeout_ms, step.optional) = (step.timeout_ms.max(Some(patience)), false);
            }
            let is_new_screen = |screen: &&Screen| {
                span.events
                    .iter()
                    .any(|it| matches!(&it.body, Body::Screen(own) if own.index == screen.index))
            };
            let is_unjudged = failed || failure.is_some_and(|it| it.code == Failure::CRASHED);
            let trees = if is_unjudged {
                Vec::new()
            } else {
                trees_after(run, &timeline.steps[position..])
            };
            Recorded {
                step,
                trees,
                screen: timeline.screen_after(span).filter(is_new_screen),
                failed,
            }
        });
    let mut steps: Vec<_> = ended.collect();
    for (recorded, span) in steps.iter_mut().zip(&timeline.steps) {
        if span
            .result
            .is_some_and(|result| result.status == StepStatus::Passed)
        {
            recorded.step.action = super::earlier_rules::as_it_went(run, span)?;
        }
    }
    if steps.is_empty() {
        return Err(Error::input(
            "RUN_EMPTY",
            format!("run {} has no finished step to verify", run.id()),
        )
        .hint("record it again"));
    }
    Ok(steps)
}

/// What came late in the recording may come at once now, so what the next steps waited for counts too.
fn trees_after(run: &Run, spans: &[StepSpan<'_>]) -> Vec<Hash> {
    let Some((span, ended_on)) = spans
        .first()
        .and_then(|span| Some((span, span.result?.observation?)))
    else {
        return Vec::new();
    };
    let result = span
        .events
        .iter()
        .position(|event| matches!(event.body, Body::Result(_)))
        .unwrap_or_default();
    let later = span.events[result..]
        .iter()
        .chain(spans[1..].iter().flat_map(|span| span.events));
    let until_input = later.take_while(|event| !matches!(event.body, Body::Intent { .. }));
    let own_screen = span.events[..result]
        .iter()
        .filter(|event| event.seq > ended_on);
    let events = run
        .events()
        .get(ended_on as usize)
        .into_iter()
        .chain(own_screen)
        .chain(until_input);
    let observations = events.filter(|event| event.surface == Some(span.surface));
    let mut trees: Vec<_> = observations
        .filter_map(|event| {
            if let Body::Observation { tree } = event.body {
                Some(tree)
            } else {
                None
            }
        })
        .collect();
    trees.dedup();
    trees
}
