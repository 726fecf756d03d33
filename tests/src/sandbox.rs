//! A throwaway home and project in which to run the binary.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// `$RETAP_BINARY`, else the debug build, which `cargo test --workspace` makes.
pub fn binary() -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR")
        .map_or_else(|| crate::repository("target"), PathBuf::from);
    let binary =
        std::env::var_os("RETAP_BINARY").map_or_else(|| target.join("debug/retap"), PathBuf::from);
    assert!(
        binary.is_file(),
        "{} is not built; run `cargo test --workspace`",
        binary.display()
    );
    binary
}

/// Polls a condition of another process, for up to a minute.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub struct Sandbox {
    root: TempDir,
    environment: Vec<(OsString, OsString)>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let root = tempfile::Builder::new()
            .prefix("sandbox")
            .tempdir()
            .unwrap();
        fs::create_dir_all(root.path().join("project")).unwrap();
        Self {
            root,
            // No test may download the default Android reader.
            environment: vec![("RETAP_U2_JAR".into(), OsString::new())],
        }
    }

    /// Sets a variable for every later command.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Takes back a variable that was set for the sandbox.
    pub fn unset_env(&mut self, name: &str) {
        self.environment.retain(|(key, _)| key != name);
    }

    /// Puts a folder first on the PATH of every later command.
    pub fn prepend_to_path(&mut self, folder: &Path) {
        let path = std::env::var("PATH").unwrap();
        self.set_env("PATH", format!("{}:{path}", folder.display()));
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// A path in the project, which is also the working directory.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("project").join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env("RETAP_HOME", self.home())
            .stdin(Stdio::null());
        // No test may reach the machine's own adb server, devices or Appium, nor start a server.
        let missing_path = self.root.path().join("no-adb");
        command
            .env(
                "ADB_SERVER_SOCKET",
                format!("localfilesystem:{}", missing_path.display()),
            )
            .env("RETAP_ADB", missing_path);
        command
            .env("RETAP_APPIUM_URL", "")
            .env_remove("ANDROID_SERIAL");
        command
            .env_remove("GITHUB_STEP_SUMMARY")
            .envs(self.environment.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs with `--json`, checks the exit code, and returns the one value printed.
    #[track_caller]
    pub fn json(&self, exit_code: i32, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat())
            .exits(exit_code)
            .json()
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("not one JSON value: {error}\n{}", self.stdout))
    }
}
