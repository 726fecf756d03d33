//! The background process, which serves one session over a Unix socket.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream as StdUnixStream;
use std::path::Path;
use std::pin::pin;
use std::process;
use std::sync::Arc;
use std::time::Duration;

use retap_engine::support::{Context, Progress};
use retap_store::{Error, IoContext, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tracing::{debug, trace};

use super::registry::{Registry, ServerInfo};
use super::{Answer, other_version, write_line};
use crate::run::session::{Host, Reply, Request, already_live};

const MAX_REQUEST_BYTES: u64 = 16 << 20;
const SOCKET_PARENT: &str = "/tmp";
/// How long a client may take to send its request or to read an answer.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Starts the session that stdin asks for, and serves it until it ends or is idle for `idle_limit`.
pub async fn serve(context: &Context, idle_limit: Duration) -> Result<()> {
    // Closing the terminal that started the session must not end it.
    rustix::process::setsid().ok();
    let stdin = stdin_socket().while_trying("read", Path::new("stdin"))?;
    let mut starter = Client::on(stdin);
    let registry = Registry::of(&context.catalogue);
    let mut host = Host::default();
    let (lock, listener, reply) = match start(context, &registry, &mut host, &mut starter).await {
        Ok(started) => started,
        Err(error) => {
            debug!(code = %error.code, "the server could not start its session");
            host.close(Err(error.clone())).await;
            starter.answer(Err(error)).await;
            return Ok(());
        }
    };
    starter.answer(Ok(reply)).await;

    debug!(?idle_limit, "the server is listening");
    let last_request = accept_requests(context, &listener, &mut host, idle_limit).await;
    let ending = if context.cancel.is_cancelled() {
        Err(Error::interrupted())
    } else {
        Ok(())
    };
    host.close(ending).await;
    // The client may start a new session as soon as it has its answer, so the lock is released
    // first.
    registry.clear();
    drop(lock);
    if let Some((mut client, outcome)) = last_request {
        client.answer(outcome).await;
    }
    Ok(())
}

/// Takes the project's lock, handles the first request, and starts listening.
async fn start(
    context: &Context,
    registry: &Registry,
    host: &mut Host,
    client: &mut Client,
) -> Result<(File, UnixListener, Reply)> {
    let request = client.request().await?;
    let Some(lock) = registry.try_lock()? else {
        return Err(match registry.read() {
            Some(other) => already_live(&other.run_id),
            None => already_live("that is still starting"),
        });
    };
    registry.clear();
    let reply = client.handle(context, host, request).await?;
    let listener = listen(registry, &reply.run_id)?;
    Ok((lock, listener, reply))
}

/// Binds a socket that only this user can reach, and registers it.
fn listen(registry: &Registry, run_id: &str) -> Result<UnixListener> {
    let folder = tempfile::Builder::new()
        .prefix("retap-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(SOCKET_PARENT)
        .while_trying("write in", Path::new(SOCKET_PARENT))?;
    let socket = folder.path().join("session");
    let listener = UnixListener::bind(&socket).while_trying("listen on", &socket)?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600)).while_trying("protect", &socket)?;
    registry.write(&ServerInfo {
        pid: process::id(),
        run_id: run_id.to_owned(),
        socket,
    })?;
    // From here on, `Registry::clear` removes the folder.
    let _path = folder.keep();
    Ok(listener)
}

/// Serves requests until the session ends.
///
/// If a request ended it, returns that client and its unsent answer.
async fn accept_requests(
    context: &Context,
    listener: &UnixListener,
    host: &mut Host,
    idle_limit: Duration,
) -> Option<(Client, Result<Reply>)> {
    loop {
        let stream = accept(context, listener, idle_limit).await?;
        let mut client = Client::on(stream);
        let outcome = match client.request().await {
            Ok(request) => client.handle(context, host, request).await,
            Err(error) => Err(error),
        };
        if host.run_id().is_none() {
            return Some((client, outcome));
        }
        client.answer(outcome).await;
    }
}

/// Waits for the next client. Returns `None` if the server should stop.
async fn accept(
    context: &Context,
    listener: &UnixListener,
    idle_limit: Duration,
) -> Option<UnixStream> {
    let next_client = timeout(idle_limit, listener.accept());
    match context.cancel.run_until_cancelled(next_client).await {
        Some(Ok(Ok((stream, _)))) => {
            trace!("a client connected");
            return Some(stream);
        }
        Some(Ok(Err(error))) => debug!(cause = ?error.kind(), "the server cannot accept a client"),
        Some(Err(_)) => debug!(?idle_limit, "the server stops because it was idle"),
        None => debug!("the server was interrupted"),
    }
    None
}

fn stdin_socket() -> io::Result<UnixStream> {
    let socket = StdUnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // This fails if stdin is not a socket.
    socket.local_addr()?;
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

struct Client {
    reader: BufReader<OwnedReadHalf>,
    writer: OwnedWriteHalf,
}

impl Client {
    fn on(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self {
            reader: BufReader::new(reader),
            writer,
        }
    }

    async fn request(&mut self) -> Result<Request> {
        let mut line = Vec::new();
        let mut limited = (&mut self.reader).take(MAX_REQUEST_BYTES);
        let read = timeout(CLIENT_TIMEOUT, limited.read_until(b'\n', &mut line)).await;
        if read.is_err() {
            debug!(
                bytes = line.len(),
                "the client did not send its request in time"
            );
        }
        // An incomplete line fails here.
        serde_json::from_slice(&line).map_err(other_version)
    }

    /// Handles a request and sends its progress. The request is cancelled if the client
    /// disconnects.
    async fn handle(
        &mut self,
        context: &Context,
        host: &mut Host,
        request: Request,
    ) -> Result<Reply> {
        let (sender, mut progress) = mpsc::unbounded_channel();
        let on_progress = Arc::new(move |progress: Progress| {
            sender.send(progress).ok();
        });
        let context = Context {
            cancel: context.cancel.child_token(),
            on_progress,
            ..context.clone()
        };
        let mut handling = pin!(host.handle(&context, request));
        loop {
            tokio::select! {
                outcome = &mut handling => return outcome,
                Some(Progress { message, count, .. }) = progress.recv() => {
                    self.send(&Answer::Progress { message, count }).await;
                }
                _ = self.reader.read_u8(), if !context.cancel.is_cancelled() => {
                    debug!("the client disconnected, so its request is cancelled");
                    context.cancel.cancel();
                }
            }
        }
    }

    async fn answer(&mut self, outcome: Result<Reply>) {
        let answer = match outcome {
            Ok(reply) => Answer::Done(Box::new(reply)),
            Err(error) => Answer::from(error),
        };
        self.send(&answer).await;
    }

    /// Sends a line. A failure is not an error, because a client that has gone needs no answer.
    async fn send(&mut self, answer: &Answer) {
        let sent = timeout(CLIENT_TIMEOUT, write_line(&mut self.writer, answer)).await;
        if !matches!(sent, Ok(Ok(()))) {
            debug!(
                timed_out = sent.is_err(),
                "the client did not take its answer"
            );
        }
    }
}
