//! Runs the captured command with retap's own input and output, and passes on the signals that would have ended it.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use retap_store::{Error, FailureCode, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;

use super::Request;
use super::signals::Signals;

/// A shell reports a command that a signal ended as this plus the signal's number.
const SIGNAL_EXIT_BASE: i32 = 128;

/// Runs the command to its end, and returns its exit code.
pub(super) async fn run(
    request: &Request,
    environment: Vec<(&str, OsString)>,
    signals: &mut Signals,
) -> Result<u8> {
    let Some((program, arguments)) = request.command.split_first() else {
        let error = Error::input(FailureCode::ConfigInvalid, "there is no command to capture");
        return Err(error.hint("put it after `--`, as in `retap capture -- npx playwright test`"));
    };
    let cannot_run = |error: io::Error| {
        let message = format!("cannot run {}: {error}", program.display());
        Error::environment(FailureCode::EnvironmentMissingTool, message)
            .hint("check that it is installed, executable and on PATH")
    };
    let mut command = Command::new(program);
    command.args(arguments).envs(environment);
    if request.reserves_stdout {
        command.stdout(io::stderr());
    }
    let mut child = command.spawn().map_err(cannot_run)?;
    // A terminal sends Ctrl-C to the command too, and a second one would cut its cleanup short.
    let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    loop {
        let received = tokio::select! {
            status = child.wait() => return status.map(exit_code).map_err(cannot_run),
            received = signals.next() => received,
        };
        if received == Signal::INT && has_terminal {
            continue;
        }
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
            kill_process(pid, received).ok();
        }
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    let by_signal = SIGNAL_EXIT_BASE + status.signal().unwrap_or_default();
    status.code().unwrap_or(by_signal) as u8
}

/// What a run is called that belongs to no test or script of Node: the command's last word that names a file.
pub(super) fn name_of(command: &[OsString]) -> String {
    let mut words = command.iter().map(Path::new);
    let named = words.rfind(|word| word.is_file());
    let name = named.or(command.first().map(Path::new));
    let name = name.and_then(Path::file_name).unwrap_or_default();
    name.to_string_lossy().into_owned()
}
