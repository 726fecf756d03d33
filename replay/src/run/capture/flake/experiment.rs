//! Replays a failed attempt with the random numbers or the date of one that passed, and sees whether that mends it.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use retap_engine::platform::web::{Browser, Isolation, Playback};
use retap_engine::support::Context;
use retap_store::text::static_regex;
use retap_store::{Catalogue, ClientEvent, EventKind, Result, Run, Surface};

use super::causes::screen_difference;
use super::trace::{Trace, lines_of};
use super::{Cause, Explanation};
use crate::run::verify;

/// A clock that is set to within this of the real one was set to the present.
const MAX_PRESENT_MS: u64 = 10_000;

/// Captures the real time and the fake one from the init script with which Playwright sets its clock.
static CLOCK_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"__pwClock\.controller\.log\('(?:install|set\w+Time)', (\d+), (\d+)")
});

/// Runs the experiments of one capture in one browser, which it starts for the first.
pub(super) struct Laboratory {
    context: Context,
    browser: Option<Arc<Browser>>,
}

/// The screens on which the two attempts were judged.
struct Screens {
    step: usize,
    /// The lines that only the failed attempt had.
    bad: HashSet<String>,
    /// The lines that only the other had.
    good: HashSet<String>,
}

/// How near a replay came to the attempt that passed. A greater one is nearer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Nearness {
    passes_failed_check: bool,
    /// For a failure that retap cannot judge: whether the screen has become that of the attempt that passed.
    shows_good_screen: bool,
}

impl Laboratory {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            browser: None,
        }
    }

    pub async fn explain(
        &mut self,
        run: &Arc<Run>,
        failed: &Trace<'_>,
        passed: &Trace<'_>,
    ) -> Result<Option<Explanation>> {
        let step = failed.failed_step().min(passed.timeline.steps.len());
        let Some(difference) = screen_difference(failed, passed, step) else {
            return Ok(None);
        };
        let first_step = (1..=step).find(|&step| failed.lines_for(step) != passed.lines_for(step));
        let explanation = |cause, reason: &str| Explanation {
            cause,
            message: format!("{difference}; {reason}"),
            step: first_step.unwrap_or(step).saturating_sub(1),
        };
        if fake_times(failed.run) != fake_times(passed.run) {
            let reason = "the test had set the page's clock to another time";
            return Ok(Some(explanation(Cause::Date, reason)));
        }
        let own_lines = failed.lines_for(step);
        let other_lines = passed.lines_for(step);
        let screens = Screens {
            step,
            bad: &own_lines - &other_lines,
            good: &other_lines - &own_lines,
        };
        let mut control = None;
        let time_shift = time_of(passed, first_step) - time_of(failed, first_step);
        for cause in [Cause::Randomness, Cause::Date] {
            let mut surfaces: Vec<Surface> = run.surfaces().cloned().collect();
            for (surface, other) in surfaces.iter_mut().zip(passed.run.surfaces()) {
                if cause == Cause::Randomness {
                    surface.seed.clone_from(&other.seed);
                    surface.crypto_seed.clone_from(&other.crypto_seed);
                } else {
                    surface.browser.clock = shifted(run.provenance().created_at, time_shift);
                    surface.time_zone.clone_from(&other.time_zone);
                }
            }
            let nearness = self.replay(run, surfaces, &screens).await?;
            if !nearness.passes_failed_check && !nearness.shows_good_screen {
                continue;
            }
            // A replay that goes well with no change at all says nothing about the change.
            let unchanged = match control {
                Some(unchanged) => unchanged,
                None => {
                    self.replay(run, run.surfaces().cloned().collect(), &screens)
                        .await?
                }
            };
            control = Some(unchanged);
            if nearness > unchanged {
                let what = if cause == Cause::Date {
                    "date and time"
                } else {
                    "random numbers"
                };
                let reason =
                    format!("a replay with the {what} of the passing attempt goes as that did");
                return Ok(Some(explanation(cause, &reason)));
            }
        }
        Ok(None)
    }

    async fn browser(&mut self, run: &Run) -> Result<Arc<Browser>> {
        if let Some(browser) = &self.browser {
            return Ok(Arc::clone(browser));
        }
        let browser =
            Browser::launch_to_replay(run, self.context.catalogue.scratch()?, false).await?;
        Ok(Arc::clone(self.browser.insert(Arc::new(browser))))
    }

    /// Replays the run on these surfaces up to its failure. The replay's own run is not kept.
    async fn replay(
        &mut self,
        run: &Arc<Run>,
        surfaces: Vec<Surface>,
        screens: &Screens,
    ) -> Result<Nearness> {
        let browser = self.browser(run).await?;
        let scratch = self.context.catalogue.scratch()?;
        let context = Context {
            catalogue: Catalogue::at(scratch.path().to_owned(), self.context.project().clone()),
            ..self.context.clone()
        };
        let mut steps = verify::offline_steps(run, scratch.path())?;
        steps.truncate(screens.step + 1);
        let playbacks: Vec<Arc<Playback>> = (0..)
            .zip(surfaces)
            .map(|(id, surface)| Arc::new(Playback::new(Arc::clone(run), id, surface, None)))
            .collect();
        let mut runner =
            verify::start_replay(&context, &browser, run, &playbacks, Isolation::Fresh).await?;
        let work = async {
            let mut has_passed = true;
            for (position, step) in steps.iter().enumerate() {
                for playback in &playbacks {
                    playback.begin_step(position);
                }
                runner.forget_observations();
                let result = runner.perform(step).await?;
                has_passed = result.failure.is_none();
                if !has_passed && !step.optional && position < screens.step {
                    break;
                }
            }
            let is_judged = steps
                .get(screens.step)
                .is_some_and(|step| step.action.is_assertion());
            let lines = runner
                .observation()
                .map(|observation| lines_of(&observation.tree));
            Ok(Nearness {
                passes_failed_check: is_judged && has_passed,
                shows_good_screen: !is_judged && screens.is_good(&lines.unwrap_or_default()),
            })
        };
        let outcome = work.await;
        let (nearness, _) = runner.finish(outcome).await?;
        Ok(nearness)
    }
}

impl Screens {
    fn is_good(&self, lines: &HashSet<String>) -> bool {
        self.good.is_subset(lines) && self.bad.is_disjoint(lines)
    }
}

/// The time that the step before this one began, in milliseconds since 1970.
fn time_of(trace: &Trace<'_>, step: Option<usize>) -> i64 {
    let position = step.unwrap_or_default().saturating_sub(1);
    let at_ms = trace
        .timeline
        .steps
        .get(position)
        .map_or(0, |span| span.started_ms);
    let began = trace.run.provenance().created_at.as_millisecond();
    began.saturating_add_unsigned(at_ms)
}

fn shifted(time: Timestamp, by_ms: i64) -> Option<Timestamp> {
    time.checked_add(SignedDuration::from_millis(by_ms)).ok()
}

/// The times to which the test set Playwright's fake clock, in milliseconds since 1970.
fn fake_times(run: &Run) -> Vec<i64> {
    let mut times = Vec::new();
    for event in run.events() {
        if let EventKind::Client(ClientEvent::InitScript { source }) = &event.kind
            && let Some(found) = CLOCK_SETTING.captures(source)
            && let (Ok(real_time), Ok(time)) = (found[1].parse::<i64>(), found[2].parse::<i64>())
            && time.abs_diff(real_time) > MAX_PRESENT_MS
        {
            times.push(time);
        }
    }
    times
}
