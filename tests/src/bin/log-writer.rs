//! The process that the fault tests kill: `log-writer HOME PROJECT plain|filmed|resumable SEED`, or `... recover`.
//!
//! It records `seeded_run::events(SEED)` with the real store, and prints what the store has promised to keep.

use std::io::Cursor;
use std::path::Path;
use std::process::ExitCode;

use image::{ImageFormat, Rgb, RgbImage};
use retap_store::video::Frame;
use retap_store::{Catalogue, Ending, EventKind, Result};
use retap_tests::seeded_run;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().collect();
    let catalogue = seeded_run::catalogue(Path::new(&arguments[1]), Path::new(&arguments[2]));
    println!("began");
    let outcome = match arguments[3].as_str() {
        "recover" => catalogue.open("latest").map(drop),
        mode => record(
            &catalogue,
            mode,
            arguments[4].parse().expect("the seed is a number"),
        ),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            println!("failed: {error}");
            ExitCode::from(error.exit_code())
        }
    }
}

fn record(catalogue: &Catalogue, mode: &str, seed: u64) -> Result<()> {
    let recorder = catalogue.record(seeded_run::options())?;
    if mode == "resumable" {
        recorder.make_resumable()?;
    }
    println!("kept 0");
    for (kind, blob) in seeded_run::events(seed) {
        if let Some(blob) = blob {
            recorder.put_image(&blob)?;
            if mode == "filmed" {
                recorder.frame(0, Frame::Settled(png(blob[0])));
            }
        }
        let is_signal = matches!(kind, EventKind::Signal(_));
        let seq = recorder.append(Some(0), kind)?;
        println!("{} {seq}", if is_signal { "noted" } else { "kept" });
    }
    println!("sealing");
    let run = recorder.seal(Ending::Completed, None)?;
    println!("sealed {}", run.manifest().head);
    Ok(())
}

fn png(shade: u8) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_pixel(32, 24, Rgb([shade; 3]))
        .write_to(&mut bytes, ImageFormat::Png)
        .expect("it is in memory");
    bytes.into_inner()
}
