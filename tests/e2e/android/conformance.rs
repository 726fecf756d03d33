//! `doctor --conformance` on the simulated device.

use super::*;

const COMMAND: [&str; 4] = ["doctor", "--conformance", "--app-id", APP_ID];

fn names_with(report: &Value, status: &str) -> Vec<Value> {
    let checks = report["devices"][0]["checks"].as_array().unwrap();
    let matching = checks.iter().filter(|check| check["status"] == status);
    matching.map(|check| check["name"].clone()).collect()
}

#[test]
fn every_check_passes_on_a_sound_device() {
    let rig = Rig::resident(Phone::default());
    let report = rig.sandbox.json(0, &[&COMMAND[..], &["android"]].concat());
    assert_eq!(names_with(&report, "passed").len(), 11, "{report:#}");
}

#[test]
fn the_checks_that_a_device_fails_are_named() {
    let rig = Rig::new();
    rig.device.with(|phone| {
        phone.faults.swapped_texts = usize::MAX;
        phone.faults.secure_window = true;
    });
    let report = rig.sandbox.json(1, &[&COMMAND[..], &["android"]].concat());
    assert_eq!(
        names_with(&report, "failed"),
        ["reader", "type", "screenshots"]
    );
    assert_eq!(names_with(&report, "notRun"), ["type unicode"]);

    let without_settings = rig.sandbox.json(3, &["doctor", "android", "--conformance"]);
    assert_says(
        &without_settings["failure"]["message"],
        "com.android.settings is not installed",
    );
}
