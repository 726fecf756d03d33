//! `ui-cache`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::taphound::authoring::ui_cache::{self, CacheReport};
use retap_store::Result;
use retap_store::text::counted;

use crate::terminal::output::{Output, Present, Terminal};

/// Measure or clear the rebuildable cache of Android screens in .taphound/build
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap ui-cache status")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    // TapHound's scripts pass `--config` to every command. The cache's place does not depend on it.
    #[arg(long = "config", global = true, hide = true)]
    _config: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Count its entries and bytes
    #[command(after_help = "Example:\n  retap ui-cache status --json")]
    Status,
    /// Remove it, and nothing else
    #[command(after_help = "Example:\n  retap ui-cache clear --yes")]
    Clear {
        /// Confirm the removal
        #[arg(long = "yes", required = true)]
        _yes: bool,
    },
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let report = match self.verb {
            Verb::Status => ui_cache::status(context)?,
            Verb::Clear { .. } => ui_cache::clear(context)?,
        };
        output.show(&report)
    }
}

impl Present for CacheReport {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Ok { cache } => out.line(format_args!(
                "{}, {} bytes, in {}",
                counted(cache.entries, "file"),
                cache.bytes,
                cache.directory.display()
            )),
            Self::Cleared => out.line("cleared"),
        };
    }
}
