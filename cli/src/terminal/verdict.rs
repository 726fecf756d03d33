//! A run's verdict for the terminal, as `run` and `verify` show it.

use retap_replay::inspect::verdict::{PrimaryFailure, StepVerdict, Verdict};
use retap_store::text::{counted, seconds};
use retap_store::{Failure, StepStatus};

use crate::terminal::output::{Present, Terminal, Tone};
use crate::terminal::source;

const MAX_FINDINGS: usize = 5;
const MAX_DIALOGS: usize = 3;
/// Aligns the details of a step with its description.
const INDENT: &str = "           ";

impl Present for Verdict {
    fn present(&self, out: &mut Terminal) {
        let provenance = &self.provenance;
        let name = provenance.name.as_ref().unwrap_or(&provenance.target);
        headline(out, self, name);
        details(out, self, true);
    }

    fn exit_code(&self) -> u8 {
        u8::from(!self.passed())
    }
}

/// Writes one line with the outcome, the name, the length and the run id.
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

/// Writes the steps, the findings, and the command that shows the failure.
pub fn details(out: &mut Terminal, verdict: &Verdict, show_passed_steps: bool) {
    for step in &verdict.steps {
        if show_passed_steps || step.status != StepStatus::Passed {
            step_lines(out, step);
        }
    }
    if let Some(primary) = &verdict.primary_failure
        && primary.step_index.is_none()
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
        if let Some(location) = &finding.source {
            source::present(out, "    ", location);
        }
    }
    if findings.len() > MAX_FINDINGS {
        out.line(format_args!(
            "  and {} more: retap report {}",
            findings.len() - MAX_FINDINGS,
            verdict.run_id
        ));
    }
    if let Some(flag) = verdict.primary_failure.as_ref().and_then(look_flag) {
        let command = format!("retap look {} {flag}", verdict.run_id);
        out.styled(Tone::Faint, format_args!("  see it: {command}"))
            .end();
    }
}

/// Returns the flag with which `look` shows the failure.
fn look_flag(failure: &PrimaryFailure) -> Option<String> {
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
    if let Some(source) = &step.source
        && step.status != StepStatus::Passed
    {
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

fn failure_lines(out: &mut Terminal, failure: &Failure) {
    labelled_lines(out, failure.code.as_str(), &failure.message);
    if let Some(expected) = &failure.expected {
        labelled_lines(out, "expected", expected);
    }
    if let Some(actual) = &failure.actual {
        labelled_lines(out, "actual  ", actual);
    }
}

/// Writes the label before the first line of `text`, and aligns the other lines with that one.
fn labelled_lines(out: &mut Terminal, label: &str, text: &str) {
    let padding = " ".repeat(label.len());
    for (position, line) in text.lines().enumerate() {
        let prefix = if position == 0 { label } else { &padding };
        out.plain(INDENT)
            .styled(Tone::Strong, prefix)
            .line(format_args!("  {line}"));
    }
}

/// Lists what a captured test set up, and a replay or a Flow of it lacks.
pub fn not_carried_over(out: &mut Terminal, gaps: &[String]) {
    for gap in gaps {
        out.styled(Tone::Warning, "not carried over: ").line(gap);
    }
}
