//! `capture`: its arguments, and how its result is shown.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::run::capture::{self, Capture, Flake, RunStatus, SuiteFinding};
use retap_replay::support::outputs::{self, Format};
use retap_store::text::counted;
use retap_store::{Error, Result, files};

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// The text lists at most this many of each kind of thing. The JSON has them all.
const MAX_LISTED: usize = 10;

/// Record the Playwright or Puppeteer tests that a command runs, each as a run of its own
#[derive(clap::Args)]
#[command(after_help = "Example:
  retap capture -- npx playwright test
  retap capture --keep failed --evidence-dir evidence -- pytest tests/e2e

The command's output and exit code stay its own. retap prints its summary on stderr.")]
pub struct Args {
    /// Which runs stay
    #[arg(long, value_enum, default_value_t = Keep::All)]
    keep: Keep,
    /// Write the suite's page and a copy of each kept run into this folder
    #[arg(long, value_name = "DIR")]
    evidence_dir: Option<PathBuf>,
    /// Tell new findings from those of an earlier --json-out
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Also write the result as JSON
    #[arg(long, value_name = "FILE")]
    json_out: Option<PathBuf>,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Keep {
    Failed,
    All,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        outputs::check(context, self.json_out.as_deref(), Format::Json)?;
        let request = capture::Request {
            command: self.command,
            keep: match self.keep {
                Keep::Failed => capture::Keep::Failed,
                Keep::All => capture::Keep::All,
            },
            evidence_dir: self.evidence_dir,
            baseline: self.baseline,
            reserves_stdout: output.json,
        };
        let mut result = capture::capture(context, request).await?;
        if let Some(path) = &self.json_out {
            let written = serde_json::to_vec_pretty(&result)
                .map_err(|error| Error::internal(error.to_string()))
                .and_then(|json| files::write_atomically(path, &json));
            result
                .problems
                .extend(written.err().map(|error| error.message));
        }
        if output.json {
            output.show(&result).ok();
        } else {
            let mut terminal = Terminal::for_stream(&io::stderr());
            result.present(&mut terminal);
            io::stderr().write_all(terminal.text.as_bytes()).ok();
        }
        Ok(result.exit_code)
    }
}

impl Present for Capture {
    fn present(&self, out: &mut Terminal) {
        out.end();
        present_runs(out, self);
        for finding in self.findings.iter().take(MAX_LISTED) {
            present_finding(out, finding);
        }
        present_rest(out, self.findings.len(), "finding");
        if let Some(regression) = &self.regression {
            let counts = regression.counts;
            out.line(format_args!(
                "Against the baseline: {} new, {} known, {} resolved.",
                counts.new, counts.persisting, counts.resolved
            ));
        }
        for flake in self.flaky.iter().take(MAX_LISTED) {
            present_flake(out, flake);
        }
        present_rest(out, self.flaky.len(), "flaky test");
        for test in self.not_recorded.iter().take(MAX_LISTED) {
            out.styled(Tone::Warning, "Not recorded: ");
            out.line(format_args!("{}: {}", test.name, test.reason));
        }
        present_rest(out, self.not_recorded.len(), "unrecorded test");
        for problem in &self.problems {
            out.styled(Tone::Warning, "warning: ").lines(problem);
        }
        if let Some(report) = &self.report {
            out.line(format_args!("Report: {}", report.display()));
        }
    }
}

fn present_runs(out: &mut Terminal, capture: &Capture) {
    let recorded = capture.runs.len() + capture.discarded;
    if recorded == 0 {
        out.styled(Tone::Warning, "retap recorded no run.");
        if capture.not_recorded.is_empty() && capture.problems.is_empty() {
            out.plain(" It records a Chromium that the command starts with Playwright or Puppeteer on this machine.");
        }
        out.end();
        return;
    }
    let runs = capture.runs.iter();
    let failed: Vec<_> = runs.filter(|run| run.status == RunStatus::Failed).collect();
    let runs = capture.runs.iter();
    let unknown = runs.filter(|run| run.status == RunStatus::Unknown).count();
    let mut headline = format!(
        "retap recorded {}: {} passed, {} failed",
        counted(recorded, "run"),
        recorded - failed.len() - unknown,
        failed.len()
    );
    if unknown > 0 {
        headline += &format!(", {unknown} with no known outcome");
    }
    if capture.discarded > 0 {
        headline += &format!("; it kept {}", capture.runs.len());
    }
    out.styled(Tone::Strong, headline + ".").end();
    for run in failed.iter().take(MAX_LISTED) {
        out.styled(Tone::Bad, "Failed: ").line(&run.name);
        let command = format!("  retap verify {} --offline", run.run_id);
        out.styled(Tone::Faint, command).end();
    }
    present_rest(out, failed.len(), "failed run");
}

fn present_finding(out: &mut Terminal, merged: &SuiteFinding) {
    let finding = &merged.finding;
    let label = match merged.is_new {
        Some(true) => "New finding: ",
        Some(false) => "Known finding: ",
        None => "Finding: ",
    };
    out.styled(Tone::Warning, label).line(&finding.title);
    let tests = match merged.tests.as_slice() {
        [only] => only.clone(),
        tests => counted(tests.len(), "test"),
    };
    let details = format!("  {}, {}, in {tests}", finding.kind, finding.severity);
    out.styled(Tone::Faint, details).end();
}

fn present_flake(out: &mut Terminal, flake: &Flake) {
    let label = if flake.passed_earlier {
        "Passed before: "
    } else {
        "Flaky: "
    };
    out.styled(Tone::Warning, label).line(&flake.name);
    out.line(format_args!("  {}", flake.first_divergence.message));
}

fn present_rest(out: &mut Terminal, count: usize, noun: &str) {
    if count > MAX_LISTED {
        let rest = counted(count - MAX_LISTED, &format!("more {noun}"));
        out.styled(Tone::Faint, format!("and {rest}")).end();
    }
}
