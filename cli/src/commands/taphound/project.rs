//! `project`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::taphound::authoring::project::{self, Described};
use retap_store::Result;

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Say which Android app the project builds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap project describe --json")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print the package and the launch activity, from the first application module or else the config
    #[command(after_help = "Example:\n  retap project describe --json")]
    Describe {
        /// The config [default: .taphound/config.json]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let Verb::Describe { config } = self.verb;
        output.show(&project::describe(context, config.as_deref())?)
    }
}

impl Present for Described {
    fn present(&self, out: &mut Terminal) {
        out.styled(Tone::Strong, &self.identity.package_name).end();
        out.line(format_args!("  launches {}", self.identity.launch_activity));
        let root = self.identity.project_root.display();
        out.styled(Tone::Faint, format_args!("  in {root}")).end();
    }
}
