//! `session` and its subcommands: their arguments, and the requests that they make.

mod acts;
mod reply;

use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use clap::Subcommand;
use retap_engine::support::Context;
use retap_replay::run::session::{
    self, Command, Destination, Request, SaveRequest, Start, TreeQuery, background,
};
use retap_store::{IoContext, Locator, Result};

use self::acts::{Act, parse_target};
use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::Output;

/// Hold an app open, drive it a step at a time, and save the steps as a Flow
#[derive(clap::Args)]
#[command(after_help = "Example:
  retap session start http://127.0.0.1:8000
  retap session type Search fern --submit
  retap session tap @12
  retap session save-flow search
  retap session end

A TARGET is a ref from the last results (@12), a label, an id or some text, or a map such as
'{role: button, label: Delete, within: {role: row, text: Ada}}'.")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Launch the app and show its first screen
    #[command(after_help = "Example:\n  retap session start http://127.0.0.1:8000")]
    Start {
        /// A URL, a project directory, an APK, an .app or an app id [default: the project's target]
        #[arg(value_name = "APP")]
        target: Option<String>,
        /// Then go to this screen
        #[arg(long, value_name = "GOAL")]
        focus: Option<String>,
        /// First wipe the data of an Android or iOS app
        #[arg(long, conflicts_with = "keep_data")]
        reset: bool,
        /// Keep that data, which is the default
        #[arg(long, hide = true)]
        keep_data: bool,
        /// End the session after this long without a command
        #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u32).range(1..))]
        idle_timeout: u32,
        #[command(flatten)]
        login: LoginArgs,
        #[command(flatten)]
        surface: Box<SurfaceArgs>,
    },
    /// Go to a screen by a route seen before, or else by exploring towards it
    #[command(after_help = "Example:\n  retap session focus \"Billing settings\"")]
    Focus {
        /// The screen to reach, as in "Billing settings"
        goal: String,
        /// How many actions to take at most
        #[arg(long, value_name = "N", default_value_t = session::FOCUS_ACTIONS)]
        actions: usize,
    },
    #[command(flatten)]
    Act(Act),
    /// Show the screen again, or more of it
    #[command(after_help = "Example:\n  retap session tree --find Total")]
    Tree {
        /// Every line, with long texts whole, in pages
        #[arg(long)]
        full: bool,
        /// Only the lines that hold this text
        #[arg(long, value_name = "TEXT")]
        find: Option<String>,
        /// Only what is inside this element
        #[arg(long, value_name = "TARGET", value_parser = parse_target)]
        within: Option<Locator>,
        /// Which page, from 1
        #[arg(long, value_name = "N")]
        page: Option<usize>,
    },
    /// Save a picture of the screen and print its path
    #[command(after_help = "Example:\n  retap session screenshot basket")]
    Screenshot {
        /// A part of the file's name
        name: Option<String>,
    },
    /// Write the steps that worked as a Flow; also after `end` or a crash
    #[command(after_help = "Example:\n  retap session save-flow checkout")]
    SaveFlow {
        /// The Flow's name, and its file's in .retap/flows
        name: String,
        /// Take the steps of this run [default: the newest session]
        #[arg(long)]
        run: Option<String>,
        /// Do not end by asserting the last screen
        #[arg(long)]
        no_final_assertion: bool,
        #[command(flatten)]
        file: FileArgs,
    },
    /// Write a Flow to a screen, from routes that runs were seen to take; needs no live session
    #[command(after_help = "Example:\n  retap session draft-flow \"Billing settings\"")]
    DraftFlow {
        /// The screen to reach, as in "Billing settings"
        goal: String,
        #[command(flatten)]
        file: FileArgs,
    },
    /// Close the app and seal the run
    #[command(after_help = "Example:\n  retap session end")]
    End,
    /// The background process that `start` spawns
    #[command(hide = true)]
    Serve { idle_seconds: u64 },
}

#[derive(clap::Args)]
struct FileArgs {
    /// Write the Flow here
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Overwrite a file that is there
    #[arg(long)]
    replace: bool,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = match self.verb {
            Verb::Start {
                target,
                focus,
                reset,
                keep_data: _,
                idle_timeout,
                login,
                surface,
            } => {
                let start = Start {
                    target,
                    options: surface.launch_options(),
                    reset,
                    credentials: login.login().credentials(context)?,
                    focus,
                };
                let server = server_command(context, idle_timeout)?;
                return output.show(&background::start(context, server, start).await?);
            }
            Verb::Serve { idle_seconds } => {
                background::serve(context, Duration::from_secs(idle_seconds)).await?;
                return Ok(0);
            }
            Verb::SaveFlow {
                name,
                run,
                no_final_assertion,
                file: FileArgs { out, replace },
            } => {
                let destination = Destination { name, out, replace };
                let request = SaveRequest {
                    run,
                    destination,
                    final_assertion: !no_final_assertion,
                };
                return output.show(&session::save_flow(context, request)?);
            }
            Verb::DraftFlow {
                goal,
                file: FileArgs { out, replace },
            } => {
                let destination = Destination {
                    name: goal.clone(),
                    out,
                    replace,
                };
                return output.show(&session::draft_flow(context, &goal, destination)?);
            }
            Verb::Focus { goal, actions } => Request::Do(Command::Focus { goal, actions }),
            Verb::Act(act) => Request::Do(Command::Perform(act.steps(context)?)),
            Verb::Tree {
                full,
                find,
                within,
                page,
            } => Request::Do(Command::Tree(TreeQuery {
                full,
                find,
                within,
                page,
            })),
            Verb::Screenshot { name } => Request::Do(Command::Screenshot { name }),
            Verb::End => Request::End,
        };
        output.show(&background::send(context, request).await?)
    }
}

/// Builds the command that starts the session's background process.
fn server_command(context: &Context, idle_timeout: u32) -> Result<process::Command> {
    let program = env::current_exe().while_trying("find", "retap".as_ref())?;
    let mut command = process::Command::new(program);
    command
        .args(["session", "serve", &idle_timeout.to_string(), "--project"])
        .arg(&context.project().dir);
    Ok(command)
}
