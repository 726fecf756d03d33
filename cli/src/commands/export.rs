//! `export`: its arguments.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::export::{self, Request};
use retap_store::Result;

use crate::terminal::output::Output;

/// Write a run as a Flow or as a Playwright test
#[derive(clap::Args)]
#[command(after_help = "Example:
  retap export latest --playwright tests/checkout.spec.ts
  retap export latest --flow .retap/flows/checkout.yml")]
#[command(group = clap::ArgGroup::new("format").required(true))]
pub struct Args {
    /// `latest`, a run id or a prefix of one, or a .retap file
    #[arg(default_value = "latest")]
    run: String,
    /// Write a Flow to this .yml file
    #[arg(long, value_name = "FILE", group = "format")]
    flow: Option<PathBuf>,
    /// Write a test for Playwright Test to this .ts or .js file
    #[arg(long, value_name = "FILE", group = "format")]
    playwright: Option<PathBuf>,
    /// The test's name [default: the script's, else the file's]
    #[arg(long)]
    name: Option<String>,
    /// Overwrite a file that is there
    #[arg(long)]
    replace: bool,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = Request {
            run: self.run,
            flow: self.flow,
            playwright: self.playwright,
            name: self.name,
            replace: self.replace,
        };
        output.show(&export::export(context, request)?)
    }
}
