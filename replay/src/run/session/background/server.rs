//! The background process itself.

use std::fs::{File, Permissions};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use retap_engine::support::{Context, Progress};
use retap_store::{Error, FailureCode, IoContext, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::post::{Notice, Post};
use super::{Answer, write_line};
use crate::run::session::{Host, Reply, Request, already_live};

const MAX_REQUEST: u64 = 16 << 20;
/// How long a client may take to send its request or to read an answer.
const CLIENT_PATIENCE: Duration = Duration::from_secs(30);

/// Starts the session that stdin asks for, and serves it until it ends or has been idle for that long.
pub async fn serve(context: &Context, idle_limit: Duration) -> Result<()> {
    // Closing the terminal that started the session must not end it.
    rustix::process::setsid().ok();
    let mut caller = Caller::on(stdin_socket().while_trying("read", Path::new("stdin"))?);
    let (post, mut host) = (Post::of(&context.catalogue), Host::default());
    let request = caller.request().await;
    let (lock, listener) =
        match async { open(context, &post, &mut host, &mut caller, request?).await }.await {
            Ok((lock, listener, reply)) => {
                caller.answer(Ok(reply)).await;
                (lock, listener)
            }
            Err(error) => {
                host.close(Err(error.clone())).await;
                caller.answer(Err(error)).await;
                return Ok(());
            }
        };
    let last = attend(context, &listener, &mut host, idle_limit).await;
    host.close(if context.cancel.is_cancelled() {
        Err(Error::interrupted())
    } else {
        Ok(())
    })
    .await;
    // Whoever hears that the session is over may start the next one at once.
    post.clear();
    drop(lock);
    if let Some((mut caller, outcome)) = last {
        caller.answer(outcome).await;
    }
    Ok(())
}

async fn open(
    context: &Context,
    post: &Post,
    host: &mut Host,
    caller: &mut Caller,
    request: Request,
) -> Result<(File, UnixListener, Reply)> {
    let taken = || {
        already_live(
            &post
                .read()
                .map_or("that is still starting".into(), |notice| notice.run_id),
        )
    };
    let lock = post.try_lock()?.ok_or_else(taken)?;
    post.clear();
    let reply = caller.handle(context, host, request).await?;
    let mut private = tempfile::Builder::new();
    private
        .prefix("retap-")
        .permissions(Permissions::from_mode(0o700));
    let folder = private
        .tempdir_in("/tmp")
        .while_trying("write in", Path::new("/tmp"))?;
    let socket = folder.path().join("session");
    let listener = UnixListener::bind(&socket).while_trying("listen on", &socket)?;
    std::fs::set_permissions(&socket, Permissions::from_mode(0o600))
        .while_trying("protect", &socket)?;
    post.write(&Notice {
        pid: std::process::id(),
        run_id: reply.run_id.clone(),
        socket,
    })?;
    let _removed_with_the_notice = folder.keep();
    Ok((lock, listener, reply))
}

/// Returns the request that ended the session, if one did, with its answer unsent.
async fn attend(
    context: &Context,
    listener: &UnixListener,
    host: &mut Host,
    idle_limit: Duration,
) -> Option<(Caller, Result<Reply>)> {
    loop {
        let (stream, _) = context
            .cancel
            .run_until_cancelled(timeout(idle_limit, listener.accept()))
            .await?
            .ok()?
            .ok()?;
        let mut caller = Caller::on(stream);
        let outcome = match caller.request().await {
            Ok(request) => caller.handle(context, host, request).await,
            Err(error) => Err(error),
        };
        if host.run_id().is_none() {
            return Some((caller, outcome));
        }
        caller.answer(outcome).await;
    }
}

fn stdin_socket() -> std::io::Result<UnixStream> {
    let socket =
        std::os::unix::net::UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

pub(super) fn other_version(error: serde_json::Error) -> Error {
    let message = format!(
        "the session was started by another version of retap ({:?} error)",
        error.classify()
    );
    Error::environment(FailureCode::SessionIncompatible, message)
        .hint("`retap session end` ends it; then start a new one")
}

struct Caller {
    reader: BufReader<OwnedReadHalf>,
    writer: OwnedWriteHalf,
}

impl Caller {
    fn on(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self {
            reader: BufReader::new(reader),
            writer,
        }
    }

    async fn request(&mut self) -> Result<Request> {
        let mut line = Vec::new();
        timeout(
            CLIENT_PATIENCE,
            (&mut self.reader)
                .take(MAX_REQUEST)
                .read_until(b'\n', &mut line),
        )
        .await
        .ok();
        serde_json::from_slice(&line).map_err(other_version)
    }

    async fn handle(
        &mut self,
        context: &Context,
        host: &mut Host,
        request: Request,
    ) -> Result<Reply> {
        let (sender, mut progress) = mpsc::unbounded_channel();
        let on_progress = Arc::new(move |progress: Progress| drop(sender.send(progress)));
        let context = Context {
            cancel: context.cancel.child_token(),
            on_progress,
            ..context.clone()
        };
        let mut handling = std::pin::pin!(host.handle(&context, request));
        loop {
            tokio::select! {
                outcome = &mut handling => return outcome,
                Some(Progress { message, count }) = progress.recv() => {
                    self.send(&Answer::Progress { message, count }).await;
                }
                _ = self.reader.read_u8(), if !context.cancel.is_cancelled() => context.cancel.cancel(),
            }
        }
    }

    async fn answer(&mut self, outcome: Result<Reply>) {
        self.send(&outcome.map_or_else(Answer::from, |reply| Answer::Done(Box::new(reply))))
            .await;
    }

    /// A caller that has gone wants no answer.
    async fn send(&mut self, answer: &Answer) {
        timeout(CLIENT_PATIENCE, write_line(&mut self.writer, answer))
            .await
            .ok();
    }
}
