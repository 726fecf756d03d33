//! Finds a generation's run, reads its state, and locks it for one command.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::Config;
use retap_engine::support::Context;
use retap_store::secrets::Secrets;
use retap_store::{
    Catalogue, DeviceOpened, Entry, Error, ErrorKind, EventKind, FailureCode, Purpose, Recorder,
    Result, RunState,
};
use rustix::process::{Pid, test_kill_process};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::sleep;
use tracing::debug;

use super::state::{Change, Lifecycle, State, Verification};
use crate::taphound::authoring::Digest;
use crate::taphound::journey::workspace::Workspace;

/// How long a command waits for another one to release the generation.
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);
/// The lock gives no signal when it is released, so it is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// The arguments that every command on an existing generation takes.
#[derive(Clone, Debug, Default)]
pub struct SessionRequest {
    /// The generation's id, or a unique prefix of it.
    pub id: String,
    pub config: Option<PathBuf>,
    /// The names and values of the secrets that its steps type.
    pub secrets: Vec<(String, String)>,
    /// Whether to leave snapshots out of the reply. Their files are written either way.
    pub compact: bool,
}

/// A generation that only this process can append to, until the value is dropped.
pub(super) struct Session {
    pub context: Context,
    pub workspace: Workspace,
    pub config: Config,
    pub recorder: Recorder,
    pub state: State,
}

impl Session {
    /// Locks the generation, waiting for any other command on it, and reads its state.
    pub async fn open(context: &Context, request: &SessionRequest) -> Result<Self> {
        let entry = find(context, &request.id)?;
        let recorder = lock(context, &entry, &request.secrets).await?;
        let Some(state) = locked_state(&entry, &recorder)? else {
            return Err(not_found(&entry.id));
        };
        let (workspace, config) = bound_config(context, request, &state)?;
        Ok(Self {
            context: context.clone(),
            workspace,
            config,
            recorder,
            state,
        })
    }

    /// Appends a change durably, and applies it to the state with its secrets redacted.
    pub fn record(&mut self, change: Change) -> Result<()> {
        let logged = append(&self.recorder, &change)?;
        self.state.apply(logged);
        Ok(())
    }

    /// Fails if the generation is archived, needs recovery or awaits a confirmation.
    pub fn require_idle(&self) -> Result<()> {
        match (self.state.lifecycle, &self.state.pending_confirmation) {
            (Lifecycle::Archived, _) => Err(closed("is archived")),
            (Lifecycle::RecoveryRequired, _) => Err(Error::check_failed(
                FailureCode::RecoveryRequired,
                "a step or a replay did not finish, and may have acted on the app",
            )
            .hint("check the app, then run `retap generation recover --decision retry`")),
            (Lifecycle::Active, Some(challenge)) => Err(confirmation_required(format!(
                "challenge {} awaits a decision: {}",
                challenge.challenge_id, challenge.action_summary
            ))),
            (Lifecycle::Active, None) => Ok(()),
        }
    }

    /// Fails unless the generation is idle and its Journey is not verified yet.
    pub fn require_accepts_steps(&self) -> Result<()> {
        self.require_idle()?;
        if matches!(self.state.verification, Verification::Passed(_)) {
            return Err(closed("is verified, and takes no more steps"));
        }
        Ok(())
    }

    /// Returns the options that select the device and the UI backend that `start` bound.
    pub fn launch_options(&self) -> LaunchOptions {
        let setup = &self.state.setup;
        let backend = setup.bindings.fixed.ui_backend.as_ref();
        LaunchOptions {
            device: Some(setup.target.device_serial.clone()),
            ui_backend: backend.and_then(|backend| backend.id.parse().ok()),
            android_config: Some(self.config.clone()),
            ..LaunchOptions::default()
        }
    }
}

/// Takes the run's lock. It waits for another command to end, but not for a finalization.
async fn lock(context: &Context, entry: &Entry, secrets: &[(String, String)]) -> Result<Recorder> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    let mut is_first_try = true;
    loop {
        if let Some(recorder) = context.catalogue.resume(entry, Secrets::given(secrets))? {
            return Ok(recorder);
        }
        // A sealed run is a file, not a folder.
        if !entry.path.is_dir() {
            return Err(closed("is archived"));
        }
        if is_first_try {
            is_first_try = false;
            let state = read(context, entry)?.ok_or_else(|| not_found(&entry.id))?;
            let is_verifying = matches!(state.verification, Verification::Running { .. });
            if state.lifecycle == Lifecycle::Active && is_verifying {
                return Err(being_finalized());
            }
            debug!(timeout = ?LOCK_TIMEOUT, "waiting for the generation's lock");
            context.progress("waiting for another command on this generation");
        }
        wait_for_next_poll(context).await?;
        if Instant::now() >= deadline {
            let message = "another command still has the generation";
            return Err(
                Error::new(ErrorKind::Internal, FailureCode::LockTimeout, message)
                    .hint("`retap generation status` shows what it is doing"),
            );
        }
    }
}

