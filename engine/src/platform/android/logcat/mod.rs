//! The device's log: one stream for the whole run, of which only what concerns the app is kept.

mod crashes;
mod sieve;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use regex::regex;
use retap_store::{LogLine, Result, Signal, lock};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

pub use self::sieve::LogcatFilter;
use super::adb::{Device, Socket};
use crate::driver::Feed;

/// A crash report has no last line, so it is complete once it has not grown for this long.
const REPORT_QUIET: Duration = Duration::from_millis(150);
const OPENING_PATIENCE: Duration = Duration::from_secs(5);

/// A line in the `threadtime` or the `time` format.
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
    news: watch::Receiver<()>,
    _reading: AbortOnDropHandle<()>,
}

struct Shared {
    sieve: Mutex<LogcatFilter>,
    feed: Feed,
    news: watch::Sender<()>,
}

impl Shared {
    fn sieve(&self) -> MutexGuard<'_, LogcatFilter> {
        lock(&self.sieve)
    }

    /// The lock is held while signals are logged, so whoever sees a crash in the sieve finds it in the log.
    fn sift(&self, work: impl FnOnce(&mut LogcatFilter) -> Vec<Signal>) {
        let mut sieve = self.sieve();
        for signal in work(&mut sieve) {
            self.feed.signal(signal);
            self.news.send_replace(());
        }
    }
}

impl Logcat {
    /// Returns once the stream is live, so that nothing the app logs from then on is missed.
    pub async fn start(device: &Device, package: &str, feed: Feed) -> Result<Self> {
        let mut stream = BufReader::new(device.stream("logcat -v threadtime -T 1").await?);
        // `-T 1` starts with the last line from before the run, which is dropped.
        let (mut line, deadline) = (Vec::new(), Instant::now() + OPENING_PATIENCE);
        while let Ok(Ok(1..)) = timeout_at(deadline, stream.read_until(b'\n', &mut line)).await
            && parse_line(&String::from_utf8_lossy(&std::mem::take(&mut line))).is_none()
        {}
        let (sender, news) = watch::channel(());
        let shared = Arc::new(Shared {
            sieve: Mutex::new(LogcatFilter::new(package)),
            feed,
            news: sender,
        });
        Ok(Self {
            _reading: AbortOnDropHandle::new(tokio::spawn(follow(stream, Arc::clone(&shared)))),
            shared,
            news,
        })
    }

    pub fn sift(&self, work: impl FnOnce(&mut LogcatFilter) -> Vec<Signal>) {
        self.shared.sift(work);
    }

    pub fn sieve(&self) -> MutexGuard<'_, LogcatFilter> {
        self.shared.sieve()
    }

    /// Returns when a signal has been logged since the last call, or after `patience`.
    pub async fn news(&mut self, patience: Duration) {
        timeout(patience, self.news.changed()).await.ok();
    }

    /// Waits for a crash report that is due.
    pub async fn await_crash(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while self.sieve().fatal.is_none()
            && timeout_at(deadline, self.news.changed()).await.is_ok()
        {}
    }
}

async fn follow(mut stream: BufReader<Socket>, shared: Arc<Shared>) {
    let (mut line, mut report_ends) = (Vec::new(), None);
    loop {
        tokio::select! {
            // On a busy machine the rest of a report may be waiting unread when its time is up.
            biased;
            read = stream.read_until(b'\n', &mut line) => {
                if !matches!(read, Ok(1..)) {
                    break;
                }
                let Some(line) = parse_line(&String::from_utf8_lossy(&std::mem::take(&mut line))) else { continue };
                shared.sift(|sieve| {
                    let (before, signals) = (sieve.report_lines(), sieve.take(line));
                    if sieve.report_lines() != before {
                        report_ends = Some(Instant::now() + REPORT_QUIET);
                    }
                    signals
                });
            }
            () = tokio::time::sleep_until(report_ends.unwrap_or_else(Instant::now)), if report_ends.is_some() => {
                report_ends = None;
                shared.sift(LogcatFilter::finish_reports);
            }
        }
    }
    shared.sift(LogcatFilter::finish_reports);
    shared.sift(|_| {
        vec![Signal::Dropped {
            what: STREAM_ENDED.into(),
        }]
    });
}

/// What is dropped when the stream ends before the run does.
pub const STREAM_ENDED: &str = "the rest of logcat";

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
