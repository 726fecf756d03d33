//! Performs all the steps of a recording on a new build, whatever differs on the way.
//!
//! After each step the replay waits a while for the baseline's screen. A difference that outlasts that wait is not waited
//! for again, so a header that has changed on forty screens costs one wait.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use retap_engine::platform::web::Playback;
use retap_engine::runner::sequence::{AfterStep, BeforeStep, Supervisor, perform_sequence};
use retap_engine::runner::{Expectation, Runner};
use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::screen::volatile::mask;
use retap_store::{
    Error, Failure, FailureCode, Hash, Purpose, Result, Run, Step, StepResult, StepSpan, Timeline,
    Tree, lock,
};
use tracing::debug;

use super::retarget;
use crate::inspect::changes::own_failure;
use crate::inspect::compare::{Comparison, History};
use crate::run::verify::expectation::screen_difference;

/// How long a new difference may take to go away, besides the time that the step took in the baseline.
const MIN_SCREEN_WAIT: Duration = Duration::from_secs(2);
/// On a busy machine that time says little, so the screen is also read at least this often.
const MIN_READINGS: usize = 8;
/// Ends that wait in any case.
const MAX_SCREEN_WAIT: Duration = Duration::from_secs(20);
/// If content is still missing after this many readings, the app may be waiting for a request that was left open.
const READINGS_BEFORE_FAILING_REQUESTS: usize = 4;
/// What a step that is expected to fail gets, besides the time that it took in the baseline.
const SHORT_TIMEOUT: Duration = Duration::from_millis(500);

/// Performs the steps. `baseline` is the recording or an accepted replay of it.
pub(super) async fn perform(
    runner: &mut Runner,
    recording: &Arc<Run>,
    baseline: &Arc<Run>,
    steps: Vec<Step>,
    playbacks: &[Arc<Playback>],
) -> Result<()> {
    for playback in playbacks {
        playback.tolerate_new_requests();
    }
    runner.reuse_baselines(Arc::clone(recording));
    let clock = History::of(Arc::clone(recording))?;
    let mut expected = History::of(Arc::clone(baseline))?;
    let mut replayed = History::following(runner.recorder())?;
    expected.use_clock_of(&clock);
    replayed.use_clock_of(&clock);
    let watcher = Watcher {
        expected,
        playbacks: playbacks.to_vec(),
        state: Mutex::new(WatchState {
            replayed,
            lasting: HashSet::new(),
            differs: false,
            error: None,
        }),
    };
    let mut replay = Replay {
        runner,
        baseline,
        timeline: baseline.timeline(),
        watcher: Arc::new(watcher),
        has_missed_target: false,
    };
    perform_sequence(&mut replay, &steps).await?;
    Ok(())
}

struct Replay<'a> {
    runner: &'a mut Runner,
    baseline: &'a Run,
    timeline: Timeline<'a>,
    watcher: Arc<Watcher>,
    /// The latest input could not be performed.
    has_missed_target: bool,
}

/// Compares the replay with its baseline while it runs.
struct Watcher {
    expected: History,
    playbacks: Vec<Arc<Playback>>,
    state: Mutex<WatchState>,
}

struct WatchState {
    replayed: History,
    /// The differences that have outlasted a wait.
    lasting: HashSet<String>,
    /// The screen that was read last is not the baseline's.
    differs: bool,
    /// The first error in reading a log. It is kept here because an expectation cannot return one.
    error: Option<Error>,
}

/// How the replay differs from its baseline at one moment.
#[derive(Default)]
struct Differences {
    /// One text for each line and each write.
    keys: Vec<String>,
    /// A part of the screen has fewer lines than in the baseline, and did not before.
    lacks_content: bool,
    failure: Option<Failure>,
}

impl Supervisor for Replay<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    async fn before(&mut self, position: usize, step: &mut Step) -> Result<BeforeStep> {
        for playback in &self.watcher.playbacks {
            playback.begin_step(position);
        }
        let Some(span) = self.timeline.steps.get(position) else {
            return Ok(BeforeStep::Stop);
        };
        // The baseline may have found its targets under other names than the recording did.
        if self.baseline.provenance().purpose == Purpose::Verify {
            let accepted = span.step.action.locators();
            for (locator, accepted) in step.action.locators_mut().into_iter().zip(accepted) {
                *locator = accepted.clone();
            }
        }
        let took = Duration::from_millis(span.ended_ms.saturating_sub(span.started_ms));
        if own_failure(span).is_some() {
            limit_timeout(step, SHORT_TIMEOUT);
            return Ok(BeforeStep::Perform);
        }
        if lock(&self.watcher.state).differs || self.has_missed_target {
            let has_target = self.aim_at_counterpart(position, span, step)?;
            if !has_target {
                limit_timeout(step, SHORT_TIMEOUT + took);
            }
        }
        if span
            .result
            .is_none_or(|result| result.observation.is_none())
        {
            return Ok(BeforeStep::Perform);
        }
        let screen = self.timeline.screen_after(span);
        Ok(BeforeStep::Expect(Arc::new(ScreenWait {
            watcher: Arc::clone(&self.watcher),
            position,
            min_wait: MIN_SCREEN_WAIT + took,
            screenshot: screen.and_then(|screen| screen.screenshot),
            readings: Mutex::default(),
            has_retaken: AtomicBool::new(false),
        })))
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<AfterStep> {
        let mut playbacks = self.watcher.playbacks.iter();
        if let Some(error) = playbacks.find_map(|playback| playback.take_error()) {
            return Err(error);
        }
        let differences = self.watcher.differences(position);
        let mut state = lock(&self.watcher.state);
        if let Some(error) = state.error.take() {
            return Err(error);
        }
        state.differs = !differences.keys.is_empty();
        state.lasting.extend(differences.keys);
        let code = result.failure.as_ref().map(|failure| &failure.code);
        if !self.timeline.steps[position].step.action.is_passive() {
            self.has_missed_target = code.is_some_and(|code| *code != FailureCode::Diverged);
        }
        Ok(AfterStep::stop_if(code == Some(&FailureCode::Crashed)))
    }
}

