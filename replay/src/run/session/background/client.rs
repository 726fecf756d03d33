//! Starts a project's background process and sends requests to it.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream as StdUnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use retap_engine::support::{Context, Progress};
use retap_store::{Error, FailureCode, IoContext, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;
use tracing::debug;

use super::registry::Registry;
use super::{Answer, kind_of, other_version, write_line};
use crate::run::session::{Reply, Request, Start, no_session};

/// How long to wait for a line from a frozen server. A working one has shorter timeouts of its own.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Spawns `server`, a command that calls [`super::serve`], and has it start the session.
pub async fn start(context: &Context, mut server: Command, start: Start) -> Result<Reply> {
    let program = Path::new(server.get_program()).to_owned();
    let (client_end, server_end) = StdUnixStream::pair().while_trying("connect to", &program)?;
    server
        .stdin(OwnedFd::from(server_end))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    tokio::process::Command::from(server)
        .spawn()
        .while_trying("start", &program)?;
    debug!("spawned the session's background process");
    let stream = client_end
        .set_nonblocking(true)
        .and_then(|()| UnixStream::from_std(client_end))
        .while_trying("connect to", &program)?;
    exchange(context, stream, &Request::Start(Box::new(start))).await
}

/// Returns the id of the run that the project's background process last registered.
pub fn run_id(context: &Context) -> Option<String> {
    Some(Registry::of(&context.catalogue).read()?.run_id)
}

/// Sends a request to the project's live session.
pub async fn send(context: &Context, request: Request) -> Result<Reply> {
    let server = Registry::of(&context.catalogue)
        .read()
        .ok_or_else(no_session)?;
    match UnixStream::connect(&server.socket).await {
        Ok(stream) => exchange(context, stream, &request).await,
        Err(error) => {
            debug!(pid = server.pid, cause = ?error.kind(), "cannot connect to the background process");
            Err(lost(context))
        }
    }
}

/// Sends a request, forwards its progress, and returns its reply.
async fn exchange(context: &Context, mut stream: UnixStream, request: &Request) -> Result<Reply> {
    write_line(&mut stream, request)
        .await
        .map_err(|_| lost(context))?;
    let mut lines = BufReader::new(stream).lines();
    loop {
        let next_line = timeout(ANSWER_TIMEOUT, lines.next_line());
        let line = match context.cancel.run_until_cancelled(next_line).await {
            None => return Err(Error::interrupted()),
            Some(Ok(Ok(Some(line)))) => line,
            Some(outcome) => {
                debug!(
                    timed_out = outcome.is_err(),
                    "the background process did not answer"
                );
                return Err(lost(context));
            }
        };
        match serde_json::from_str(&line).map_err(other_version)? {
            Answer::Progress { message, count } => (context.on_progress)(Progress {
                message,
                count,
                run_id: None,
            }),
            Answer::Done(reply) => return Ok(*reply),
            Answer::Failed {
                exit_code,
                code,
                message,
                hint,
                run_id,
                details,
            } => {
                return Err(Error {
                    kind: kind_of(exit_code),
                    code,
                    message,
                    hint,
                    run_id,
                    details,
                });
            }
        }
    }
}

/// Builds the error for a server that does not answer, and cleans up after one that was killed.
fn lost(context: &Context) -> Error {
    let registry = Registry::of(&context.catalogue);
    let Some(server) = registry.read() else {
        return no_session();
    };
    if let Ok(Some(_lock)) = registry.try_lock() {
        debug!(
            pid = server.pid,
            "cleaning up after a background process that has died"
        );
        registry.clear();
    }
    let message = format!(
        "the session's background process ({}) was killed or does not answer",
        server.pid
    );
    let hint = "its log is kept, so `retap look latest` and `retap session save-flow` still work; `start` a new session";
    Error {
        run_id: Some(server.run_id),
        ..Error::environment(FailureCode::SessionLost, message).hint(hint)
    }
}
