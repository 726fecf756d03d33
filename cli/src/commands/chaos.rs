//! `chaos`: its arguments, and how its result is shown.

use std::collections::BTreeMap;
use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::inspect::verdict::Status;
use retap_replay::run::chaos::{self, Chaos, Outcome, Request, fault_label};
use retap_store::Result;
use retap_store::text::{clip, counted};

use crate::terminal::output::{Output, Present, Terminal, Tone};

const MAX_REQUEST_WIDTH: usize = 48;
const COLUMN_WIDTH: usize = 6;

/// Replay runs offline many times, each with one failed, late or repeated request, and report what breaks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap chaos latest --timeout 120")]
pub struct Args {
    /// Each is `latest`, a run id or a prefix of one, or a .retap file
    #[arg(value_name = "RUN", default_value = "latest")]
    runs: Vec<String>,
    /// How long to try faults; the likeliest go first
    #[arg(long, value_name = "SECONDS", default_value_t = chaos::DEFAULT_TIMEOUT.as_secs())]
    timeout: u64,
    /// How many forks run at a time [default: one more than the cores, at most 8]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
    /// An earlier result's JSON, whose findings are known and do not fail the command
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Put the page, and each finding's screenshot, Flow and bundle, in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = Request {
            runs: self.runs,
            timeout_seconds: Some(self.timeout),
            jobs: self.jobs,
            baseline: self.baseline,
            out: self.out,
            ..Request::default()
        };
        output.show(&chaos::chaos(context, request).await?)
    }
}

impl Present for Chaos {
    fn present(&self, out: &mut Terminal) {
        table(out, self);
        findings(out, self);
        let tone = match self.status {
            Status::Failed => Tone::Bad,
            Status::Passed if self.counts.not_tried > 0 => Tone::Warning,
            Status::Passed => Tone::Good,
        };
        out.styled(tone, &self.headline).end();
        out.line(format_args!("Report: {}", self.report.display()));
    }

    fn exit_code(&self) -> u8 {
        match self.status {
            Status::Passed => 0,
            Status::Failed => 1,
        }
    }
}

fn table(out: &mut Terminal, result: &Chaos) {
    let names = result
        .requests
        .iter()
        .map(|row| row.request.chars().count());
    let Some(width) = names.max().map(|width| width.min(MAX_REQUEST_WIDTH)) else {
        return;
    };
    let columns = result.columns();
    out.plain(format_args!("{:width$}", ""));
    for &kind in &columns {
        let label = fault_label(kind);
        out.styled(Tone::Strong, format_args!("{label:>COLUMN_WIDTH$}"));
    }
    out.end();
    for row in &result.requests {
        out.plain(format_args!("{:width$}", clip(&row.request, width)));
        for &kind in &columns {
            let (tone, word) = match row.cell(kind).map(|cell| cell.outcome) {
                Some(Outcome::Handled) => (Tone::Good, "ok"),
                Some(Outcome::Broken) => (Tone::Bad, "FAIL"),
                Some(Outcome::NotTried) => (Tone::Warning, "?"),
                None => (Tone::Faint, "."),
            };
            out.styled(tone, format_args!("{word:>COLUMN_WIDTH$}"));
        }
        out.end();
    }
    let legend = "ok handled, FAIL broken, ? not tried, . cannot happen";
    out.styled(Tone::Faint, legend).end();
    let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
    let cells = result.requests.iter().flat_map(|row| &row.faults);
    for reason in cells.filter_map(|cell| cell.reason.as_deref()) {
        *reasons.entry(reason).or_default() += 1;
    }
    for (reason, count) in reasons {
        let line = format!("{} not tried: {reason}", counted(count, "fault"));
        out.styled(Tone::Warning, line).end();
    }
    out.end();
}

fn findings(out: &mut Terminal, result: &Chaos) {
    for found in &result.findings {
        let finding = &found.finding;
        let (tone, prefix) = if found.known {
            (Tone::Faint, "known ")
        } else {
            (Tone::Bad, "")
        };
        out.styled(tone, format_args!("{prefix}{} ", finding.severity))
            .styled(
                Tone::Faint,
                format_args!("{} {} ", finding.kind, finding.id),
            )
            .line(&finding.title);
        if found.known {
            continue;
        }
        if found.shown_by.len() > 1 {
            let others = counted(found.shown_by.len() - 1, "other fault");
            out.line(format_args!("  also shown by {others}"));
        }
        out.line(format_args!("  replay: {}", found.replay_command()));
        for (name, path) in [("screenshot", &found.screenshot), ("Flow", &found.flow)] {
            if let Some(path) = path {
                out.styled(Tone::Faint, format_args!("  {name}: {}", path.display()))
                    .end();
            }
        }
    }
    if !result.findings.is_empty() {
        out.end();
    }
}
