//! The result of a regression suite, for the terminal.

use retap_replay::inspect::changes::{Change, ChangeKind};
use retap_replay::inspect::verdict::Status;
use retap_replay::run::verify::Regression;
use retap_store::step_name;
use retap_store::text::counted;

use crate::terminal::output::{Present, Terminal, Tone};
use crate::terminal::source;

/// Aligns the details of a change with its title.
const INDENT: &str = "                  ";

impl Present for Regression {
    fn present(&self, out: &mut Terminal) {
        for result in &self.results {
            if result.change_ids.is_empty() {
                out.styled(Tone::Good, "same    ");
            } else {
                out.styled(Tone::Bad, "DIFFERS ");
            }
            let screens = counted(result.screens_compared, "screen");
            out.styled(Tone::Strong, &result.name)
                .styled(
                    Tone::Faint,
                    format_args!("  {screens}, run {}", result.verdict.run_id),
                )
                .end();
            for note in result.notes() {
                out.styled(Tone::Warning, format_args!("        {note}"))
                    .end();
            }
        }
        for unverified in &self.unverified {
            out.styled(Tone::Bad, "ERROR   ")
                .styled(Tone::Strong, &unverified.run)
                .line(format_args!("  {}", unverified.failure.message));
        }
        out.end();
        for (number, change) in (1..).zip(&self.changes) {
            present_change(out, self, number, change);
        }
        if !self.changes.is_empty() {
            out.end();
        }
        present_summary(out, self);
    }

    fn exit_code(&self) -> u8 {
        u8::from(self.status == Status::Failed)
    }
}

fn present_change(out: &mut Terminal, regression: &Regression, number: usize, change: &Change) {
    let tone = if change.kind < ChangeKind::Dialog {
        Tone::Bad
    } else {
        Tone::Warning
    };
    out.styled(Tone::Faint, format_args!("{number:>3}  "))
        .styled(tone, format_args!("{:<13}", change.kind))
        .line(&change.title);
    if let Some(location) = &change.source {
        source::present(out, INDENT, location);
    }
    let Some(first) = change.occurrences.first() else {
        return;
    };
    let mut extent = format!(
        "{INDENT}{} in {}, such as {} of {}",
        counted(change.occurrences.len(), "screen"),
        counted(change.run_count(), "run"),
        step_name(first.step_number),
        regression.results[first.result].name
    );
    let mut changes = regression.changes.iter();
    if let Some(earlier) = changes.position(|other| Some(&other.id) == change.may_follow.as_ref()) {
        extent += &format!("; it may follow from change {}", earlier + 1);
    }
    out.styled(Tone::Faint, extent).end();
}

fn present_summary(out: &mut Terminal, regression: &Regression) {
    let runs = counted(regression.results.len(), "run");
    let results = regression.results.iter();
    let differing = results
        .filter(|result| !result.change_ids.is_empty())
        .count();
    if regression.changes.is_empty() {
        out.styled(Tone::Good, "No change")
            .line(format_args!(" in {runs}"));
    } else {
        out.styled(Tone::Strong, counted(regression.changes.len(), "change"))
            .line(format_args!(" in {differing} of {runs}"));
    }
    if !regression.unverified.is_empty() {
        let runs = counted(regression.unverified.len(), "run");
        out.styled(Tone::Bad, format_args!("{runs} could not be verified"))
            .end();
    }
    out.line(format_args!("  review: {}", regression.page.display()));
    let written = regression.accepted.as_deref().unwrap_or_default();
    if let Some(folder) = written.first().and_then(|path| path.parent()) {
        let baselines = counted(written.len(), "baseline");
        out.line(format_args!(
            "  accepted: wrote {baselines} to commit in {}",
            folder.display()
        ));
    } else if !regression.changes.is_empty() {
        out.styled(
            Tone::Faint,
            "  if all of them are intended, run it again with --accept",
        )
        .end();
    }
}
