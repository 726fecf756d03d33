//! H.264 frames to a fragmented MP4 (ISO/IEC 14496-12 and -15) with one fragment for each.
//!
//! libavformat could write it, but loading that library and those it needs doubles the time that the helper takes
//! to start, which every run and every `look --at` waits for.

use std::io::Write;

use crate::Result;
use crate::picture::Size;

const TICKS_PER_SECOND: u32 = 1000;
/// How long the last frame lasts. Each other lasts until the next.
const LAST_FRAME_MS: u64 = 40;
const TRACK: u32 = 1;
/// A box starts with its size and its type.
const BOX_HEADER_BYTES: usize = 8;
/// One, in fixed point.
const ONE: u32 = 1 << 16;
const IDENTITY_MATRIX: [u32; 9] = [ONE, 0, 0, 0, ONE, 0, 0, 0, 1 << 30];
const SEQUENCE_PARAMETERS: u8 = 7;
const PICTURE_PARAMETERS: u8 = 8;

pub struct Sample {
    pub at_ms: u64,
    pub is_key: bool,
    /// H.264 units, each behind its length as a big-endian u32.
    pub units: Vec<u8>,
}

/// Each fragment is written at once, so the file plays wherever it is cut off.
pub struct Mp4<W> {
    output: W,
    size: Size,
    fragments: u32,
    /// A frame is written when the next one says how long it lasted.
    pending: Option<Sample>,
}

impl<W: Write> Mp4<W> {
    pub fn new(output: W, size: Size) -> Self {
        Self {
            output,
            size,
            fragments: 0,
            pending: None,
        }
    }

    /// The first sample must be a keyframe that carries its parameter sets.
    pub fn add(&mut self, sample: Sample) -> Result<()> {
        match self.pending.take() {
            Some(last) => self.write(&last, sample.at_ms - last.at_ms)?,
            None => {
                let header =
                    header(self.size, &sample).ok_or("the encoder gave no parameter sets")?;
                self.output.write_all(&header)?;
            }
        }
        self.pending = Some(sample);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        match self.pending.take() {
            Some(last) => self.write(&last, LAST_FRAME_MS),
            None => Ok(()),
        }
    }

    fn write(&mut self, sample: &Sample, duration_ms: u64) -> Result<()> {
        // Offsets count from the `moof` box, and the sample's duration, size and flags follow.
        const TRACK_FLAGS: u32 = 0x02_0038;
        const VERSION_WITH_WIDE_TIME: u32 = 1 << 24;
        const HAS_DATA_OFFSET: u32 = 1;
        const KEYFRAME_FLAGS: u32 = 0x0200_0000;
        const DEPENDENT_FRAME_FLAGS: u32 = 0x0101_0000;

        self.fragments += 1;
        let flags = if sample.is_key {
            KEYFRAME_FLAGS
        } else {
            DEPENDENT_FRAME_FLAGS
        };
        let duration = u32::try_from(duration_ms).unwrap_or(u32::MAX);
        let length = sample.units.len() as u32;
        let moof_box = |data_offset: usize| {
            let track = [
                mp4_box(
                    b"tfhd",
                    &[words(&[TRACK_FLAGS, TRACK, duration, length, flags])],
                ),
                mp4_box(
                    b"tfdt",
                    &[
                        words(&[VERSION_WITH_WIDE_TIME]),
                        sample.at_ms.to_be_bytes().into(),
                    ],
                ),
                mp4_box(b"trun", &[words(&[HAS_DATA_OFFSET, 1, data_offset as u32])]),
            ];
            mp4_box(
                b"moof",
                &[
                    mp4_box(b"mfhd", &[words(&[0, self.fragments])]),
                    mp4_box(b"traf", &track),
                ],
            )
        };
        // The offset of the data depends on the size of the box that holds that offset.
        let data_offset = moof_box(0).len() + BOX_HEADER_BYTES;
        let fragment = [moof_box(data_offset), mp4_box(b"mdat", &[&sample.units])];
        Ok(self.output.write_all(&fragment.concat())?)
    }
}

