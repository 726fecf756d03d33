//! `runs`: its arguments, and how its result is shown.

use std::collections::HashSet;
use std::time::Duration;

use retap_engine::support::Context;
use retap_replay::inspect::runs::{self, ListRequest, Listed, Listing, PruneRequest, Pruned};
use retap_store::text::counted;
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
    const DAY: u64 = 24 * 3600;
    // A bare number is days.
    let seconds_per_unit = [("d", DAY), ("h", 3600), ("m", 60), ("s", 1), ("", DAY)];
    for (suffix, unit_seconds) in seconds_per_unit {
        if let Some(digits) = text.strip_suffix(suffix)
            && let Ok(count) = digits.parse::<u64>()
            && let Some(seconds) = count.checked_mul(unit_seconds)
        {
            return Ok(Duration::from_secs(seconds));
        }
    }
    Err("write it like 30d, 12h or 90m")
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let all_projects = self.all_projects;
        match self.verb {
            Verb::List { limit } => {
                let request = ListRequest {
                    all_projects,
                    limit,
                };
                output.show(&runs::list(context, &request))
            }
            Verb::Prune {
                runs,
                older_than,
                keep,
                dry_run,
            } => {
                let request = PruneRequest {
                    runs,
                    older_than,
                    keep,
                    all_projects,
                    dry_run,
                };
                output.show(&runs::prune(context, &request)?)
            }
        }
    }
}

impl Present for Listing {
    fn present(&self, out: &mut Terminal) {
        if self.total == 0 {
            out.line("no runs yet; record one with `retap explore URL` or `retap run FLOW`");
            return;
        }
        let id_lengths = self.runs.iter().map(|run| run.run_id.len());
        let id_width = id_lengths.max().unwrap_or(0);
        let show_project = spans_projects(&self.runs);
        for run in &self.runs {
            present_run(out, run, id_width, show_project);
        }
        let more = self.total - self.runs.len();
        if more > 0 {
            out.styled(Tone::Faint, format_args!("and {more} older"))
                .end();
        }
    }
}

fn spans_projects(runs: &[Listed]) -> bool {
    let names: HashSet<_> = runs
        .iter()
        .filter_map(|run| run.summary.as_ref())
        .map(|summary| &summary.provenance.project.name)
        .collect();
    names.len() > 1
}

fn present_run(out: &mut Terminal, run: &Listed, id_width: usize, show_project: bool) {
    let (tone, state) = state(run);
    out.plain(format_args!("{:id_width$}  ", run.run_id))
        .styled(tone, format_args!("{state:11}"));
    if let Some(summary) = &run.summary {
        let screens = summary.screens;
        let noun = if screens == 1 { "screen" } else { "screens" };
        let seconds = summary.duration_ms as f64 / 1000.0;
        let size = run.bytes.map(megabytes).unwrap_or_default();
        let columns = format!("{screens:>4} {noun:7} {seconds:>7.1}s {size:>9}  ");
        out.styled(Tone::Faint, columns);

        let provenance = &summary.provenance;
        if show_project {
            out.plain(format_args!("{}: ", provenance.project.name));
        }
        if let Some(name) = &provenance.name {
            out.plain(format_args!("{name} on "));
        }
        out.plain(&provenance.target);
    }
    if let Some(problem) = &run.problem {
        out.plain(format_args!("  {problem}"));
    }
    if run.latest {
        out.styled(Tone::Strong, "  (latest)");
    }
    out.end();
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
        let verb = if self.dry_run {
            "would remove"
        } else {
            "removed"
        };
        for run_id in &self.removed {
            out.styled(Tone::Faint, run_id).end();
        }
        let removed = self.removed.len();
        let total = counted(removed + self.kept, "run");
        let freed = megabytes(self.bytes_freed);
        out.line(format_args!("{verb} {removed} of {total} ({freed})"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_a_unit_or_is_in_days() {
        for (text, seconds) in [
            ("45s", 45),
            ("90m", 5400),
            ("12h", 43_200),
            ("2d", 172_800),
            ("2", 172_800),
        ] {
            assert_eq!(parse_age(text), Ok(Duration::from_secs(seconds)));
        }
    }

    #[test]
    fn a_malformed_or_overflowing_age_is_refused() {
        for text in ["", "d", "-1d", "1.5h", "2w", "18446744073709551615d"] {
            assert!(parse_age(text).is_err(), "{text}");
        }
    }
}
