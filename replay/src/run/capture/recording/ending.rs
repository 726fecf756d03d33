//! Closes a recording's contexts, gives it the outcome of its test, and seals it.

use std::mem;

use retap_engine::checks;
use retap_store::{
    Action, CapturedTest, Ending, Error, EventKind, Failure, FailureCode, Result, Run, Step,
    StepResult, StepStatus, TestOutcome,
};

use super::Recording;
use super::occasion::Occasion;

impl Recording {
    /// Reads what can still be read of a context that is about to close.
    pub async fn close_context(&mut self, context: &str) -> Result<()> {
        let Some(position) = self.surface_of(context) else {
            return Ok(());
        };
        if self
            .open
            .as_ref()
            .is_some_and(|step| step.surface == position)
        {
            self.end_step(Occasion::Closing).await?;
        }
        self.amendments
            .extend(self.surfaces[position].close().await);
        Ok(())
    }

    /// Ends the recording. `error` is how the test's framework words its failure.
    pub async fn end(&mut self, test: &CapturedTest, error: Option<String>) -> Result<()> {
        for position in 0..self.surfaces.len() {
            let context = self.surfaces[position].context.clone();
            self.close_context(&context).await?;
        }
        if test.outcome.is_failure() && self.step_count > 0 {
            self.log_failure(error)?;
        }
        let test = CapturedTest {
            file: test.file.as_ref().map(|file| self.relative_path(file)),
            ..test.clone()
        };
        self.recorder
            .append(None, EventKind::Test(Box::new(test)))?;
        Ok(())
    }

    /// Makes the last step the one that failed if it is a check that did. Otherwise the test failed in its own code.
    fn log_failure(&mut self, error: Option<String>) -> Result<()> {
        let message = error.map(|error| self.plain_message(&error));
        let last = self.failed_checks.pop();
        if let Some(mut check) = last.filter(|check| check.result.index + 1 == self.step_count) {
            check.step.optional = false;
            check.result.status = StepStatus::Failed;
            if let (Some(failure), Some(message)) = (&mut check.result.failure, message)
                && failure.code == FailureCode::TestFailed
            {
                failure.message = message;
            }
            let step = EventKind::Step {
                index: check.result.index,
                step: Box::new(check.step),
            };
            self.amendments.insert(check.step_seq, step);
            let result = EventKind::Result(check.result);
            self.amendments.insert(check.result_seq, result);
            return Ok(());
        }
        let surfaces = self.surfaces.iter();
        let Some(surface) = surfaces.max_by_key(|surface| surface.screen) else {
            return Ok(());
        };
        let index = self.step_count;
        self.step_count += 1;
        let step = Box::new(Step::from(Action::Settle));
        surface.append(EventKind::Step { index, step })?;
        let message = message.unwrap_or_else(|| "the test failed".into());
        surface.append(EventKind::Result(StepResult {
            index,
            status: StepStatus::Failed,
            failure: Some(Failure::new(FailureCode::TestFailed, message)),
            observation: surface.latest.as_ref().map(|latest| latest.seq),
            screen: surface.screen,
            still_changing: Vec::new(),
            held: None,
        }))?;
        Ok(())
    }

    /// Rewrites the log with all that has become known since its events were appended.
    pub(super) fn apply_amendments(&mut self) -> Result<()> {
        let mut amendments = mem::take(&mut self.amendments);
        let surfaces = &self.surfaces;
        let target = surfaces.iter().find_map(|surface| surface.target.clone());
        // These are made first, since they need the secrets, which are locked during the rewrite.
        let described: Vec<_> = surfaces
            .iter()
            .map(|surface| (surface.seq, surface.describe()))
            .collect();
        self.recorder.amend(|seq, event| match event {
            EventKind::Started(started) => {
                if let Some(target) = &target {
                    started.provenance.target = target.clone();
                }
            }
            EventKind::Surface(logged) => {
                if let Some((_, surface)) = described.iter().find(|(own, _)| *own == seq) {
                    // Redaction may have replaced this seed.
                    let crypto_seed = mem::take(&mut logged.crypto_seed);
                    **logged = surface.clone();
                    logged.crypto_seed = crypto_seed;
                }
            }
            _ => {
                if let Some(amended) = amendments.remove(&seq) {
                    *event = amended;
                }
            }
        })
    }

    pub fn has_steps(&self) -> bool {
        self.step_count > 0
    }

    /// Seals the run. It blocks while the video is finished and the file is written.
    pub fn seal(mut self, outcome: TestOutcome) -> Result<Run> {
        self.apply_amendments()?;
        // Redaction comes first, because the findings must follow from the log as it will be sealed.
        self.recorder.redact_earlier()?;
        let view = self.recorder.view()?;
        let findings = EventKind::Findings {
            rules: checks::RULES_VERSION,
            findings: checks::findings(&view)?,
        };
        self.recorder.append(None, findings)?;
        let ending = match outcome {
            TestOutcome::Passed | TestOutcome::Skipped | TestOutcome::Unknown => Ending::Completed,
            TestOutcome::Failed | TestOutcome::TimedOut => Ending::Failed,
            TestOutcome::Interrupted => Ending::Interrupted,
        };
        self.recorder.seal_viewed(view, ending, None)
    }

    /// Leaves the browser to the client after a fault, and keeps what was recorded if that can be done.
    pub async fn abandon(mut self, error: &Error) {
        for surface in &self.surfaces {
            surface.watched.close().await;
        }
        self.apply_amendments().ok();
        self.recorder.seal(Ending::Error, Some(&error.message)).ok();
    }
}
