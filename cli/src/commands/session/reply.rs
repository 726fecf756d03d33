//! A session's results as text, which is mostly read by a model.

use retap_replay::run::session::{AppText, Reply, SavedFlow};
use retap_store::text::counted;

use crate::terminal::exported::present_variables;
use crate::terminal::output::{Present, Terminal, Tone};

impl Present for Reply {
    fn present(&self, out: &mut Terminal) {
        let tone = if self.has_failed() {
            Tone::Bad
        } else {
            Tone::Good
        };
        out.styled(tone, &self.status);
        if self.provenance.is_some() {
            out.plain(format_args!("; run {}", self.run_id));
        }
        for note in &self.notes {
            out.plain("; ").plain(note);
        }
        out.end();
        if let Some(screenshot) = &self.screenshot {
            out.line(screenshot.display());
        }
        if self.app != AppText::default() {
            out.quoting_app(|out| present_app_text(&self.app, out));
        }
    }

    fn exit_code(&self) -> u8 {
        u8::from(self.has_failed())
    }
}

impl Present for SavedFlow {
    fn present(&self, out: &mut Terminal) {
        out.styled(Tone::Good, "saved ")
            .plain(self.flow.display())
            .plain(format_args!("; {}", counted(self.steps, "step")));
        if self.left_out > 0 {
            out.plain(format_args!(", without the {} that failed", self.left_out));
        }
        out.end();
        out.quoting_app(|out| {
            for assertion in &self.failed_assertions {
                out.styled(
                    Tone::Warning,
                    format_args!("left out, as it failed: {assertion}"),
                )
                .end();
            }
            for line in self.yaml.lines() {
                out.line(line);
            }
        });
        present_variables(out, &self.variables);
    }
}

fn present_app_text(app: &AppText, out: &mut Terminal) {
    // An ambiguous selector's failure has a line for each alternative.
    let failure_lines = app.failure.iter().flat_map(|failure| failure.lines());
    for problem in failure_lines.chain(app.problems.iter().map(String::as_str)) {
        out.styled(Tone::Bad, format_args!("! {problem}")).end();
    }
    for event in &app.events {
        out.styled(Tone::Warning, format_args!("* {event}")).end();
    }
    out.styled(Tone::Strong, format_args!("screen {:?}", app.screen))
        .line(format_args!(" {}", app.location));
    for line in app.lines.iter().chain(&app.changes) {
        out.line(line);
    }
}
