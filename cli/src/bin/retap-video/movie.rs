//! Pictures to H.264 in a fragmented MP4 on standard output.

use std::fs::File;
use std::os::fd::AsFd;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::{Codec, Dictionary, Packet, codec, encoder, frame, picture};

use crate::Result;
use crate::mp4::{Mp4, Sample};
use crate::picture::{Size, even};

const MILLISECONDS: (i32, i32) = (1, 1000);

const ENCODING: [(&str, &str); 6] = [
    ("preset", "ultrafast"),
    ("tune", "zerolatency"),
    ("threads", "1"),
    ("forced-idr", "1"),
    // A constant quantiser needs no analysis pass. Keyframes are what `look` shows, so they get a finer one.
    ("qp", "36"),
    // With its parameter sets repeated, a keyframe decodes without the file's header.
    (
        "x264-params",
        "ipratio=1.8:keyint=100:repeat-headers=1:annexb=0",
    ),
];

pub struct Movie {
    encoder: encoder::video::Encoder,
    output: Mp4<File>,
    last: Option<(i64, frame::Video)>,
}

pub fn h264_encoder() -> Result<Codec> {
    Ok(encoder::find_by_name("libx264").ok_or("this FFmpeg was built without libx264")?)
}

impl Movie {
    pub fn start(area: Size) -> Result<Self> {
        let codec = h264_encoder()?;
        let (width, height) = even(area);
        let mut settings = codec::Context::new_with_codec(codec).encoder().video()?;
        settings.set_width(width);
        settings.set_height(height);
        settings.set_format(Pixel::YUV420P);
        settings.set_colorspace(ffmpeg_next::color::Space::SMPTE170M);
        settings.set_color_range(ffmpeg_next::color::Range::MPEG);
        settings.set_color_primaries(ffmpeg_next::color::Primaries::BT709);
        settings.set_color_transfer_characteristic(
            ffmpeg_next::color::TransferCharacteristic::IEC61966_2_1,
        );
        settings.set_time_base(MILLISECONDS);
        // Only chooses the H.264 level, which the time base would put beyond what players take.
        settings.set_frame_rate(Some((25, 1)));
        let encoder = settings.open_with(Dictionary::from_iter(ENCODING))?;
        let stdout = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
        let output = Mp4::new(stdout, (width, height));
        Ok(Self {
            encoder,
            output,
            last: None,
        })
    }

    /// A picture that is not later than the one before it is left out.
    pub fn add(&mut self, at_ms: i64, mut picture: frame::Video, is_key: bool) -> Result<()> {
        if let Some((last_ms, _)) = &self.last
            && at_ms <= *last_ms
        {
            return Ok(());
        }
        picture.set_pts(Some(at_ms));
        picture.set_kind(if is_key {
            picture::Type::I
        } else {
            picture::Type::None
        });
        self.encoder.send_frame(&picture)?;
        self.last = Some((at_ms, picture));
        let mut packet = Packet::empty();
        while self.encoder.receive_packet(&mut packet).is_ok() {
            self.output.add(Sample {
                at_ms: packet.pts().unwrap_or(at_ms).try_into()?,
                is_key: packet.is_key(),
                units: packet.data().unwrap_or_default().into(),
            })?;
        }
        Ok(())
    }

    /// Holds the last picture until `at_ms`, if that is known.
    pub fn finish(mut self, at_ms: Option<i64>) -> Result<()> {
        if let Some(at_ms) = at_ms
            && let Some((last_ms, picture)) = self.last.take()
            && at_ms > last_ms
        {
            self.add(at_ms, picture, false)?;
        }
        self.output.finish()
    }
}