impl Replay<'_> {
    /// If the step's target is not on the screen, aims the step at what stands in its place. Says whether the step may
    /// succeed, which a check on a screen that differs may not.
    fn aim_at_counterpart(
        &self,
        position: usize,
        span: &StepSpan<'_>,
        step: &mut Step,
    ) -> Result<bool> {
        let Some(aimed) = span.aimed() else {
            return Ok(!step.action.is_passive());
        };
        let previous = self.timeline.steps[..position].last();
        let is_same_surface = previous.is_some_and(|previous| previous.surface == span.surface);
        let need = IntendedUse::of(&step.action);
        let mut locators = step.action.locators_mut().into_iter();
        let (Some(now), Some(target), true) =
            (self.runner.observation(), locators.next(), is_same_surface)
        else {
            return Ok(true);
        };
        if locate::resolve(target, &now.tree, need).is_some() {
            return Ok(true);
        }
        if self.has_missed_target {
            return Ok(false);
        }
        let before = self.baseline.observed(aimed.observation)?;
        let Some(element) = retarget::counterpart(&before, aimed.element, &now.tree) else {
            return Ok(false);
        };
        debug!(
            position,
            "the step is aimed at what has taken its target's place"
        );
        *target = locate::describe(&now.tree, element);
        Ok(true)
    }
}

fn limit_timeout(step: &mut Step, limit: Duration) {
    let limit_ms = limit.as_millis() as u64;
    step.timeout_ms = Some(step.timeout_ms.map_or(limit_ms, |own| own.min(limit_ms)));
}

impl Watcher {
    fn differences(&self, position: usize) -> Differences {
        let mut state = lock(&self.state);
        self.try_differences(&mut state, position)
            .unwrap_or_else(|error| {
                state.error.get_or_insert(error);
                Differences::default()
            })
    }

    fn try_differences(&self, state: &mut WatchState, position: usize) -> Result<Differences> {
        state.replayed.catch_up()?;
        let mut differences = Differences::default();
        let (Some(before), Some(after)) = (
            self.expected.after_step(position),
            state.replayed.after_step(position),
        ) else {
            return Ok(differences);
        };
        let comparison = Comparison { before, after };
        let (Some(old), Some(new)) = (before.shown()?, after.shown()?) else {
            return Ok(differences);
        };
        let changes = comparison.screens(&old, &new)?;
        if changes.is_other_page {
            differences.keys.push(format!("at {}", new.tree.location));
        }
        for change in &changes.differences {
            let removed: Vec<String> = change
                .before
                .iter()
                .map(|part| format!("-{}", mask(&part.text)))
                .collect();
            let is_new = removed.iter().any(|key| !state.lasting.contains(key));
            differences.lacks_content |= is_new && change.before.len() > change.after.len();
            differences.keys.extend(removed);
            differences.keys.extend(
                change
                    .after
                    .iter()
                    .map(|part| format!("+{}", mask(&part.text))),
            );
        }
        if !differences.keys.is_empty() {
            differences.failure = screen_difference(&comparison)?;
        }
        for write in comparison.write_differences(["the baseline", "the new build"]) {
            differences
                .failure
                .get_or_insert(Failure::new(FailureCode::Diverged, &write));
            differences.keys.push(write);
        }
        Ok(differences)
    }
}

/// One step's wait for the baseline's screen.
struct ScreenWait {
    watcher: Arc<Watcher>,
    position: usize,
    min_wait: Duration,
    screenshot: Option<Hash>,
    /// When the screen was read and found to differ.
    readings: Mutex<Vec<Instant>>,
    has_retaken: AtomicBool,
}

impl Expectation for ScreenWait {
    fn judge(&self, _tree: &Tree) -> Result<(), Failure> {
        let differences = self.watcher.differences(self.position);
        let Some(failure) = differences.failure else {
            return Ok(());
        };
        let mut readings = lock(&self.readings);
        readings.push(Instant::now());
        if differences.lacks_content && readings.len() >= READINGS_BEFORE_FAILING_REQUESTS {
            for playback in &self.watcher.playbacks {
                playback.fail_new_requests();
            }
        }
        Err(failure)
    }

    fn timeout(&self) -> Option<Duration> {
        Some(MAX_SCREEN_WAIT.max(self.min_wait))
    }

    fn immediate_failure(&self) -> Option<Failure> {
        let differences = self.watcher.differences(self.position);
        let readings = lock(&self.readings);
        let has_waited = readings.len() >= MIN_READINGS && readings[0].elapsed() >= self.min_wait;
        let state = lock(&self.watcher.state);
        let are_lasting = differences
            .keys
            .iter()
            .all(|key| state.lasting.contains(key));
        if has_waited || are_lasting {
            differences.failure
        } else {
            None
        }
    }

    fn wants_retake(&self, png: &[u8]) -> bool {
        let differs = self
            .screenshot
            .is_some_and(|expected| expected != Hash::of(png));
        differs && !self.has_retaken.swap(true, Ordering::Relaxed)
    }
}
