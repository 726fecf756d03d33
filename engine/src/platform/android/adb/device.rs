//! Runs commands on one device, through the services of the adb server.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::time::Duration;

use retap_store::{Error, FailureCode, IoContext, Result};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;
use tracing::debug;

use super::{Server, Socket};

const TIMEOUT: Duration = Duration::from_secs(60);
const INSTALL_TIMEOUT: Duration = Duration::from_secs(600);
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// The most that the sync service takes in one message.
const MAX_SYNC_BYTES: usize = 64 << 10;
/// A regular file that all may read.
const PUSHED_MODE: u32 = 0o100_644;

const STDOUT_FRAME: u8 = 1;
const STDERR_FRAME: u8 = 2;
const EXIT_FRAME: u8 = 3;

#[derive(Clone, Debug)]
pub struct Device {
    pub server: Server,
    pub serial: String,
}

pub struct ShellOutput {
    pub status: u8,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl ShellOutput {
    /// Returns both streams, since Android's tools print their errors to either.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].concat()).into_owned()
    }
}

/// Quotes any text as one word for the device's shell, always in single quotes.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl Device {
    pub async fn shell(&self, command: &str) -> Result<ShellOutput> {
        self.shell_within(command, TIMEOUT)
            .await?
            .ok_or_else(|| self.lost("it stopped answering"))
    }

    /// Runs a command, and returns `None` if it did not end in time.
    ///
    /// Its stream is then closed, which sends it a hangup signal.
    pub async fn shell_within(
        &self,
        command: &str,
        time_limit: Duration,
    ) -> Result<Option<ShellOutput>> {
        let socket = self
            .open(&format!("shell,v2,raw:{command}"))
            .await
            .map_err(|error| self.lost(error))?;
        let Ok(output) = timeout(time_limit, read_frames(socket)).await else {
            debug!(
                timeout_ms = time_limit.as_millis(),
                "a shell command timed out"
            );
            return Ok(None);
        };
        match output {
            Ok(output) => Ok(Some(output)),
            Err(_) => Err(self.lost("the connection ended in the middle of a command")),
        }
    }

    /// Starts a command and returns its raw output. It runs until the stream is dropped.
    pub(crate) async fn stream(&self, command: &str) -> Result<Socket> {
        self.open(&format!("exec:{command}"))
            .await
            .map_err(|error| self.lost(error))
    }

    /// Opens a service. `tcp:PORT` connects to a port on the device, and leaves no forward behind.
    pub(crate) async fn open(&self, service: &str) -> io::Result<Socket> {
        self.server
            .open(&[&format!("host:transport:{}", self.serial), service])
            .await
    }

    /// Returns a PNG. A device with several displays prints a warning before it, which is cut off.
    pub async fn screenshot(&self) -> Result<Option<Vec<u8>>> {
        let mut output = self.shell("screencap -p").await?.stdout;
        let start = output
            .windows(PNG_SIGNATURE.len())
            .position(|window| window == PNG_SIGNATURE);
        Ok(start.map(|start| output.split_off(start)))
    }

    pub async fn has_package(&self, package: &str) -> Result<bool> {
        let output = self.shell(&format!("pm path {}", quote(package))).await?;
        Ok(output.stdout.starts_with(b"package:"))
    }

    /// Installs or updates an app, keeping its data.
    pub async fn install(&self, apk: &Path) -> Result<()> {
        let mut file = File::open(apk).await.while_trying("read", apk)?;
        let size = file.metadata().await.while_trying("read", apk)?.len();
        let mut socket = self
            .stream(&format!("cmd package install -r -t -S {size}"))
            .await?;
        let mut answer = String::new();
        let sending = async {
            // A device that refuses the APK stops reading. Its answer explains more than the
            // broken pipe does.
            tokio::io::copy(&mut file, &mut socket).await.ok();
            socket.read_to_string(&mut answer).await.ok();
        };
        timeout(INSTALL_TIMEOUT, sending).await.ok();
        let answer = answer.trim();
        if answer.is_empty() {
            return Err(self.lost("it did not finish the installation"));
        }
        if answer.contains("Success") {
            return Ok(());
        }
        let message = format!("cannot install {}: {answer}", apk.display());
        let hint = "retap never uninstalls an app; if another build is in the way, remove it with `adb uninstall`";
        Err(Error::environment(FailureCode::InstallFailed, message).hint(hint))
    }

    /// Writes a file on the device, through the sync service.
    pub(crate) async fn push(&self, path: &str, content: &[u8]) -> io::Result<()> {
        let message =
            |id: &[u8], data: &[u8]| [id, &(data.len() as u32).to_le_bytes(), data].concat();
        let mut socket = self.open("sync:").await?;
        let pushing = async {
            let destination = format!("{path},{PUSHED_MODE}");
            socket
                .write_all(&message(b"SEND", destination.as_bytes()))
                .await?;
            for chunk in content.chunks(MAX_SYNC_BYTES) {
                socket.write_all(&message(b"DATA", chunk)).await?;
            }
            // In place of a length, this message has the file's time, which nothing here reads.
            socket.write_all(&message(b"DONE", b"")).await?;
            let answer = socket.read_u32().await?.to_be_bytes();
            let length = socket.read_u32_le().await?;
            if answer == *b"OKAY" {
                return socket.write_all(&message(b"QUIT", b"")).await;
            }
            let mut cause = String::new();
            (&mut socket)
                .take(length.into())
                .read_to_string(&mut cause)
                .await?;
            Err(io::Error::other(cause))
        };
        timeout(TIMEOUT, pushing).await?
    }

    /// Uninstalls an app. It is no error if the app is not installed.
    pub(crate) async fn uninstall(&self, id: &str) -> Result<()> {
        self.shell(&format!("pm uninstall {}", quote(id))).await?;
        Ok(())
    }

    pub(crate) fn lost(&self, cause: impl Display) -> Error {
        Error::environment(
            FailureCode::DeviceUnavailable,
            format!("lost the device {}: {cause}", self.serial),
        )
        .hint("check its cable or its emulator with `adb devices`; it needs Android 8 or later")
    }
}

/// Reads a command's output, in frames of an id, a little-endian length and data.
///
/// The stream ends without the exit frame only if the device is lost.
async fn read_frames(socket: Socket) -> io::Result<ShellOutput> {
    let mut socket = BufReader::new(socket);
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    loop {
        let id = socket.read_u8().await?;
        let length = socket.read_u32_le().await? as usize;
        if stdout.len() + stderr.len() + length > MAX_OUTPUT_BYTES {
            return Err(io::Error::other("the output is too large"));
        }
        let mut data = vec![0; length];
        socket.read_exact(&mut data).await?;
        match (id, data.as_slice()) {
            (STDOUT_FRAME, _) => stdout.append(&mut data),
            (STDERR_FRAME, _) => stderr.append(&mut data),
            (EXIT_FRAME, &[status]) => {
                return Ok(ShellOutput {
                    status,
                    stdout,
                    stderr,
                });
            }
            _ => {}
        }
    }
}
