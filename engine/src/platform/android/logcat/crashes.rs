//! Collects reports of Java crashes, native crashes and ANRs. Each is a run of lines from one thread.

use retap_store::LogLine;

const MAX_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Java,
    Native,
    NotResponding,
}

/// The summary of a hang in which an input went unanswered, whichever part of the system reports it.
pub(super) const INPUT_TIMED_OUT: &str = "not responding: Input dispatching timed out";

/// Says whether the line is the window manager's word that the app has left an input unanswered.
///
/// It comes at once, whereas the activity manager first collects stack traces.
pub(super) fn is_input_timeout_of(line: &LogLine, package: &str) -> bool {
    let starts = ["ANR in ", "Input event dispatching timed out"];
    if line.tag != "WindowManager" || !starts.iter().any(|start| line.text.starts_with(start)) {
        return false;
    }
    // The reason may name another app's window.
    let subject = line.text.split("Reason:").next().unwrap_or_default();
    subject.contains(&format!(" {package}/"))
}

pub(super) struct Report {
    kind: Kind,
    first: LogLine,
    pub lines: Vec<String>,
}

impl Report {
    pub fn begun_by(line: &LogLine) -> Option<Self> {
        let kind = match line.tag.as_str() {
            "AndroidRuntime" if line.text.starts_with("FATAL EXCEPTION") => Kind::Java,
            "DEBUG" if line.text.starts_with("*** *** ***") => Kind::Native,
            "ActivityManager" if line.text.starts_with("ANR in ") => Kind::NotResponding,
            _ => return None,
        };
        Some(Self {
            kind,
            first: line.clone(),
            lines: vec![line.text.clone()],
        })
    }

    pub fn is_continued_by(&self, line: &LogLine) -> bool {
        line.tid == self.first.tid && line.tag == self.first.tag && line.level == self.first.level
    }

    pub fn add(&mut self, line: &LogLine) {
        if self.lines.len() < MAX_LINES {
            self.lines.push(line.text.clone());
        }
    }

    /// Returns the name of the process that the report is about.
    ///
    /// The writer's process id does not tell, because the system writes native crashes and ANRs.
    pub fn process(&self) -> Option<&str> {
        self.lines.iter().find_map(|line| match self.kind {
            Kind::Java => line.strip_prefix("Process: ")?.split(',').next(),
            Kind::Native => line.split_once(">>> ")?.1.split(" <<<").next(),
            Kind::NotResponding => line.strip_prefix("ANR in ")?.split(' ').next(),
        })
    }

    /// Returns a summary without ids and addresses, so that one cause reads the same in every run.
    pub fn message(&self) -> String {
        let after = |prefix: &str| self.lines.iter().find_map(|line| line.strip_prefix(prefix));
        match self.kind {
            Kind::Java => self.lines.get(2).unwrap_or(&self.first.text).clone(),
            Kind::Native => {
                let signal = after("signal ")
                    .and_then(|signal| signal.split(',').next())
                    .unwrap_or("unknown");
                match after("Abort message: ") {
                    Some(abort) => format!("native crash: signal {signal}: {abort}"),
                    None => format!("native crash: signal {signal}"),
                }
            }
            Kind::NotResponding => {
                let reason = after("Reason: ").and_then(|reason| reason.split(" (").next());
                format!(
                    "not responding: {}",
                    reason.unwrap_or("no reason was logged")
                )
            }
        }
    }
}
