//! Starts a browser process with a debugging pipe, and ends it.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use command_fds::{CommandFdExt, FdMapping};
use retap_store::{Error, FailureCode, IoContext, Result, Scratch};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tokio::net::unix::pipe;
use tokio_util::bytes::{Bytes, BytesMut};
use tokio_util::codec::{
    AnyDelimiterCodec, AnyDelimiterCodecError, Decoder, FramedRead, FramedWrite,
};
use tracing::debug;

use super::{snap, until_error};
use crate::platform::web::connection::{CallError, Connection};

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
    // Tabs that are not in front run as if they were.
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
    // The compositor may keep drawing an animation where it was, after a script has moved it.
    "--disable-threaded-animation",
    "--disable-smooth-scrolling",
    "--force-color-profile=srgb",
    "--hide-scrollbars",
    "--mute-audio",
];

/// These flags act below the interceptors, so even a request that those cannot see finds no address.
pub(super) const NO_NETWORK_FLAGS: &[&str] = &[
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
];

const SANDBOX_HINT: &str = "the browser's sandbox needs user namespaces, Debian's chromium-sandbox package or, on Ubuntu, \
     Google Chrome's own package; in a container or on CI, for an app that you trust, set RETAP_NO_SANDBOX=1";
const LIBRARY_HINT: &str =
    "install the library; `npx playwright install-deps chromium` installs all that a browser needs";
/// This leaves room for the largest body that is kept, escaped, and for the largest tree.
const MAX_MESSAGE_BYTES: usize = 60 << 20;
/// An error about a browser that did not start quotes this many of the last lines of its stderr.
const QUOTED_LINES: usize = 4;

/// A browser that retap started. Dropping it kills the browser and removes its files.
pub(super) struct Process {
    child: Child,
    /// Holds the browser's profile and its stderr.
    scratch: Arc<Scratch>,
    program: PathBuf,
    is_snap: bool,
    has_window: bool,
    has_sandbox: bool,
}

