//! A running browser: started over the debugging pipe, or reached at a debugging URL.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};
use futures_util::{SinkExt, StreamExt, future};
use retap_store::{Error, FailureCode, IoContext, Result, Scratch};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use tokio::net::unix::pipe;
use tokio::sync::OnceCell;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::bytes::{Bytes, BytesMut};
use tokio_util::codec::{
    AnyDelimiterCodec, AnyDelimiterCodecError, Decoder, FramedRead, FramedWrite,
};

use super::commands::{GetVersion, SetAutoAttach};
use super::connection::{CALL_TIMEOUT, CallError, Connection};
use super::find_browser;

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    // The browser must send nothing of its own to any network.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-breakpad",
    "--disable-crash-reporter",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-client-side-phishing-detection",
    "--metrics-recording-only",
    "--disable-features=Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,HttpsUpgrades,PaintHolding,\
     BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,LocalNetworkAccessChecks",
    // A screenshot then takes the next frame, rather than wait for one to be presented and copy the one after.
    "--enable-features=CDPScreenshotNewSurface",
    "--password-store=basic",
    "--use-mock-keychain",
    // BrowserContext that are not in front run as if they were.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--disable-popup-blocking",
    "--disable-dev-shm-usage",
    "--allow-pre-commit-input",
    // The same screen must give the same pixels.
    "--disable-gpu",
    "--disable-partial-raster",
    "--disable-smooth-scrolling",
    "--force-color-profile=srgb",
    "--hide-scrollbars",
    "--mute-audio",
];

/// Below the interceptor, so that even what it cannot see finds no address.
const NO_NETWORK: &[&str] = &[
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
];

const SANDBOX_HINT: &str = "the browser's sandbox needs user namespaces, or else Debian's chromium-sandbox package; \
     in a container or on CI, for an app that you trust, set RETAP_NO_SANDBOX=1";
/// Room for the largest body that is kept, escaped, and for the largest tree.
const MAX_MESSAGE_BYTES: usize = 60 << 20;

/// Dropping it ends the browser that it started. The browser also ends when its pipe closes, so it
/// does not outlive even a retap that is killed.
pub struct Browser {
    pub(super) connection: Connection,
    pub(super) build: String,
    /// What its pages take from the machine, once one of them has been asked.
    pub(super) machine: OnceCell<Machine>,
    process: Option<Process>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Machine {
    pub time_zone: String,
    pub locale: String,
    pub fonts: String,
}

struct Process {
    child: Child,
    scratch: Scratch,
}

impl Drop for Process {
    fn drop(&mut self) {
        // Contexts live in memory, so there is nothing for the browser to save.
        kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
        self.child.wait().ok();
        // The full browser keeps a socket in a temporary folder of its own, which it had no time to remove.
        if let Ok(socket) = fs::read_link(self.scratch.path().join("profile/SingletonSocket")) {
            fs::remove_file(socket.with_file_name("SingletonCookie"))
                .and(fs::remove_file(&socket))
                .ok();
            socket.parent().map(fs::remove_dir);
        }
    }
}

impl Browser {
    pub async fn launch(scratch: Scratch, watch: bool) -> Result<Self> {
        Self::start(scratch, watch, &[]).await
    }

    /// A browser that can reach no network.
    pub async fn launch_offline(scratch: Scratch, watch: bool) -> Result<Self> {
        Self::start(scratch, watch, NO_NETWORK).await
    }

    async fn start(scratch: Scratch, watch: bool, extra_flags: &[&str]) -> Result<Self> {
        let program = find_browser(watch)?;
        let folder = scratch.path().to_owned();
        let (browser_reads, we_write) = std::io::pipe().while_trying("open a pipe to", &program)?;
        let (we_read, browser_writes) = std::io::pipe().while_trying("open a pipe to", &program)?;
        let mut command = Command::new(&program);
        command.args(FLAGS).args(extra_flags).arg(format!(
            "--user-data-dir={}",
            folder.join("profile").display()
        ));
        // Chromium refuses to start its sandbox as root.
        let is_unconfined = rustix::process::geteuid().is_root()
            || std::env::var_os("RETAP_NO_SANDBOX").is_some_and(|it| it == "1");
        command
            .args(is_unconfined.then_some("--no-sandbox"))
            .args((!watch).then_some("--headless"));
        let log = File::create(folder.join("stderr")).while_trying("write in", &folder)?;
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log)
            .process_group(0);
        let pipes = [
            (3, OwnedFd::from(browser_reads)),
            (4, browser_writes.into()),
        ];
        command
            .fd_mappings(
                pipes
                    .into_iter()
                    .map(|(child_fd, parent_fd)| FdMapping {
                        parent_fd,
                        child_fd,
                    })
                    .collect(),
            )
            .map_err(|error| Error::internal(error.to_string()))?;
        let process = Process {
            child: command
                .spawn()
                .while_trying("start the browser", &program)?,
            scratch,
        };
        drop(command);

