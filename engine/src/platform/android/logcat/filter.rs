//! Picks the app's lines and crashes out of the whole device's log.

use std::collections::{HashSet, VecDeque};
use std::mem;

use retap_store::{LogLine, Signal};

use super::crashes::{INPUT_TIMED_OUT, Report, is_input_timeout_of};
use crate::platform::android::status::is_process_of;

/// How many lines are held back in case their writer turns out to be the app.
const MAX_UNCLAIMED: usize = 4000;
const MAX_LINES_PER_INPUT: usize = 20_000;

#[derive(Default)]
pub struct LogcatFilter {
    package: String,
    processes: HashSet<u32>,
    /// Recent lines of processes that are not known to be the app's.
    unclaimed: VecDeque<LogLine>,
    /// The crash reports that may still grow.
    reports: Vec<Report>,
    lines_since_input: usize,
    /// What killed or hung the app's main process since it was last launched.
    crash: Option<String>,
    /// The app's own "Fatal signal" line, which stands in if the system writes no crash report.
    fatal_signal: Option<String>,
    /// A hang has been reported, and the activity manager's report of the same hang may follow.
    expects_hang_report: bool,
    /// A hang has been reported since the app was last launched.
    has_hung: bool,
}

impl LogcatFilter {
    pub fn new(package: &str) -> Self {
        Self {
            package: package.to_owned(),
            ..Self::default()
        }
    }

    /// Takes the device's next line, and returns the signals to log for it.
    pub fn take(&mut self, mut line: LogLine) -> Vec<Signal> {
        let mut signals = Vec::new();
        self.add_to_reports(&line, &mut signals);
        if is_input_timeout_of(&line, &self.package) {
            signals.extend(self.report_hang(&line.text));
        }
        if let Some(pid) = self.started_process(&line) {
            signals.extend(self.learn(&[pid]));
        }
        if self.processes.contains(&line.pid) {
            self.keep(line, &mut signals);
        } else if line.tag.starts_with("Activity") && self.is_named_in(&line.text) {
            line.foreign = true;
            self.keep(line, &mut signals);
        } else {
            if self.unclaimed.len() == MAX_UNCLAIMED {
                self.unclaimed.pop_front();
            }
            self.unclaimed.push_back(line);
        }
        signals
    }

    fn add_to_reports(&mut self, line: &LogLine, signals: &mut Vec<Signal>) {
        let continued = self
            .reports
            .iter()
            .position(|report| report.is_continued_by(line));
        if let Some(new_report) = Report::begun_by(line) {
            // A thread that begins a report has finished its previous one.
            if let Some(position) = continued {
                let previous = self.reports.remove(position);
                self.finish_report(&previous, signals);
            }
            self.reports.push(new_report);
        } else if let Some(position) = continued {
            self.reports[position].add(line);
        }
    }

    /// Notes that the processes are the app's, and returns what they have logged so far.
    pub fn learn(&mut self, processes: &[u32]) -> Vec<Signal> {
        let mut signals = Vec::new();
        if processes.iter().all(|pid| self.processes.contains(pid)) {
            return signals;
        }
        self.processes.extend(processes);
        for line in mem::take(&mut self.unclaimed) {
            if processes.contains(&line.pid) {
                self.keep(line, &mut signals);
            } else {
                self.unclaimed.push_back(line);
            }
        }
        signals
    }

    /// Ends all open reports, and returns a signal for each that is about the app.
    pub fn finish_reports(&mut self) -> Vec<Signal> {
        let mut signals = Vec::new();
        for report in mem::take(&mut self.reports) {
            self.finish_report(&report, &mut signals);
        }
        signals
    }

    /// Makes a crash of the app's "Fatal signal" line, unless the system has reported one.
    pub(crate) fn report_fatal_signal(&mut self) -> Vec<Signal> {
        if self.has_crash() {
            return Vec::new();
        }
        let Some(detail) = self.fatal_signal.take() else {
            return Vec::new();
        };
        let message = "native crash".to_owned();
        self.crash = Some(message.clone());
        vec![Signal::Crash { message, detail }]
    }

    /// Makes a crash of the first sign that the app has left an input unanswered.
    pub(crate) fn report_hang(&mut self, detail: &str) -> Vec<Signal> {
        if mem::replace(&mut self.has_hung, true) {
            return Vec::new();
        }
        self.expects_hang_report = true;
        self.crash = Some(INPUT_TIMED_OUT.into());
        vec![Signal::Crash {
            message: INPUT_TIMED_OUT.into(),
            detail: detail.to_owned(),
        }]
    }

    pub(super) fn has_crash(&self) -> bool {
        self.crash.is_some()
    }

    /// Takes the cause of the main process's crash, if it has crashed.
    pub(crate) fn take_crash(&mut self) -> Option<String> {
        self.crash.take()
    }

    /// Forgets how the app's previous process ended. Call this before a launch.
    pub(crate) fn forget_crash(&mut self) {
        self.crash = None;
        self.fatal_signal = None;
        self.has_hung = false;
    }

    /// Returns the number of lines in the open reports, which changes whenever one grows.
    pub(super) fn report_lines(&self) -> usize {
        self.reports.iter().map(|report| report.lines.len()).sum()
    }

    /// Says whether an open report is about the app's main process.
    pub(crate) fn is_reporting_on_app(&self) -> bool {
        self.reports
            .iter()
            .any(|report| report.process() == Some(&self.package))
    }

