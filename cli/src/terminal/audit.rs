//! How an audit is shown.

use retap_replay::inspect::audit::{Audit, Checked, Mismatch};
use retap_store::text::counted;

use crate::terminal::output::{Present, Terminal, Tone};

impl Present for Audit {
    fn present(&self, out: &mut Terminal) {
        let events = counted(self.checked.events, "event");
        out.styled(Tone::Good, "intact: ")
            .line(format_args!("{events} with their blobs and video"));
        out.styled(Tone::Faint, "head ").line(self.head);
        for mismatch in &self.mismatches {
            present_mismatch(out, Tone::Bad, "mismatch: ", mismatch);
        }
        for mismatch in &self.not_derived {
            present_mismatch(out, Tone::Warning, "not derived again: ", mismatch);
        }
        for note in &self.notes {
            out.styled(Tone::Warning, note).end();
        }
        let (tone, verdict) = if self.mismatches.is_empty() {
            (Tone::Good, "passed")
        } else {
            (Tone::Bad, "failed")
        };
        out.styled(tone, format_args!("audit {verdict}: "))
            .line(summary(&self.checked));
    }

    fn exit_code(&self) -> u8 {
        u8::from(!self.mismatches.is_empty())
    }
}

fn summary(checked: &Checked) -> String {
    let screens = counted(checked.screens, "screen");
    let matches = match checked.locators {
        1 => "1 locator match".to_owned(),
        count => format!("{count} locator matches"),
    };
    let aims = counted(checked.aims, "aim");
    let texts = counted(checked.texts, "typed text");
    let assertions = counted(checked.assertions, "assertion");
    let findings = counted(checked.findings, "finding");
    format!("derived again {screens}, {matches}, {aims}, {texts}, {assertions} and {findings}")
}

fn present_mismatch(out: &mut Terminal, tone: Tone, heading: &str, mismatch: &Mismatch) {
    out.styled(tone, heading);
    if let Some(number) = mismatch.step_number {
        out.plain(format_args!("step {number}: "));
    }
    out.line(&mismatch.subject);
    out.styled(Tone::Faint, "  recorded  ")
        .line(&mismatch.recorded);
    out.styled(Tone::Faint, "  derived   ")
        .line(&mismatch.derived);
}
