//! The only part of retap that links FFmpeg. `retap_store::video` starts it and describes what it is sent.

mod decode;
mod encode;
mod movie;
mod mp4;
mod picture;

use std::path::Path;
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    ffmpeg_next::log::set_level(ffmpeg_next::log::Level::Quiet);
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [mode, spool] if mode == "encode" => encode::run(Path::new(spool)),
        [mode] if mode == "decode" => decode::run(),
        [mode] if mode == "--version" => version(),
        _ => Err("this is a helper that retap starts by itself; see `retap --help`".into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("retap-video: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Fails unless this FFmpeg can do all that retap asks of it.
fn version() -> Result<()> {
    movie::h264_encoder()?;
    picture::Decoder::new(ffmpeg_next::codec::Id::H264)?;
    let library_version = ffmpeg_next::codec::version();
    let major = library_version >> 16;
    let minor = (library_version >> 8) & 0xff;
    let own_version = env!("CARGO_PKG_VERSION");
    println!("retap-video {own_version} (libavcodec {major}.{minor})");
    Ok(())
}
