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
const PATIENCE: Duration = Duration::from_secs(20);

pub enum Frame {
    /// The PNG or JPEG of a settled screen. It becomes a keyframe.
    Settled(Vec<u8>),
    /// A PNG or JPEG from between screens. It is dropped if it would slow the run down.
    Motion(Vec<u8>),
    /// One picture of a device's H.264 stream, in Annex B form. Later ones build on it, so the helper sees them all.
    Streamed(Vec<u8>),
}

pub(crate) struct Track {
    helper: Child,
    spool: PathBuf,
    /// The files that the helper has not been seen to remove, oldest first.
    waiting: VecDeque<PathBuf>,
    last: Option<(u64, Hash)>,
}

impl Track {
    pub fn start(path: &Path) -> Option<Self> {
        let mut command = super::command("encode").ok()?;
        let (output, spool) = (File::create_new(path).ok()?, path.with_extension("frames"));
        // The helper inherits the lock, so a sealer can tell when it has finished.
        output.lock().ok()?;
        fs::create_dir(&spool).ok()?;
        // In a group of its own, Ctrl-C does not cut it short; it ends when its input does.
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

    /// Returns the frame's moment, which is after that of every frame before it.
    pub fn push(&mut self, now_ms: u64, frame: Frame) -> Option<u64> {
        self.helper.stdin.as_ref()?;
        let (word, bytes) = match frame {
            Frame::Settled(bytes) if self.backlog() < MAX_BACKLOG => ("settled", bytes),
            Frame::Motion(bytes) if self.adds_motion(now_ms, &bytes) => ("motion", bytes),
            Frame::Streamed(bytes) if self.backlog() < MAX_BACKLOG / 2 => ("streamed", bytes),
            _ => return None,
        };
        let at_ms = self
            .last
            .map_or(now_ms, |(last_ms, _)| now_ms.max(last_ms + 1));
        let path = self.spool.join(at_ms.to_string());
        fs::write(&path, &bytes).ok()?;
        self.tell(word, at_ms)?;
        self.waiting.push_back(path);
        self.last = Some((at_ms, Hash::of(&bytes)));
        Some(at_ms)
    }

    /// Holds the last frame until `at_ms` and waits for the helper, for as long as it makes progress.
    pub fn finish(mut self, at_ms: u64) {
        self.tell("end", at_ms);
        let Self {
            mut helper,
            mut waiting,
            ..
        } = self;
        let (pid, (exited, exit)) = (Pid::from_child(&helper), mpsc::channel());
        std::thread::spawn(move || exited.send(helper.wait()));
        while exit.recv_timeout(PATIENCE).is_err() {
            let before = waiting.len();
            waiting.retain(|path| path.exists());
            if waiting.len() == before {
                kill_process(pid, Signal::KILL).ok();
                return;
            }
        }
    }

    fn adds_motion(&mut self, now_ms: u64, bytes: &[u8]) -> bool {
        self.last.is_none_or(|(last_ms, hash)| {
            now_ms >= last_ms + MOTION_INTERVAL_MS && hash != Hash::of(bytes)
        }) && self.backlog() < MOTION_BACKLOG
    }

    fn backlog(&mut self) -> usize {
        while self.waiting.pop_front_if(|path| !path.exists()).is_some() {}
        self.waiting.len()
    }

    /// Gives up on a helper that has gone.
    fn tell(&mut self, word: &str, at_ms: u64) -> Option<()> {
        let mut input = self.helper.stdin.take()?;
        input
            .write_all(format!("{word} {at_ms}\n").as_bytes())
            .ok()?;
        self.helper.stdin = Some(input);
        Some(())
    }
}
