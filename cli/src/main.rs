//! The `retap` binary: arguments in, one typed result out.

mod args;
mod commands;
#[cfg(test)]
mod manual;
mod mcp;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use retap_engine::support::Context;
use retap_store::{Catalogue, Error, Project, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::commands::Command;
use crate::terminal::output::{self, Output};

/// Hands and eyes on web, Android and iOS apps: explore for bugs, replay flows, gate releases.
#[derive(Parser)]
#[command(name = "retap", version)]
#[command(after_help = "Example:
  retap explore http://127.0.0.1:8000
  retap report
  retap run .retap/flows

`retap COMMAND --help` has an example of each command, and `retap doctor` says what this machine lacks.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print exactly one JSON value on stdout, failures included
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Log on stderr what retap does and waits for; twice for more detail
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = "Global options")]
    verbose: u8,
    /// The project [default: the enclosing repository, else the current directory]
    #[arg(
        long,
        visible_alias = "project-dir",
        global = true,
        value_name = "DIR",
        help_heading = "Global options"
    )]
    project: Option<PathBuf>,
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return ExitCode::from(output::usage(&error)),
    };
    let output = Output { json: cli.json };
    let shows_errors_as = cli.command.error_mapping();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(cli, output)))
        .unwrap_or_else(|_| Err(Error::internal("retap panicked")));
    ExitCode::from(outcome.unwrap_or_else(|error| output.error(&shows_errors_as(error))))
}

fn run(cli: Cli, output: Output) -> Result<u8> {
    terminal::logging::start(cli.verbose)?;
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| Error::internal(format!("cannot start: {error}")))?;
    let context = Context {
        catalogue: Catalogue::of(Project::find(cli.project.as_deref())?)?,
        cancel: CancellationToken::new(),
        on_progress: Arc::new(output::progress),
    };
    let outcome = runtime.block_on(async {
        cancel_on_signals(&context.cancel);
        cli.command.run(&context, output).await
    });
    // Dropping the tasks ends the child processes that they own; a blocked read of stdin is not waited for.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    outcome
}

/// The first signal lets the run be sealed; a second one ends the process at once.
fn cancel_on_signals(cancel: &CancellationToken) {
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        let (Ok(mut signals), cancel) = (signal(kind), cancel.clone()) else {
            continue;
        };
        tokio::spawn(async move {
            signals.recv().await;
            cancel.cancel();
            signals.recv().await;
            std::process::exit(Error::interrupted().exit_code().into());
        });
    }
}
