//! How an audit is shown.

use retap_replay::inspect::audit::{Audit, Checked, Mismatch};

use crate::terminal::output::{Present, Terminal, Tone};

impl Present for Audit {
    fn present(&self, out: &mut Terminal) {
        let Checked {
            events,
            screens,
            locators,
            aims,
            texts,
            assertions,
            findings,
        } = self.checked;
        out.styled(Tone::Good, "intact: ")
            .line(format_args!("{events} events with their blobs and video"));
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
        out.styled(tone, format_args!("audit {verdict}: ")).line(format_args!(
            "derived again {screens} screens, {locators} locator matches, {aims} aims, {texts} typed texts, \
             {assertions} assertions and {findings} findings"
        ));
    }

    fn exit_code(&self) -> u8 {
        (!self.mismatches.is_empty()).into()
    }
}

fn present_mismatch(out: &mut Terminal, tone: Tone, heading: &str, mismatch: &Mismatch) {
    let place = mismatch
        .step_number
        .map(|number| format!("step {number}: "));
    out.styled(tone, heading)
        .plain(place.unwrap_or_default())
        .line(&mismatch.subject);
    out.styled(Tone::Faint, "  recorded  ")
        .line(&mismatch.recorded);
    out.styled(Tone::Faint, "  derived   ")
        .line(&mismatch.derived);
}
