//! How the results of `ci` are shown.

use retap_replay::gate::{Installed, Outcome, Report, WrittenBaseline};
use retap_store::text::counted;

use crate::commands::run::script_lines;
use crate::terminal::output::{Present, Terminal, Tone};
use crate::terminal::source;

impl Present for Report {
    fn present(&self, out: &mut Terminal) {
        for warning in &self.warnings {
            out.styled(Tone::Warning, "warning: ").line(warning);
        }
        for result in self.scripts() {
            script_lines(out, result, false);
        }
        if let Some(exploration) = self.exploration() {
            out.styled(Tone::Strong, "explored: ")
                .plain(&exploration.headline);
            out.styled(Tone::Faint, format_args!("  run {}", exploration.run_id))
                .end();
        }
        let (tone, word) = match self.gate.outcome {
            Outcome::Pass => (Tone::Good, "PASS"),
            Outcome::Fail => (Tone::Bad, "FAIL"),
            Outcome::Inconclusive => (Tone::Warning, "INCONCLUSIVE"),
        };
        out.end()
            .styled(tone, format_args!("gate: {word}"))
            .styled(Tone::Faint, format_args!("  {}", self.terms()))
            .end();
        for reason in &self.gate.reason_details {
            out.plain("  - ").lines(&reason.message);
            let mut findings = self.findings().iter();
            let finding = findings.find(|finding| Some(&finding.id) == reason.finding_id.as_ref());
            if let Some(location) = finding.and_then(|finding| finding.source.as_ref()) {
                source::present(out, "    ", location);
            }
        }
        // `latest` is the exploration by now, so a failed script's run is named.
        for result in self.scripts() {
            if result.verdict.primary_failure.is_some() {
                out.styled(
                    Tone::Faint,
                    format_args!("  to see why {} failed: ", result.name),
                )
                .line(format_args!("retap report {}", result.verdict.run_id));
            }
        }
        for bundle in self.bundles.iter().filter(|bundle| bundle.failed) {
            out.end()
                .styled(Tone::Faint, format_args!("  evidence of {}:", bundle.name))
                .end();
            out.line(format_args!("    {}", bundle.command));
        }
        if self.gate.shard.is_some()
            && let Some(bundle) = self.bundles.first()
            && let Some(folder) = bundle.path.parent()
        {
            out.end()
                .line(format_args!("  for `retap ci merge`: {}", folder.display()));
        }
    }

    fn exit_code(&self) -> u8 {
        self.gate.exit_code
    }
}

impl Present for WrittenBaseline {
    fn present(&self, out: &mut Terminal) {
        for warning in &self.warnings {
            out.styled(Tone::Warning, "warning: ").lines(warning);
        }
        let known = counted(self.findings.len(), "known finding");
        out.line(format_args!(
            "Wrote {}, with {known}. Commit it.",
            self.baseline.display()
        ));
        for finding in &self.findings {
            out.styled(
                Tone::Warning,
                format_args!("  {} {}", finding.severity, finding.kind),
            );
            out.line(format_args!("  {}", finding.title));
        }
    }
}

impl Present for Installed {
    fn present(&self, out: &mut Terminal) {
        if !self.written {
            for line in self.content.lines() {
                out.line(line);
            }
            return;
        }
        out.line(format_args!(
            "Wrote {}. Commit it, and on GitHub:",
            self.workflow.display()
        ));
        for step in &self.next_steps {
            out.line(format_args!("  - {step}"));
        }
    }
}
