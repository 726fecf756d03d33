//! `report`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::report::{self, Report, Request};
use retap_store::Result;

use crate::terminal::output::{Output, Present, Terminal};

/// Write report.html, with each step's screens, elements, console and requests, and the findings
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  retap report latest --out build/report\n  retap report evidence/*.retap"
)]
pub struct Args {
    /// `latest`, a run id or a prefix of one, or a .retap file; several get a page that links them
    #[arg(default_value = "latest", value_name = "RUN")]
    runs: Vec<String>,
    /// Look for the runs among those of every project
    #[arg(long)]
    all_projects: bool,
    /// The folder to write [default: beside the project's runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = Request {
            runs: self.runs,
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
