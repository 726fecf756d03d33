//! `report`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::report::{self, Report, Request};
use retap_store::Result;

use crate::terminal::output::{Output, Present, Terminal};

/// Write a run's report.html, with its findings, video, screenshots, console and requests
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap report latest --out build/report")]
pub struct Args {
    /// `latest`, a run id or a prefix of one, or a .retap file
    #[arg(default_value = "latest")]
    run: String,
    /// Look for the run among those of every project
    #[arg(long)]
    all_projects: bool,
    /// The folder to write [default: beside the project's runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = Request {
            run: self.run,
            all_projects: self.all_projects,
            out: self.out,
        };
        output.show(&report::write(context, &request)?)
    }
}

impl Present for Report {
    /// Writes the path alone, so that `open "$(retap report)"` works.
    fn present(&self, out: &mut Terminal) {
        out.line(self.report.display());
    }
}