    /// Starts to count lines again. Call this at each input.
    pub(crate) fn reset_line_limit(&mut self) {
        self.lines_since_input = 0;
    }

    fn finish_report(&mut self, report: &Report, signals: &mut Vec<Signal>) {
        let Some(process) = report.process() else {
            return;
        };
        if !is_process_of(process, &self.package) {
            return;
        }
        // It may come after a relaunch, and must not be taken for a hang of the new process.
        if report.message().starts_with(INPUT_TIMED_OUT) && mem::take(&mut self.expects_hang_report)
        {
            return;
        }
        if process == self.package {
            self.has_hung |= report.message().starts_with("not responding");
            self.crash = Some(report.message());
        }
        signals.push(Signal::Crash {
            message: report.message(),
            detail: report.lines.join("\n"),
        });
    }

    fn keep(&mut self, line: LogLine, signals: &mut Vec<Signal>) {
        if line.tag == "libc" && line.text.starts_with("Fatal signal") {
            self.fatal_signal = Some(line.text.clone());
        }
        self.lines_since_input += 1;
        if self.lines_since_input <= MAX_LINES_PER_INPUT {
            signals.push(Signal::Log(line));
        } else if self.lines_since_input == MAX_LINES_PER_INPUT + 1 {
            signals.push(Signal::Dropped {
                what: "logcat lines".into(),
            });
        }
    }

    /// Returns the id in `Start proc 4242:com.example.app/u0a123 for ...`, if it names the app.
    fn started_process(&self, line: &LogLine) -> Option<u32> {
        if line.tag != "ActivityManager" {
            return None;
        }
        let (pid, rest) = line.text.strip_prefix("Start proc ")?.split_once(':')?;
        let process = rest.split('/').next().unwrap_or(rest);
        if !is_process_of(process, &self.package) {
            return None;
        }
        pid.parse().ok()
    }

    fn is_named_in(&self, text: &str) -> bool {
        let is_separator =
            |character: char| !character.is_alphanumeric() && !"._".contains(character);
        text.split(is_separator).any(|word| word == self.package)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(pid: u32, tag: &str, text: &str) -> LogLine {
        LogLine {
            pid,
            tid: pid,
            level: "E".into(),
            tag: tag.into(),
            text: text.into(),
            ..LogLine::default()
        }
    }

    #[test]
    fn lines_from_before_the_process_was_known_are_recovered_and_others_are_not() {
        let mut filter = LogcatFilter::new("a.b");
        assert!(
            filter.take(line(7, "Boot", "early")).is_empty()
                && filter.take(line(8, "Boot", "other")).is_empty()
        );
        assert!(
            filter
                .take(line(
                    1,
                    "ActivityManager",
                    "Start proc 8:a.b.c/u0a1 for service"
                ))
                .is_empty()
        );
        assert_eq!(filter.learn(&[7]), [Signal::Log(line(7, "Boot", "early"))]);
    }

    #[test]
    fn interleaved_crashes_go_to_their_own_apps_and_a_helper_process_is_not_fatal() {
        let mut filter = LogcatFilter::new("a.b");
        let crash = |process| {
            [
                "FATAL EXCEPTION: main".into(),
                format!("Process: {process}, PID: 1"),
                format!("Error in {process}"),
            ]
        };
        for (own, other) in crash("a.b:sync").iter().zip(crash("a.bc")) {
            filter.take(line(7, "AndroidRuntime", own));
            filter.take(line(8, "AndroidRuntime", &other));
        }
        let expected = Signal::Crash {
            message: "Error in a.b:sync".into(),
            detail: crash("a.b:sync").join("\n"),
        };
        assert_eq!(filter.finish_reports(), [expected]);
        assert_eq!(filter.take_crash(), None);
    }

    #[test]
    fn both_reports_of_a_hang_make_one_crash_even_across_a_relaunch() {
        let mut filter = LogcatFilter::new("a.b");
        let other = "ANR in Window{1 u0 c.d/c.d.Main}. Reason:waiting for a.b/a.b.Main";
        assert!(filter.take(line(1, "WindowManager", other)).is_empty());
        let first = "ANR in ActivityRecord{5d1 u0 a.b/.Main t9}.  Reason: no focused window";
        assert_eq!(filter.take(line(1, "WindowManager", first)).len(), 1);
        assert_eq!(filter.take_crash().as_deref(), Some(INPUT_TIMED_OUT));
        filter.forget_crash();
        for text in [
            "ANR in a.b (a.b/.Main)",
            "Reason: Input dispatching timed out (5001ms)",
        ] {
            filter.take(line(1, "ActivityManager", text));
        }
        assert!(filter.finish_reports().is_empty() && !filter.has_crash());
    }

    #[test]
    fn a_flood_is_cut_off_with_one_notice_until_the_next_input() {
        let mut filter = LogcatFilter::new("a.b");
        filter.learn(&[7]);
        let signals: Vec<_> = (0..MAX_LINES_PER_INPUT * 2)
            .flat_map(|_| filter.take(line(7, "Loop", "")))
            .collect();
        assert_eq!(
            signals[MAX_LINES_PER_INPUT..],
            [Signal::Dropped {
                what: "logcat lines".into()
            }]
        );
        filter.reset_line_limit();
        assert_eq!(filter.take(line(7, "Loop", "")).len(), 1);
    }
}
