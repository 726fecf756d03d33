//! Pictures to H.264 in a fragmented MP4 on standard output.

use ffmpeg_next::format::context::{Output, StreamIo};
use ffmpeg_next::format::{self, Pixel};
use ffmpeg_next::{Codec, Dictionary, Packet, codec, encoder, frame, picture};

use crate::Result;
use crate::picture::{Size, even};

const MILLISECONDS: (i32, i32) = (1, 1000);
/// How long the last frame lasts. Each other lasts until the next.
const LAST_FRAME_MS: i64 = 40;

const ENCODING: [(&str, &str); 6] = [
    ("preset", "ultrafast"),
    ("tune", "zerolatency"),
    ("threads", "1"),
    ("forced-idr", "1"),
    // A constant quantiser needs no analysis pass. Keyframes are what `look` shows, so they get a finer one.
    ("qp", "36"),
    // With its parameter sets repeated, a keyframe decodes without the file's header.
    ("x264-params", "ipratio=1.8:keyint=100:repeat-headers=1"),
];

/// One fragment for each frame, written at once, so the file plays wherever it is cut off.
const MUXING: [(&str, &str); 3] = [
    ("movflags", "frag_every_frame+empty_moov+default_base_moof"),
    ("flush_packets", "1"),
    ("video_track_timescale", "1000"),
];

pub struct Movie {
    encoder: encoder::video::Encoder,
    output: Output,
    last: Option<(i64, frame::Video)>,
}

pub fn h264_encoder() -> Result<Codec> {
    Ok(encoder::find_by_name("libx264").ok_or("this FFmpeg was built without libx264")?)
}

impl Movie {
    pub fn start(area: Size) -> Result<Self> {
        let (codec, (width, height)) = (h264_encoder()?, even(area));
        let mut settings = codec::Context::new_with_codec(codec).encoder().video()?;
        settings.set_width(width);
        settings.set_height(height);
        settings.set_format(Pixel::YUV420P);
        settings.set_colorspace(ffmpeg_next::color::Space::SMPTE170M);
        settings.set_color_range(ffmpeg_next::color::Range::MPEG);
        settings.set_color_primaries(ffmpeg_next::color::Primaries::BT709);
        settings.set_color_transfer_characteristic(ffmpeg_next::color::TransferCharacteristic::IEC61966_2_1);
        settings.set_time_base(MILLISECONDS);
        // Only chooses the H.264 level, which the time base would put beyond what players take.
        settings.set_frame_rate(Some((25, 1)));
        settings.set_flags(codec::Flags::GLOBAL_HEADER);
        let encoder = settings.open_with(Dictionary::from_iter(ENCODING))?;
        let file = std::fs::File::from(std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned()?);
        let mut output = format::output_to_stream(StreamIo::from_write(file)?, None, Some("mp4"))?;
        output.add_stream_with(&encoder)?.set_time_base(MILLISECONDS);
        output.write_header_with(Dictionary::from_iter(MUXING))?;
        Ok(Self { encoder, output, last: None })
    }

    /// A picture that is not later than the one before it is left out.
    pub fn add(&mut self, at_ms: i64, mut picture: frame::Video, is_key: bool) -> Result<()> {
        if self.last.as_ref().is_some_and(|(last_ms, _)| at_ms <= *last_ms) {
            return Ok(());
        }
        picture.set_pts(Some(at_ms));
        picture.set_kind(if is_key { picture::Type::I } else { picture::Type::None });
        self.encoder.send_frame(&picture)?;
        self.last = Some((at_ms, picture));
        let mut packet = Packet::empty();
        while self.encoder.receive_packet(&mut packet).is_ok() {
            packet.set_duration(LAST_FRAME_MS);
            packet.write(&mut self.output)?;
        }
        Ok(())
    }

    /// Holds the last picture until `at_ms`, if that is known.
    pub fn finish(mut self, at_ms: Option<i64>) -> Result<()> {
        if let Some(at_ms) = at_ms
            && let Some((_, picture)) = self.last.take().filter(|(last_ms, _)| at_ms > *last_ms)
        {
            self.add(at_ms, picture, false)?;
        }
        Ok(self.output.write_trailer()?)
    }
}
