//! `bundle`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::inspect::bundle::{self, Bundle, ExportRequest, VerifyRequest};
use retap_store::text::counted;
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
struct LabelledBundle {
    #[serde(skip)]
    label: &'static str,
    #[serde(flatten)]
    bundle: Bundle,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let result = match self.verb {
            Verb::Export {
                run,
                out,
                no_network,
            } => {
                let request = ExportRequest {
                    run,
                    out,
                    no_network,
                };
                LabelledBundle {
                    label: "exported",
                    bundle: bundle::export(context, &request)?,
                }
            }
            Verb::Import { file } => LabelledBundle {
                label: "imported",
                bundle: bundle::import(context, &file)?,
            },
            Verb::Verify { file, head } => {
                let request = VerifyRequest { run: file, head };
                LabelledBundle {
                    label: "intact",
                    bundle: bundle::verify(context, &request)?,
                }
            }
        };
        output.show(&result)
    }
}

impl Present for LabelledBundle {
    fn present(&self, out: &mut Terminal) {
        let bundle = &self.bundle;
        let events = counted(bundle.events, "event");
        let screens = counted(bundle.screens, "screen");
        out.styled(Tone::Good, self.label)
            .line(format_args!(": run {}, {events}, {screens}", bundle.run_id));
        if let Some(path) = &bundle.path {
            out.styled(Tone::Faint, "file  ").line(path.display());
        }
        out.styled(Tone::Faint, "head  ").line(bundle.head);
        if bundle.outcome.is_none() {
            out.styled(Tone::Warning, "this is a copy of a run that had not ended")
                .end();
        }
        if !bundle.withheld.is_empty() {
            out.styled(
                Tone::Warning,
                format_args!("network bodies withheld: {}", bundle.withheld.len()),
            );
            out.line(" (--json lists them)");
        }
    }
}
