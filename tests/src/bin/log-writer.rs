//! The process that the fault tests kill: `log-writer HOME PROJECT plain|filmed|resumable SEED`, or `... recover`.
//!
//! It records `scribe::events(SEED)` with the real store, and says on its output what has been promised to survive.

use std::io::Cursor;
use std::path::Path;
use std::process::ExitCode;

use image::{ImageFormat, Rgb, RgbImage};
use retap_store::video::Frame;
use retap_store::{Catalogue, Ending, EventKind, Result};
use retap_tests::scribe;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().collect();
    let catalogue = scribe::catalogue(Path::new(&arguments[1]), Path::new(&arguments[2]));
    println!("began");
    let outcome = match arguments[3].as_str() {
        "recover" => catalogue.open("latest").map(drop),
        manner => record(
            &catalogue,
            manner,
            arguments[4].parse().expect("the seed is a number"),
        ),
    };
    outcome.map_or_else(
        |error| {
            println!("failed: {error}");
            ExitCode::from(error.exit_code())
        },
        |()| ExitCode::SUCCESS,
    )
}

fn record(catalogue: &Catalogue, manner: &str, seed: u64) -> Result<()> {
    let recorder = catalogue.record(scribe::opening())?;
    if manner == "resumable" {
        recorder.make_resumable()?;
    }
    println!("kept 0");
    for (body, blob) in scribe::events(seed) {
        if let Some(blob) = blob {
            recorder.put_image(&blob)?;
            if manner == "filmed" {
                recorder.frame(0, Frame::Settled(png(blob[0])));
            }
        }
        let is_signal = matches!(body, EventKind::Signal(_));
        let seq = recorder.append(Some(0), body)?;
        println!("{} {seq}", if is_signal { "noted" } else { "kept" });
    }
    println!("sealing");
    println!(
        "sealed {}",
        recorder.seal(Ending::Completed, None)?.manifest().head
    );
    Ok(())
}

fn png(shade: u8) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_pixel(32, 24, Rgb([shade; 3]))
        .write_to(&mut bytes, ImageFormat::Png)
        .expect("it is in memory");
    bytes.into_inner()
}
