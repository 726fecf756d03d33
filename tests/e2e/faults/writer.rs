//! Runs `log-writer`, and checks the store against what it printed.

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use retap_store::{Ending, EventKind, Run};
use retap_tests::{Sandbox, seeded_run};

use super::catalogue;

pub struct Writer {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    pub lines: Vec<String>,
}

impl Writer {
    pub fn command(sandbox: &Sandbox, mode: &str, seed: u64) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_log-writer"));
        command
            .arg(sandbox.home())
            .arg(sandbox.path(""))
            .args([mode, &seed.to_string()]);
        let helper_folder = retap_tests::binary().parent().unwrap().to_owned();
        let path = std::env::var_os("PATH").unwrap();
        command.env(
            "PATH",
            std::env::join_paths(
                [helper_folder]
                    .into_iter()
                    .chain(std::env::split_paths(&path)),
            )
            .unwrap(),
        );
        command.current_dir(sandbox.path(""));
        command
    }

    pub fn start(mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        Self {
            output: BufReader::new(process.stdout.take().unwrap()).lines(),
            process,
            lines: Vec::new(),
        }
    }

    /// Returns once it has printed a line with that ending.
    pub fn wait_for_line(&mut self, ending: &str) {
        while !self.lines.last().is_some_and(|line| line.ends_with(ending)) {
            let line = self
                .output
                .next()
                .unwrap_or_else(|| panic!("it ended after {:?}", self.lines.last()));
            self.lines.push(line.unwrap());
        }
    }

    /// Whether it was still running.
    pub fn kill(&mut self) -> bool {
        self.process.kill().unwrap();
        let status = self.wait();
        assert!(
            status.success() || status.signal() == Some(9),
            "{status} after {:?}",
            self.lines.last()
        );
        !status.success()
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.lines.extend(self.output.by_ref().map(Result::unwrap));
        self.process.wait().unwrap()
    }

    fn last_value_of(&self, word: &str) -> Option<&str> {
        self.lines
            .iter()
            .rev()
            .find_map(|line| line.strip_prefix(word)?.strip_prefix(' '))
    }

    pub fn has_promised(&self) -> bool {
        self.last_value_of("kept").is_some()
    }

    /// Reads the run as the next command would, and compares every event and blob with what was written.
    #[track_caller]
    pub fn check(&self, sandbox: &Sandbox, seed: u64) -> Option<Run> {
        let run = match catalogue(sandbox).open("latest") {
            Err(error)
                if !self.has_promised() && error.code == retap_store::FailureCode::RunNotFound =>
            {
                return None;
            }
            opened => {
                opened.unwrap_or_else(|error| panic!("after {:?}: {error}", self.lines.last()))
            }
        };
        run.verify().unwrap();
        let written: Vec<_> = seeded_run::events(seed).map(|(kind, _)| kind).collect();
        let kinds = run.events()[1..].iter().map(|event| &event.kind);
        let found: Vec<_> = kinds
            .filter(|kind| !matches!(kind, EventKind::Ended(_)))
            .cloned()
            .collect();
        assert!(
            written.starts_with(&found),
            "the run holds what was never written"
        );
        let kept = self
            .last_value_of("kept")
            .map_or(0, |seq| seq.parse().unwrap());
        assert!(
            found.len() >= kept,
            "event {kept} was acknowledged, but the run ends at {}",
            found.len()
        );
        if run.manifest().outcome == Some(Ending::Completed) {
            assert_eq!(found.len(), written.len());
        }
        if let Some(head) = self.last_value_of("sealed") {
            assert_eq!(run.manifest().head.to_string(), head);
        }
        Some(run)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