        let sink = FramedWrite::new(
            pipe::Sender::from_owned_fd(we_write.into())
                .while_trying("open a pipe to", &program)?,
            AnyDelimiterCodec::new(vec![0], vec![0]),
        );
        let messages = pipe::Receiver::from_owned_fd(we_read.into())
            .while_trying("open a pipe to", &program)?;
        let connection = Connection::new(
            sink,
            until_error(FramedRead::with_capacity(
                messages,
                Messages::default(),
                1 << 16,
            )),
        );
        match greet(&connection).await {
            Ok(build) => Ok(Self {
                connection,
                build,
                machine: OnceCell::new(),
                process: Some(process),
            }),
            Err(_) => {
                let said =
                    fs::read_to_string(process.scratch.path().join("stderr")).unwrap_or_default();
                let hint = match watch {
                    _ if !is_unconfined && said.to_lowercase().contains("sandbox") => SANDBOX_HINT,
                    true => "--watch needs a display; without one, leave it out",
                    false => "run `retap doctor`",
                };
                let said: Vec<_> = said.lines().rev().take(4).collect();
                let said: String = said
                    .into_iter()
                    .rev()
                    .map(|line| format!("\n{line}"))
                    .collect();
                Err(Error::environment(
                    FailureCode::BrowserFailed,
                    format!("the browser did not start: {}{said}", program.display()),
                )
                .hint(hint))
            }
        }
    }

    /// `endpoint` is a `ws://` debugging URL, or the `http://` address that names one.
    pub async fn connect(endpoint: &str) -> Result<Self> {
        // A grid's URL may carry a key, so only its origin is ever shown.
        let origin = url::Url::parse(endpoint)
            .map(|url| url.origin().ascii_serialization())
            .map_err(|error| {
                Error::input(
                    FailureCode::CdpInvalid,
                    format!("--cdp is not a URL: {error}"),
                )
                .hint("write it like http://127.0.0.1:9222")
            })?;
        let unreachable = |cause: String| {
            Error::environment(
                FailureCode::BrowserUnreachable,
                format!("cannot reach a browser at {origin}: {cause}"),
            )
            .hint("start one with --remote-debugging-port, or check the URL given to --cdp")
        };
        let address = match endpoint.starts_with("http") {
            true => debugger_url(endpoint.to_owned())
                .await
                .map_err(unreachable)?,
            false => endpoint.to_owned(),
        };
        let unlimited = WebSocketConfig::default()
            .max_message_size(None)
            .max_frame_size(None);
        let connecting =
            tokio_tungstenite::connect_async_with_config(address, Some(unlimited), true);
        let connected = tokio::time::timeout(CALL_TIMEOUT, connecting)
            .await
            .map_err(|error| unreachable(error.to_string()))?;
        let (sink, stream) = connected
            .map_err(|error| unreachable(error.to_string()))?
            .0
            .split();
        let sink =
            sink.with(|text: String| future::ok::<_, tungstenite::Error>(Message::text(text)));
        let connection = Connection::new(sink, until_error(stream).map(Message::into_data));
        let build = greet(&connection)
            .await
            .map_err(|error| unreachable(Error::from(error).message))?;
        Ok(Self {
            connection,
            build,
            machine: OnceCell::new(),
            process: None,
        })
    }

    /// Returns when the user has closed the last window.
    pub async fn windows_closed(&self) {
        self.connection.tabs_closed().await;
    }

    pub fn is_alive(&self) -> bool {
        self.connection.is_open()
    }

    /// As in `HeadlessChrome/156.0.8078.73`.
    pub fn build(&self) -> &str {
        &self.build
    }

    pub(super) fn is_remote(&self) -> bool {
        self.process.is_none()
    }
}

/// Splits what the browser sends into messages, and skips one that is too long to hold.
struct Messages(AnyDelimiterCodec);

impl Default for Messages {
    fn default() -> Self {
        Self(AnyDelimiterCodec::new_with_max_length(
            vec![0],
            vec![0],
            MAX_MESSAGE_BYTES,
        ))
    }
}

impl Decoder for Messages {
    type Item = Bytes;
    type Error = AnyDelimiterCodecError;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, Self::Error> {
        match self.0.decode(buffer) {
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => self.0.decode(buffer),
            decoded => decoded,
        }
    }
}

fn until_error<T: Send, E: Send>(
    stream: impl futures_util::Stream<Item = Result<T, E>> + Send + Unpin,
) -> impl futures_util::Stream<Item = T> + Send + Unpin {
    stream.scan((), |(), item| future::ready(item.ok()))
}

/// Has every new tab and worker wait for us before it runs, and returns the browser's build.
async fn greet(connection: &Connection) -> Result<String, CallError> {
    connection.post(None, SetAutoAttach::to(&[]));
    Ok(connection.send(None, GetVersion {}).await?.product)
}

async fn debugger_url(endpoint: String) -> Result<String, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        web_socket_debugger_url: String,
    }

    let ask = move || {
        let settings = crate::support::http::settings(&endpoint, Duration::from_secs(15))
            .http_status_as_error(true)
            .max_redirects(10);
        let request = settings
            .build()
            .new_agent()
            .get(format!("{}/json/version", endpoint.trim_end_matches('/')));
        request.call()?.body_mut().read_json::<Version>()
    };
    let version = tokio::task::spawn_blocking(ask)
        .await
        .map_err(|error| error.to_string())?;
    Ok(version
        .map_err(|error| error.to_string())?
        .web_socket_debugger_url)
}
