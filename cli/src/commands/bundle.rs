use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::inspect::bundle::{self, Bundle, ExportRequest, VerifyRequest};
use retap_store::{Hash, Result};
use serde::Serialize;

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Hand a run over as one file, take one in, or check one for damage
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap bundle export latest --out failure.retap")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Write a run as a .retap file
    #[command(
        after_help = "Example:\n  retap bundle export latest --out failure.retap --no-network"
    )]
    Export {
        /// `latest`, a run id or a prefix of one, or a .retap file
        run: String,
        /// The file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Withhold the bodies of requests, responses and messages; the head stays the same
        #[arg(long)]
        no_network: bool,
    },
    /// Check a .retap file and add it to the project's runs
    #[command(after_help = "Example:\n  retap bundle import failure.retap")]
    Import {
        /// A .retap file
        file: PathBuf,
    },
    /// Check every event, blob and video, and name the first that is damaged or missing
    #[command(after_help = "Example:\n  retap bundle verify failure.retap")]
    Verify {
        /// A .retap file, `latest`, or a run id or a prefix of one
        file: String,
        /// Fail unless the run has this head, which pins all of it
        #[arg(long, value_name = "HASH", value_parser = parse_head)]
        head: Option<Hash>,
    },
}

fn parse_head(text: &str) -> Result<Hash, &'static str> {
    text.trim()
        .parse()
        .map_err(|_| "a head is 64 hex digits, as `retap bundle export` prints it")
}

#[derive(Serialize)]
struct Shown {
    #[serde(skip)]
    deed: &'static str,
    #[serde(flatten)]
    bundle: Bundle,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let (deed, bundle) = match self.verb {
            Verb::Export {
                run,
                out,
                no_network,
            } => (
                "exported",
                bundle::export(
                    context,
                    &ExportRequest {
                        run,
                        out,
                        no_network,
                    },
                )?,
            ),
            Verb::Import { file } => ("imported", bundle::import(context, &file)?),
            Verb::Verify { file, head } => (
                "intact",
                bundle::verify(context, &VerifyRequest { run: file, head })?,
            ),
        };
        output.show(&Shown { deed, bundle })
    }
}

impl Present for Shown {
    fn present(&self, out: &mut Terminal) {
        let Bundle {
            run_id,
            events,
            screens,
            head,
            withheld,
            ..
        } = &self.bundle;
        out.styled(Tone::Good, self.deed).line(format_args!(
            ": run {run_id}, {events} events, {screens} screens"
        ));
        if let Some(path) = &self.bundle.path {
            out.styled(Tone::Faint, "file  ").line(path.display());
        }
        out.styled(Tone::Faint, "head  ").line(head);
        if self.bundle.outcome.is_none() {
            out.styled(Tone::Warning, "this is a copy of a run that had not ended")
                .end();
        }
        if !withheld.is_empty() {
            out.styled(
                Tone::Warning,
                format_args!("network bodies withheld: {}", withheld.len()),
            );
            out.line(" (--json lists them)");
        }
    }
}
