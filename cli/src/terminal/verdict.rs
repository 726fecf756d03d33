//! A run's verdict for the terminal, as `run` and `verify` show it.

use retap_replay::inspect::verdict::{PrimaryFailure, StepVerdict, Verdict};
use retap_store::text::{counted, seconds};
use retap_store::{Failure, StepStatus};

use crate::terminal::output::{Present, Terminal, Tone};

const MAX_FINDINGS: usize = 5;
const MAX_DIALOGS: usize = 3;

impl Present for Verdict {
    fn present(&self, out: &mut Terminal) {
        headline(
            out,
            self,
            self.provenance
                .name
                .as_deref()
                .unwrap_or(&self.provenance.target),
        );
        details(out, self, true);
    }

    fn exit_code(&self) -> u8 {
        u8::from(!self.passed())
    }
}

/// One line: whether it passed, its name, its size and its run.
pub fn headline(out: &mut Terminal, verdict: &Verdict, name: &str) {
    let (tone, word) = if verdict.passed() {
        (Tone::Good, "passed ")
    } else {
        (Tone::Bad, "FAILED ")
    };
    let size = format!(
        "{} in {}s",
        counted(verdict.steps.len(), "step"),
        seconds(verdict.duration_ms, 1)
    );
    out.styled(tone, word).styled(Tone::Strong, name);
    out.styled(
        Tone::Faint,
        format_args!("  {size}, run {}", verdict.run_id),
    )
    .end();
}

/// The steps (all, or those that did not pass), the findings, and where to look next.
pub fn details(out: &mut Terminal, verdict: &Verdict, lists_every_step: bool) {
    for step in verdict
        .steps
        .iter()
        .filter(|step| lists_every_step || step.status != StepStatus::Passed)
    {
        step_lines(out, step);
    }
    if let Some(primary) = verdict
        .primary_failure
        .as_ref()
        .filter(|primary| primary.step_index.is_none())
    {
        failure_lines(out, &primary.failure);
    }
    // A failed assertion has just been shown as its step.
    let findings: Vec<_> = verdict
        .findings
        .iter()
        .filter(|finding| finding.kind != "flow_assertion_failed")
        .collect();
    for finding in findings.iter().take(MAX_FINDINGS) {
        out.plain("  ").styled(
            Tone::Warning,
            format_args!("{} {}", finding.severity, finding.kind),
        );
        let note = if finding.expected { " (expected)" } else { "" };
        out.line(format_args!("  {}{note}", finding.title));
    }
    if findings.len() > MAX_FINDINGS {
        out.line(format_args!(
            "  and {} more: retap report {}",
            findings.len() - MAX_FINDINGS,
            verdict.run_id
        ));
    }
    if let Some(moment) = verdict.primary_failure.as_ref().and_then(moment_of) {
        let command = format!("retap look {} {moment}", verdict.run_id);
        out.styled(Tone::Faint, format_args!("  see it: {command}"))
            .end();
    }
}

/// The flag with which `look` shows the failure.
fn moment_of(failure: &PrimaryFailure) -> Option<String> {
    let screen = failure.screen_index?;
    Some(match failure.step_number() {
        Some(number) => format!("--step {number}"),
        None => format!("--at {screen}"),
    })
}

fn step_lines(out: &mut Terminal, step: &StepVerdict) {
    let (tone, mark) = match step.status {
        StepStatus::Passed => (Tone::Good, "ok  "),
        StepStatus::Failed => (Tone::Bad, "FAIL"),
        StepStatus::Skipped => (Tone::Warning, "skip"),
    };
    out.plain("  ")
        .styled(tone, mark)
        .styled(Tone::Faint, format_args!("{:>4} ", step.number));
    if let Some(actor) = &step.actor {
        out.plain(format_args!("{actor}: "));
    }
    out.plain(&step.description);
    if let (Some(source), true) = (&step.source, step.status != StepStatus::Passed) {
        out.styled(Tone::Faint, format_args!("  {source}"));
    }
    out.end();
    if let Some(failure) = &step.failure {
        failure_lines(out, failure);
    }
    for partial_match in &step.partial_matches {
        out.plain(INDENT).styled(Tone::Warning, partial_match).end();
    }
    for dialog in step.dialogs.iter().take(MAX_DIALOGS) {
        out.plain(INDENT).styled(Tone::Warning, dialog).end();
    }
    if !step.still_changing.is_empty() {
        let changing = step.still_changing.join(", ");
        out.plain(INDENT)
            .styled(
                Tone::Warning,
                format_args!("never came to rest: {changing}"),
            )
            .end();
    }
}

pub const INDENT: &str = "           ";

fn failure_lines(out: &mut Terminal, failure: &Failure) {
    let compared = [
        ("expected", &failure.expected),
        ("actual  ", &failure.actual),
    ];
    let compared = compared
        .into_iter()
        .filter_map(|(label, text)| Some((label, text.as_deref()?)));
    for (label, text) in [(failure.code.as_str(), failure.message.as_str())]
        .into_iter()
        .chain(compared)
    {
        for (position, line) in text.lines().enumerate() {
            let label = if position == 0 {
                label.to_owned()
            } else {
                " ".repeat(label.len())
            };
            out.plain(INDENT)
                .styled(Tone::Strong, label)
                .line(format_args!("  {line}"));
        }
    }
}
