//! What flows from a simulator while a run lasts: the app's log, and frames for the video.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use retap_store::video::Frame;
use retap_store::{LogLine, Result, Signal, lock};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::simctl;
use crate::driver::Feed;
use crate::support::process::Supervised;

const MAX_LOG_LINES: usize = 20_000;
const MAX_FRAME_BYTES: usize = 32 << 20;

/// Records the app's log until it is dropped.
pub(super) struct Log {
    last_error: Arc<Mutex<String>>,
    _stream: Supervised,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    event_message: String,
    message_type: String,
    timestamp: String,
    subsystem: String,
    #[serde(rename = "processID")]
    pid: u32,
}

impl Log {
    pub fn follow(udid: &str, process: &str, feed: Feed) -> Result<Self> {
        // Apple's frameworks log from inside the app too, at length; only their faults are of use.
        let predicate = format!(
            r#"process == "{}" AND (NOT subsystem BEGINSWITH "com.apple." OR messageType == fault)"#,
            process.replace('\\', r"\\").replace('"', r#"\""#)
        );
        let command = simctl::command(&[
            "spawn",
            udid,
            "log",
            "stream",
            "--style",
            "ndjson",
            "--predicate",
            &predicate,
        ]);
        let last_error = Arc::<Mutex<String>>::default();
        let (noted, mut count) = (Arc::clone(&last_error), 0);
        let stream = Supervised::start_reading(command, move |line| {
            let Ok(Entry {
                event_message: text,
                message_type,
                timestamp: time,
                subsystem: tag,
                pid,
            }) = serde_json::from_str(line)
            else {
                return;
            };
            let is_fatal = text.contains("Fatal error") || text.contains("Terminating app due to");
            let is_error = is_fatal || ["Error", "Fault"].contains(&&*message_type);
            if is_error {
                lock(&noted).clone_from(&text);
            }
            count += 1;
            if count <= MAX_LOG_LINES {
                let level = if is_error { "E" } else { "I" }.into();
                feed.signal(Signal::Log(LogLine {
                    time,
                    pid,
                    level,
                    tag,
                    text,
                    ..LogLine::default()
                }));
            } else if count == MAX_LOG_LINES + 1 {
                feed.signal(Signal::Dropped {
                    what: "log lines".into(),
                });
            }
        })?;
        Ok(Self {
            last_error,
            _stream: stream,
        })
    }

    pub fn take_last_error(&self) -> String {
        std::mem::take(&mut lock(&self.last_error))
    }
}

/// Feeds the agent's MJPEG stream to the video. Without it, the video still has every settled screen.
pub(super) fn follow_frames(address: SocketAddr, feed: Feed) -> AbortOnDropHandle<Option<()>> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut stream = BufReader::new(TcpStream::connect(address).await.ok()?);
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.ok()?;
        let (mut length, mut previous) = (None, Vec::new());
        loop {
            let mut line = String::new();
            (&mut stream)
                .take(1024)
                .read_line(&mut line)
                .await
                .ok()
                .filter(|count| *count > 0)?;
            if let Some(value) = line.strip_prefix("Content-Length:") {
                length = Some(
                    value
                        .trim()
                        .parse()
                        .ok()
                        .filter(|length| *length <= MAX_FRAME_BYTES)?,
                );
            } else if let Some(length) = length.take_if(|_| line.trim().is_empty()) {
                let mut jpeg = vec![0; length];
                stream.read_exact(&mut jpeg).await.ok()?;
                // The agent sends frames of a still screen too.
                if jpeg != previous {
                    feed.frame(Frame::Motion(jpeg.clone()));
                    previous = jpeg;
                }
            }
        }
    }))
}
