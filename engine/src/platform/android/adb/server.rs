//! Finding, starting and asking the adb server.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use retap_store::{Error, FailureCode, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

use super::{Device, Listed, listing};

const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(crate) type Socket = Box<dyn Duplex>;

#[derive(Clone, Debug)]
pub struct Server {
    /// As adb's `-L` takes it: `tcp:PORT`, `tcp:HOST:PORT` or `localfilesystem:PATH`.
    address: String,
    /// The version of adb's protocol, as `adb version` prints it.
    pub version: String,
}

impl Server {
    /// Reaches the server that adb's own variables name, and starts it if it does not answer.
    pub async fn reach() -> Result<Self> {
        let mut server = Self {
            address: address(variable),
            version: String::new(),
        };
        let version = match server.ask("host:version").await {
            Ok(version) => Ok(version),
            Err(_) => {
                server.start().await?;
                server.ask("host:version").await
            }
        };
        let version = version.map_err(|error| server.unreachable(error))?;
        server.version = format!(
            "1.0.{}",
            u32::from_str_radix(&version, 16).unwrap_or_default()
        );
        Ok(server)
    }

    pub async fn devices(&self) -> Result<Vec<Listed>> {
        Ok(listing::parse_devices(
            &self
                .ask("host:devices-l")
                .await
                .map_err(|error| self.unreachable(error))?,
        ))
    }

    /// The device with that serial, else the one in `ANDROID_SERIAL`, else the only usable one.
    pub async fn device(&self, serial: Option<&str>) -> Result<Device> {
        let wanted = serial
            .map(str::to_owned)
            .or_else(|| variable("ANDROID_SERIAL"));
        let serial = listing::choose(&self.devices().await?, wanted.as_deref())?;
        Ok(Device {
            server: self.clone(),
            serial,
        })
    }

    /// Sends each request in turn on one connection, and returns what is left of it.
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
        timeout(PATIENCE, opening).await?
    }

    async fn ask(&self, request: &str) -> io::Result<String> {
        timeout(PATIENCE, read_message(&mut self.open(&[request]).await?)).await?
    }

    async fn connect(&self) -> io::Result<Socket> {
        let socket = match self.address.split_once(':') {
            Some(("localfilesystem", path)) => {
                return Ok(Box::new(UnixStream::connect(path).await?));
            }
            Some(("tcp", place)) if place.contains(':') => TcpStream::connect(place).await?,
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

    async fn start(&self) -> Result<()> {
        let program = program().ok_or_else(|| {
            let message = format!("no adb server answers at {}, and adb was not found to start one", self.address);
            Error::environment(FailureCode::EnvironmentMissingTool, message)
                .hint("install Android's platform tools, then put adb on PATH or set ANDROID_HOME or RETAP_ADB")
        })?;
        let mut command = tokio::process::Command::new(program);
        // The server is shared with other tools and outlives this process, so Ctrl-C must not reach it.
        command
            .args(["-L", &self.address, "start-server"])
            .stdin(Stdio::null())
            .process_group(0)
            .kill_on_drop(true);
        let started = timeout(PATIENCE, command.output())
            .await
            .map_err(|error| self.unreachable(error))?;
        let output = started.map_err(|error| self.unreachable(error))?;
        match output.status.success() {
            true => Ok(()),
            false => Err(self.unreachable(String::from_utf8_lossy(&output.stderr).trim())),
        }
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn address(variable: impl Fn(&str) -> Option<String>) -> String {
    variable("ADB_SERVER_SOCKET").unwrap_or_else(|| {
        let host = variable("ANDROID_ADB_SERVER_ADDRESS")
            .map(|host| host + ":")
            .unwrap_or_default();
        format!(
            "tcp:{host}{}",
            variable("ANDROID_ADB_SERVER_PORT").unwrap_or("5037".into())
        )
    })
}

fn program() -> Option<PathBuf> {
    if let Some(given) = variable("RETAP_ADB") {
        return which::which(given).ok();
    }
    let sdks = ["ANDROID_HOME", "ANDROID_SDK_ROOT"]
        .into_iter()
        .filter_map(variable);
    let mut places = ["adb".into()]
        .into_iter()
        .chain(sdks.map(|sdk| format!("{sdk}/platform-tools/adb")));
    places.find_map(|place: String| which::which(place).ok())
}

#[cfg(test)]
mod tests {
    use super::address;

    #[test]
    fn the_address_follows_adbs_own_variables() {
        let with = |set: &[(&str, &str)]| {
            address(|name| set.iter().find(|it| it.0 == name).map(|it| it.1.to_owned()))
        };
        let (host, port) = (
            ("ANDROID_ADB_SERVER_ADDRESS", "lab"),
            ("ANDROID_ADB_SERVER_PORT", "6000"),
        );
        assert_eq!(with(&[]), "tcp:5037");
        assert_eq!(with(&[port]), "tcp:6000");
        assert_eq!(with(&[host, port]), "tcp:lab:6000");
        assert_eq!(
            with(&[host, port, ("ADB_SERVER_SOCKET", "tcp:7000")]),
            "tcp:7000"
        );
    }
}
