//! Picks the app's lines and crashes out of the whole device's log.

use std::collections::{HashSet, VecDeque};

use retap_store::{LogLine, Signal};

use super::crashes::Report;
use crate::platform::android::status::is_process_of;

/// How many lines are held back in case their writer turns out to be the app.
const MAX_UNCLAIMED: usize = 4000;
const MAX_LINES_PER_INPUT: usize = 20_000;

#[derive(Default)]
pub struct LogcatFilter {
    package: String,
    processes: HashSet<u32>,
    unclaimed: VecDeque<LogLine>,
    reports: Vec<Report>,
    kept: usize,
    /// What killed or hung the app's main process since it was last launched.
    pub(crate) fatal: Option<String>,
    /// The app's own last words in a native crash, which stand in if the system writes no report.
    pub(crate) fatal_signal: Option<String>,
}

impl LogcatFilter {
    pub fn new(package: &str) -> Self {
        Self {
            package: package.to_owned(),
            ..Self::default()
        }
    }

    pub fn take(&mut self, line: LogLine) -> Vec<Signal> {
        let mut signals = Vec::new();
        let open = self
            .reports
            .iter()
            .position(|report| report.is_continued_by(&line));
        match (Report::begun_by(&line), open) {
            (Some(report), _) => {
                let earlier = open.map(|position| self.reports.remove(position));
                signals.extend(earlier.and_then(|earlier| self.conclude(&earlier)));
                self.reports.push(report);
            }
            (None, Some(position)) => self.reports[position].add(&line),
            (None, None) => {}
        }
        if let Some(pid) = self.started_process(&line) {
            signals.extend(self.learn(&[pid]));
        }
        if self.processes.contains(&line.pid) {
            signals.extend(self.keep(line));
        } else if line.tag.starts_with("Activity") && self.is_named_in(&line.text) {
            signals.extend(self.keep(LogLine {
                foreign: true,
                ..line
            }));
        } else {
            if self.unclaimed.len() == MAX_UNCLAIMED {
                self.unclaimed.pop_front();
            }
            self.unclaimed.push_back(line);
        }
        signals
    }

    /// Notes processes as the app's, and gives what they have logged so far.
    pub fn learn(&mut self, processes: &[u32]) -> Vec<Signal> {
        if processes.iter().all(|pid| self.processes.contains(pid)) {
            return Vec::new();
        }
        self.processes.extend(processes);
        let (own, other): (VecDeque<_>, _) = self
            .unclaimed
            .drain(..)
            .partition(|line| processes.contains(&line.pid));
        self.unclaimed = other;
        own.into_iter().filter_map(|line| self.keep(line)).collect()
    }

    pub fn finish_reports(&mut self) -> Vec<Signal> {
        std::mem::take(&mut self.reports)
            .iter()
            .filter_map(|report| self.conclude(report))
            .collect()
    }

    /// Changes whenever a report grows.
    pub(super) fn report_lines(&self) -> usize {
        self.reports.iter().map(|report| report.lines.len()).sum()
    }

    pub(crate) fn is_reporting_on_app(&self) -> bool {
        self.reports
            .iter()
            .any(|report| report.process() == Some(&self.package))
    }

    pub(crate) fn renew_allowance(&mut self) {
        self.kept = 0;
    }

    fn conclude(&mut self, report: &Report) -> Option<Signal> {
        let process = report
            .process()
            .filter(|process| is_process_of(process, &self.package))?;
        if process == self.package {
            self.fatal = Some(report.message());
        }
        Some(Signal::Crash {
            message: report.message(),
            detail: report.lines.join("\n"),
        })
    }

    fn keep(&mut self, line: LogLine) -> Option<Signal> {
        if line.tag == "libc" && line.text.starts_with("Fatal signal") {
            self.fatal_signal = Some(line.text.clone());
        }
        self.kept += 1;
        match self.kept.checked_sub(MAX_LINES_PER_INPUT) {
            None | Some(0) => Some(Signal::Log(line)),
            Some(1) => Some(Signal::Dropped {
                what: "logcat lines".into(),
            }),
            Some(_) => None,
        }
    }

    /// From `Start proc 4242:com.example.app/u0a123 for ...`.
    fn started_process(&self, line: &LogLine) -> Option<u32> {
        let (pid, rest) = line
            .text
            .strip_prefix("Start proc ")
            .filter(|_| line.tag == "ActivityManager")?
            .split_once(':')?;
        pid.parse()
            .ok()
            .filter(|_| is_process_of(rest.split('/').next().unwrap_or(rest), &self.package))
    }

    fn is_named_in(&self, text: &str) -> bool {
        text.split(|it: char| !it.is_alphanumeric() && !"._".contains(it))
            .any(|word| word == self.package)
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
        let mut sieve = LogcatFilter::new("a.b");
        assert!(
            sieve.take(line(7, "Boot", "early")).is_empty()
                && sieve.take(line(8, "Boot", "other")).is_empty()
        );
        assert!(
            sieve
                .take(line(
                    1,
                    "ActivityManager",
                    "Start proc 8:a.b.c/u0a1 for service"
                ))
                .is_empty()
        );
        assert_eq!(sieve.learn(&[7]), [Signal::Log(line(7, "Boot", "early"))]);
    }

    #[test]
    fn interleaved_crashes_go_to_their_own_apps_and_a_helper_process_is_not_fatal() {
        let mut sieve = LogcatFilter::new("a.b");
        let crash = |process| {
            [
                "FATAL EXCEPTION: main".into(),
                format!("Process: {process}, PID: 1"),
                format!("Error in {process}"),
            ]
        };
        for (own, other) in crash("a.b:sync").iter().zip(crash("a.bc")) {
            sieve.take(line(7, "AndroidRuntime", own));
            sieve.take(line(8, "AndroidRuntime", &other));
        }
        let expected = Signal::Crash {
            message: "Error in a.b:sync".into(),
            detail: crash("a.b:sync").join("\n"),
        };
        assert_eq!(
            (sieve.finish_reports(), sieve.fatal),
            (vec![expected], None)
        );
    }

    #[test]
    fn a_flood_is_cut_off_with_one_notice_until_the_next_input() {
        let mut sieve = LogcatFilter::new("a.b");
        sieve.learn(&[7]);
        let signals: Vec<_> = (0..MAX_LINES_PER_INPUT * 2)
            .flat_map(|_| sieve.take(line(7, "Loop", "")))
            .collect();
        assert_eq!(
            signals[MAX_LINES_PER_INPUT..],
            [Signal::Dropped {
                what: "logcat lines".into()
            }]
        );
        sieve.renew_allowance();
        assert_eq!(sieve.take(line(7, "Loop", "")).len(), 1);
    }
}
