//! A running browser.
//!
//! `discover` finds those on this machine, `downloaded` among them, and `advice` says how to get one. `process` starts
//! one with a debugging pipe, in a folder from `snap` if it is confined. `remote` instead reaches one that is already
//! running, at a debugging URL.

mod advice;
mod discover;
mod downloaded;
mod process;
mod remote;
mod snap;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{Stream, StreamExt, future};
use retap_store::{Error, FailureCode, Result, Run, Scratch};
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tracing::debug;

pub use self::discover::find_browser;
use self::process::{NO_NETWORK_FLAGS, Process};
use self::remote::Endpoint;
use super::capture;
use super::commands::{CreateContext, GetVersion, SetAutoAttach};
use super::connection::{CallError, Connection};
use super::settings::MachineSettings;
use super::warm_contexts::{SHARED_PROCESS_FLAG, WarmContexts};

/// A browser that retap is connected to.
///
/// Dropping it ends the process that it started. That process also ends when its pipe closes, so it does not outlive
/// even a retap that is killed.
pub struct Browser {
    pub(super) connection: Connection,
    build: String,
    /// What its pages take from the machine, once one of them has been asked.
    pub(super) machine: OnceCell<MachineSettings>,
    pub(super) warm_contexts: WarmContexts,
    /// Whether a new tab takes the process that its context already has.
    pub(super) shares_processes: bool,
    /// Absent for a remote browser.
    process: Option<Process>,
}

impl Browser {
    /// Starts a browser, with a window if `watch` is set.
    pub async fn launch(scratch: Scratch, watch: bool) -> Result<Self> {
        Self::start(scratch, watch, &[]).await
    }

    /// Starts a browser for many live runs, whose contexts may be [warm](super::Isolation::Warm).
    pub async fn launch_to_run_often(scratch: Scratch) -> Result<Self> {
        Self::start(scratch, false, &[SHARED_PROCESS_FLAG]).await
    }

    /// The flags that a replay of this run needs. Runs that need the same can share a browser.
    pub fn replay_flags(run: &Run) -> &'static [&'static str] {
        capture::client_flags(run)
    }

    /// Starts a browser that can reach no network, with the mouse that the run's own browser had.
    pub async fn launch_to_replay(run: &Run, scratch: Scratch, watch: bool) -> Result<Self> {
        let flags = [NO_NETWORK_FLAGS, capture::client_flags(run)].concat();
        Self::start(scratch, watch, &flags).await
    }

    /// The same, for many replays whose contexts may be [warm](super::Isolation::Warm).
    pub async fn launch_to_replay_often(run: &Run, scratch: Scratch, watch: bool) -> Result<Self> {
        let flags = [
            NO_NETWORK_FLAGS,
            capture::client_flags(run),
            &[SHARED_PROCESS_FLAG],
        ]
        .concat();
        Self::start(scratch, watch, &flags).await
    }

    /// Starts the first of the machine's browsers that can start. The sandbox is never given up to that end.
    async fn start(scratch: Scratch, watch: bool, extra_flags: &[&str]) -> Result<Self> {
        let scratch = Arc::new(scratch);
        let mut failures = Vec::new();
        for program in discover::find_browsers(watch)? {
            match Self::start_program(&program, &scratch, watch, extra_flags).await {
                Ok(browser) => return Ok(browser),
                Err(failure) => failures.push(failure),
            }
        }
        Err(combine(failures))
    }

    async fn start_program(
        program: &Path,
        scratch: &Arc<Scratch>,
        watch: bool,
        extra_flags: &[&str],
    ) -> Result<Self> {
        let began = Instant::now();
        let (process, connection) = Process::spawn(program, scratch, watch, extra_flags)?;
        let build = match handshake(&connection).await {
            Ok(build) => build,
            Err(error) => return Err(process.startup_error(&error)),
        };
        debug!(build, took = ?began.elapsed(), "the browser started");
        Ok(Self {
            connection,
            build,
            machine: OnceCell::new(),
            warm_contexts: WarmContexts::default(),
            shares_processes: extra_flags.contains(&SHARED_PROCESS_FLAG),
            process: Some(process),
        })
    }

    /// Connects to a running browser. `address` is a `ws://` debugging URL, or the `http://` address that names one.
    pub async fn connect(address: &str) -> Result<Self> {
        let endpoint = Endpoint::parse(address)?;
        let connection = endpoint.connect().await?;
        let build = handshake(&connection)
            .await
            .map_err(|error| endpoint.unreachable("handshake", Error::from(error).message))?;
        debug!(origin = endpoint.origin, build, "connected to a browser");
        Ok(Self {
            connection,
            build,
            machine: OnceCell::new(),
            warm_contexts: WarmContexts::default(),
            shares_processes: false,
            process: None,
        })
    }

    /// Returns when the user has closed the last window.
    pub async fn windows_closed(&self) {
        self.connection.tabs_closed().await;
    }

    /// Creates a browser context, and returns its id.
    pub(super) async fn create_context(&self) -> Result<String, CallError> {
        let create = CreateContext {
            dispose_on_detach: true,
        };
        Ok(self.connection.send(None, create).await?.browser_context_id)
    }

    pub fn is_alive(&self) -> bool {
        self.connection.is_open()
    }

    /// The browser's name and version, as in `HeadlessChrome/156.0.8078.73`.
    pub fn build(&self) -> &str {
        &self.build
    }

    /// Where downloads may be saved for a moment. It is removed with the profile, and a remote browser has none.
    pub(super) fn download_folder(&self) -> Option<PathBuf> {
        self.process.as_ref().map(Process::download_folder)
    }

    /// The program that was started. A remote browser has none.
    pub(super) fn program(&self) -> Option<&Path> {
        self.process.as_ref().map(Process::program)
    }

    /// The paths under which the browser can read these files.
    pub(super) fn readable_paths(&self, files: &[String]) -> Result<Vec<String>> {
        match &self.process {
            Some(process) => files
                .iter()
                .map(|file| process.readable_path(file))
                .collect(),
            None => Ok(files.to_vec()),
        }
    }

    pub(super) fn is_remote(&self) -> bool {
        self.process.is_none()
    }
}

/// The first browser's error, followed by what went wrong with each of the others.
fn combine(failures: Vec<Error>) -> Error {
    let combined = failures.into_iter().reduce(|mut first, next| {
        first.message = format!("{}\n{}", first.message, next.message);
        first
    });
    combined
        .unwrap_or_else(|| Error::environment(FailureCode::BrowserNotFound, "there is no browser"))
}

/// Makes every new tab and worker wait for retap before it runs, and returns the browser's build.
async fn handshake(connection: &Connection) -> Result<String, CallError> {
    connection.post(None, SetAutoAttach::to(&[]));
    let version = connection.send(None, GetVersion {}).await?;
    Ok(version.product)
}

/// Ends a stream at its first error.
fn until_error<T: Send, E: Send>(
    stream: impl Stream<Item = Result<T, E>> + Send + Unpin,
) -> impl Stream<Item = T> + Send + Unpin {
    stream.scan((), |(), item| future::ready(item.ok()))
}
