//! A virtual X display, with a real pointer and keyboard.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const WIDTH: u64 = 1400;
const HEIGHT: u64 = 1100;
const BYTES_PER_PIXEL: u64 = 4;

/// An Xvfb server that ends when this is dropped.
pub struct Display {
    /// The value for `DISPLAY`.
    pub name: String,
    server: Child,
    /// Holds the screen's pixels.
    folder: TempDir,
}

impl Display {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let size = format!("{WIDTH}x{HEIGHT}x24");
        let mut server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-nolisten", "tcp", "-noreset"])
            // Under load, a key may stay down for long enough to repeat.
            .args(["-r", "-screen", "0", &size, "-fbdir"])
            .arg(folder.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("Xvfb is installed; run `scripts/setup test`");
        // It prints the number that it chose once it takes connections.
        let mut number = String::new();
        let mut stdout = BufReader::new(server.stdout.take().unwrap());
        stdout.read_line(&mut number).unwrap();
        let display = Self {
            name: format!(":{}", number.trim()),
            server,
            folder,
        };
        assert!(!number.is_empty(), "Xvfb did not start");
        display
    }

    pub fn xdotool(&self, arguments: &[&str]) {
        let status = Command::new("xdotool")
            .args(arguments)
            .env("DISPLAY", &self.name)
            .status()
            .expect("xdotool is installed; run `scripts/setup test`");
        assert!(status.success(), "xdotool {arguments:?}");
    }

    /// The red, green and blue of a pixel.
    pub fn colour_at(&self, x: u64, y: u64) -> [u8; 3] {
        let screen = File::open(self.folder.path().join("Xvfb_screen0")).unwrap();
        let header = screen.metadata().unwrap().len() - WIDTH * HEIGHT * BYTES_PER_PIXEL;
        let mut pixel = [0; 3];
        let offset = header + (y * WIDTH + x) * BYTES_PER_PIXEL;
        screen.read_exact_at(&mut pixel, offset).unwrap();
        pixel.reverse();
        pixel
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        // Unlike a kill, this lets it remove its socket.
        kill_process(Pid::from_child(&self.server), Signal::TERM).ok();
        self.server.wait().ok();
    }
}
