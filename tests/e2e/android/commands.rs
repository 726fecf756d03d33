//! The commands that all platforms share.

use std::fs;
use std::time::Duration;

use retap_tests::android::{Notes, colour_of};
use retap_tests::small_app::{CRASH_MESSAGE, EMAIL, PASSWORD};

use super::*;

/// Whether the left edge of the picture has the background of that page, give or take what video loses.
fn shows(look: &Value, page: &str) -> bool {
    let picture = image::open(look["screenshot"].as_str().unwrap())
        .unwrap()
        .into_rgb8();
    picture[(8, picture.height() / 2)]
        .0
        .iter()
        .zip(colour_of(&activity(page)))
        .all(|(seen, own)| seen.abs_diff(own) < 12)
}

#[test]
fn explore_finds_the_crash_three_screens_deep_and_shrink_reduces_it() {
    let rig = Rig::new();
    let exploration = rig
        .sandbox
        .json(0, &["explore", "--app-id", APP_ID, "--actions", "60"]);
    let findings: Vec<_> = exploration["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["authority"] != "advisory")
        .collect();
    let crash = findings
        .iter()
        .find(|finding| finding["type"] == "crash")
        .unwrap_or_else(|| panic!("{exploration:#}"));
    assert_says(&crash["title"], CRASH_MESSAGE);
    assert_eq!(
        (findings.len(), &crash["screen"]),
        (1, &json!("Advanced")),
        "{findings:#?}"
    );
    rig.sandbox.json(0, &["report"]);

    let shrunk = rig.sandbox.json(
        0,
        &[
            "shrink",
            "latest",
            "--finding",
            crash["id"].as_str().unwrap(),
            "--out",
            "crash.yml",
        ],
    );
    let flow = fs::read_to_string(rig.sandbox.path("crash.yml")).unwrap();
    assert_eq!(shrunk["stepsAfter"], 4, "{flow}");
    assert_says(
        &rig.sandbox.json(1, &["run", "crash.yml"])["results"][0]["primaryFailure"]["message"],
        CRASH_MESSAGE,
    );
}

#[test]
fn a_flow_signs_in_refills_a_garbled_field_and_keeps_the_password_out_of_its_log() {
    let rig = Rig::new();
    rig.device.with(|phone| phone.faults.swapped_texts = 1);
    let steps = json!([{"tap": "open_sign_in"}, {"login": {"email": EMAIL, "password": PASSWORD}}, {"assert_screen": "Account"}]);
    let first = rig.flow(
        0,
        steps.clone(),
        &["--launch-arg", "user=O'Neil (x)", "--launch-arg", "demo"],
    );
    assert!(rig.device.calls("am start")[0].ends_with("--es user O'Neil (x) --ez demo true"));
    assert!(
        !rig.sandbox
            .run(&["log", "latest", "--json"])
            .stdout
            .contains(PASSWORD)
    );
    let second = rig.flow(0, steps, &[]);
    rig.sandbox.json(
        0,
        &[
            "diff",
            first["runId"].as_str().unwrap(),
            second["runId"].as_str().unwrap(),
        ],
    );
}

#[test]
fn verify_launches_with_the_recorded_arguments_and_asks_for_the_secret_among_them() {
    let rig = Rig::new();
    let flags = [
        "--launch-arg",
        "user=ada",
        "--launch-env",
        r#"{"API_TOKEN": "t-81c2f7d0"}"#,
    ];
    rig.flow(0, json!([{"tap": "Settings"}]), &flags);
    assert_eq!(
        rig.events("launch_arguments")[0]["env"],
        json!([["API_TOKEN", "__RETAP_API_TOKEN__"]])
    );
    assert_says(
        &rig.sandbox.json(2, &["verify", "latest"])["failure"]["hint"],
        "--secret API_TOKEN=",
    );

    rig.sandbox
        .json(0, &["verify", "latest", "--secret", "API_TOKEN=t-81c2f7d0"]);
    rig.sandbox
        .json(0, &["verify", "latest", "--launch-env", r#"{"MODE": "x"}"#]);
    let launches = rig.device.calls("am start");
    assert!(
        launches[1].ends_with(" --es API_TOKEN t-81c2f7d0 --es user ada"),
        "{launches:?}"
    );
    assert!(
        launches[2].ends_with("Activity --es MODE x --es user ada"),
        "{launches:?}"
    );
    rig.sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn a_session_drives_the_device_and_its_saved_flow_passes() {
    let rig = Rig::new();
    crate::session::drive_notes(rig.sandbox, "android");
}

#[test]
fn only_an_explicit_reset_wipes_data_and_look_leaves_a_running_app_where_it_is() {
    let rig = Rig::new();
    let is_dark = || {
        rig.device
            .with(|phone| format!("{:?}", phone.app::<Notes>().0.widgets()).contains("on: true"))
    };
    rig.flow(0, json!([{"tap": "Settings"}, {"tap": "dark"}]), &[]);
    assert!(shows(&rig.sandbox.json(0, &["look", APP_ID]), "Settings"));
    let observed = rig.sandbox.json(0, &["observe", "--logcat-lines", "1"])["report"].take();
    assert_eq!(
        (
            &observed["activity"],
            observed["logcat"].as_array().unwrap().len()
        ),
        (&json!(activity("Settings")), 1)
    );
    assert_eq!(
        observed["layout"][0]["children"][1]["resourceId"],
        "dark_mode"
    );
    rig.flow(0, json!([{"tap": "Settings"}]), &[]);
    assert!(is_dark());
    rig.sandbox.write(
        "clear.yml",
        format!("platform: android\napp: {APP_ID}\nreset: clear\nsteps:\n  - tap: Settings\n"),
    );
    rig.sandbox.json(0, &["run", "clear.yml"]);
    assert!(!is_dark());
}

#[test]
fn look_at_shows_the_right_screen_with_and_without_screenrecord() {
    let rig = Rig::new();
    for cannot_record in [false, true] {
        rig.device
            .with(|phone| phone.faults.cannot_record = cannot_record);
        rig.flow(0, json!([{"tap": "Settings"}, {"tap": "Storage"}]), &[]);
        for (index, page) in [("1", "Main"), ("2", "Settings"), ("3", "Storage")] {
            assert!(
                shows(
                    &rig.sandbox.json(0, &["look", "latest", "--at", index]),
                    page
                ),
                "{page}"
            );
        }
        assert!(
            !rig.sandbox.json(0, &["look", "latest", "--frames"])["sheets"]
                .as_array()
                .unwrap()
                .is_empty()
        );
    }
}

#[test]
fn screenrecord_alone_makes_the_video_and_is_restarted_at_its_time_limit() {
    let mut phone = Phone::default();
    phone.faults.secure_window = true;
    phone.recording_limit = Duration::from_millis(300);
    let rig = Rig::of(phone);
    rig.flow(0, json!([{"tap": "Settings"}, {"wait": 3000}]), &[]);
    assert!(rig.device.calls("screenrecord").len() >= 2);
    let end = rig.events("result").pop().unwrap()["atMs"]
        .as_f64()
        .unwrap()
        / 1000.0;
    assert!(shows(
        &rig.sandbox
            .json(0, &["look", "latest", "--at", &format!("{end}s")]),
        "Settings"
    ));
}
