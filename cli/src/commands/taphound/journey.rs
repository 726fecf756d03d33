//! `journey`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::taphound::authoring::flows::{
    self, FlowListing, FlowState, ListedFlow, Resolved,
};
use retap_store::Result;
use retap_store::text::counted;

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Compose Android Journeys from reusable Flows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap journey list-flows")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    // TapHound's scripts pass `--config` to every command. Composing does not depend on it.
    #[arg(long = "config", global = true, hide = true)]
    _config: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List the Flows in .taphound/flows, with where each begins and ends
    #[command(after_help = "Example:\n  retap journey list-flows --include-external")]
    ListFlows {
        /// Add the External Flows, which bridges perform in other apps
        #[arg(long)]
        include_external: bool,
    },
    /// Expand a Source's includes into a Journey, with a manifest of what went into it
    #[command(
        after_help = "Example:\n  retap journey resolve --source .taphound/sources/send.json --output .taphound/journeys/send.json"
    )]
    Resolve {
        /// A file under .taphound/sources
        #[arg(long, value_name = "FILE")]
        source: PathBuf,
        /// A file under .taphound/journeys
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
    },
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        match self.verb {
            Verb::ListFlows { include_external } => {
                output.show(&flows::list(context, include_external)?)
            }
            Verb::Resolve {
                source,
                output: journey,
            } => output.show(&flows::resolve(context, &source, &journey)?),
        }
    }
}

impl Present for FlowListing {
    fn present(&self, out: &mut Terminal) {
        if self.flows.is_empty() {
            out.line("there are no Flows in .taphound/flows");
        }
        for flow in &self.flows {
            present_flow(out, flow);
        }
        for flow in self.external_flows.iter().flatten() {
            present_flow(out, flow);
        }
    }
}

fn present_flow(out: &mut Terminal, flow: &ListedFlow) {
    out.styled(Tone::Strong, format_args!("{:<28} ", flow.name));
    match &flow.state {
        FlowState::Valid {
            entry_activity,
            exit_activity,
            step_count,
            ..
        } => {
            let steps = counted(*step_count, "step");
            out.line(format_args!("{steps}, {entry_activity} to {exit_activity}"));
        }
        FlowState::ValidExternal {
            escaped_package_name,
            step_count,
        } => {
            let steps = counted(*step_count, "step");
            let source = flow.source.unwrap_or_default();
            out.line(format_args!("{steps} in {escaped_package_name} ({source})"));
        }
        FlowState::Invalid { failure } => {
            out.styled(Tone::Bad, &failure.code)
                .plain(": ")
                .lines(&failure.message);
        }
    }
}

impl Present for Resolved {
    fn present(&self, out: &mut Terminal) {
        let steps = counted(self.step_count, "step");
        let flows = counted(self.flows.len(), "Flow");
        let path = self.journey_path.display();
        out.styled(Tone::Good, "resolved")
            .line(format_args!(" {steps}, with {flows}, to {path}"));
    }
}
