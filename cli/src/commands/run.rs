//! `run`: its arguments, and how its result is shown.

use std::collections::BTreeMap;
use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::request::{Variables, parse_variable};
use retap_replay::run::suite::{
    self, Proposal, RunRequest, Schedule, ScriptResult, Shard, SuiteResult,
};
use retap_store::Result;

use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::{Output, Present, Terminal, Tone};
use crate::terminal::verdict;

/// Run Flows, Tasks, Scenarios and contracts against the app, recording each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap run .retap/flows --url http://127.0.0.1:8000")]
pub struct Args {
    /// Files, folders or globs
    #[arg(required = true, value_name = "SCRIPT")]
    scripts: Vec<String>,
    /// Where the app is; a bare origin keeps each script's own path
    #[arg(long)]
    url: Option<String>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Make each picture that an `assert_screenshot` step proposes its baseline; the run still fails
    #[arg(long)]
    accept_screenshots: bool,
    /// Write the repair that is proposed for a selector that no longer matches; the run still fails
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    schedule: ScheduleArgs,
    #[command(flatten)]
    variables: VariableArgs,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    surface: SurfaceArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing scripts")]
struct FilterArgs {
    /// Run only the scripts that have this in their name or file name, or as a tag
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Run only the scripts with one of these tags
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Leave out the scripts with one of these tags
    #[arg(long = "skip-tag", value_name = "TAG", value_delimiter = ',')]
    skipped_tags: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Many scripts")]
pub struct ScheduleArgs {
    /// How many scripts run at once, each in an isolated context of one browser [default: 1, or twice the cores
    /// with `web.independentScripts`]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    jobs: Option<u16>,
    /// Run a failed script again up to N times; one that then passes is reported as flaky
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=20))]
    retries: u16,
    /// Run only the Ith of N parts, counted from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

impl ScheduleArgs {
    pub fn schedule(&self) -> Schedule {
        Schedule {
            jobs: self.jobs.map(usize::from),
            retries: self.retries.into(),
        }
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Variables")]
pub struct VariableArgs {
    /// Set $NAME in the scripts
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_variable)]
    variables: Vec<(String, String)>,
    /// Keep a variable out of everything retap writes; if nothing sets it, it is read from the environment
    #[arg(long = "secret", value_name = "NAME[=VALUE]")]
    secrets: Vec<String>,
    /// The inputs of a Task that is named directly, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = parse_inputs)]
    inputs: Option<BTreeMap<String, String>>,
}

fn parse_inputs(text: &str) -> Result<BTreeMap<String, String>, String> {
    let inputs = serde_json::from_str(text).map_err(|_| r#"write it like '{"product": "Tea"}'"#)?;
    Ok(Variables::texts_of(inputs))
}

impl VariableArgs {
    pub fn variables(self) -> Variables {
        Variables {
            values: self.variables,
            secrets: self.secrets,
            inputs: self.inputs.unwrap_or_default(),
        }
    }
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let bindings = self.variables.variables().bindings();
        let request = RunRequest {
            scripts: self.scripts,
            url: self.url,
            launch: self.surface.launch_options(),
            bindings: self.login.login().bind(context, bindings)?,
            schedule: self.schedule.schedule(),
            shard: self.schedule.shard.unwrap_or_default(),
            junit: self.junit,
            accepts_screenshots: self.accept_screenshots,
            repairs: self.repair,
            filter: suite::Filter {
                grep: self.filter.grep,
                tags: self.filter.tags,
                skipped_tags: self.filter.skipped_tags,
            },
            ..RunRequest::default()
        };
        output.show(&suite::run(context, request).await?)
    }
}

impl Present for SuiteResult {
    fn present(&self, out: &mut Terminal) {
        for warning in &self.warnings {
            out.styled(Tone::Warning, "warning: ").line(warning);
        }
        let is_single_script = self.results.len() == 1;
        for result in &self.results {
            script_lines(out, result, is_single_script);
        }
        if !is_single_script {
            out.end().line(counts(&self.results));
        }
        let failed = self
            .results
            .iter()
            .filter(|result| !result.verdict.passed());
        let mut failed_runs: Vec<&str> = failed
            .map(|result| result.verdict.run_id.as_str())
            .collect();
        // The scripts that share a failed sign-in share its run.
        failed_runs.dedup();
        if !failed_runs.is_empty() {
            let command = format!("see what happened: retap report {}", failed_runs.join(" "));
            out.styled(Tone::Faint, command).end();
        }
    }

    fn exit_code(&self) -> u8 {
        SuiteResult::exit_code(self)
    }
}

pub fn script_lines(out: &mut Terminal, result: &ScriptResult, show_passed_steps: bool) {
    verdict::headline(out, &result.verdict, &result.name);
    verdict::details(out, &result.verdict, show_passed_steps);
    if let Some(proposal) = &result.proposal {
        proposal_lines(out, proposal);
    }
    if result.flaky
        && let Some(attempt) = result.failed_attempts.last()
    {
        out.styled(Tone::Warning, "  flaky: ").line(attempt);
    }
    if let Some(diff) = &result.diff
        && let Some(divergence) = result.divergence_sentence()
    {
        out.plain("  it first differed ").lines(&divergence);
        out.styled(
            Tone::Faint,
            format_args!("  side by side: {}", diff.page.display()),
        )
        .end();
    }
    for screenshot in &result.screenshots {
        out.line(format_args!("  screenshot: {}", screenshot.display()));
    }
}

fn proposal_lines(out: &mut Terminal, proposal: &Proposal) {
    out.styled(Tone::Warning, "  proposal: ").line(proposal);
    let Some(diff) = &proposal.diff else {
        return;
    };
    for line in diff.lines() {
        out.line(format_args!("    {line}"));
    }
    let next = if proposal.written {
        "  repaired; run it again to see whether it passes"
    } else {
        "  `retap run --repair` writes this change"
    };
    out.styled(Tone::Faint, next).end();
}

fn counts(results: &[ScriptResult]) -> String {
    let passed = results
        .iter()
        .filter(|result| result.verdict.passed())
        .count();
    let failed = results.len() - passed;
    let flaky = results.iter().filter(|result| result.flaky).count();
    if flaky > 0 {
        format!("{passed} passed ({flaky} flaky), {failed} failed")
    } else {
        format!("{passed} passed, {failed} failed")
    }
}
