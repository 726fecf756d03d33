use std::fs;
use std::process::Command;

use retap_tests::kiosk::{self, STEPS, hue};
use retap_tests::{Outcome, Sandbox, binary};
use serde_json::{Value, json};

fn names(look: &Value) -> Vec<&str> {
    let mut names: Vec<_> = look["screens"]
        .as_array()
        .unwrap()
        .iter()
        .map(|screen| screen["name"].as_str().unwrap())
        .collect();
    // The kiosk's clock may tick between two steps, which makes another screen of the same name.
    names.dedup();
    names
}

/// The colours down the middle of a sheet's tiles, in reading order.
fn tiles(sandbox: &Sandbox, look: &Value) -> Vec<&'static str> {
    let sheet = image::open(sandbox.path(look["sheets"][0].as_str().unwrap()))
        .unwrap()
        .into_rgb8();
    let places =
        (0..3).flat_map(|row| (0..3).map(move |column| (450 + column * 526, 380 + row * 370)));
    let mut hues: Vec<_> = places
        .filter_map(|(x, y)| sheet.get_pixel_checked(x, y))
        .map(|pixel| kiosk::hue_of(pixel.0))
        .collect();
    hues.retain(|hue| *hue != "another");
    hues.dedup();
    hues
}

#[test]
fn a_target_is_shown_after_the_taps_and_the_wait_and_does_not_become_latest() {
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[]);
    let look = sandbox.json(
        0,
        &[
            "look",
            &server.url("/"),
            "--tap",
            "Browse",
            "--wait-for",
            "Tea",
            "--out",
            "a/b.png",
        ],
    );
    assert_eq!(
        (&look["screen"], &look["stable"], &look["screenshot"]),
        (&json!("Shelves"), &json!(true), &json!("a/b.png"))
    );
    assert_eq!(hue(&sandbox, &look["screenshot"]), "green");
    let pay = look["elements"]
        .as_array()
        .unwrap()
        .iter()
        .find(|element| element["id"] == "pay")
        .unwrap();
    assert_eq!(
        (&pay["role"], &pay["label"], &pay["hittable"]),
        (&json!("button"), &json!("Pay"), &json!(true))
    );
    assert_eq!(
        sandbox.json(2, &["look", "latest"])["failure"]["code"],
        "RUN_NOT_FOUND"
    );
    assert_eq!(
        names(&sandbox.json(0, &["look", look["runId"].as_str().unwrap()])),
        ["Home", "Shelves"]
    );
}

#[test]
fn a_tap_that_finds_nothing_fails_and_still_shows_the_screen_as_text() {
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[("<h1>Home", "<h1>Home\u{1b}[31m")]);
    let printed = sandbox
        .run(&["look", &server.url("/"), "--tap", "Brwse", "--tree"])
        .exits(1)
        .stdout;
    assert!(
        printed.contains("not_found") && printed.contains("button \"Browse\" #browse"),
        "{printed}"
    );
    assert!(
        printed.contains("screenshot: ") && !printed.contains('\u{1b}'),
        "{printed}"
    );
}

