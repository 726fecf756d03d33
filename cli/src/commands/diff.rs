use std::collections::HashSet;
use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::inspect::diff::{self, Diff, Kind, Request, StepDiff, TreeChange};
use retap_store::Result;

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// The page and the JSON have them all.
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
        let differing: Vec<_> = self
            .steps
            .iter()
            .filter(|step| !step.differences.is_empty())
            .collect();
        // A change to a header is on every screen, and is told once.
        let mut told = HashSet::new();
        let mut is_news = |step: &&&StepDiff| {
            step.differences
                .iter()
                .filter(|it| told.insert(it.message.clone()))
                .count()
                > 0
        };
        for step in differing.iter().filter(&mut is_news).take(MAX_STEPS_SHOWN) {
            present_step(
                out,
                step,
                step.screen
                    .map_or(&[], |position| &self.screens[position].tree),
            );
        }
        let regression = &self.regression;
        for (tone, fate, findings) in [
            (Tone::Bad, "new", &regression.new),
            (Tone::Good, "resolved", &regression.resolved),
            (Tone::Warning, "not rechecked", &regression.not_rechecked),
        ] {
            for finding in findings {
                out.styled(tone, format_args!("{fate} finding: "))
                    .line(format_args!("{}: {}", finding.kind, finding.title));
            }
        }
        if let Some(why) = self
            .screens
            .iter()
            .find_map(|screen| screen.pixels.not_compared)
        {
            let count = self
                .screens
                .iter()
                .filter(|screen| screen.pixels.not_compared.is_some())
                .count();
            out.styled(
                Tone::Warning,
                format_args!("pixels were not compared on {count} screens: {why}"),
            )
            .end();
        }
        let (steps, screens, persisting) = (
            self.steps.len(),
            self.screens.len(),
            regression.persisting.len(),
        );
        match &self.first_divergence {
            None => out
                .styled(Tone::Good, "no difference")
                .plain(format_args!(" in {steps} steps and {screens} screens")),
            Some(first) => {
                out.styled(Tone::Bad, "first divergence").line(format_args!(
                    " at {}: {}",
                    first.step_name(),
                    first.action
                ));
                out.plain("  ").line(&first.difference.message);
                if let Some(cause) = first
                    .cause
                    .as_ref()
                    .filter(|&cause| *cause != first.difference)
                {
                    out.styled(Tone::Strong, "  likely cause: ")
                        .line(&cause.message);
                }
                if let Some(gravest) = &self.gravest_difference
                    && gravest.difference != first.difference
                {
                    out.styled(Tone::Bad, "gravest difference")
                        .line(format_args!(
                            " at {}: {}",
                            gravest.step_name(),
                            gravest.action
                        ));
                    out.plain("  ").line(&gravest.difference.message);
                }
                out.plain(format_args!("{} of {steps} steps differ", differing.len()))
            }
        };
        out.line(if persisting > 0 {
            format!("; findings that persist: {persisting}")
        } else {
            String::new()
        });
        out.styled(Tone::Faint, "page: ").line(self.page.display());
    }

    fn exit_code(&self) -> u8 {
        self.first_divergence.is_some().into()
    }
}

fn present_step(out: &mut Terminal, step: &StepDiff, tree: &[TreeChange]) {
    out.styled(
        Tone::Strong,
        format_args!("{}: {}", retap_store::step_name(step.number), step.action),
    )
    .end();
    let lines = || {
        tree.iter().flat_map(|change| {
            let removed = change.removed.iter().map(|line| (Tone::Bad, '-', line));
            removed.chain(change.added.iter().map(|line| (Tone::Good, '+', line)))
        })
    };
    for (tone, sign, line) in lines().take(MAX_LINES_SHOWN) {
        out.styled(tone, format_args!("  {sign} {line:.200}")).end();
    }
    if let more @ 1.. = lines().skip(MAX_LINES_SHOWN).count() {
        out.styled(Tone::Faint, format_args!("  and {more} more lines"))
            .end();
    }
    for difference in step
        .differences
        .iter()
        .filter(|difference| difference.kind != Kind::Tree)
    {
        out.plain("  ").line(&difference.message);
    }
}
