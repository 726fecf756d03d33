//! The helper by itself, with FFmpeg's own tools as the judge.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use image::{ImageFormat, Rgb, RgbImage};
use retap_tests::kiosk::hue_of;
use retap_tests::{Outcome, binary};

const RED: [u8; 3] = [255, 176, 176];
const GREEN: [u8; 3] = [176, 255, 176];
const BLUE: [u8; 3] = [176, 176, 255];

fn spool(
    folder: &Path,
    at_ms: u64,
    (width, height): (u32, u32),
    colour: [u8; 3],
    format: ImageFormat,
) {
    RgbImage::from_pixel(width, height, Rgb(colour))
        .save_with_format(folder.join(at_ms.to_string()), format)
        .unwrap();
}

fn encode(folder: &Path, input: &str) -> PathBuf {
    let video = folder.join("video.mp4");
    let mut command = Command::new(binary().with_file_name("retap-video"));
    command
        .arg("encode")
        .arg(folder)
        .stdin(Stdio::piped())
        .stdout(File::create(&video).unwrap());
    let mut helper = command.spawn().unwrap();
    helper
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    assert!(helper.wait().unwrap().success());
    video
}

/// Each frame's moment, with a `K` if it is a keyframe.
fn moments(video: &Path) -> Vec<String> {
    let mut ffprobe = Command::new("ffprobe");
    ffprobe
        .args([
            "-v",
            "error",
            "-show_entries",
            "packet=pts,flags",
            "-of",
            "csv=p=0",
        ])
        .arg(video);
    Outcome::from(ffprobe.output().unwrap())
        .exits(0)
        .stdout
        .lines()
        .map(|line| line.replace([',', '_'], ""))
        .collect()
}

fn frames(video: &Path, (width, height): (u32, u32)) -> Vec<RgbImage> {
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-v", "error", "-xerror", "-i"]).arg(video);
    let output = ffmpeg
        .args([
            "-vsync",
            "passthrough",
            "-f",
            "rawvideo",
            "-pix_fmt",
            "rgb24",
            "-",
        ])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let frames = output.stdout.chunks((width * height * 3) as usize);
    frames
        .map(|pixels| RgbImage::from_raw(width, height, pixels.to_vec()).unwrap())
        .collect()
}

#[test]
fn frames_of_any_size_keep_their_moments_and_the_first_screenshot_sets_the_size() {
    let folder = tempfile::tempdir().unwrap();
    spool(folder.path(), 120, (100, 50), RED, ImageFormat::Jpeg);
    spool(folder.path(), 333, (201, 101), GREEN, ImageFormat::Png);
    spool(folder.path(), 334, (101, 201), BLUE, ImageFormat::Png);
    fs::write(folder.path().join("400"), "no picture").unwrap();
    spool(folder.path(), 7001, (403, 203), RED, ImageFormat::Jpeg);
    let video = encode(
        folder.path(),
        "motion 120\nsettled 333\nsettled 334\nmotion 400\nmotion 7001\nend 9000\n",
    );
    assert_eq!(
        moments(&video),
        ["0K", "120", "333K", "334K", "7001", "9000"]
    );
    let frames = frames(&video, (202, 102));
    let hues = |x| {
        frames
            .iter()
            .map(|frame| hue_of(frame[(x, 50)].0))
            .collect::<Vec<_>>()
    };
    assert_eq!(hues(100), ["another", "red", "green", "blue", "red", "red"]);
    assert_eq!(
        hues(20),
        ["another", "red", "green", "another", "red", "red"],
        "an upright frame is not stretched"
    );
}

#[test]
fn the_video_holds_every_frame_when_the_input_just_stops() {
    let folder = tempfile::tempdir().unwrap();
    spool(folder.path(), 10, (64, 48), RED, ImageFormat::Jpeg);
    spool(folder.path(), 20, (64, 48), BLUE, ImageFormat::Jpeg);
    fs::write(folder.path().join("30"), b"\x89PNG half written").unwrap();
    let video = encode(folder.path(), "motion 10\nmotion 20\n");
    assert_eq!(moments(&video), ["0K", "10", "20"]);
    assert_eq!(hue_of(frames(&video, (64, 48))[2][(30, 20)].0), "blue");
}
