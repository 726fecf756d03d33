//! Records the scripts that a test runs in its page.
//!
//! A test may poll with one script hundreds of times. The runs between which nothing happens are one step, with a loop.

use std::time::{Duration, Instant};

use retap_engine::platform::web::capture::Call;
use retap_store::{EventKind, Failure, FailureCode, Result};

use super::Recording;
use super::occasion::Occasion;
use super::steps::Gesture;
use crate::run::capture::worker::ClientTab;

/// A replay gives a whole step only a few seconds.
const MAX_LOOP_TIME: Duration = Duration::from_secs(1);

/// The script of a step, and how often it has run.
pub(super) struct ScriptRuns {
    source: String,
    count: usize,
    began_at: Instant,
    /// The surface's count of changes before the first run.
    change_count: u64,
}

impl Recording {
    pub(super) async fn follow_script(
        &mut self,
        tab: &ClientTab,
        source: String,
        call: Option<Call>,
    ) -> Result<()> {
        if self.repeat_script(tab, &source) {
            return Ok(());
        }
        let is_immediate = call.as_ref().is_some_and(|call| call.is_immediate);
        let is_hasty = self.open.as_ref().is_some_and(|step| {
            // What a field holds afterwards decides how its step is written.
            let is_plain_input = step.input.is_some() && !matches!(step.gesture, Gesture::Field(_));
            step.tab == tab.id && (step.script.is_some() || (is_immediate && is_plain_input))
        });
        let occasion = if is_hasty {
            Occasion::HastyScript
        } else {
            Occasion::Step
        };
        let mut step = self.prepare_step_on(occasion, tab, call).await?;
        step.gesture = Gesture::Script;
        step.script = Some(ScriptRuns {
            source: source.clone(),
            count: 1,
            began_at: Instant::now(),
            change_count: self.surfaces[step.surface].watched.change_count(),
        });
        self.begin_step(step.evaluating(source)).await
    }

    /// Adds a run to the step under way if that ran the same script and nothing has happened since. Says whether it did.
    fn repeat_script(&mut self, tab: &ClientTab, source: &str) -> bool {
        let Some(step) = &mut self.open else {
            return false;
        };
        let Some(runs) = &mut step.script else {
            return false;
        };
        let has_returned = matches!(step.gesture, Gesture::Done) && step.failure.is_none();
        // The step, its intent and its outcome are the last three events.
        let is_quiet = self.recorder.length() == step.seq + 3
            && self.surfaces[step.surface].watched.change_count() == runs.change_count;
        let is_same = step.tab == tab.id && runs.source == source;
        if !has_returned || !is_quiet || !is_same || runs.began_at.elapsed() > MAX_LOOP_TIME {
            return false;
        }
        runs.count += 1;
        let count = runs.count;
        step.set_script(format!("for (const _ of Array({count})) {{ {source}\n}}"));
        true
    }

    /// Notes that the script of the step under way has returned or thrown.
    pub fn end_script(&mut self, tab: &str, has_failed: bool) -> Result<()> {
        let Some(step) = &mut self.open else {
            return Ok(());
        };
        if step.tab != tab || step.script.is_none() {
            return Ok(());
        }
        if has_failed {
            let message = "the script threw, or its page was left";
            step.failure = Some(Failure::new(FailureCode::ActionFailed, message));
        }
        if matches!(step.gesture, Gesture::Script) {
            step.gesture = Gesture::Done;
            self.surfaces[step.surface].append(EventKind::Outcome { failure: None })?;
        }
        Ok(())
    }
}
