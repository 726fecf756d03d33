//! One of the apps in `tests/realapps`, served with fresh data until it is dropped.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use crate::{free_port, repository, wait_until};

pub struct RealApp {
    process: Child,
    port: u16,
}

impl RealApp {
    /// Installs the app first if need be.
    pub fn serve(name: &str) -> Self {
        let launcher = |verb: &str| {
            let mut command = Command::new("python3");
            command
                .arg(repository("tests/realapps/realapp.py"))
                .args([verb, name])
                .stdout(Stdio::null());
            command
        };
        assert!(
            launcher("install").status().unwrap().success(),
            "{name} could not be installed"
        );
        let port = free_port();
        let app = Self {
            process: launcher("serve")
                .arg(port.to_string())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
            port,
        };
        wait_until("the app takes connections", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        app
    }

    /// `path` is empty or starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

impl Drop for RealApp {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
