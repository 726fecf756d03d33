//! Finds or starts the adb server, and sends requests to it.

use std::fmt::Display;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use retap_store::{Error, FailureCode, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::process::Command;
use tokio::time::{Instant, timeout};
use tracing::debug;

use super::{Device, ListedDevice, listing, program};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(crate) type Socket = Box<dyn Duplex>;

#[derive(Clone, Debug)]
pub struct Server {
    /// The address as adb's `-L` takes it: `tcp:PORT`, `tcp:HOST:PORT` or `localfilesystem:PATH`.
    address: String,
    /// The version of adb's protocol, as `adb version` prints it.
    pub version: String,
}

impl Server {
    /// Reaches the server that adb's own variables name, and starts it if it does not answer.
    pub async fn reach() -> Result<Self> {
        Self::reach_for(Path::new(".")).await
    }

    /// As [`Self::reach`], for a project that may say where its Android SDK is.
    pub async fn reach_for(project_dir: &Path) -> Result<Self> {
        let mut server = Self {
            address: address(variable),
            version: String::new(),
        };
        let version = match server.ask("host:version").await {
            Ok(version) => Ok(version),
            Err(error) => {
                debug!(cause = ?error.kind(), "the adb server does not answer");
                server.start(project_dir).await?;
                server.ask("host:version").await
            }
        };
        let version = version.map_err(|error| server.unreachable(error))?;
        let revision = u32::from_str_radix(&version, 16).unwrap_or_default();
        server.version = format!("1.0.{revision}");
        debug!(version = server.version, "reached the adb server");
        Ok(server)
    }

    /// Returns the address, in one spelling for a server on this machine.
    pub(crate) fn identity(&self) -> String {
        self.address
            .replace("tcp:localhost:", "tcp:")
            .replace("tcp:127.0.0.1:", "tcp:")
    }

    pub async fn devices(&self) -> Result<Vec<ListedDevice>> {
        let listing = self
            .ask("host:devices-l")
            .await
            .map_err(|error| self.unreachable(error))?;
        Ok(listing::parse_devices(&listing))
    }

    /// Returns the device with that serial, or the one in `ANDROID_SERIAL`, or the only usable one.
    pub async fn device(&self, serial: Option<&str>) -> Result<Device> {
        let wanted = serial
            .map(str::to_owned)
            .or_else(|| variable("ANDROID_SERIAL"));
        let devices = self.devices().await?;
        debug!(
            connected = devices.len(),
            is_named = wanted.is_some(),
            "choosing a device"
        );
        let serial = listing::choose(&devices, wanted.as_deref())?;
        Ok(Device {
            server: self.clone(),
            serial,
        })
    }

    /// Sends each request in turn on one connection, and returns the connection.
    pub(super) async fn open(&self, requests: &[&str]) -> io::Result<Socket> {
        let opening = async {
            let mut socket = self.connect().await?;
            for request in requests {
                socket
                    .write_all(format!("{:04x}{request}", request.len()).as_bytes())
                    .await?;
                if socket.read_u32().await?.to_be_bytes() != *b"OKAY" {
                    return Err(io::Error::other(read_message(&mut socket).await?));
                }
            }
            Ok(socket)
        };
        timeout(TIMEOUT, opening).await?
    }

    async fn ask(&self, request: &str) -> io::Result<String> {
        let mut socket = self.open(&[request]).await?;
        timeout(TIMEOUT, read_message(&mut socket)).await?
    }

    async fn connect(&self) -> io::Result<Socket> {
        let socket = match self.address.split_once(':') {
            Some(("localfilesystem", path)) => {
                return Ok(Box::new(UnixStream::connect(path).await?));
            }
            Some(("tcp", host_and_port)) if host_and_port.contains(':') => {
                TcpStream::connect(host_and_port).await?
            }
            Some(("tcp", port)) => TcpStream::connect(format!("127.0.0.1:{port}")).await?,
            _ => {
                return Err(io::Error::other(
                    "only tcp: and localfilesystem: addresses are supported",
                ));
            }
        };
        socket.set_nodelay(true)?;
        Ok(Box::new(socket))
    }

    async fn start(&self, project_dir: &Path) -> Result<()> {
        let Some(program) = program::find(project_dir) else {
            let message = format!(
                "no adb server answers at {}, and adb was not found to start one",
                self.address
            );
            let hint = "install Android's platform tools, then put adb on PATH or set ANDROID_HOME or RETAP_ADB";
            return Err(
                Error::environment(FailureCode::EnvironmentMissingTool, message).hint(hint),
            );
        };
        debug!(program = %program.display(), "starting the adb server");
        let started_at = Instant::now();
        let mut command = Command::new(program);
        // Other tools share the server and it outlives this process, so Ctrl-C must not reach it.
        command
            .args(["-L", &self.address, "start-server"])
            .stdin(Stdio::null())
            .process_group(0)
            .kill_on_drop(true);
        let started = timeout(TIMEOUT, command.output())
            .await
            .map_err(|error| self.unreachable(error))?;
        let output = started.map_err(|error| self.unreachable(error))?;
        debug!(
            exit_code = output.status.code(),
            duration_ms = started_at.elapsed().as_millis(),
            "`adb start-server` ended"
        );
        if !output.status.success() {
            return Err(self.unreachable(String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(())
    }

    fn unreachable(&self, cause: impl Display) -> Error {
        Error::environment(
            FailureCode::DeviceUnavailable,
            format!("cannot reach the adb server at {}: {cause}", self.address),
        )
        .hint("check that `adb devices` works in this shell")
    }
}

async fn read_message(socket: &mut Socket) -> io::Result<String> {
    let digits = socket.read_u32().await?.to_be_bytes();
    let length =
        usize::from_str_radix(&String::from_utf8_lossy(&digits), 16).map_err(io::Error::other)?;
    let mut message = vec![0; length];
    socket.read_exact(&mut message).await?;
    Ok(String::from_utf8_lossy(&message).into_owned())
}

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn address(variable: impl Fn(&str) -> Option<String>) -> String {
    if let Some(socket) = variable("ADB_SERVER_SOCKET") {
        return socket;
    }
    let port = variable("ANDROID_ADB_SERVER_PORT").unwrap_or("5037".into());
    match variable("ANDROID_ADB_SERVER_ADDRESS") {
        Some(host) => format!("tcp:{host}:{port}"),
        None => format!("tcp:{port}"),
    }
}

#[cfg(test)]
mod tests {
    use super::address;

    #[test]
    fn the_address_follows_adbs_own_variables() {
        let with = |set: &[(&str, &str)]| {
            address(|name| {
                let (_, value) = set.iter().find(|(key, _)| *key == name)?;
                Some((*value).to_owned())
            })
        };
        let host = ("ANDROID_ADB_SERVER_ADDRESS", "lab");
        let port = ("ANDROID_ADB_SERVER_PORT", "6000");
        assert_eq!(with(&[]), "tcp:5037");
        assert_eq!(with(&[port]), "tcp:6000");
        assert_eq!(with(&[host, port]), "tcp:lab:6000");
        assert_eq!(
            with(&[host, port, ("ADB_SERVER_SOCKET", "tcp:7000")]),
            "tcp:7000"
        );
    }
}
