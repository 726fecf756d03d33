use std::time::Duration;

use retap_engine::support::Context;
use retap_replay::inspect::runs::{self, ListRequest, Listed, Listing, PruneRequest, Pruned};
use retap_store::{Ending, Result, RunState};

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// List the project's runs, or remove old ones
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap runs list")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    /// Take in the runs of every project
    #[arg(long, global = true)]
    all_projects: bool,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List runs, newest first
    #[command(after_help = "Example:\n  retap runs list --limit 5")]
    List {
        /// Show only this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Remove runs with their screenshots and reports [default: those older than 14 days, except `latest`]
    #[command(after_help = "Example:\n  retap runs prune --keep 20")]
    Prune {
        /// Remove just these runs, even if they are suspended
        #[arg(value_name = "RUN", conflicts_with_all = ["older_than", "keep"])]
        runs: Vec<String>,
        /// Remove runs older than this, as in 30d, 12h or 90m; a bare number is days
        #[arg(long, value_name = "AGE", value_parser = parse_age)]
        older_than: Option<Duration>,
        /// Spare this many of the newest runs
        #[arg(long, value_name = "N")]
        keep: Option<usize>,
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
    },
}

fn parse_age(text: &str) -> Result<Duration, &'static str> {
    let units = [
        ("d", 86_400),
        ("h", 3600),
        ("m", 60),
        ("s", 1),
        ("", 86_400),
    ];
    let read = |(unit, seconds): (&str, u64)| {
        text.strip_suffix(unit)?
            .parse::<u64>()
            .ok()?
            .checked_mul(seconds)
    };
    units
        .into_iter()
        .find_map(read)
        .map(Duration::from_secs)
        .ok_or("write it like 30d, 12h or 90m")
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let all_projects = self.all_projects;
        match self.verb {
            Verb::List { limit } => output.show(&runs::list(
                context,
                &ListRequest {
                    all_projects,
                    limit,
                },
            )),
            Verb::Prune {
                runs,
                older_than,
                keep,
                dry_run,
            } => output.show(&runs::prune(
                context,
                &PruneRequest {
                    runs,
                    older_than,
                    keep,
                    all_projects,
                    dry_run,
                },
            )?),
        }
    }
}

impl Present for Listing {
    fn present(&self, out: &mut Terminal) {
        let width = self
            .runs
            .iter()
            .map(|run| run.run_id.len())
            .max()
            .unwrap_or(0);
        let projects = || {
            self.runs
                .iter()
                .flat_map(|run| &run.summary)
                .map(|summary| &summary.provenance.project.name)
        };
        let spans_projects = projects().min() != projects().max();
        for run in &self.runs {
            let (tone, state) = state(run);
            out.plain(format_args!("{:width$}  ", run.run_id))
                .styled(tone, format_args!("{state:11}"));
            if let Some(summary) = &run.summary {
                let (provenance, seconds) =
                    (&summary.provenance, summary.duration_ms as f64 / 1000.0);
                let size = run.bytes.map(megabytes).unwrap_or_default();
                out.styled(
                    Tone::Faint,
                    format_args!("{:>4} screens {seconds:>7.1}s {size:>9}  ", summary.screens),
                );
                if spans_projects {
                    out.plain(format_args!("{}: ", provenance.project.name));
                }
                out.plain(
                    provenance
                        .name
                        .iter()
                        .map(|name| format!("{name} on "))
                        .collect::<String>(),
                );
                out.plain(&provenance.target);
            }
            out.plain(
                run.problem
                    .iter()
                    .map(|problem| format!("  {problem}"))
                    .collect::<String>(),
            );
            out.styled(Tone::Strong, if run.latest { "  (latest)" } else { "" })
                .end();
        }
        match self.total - self.runs.len() {
            _ if self.total == 0 => {
                out.line("no runs yet; record one with `retap explore URL` or `retap run FLOW`")
            }
            0 => out,
            more => out
                .styled(Tone::Faint, format_args!("and {more} older"))
                .end(),
        };
    }
}

fn state(run: &Listed) -> (Tone, &'static str) {
    match (run.state, &run.summary) {
        (_, None) => (Tone::Bad, "unreadable"),
        (RunState::Suspended, _) => (Tone::Warning, "suspended"),
        (RunState::Recording, _) => (Tone::Warning, "recording"),
        (RunState::Sealed, Some(summary)) => ending(summary.outcome),
    }
}

pub fn ending(outcome: Option<Ending>) -> (Tone, &'static str) {
    match outcome {
        Some(Ending::Completed) => (Tone::Good, "completed"),
        Some(Ending::Failed) => (Tone::Bad, "failed"),
        Some(Ending::Error) => (Tone::Bad, "error"),
        Some(Ending::Interrupted) => (Tone::Warning, "interrupted"),
        None => (Tone::Warning, "not ended"),
    }
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

impl Present for Pruned {
    fn present(&self, out: &mut Terminal) {
        let deed = if self.dry_run {
            "would remove"
        } else {
            "removed"
        };
        for run_id in &self.removed {
            out.styled(Tone::Faint, run_id).end();
        }
        let (count, freed) = (self.removed.len(), megabytes(self.bytes_freed));
        out.line(format_args!(
            "{deed} {count} of {} runs ({freed})",
            count + self.kept
        ));
    }
}
