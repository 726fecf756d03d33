//! Attaches a generation to its device, and takes snapshots of the screen.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use retap_engine::platform::android::{self, Config};
use retap_engine::runner::Runner;
use retap_engine::target::{BrowserChoice, Launcher, Target};
use retap_store::{Action, Error, Failure, FailureCode, Purpose, Result, Tree, files};
use tracing::debug;

use super::proposal::{self, Proposal};
use super::reply::Timing;
use super::session::{self, Session};
use super::snapshot::{Capture, Snapshot};
use super::state::Change;
use crate::taphound::journey::canonical;

/// A generation with its device attached. It must be ended with [`AttachedSession::detach`].
pub(super) struct AttachedSession {
    pub session: Session,
    pub runner: Runner,
    pub timing: Timing,
    pub started_at: Instant,
    /// When the phase that is now being timed began.
    pub phase_started_at: Instant,
}

impl AttachedSession {
    /// Connects to the generation's device, and leaves the app as it is.
    pub async fn attach(session: Session) -> Result<Self> {
        let started_at = Instant::now();
        let context = &session.context;
        let target = app_target(&session.config)?;
        let launcher = Launcher::new(context, session.launch_options());
        let no_browser = BrowserChoice::default();
        let connecting = launcher.driver_for(Purpose::Generation, &target, &no_browser, None);
        let driver = context.unless_cancelled(connecting).await?;
        let mut runner = Runner::on(context, session.recorder.clone())?;
        let result = runner.attach("main", driver).await;

        let mut attached = Self {
            session,
            runner,
            timing: Timing::default(),
            started_at,
            phase_started_at: started_at,
        };
        attached.timing.logcat_start_ms = attached.end_phase();
        match result.and_then(|()| attached.require_bound_backend()) {
            Ok(()) => Ok(attached),
            Err(error) => attached.detach(Err(error)).await,
        }
    }

    /// Suspends the run and returns `outcome`. An error in `outcome` wins over a failure to suspend.
    pub async fn detach<T>(self, outcome: Result<T>) -> Result<T> {
        let suspended = self.runner.suspend().await;
        let value = outcome?;
        suspended?;
        Ok(value)
    }

    fn require_bound_backend(&self) -> Result<()> {
        let current = session::last_device(&self.session.recorder)?.ui_backend;
        let bound = &self.session.state.setup.bindings.fixed.ui_backend;
        if bound.as_ref() == Some(&current) {
            return Ok(());
        }
        let message = format!(
            "the screen is now read by {} on {}, not as when the generation began",
            current.id, current.engine_version
        );
        Err(
            Error::environment(FailureCode::UiBackendUnavailable, message)
                .hint("use the same device, or start a new generation"),
        )
    }

    /// Starts timing the next phase, and returns the milliseconds that the last one took.
    pub fn end_phase(&mut self) -> u64 {
        let elapsed = self.phase_started_at.elapsed();
        self.phase_started_at = Instant::now();
        elapsed.as_millis() as u64
    }

    /// Waits for the screen to become idle, and takes the snapshot that proposals must be bound to.
    pub async fn observe(&mut self) -> Result<(Snapshot, Arc<Tree>)> {
        let started_at = Instant::now();
        let result = self.runner.perform(&Action::Settle.into()).await?;
        if let Some(failure) = result.failure {
            return Err(unreadable_screen(failure));
        }
        let (capture, tree) = self.capture(started_at).await?;
        self.end_phase();
        let snapshot = self.save_snapshot(capture, &tree)?;
        Ok((snapshot, tree))
    }

    /// Combines the latest observation with the device's current state. It does not read the screen again.
    pub async fn capture(&self, started_at: Instant) -> Result<(Capture, Arc<Tree>)> {
        let Some(observation) = self.runner.observation().cloned() else {
            return Err(Error::internal("nothing was observed"));
        };
        let target = &self.session.state.setup.target;
        let survey =
            android::read_window_state(&target.device_serial, &target.package_name).await?;
        let capture = Capture {
            observation: observation.seq,
            captured_at: Timestamp::now(),
            duration_ms: started_at.elapsed().as_millis() as u64,
            survey,
        };
        Ok((capture, observation.tree))
    }

    /// Writes a snapshot's files, and logs it as the one that the next proposal must be bound to.
    pub fn save_snapshot(&mut self, capture: Capture, tree: &Tree) -> Result<Snapshot> {
        let state = &self.session.state;
        let workspace = &self.session.workspace;
        // The change that is logged below creates the revision that the snapshot names.
        let mut snapshot = Snapshot::of(state, state.revision + 1, &capture, tree);
        let binding = snapshot.binding();
        let reference = binding.reference();

        let run = self.session.recorder.view()?;
        let screenshot = run
            .screens()
            .last()
            .and_then(|(_, screen)| screen.screenshot);
        if let Some(screenshot) = screenshot {
            let path = format!("{}.png", reference.trim_end_matches(".json"));
            files::write_atomically(&workspace.path(&path), &run.blob(screenshot)?)?;
            snapshot.screenshot_path = Some(path);
        }
        let text = canonical::pretty(&snapshot);
        files::write_atomically(&workspace.path(reference), text.as_bytes())?;
        self.session.record(Change::Observed {
            capture,
            snapshot_hash: binding.snapshot_hash,
        })?;
        Ok(snapshot)
    }

    /// Reads the screen once, and fails unless it is the one that the proposal was made for.
    pub async fn require_fresh(&mut self, proposal: &Proposal) -> Result<()> {
        self.runner.observe().await?.map_err(unreadable_screen)?;
        let (capture, tree) = self.capture(self.phase_started_at).await?;
        self.timing.freshness_check_ms = self.end_phase();
        let revision = proposal.binding.base_revision;
        let current = Snapshot::of(&self.session.state, revision, &capture, &tree);
        if current.binding() != proposal.binding {
            debug!(
                revision,
                "the screen no longer matches the proposal's snapshot"
            );
            return Err(proposal::stale(
                "the screen has changed since the snapshot was taken",
            ));
        }
        Ok(())
    }
}

/// Returns the config's app as a target for the runner.
pub(super) fn app_target(config: &Config) -> Result<Target> {
    let app = config
        .app()
        .map_err(|cause| Error::input(FailureCode::ConfigInvalid, cause))?;
    Ok(Target::Android(app))
}

fn unreadable_screen(failure: Failure) -> Error {
    let code = match failure.code {
        FailureCode::Crashed => FailureCode::AppCrashed,
        FailureCode::SnapshotInvalid => FailureCode::UiSnapshotInvalid,
        _ => FailureCode::UiSnapshotFailed,
    };
    Error::check_failed(code, failure.message).hint("check the device, then observe again")
}
