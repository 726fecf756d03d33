//! `diff`: its arguments, and how its result is shown.

use std::collections::HashSet;
use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::inspect::diff::{self, Diff, Kind, Request, StepDiff, TreeChange};
use retap_store::Result;
use retap_store::text::counted;

use crate::terminal::output::{Output, Present, Terminal, Tone};

// These limits are for the terminal. The HTML page and the JSON are complete.
const MAX_STEPS_SHOWN: usize = 20;
const MAX_LINES_SHOWN: usize = 8;

/// Compare two runs step by step, and name the first divergence with its likely cause
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap diff main.retap latest")]
pub struct Args {
    /// The earlier run: `latest`, a run id or a prefix of one, or a .retap file
    #[arg(value_name = "A")]
    before: String,
    /// The later run
    #[arg(value_name = "B")]
    after: String,
    /// The folder for diff.html [default: beside the project's runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        let Self { before, after, out } = self;
        output.show(&diff::compare(context, &Request { before, after, out })?)
    }
}

impl Present for Diff {
    fn present(&self, out: &mut Terminal) {
        present_steps(out, self);
        present_findings(out, self);
        present_uncompared_screens(out, self);
        present_conclusion(out, self);
        out.styled(Tone::Faint, "page: ").line(self.page.display());
    }

    fn exit_code(&self) -> u8 {
        u8::from(self.first_divergence.is_some())
    }
}

/// Writes each step with a difference that no earlier step had. Otherwise a change to a header
/// would be repeated for every screen.
fn present_steps(out: &mut Terminal, diff: &Diff) {
    let mut seen_messages = HashSet::new();
    let mut steps = Vec::new();
    for step in &diff.steps {
        let count_before = seen_messages.len();
        for difference in &step.differences {
            seen_messages.insert(&difference.message);
        }
        if seen_messages.len() > count_before {
            steps.push(step);
        }
    }
    for step in steps.into_iter().take(MAX_STEPS_SHOWN) {
        present_step(out, diff, step);
    }
}

fn present_step(out: &mut Terminal, diff: &Diff, step: &StepDiff) {
    let heading = format!("{}: {}", retap_store::step_name(step.number), step.action);
    out.styled(Tone::Strong, heading).end();
    if let Some(position) = step.screen {
        present_tree_changes(out, &diff.screens[position].tree);
    }
    for difference in &step.differences {
        if difference.kind != Kind::Tree {
            out.plain("  ").line(&difference.message);
        }
    }
}

fn present_tree_changes(out: &mut Terminal, changes: &[TreeChange]) {
    let mut lines = Vec::new();
    for change in changes {
        for line in &change.removed {
            lines.push((Tone::Bad, '-', line));
        }
        for line in &change.added {
            lines.push((Tone::Good, '+', line));
        }
    }
    for (tone, sign, line) in lines.iter().take(MAX_LINES_SHOWN) {
        out.styled(*tone, format_args!("  {sign} {line:.200}"))
            .end();
    }
    if lines.len() > MAX_LINES_SHOWN {
        let more = counted(lines.len() - MAX_LINES_SHOWN, "more line");
        out.styled(Tone::Faint, format_args!("  and {more}")).end();
    }
}

fn present_findings(out: &mut Terminal, diff: &Diff) {
    let regression = &diff.regression;
    for (tone, status, findings) in [
        (Tone::Bad, "new", &regression.new),
        (Tone::Good, "resolved", &regression.resolved),
        (Tone::Warning, "not rechecked", &regression.not_rechecked),
    ] {
        for finding in findings {
            out.styled(tone, format_args!("{status} finding: "))
                .line(format_args!("{}: {}", finding.kind, finding.title));
        }
    }
}

fn present_uncompared_screens(out: &mut Terminal, diff: &Diff) {
    let reasons: Vec<_> = diff
        .screens
        .iter()
        .filter_map(|screen| screen.pixels.not_compared)
        .collect();
    if let Some(reason) = reasons.first() {
        let screens = counted(reasons.len(), "screen");
        let warning = format!("pixels were not compared on {screens}: {reason}");
        out.styled(Tone::Warning, warning).end();
    }
}

fn present_conclusion(out: &mut Terminal, diff: &Diff) {
    let steps = counted(diff.steps.len(), "step");
    if let Some(first) = &diff.first_divergence {
        out.styled(Tone::Bad, "first divergence");
        out.line(format_args!(" at {}: {}", first.step_name(), first.action));
        out.plain("  ").line(&first.difference.message);
        if let Some(cause) = &first.cause
            && *cause != first.difference
        {
            out.styled(Tone::Strong, "  likely cause: ")
                .line(&cause.message);
        }
        if let Some(gravest) = &diff.gravest_difference
            && gravest.difference != first.difference
        {
            out.styled(Tone::Bad, "gravest difference");
            out.line(format_args!(
                " at {}: {}",
                gravest.step_name(),
                gravest.action
            ));
            out.plain("  ").line(&gravest.difference.message);
        }
        let differing = diff
            .steps
            .iter()
            .filter(|step| !step.differences.is_empty())
            .count();
        let verb = if differing == 1 { "differs" } else { "differ" };
        out.plain(format_args!("{differing} of {steps} {verb}"));
    } else {
        let screens = counted(diff.screens.len(), "screen");
        out.styled(Tone::Good, "no difference")
            .plain(format_args!(" in {steps} and {screens}"));
    }
    let persisting = diff.regression.persisting.len();
    if persisting > 0 {
        out.plain(format_args!("; findings that persist: {persisting}"));
    }
    out.end();
}