/// Builds all that comes before the first fragment. Its tables are empty, since the fragments
/// describe the samples.
fn header((width, height): Size, keyframe: &Sample) -> Option<Vec<u8>> {
    const ENABLED_AND_IN_MOVIE: u32 = 3;
    const FULL_VOLUME: u32 = 1 << 24;
    const UNDETERMINED_LANGUAGE: u32 = 0x55c4 << 16;
    const IN_THIS_FILE: u32 = 1;

    let tables = [
        mp4_box(
            b"stsd",
            &[words(&[0, 1]), sample_entry((width, height), keyframe)?],
        ),
        mp4_box(b"stts", &[words(&[0; 2])]),
        mp4_box(b"stsc", &[words(&[0; 2])]),
        mp4_box(b"stsz", &[words(&[0; 3])]),
        mp4_box(b"stco", &[words(&[0; 2])]),
    ];
    let source = mp4_box(
        b"dref",
        &[words(&[0, 1]), mp4_box(b"url ", &[words(&[IN_THIS_FILE])])],
    );
    let media = [
        mp4_box(
            b"mdhd",
            &[words(&[
                0,
                0,
                0,
                TICKS_PER_SECOND,
                0,
                UNDETERMINED_LANGUAGE,
            ])],
        ),
        mp4_box(b"hdlr", &[&[0; 8][..], b"vide", &[0; 13]]),
        mp4_box(
            b"minf",
            &[
                mp4_box(b"vmhd", &[words(&[1, 0, 0])]),
                mp4_box(b"dinf", &[source]),
                mp4_box(b"stbl", &tables),
            ],
        ),
    ];
    let track = [
        &[ENABLED_AND_IN_MOVIE, 0, 0, TRACK][..],
        &[0; 6],
        &IDENTITY_MATRIX,
        &[width * ONE, height * ONE],
    ];
    let movie = [
        &[0, 0, 0, TICKS_PER_SECOND, 0, ONE, FULL_VOLUME, 0, 0][..],
        &IDENTITY_MATRIX,
        &[0; 6],
        &[TRACK + 1],
    ];
    let parts = [
        mp4_box(b"mvhd", &movie.map(words)),
        mp4_box(
            b"trak",
            &[
                mp4_box(b"tkhd", &track.map(words)),
                mp4_box(b"mdia", &media),
            ],
        ),
        mp4_box(
            b"mvex",
            &[mp4_box(b"trex", &[words(&[0, TRACK, 1, 0, 0, 0])])],
        ),
    ];
    let file_type = mp4_box(
        b"ftyp",
        &[b"iso5", &[0, 0, 2, 0], b"iso5", b"iso6", b"mp41"],
    );
    Some([file_type, mp4_box(b"moov", &parts)].concat())
}

fn sample_entry((width, height): Size, keyframe: &Sample) -> Option<Vec<u8>> {
    const DOTS_PER_INCH: u32 = 72 * ONE;
    /// One frame a sample, a compressor with no name, and 24 bits of colour.
    const PICTURE_KIND: [&[u8]; 3] = [&[0, 1], &[0; 32], &[0, 24, 0xff, 0xff]];
    /// Lengths of four bytes, and one set of sequence parameters.
    const UNIT_LAYOUT: &[u8] = &[0xff, 0xe1];
    /// BT.709 primaries, the sRGB curve, the BT.601 matrix and limited range, as the encoder is set up.
    const COLOURS: &[u8] = b"nclx\0\x01\0\x0d\0\x06\0";

    let sequence = find_unit(&keyframe.units, SEQUENCE_PARAMETERS)?;
    let picture = find_unit(&keyframe.units, PICTURE_PARAMETERS)?;
    let with_length = |unit: &[u8]| [&(unit.len() as u16).to_be_bytes(), unit].concat();
    let profile_and_level = sequence.get(1..4)?;
    let decoding = mp4_box(
        b"avcC",
        &[
            &[1],
            profile_and_level,
            UNIT_LAYOUT,
            &with_length(sequence),
            &[1],
            &with_length(picture),
        ],
    );
    let shape = words(&[
        0,
        1,
        0,
        0,
        0,
        0,
        width << 16 | height,
        DOTS_PER_INCH,
        DOTS_PER_INCH,
        0,
    ]);
    Some(mp4_box(
        b"avc1",
        &[
            shape,
            PICTURE_KIND.concat(),
            decoding,
            mp4_box(b"colr", &[COLOURS]),
        ],
    ))
}

/// Returns the first H.264 unit of the wanted type.
fn find_unit(mut units: &[u8], wanted: u8) -> Option<&[u8]> {
    loop {
        let (length, rest) = units.split_first_chunk()?;
        let (unit, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        if unit.first()? & 0x1f == wanted {
            return Some(unit);
        }
        units = rest;
    }
}

fn mp4_box(kind: &[u8; 4], parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let content: Vec<&[u8]> = parts.iter().map(AsRef::as_ref).collect();
    let content = content.concat();
    let size = (BOX_HEADER_BYTES + content.len()) as u32;
    [&size.to_be_bytes()[..], kind, &content].concat()
}

fn words(numbers: &[u32]) -> Vec<u8> {
    numbers
        .iter()
        .flat_map(|number| number.to_be_bytes())
        .collect()
}
