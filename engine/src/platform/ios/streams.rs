//! Follows the app's log and the frames for the video while a run lasts.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::{io, mem};

use retap_store::video::Frame;
use retap_store::{LogLine, Result, Signal, lock};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use super::simctl;
use crate::driver::Feed;
use crate::support::process::Supervised;

const MAX_LOG_LINES: usize = 20_000;
const MAX_FRAME_BYTES: usize = 32 << 20;
const MAX_HEADER_BYTES: u64 = 1024;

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

impl Entry {
    fn is_error(&self) -> bool {
        self.message_type == "Error"
            || self.message_type == "Fault"
            || self.event_message.contains("Fatal error")
            || self.event_message.contains("Terminating app due to")
    }

    fn into_line(self) -> LogLine {
        let level = if self.is_error() { "E" } else { "I" };
        LogLine {
            time: self.timestamp,
            pid: self.pid,
            level: level.into(),
            tag: self.subsystem,
            text: self.event_message,
            ..LogLine::default()
        }
    }
}

impl Log {
    pub fn follow(udid: &str, process: &str, feed: Feed) -> Result<Self> {
        // Apple's frameworks also log a great deal from inside the app. Only their faults are useful.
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
        let shared_last_error = Arc::clone(&last_error);
        let mut line_count = 0;
        let stream = Supervised::start_reading(command, move |line| {
            let Ok(entry) = serde_json::from_str::<Entry>(line) else {
                return;
            };
            if entry.is_error() {
                lock(&shared_last_error).clone_from(&entry.event_message);
            }
            line_count += 1;
            if line_count <= MAX_LOG_LINES {
                feed.signal(Signal::Log(entry.into_line()));
            } else if line_count == MAX_LOG_LINES + 1 {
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
        mem::take(&mut lock(&self.last_error))
    }
}

/// Feeds the agent's MJPEG stream to the video. If that fails, the video still has each idle screen.
pub(super) fn follow_frames(address: SocketAddr, feed: Feed) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        if let Err(error) = stream_frames(address, &feed).await {
            debug!(cause = ?error.kind(), "the video stream ended");
        }
    }))
}

async fn stream_frames(address: SocketAddr, feed: &Feed) -> io::Result<()> {
    let mut stream = BufReader::new(TcpStream::connect(address).await?);
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
    let mut previous = Vec::new();
    loop {
        let length = read_frame_length(&mut stream).await?;
        let mut jpeg = vec![0; length];
        stream.read_exact(&mut jpeg).await?;
        // The agent sends frames of a still screen too.
        if jpeg != previous {
            feed.frame(Frame::Motion(jpeg.clone()));
            previous = jpeg;
        }
    }
}

/// Reads up to the end of the next block of headers that has a `Content-Length`, and returns that.
async fn read_frame_length(stream: &mut BufReader<TcpStream>) -> io::Result<usize> {
    let mut content_length = None;
    loop {
        let mut line = String::new();
        let mut limited = (&mut *stream).take(MAX_HEADER_BYTES);
        if limited.read_line(&mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some(value) = line.strip_prefix("Content-Length:") {
            match value.trim().parse() {
                Ok(length) if length <= MAX_FRAME_BYTES => content_length = Some(length),
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        } else if line.trim().is_empty()
            && let Some(length) = content_length
        {
            return Ok(length);
        }
    }
}
