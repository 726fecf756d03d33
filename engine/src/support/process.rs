//! Other people's programs, such as dev servers and build tools, which must not outlive retap.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::time::Duration;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Error, FailureCode, Result, lock};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::sync::watch;

use crate::support::Context;

/// For an install or a build.
pub const WORK_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const TAIL_LINES: usize = 25;
const MAX_LINE_BYTES: u64 = 64 * 1024;
/// How long a group may take to end by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(3);
/// How long output may lag behind an exit; a daemon that was left behind may never close it.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// Leads the group and ends it when its input closes, which the kernel does even if retap is killed.
const WATCHDOG: &str = "trap '' TERM; read -r _; kill -TERM 0; sleep 2; kill -KILL 0";

static COLOUR: LazyLock<Regex> = LazyLock::new(|| compiled(r"\x1b\[[0-9;?]*[A-Za-z]"));

/// A program in a process group of its own. Dropping it ends the whole group.
pub struct Supervised {
    watchdog: Child,
    exit: watch::Receiver<Option<ExitStatus>>,
    tail: Arc<Mutex<VecDeque<String>>>,
    /// Disconnects once every process of the group has closed its output.
    output_open: Arc<Mutex<mpsc::Receiver<()>>>,
}

impl Supervised {
    pub fn start(command: Command) -> Result<Self> {
        Self::start_reading(command, |_| {})
    }

    /// `on_line` gets each line of the program's standard output and standard error.
    pub fn start_reading(
        command: Command,
        on_line: impl FnMut(&str) + Send + 'static,
    ) -> Result<Self> {
        let program = command.get_program().display().to_string();
        Self::spawn(command, on_line).map_err(|error| {
            Error::environment(
                FailureCode::EnvironmentMissingTool,
                format!("cannot start {program}: {error}"),
            )
            .hint("check that it is installed, executable and on PATH")
        })
    }

    fn spawn(
        mut command: Command,
        mut on_line: impl FnMut(&str) + Send + 'static,
    ) -> io::Result<Self> {
        let (output, output_end) = io::pipe()?;
        command
            .stdin(Stdio::null())
            .stdout(output_end.try_clone()?)
            .stderr(output_end);
        let mut watchdog = Command::new("/bin/sh");
        watchdog
            .args(["-c", WATCHDOG])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let (exited, exit) = watch::channel(None);
        let (reading, output_open) = mpsc::channel();
        let supervised = Self {
            watchdog: watchdog.process_group(0).spawn()?,
            exit,
            tail: Arc::default(),
            output_open: Arc::new(Mutex::new(output_open)),
        };
        let tail = Arc::clone(&supervised.tail);
        std::thread::spawn(move || {
            let (_reading, mut output, mut bytes) = (reading, BufReader::new(output), Vec::new());
            while output
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut bytes)
                .is_ok_and(|count| count > 0)
            {
                let line = COLOUR
                    .replace_all(String::from_utf8_lossy(&bytes).trim_end(), "")
                    .into_owned();
                bytes.clear();
                on_line(&line);
                let mut tail = lock(&tail);
                tail.extend((!line.is_empty()).then(|| line.chars().take(400).collect()));
                if tail.len() > TAIL_LINES {
                    tail.pop_front();
                }
            }
        });
        let spawned = command
            .process_group(supervised.watchdog.id() as i32)
            .spawn();
        drop(command);
        let mut child = spawned?;
        std::thread::spawn(move || exited.send(Some(child.wait().unwrap_or_default())));
        Ok(supervised)
    }

    /// Waits for the program to end and for the last of its output.
    pub async fn exited(&self) -> ExitStatus {
        let status = self
            .exit
            .clone()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|status| *status);
        let output_open = Arc::clone(&self.output_open);
        tokio::task::spawn_blocking(move || wait_until_closed(&output_open, LAST_WORDS))
            .await
            .ok();
        status.unwrap_or_default()
    }

    /// Waits for a program that is meant to end. The error completes a sentence about it.
    pub async fn succeeded(&self, limit: Duration) -> Result<(), String> {
        match tokio::time::timeout(limit, self.exited()).await {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(format!("failed ({status})")),
            Err(_) => Err(format!("did not finish within {} s", limit.as_secs())),
        }
    }

    /// Gives a short program a few seconds to end, where nothing can be awaited.
    pub fn linger(&self) {
        wait_until_closed(&self.output_open, GRACE);
    }

    /// A clause to end a message with.
    pub fn last_output(&self) -> String {
        let mut tail = lock(&self.tail);
        match tail.make_contiguous().join("\n") {
            lines if lines.is_empty() => "it printed nothing".into(),
            lines => format!("its last output:\n{lines}"),
        }
    }
}

fn wait_until_closed(output_open: &Mutex<mpsc::Receiver<()>>, limit: Duration) {
    lock(output_open).recv_timeout(limit).ok();
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // The watchdog is reaped last, so until then the group's id cannot pass to a stranger.
        let group = Pid::from_child(&self.watchdog);
        kill_process_group(group, Signal::TERM).ok();
        wait_until_closed(&self.output_open, GRACE);
        kill_process_group(group, Signal::KILL).ok();
        wait_until_closed(&self.output_open, LAST_WORDS);
        self.watchdog.wait().ok();
    }
}

/// Runs a program to its end. If it fails, the error has `code` and the program's last output.
pub async fn complete(context: &Context, code: FailureCode, command: Command) -> Result<()> {
    let words = spelled(&command);
    context.progress(format!("running {words}"));
    let process = Supervised::start(command)?;
    process.succeeded(WORK_TIMEOUT).await.map_err(|cause| {
        Error::environment(
            code,
            format!("`{words}` {cause}; {}", process.last_output()),
        )
        .hint("run that command by hand and mend what it reports")
    })
}

/// A command as a user would type it.
pub fn spelled(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    words
        .map(|word| quoted(&word.to_string_lossy()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// One word for a POSIX shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into)
}
