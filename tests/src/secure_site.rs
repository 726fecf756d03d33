//! The sandbox's project served over https, with a browser that trusts its certificate and resolves no name.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use crate::Sandbox;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/secure_site.py");
const BROWSER_FLAGS: &str =
    "--ignore-certificate-errors '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'";

pub struct SecureSite {
    pub url: String,
    server: Child,
}

impl SecureSite {
    pub fn serve(sandbox: &mut Sandbox) -> Self {
        let doctor = sandbox.run(&["doctor", "web", "--json"]).json();
        let check = doctor["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["name"] == "browser")
            .unwrap();
        let browser = std::path::Path::new(check["path"].as_str().unwrap());
        // retap chooses its flags by the browser's name.
        let wrapper = format!("bin/{}", browser.file_name().unwrap().to_str().unwrap());
        let wrapper = sandbox.write(
            &wrapper,
            format!("#!/bin/sh\nexec {browser:?} \"$@\" {BROWSER_FLAGS}\n"),
        );
        std::fs::set_permissions(&wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();
        sandbox.set_env("RETAP_BROWSER", wrapper);
        Self::serve_untrusted(sandbox)
    }

    /// Serves the project, and leaves the browser as it is.
    pub fn serve_untrusted(sandbox: &Sandbox) -> Self {
        let mut command = Command::new("python3");
        command
            .arg(SERVER)
            .current_dir(sandbox.path(""))
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut site = Self {
            url: String::new(),
            server: command.spawn().expect("python3 is installed"),
        };
        let first_line = BufReader::new(site.server.stdout.take().unwrap())
            .lines()
            .next();
        site.url = first_line
            .expect("the server starts, which takes openssl")
            .unwrap();
        site
    }
}

impl Drop for SecureSite {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}
