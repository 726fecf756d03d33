//! A session's results as text, which is mostly read by a model.

use retap_replay::run::session::{AppText, Reply, SavedFlow};

use crate::terminal::output::{Present, Terminal, Tone};

impl Present for Reply {
    fn present(&self, out: &mut Terminal) {
        out.styled(
            if self.has_failed() {
                Tone::Bad
            } else {
                Tone::Good
            },
            &self.status,
        );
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
        self.has_failed().into()
    }
}

impl Present for SavedFlow {
    fn present(&self, out: &mut Terminal) {
        out.styled(Tone::Good, "saved ")
            .plain(self.flow.display())
            .plain(format_args!("; {} steps", self.steps));
        if self.left_out > 0 {
            out.plain(format_args!(", without the {} that failed", self.left_out));
        }
        out.end()
            .quoting_app(|out| self.yaml.lines().for_each(|line| _ = out.line(line)));
        for variable in &self.variables {
            let option = match variable.as_str() {
                "TEST_EMAIL" => "--email".to_owned(),
                "TEST_PASSWORD" => "--password".to_owned(),
                other => format!("--secret {other}=VALUE"),
            };
            out.styled(
                Tone::Faint,
                format_args!("`run` takes ${variable} from {option}"),
            )
            .end();
        }
    }
}

fn present_app_text(app: &AppText, out: &mut Terminal) {
    for trouble in app.failure.iter().chain(&app.problems) {
        out.styled(Tone::Bad, format_args!("! {trouble}")).end();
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

impl Terminal {
    /// Marks whatever `write` writes as the app's words. Nothing in it can close the mark.
    pub fn quoting_app(&mut self, write: impl FnOnce(&mut Self)) {
        self.styled(Tone::Faint, "<app-text>").end();
        let start = self.text.len();
        write(self);
        let quoted = self.text.split_off(start);
        self.text.push_str(&quoted.replace("</", "<\\/"));
        self.styled(Tone::Faint, "</app-text>").end();
    }
}
