//! Locates a recorded video inside a bundle, and each of its frames.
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
const BOX_HEADER_BYTES: usize = 8;
/// The bits of an H.264 unit's first byte that hold its type.
const UNIT_TYPE_MASK: u8 = 0x1f;
const START_CODE: [u8; 4] = [0, 0, 0, 1];
/// The type of an H.264 unit that depends on the frames before it.
const PREDICTED_SLICE: u8 = 1;

/// An MP4 that occupies a range of a bundle's file.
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
        let end = if is_whole {
            self.length
        } else {
            samples.last().map_or(0, |last| last.bytes.end)
        };
        self.part(0..end)
    }

    /// Every whole frame, in order.
    pub fn samples(&self) -> Vec<Sample> {
        self.samples_until(u64::MAX)
    }

    /// The frames up to and including the first one that is later than `at_ms`.
    pub fn samples_until(&self, at_ms: u64) -> Vec<Sample> {
        self.scan(at_ms).0
    }

    /// Reads the frame in Annex B form, in which a start code replaces the length of each H.264
    /// unit.
    pub(super) fn annex_b(&self, sample: &Sample) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.part(sample.bytes.clone()).read_to_end(&mut bytes)?;
        let mut position = 0;
        while let Some(prefix) = bytes
            .get_mut(position..)
            .and_then(<[u8]>::first_chunk_mut::<4>)
        {
            let unit_length = u32::from_be_bytes(*prefix) as usize;
            *prefix = START_CODE;
            position += START_CODE.len() + unit_length;
        }
        Ok(bytes)
    }

    /// Lists the frames, and says whether the last box ends where the file does.
    fn scan(&self, until_ms: u64) -> (Vec<Sample>, bool) {
        let mut samples: Vec<Sample> = Vec::new();
        let mut position = 0;
        let mut buffer = [0; PEEK_BYTES];
        while position < self.length && samples.last().is_none_or(|last| last.at_ms <= until_ms) {
            let peeked = &mut buffer[..PEEK_BYTES.min((self.length - position) as usize)];
            if self
                .file
                .read_exact_at(peeked, self.offset + position)
                .is_err()
            {
                break;
            }
            let Some((kind, size)) = box_header(peeked) else {
                break;
            };
            if kind != b"moof" {
                position += size as u64;
                continue;
            }
            let Some(sample) = parse_sample(peeked, position) else {
                break;
            };
            let is_in_order = samples.last().is_none_or(|last| last.at_ms < sample.at_ms);
            if sample.bytes.end > self.length || !is_in_order {
                break;
            }
            position = sample.bytes.end;
            samples.push(sample);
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
fn box_header(bytes: &[u8]) -> Option<(&[u8], usize)> {
    let size = u32::from_be_bytes(*bytes.first_chunk()?) as usize;
    if size < BOX_HEADER_BYTES {
        return None;
    }
    let kind = bytes.get(4..BOX_HEADER_BYTES)?;
    Some((kind, size))
}

/// The content of the first box of a type among those in `bytes`.
fn box_content<'a>(mut bytes: &'a [u8], wanted: &[u8]) -> Option<&'a [u8]> {
    loop {
        let (kind, size) = box_header(bytes)?;
        if kind == wanted {
            return bytes.get(BOX_HEADER_BYTES..size);
        }
        bytes = bytes.get(size..)?;
    }
}

/// Parses a `moof` box and the start of the `mdat` box after it. `position` is their offset in the MP4.
fn parse_sample(fragment: &[u8], position: u64) -> Option<Sample> {
    let moof = box_content(fragment, b"moof")?;
    let traf = box_content(moof, b"traf")?;
    let tfdt = box_content(traf, b"tfdt")?;
    // The time is a big-endian number after four bytes of version and flags.
    let at_ms = tfdt
        .get(4..)?
        .iter()
        .fold(0, |number, &byte| number << 8 | u64::from(byte));

    let (_, moof_size) = box_header(fragment)?;
    let mdat = fragment.get(moof_size..)?;
    let (kind, mdat_size) = box_header(mdat)?;
    if kind != b"mdat" || mdat_size as u64 > MAX_SAMPLE_BYTES {
        return None;
    }
    // The first unit follows its four bytes of length.
    let first_unit_type = mdat.get(BOX_HEADER_BYTES + 4)? & UNIT_TYPE_MASK;
    let mdat_start = position + moof_size as u64;
    Some(Sample {
        at_ms,
        is_key: first_unit_type != PREDICTED_SLICE,
        bytes: mdat_start + BOX_HEADER_BYTES as u64..mdat_start + mdat_size as u64,
    })
}

/// Reads without moving the file's own position, which the bundle's reader shares.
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
