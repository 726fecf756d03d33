//! Ends a run: closes the drivers, then seals the log or leaves it to be resumed.

use retap_store::{Ending, Error, ErrorKind, EventKind, Purpose, Recorder, Result, Run};
use tokio::task::spawn_blocking;

use super::Runner;
use crate::checks;

impl Runner {
    /// Closes the drivers and seals the run, whatever the outcome.
    ///
    /// If the outcome is an error, it is returned with the run's id and without secrets.
    pub async fn finish<T>(mut self, outcome: Result<T>) -> Result<(T, Run)> {
        if outcome.is_ok()
            && let Some(surface) = self.surfaces.get_mut(self.active)
        {
            // What a timer does after all belongs to the run. A failure to see it changes no step's result.
            surface.finish_skipped_waits().await.ok();
        }
        self.close_drivers().await;
        let outcome = outcome.map_err(|error| self.error_of_run(error));
        let error = outcome.as_ref().err().cloned();
        let recorder = self.recorder.clone();
        let has_failed = self.has_failed;
        let sealed = spawn_blocking(move || seal(recorder, error.as_ref(), has_failed))
            .await
            .map_err(|error| Error::internal(format!("sealing failed: {error}")))?;
        Ok((outcome?, sealed?))
    }

    /// Closes the drivers and leaves a resumable run to be reopened.
    pub async fn suspend(mut self) -> Result<()> {
        self.close_drivers().await;
        self.recorder.suspend()
    }

    async fn close_drivers(&mut self) {
        for mut surface in self.surfaces.drain(..) {
            surface.driver.close().await;
        }
    }

    fn error_of_run(&self, error: Error) -> Error {
        let run_id = self.recorder.id().to_owned();
        let message = self
            .recorder
            .secrets()
            .redact_text(&error.message)
            .into_owned();
        Error {
            message,
            run_id: Some(run_id),
            ..error
        }
    }
}

fn seal(recorder: Recorder, error: Option<&Error>, has_failed_step: bool) -> Result<Run> {
    if let Some(error) = error {
        let code = error.code.clone();
        recorder.append(None, EventKind::Aborted { code })?;
    }
    // Redaction comes first, because the findings must follow from the log as it will be sealed.
    recorder.redact_earlier()?;
    let view = recorder.view()?;
    let findings = EventKind::Findings {
        rules: checks::RULES_VERSION,
        findings: checks::findings(&view)?,
    };
    recorder.append(None, findings)?;
    let ending = match error {
        Some(error) if error.kind == ErrorKind::Interrupted => Ending::Interrupted,
        Some(_) => Ending::Error,
        None if has_failed_step && view.provenance().purpose != Purpose::Explore => Ending::Failed,
        None => Ending::Completed,
    };
    let message = error.map(|error| error.message.as_str());
    recorder.seal_viewed(view, ending, message)
}