impl Process {
    pub fn download_folder(&self) -> PathBuf {
        self.scratch.path().join("downloads")
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The path under which the browser can read a file. A snap sees few folders, so it gets a copy.
    pub fn readable_path(&self, file: &str) -> Result<String> {
        let original = Path::new(file);
        if !self.is_snap || !original.is_file() {
            return Ok(file.to_owned());
        }
        let copy = copy_under(original, self.scratch.path()).while_trying("copy", original)?;
        Ok(copy.display().to_string())
    }

    /// Starts the program, and returns it with the connection to it.
    pub fn spawn(
        program: &Path,
        scratch: &Arc<Scratch>,
        has_window: bool,
        extra_flags: &[&str],
    ) -> Result<(Self, Connection)> {
        let snap = snap::name_of(program);
        let scratch = match &snap {
            Some(name) => Arc::new(snap::scratch(name)?),
            None => Arc::clone(scratch),
        };
        let has_sandbox = uses_sandbox();
        let (browser_reads, retap_writes) = io::pipe().while_trying("open a pipe to", program)?;
        let (retap_reads, browser_writes) = io::pipe().while_trying("open a pipe to", program)?;

        let folder = scratch.path();
        let profile = folder.join("profile");
        // A browser that did not start may have left a profile, with a lock or a version that stops the next one.
        fs::remove_dir_all(&profile).ok();
        let mut command = Command::new(program);
        command.args(FLAGS).args(extra_flags);
        command.arg(format!("--user-data-dir={}", profile.display()));
        if !has_sandbox {
            command.arg("--no-sandbox");
        }
        if !has_window {
            command.arg("--headless");
        }
        let stderr = File::create(folder.join("stderr")).while_trying("write in", folder)?;
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(stderr)
            .process_group(0);
        pass_pipes(&mut command, browser_reads, browser_writes)?;

        debug!(program = %program.display(), has_window, has_sandbox, "starting the browser");
        let spawned = command.spawn();
        if let Err(error) = &spawned {
            debug!(cause = %error.kind(), "the browser's program could not be run");
        }
        let process = Self {
            child: spawned.while_trying("start the browser", program)?,
            scratch,
            program: program.to_owned(),
            is_snap: snap.is_some(),
            has_window,
            has_sandbox,
        };
        // The command still holds the browser's ends of the pipes. While it does, retap would not see the browser exit.
        drop(command);

        let connection =
            connect(retap_writes, retap_reads).while_trying("open a pipe to", &process.program)?;
        Ok((process, connection))
    }

    /// The error for a browser that did not answer its first command.
    pub fn startup_error(&self, error: &CallError) -> Error {
        let stderr = fs::read_to_string(self.scratch.path().join("stderr")).unwrap_or_default();
        let lacks_sandbox = self.has_sandbox && stderr.to_lowercase().contains("sandbox");
        debug!(
            cause = startup_cause(error, &stderr, lacks_sandbox),
            "the browser did not start"
        );
        let hint = if lacks_sandbox {
            SANDBOX_HINT
        } else if stderr.contains("shared libraries") {
            LIBRARY_HINT
        } else if self.has_window {
            "--watch and `record` need a display; without one, leave --watch out, or use `retap session`"
        } else {
            "run `retap doctor`"
        };
        let mut message = format!("the browser did not start: {}", self.program.display());
        let lines: Vec<&str> = stderr.lines().collect();
        for line in &lines[lines.len().saturating_sub(QUOTED_LINES)..] {
            message.push('\n');
            message.push_str(line);
        }
        Error::environment(FailureCode::BrowserFailed, message).hint(hint)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Contexts live in memory, so there is nothing for the browser to save.
        kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
        // A browser that has an exit code had exited before it was killed.
        if let Ok(status) = self.child.wait()
            && let Some(code) = status.code()
        {
            debug!(code, "the browser had exited by itself");
        }
        remove_singleton_socket(self.scratch.path());
    }
}

/// Copies a file into a new folder under `parent`, with the name and the time that a page will see.
fn copy_under(original: &Path, parent: &Path) -> io::Result<PathBuf> {
    let folder = tempfile::tempdir_in(parent)?.keep();
    let copy = folder.join(original.file_name().unwrap_or_default());
    fs::copy(original, &copy)?;
    File::open(&copy)?.set_modified(original.metadata()?.modified()?)?;
    Ok(copy)
}

/// Chromium refuses to start its sandbox as root, and a user may turn it off.
fn uses_sandbox() -> bool {
    let is_turned_off = std::env::var_os("RETAP_NO_SANDBOX").is_some_and(|value| value == "1");
    !geteuid().is_root() && !is_turned_off
}

/// Gives the browser its ends of the debugging pipes, which it expects as descriptors 3 and 4.
fn pass_pipes(command: &mut Command, commands: PipeReader, replies: PipeWriter) -> Result<()> {
    let mappings = vec![
        FdMapping {
            parent_fd: commands.into(),
            child_fd: 3,
        },
        FdMapping {
            parent_fd: replies.into(),
            child_fd: 4,
        },
    ];
    command
        .fd_mappings(mappings)
        .map_err(|error| Error::internal(error.to_string()))?;
    Ok(())
}

/// Opens a connection over retap's ends of the pipes, on which a zero byte ends each message.
fn connect(commands: PipeWriter, replies: PipeReader) -> io::Result<Connection> {
    let sender = pipe::Sender::from_owned_fd(commands.into())?;
    let sink = FramedWrite::new(sender, AnyDelimiterCodec::new(vec![0], vec![0]));
    let receiver = pipe::Receiver::from_owned_fd(replies.into())?;
    let messages = FramedRead::with_capacity(receiver, MessageDecoder::new(), 1 << 16);
    Ok(Connection::new(sink, until_error(messages)))
}

/// Names the likely cause of a failed start for the log, which may not quote the browser's own output.
fn startup_cause(error: &CallError, stderr: &str, lacks_sandbox: bool) -> &'static str {
    if lacks_sandbox {
        return "its sandbox could not be set up";
    }
    if stderr.contains("shared libraries") || stderr.contains("Library not loaded") {
        return "a shared library is missing";
    }
    if stderr.contains("Missing X server") {
        return "there is no display";
    }
    match error {
        CallError::TimedOut => "it did not answer in time",
        CallError::Refused(_) => "it refused the first command",
        CallError::Crashed | CallError::Closed => "it exited or closed its debugging pipe",
    }
}

/// The full browser keeps a socket in a temporary folder of its own, which it has no time to remove when it is killed.
fn remove_singleton_socket(scratch: &Path) {
    let Ok(socket) = fs::read_link(scratch.join("profile/SingletonSocket")) else {
        return;
    };
    fs::remove_file(socket.with_file_name("SingletonCookie")).ok();
    fs::remove_file(&socket).ok();
    if let Some(folder) = socket.parent() {
        fs::remove_dir(folder).ok();
    }
}

/// Splits what the browser sends into messages, and skips one that is too long to hold.
struct MessageDecoder(AnyDelimiterCodec);

impl MessageDecoder {
    fn new() -> Self {
        let codec = AnyDelimiterCodec::new_with_max_length(vec![0], vec![0], MAX_MESSAGE_BYTES);
        Self(codec)
    }
}

impl Decoder for MessageDecoder {
    type Item = Bytes;
    type Error = AnyDelimiterCodecError;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, Self::Error> {
        match self.0.decode(buffer) {
            Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
                debug!("skipping a message from the browser that is too long to hold");
                self.0.decode(buffer)
            }
            decoded => decoded,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_is_named_as_the_cause_of_a_failed_start() {
        let stderr = "chromium: error while loading shared libraries: libnss3.so";
        let cause = startup_cause(&CallError::Closed, stderr, false);
        assert_eq!(cause, "a shared library is missing");
    }
}
