//! A real adb server that knows only the devices it is told of.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{free_port, wait_until};

pub struct AdbServer {
    port: u16,
    process: Child,
    _home: TempDir,
}

impl AdbServer {
    pub fn start() -> Self {
        // Another process may take the port before adb does, and adb then gives up.
        (0..5)
            .find_map(|_| Self::try_start())
            .expect("adb does not start")
    }

    fn try_start() -> Option<Self> {
        let home = TempDir::new().unwrap();
        let port = free_port();
        let mut command = Command::new("adb");
        command
            .args(["-L", &format!("tcp:{port}"), "nodaemon", "server"])
            .envs(Self::isolated_environment(home.path()));
        let process = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut server = Self {
            port,
            process: process.expect("adb is not installed; run scripts/setup"),
            _home: home,
        };
        let mut has_ended = false;
        wait_until("adb answers", || {
            has_ended = server.process.try_wait().unwrap().is_some();
            has_ended || Self::query(port, "host:version").is_ok()
        });
        if has_ended { None } else { Some(server) }
    }

    /// The id of the server's process.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// The variables that keep a server's keys in `home`, and stop it from looking for devices.
    pub fn isolated_environment(home: &std::path::Path) -> [(&'static str, &std::ffi::OsStr); 5] {
        let home = home.as_os_str();
        let off = "0".as_ref();
        [
            ("HOME", home),
            ("TMPDIR", home),
            ("ADB_MDNS", off),
            ("ADB_EMU", off),
            ("ADB_USB", off),
        ]
    }

    /// For `ADB_SERVER_SOCKET`.
    pub fn socket(&self) -> String {
        format!("tcp:{}", self.port)
    }

    pub(super) fn connect(&self, device: SocketAddr, state: &str) {
        // The answer can take ten seconds for a device that is not authorized, so the listing is watched instead.
        let _connecting = Self::request(self.port, &format!("host:connect:{device}")).unwrap();
        let listed = format!("{device}\t{state}");
        wait_until("adb lists the device", || {
            Self::query(self.port, "host:devices")
                .unwrap()
                .contains(&listed)
        });
    }

    /// Sends a host request to the adb server on a port, and returns the whole answer.
    pub fn query(port: u16, request: &str) -> io::Result<String> {
        let mut answer = String::new();
        Self::request(port, request)?.read_to_string(&mut answer)?;
        if answer.starts_with("OKAY") {
            Ok(answer)
        } else {
            Err(io::Error::other(answer))
        }
    }

    fn request(port: u16, request: &str) -> io::Result<TcpStream> {
        let mut socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_read_timeout(Some(std::time::Duration::from_secs(30)))?;
        let message = format!("{:04x}{request}", request.len());
        socket.write_all(message.as_bytes())?;
        Ok(socket)
    }
}

impl Drop for AdbServer {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
