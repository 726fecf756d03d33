//! `retap-video encode SPOOL`: turns the frames that a run spools into its video.

use std::fs;
use std::io;
use std::path::Path;

use ffmpeg_next::codec::Id;
use ffmpeg_next::frame;

use crate::Result;
use crate::movie::Movie;
use crate::picture::{self, Converter, Decoder, Size};

/// Gives the app under test priority. With more, a busy machine could keep a run from ending.
const NICENESS: i32 = 5;
const MAX_SIDE: u32 = 4096;
/// The video takes its size from a settled screenshot, because other frames may be scaled down.
/// This many frames are held back while waiting for one.
const MAX_HELD: usize = 100;
const MAX_HELD_STREAMED: usize = MAX_HELD * 20;
/// A device streams up to 120 pictures a second. All are decoded, but the encoded ones are at least
/// this far apart.
const STREAMED_INTERVAL_MS: i64 = 80;

struct SpooledFrame {
    at_ms: i64,
    is_settled: bool,
    is_streamed: bool,
    bytes: Vec<u8>,
}

/// The formats alternate, so each has its own converter to keep its tables.
#[derive(Default)]
struct Converters {
    jpeg: Converter,
    png: Converter,
    h264: Converter,
}

pub fn run(spool: &Path) -> Result<()> {
    rustix::process::nice(NICENESS).ok();
    let mut recording = Recording {
        jpeg: Decoder::new(Id::MJPEG)?,
        converters: Converters::default(),
        h264: Decoder::new(Id::H264)?,
        held: Vec::new(),
        movie: None,
        last_ms: None,
        skipped: None,
    };
    let mut end_ms = None;
    for line in io::stdin().lines().map_while(io::Result::ok) {
        let (kind, time) = line
            .split_once(' ')
            .ok_or("a line of input has no moment")?;
        let at_ms = time.parse()?;
        if kind == "end" {
            end_ms = Some(at_ms);
            break;
        }
        let path = spool.join(time);
        recording.add(SpooledFrame {
            at_ms,
            is_settled: kind == "settled",
            is_streamed: kind == "streamed",
            bytes: fs::read(&path)?,
        })?;
        fs::remove_file(path)?;
    }
    recording.finish(end_ms)
}

struct Recording {
    jpeg: Decoder,
    converters: Converters,
    h264: Decoder,
    held: Vec<SpooledFrame>,
    movie: Option<(Movie, Size)>,
    last_ms: Option<i64>,
    /// The latest streamed picture, if it came too soon to be encoded. It is encoded later if the
    /// screen then stays still.
    skipped: Option<(i64, frame::Video)>,
}

impl Recording {
    fn add(&mut self, frame: SpooledFrame) -> Result<()> {
        let max_held = if frame.is_streamed {
            MAX_HELD_STREAMED
        } else {
            MAX_HELD
        };
        if self.movie.is_none() && !frame.is_settled && self.held.len() < max_held {
            self.held.push(frame);
            return Ok(());
        }
        self.write(&frame)
    }

    /// A frame that cannot be decoded is left out; the first that can gives the video its size.
    fn write(&mut self, frame: &SpooledFrame) -> Result<()> {
        let is_png = frame.bytes.starts_with(b"\x89PNG");
        let decoded = if frame.is_streamed {
            self.h264.decode(&frame.bytes)
        } else if is_png {
            picture::from_png(&frame.bytes)
        } else {
            self.jpeg.decode(&frame.bytes)
        };
        let Ok(picture) = decoded else { return Ok(()) };
        if self.movie.is_none() {
            self.start(&picture, frame.at_ms)?;
        }
        let Some((movie, area)) = &mut self.movie else {
            return Ok(());
        };

        if let Some((skipped_ms, skipped)) = self.skipped.take()
            && frame.at_ms - skipped_ms >= STREAMED_INTERVAL_MS
        {
            let fitted = self.converters.h264.fit(&skipped, *area)?;
            movie.add(skipped_ms, fitted, false)?;
        }
        if frame.is_streamed
            && let Some(last_ms) = self.last_ms
            && frame.at_ms - last_ms < STREAMED_INTERVAL_MS
        {
            self.skipped = Some((frame.at_ms, picture));
            return Ok(());
        }

        self.last_ms = Some(frame.at_ms);
        let converter = if frame.is_streamed {
            &mut self.converters.h264
        } else if is_png {
            &mut self.converters.png
        } else {
            &mut self.converters.jpeg
        };
        match converter.fit(&picture, *area) {
            Ok(picture) => movie.add(frame.at_ms, picture, frame.is_settled),
            Err(_) => Ok(()),
        }
    }

    /// Starts the movie at the size of `sample`, and writes the frames that were held back.
    fn start(&mut self, sample: &frame::Video, at_ms: i64) -> Result<()> {
        let area = picture::limited((sample.width(), sample.height()), MAX_SIDE);
        let mut movie = Movie::start(area)?;
        // Players count from the first frame, so a blank one at zero keeps them on the log's clock.
        let first_ms = self.held.first().map_or(at_ms, |first| first.at_ms);
        if first_ms > 0 {
            movie.add(0, picture::blank(area), true)?;
        }
        self.movie = Some((movie, area));
        for frame in std::mem::take(&mut self.held) {
            self.write(&frame)?;
        }
        Ok(())
    }

    fn finish(mut self, end_ms: Option<i64>) -> Result<()> {
        // If no screenshot came, a held frame gives the size. A streamed picture needs those before
        // it, so the first one is tried. Otherwise the last frame is.
        while !self.held.is_empty() {
            let first_streamed = self.held.iter().position(|frame| frame.is_streamed);
            let position = first_streamed.unwrap_or(self.held.len() - 1);
            let sample = self.held.remove(position);
            self.write(&sample)?;
        }
        match self.movie {
            Some((movie, _)) => movie.finish(end_ms),
            None => Ok(()),
        }
    }
}
