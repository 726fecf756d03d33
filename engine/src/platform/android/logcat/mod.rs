//! Follows the device's log in one stream for the whole run, and keeps what concerns the app.
//!
//! This file reads and parses the lines, `filter` picks out the app's, and `crashes` joins lines
//! into crash reports.

mod crashes;
mod filter;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use regex::regex;
use retap_store::{LogLine, Result, Signal, lock};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

pub use self::filter::LogcatFilter;
use super::adb::{Device, Socket};
use crate::driver::Feed;

/// The time without a new line after which a crash report, which has no end marker, is complete.
const REPORT_QUIET: Duration = Duration::from_millis(150);
const OPENING_TIMEOUT: Duration = Duration::from_secs(5);

/// What the log says was dropped if the stream ends before the run does.
pub const STREAM_ENDED: &str = "the rest of logcat";

/// Parses a line in the `threadtime` or the `time` format.
pub fn parse_line(line: &str) -> Option<LogLine> {
    let threadtime = regex!(
        r"^(?<time>[0-9-]+ [0-9:.]+) +(?<pid>[0-9]+) +(?<tid>[0-9]+) (?<level>[VDIWEFA]) (?<tag>.*?) *:(?: |$)"
    );
    let time = regex!(
        r"^(?<time>[0-9-]+ [0-9:.]+) (?<level>[VDIWEFA])/(?<tag>.*?) *\( *(?<pid>[0-9]+)\):(?: |$)"
    );
    let line = line.trim_start().trim_end_matches(['\r', '\n']);
    let found = threadtime.captures(line).or_else(|| time.captures(line))?;
    let pid = found["pid"].parse().ok()?;
    Some(LogLine {
        time: found["time"].to_owned(),
        pid,
        tid: found
            .name("tid")
            .and_then(|tid| tid.as_str().parse().ok())
            .unwrap_or(pid),
        level: found["level"].to_owned(),
        tag: found["tag"].to_owned(),
        text: line[found[0].len()..].to_owned(),
        foreign: false,
    })
}

pub(super) struct Logcat {
    shared: Arc<Shared>,
    signal_logged: watch::Receiver<()>,
    _reader: AbortOnDropHandle<()>,
}

/// The state that the driver shares with the task that reads the stream.
struct Shared {
    filter: Mutex<LogcatFilter>,
    feed: Feed,
    signal_logged: watch::Sender<()>,
}

impl Shared {
    /// Runs `update` on the filter, and logs the signals that it returns.
    ///
    /// The lock is held while they are logged, so whoever sees a crash in the filter also finds it
    /// in the log.
    fn update_filter(&self, update: impl FnOnce(&mut LogcatFilter) -> Vec<Signal>) {
        let mut filter = lock(&self.filter);
        for signal in update(&mut filter) {
            self.feed.signal(signal);
            self.signal_logged.send_replace(());
        }
    }
}

impl Logcat {
    /// Starts to follow the log. It returns once the stream is live, so that no later line is missed.
    pub async fn start(device: &Device, package: &str, feed: Feed) -> Result<Self> {
        let mut stream = BufReader::new(device.stream("logcat -v threadtime -T 1").await?);
        skip_first_line(&mut stream).await;
        let (sender, receiver) = watch::channel(());
        let shared = Arc::new(Shared {
            filter: Mutex::new(LogcatFilter::new(package)),
            feed,
            signal_logged: sender,
        });
        let reader = tokio::spawn(follow(stream, Arc::clone(&shared)));
        Ok(Self {
            shared,
            signal_logged: receiver,
            _reader: AbortOnDropHandle::new(reader),
        })
    }

    /// Runs `update` on the filter, and logs the signals that it returns.
    pub fn update_filter(&self, update: impl FnOnce(&mut LogcatFilter) -> Vec<Signal>) {
        self.shared.update_filter(update);
    }

    pub fn filter(&self) -> MutexGuard<'_, LogcatFilter> {
        lock(&self.shared.filter)
    }

    /// Returns when a signal has been logged since the last call, or after `time_limit`.
    pub async fn wait_for_signal(&mut self, time_limit: Duration) {
        timeout(time_limit, self.signal_logged.changed()).await.ok();
    }

    /// Returns when the filter has seen the app crash, or after `time_limit`.
    pub async fn wait_for_crash(&mut self, time_limit: Duration) {
        let deadline = Instant::now() + time_limit;
        while !self.filter().has_crash() {
            let waited = timeout_at(deadline, self.signal_logged.changed()).await;
            if waited.is_err() {
                return;
            }
        }
    }
}

/// Discards the last line from before the run, with which `-T 1` starts the stream.
async fn skip_first_line(stream: &mut BufReader<Socket>) {
    let deadline = Instant::now() + OPENING_TIMEOUT;
    loop {
        let mut bytes = Vec::new();
        let read = timeout_at(deadline, stream.read_until(b'\n', &mut bytes)).await;
        if !matches!(read, Ok(Ok(1..))) {
            debug!("logcat sent no first line");
            return;
        }
        if parse_line(&String::from_utf8_lossy(&bytes)).is_some() {
            return;
        }
    }
}

async fn follow(mut stream: BufReader<Socket>, shared: Arc<Shared>) {
    // A read that is cancelled leaves a part of its line here, and the next read completes it.
    let mut bytes = Vec::new();
    let mut reports_end_at = None;
    loop {
        let reports_ended = sleep_until(reports_end_at.unwrap_or_else(Instant::now));
        tokio::select! {
            // On a busy machine the rest of a report may be waiting unread when its time is up.
            biased;
            read = stream.read_until(b'\n', &mut bytes) => {
                if !matches!(read, Ok(1..)) {
                    break;
                }
            }
            () = reports_ended, if reports_end_at.is_some() => {
                reports_end_at = None;
                shared.update_filter(LogcatFilter::finish_reports);
                continue;
            }
        }
        let line = parse_line(&String::from_utf8_lossy(&bytes));
        bytes.clear();
        let Some(line) = line else { continue };
        shared.update_filter(|filter| {
            let report_lines_before = filter.report_lines();
            let signals = filter.take(line);
            if filter.report_lines() != report_lines_before {
                reports_end_at = Some(Instant::now() + REPORT_QUIET);
            }
            signals
        });
    }
    debug!("the logcat stream ended before the run did");
    shared.update_filter(LogcatFilter::finish_reports);
    shared.update_filter(|_| {
        vec![Signal::Dropped {
            what: STREAM_ENDED.into(),
        }]
    });
}

#[cfg(test)]
mod tests {
    use super::parse_line;

    #[test]
    fn a_tag_may_hold_spaces_and_colons_and_a_text_may_be_empty() {
        let read = |line| parse_line(line).map(|line| (line.pid, line.tag, line.text));
        assert_eq!(
            read("01-02 03:04:05.678   12   13 I My Tag  : a: b\r\n"),
            Some((12, "My Tag".into(), "a: b".into()))
        );
        assert_eq!(
            read("01-02 03:04:05.678 12 13 W WM:Core:"),
            Some((12, "WM:Core".into(), String::new()))
        );
        assert_eq!(read("--------- beginning of main"), None);
    }
}
