//! Runs external programs, such as dev servers and build tools, so that they cannot outlive retap.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Error, FailureCode, Result, lock};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tracing::debug;

use crate::support::Context;

/// How long an install or a build may take.
pub(crate) const WORK_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// How many of a program's last lines are kept for error messages.
const TAIL_LINES: usize = 25;
const MAX_TAIL_LINE_CHARACTERS: usize = 400;
const MAX_LINE_BYTES: u64 = 64 * 1024;
/// How long a process group gets to exit after SIGTERM, before it is killed.
const TERMINATION_TIMEOUT: Duration = Duration::from_secs(3);
/// How long to wait for more output after an exit. A daemon that was left behind may never close
/// it.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);
/// The script of the process that leads the group. It kills the group when its input closes, which
/// the kernel does even if retap is killed.
const WATCHDOG: &str = "trap '' TERM; read -r _; kill -TERM 0; sleep 2; kill -KILL 0";

static ANSI_ESCAPE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\x1b\[[0-9;?]*[A-Za-z]"));

/// A program in a process group of its own. Dropping it ends the whole group.
pub struct Supervised {
    /// The program's name, for the log.
    program: String,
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

    /// Starts the program, and calls `on_line` with each line of its standard output and standard
    /// error.
    pub fn start_reading(
        command: Command,
        on_line: impl FnMut(&str) + Send + 'static,
    ) -> Result<Self> {
        let program = command.get_program().display().to_string();
        debug!(%program, "starting a program");
        Self::spawn(command, program.clone(), on_line).map_err(|error| {
            debug!(%program, kind = ?error.kind(), "the program could not be started");
            Error::environment(
                FailureCode::EnvironmentMissingTool,
                format!("cannot start {program}: {error}"),
            )
            .hint("check that it is installed, executable and on PATH")
        })
    }

    fn spawn(
        mut command: Command,
        program: String,
        on_line: impl FnMut(&str) + Send + 'static,
    ) -> io::Result<Self> {
        let (output_reader, output_writer) = io::pipe()?;
        command
            .stdin(Stdio::null())
            .stdout(output_writer.try_clone()?)
            .stderr(output_writer);
        let (exit_sender, exit) = watch::channel(None);
        let (output_open_sender, output_open) = mpsc::channel();
        let supervised = Self {
            program,
            watchdog: start_watchdog()?,
            exit,
            tail: Arc::default(),
            output_open: Arc::new(Mutex::new(output_open)),
        };
        let tail = Arc::clone(&supervised.tail);
        thread::spawn(move || {
            read_lines(output_reader, &tail, on_line);
            drop(output_open_sender);
        });
        let spawned = command
            .process_group(supervised.watchdog.id() as i32)
            .spawn();
        // The command holds the pipe's write end, and the reader sees no end of file until it is closed.
        drop(command);
        let mut child = spawned?;
        thread::spawn(move || exit_sender.send(Some(child.wait().unwrap_or_default())));
        Ok(supervised)
    }

    /// Waits for the program to end and for the last of its output.
    pub async fn exited(&self) -> ExitStatus {
        let mut exit = self.exit.clone();
        let status = match exit.wait_for(Option::is_some).await {
            Ok(status) => status.unwrap_or_default(),
            Err(_) => ExitStatus::default(),
        };
        debug!(program = %self.program, %status, "the program exited");
        let output_open = Arc::clone(&self.output_open);
        spawn_blocking(move || wait_until_closed(&output_open, OUTPUT_TIMEOUT))
            .await
            .ok();
        status
    }

    /// Waits for a program that should exit successfully. The error is text that follows the
    /// program's name in a message, as in `failed (exit status: 1)`.
    pub async fn succeeded(&self, timeout: Duration) -> Result<(), String> {
        let Ok(status) = tokio::time::timeout(timeout, self.exited()).await else {
            debug!(program = %self.program, ?timeout, "the program did not finish in time");
            return Err(format!("did not finish within {} s", timeout.as_secs()));
        };
        if !status.success() {
            return Err(format!("failed ({status})"));
        }
        Ok(())
    }

    /// Blocks for up to a few seconds until a short program has ended. It is for callers that
    /// cannot await.
    pub fn wait_briefly(&self) {
        wait_until_closed(&self.output_open, TERMINATION_TIMEOUT);
    }

    /// The program's last lines of output, worded as the end of an error message.
    pub fn last_output(&self) -> String {
        let lines = lock(&self.tail).make_contiguous().join("\n");
        if lines.is_empty() {
            return "it printed nothing".into();
        }
        format!("its last output:\n{lines}")
    }
}

fn start_watchdog() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", WATCHDOG])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

/// Reads a program's output to its end, and keeps the last lines that are not empty in `tail`.
fn read_lines(output: PipeReader, tail: &Mutex<VecDeque<String>>, mut on_line: impl FnMut(&str)) {
    let mut output = BufReader::new(output);
    let mut bytes = Vec::new();
    loop {
        bytes.clear();
        let read = output
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut bytes);
        if matches!(read, Ok(0) | Err(_)) {
            return;
        }
        let text = String::from_utf8_lossy(&bytes);
        let line = without_colour(text.trim_end());
        on_line(&line);
        if line.is_empty() {
            continue;
        }
        let mut tail = lock(tail);
        tail.push_back(line.chars().take(MAX_TAIL_LINE_CHARACTERS).collect());
        if tail.len() > TAIL_LINES {
            tail.pop_front();
        }
    }
}

/// Removes the escape sequences that a program wrote for a terminal.
pub(crate) fn without_colour(text: &str) -> Cow<'_, str> {
    ANSI_ESCAPE.replace_all(text, "")
}

fn wait_until_closed(output_open: &Mutex<mpsc::Receiver<()>>, timeout: Duration) {
    lock(output_open).recv_timeout(timeout).ok();
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // The watchdog is reaped last, so that until then no other process can be given the group's
        // id.
        let group = Pid::from_child(&self.watchdog);
        let started = Instant::now();
        kill_process_group(group, Signal::TERM).ok();
        wait_until_closed(&self.output_open, TERMINATION_TIMEOUT);
        kill_process_group(group, Signal::KILL).ok();
        wait_until_closed(&self.output_open, OUTPUT_TIMEOUT);
        self.watchdog.wait().ok();
        debug!(program = %self.program, waited = ?started.elapsed(), "stopped the program's process group");
    }
}

/// Runs a program to its end. If it fails, the error has `code` and the program's last output.
pub async fn complete(context: &Context, code: FailureCode, command: Command) -> Result<()> {
    let words = command_line(&command);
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

/// Formats a command as a user would type it.
pub(crate) fn command_line(command: &Command) -> String {
    let mut words = vec![quoted(&command.get_program().to_string_lossy())];
    for argument in command.get_args() {
        words.push(quoted(&argument.to_string_lossy()));
    }
    words.join(" ")
}

/// Quotes one word for a POSIX shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into)
}
