//! The `retap` binary: arguments in, one typed result out.

mod args;
mod commands;
#[cfg(test)]
mod manual;
mod mcp;
mod terminal;

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Parser;
use retap_engine::support::{Context, SIGNAL_COPY_WINDOW};
use retap_store::{Catalogue, Error, Project, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::commands::{Cli, Command};
use crate::terminal::output::{self, Output};

const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(200);
/// An MCP call runs a whole command on one of these threads, and needs the stack that the main thread has.
const THREAD_STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return ExitCode::from(output::usage(&error)),
    };
    let output = Output { json: cli.json };
    let map_error = cli.command.error_mapping();
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(cli, output)))
        .unwrap_or_else(|_| Err(Error::internal("retap panicked")));
    match outcome {
        Ok(exit_code) => ExitCode::from(exit_code),
        Err(error) => ExitCode::from(output.error(&map_error(error))),
    }
}

fn run(cli: Cli, output: Output) -> Result<u8> {
    terminal::logging::start(cli.verbose)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(THREAD_STACK_BYTES)
        .build()
        .map_err(|error| Error::internal(format!("cannot start: {error}")))?;
    let context = Context {
        catalogue: Catalogue::of(Project::find(cli.project.as_deref())?)?,
        cancel: CancellationToken::new(),
        on_progress: Arc::new(output::progress),
    };
    let outcome = runtime.block_on(async {
        // `capture` listens for itself, since the signals are meant for its command.
        if !matches!(cli.command, Command::Capture(_)) {
            cancel_on_signals(&context.cancel);
        }
        cli.command.run(&context, output).await
    });
    // Dropping the tasks ends the child processes that they own. The timeout is for a blocked read
    // of stdin, which would never end.
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    outcome
}

/// The first signal lets the run be sealed; a second one ends the process at once.
fn cancel_on_signals(cancel: &CancellationToken) {
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        let Ok(mut signals) = signal(kind) else {
            continue;
        };
        let cancel = cancel.clone();
        tokio::spawn(async move {
            signals.recv().await;
            cancel.cancel();
            let first = Instant::now();
            while first.elapsed() < SIGNAL_COPY_WINDOW {
                signals.recv().await;
            }
            std::process::exit(Error::interrupted().exit_code().into());
        });
    }
}
