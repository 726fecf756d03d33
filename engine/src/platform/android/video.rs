//! `screenrecord`'s raw H.264 stream, cut into pictures.

use std::time::Duration;

use retap_store::Size;
use retap_store::video::Frame;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::adb::Device;
use crate::driver::Feed;

/// Only the next picture shows where one ends, and a still screen sends none. So silence ends it too.
const SILENCE: Duration = Duration::from_millis(100);
const MAX_PICTURE: usize = 16 << 20;
/// Small enough for any device's encoder, and for the host to keep up with.
const MAX_SIDE: u32 = 1280;
const START_CODE: [u8; 3] = [0, 0, 1];

/// Records until the handle is dropped, starting afresh at each time limit. A device that cannot record
/// ends it at once, which leaves the video to the screenshots.
pub(super) fn record(device: Device, viewport: Size, feed: Feed) -> AbortOnDropHandle<()> {
    let longest = viewport.width.max(viewport.height).max(MAX_SIDE);
    let side =
        |side: u32| (u64::from(side) * u64::from(MAX_SIDE) / u64::from(longest) / 8 * 8).max(8);
    let size = format!("{}x{}", side(viewport.width), side(viewport.height));
    let command = format!("screenrecord --output-format=h264 --bit-rate 3000000 --size {size} -");
    AbortOnDropHandle::new(tokio::spawn(async move {
        while stream_once(&device, &command, &feed).await > 0 {}
    }))
}

/// Returns how many pictures came.
async fn stream_once(device: &Device, command: &str, feed: &Feed) -> usize {
    let Ok(mut stream) = device.stream(command).await else {
        return 0;
    };
    let (mut cutter, mut chunk, mut count) = (Cutter::default(), vec![0; 64 << 10], 0);
    loop {
        let (pictures, has_ended) = match timeout(SILENCE, stream.read(&mut chunk)).await {
            Ok(Ok(length @ 1..)) => (
                cutter.push(&chunk[..length]),
                cutter.pending.len() > MAX_PICTURE,
            ),
            silent_or_ended => (Vec::from_iter(cutter.flush()), silent_or_ended.is_ok()),
        };
        count += pictures.len();
        pictures
            .into_iter()
            .for_each(|picture| feed.frame(Frame::Streamed(picture)));
        if has_ended {
            return count;
        }
    }
}

/// Cuts an Annex B stream before each unit that begins a picture.
#[derive(Default)]
struct Cutter {
    pending: Vec<u8>,
    scanned: usize,
    has_slice: bool,
}

impl Cutter {
    fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.pending.extend(bytes);
        let mut pictures = Vec::new();
        while let Some(&[a, b, c, header, first]) = self.pending[self.scanned..].first_chunk() {
            if [a, b, c] == START_CODE {
                let is_slice = matches!(header & 0x1f, 1 | 5);
                // A slice whose first bit is set starts at the top left; parameter sets precede their picture.
                let begins_picture = if is_slice {
                    first & 0x80 != 0
                } else {
                    matches!(header & 0x1f, 6..=9)
                };
                if begins_picture && std::mem::take(&mut self.has_slice) {
                    pictures.push(
                        self.pending
                            .drain(..std::mem::take(&mut self.scanned))
                            .collect(),
                    );
                }
                self.has_slice |= is_slice;
            }
            self.scanned += 1;
        }
        pictures
    }

    fn flush(&mut self) -> Option<Vec<u8>> {
        self.has_slice.then(|| std::mem::take(self).pending)
    }
}

#[cfg(test)]
mod tests {
    use super::Cutter;

    #[test]
    fn pictures_are_the_same_wherever_the_stream_is_split() {
        let keyframe: &[u8] = &[
            0, 0, 1, 0x67, 9, 0, 0, 1, 0x68, 9, 0, 0, 1, 0x65, 0x88, 9, 0, 0, 1, 0x65, 0x08, 9,
        ];
        let next: &[u8] = &[0, 0, 1, 0x41, 0x9a, 9];
        let stream = [keyframe, next, keyframe].concat();
        for size in 1..stream.len() {
            let mut cutter = Cutter::default();
            let mut pictures: Vec<_> = stream
                .chunks(size)
                .flat_map(|chunk| cutter.push(chunk))
                .collect();
            pictures.extend(cutter.flush());
            assert_eq!(pictures, [keyframe, next, keyframe], "in chunks of {size}");
        }
    }

    #[test]
    fn a_complaint_is_no_picture() {
        let mut cutter = Cutter::default();
        assert!(
            cutter
                .push(b"ERROR: unable to create video/avc codec\n")
                .is_empty()
                && cutter.flush().is_none()
        );
    }
}
