//! What iOS shows over the app, elements that it misreports, and the conformance suite.

use super::*;

#[test]
fn a_banner_neither_replaces_the_app_nor_takes_its_taps() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    mac.phone().banner_reads = usize::MAX;
    let result = run(
        &sandbox,
        1,
        "timeoutMs: 100\nsteps:\n- assert_absent: Settings",
    );
    assert_eq!(
        result["results"][0]["primaryFailure"]["code"],
        "assertion_failed"
    );
    run(
        &sandbox,
        0,
        "steps:\n- tap: Settings\n- assert_screen: Settings",
    );

    mac.phone().banner_reads = 5;
    run(
        &sandbox,
        0,
        "steps:\n- tap: Search\n- assert_screen: Search",
    );
    assert_eq!(
        events(&sandbox, "latest", "aim")[0]["aim"]["status"],
        "under_banner"
    );
    assert!(!mac.phone().was_banner_touched);
}

#[test]
fn an_alert_is_left_for_a_step_that_taps_its_button() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    let steps = "steps:\n- tap: All notes\n- tap: Note 2\n- tap: Add photo\n- tap: Don't Allow\n- assert_screen: Note 2";
    run(&sandbox, 0, steps);
    assert_eq!(mac.phone().camera_allowed, Some(false));
    assert_eq!(events(&sandbox, "latest", "dialog").len(), 0);
}

#[test]
fn a_lock_screen_is_opened_unless_it_has_a_passcode() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    mac.phone().is_locked = true;
    run(&sandbox, 0, "steps:\n- tap: Settings");
    mac.phone().is_locked = true;
    mac.phone().has_passcode = true;
    let refusal = sandbox.json(3, &["explore", APP_ID]);
    assert_eq!(refusal["failure"]["message"], "the device is locked");
}

#[test]
fn an_element_that_is_called_invisible_is_tapped_if_a_touch_reaches_it() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    mac.phone().invisible = vec![("open_settings", true), ("open_storage", false)];
    let result = run(
        &sandbox,
        1,
        "timeoutMs: 100\nsteps:\n- tap: Settings\n- tap: Storage",
    );
    assert_eq!(
        result["results"][0]["primaryFailure"]["code"],
        "not_hittable"
    );
    assert_eq!(mac.phone().app.page(), Page::Settings);
}

#[test]
fn a_drag_to_an_element_rests_for_a_long_press_first() {
    let mac = Mac::new();
    run(
        &mac.sandbox(),
        0,
        "steps:\n- drag: {from: Search, to: Settings}",
    );
    assert!(mac.phone().rest_before_drag_ms > 500);
}

#[test]
fn the_conformance_suite_finds_the_simulator_and_passes() {
    let mac = Mac::new();
    let report = mac
        .sandbox()
        .json(0, &["doctor", "--conformance", "--app-id", APP_ID]);
    assert_eq!(report["devices"][0]["platform"], "ios");
    let checks = report["devices"][0]["checks"].as_array().unwrap();
    assert!(
        checks.iter().all(|check| check["status"] == "passed"),
        "{report:#}"
    );
    assert!(
        report["notChecked"][0]
            .as_str()
            .unwrap()
            .starts_with("android")
    );
}
