//! The command line. Each command has a module with its arguments, its call into the library and
//! the text of its result.

mod build;
mod bundle;
mod capture;
mod chaos;
mod ci;
mod completions;
mod diff;
mod doctor;
mod explore;
mod export;
mod feedback;
mod init;
mod log;
mod look;
mod mcp;
mod open;
mod plan;
mod record;
mod report;
mod run;
mod runs;
mod session;
mod shrink;
mod skills;
mod taphound;
mod validate;
mod verify;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use retap_engine::support::Context;
use retap_store::{Error, Result};

use self::taphound::{align, context, generation, journey, observe, project, ui_cache};
use crate::terminal::output::Output;

/// Hands and eyes on web, Android and iOS apps: explore for bugs, replay flows, gate releases.
#[derive(Parser)]
#[command(name = "retap", version)]
#[command(after_help = "Example:
  retap explore http://127.0.0.1:8000
  retap report
  retap run .retap/flows

`retap COMMAND --help` has an example of each command, and `retap doctor` says what this machine lacks.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print exactly one JSON value on stdout, failures included
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Log on stderr what retap does and waits for; twice for more detail
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = "Global options")]
    pub verbose: u8,
    /// The project [default: the enclosing repository, else the current directory]
    #[arg(
        long,
        visible_alias = "project-dir",
        global = true,
        value_name = "DIR",
        help_heading = "Global options"
    )]
    pub project: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    Explore(explore::Args),
    Capture(capture::Args),
    Run(run::Args),
    Validate(validate::Args),
    Shrink(shrink::Args),
    Export(export::Args),
    Verify(verify::Args),
    Chaos(chaos::Args),
    Look(look::Args),
    /// Tapp's name for `look`
    #[command(hide = true)]
    Open(look::Args),
    /// Tapp's name for `look --tree`
    #[command(hide = true)]
    Tree(look::Args),
    Runs(runs::Args),
    Bundle(bundle::Args),
    Report(report::Args),
    Diff(diff::Args),
    Log(log::Args),
    Session(session::Args),
    Record(record::Args),
    Observe(observe::Args),
    Project(project::Args),
    Context(context::Args),
    Journey(journey::Args),
    Generation(generation::Args),
    Align(align::Args),
    UiCache(ui_cache::Args),
    Mcp(mcp::Args),
    Ci(Box<ci::Args>),
    Plan(plan::Args),
    Init(init::Args),
    Build(build::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Feedback(feedback::Args),
}

impl Command {
    /// Runs the command and returns its exit code.
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        match self {
            Self::Explore(args) => args.run(context, output).await,
            Self::Capture(args) => args.run(context, output).await,
            Self::Shrink(args) => args.run(context, output).await,
            Self::Export(args) => args.run(context, output),
            Self::Run(args) => args.run(context, output).await,
            Self::Validate(args) => args.run(context, output),
            Self::Verify(args) => args.run(context, output).await,
            Self::Chaos(args) => args.run(context, output).await,
            Self::Look(args) => args.run(context, output).await,
            Self::Open(args) => open::open(args, context, output).await,
            Self::Tree(args) => open::tree(args, context, output).await,
            Self::Runs(args) => args.run(context, output),
            Self::Bundle(args) => args.run(context, output),
            Self::Report(args) => args.run(context, output),
            Self::Diff(args) => args.run(context, output),
            Self::Plan(args) => args.run(context, output),
            Self::Ci(args) => args.run(context, output).await,
            Self::Log(args) => args.run(context, output),
            Self::Record(args) => args.run(context, output).await,
            Self::Observe(args) => args.run(context, output).await,
            Self::Project(args) => args.run(context, output),
            Self::Context(args) => args.run(context, output),
            Self::Journey(args) => args.run(context, output),
            Self::Generation(args) => args.run(context, output).await,
            Self::Align(args) => args.run(context, output).await,
            Self::UiCache(args) => args.run(context, output),
            Self::Mcp(args) => args.run(context).await,
            Self::Session(args) => args.run(context, output).await,
            Self::Init(args) => args.run(context, output).await,
            Self::Build(args) => args.run(context, output).await,
            Self::Doctor(args) => args.run(context, output).await,
            Self::Completions(args) => args.run(output),
            Self::Feedback(args) => args.run(context, output).await,
        }
    }

    /// Returns the function that converts this command's errors, since `ci` has its own exit codes.
    pub fn error_mapping(&self) -> fn(Error) -> Error {
        match self {
            Self::Ci(_) => retap_replay::gate::could_not_run,
            _ => std::convert::identity,
        }
    }
}
