//! Finding a generation's run, reading it, and taking it over for one command.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::Config;
use retap_engine::support::Context;
use retap_store::secrets::Secrets;
use retap_store::{
    Catalogue, Entry, Error, ErrorKind, EventKind, FailureCode, Purpose, Recorder, Result, RunState,
};
use rustix::process::{Pid, test_kill_process};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::state::{Change, Standing, State, Verification};
use crate::taphound::authoring::Digest;
use crate::taphound::journey::workspace::Workspace;

/// How long a command waits for another to let go. The lock gives no signal, so it is polled.
const LOCK_PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(40);

#[derive(Clone, Debug, Default)]
pub struct SessionRequest {
    /// The generation's id, or a unique prefix of it.
    pub id: String,
    pub config: Option<PathBuf>,
    /// By name, the values of secrets that its steps type.
    pub secrets: Vec<(String, String)>,
    /// Leave snapshots out of the reply; their files are written all the same.
    pub compact: bool,
}

/// A generation that this process alone may append to, until it is dropped.
pub(super) struct Session {
    pub context: Context,
    pub workspace: Workspace,
    pub config: Config,
    pub recorder: Recorder,
    pub state: State,
}

impl Session {
    pub async fn open(context: &Context, request: &SessionRequest) -> Result<Self> {
        let (entry, deadline) = (find(context, &request.id)?, Instant::now() + LOCK_PATIENCE);
        let mut seen_busy = false;
        let recorder = loop {
            if let Some(recorder) = context
                .catalogue
                .resume(&entry, Secrets::given(&request.secrets))?
            {
                break recorder;
            }
            if !entry.path.is_dir() {
                return Err(closed("is archived"));
            }
            if !std::mem::replace(&mut seen_busy, true) {
                let state = read(context, &entry)?.ok_or_else(|| not_found(&entry.id))?;
                if state.standing == Standing::Active
                    && matches!(state.verification, Verification::Running { .. })
                {
                    return Err(being_finalized());
                }
                context.progress("waiting for another command on this generation");
            }
            if !pause(context, deadline).await? {
                return Err(Error::new(
                    ErrorKind::Internal,
                    FailureCode::LockTimeout,
                    "another command still has the generation",
                )
                .hint("`retap generation status` shows what it is doing"));
            }
        };
        let state = State::of(&entry.id, &recorder.events_since(0)?)?
            .ok_or_else(|| not_found(&entry.id))?
            .without_owner();
        let (workspace, config) = bound_config(context, request, &state)?;
        Ok(Self {
            context: context.clone(),
            workspace,
            config,
            recorder,
            state,
        })
    }

    /// Appends a change durably, and applies it as the log has it.
    pub fn record(&mut self, change: Change) -> Result<()> {
        self.state.apply(append(&self.recorder, &change)?);
        Ok(())
    }

    /// Refuses while anything is unfinished or awaits a decision.
    pub fn require_calm(&self) -> Result<()> {
        match (self.state.standing, &self.state.pending_confirmation) {
            (Standing::Archived, _) => Err(closed("is archived")),
            (Standing::RecoveryRequired, _) => Err(Error::check_failed(
                FailureCode::RecoveryRequired,
                "a step or a replay did not finish, and may have acted on the app",
            )
            .hint("check the app, then run `retap generation recover --decision retry`")),
            (Standing::Active, Some(challenge)) => Err(confirmation_required(format!(
                "challenge {} awaits a decision: {}",
                challenge.challenge_id, challenge.action_summary
            ))),
            (Standing::Active, None) => Ok(()),
        }
    }

    /// As [`Self::require_calm`], and the Journey must not be verified yet.
    pub fn require_growing(&self) -> Result<()> {
        self.require_calm()?;
        if matches!(self.state.verification, Verification::Passed(_)) {
            Err(closed("is verified, and takes no more steps"))
        } else {
            Ok(())
        }
    }

    /// The device and the way of reading it that `start` bound.
    pub fn launch_options(&self) -> LaunchOptions {
        LaunchOptions {
            device: Some(self.state.terms.target.device_serial.clone()),
            ui_backend: self
                .state
                .terms
                .bindings
                .fixed
                .ui_backend
                .as_ref()
                .and_then(|backend| backend.id.parse().ok()),
            android_config: Some(self.config.clone()),
            ..LaunchOptions::default()
        }
    }
}

/// Returns the change as the log has it.
pub(super) fn append(recorder: &Recorder, change: &Change) -> Result<Change> {
    let change = concealed(recorder, change)?;
    recorder.append(
        None,
        EventKind::Generation {
            change: serde_json::to_value(&change).map_err(unstorable)?,
        },
    )?;
    Ok(change)
}

/// A value with placeholders for its secrets.
pub(super) fn concealed<T: Serialize + DeserializeOwned>(
    recorder: &Recorder,
    value: &T,
) -> Result<T> {
    serde_json::from_value(recorder.redact(serde_json::to_value(value).map_err(unstorable)?)?)
        .map_err(unstorable)
}

fn unstorable(error: serde_json::Error) -> Error {
    Error::internal(format!("cannot store a change of the generation: {error}"))
}

/// The project's generations, newest first.
pub(super) fn entries(context: &Context) -> Vec<Entry> {
    context
        .catalogue
        .list()
        .into_iter()
        .filter(|entry| entry.is_for(Purpose::Generation))
        .collect()
}

pub(super) fn find(context: &Context, id: &str) -> Result<Entry> {
    Catalogue::pick(entries(context), id).map_err(|error| {
        if error.code == FailureCode::RunNotFound {
            not_found(id)
        } else {
            error
        }
    })
}

/// The state as it is now, without waiting for a command that is at work on it.
pub(super) fn read(context: &Context, entry: &Entry) -> Result<Option<State>> {
    if entry.state == RunState::Suspended
        && let Some(recorder) = context.catalogue.resume(entry, Secrets::default())?
    {
        return Ok(State::of(&entry.id, &recorder.events_since(0)?)?.map(State::without_owner));
    }
    // Whoever has the lock may be only another reader, or the command that comes after one that died.
    let is_alive = |pid: u32| {
        i32::try_from(pid)
            .ok()
            .and_then(Pid::from_raw)
            .is_some_and(|pid| test_kill_process(pid).is_ok())
    };
    let has_owner = |state: &State| {
        state
            .unfinished
            .as_ref()
            .is_some_and(|it| is_alive(it.owner_pid))
    };
    Ok(State::of(&entry.id, entry.open()?.events())?.map(|state| {
        if has_owner(&state) {
            state
        } else {
            state.without_owner()
        }
    }))
}

pub(super) fn bound_config(
    context: &Context,
    request: &SessionRequest,
    state: &State,
) -> Result<(Workspace, Config)> {
    let workspace = Workspace::open(context.project())?;
    let config = workspace.config(request.config.as_deref())?;
    if Digest::of_value(&config) != state.terms.bindings.fixed.config_hash {
        return Err(Error::input(
            FailureCode::ConfigInvalid,
            "the config is not the one that the generation began with",
        )
        .hint("restore it, pass the same --config, or start a new generation"));
    }
    Ok((workspace, config))
}

/// One beat of a wait; `false` once the deadline has passed.
pub(super) async fn pause(context: &Context, deadline: Instant) -> Result<bool> {
    context
        .cancel
        .run_until_cancelled(tokio::time::sleep(POLL))
        .await
        .ok_or_else(Error::interrupted)?;
    Ok(Instant::now() < deadline)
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
