//! Keeps the client's streams for the protocol alone.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

/// Moves stdin and stdout to descriptors that no child inherits, and leaves /dev/null in their place. So nothing else
/// can read a request or write into an answer. Stderr goes the same way if it could fill up unread.
pub fn take() -> io::Result<(tokio::fs::File, tokio::fs::File)> {
    let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
    let (input, output) = (own(&io::stdin())?, own(&io::stdout())?);
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&nowhere)?;
    dup2_stdout(&nowhere)?;
    if !io::stderr().is_terminal() && !own(&io::stderr())?.metadata()?.is_file() {
        dup2_stderr(&nowhere)?;
    }
    Ok((input.into(), output.into()))
}
