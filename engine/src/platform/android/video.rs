//! Records the screen with `screenrecord`, and cuts its raw H.264 stream into pictures.

use std::mem;
use std::time::Duration;

use retap_store::Size;
use retap_store::video::Frame;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use super::adb::Device;
use crate::driver::Feed;

/// The silence after which a picture counts as complete.
///
/// Only the next picture shows where one ends, and a still screen sends no next picture.
const PICTURE_END_SILENCE: Duration = Duration::from_millis(100);
const MAX_PICTURE_BYTES: usize = 16 << 20;
/// The longest side of the video, which any device can encode and the host can keep up with.
const MAX_SIDE: u32 = 1280;
const START_CODE: [u8; 3] = [0, 0, 1];

/// Records until the handle is dropped, and starts again at each time limit of `screenrecord`.
///
/// On a device that cannot record, the task ends at once and the video has only the screenshots.
pub(super) fn record(device: Device, viewport: Size, feed: Feed) -> AbortOnDropHandle<()> {
    let size = video_size(viewport);
    let command = format!("screenrecord --output-format=h264 --bit-rate 3000000 --size {size} -");
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            let pictures = stream_once(&device, &command, &feed).await;
            debug!(pictures, "screenrecord ended");
            if pictures == 0 {
                break;
            }
        }
    }))
}

/// Scales the viewport down to [`MAX_SIDE`], and rounds each side down to a multiple of 8.
fn video_size(viewport: Size) -> String {
    let longest = viewport.width.max(viewport.height).max(MAX_SIDE);
    let scale = |side: u32| {
        let scaled = u64::from(side) * u64::from(MAX_SIDE) / u64::from(longest);
        (scaled / 8 * 8).max(8)
    };
    format!("{}x{}", scale(viewport.width), scale(viewport.height))
}

/// Runs `screenrecord` once, and returns how many pictures it sent.
async fn stream_once(device: &Device, command: &str, feed: &Feed) -> usize {
    let Ok(mut stream) = device.stream(command).await else {
        return 0;
    };
    let mut splitter = PictureSplitter::default();
    let mut chunk = vec![0; 64 << 10];
    let mut count = 0;
    let mut has_ended = false;
    while !has_ended {
        let read = timeout(PICTURE_END_SILENCE, stream.read(&mut chunk)).await;
        let pictures = match read {
            Ok(Ok(length @ 1..)) => {
                let pictures = splitter.push(&chunk[..length]);
                has_ended = splitter.pending.len() > MAX_PICTURE_BYTES;
                pictures
            }
            Ok(_closed_or_failed) => {
                has_ended = true;
                Vec::from_iter(splitter.flush())
            }
            Err(_silence) => Vec::from_iter(splitter.flush()),
        };
        count += pictures.len();
        for picture in pictures {
            feed.frame(Frame::Streamed(picture));
        }
    }
    count
}

/// Cuts an Annex B stream before each unit that begins a picture.
#[derive(Default)]
struct PictureSplitter {
    pending: Vec<u8>,
    /// How many of the pending bytes were searched for a start code.
    scanned: usize,
    /// Whether the pending bytes hold a slice, and so a picture.
    has_slice: bool,
}

impl PictureSplitter {
    /// Adds bytes, and returns the pictures that they complete.
    fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.pending.extend(bytes);
        let mut pictures = Vec::new();
        while let Some(&[a, b, c, header, first_byte]) = self.pending[self.scanned..].first_chunk()
        {
            if [a, b, c] == START_CODE {
                let unit_type = header & 0x1f;
                let is_slice = matches!(unit_type, 1 | 5);
                let begins_picture = if is_slice {
                    // A slice whose first bit is set starts at the top left.
                    first_byte & 0x80 != 0
                } else {
                    // Parameter sets and their like precede their picture.
                    matches!(unit_type, 6..=9)
                };
                if begins_picture && self.has_slice {
                    pictures.push(self.pending.drain(..self.scanned).collect());
                    self.scanned = 0;
                    self.has_slice = false;
                }
                self.has_slice |= is_slice;
            }
            self.scanned += 1;
        }
        pictures
    }

    /// Returns the pending bytes, if they hold a picture.
    fn flush(&mut self) -> Option<Vec<u8>> {
        if !self.has_slice {
            return None;
        }
        Some(mem::take(self).pending)
    }
}

#[cfg(test)]
mod tests {
    use super::PictureSplitter;

    #[test]
    fn pictures_are_the_same_wherever_the_stream_is_split() {
        let keyframe: &[u8] = &[
            0, 0, 1, 0x67, 9, 0, 0, 1, 0x68, 9, 0, 0, 1, 0x65, 0x88, 9, 0, 0, 1, 0x65, 0x08, 9,
        ];
        let next: &[u8] = &[0, 0, 1, 0x41, 0x9a, 9];
        let stream = [keyframe, next, keyframe].concat();
        for size in 1..stream.len() {
            let mut splitter = PictureSplitter::default();
            let mut pictures: Vec<_> = stream
                .chunks(size)
                .flat_map(|chunk| splitter.push(chunk))
                .collect();
            pictures.extend(splitter.flush());
            assert_eq!(pictures, [keyframe, next, keyframe], "in chunks of {size}");
        }
    }

    #[test]
    fn an_error_message_is_no_picture() {
        let mut splitter = PictureSplitter::default();
        assert!(
            splitter
                .push(b"ERROR: unable to create video/avc codec\n")
                .is_empty()
                && splitter.flush().is_none()
        );
    }
}
