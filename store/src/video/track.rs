//! Feeds frames to the helper while a run records. Losing the helper loses only the video.
//!
//! `retap-video encode SPOOL` writes the MP4 to its standard output. A frame is a file in the folder `SPOOL`,
//! named after its moment, and then a line on the helper's standard input: `settled MOMENT`, `motion MOMENT` or
//! `streamed MOMENT`. The helper removes the file once it is encoded. `end MOMENT` holds the last frame until then. As no frame
//! waits in retap's memory, the helper can finish the video after retap is killed.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::Hash;

/// Frames of motion are dropped while this many frames wait for the helper.
const MOTION_BACKLOG: usize = 2;
/// Past this the helper is taken to be stuck. Its input pipe holds this many lines, so writing never blocks.
const MAX_BACKLOG: usize = 800;
/// The least time from any frame to a frame of motion.
const MOTION_INTERVAL_MS: u64 = 80;
/// How long the end of a run waits for the helper to get through one more frame.
const FRAME_TIMEOUT: Duration = Duration::from_secs(20);

pub enum Frame {
    /// The PNG or JPEG of a settled screen. It becomes a keyframe.
    Settled(Vec<u8>),
    /// A PNG or JPEG from between screens. It is dropped if it would slow the run down.
    Motion(Vec<u8>),
    /// One picture of a device's H.264 stream, in Annex B form. Later ones build on it, so the helper sees them all.
    Streamed(Vec<u8>),
}

/// The video of one surface while it is being encoded.
pub(crate) struct Track {
    helper: Child,
    spool: PathBuf,
    /// The files that the helper has not been seen to remove, oldest first.
    waiting: VecDeque<PathBuf>,
    /// The time and the hash of the last frame.
    last: Option<(u64, Hash)>,
}

impl Track {
    /// Starts the helper. Returns `None` if it is missing or cannot be started.
    pub fn start(path: &Path) -> Option<Self> {
        let mut command = super::command("encode").ok()?;
        let output = File::create_new(path).ok()?;
        let spool = path.with_extension("frames");
        // The helper inherits the lock, so a sealer can tell when it has finished.
        output.lock().ok()?;
        fs::create_dir(&spool).ok()?;
        // The helper gets its own process group, so that Ctrl-C does not cut the video short. It
        // exits when its input closes.
        command
            .arg(&spool)
            .stdin(Stdio::piped())
            .stdout(output)
            .stderr(Stdio::null())
            .process_group(0);
        Some(Self {
            helper: command.spawn().ok()?,
            spool,
            waiting: VecDeque::new(),
            last: None,
        })
    }

    /// Adds a frame and returns its time, which is later than that of every frame before it.
    /// Returns `None` if the frame was dropped.
    pub fn push(&mut self, now_ms: u64, frame: Frame) -> Option<u64> {
        let is_helper_gone = self.helper.stdin.is_none();
        if is_helper_gone {
            return None;
        }
        let (command_name, bytes) = match frame {
            Frame::Settled(bytes) if self.backlog() < MAX_BACKLOG => ("settled", bytes),
            Frame::Motion(bytes) if self.accepts_motion(now_ms, &bytes) => ("motion", bytes),
            Frame::Streamed(bytes) if self.backlog() < MAX_BACKLOG / 2 => ("streamed", bytes),
            _ => return None,
        };
        let at_ms = self
            .last
            .map_or(now_ms, |(last_ms, _)| now_ms.max(last_ms + 1));
        let path = self.spool.join(at_ms.to_string());
        fs::write(&path, &bytes).ok()?;
        self.send_line(command_name, at_ms)?;
        self.waiting.push_back(path);
        self.last = Some((at_ms, Hash::of(&bytes)));
        Some(at_ms)
    }

    /// Holds the last frame until `at_ms` and waits for the helper, for as long as it makes progress.
    pub fn finish(mut self, at_ms: u64) {
        self.send_line("end", at_ms);
        let Self {
            mut helper,
            mut waiting,
            ..
        } = self;
        let pid = Pid::from_child(&helper);
        let (exit_sender, exit_receiver) = mpsc::channel();
        thread::spawn(move || exit_sender.send(helper.wait()));
        while exit_receiver.recv_timeout(FRAME_TIMEOUT).is_err() {
            let before = waiting.len();
            waiting.retain(|path| path.exists());
            if waiting.len() == before {
                kill_process(pid, Signal::KILL).ok();
                return;
            }
        }
    }

    fn accepts_motion(&mut self, now_ms: u64, bytes: &[u8]) -> bool {
        if let Some((last_ms, last_hash)) = self.last {
            let is_too_soon = now_ms < last_ms + MOTION_INTERVAL_MS;
            if is_too_soon || last_hash == Hash::of(bytes) {
                return false;
            }
        }
        self.backlog() < MOTION_BACKLOG
    }

    fn backlog(&mut self) -> usize {
        while self.waiting.front().is_some_and(|path| !path.exists()) {
            self.waiting.pop_front();
        }
        self.waiting.len()
    }

    /// Writes one line to the helper. If that fails, its input stays closed and no more frames are
    /// sent.
    fn send_line(&mut self, command_name: &str, at_ms: u64) -> Option<()> {
        let mut input = self.helper.stdin.take()?;
        input
            .write_all(format!("{command_name} {at_ms}\n").as_bytes())
            .ok()?;
        self.helper.stdin = Some(input);
        Some(())
    }
}
