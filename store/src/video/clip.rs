//! A recorded video, where it lies inside a bundle, and where each of its frames lies.
//!
//! The helper writes one `moof` box and one `mdat` box for each frame, with times in milliseconds. Stepping over
//! those costs one small read for each frame, far less than a general demuxer needs to open the file.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// Holds a frame's `moof` box and the start of its `mdat` box.
const PEEK_BYTES: usize = 192;
const MAX_SAMPLE_BYTES: u64 = 64 << 20;
/// The type of an H.264 unit that depends on the frames before it.
const PREDICTED_SLICE: u8 = 1;

pub struct Clip {
    pub(crate) file: Arc<File>,
    pub(crate) offset: u64,
    pub(crate) length: u64,
}

/// One frame, still compressed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at_ms: u64,
    pub is_key: bool,
    bytes: Range<u64>,
}

impl Clip {
    /// The bytes of the MP4.
    pub fn reader(&self) -> impl Read + '_ {
        self.part(0..self.length)
    }

    /// The MP4 up to its last whole frame. It differs from the file only if the helper was killed as it wrote.
    pub fn playable(&self) -> impl Read + '_ {
        let (samples, is_whole) = self.scan(u64::MAX);
        self.part(
            0..if is_whole {
                self.length
            } else {
                samples.last().map_or(0, |last| last.bytes.end)
            },
        )
    }

    /// Every whole frame, in order.
    pub fn samples(&self) -> Vec<Sample> {
        self.samples_until(u64::MAX)
    }

    /// Those up to the first that is later than `at_ms`.
    pub fn samples_until(&self, at_ms: u64) -> Vec<Sample> {
        self.scan(at_ms).0
    }

    /// The frame's units, each behind a start code in place of its length.
    pub(super) fn annex_b(&self, sample: &Sample) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.part(sample.bytes.clone()).read_to_end(&mut bytes)?;
        let mut position = 0;
        while let Some(length) = bytes.get_mut(position..).and_then(<[u8]>::first_chunk_mut) {
            position += 4 + u32::from_be_bytes(std::mem::replace(length, [0, 0, 0, 1])) as usize;
        }
        Ok(bytes)
    }

    /// Also says whether the last box ends where the file does.
    fn scan(&self, until_ms: u64) -> (Vec<Sample>, bool) {
        let (mut samples, mut position) = (Vec::<Sample>::new(), 0);
        let mut buffer = [0; PEEK_BYTES];
        while position < self.length && samples.last().is_none_or(|last| last.at_ms <= until_ms) {
            let peeked = &mut buffer[..PEEK_BYTES.min((self.length - position) as usize)];
            let header = self
                .file
                .read_exact_at(peeked, self.offset + position)
                .ok()
                .and_then(|()| header(peeked));
            let Some((kind, size)) = header else { break };
            if kind != b"moof" {
                position += size as u64;
                continue;
            }
            let follows =
                |sample: &Sample| samples.last().is_none_or(|last| last.at_ms < sample.at_ms);
            match sample(peeked, position)
                .filter(|sample| sample.bytes.end <= self.length && follows(sample))
            {
                Some(sample) => position = samples.push_mut(sample).bytes.end,
                None => break,
            }
        }
        (samples, position == self.length)
    }

    fn part(&self, range: Range<u64>) -> impl Read + '_ {
        PositionedReader {
            file: &self.file,
            position: self.offset + range.start,
        }
        .take(range.end - range.start)
    }
}

/// The type and the size of the box that `bytes` start with.
fn header(bytes: &[u8]) -> Option<(&[u8], usize)> {
    let size = u32::from_be_bytes(*bytes.first_chunk()?) as usize;
    (size >= 8).then_some((bytes.get(4..8)?, size))
}

/// The content of the first box of a type among those in `bytes`.
fn content<'a>(mut bytes: &'a [u8], wanted: &[u8]) -> Option<&'a [u8]> {
    loop {
        let (kind, size) = header(bytes)?;
        if kind == wanted {
            return bytes.get(8..size);
        }
        bytes = bytes.get(size..)?;
    }
}

fn sample(fragment: &[u8], position: u64) -> Option<Sample> {
    let time = content(content(content(fragment, b"moof")?, b"traf")?, b"tfdt")?;
    let at_ms = time
        .get(4..)?
        .iter()
        .fold(0, |number, &byte| number << 8 | u64::from(byte));
    let (_, description_size) = header(fragment)?;
    let data = fragment.get(description_size..)?;
    let (_, size) =
        header(data).filter(|&(kind, size)| kind == b"mdat" && size as u64 <= MAX_SAMPLE_BYTES)?;
    let start = position + description_size as u64;
    Some(Sample {
        at_ms,
        is_key: data.get(12)? & 0x1f != PREDICTED_SLICE,
        bytes: start + 8..start + size as u64,
    })
}

/// Leaves the file's own position alone, since the bundle's reader shares it.
struct PositionedReader<'a> {
    file: &'a File,
    position: u64,
}

impl Read for PositionedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