#[test]
fn a_runs_frames_are_found_by_number_name_and_time() {
    let sandbox = Sandbox::new();
    kiosk::record(&sandbox, &[], STEPS);
    let look = sandbox.json(0, &["look", "latest"]);
    assert_eq!(
        (names(&look), &look["interrupted"]),
        (vec!["Home", "Shelves", "Receipt"], &json!(false))
    );
    let shelves = &look["screens"][1];
    let time = format!("{}s", shelves["atMs"].as_f64().unwrap() / 1000.0);
    for (at, colour) in [
        ("1", "red"),
        ("2", "green"),
        ("receipt", "blue"),
        ("stocked", "green"),
        (&time, "green"),
    ] {
        let frame = sandbox.json(0, &["look", "latest", "--at", at]);
        assert_eq!(
            (hue(&sandbox, &frame["screenshot"]), &frame["source"]),
            (colour, &json!("video")),
            "{at}"
        );
    }

    let exact = sandbox.json(
        0,
        &[
            "look",
            "latest",
            "--at",
            "Receipt",
            "--lossless",
            "--tree",
            "--out",
            "exact.png",
        ],
    );
    assert!(
        exact["elements"]
            .as_array()
            .unwrap()
            .iter()
            .any(|element| element["label"] == "Receipt")
    );
    sandbox.json(
        0,
        &["look", "latest", "--at", "Receipt", "--out", "frame.png"],
    );
    let [exact, frame] =
        ["exact.png", "frame.png"].map(|name| image::open(sandbox.path(name)).unwrap().into_rgb8());
    assert_eq!(
        (exact.dimensions(), frame.dimensions(), exact[(600, 300)].0),
        ((641, 401), (642, 402), [176, 176, 255])
    );
    let error: u64 = exact
        .enumerate_pixels()
        .map(|(x, y, pixel)| u64::from(pixel[1].abs_diff(frame[(x, y)][1])))
        .sum();
    assert!(
        error < 641 * 401 * 4,
        "the frame is far from its screenshot: {error}"
    );

    assert_eq!(
        tiles(&sandbox, &sandbox.json(0, &["look", "latest", "--frames"])),
        ["red", "green", "blue"]
    );
    for at in ["999", "0", "999s", "Checkout", ""] {
        assert_eq!(
            sandbox.json(2, &["look", "latest", "--at", at])["failure"]["code"],
            "MOMENT_NOT_FOUND",
            "{at}"
        );
    }
    sandbox.json(2, &["look", "latest", "--tree"]);
    sandbox.json(2, &["look", "latest", "--tap", "Pay"]);
}

#[test]
fn sheets_leave_out_a_screen_that_looks_like_the_one_before() {
    let sandbox = Sandbox::new();
    // Each tap changes the title, so it makes a screen, but no pixel.
    let edits = &[(
        "setInterval(tick, 1000);",
        "visit.onclick = () => (document.title += '!');",
    )];
    kiosk::record(&sandbox, edits, &["tap: visit"; 10]);
    let look = sandbox.json(0, &["look", "latest", "--frames"]);
    assert_eq!(
        (
            look["screens"].as_array().unwrap().len(),
            look["sheets"].as_array().unwrap().len()
        ),
        (11, 1)
    );
}

/// Runs a retap that has `helper` beside it in place of its own, and none on PATH.
fn with_helper(sandbox: &Sandbox, helper: Option<&str>, arguments: &[&str]) -> Value {
    let folder = tempfile::tempdir_in(binary().parent().unwrap()).unwrap();
    fs::hard_link(binary(), folder.path().join("retap")).unwrap();
    if let Some(helper) = helper {
        std::os::unix::fs::symlink(helper, folder.path().join("retap-video")).unwrap();
    }
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(
        std::env::split_paths(&path).filter(|folder| !folder.join("retap-video").exists()),
    );
    let mut command = Command::new(folder.path().join("retap"));
    command
        .args(arguments)
        .arg("--json")
        .current_dir(sandbox.path(""));
    Outcome::from(
        command
            .env("RETAP_HOME", sandbox.home())
            .env("PATH", path.unwrap())
            .output()
            .unwrap(),
    )
    .exits(0)
    .json()
}

#[test]
fn without_a_working_helper_runs_record_and_look_says_that_video_is_off() {
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[]);
    let filmed = kiosk::record(&sandbox, &[], STEPS);
    // Without FFmpeg's libraries, the helper exits as soon as it starts.
    for helper in [None, Some("/usr/bin/false")] {
        with_helper(&sandbox, helper, &kiosk::flow(&sandbox, &server, STEPS));
        sandbox.json(0, &["bundle", "verify", "latest"]);
        for run in ["latest", &filmed] {
            let look = with_helper(
                &sandbox,
                helper,
                &["look", run, "--at", "Shelves", "--frames"],
            );
            assert!(
                look["videoNotice"]
                    .as_str()
                    .unwrap()
                    .starts_with("video is off"),
                "{look}"
            );
            assert_eq!(
                (hue(&sandbox, &look["screenshot"]), &look["source"]),
                ("green", &json!("screenshot"))
            );
            assert_eq!(tiles(&sandbox, &look), ["red", "green", "blue"]);
        }
    }
}
