//! Keeps the client's streams for the protocol alone.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

/// Moves stdin and stdout to descriptors that no child inherits, and leaves /dev/null in their
/// place, so that nothing else can read a request or write into an answer.
pub fn take() -> io::Result<(tokio::fs::File, tokio::fs::File)> {
    let input = duplicate(io::stdin())?;
    let output = duplicate(io::stdout())?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    // A pipe that the client never reads would fill up and block the server.
    if !io::stderr().is_terminal() && !duplicate(io::stderr())?.metadata()?.is_file() {
        dup2_stderr(&null)?;
    }
    Ok((input.into(), output.into()))
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}
