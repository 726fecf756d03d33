//! The services of one device.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::time::Duration;

use retap_store::{Error, FailureCode, IoContext, Result};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::time::timeout;

use super::{Server, Socket};

const PATIENCE: Duration = Duration::from_secs(60);
const INSTALL_PATIENCE: Duration = Duration::from_secs(600);
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const MAX_OUTPUT: usize = 64 << 20;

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
    /// Both streams, since Android's tools are not consistent about where they complain.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].concat()).into_owned()
    }
}

/// One word for the device's shell, whatever it holds.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl Device {
    pub async fn shell(&self, command: &str) -> Result<ShellOutput> {
        self.shell_within(command, PATIENCE)
            .await?
            .ok_or_else(|| self.lost("it stopped answering"))
    }

    /// `None` if the command did not end in time. Closing its stream then hangs up on it.
    pub async fn shell_within(
        &self,
        command: &str,
        patience: Duration,
    ) -> Result<Option<ShellOutput>> {
        let socket = self
            .open(&format!("shell,v2,raw:{command}"))
            .await
            .map_err(|error| self.lost(error))?;
        let output = timeout(patience, read_frames(socket)).await.ok();
        output
            .transpose()
            .map_err(|_| self.lost("the connection ended in the middle of a command"))
    }

    /// The plain bytes of a command that runs until its stream is dropped.
    pub(crate) async fn stream(&self, command: &str) -> Result<Socket> {
        self.open(&format!("exec:{command}"))
            .await
            .map_err(|error| self.lost(error))
    }

    /// `tcp:PORT` is a pipe to a port on the device, which leaves no forward behind.
    pub(crate) async fn open(&self, service: &str) -> io::Result<Socket> {
        self.server
            .open(&[&format!("host:transport:{}", self.serial), service])
            .await
    }

    /// A device with several displays prints a warning before the image.
    pub async fn screenshot(&self) -> Result<Option<Vec<u8>>> {
        let mut output = self.shell("screencap -p").await?.stdout;
        let start = output
            .windows(PNG_SIGNATURE.len())
            .position(|window| window == PNG_SIGNATURE);
        Ok(start.map(|start| output.split_off(start)))
    }

    pub async fn has_package(&self, package: &str) -> Result<bool> {
        Ok(self
            .shell(&format!("pm path {}", quote(package)))
            .await?
            .stdout
            .starts_with(b"package:"))
    }

    /// Installs or updates an app, keeping its data.
    pub async fn install(&self, apk: &Path) -> Result<()> {
        let mut file = tokio::fs::File::open(apk).await.while_trying("read", apk)?;
        let size = file.metadata().await.while_trying("read", apk)?.len();
        let mut socket = self
            .stream(&format!("cmd package install -r -t -S {size}"))
            .await?;
        let mut answer = String::new();
        let sending = async {
            // A device that refuses early stops reading, and its answer says more than the broken pipe.
            tokio::io::copy(&mut file, &mut socket).await.ok();
            socket.read_to_string(&mut answer).await.ok();
        };
        timeout(INSTALL_PATIENCE, sending).await.ok();
        match answer.trim() {
            "" => Err(self.lost("it did not finish the installation")),
            answer if answer.contains("Success") => Ok(()),
            answer => Err(Error::environment(FailureCode::InstallFailed, format!("cannot install {}: {answer}", apk.display()))
                .hint("retap never uninstalls an app; if another build is in the way, remove it with `adb uninstall`")),
        }
    }

    /// An app that is not installed is no error.
    pub(crate) async fn uninstall(&self, id: &str) -> Result<()> {
        self.shell(&format!("pm uninstall {}", super::quote(id)))
            .await
            .map(drop)
    }

    pub(crate) fn lost(&self, cause: impl Display) -> Error {
        Error::environment(
            FailureCode::DeviceUnavailable,
            format!("lost the device {}: {cause}", self.serial),
        )
        .hint("check its cable or its emulator with `adb devices`; it needs Android 8 or later")
    }
}

/// A frame is an id, a little-endian length and data. Only a lost device ends without the exit frame.
async fn read_frames(socket: Socket) -> io::Result<ShellOutput> {
    let mut socket = BufReader::new(socket);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        let (id, length) = (
            socket.read_u8().await?,
            socket.read_u32_le().await? as usize,
        );
        if stdout.len() + stderr.len() + length > MAX_OUTPUT {
            return Err(io::Error::other("the output is too large"));
        }
        let mut data = vec![0; length];
        socket.read_exact(&mut data).await?;
        match (id, data.as_slice()) {
            (1, _) => stdout.append(&mut data),
            (2, _) => stderr.append(&mut data),
            (3, &[status]) => {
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
