//! `retap-video encode SPOOL`: turns the frames that a run spools into its video.

use std::fs;
use std::io;
use std::path::Path;

use ffmpeg_next::codec::Id;
use ffmpeg_next::frame;

use crate::Result;
use crate::movie::Movie;
use crate::picture::{self, Converter, Decoder, Size};

/// The app under test comes first, but any lower and a busy machine would keep a run from ending.
const NICENESS: i32 = 5;
const MAX_SIDE: u32 = 4096;
/// Frames of motion may be reduced, so this many are held back in hope of a screenshot to take the size from.
const MAX_HELD: usize = 100;
/// A device streams up to 120 pictures a second. All are decoded, but they are encoded no closer than this.
const STREAMED_INTERVAL_MS: i64 = 80;
const STREAMED_CONVERTER: usize = 2;

struct Spooled {
    at_ms: i64,
    is_settled: bool,
    is_streamed: bool,
    bytes: Vec<u8>,
}

pub fn run(spool: &Path) -> Result<()> {
    rustix::process::nice(NICENESS).ok();
    let mut recording = Recording {
        jpeg: Decoder::new(Id::MJPEG)?,
        converters: Default::default(),
        h264: Decoder::new(Id::H264)?,
        held: Vec::new(),
        movie: None,
        last_ms: None,
        skipped: None,
    };
    let mut end_ms = None;
    for line in io::stdin().lines().map_while(io::Result::ok) {
        let (word, moment) = line
            .split_once(' ')
            .ok_or("a line of input has no moment")?;
        let at_ms = moment.parse()?;
        if word == "end" {
            end_ms = Some(at_ms);
            break;
        }
        let path = spool.join(moment);
        recording.add(Spooled {
            at_ms,
            is_settled: word == "settled",
            is_streamed: word == "streamed",
            bytes: fs::read(&path)?,
        })?;
        fs::remove_file(path)?;
    }
    recording.finish(end_ms)
}

struct Recording {
    jpeg: Decoder,
    /// For JPEG, PNG and H.264, which alternate and differ in format.
    converters: [Converter; 3],
    h264: Decoder,
    held: Vec<Spooled>,
    movie: Option<(Movie, Size)>,
    last_ms: Option<i64>,
    /// The latest streamed picture, if it came too soon to be encoded. It is after all if the screen then stood still.
    skipped: Option<(i64, frame::Video)>,
}

impl Recording {
    fn add(&mut self, frame: Spooled) -> Result<()> {
        let most_held = if frame.is_streamed {
            MAX_HELD * 20
        } else {
            MAX_HELD
        };
        if self.movie.is_none() && !frame.is_settled && self.held.len() < most_held {
            self.held.push(frame);
            return Ok(());
        }
        self.write(&frame)
    }

    /// A frame that cannot be decoded is left out; the first that can gives the video its size.
    fn write(&mut self, frame: &Spooled) -> Result<()> {
        let (converter, decoded) = match &frame.bytes {
            bytes if frame.is_streamed => (STREAMED_CONVERTER, self.h264.decode(bytes)),
            bytes if bytes.starts_with(b"\x89PNG") => (1, picture::from_png(bytes)),
            bytes => (0, self.jpeg.decode(bytes)),
        };
        let Ok(picture) = decoded else { return Ok(()) };
        if self.movie.is_none() {
            self.start(&picture, frame.at_ms)?;
        }
        let Some((movie, area)) = &mut self.movie else {
            return Ok(());
        };
        if let Some((at_ms, still)) = self
            .skipped
            .take()
            .filter(|(at_ms, _)| frame.at_ms - at_ms >= STREAMED_INTERVAL_MS)
        {
            movie.add(
                at_ms,
                self.converters[STREAMED_CONVERTER].fit(&still, *area)?,
                false,
            )?;
        }
        if frame.is_streamed
            && self
                .last_ms
                .is_some_and(|last_ms| frame.at_ms - last_ms < STREAMED_INTERVAL_MS)
        {
            self.skipped = Some((frame.at_ms, picture));
            return Ok(());
        }
        self.last_ms = Some(frame.at_ms);
        match self.converters[converter].fit(&picture, *area) {
            Ok(picture) => movie.add(frame.at_ms, picture, frame.is_settled),
            Err(_) => Ok(()),
        }
    }

    fn start(&mut self, sample: &frame::Video, at_ms: i64) -> Result<()> {
        let size = (sample.width(), sample.height());
        let area = if size.0.max(size.1) > MAX_SIDE {
            picture::fitted(size, (MAX_SIDE, MAX_SIDE))
        } else {
            size
        };
        let mut movie = Movie::start(area)?;
        // Players count from the first frame, so one stands at zero to keep them on the log's clock.
        if self.held.first().map_or(at_ms, |first| first.at_ms) > 0 {
            movie.add(0, picture::blank(area), true)?;
        }
        self.movie = Some((movie, area));
        std::mem::take(&mut self.held)
            .iter()
            .try_for_each(|frame| self.write(frame))
    }

    fn finish(mut self, end_ms: Option<i64>) -> Result<()> {
        // A streamed picture needs those before it, so such frames are written from the first.
        while let Some(position) = self
            .held
            .iter()
            .position(|it| it.is_streamed)
            .or(self.held.len().checked_sub(1))
        {
            let sample = self.held.remove(position);
            self.write(&sample)?;
        }
        self.movie.map_or(Ok(()), |(movie, _)| movie.finish(end_ms))
    }
}
