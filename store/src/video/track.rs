//! Feeds frames to the helper while a run records. Losing the helper loses only the video.
//!
//! `retap-video encode` writes the MP4 to its standard output. Each frame on its standard input is a
//! tag byte, its moment as a big-endian u64, its length as a big-endian u32, and its bytes.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

/// Frames of motion are dropped while this many wait for the helper.
const MAX_BACKLOG: usize = 2;

pub enum Frame {
    /// The PNG or JPEG of a settled screen. It becomes a keyframe and is never dropped.
    Settled(Vec<u8>),
    /// A PNG or JPEG from between screens.
    Motion(Vec<u8>),
}

pub(crate) struct Track {
    helper: Child,
    queue: Sender<(u8, u64, Vec<u8>)>,
    feeder: JoinHandle<()>,
    backlog: Arc<AtomicUsize>,
    last_ms: Option<u64>,
}

impl Track {
    pub fn start(path: &Path) -> Option<Self> {
        let helper = super::helper()?;
        let output = File::create_new(path).ok()?;
        // The helper inherits the lock, so a sealer can tell when it has finished.
        output.lock().ok()?;
        let mut command = Command::new(helper);
        // In a group of its own, Ctrl-C does not cut it short; it ends when its input does.
        command.arg("encode").stdin(Stdio::piped()).stdout(output).stderr(Stdio::null()).process_group(0);
        let mut helper = command.spawn().ok()?;
        let mut input = helper.stdin.take()?;
        let (queue, frames) = mpsc::channel::<(u8, u64, Vec<u8>)>();
        let backlog = Arc::new(AtomicUsize::new(0));
        let waiting = Arc::clone(&backlog);
        let feeder = std::thread::spawn(move || {
            for (tag, at_ms, bytes) in frames {
                let header = [&[tag][..], &at_ms.to_be_bytes(), &(bytes.len() as u32).to_be_bytes()].concat();
                if input.write_all(&header).and_then(|()| input.write_all(&bytes)).is_err() {
                    return;
                }
                waiting.fetch_sub(1, Ordering::Relaxed);
            }
        });
        Some(Self { helper, queue, feeder, backlog, last_ms: None })
    }

    /// Returns the frame's moment, which is after that of every frame before it.
    pub fn push(&mut self, now_ms: u64, frame: Frame) -> Option<u64> {
        let (tag, bytes) = match frame {
            Frame::Settled(bytes) => (b'S', bytes),
            Frame::Motion(_) if self.backlog.load(Ordering::Relaxed) >= MAX_BACKLOG => return None,
            Frame::Motion(bytes) => (b'M', bytes),
        };
        let at_ms = self.last_ms.map_or(now_ms, |last| now_ms.max(last + 1));
        self.backlog.fetch_add(1, Ordering::Relaxed);
        self.queue.send((tag, at_ms, bytes)).ok()?;
        self.last_ms = Some(at_ms);
        Some(at_ms)
    }

    /// Holds the last frame until `at_ms` and waits for the helper.
    pub fn finish(mut self, at_ms: u64) {
        self.queue.send((b'E', at_ms, Vec::new())).ok();
        drop(self.queue);
        self.feeder.join().ok();
        self.helper.wait().ok();
    }
}
