//! The shell's side of a session.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use retap_engine::support::{Context, Progress};
use retap_store::{Error, FailureCode, IoContext, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;

use super::post::Post;
use super::{Answer, kind_of, write_line};
use crate::run::session::{Reply, Request, Start, no_session};

/// Every wait inside the background process has a deadline of its own; this is for one that has frozen.
const SILENCE_LIMIT: Duration = Duration::from_secs(30 * 60);

/// Spawns `server`, a command that calls [`super::serve`], and has it start the session.
pub async fn start(context: &Context, mut server: Command, start: Start) -> Result<Reply> {
    let program = Path::new(server.get_program()).to_owned();
    let (own, theirs) =
        std::os::unix::net::UnixStream::pair().while_trying("connect to", &program)?;
    server
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    tokio::process::Command::from(server)
        .spawn()
        .while_trying("start", &program)?;
    let stream = own
        .set_nonblocking(true)
        .and_then(|()| UnixStream::from_std(own));
    converse(
        context,
        stream.while_trying("connect to", &program)?,
        &Request::Start(Box::new(start)),
    )
    .await
}

/// The run of the session that the project's background process last announced.
pub fn run_id(context: &Context) -> Option<String> {
    Some(Post::of(&context.catalogue).read()?.run_id)
}

/// Sends a request to the project's live session.
pub async fn send(context: &Context, request: Request) -> Result<Reply> {
    let notice = Post::of(&context.catalogue).read().ok_or_else(no_session)?;
    match UnixStream::connect(&notice.socket).await {
        Ok(stream) => converse(context, stream, &request).await,
        Err(_) => Err(lost(context)),
    }
}

async fn converse(context: &Context, mut stream: UnixStream, request: &Request) -> Result<Reply> {
    write_line(&mut stream, request)
        .await
        .map_err(|_| lost(context))?;
    let mut lines = BufReader::new(stream).lines();
    loop {
        let line = context
            .cancel
            .run_until_cancelled(tokio::time::timeout(SILENCE_LIMIT, lines.next_line()))
            .await;
        let line = line
            .ok_or_else(Error::interrupted)?
            .ok()
            .and_then(|line| line.ok()?);
        match serde_json::from_str(&line.ok_or_else(|| lost(context))?)
            .map_err(super::server::other_version)?
        {
            Answer::Progress { message, count } => {
                (context.on_progress)(Progress { message, count })
            }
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

fn lost(context: &Context) -> Error {
    let post = Post::of(&context.catalogue);
    let Some(notice) = post.read() else {
        return no_session();
    };
    if let Ok(Some(_lock)) = post.try_lock() {
        post.clear();
    }
    let message = format!(
        "the session's background process ({}) was killed or does not answer",
        notice.pid
    );
    let hint = "its log is kept, so `retap look latest` and `retap session save-flow` still work; `start` a new session";
    Error {
        run_id: Some(notice.run_id),
        ..Error::environment(FailureCode::SessionLost, message).hint(hint)
    }
}
