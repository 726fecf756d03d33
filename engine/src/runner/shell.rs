//! The `shell` step, which runs a project's own command, such as one that seeds its database.

use std::process::Command;
use std::time::Duration;

use retap_store::{Failure, FailureCode, files};

use super::Halt;
use super::attempt::Attempt;
use super::variables::MAX_VALUE_BYTES;
use crate::support::process::Supervised;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Runs the command in `$2` with its standard output in the file `$1`, apart from its warnings.
const CAPTURE_OUTPUT: &str = r#"exec /bin/sh -c "$2" > "$1""#;

impl Attempt<'_> {
    /// Variables reach the command through its environment, so their values are never read as code.
    pub(super) async fn shell(
        &mut self,
        script: &str,
        env: &[(String, String)],
        into: Option<&str>,
    ) -> Result<(), Halt> {
        let folder = self.catalogue.scratch()?;
        let output = folder.path().join("output");
        let mut command = Command::new("/bin/sh");
        command.arg("-c");
        if into.is_some() {
            command.args([CAPTURE_OUTPUT, "sh"]).arg(&output);
        }
        command.arg(self.recorder().secrets().reveal(script).as_ref());
        command.current_dir(&self.project_dir);
        command.env("RETAP_APP", self.surface.driver.surface().target);
        for (name, value) in env {
            command.env(name, self.recorder().secrets().reveal(value).as_ref());
        }

        self.surface.latest = None;
        let timeout = self
            .step
            .timeout_ms
            .map_or(DEFAULT_TIMEOUT, Duration::from_millis);
        let process = Supervised::start(command)?;
        if let Err(cause) = process.succeeded(timeout).await {
            return Err(failed(format!(
                "the command {cause}; {}",
                process.last_output()
            )));
        }
        let Some(name) = into else {
            return Ok(());
        };
        match files::read_text(&output, MAX_VALUE_BYTES as u64) {
            Ok(text) => self.set_variable(name, text.trim()),
            Err(_) => Err(failed(format!(
                "the command did not print text of at most {} MB",
                MAX_VALUE_BYTES >> 20
            ))),
        }
    }
}

fn failed(message: String) -> Halt {
    Failure::new(FailureCode::CommandFailed, message).into()
}