/// Reads the state while holding the lock, which proves that no other process is working on it.
fn locked_state(entry: &Entry, recorder: &Recorder) -> Result<Option<State>> {
    let state = State::of(&entry.id, &recorder.events_since(0)?)?;
    Ok(state.map(State::without_owner))
}

/// Appends a change with its secrets redacted, and returns it as it was logged.
pub(super) fn append(recorder: &Recorder, change: &Change) -> Result<Change> {
    let change = redacted(recorder, change)?;
    let json = serde_json::to_value(&change).map_err(storage_error)?;
    recorder.append(None, EventKind::Generation { change: json })?;
    Ok(change)
}

/// Returns a copy of `value` with placeholders in place of its secrets.
pub(super) fn redacted<T: Serialize + DeserializeOwned>(
    recorder: &Recorder,
    value: &T,
) -> Result<T> {
    let json = serde_json::to_value(value).map_err(storage_error)?;
    serde_json::from_value(recorder.redact(json)?).map_err(storage_error)
}

fn storage_error(error: serde_json::Error) -> Error {
    Error::internal(format!("cannot store a change of the generation: {error}"))
}

/// Returns the device that was last attached to the run.
pub(super) fn last_device(recorder: &Recorder) -> Result<DeviceOpened> {
    for logged in recorder.events_since(0)?.into_iter().rev() {
        if let EventKind::Device(device) = logged.event.kind {
            return Ok(*device);
        }
    }
    Err(Error::internal("the run names no device"))
}

/// Lists the project's generations, newest first.
pub(super) fn entries(context: &Context) -> Vec<Entry> {
    let runs = context.catalogue.list().into_iter();
    runs.filter(|entry| entry.is_for(Purpose::Generation))
        .collect()
}

/// Finds a generation by its id, or by a unique prefix of it.
pub(super) fn find(context: &Context, id: &str) -> Result<Entry> {
    match Catalogue::pick(entries(context), id) {
        Err(error) if error.code == FailureCode::RunNotFound => Err(not_found(id)),
        found => found,
    }
}

/// Reads the current state, without waiting for a command that is working on it.
pub(super) fn read(context: &Context, entry: &Entry) -> Result<Option<State>> {
    if entry.state == RunState::Suspended
        && let Some(recorder) = context.catalogue.resume(entry, Secrets::default())?
    {
        return locked_state(entry, &recorder);
    }
    let Some(state) = State::of(&entry.id, entry.open()?.events())? else {
        return Ok(None);
    };
    // A held lock does not prove that the unfinished work has an owner. The holder may be another
    // reader, or the command that follows one that died.
    if let Some(unfinished) = &state.unfinished
        && is_process_alive(unfinished.owner_pid)
    {
        return Ok(Some(state));
    }
    Ok(Some(state.without_owner()))
}

fn is_process_alive(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid).is_ok())
}

/// Reads the config, and fails unless it is the one that the generation began with.
pub(super) fn bound_config(
    context: &Context,
    request: &SessionRequest,
    state: &State,
) -> Result<(Workspace, Config)> {
    let workspace = Workspace::open(context.project())?;
    let config = workspace.config(request.config.as_deref())?;
    if Digest::of_value(&config) != state.setup.bindings.fixed.config_hash {
        let message = "the config is not the one that the generation began with";
        return Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint("restore it, pass the same --config, or start a new generation"));
    }
    Ok((workspace, config))
}

/// Sleeps for one poll interval. It fails if the command is interrupted.
pub(super) async fn wait_for_next_poll(context: &Context) -> Result<()> {
    let slept = context
        .cancel
        .run_until_cancelled(sleep(POLL_INTERVAL))
        .await;
    slept.ok_or_else(Error::interrupted)
}

pub(super) fn not_found(id: &str) -> Error {
    Error::input(
        FailureCode::SessionNotFound,
        format!("this project has no generation {id:?}"),
    )
    .hint("`retap generation list` shows them")
}

pub(super) fn being_finalized() -> Error {
    Error::check_failed(
        FailureCode::FinalizationInProgress,
        "the generation is being finalized",
    )
    .hint("run `retap generation status --wait`")
}

pub(super) fn confirmation_required(message: String) -> Error {
    Error::check_failed(FailureCode::RiskConfirmationRequired, message)
        .hint("run `retap generation confirm --challenge ID --decision approve|decline`")
}

fn closed(why: &str) -> Error {
    Error::check_failed(
        FailureCode::GenerationClosed,
        format!("the generation {why}"),
    )
    .hint("start a new one")
}
