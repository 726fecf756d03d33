//! Shows a test that was written from a run, and what it needs in order to run.

use retap_replay::export::Exported;
use retap_store::text::counted;

use super::output::{Present, Terminal, Tone};

impl Present for Exported {
    fn present(&self, out: &mut Terminal) {
        for path in self.flow.iter().chain(&self.playwright) {
            out.styled(Tone::Good, "exported ").plain(path.display());
        }
        let extent = format!("  {} of run {}", counted(self.steps, "step"), self.run_id);
        out.styled(Tone::Faint, extent).end();
        if let Some(failure) = &self.failure {
            out.plain("It fails until this is fixed: ").line(failure);
        }
        for warning in &self.warnings {
            out.styled(Tone::Warning, "warning: ").lines(warning);
        }
        if self.playwright.is_some() && !self.variables.is_empty() {
            let note = format!(
                "the test reads {} from the environment",
                self.variables.join(", ")
            );
            out.styled(Tone::Faint, note).end();
        } else {
            present_variables(out, &self.variables);
        }
    }
}

/// Says how to give a Flow the variables that it needs.
pub fn present_variables(out: &mut Terminal, variables: &[String]) {
    for variable in variables {
        let option = match variable.as_str() {
            "TEST_EMAIL" => "RETAP_EMAIL or --email".to_owned(),
            "TEST_PASSWORD" => "RETAP_PASSWORD or --password".to_owned(),
            other => format!("--secret {other}=VALUE"),
        };
        out.styled(
            Tone::Faint,
            format_args!("`run` takes ${variable} from {option}"),
        )
        .end();
    }
}
