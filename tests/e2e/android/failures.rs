//! Each failure code that `verify --journey` can give.

use std::path::Path;
use std::process::Stdio;

use retap_tests::android::DumpFault;
use retap_tests::{Outcome, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use super::*;

fn rig_with_short_timeout() -> Rig {
    let rig = Rig::new();
    rig.configure(SHORT_MS, "layoutDiff");
    rig
}

#[test]
fn locators_and_actions_fail_under_their_own_codes() {
    let rig = rig_with_short_timeout();
    let open_list = click("Main", "open_list", "List");
    let list = json!({"resourceId": "note_list"});
    let report = rig.fails(
        "LOCATOR_NOT_FOUND",
        &[click("Main", "open_serch", "Search")],
    );
    assert_says(
        &report["primaryFailure"]["message"],
        "nearest: button \"Search\"",
    );
    assert_eq!(
        report["steps"][0]["activity"]["after"],
        json!({"status": "notRun", "expected": activity("Search")})
    );
    assert_eq!(
        (&report["layers"]["structural"], &report["layers"]["run"]),
        (&json!("failed"), &json!("passed"))
    );
    assert_eq!(
        rig.fails(
            "LOCATOR_AMBIGUOUS",
            &[open_list.clone(), click("List", "note_row", "Note")]
        )["primaryFailure"]["stepIndex"],
        1
    );
    rig.fails(
        "ACTION_FAILED",
        &[
            click("Main", "open_settings", "Settings"),
            click("Settings", "sync", "Settings"),
        ],
    );

    let scroll = json!({"action": "scrollTo", "locator": {"text": "Note 99"}, "container": list, "direction": "up", "distancePercent": 1});
    let report = rig.fails(
        "SCROLL_TARGET_NOT_FOUND",
        &[open_list, step("List", scroll, "List")],
    );
    assert_says(
        &report["primaryFailure"]["message"],
        "at the end of the list",
    );
    assert_eq!(report["steps"][1]["scroll"]["swipesUsed"], 5);
}

#[test]
fn text_that_adb_cannot_type_or_that_arrives_garbled_fails_the_step() {
    let rig = rig_with_short_timeout();
    assert_says(
        &rig.fails("ACTION_FAILED", &search("café"))["primaryFailure"]["message"],
        "appium-uiautomator2",
    );
    assert_eq!(rig.device.calls("input text"), [""; 0]);
    rig.device.with(|phone| phone.faults.swapped_texts = 1);
    assert_says(
        &rig.fails("ACTION_FAILED", &search("milk"))["primaryFailure"]["message"],
        "holds \"imlk\"",
    );
}

#[test]
fn activity_contracts_and_expectations_fail_in_their_own_layers() {
    let rig = rig_with_short_timeout();
    let settings = click("Main", "open_settings", "Settings");
    let report = rig.fails(
        "ACTIVITY_AFTER_MISMATCH",
        &[click("Main", "open_settings", "Search")],
    );
    assert_eq!(
        (
            &report["steps"][0]["activity"]["after"]["actual"],
            &report["layers"]["activityCheckpoint"]
        ),
        (&json!(activity("Settings")), &json!("failed"))
    );
    rig.fails(
        "ACTIVITY_BEFORE_MISMATCH",
        &[settings.clone(), settings.clone()],
    );
    let expectations = [
        (
            "EXPECT_ACTIVITY_FAILED",
            json!({"type": "activity", "value": activity("Settings"), "packageName": "other.app", "timeoutMs": SHORT_MS}),
        ),
        (
            "EXPECT_ELEMENT_FAILED",
            json!({"type": "element", "locator": {"text": "S", "match": "startsWith"}, "timeoutMs": SHORT_MS}),
        ),
    ];
    for (code, expect) in expectations {
        assert_eq!(
            rig.fails(code, &[expecting(settings.clone(), expect)])["layers"]["explicitExpect"],
            "failed"
        );
    }
    // The line was logged, but during the step before.
    let logged = json!({"type": "logcat", "tag": "SearchViewModel", "pattern": "query=m.lk$", "match": "regex", "timeoutMs": SHORT_MS});
    let late = expecting(step("Search", json!({"action": "wait"}), "Search"), logged);
    assert_eq!(
        rig.fails(
            "EXPECT_LOGCAT_FAILED",
            &[search("milk"), vec![late]].concat()
        )["steps"][4]["expectation"]["status"],
        "failed"
    );
    rig.sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn a_launch_fails_for_a_missing_activity_even_where_am_exits_zero_or_for_another_first_screen() {
    let rig = rig_with_short_timeout();
    rig.device.with(|phone| phone.api_level = 28);
    let failure =
        rig.verify(1, &search("a"), &["--activity", ".No$Such"])["report"]["primaryFailure"].take();
    assert_eq!(
        (&failure["code"], &failure["phase"]),
        (&json!("APP_LAUNCH_FAILED"), &json!("run"))
    );
    assert_says(
        &failure["message"],
        "dev.retap.notes.No$Such} does not exist",
    );
    let report = rig.fails("APP_LAUNCH_FAILED", &search("a")[1..]);
    assert_eq!(
        (&report["steps"], &report["layers"]["structural"]),
        (&json!([]), &json!("notRun"))
    );
}

#[test]
fn java_crashes_native_crashes_and_hangs_fail_the_step_and_are_findings() {
    let rig = Rig::new();
    let deaths: [(fn(&mut Phone), _); 3] = [
        (
            |phone| phone.crash(APP_ID, "java.lang.Error: boom"),
            "java.lang.Error: boom",
        ),
        (
            |phone| phone.crash_natively(APP_ID),
            "native crash: signal 11 (SIGSEGV)",
        ),
        (
            |phone| phone.hang(APP_ID),
            "not responding: Input dispatching timed out",
        ),
    ];
    for (death, title) in deaths {
        rig.device.with(|phone| phone.before("input tap", death));
        // An activity that never comes keeps the Journey waiting until the report has arrived.
        let report = rig.fails("APP_CRASHED", &[click("Main", "open_settings", "Search")]);
        assert_says(&report["primaryFailure"]["message"], title);
        assert_eq!(report["artifacts"]["screenshot"], "screenshot.png");
        let findings = rig.events("findings")[0]["findings"].take();
        assert_eq!(findings[0]["type"], "crash");
        assert_says(&findings[0]["title"], title);
    }
}

#[test]
fn a_screen_that_never_rests_or_cannot_be_read_says_so() {
    let rig = rig_with_short_timeout();
    let steps = [click("Main", "open_settings", "Settings")];
    rig.device.with(|phone| phone.faults.ticking = true);
    let report = rig.fails("IDLE_TIMEOUT", &steps);
    assert_eq!(report["steps"][0]["idle"]["status"], "timeout");
    assert!(
        Path::new(report["artifacts"]["directory"].as_str().unwrap())
            .join("steps/001-layout-diff.json")
            .is_file()
    );
    let faults = [
        (DumpFault::NotIdle, "UI_SNAPSHOT_FAILED", "never goes quiet"),
        (
            DumpFault::SecondClient,
            "UI_SNAPSHOT_FAILED",
            "another UiAutomation client",
        ),
        (DumpFault::CutShort, "UI_SNAPSHOT_INVALID", "at byte"),
    ];
    for (fault, code, cause) in faults {
        // Dumps succeed until the tap, so a stale file would pass for the screen.
        rig.device.with(|phone| {
            phone.faults = Default::default();
            phone.before("input tap", move |phone| {
                phone.faults.every_dump = Some(fault)
            });
        });
        assert_says(&rig.fails(code, &steps)["primaryFailure"]["message"], cause);
    }
}

#[test]
fn a_collection_error_fails_a_run_but_never_replaces_its_failure() {
    let rig = rig_with_short_timeout();
    rig.device.with(|phone| phone.faults.secure_window = true);
    assert_eq!(
        rig.fails("COLLECTION_FAILED", &[click("Main", "open_list", "List")])["layers"]["collection"],
        "failed"
    );
    let report = rig.fails("LOCATOR_NOT_FOUND", &[click("Main", "missing", "List")]);
    assert_eq!(report["secondaryErrors"][0]["code"], "COLLECTION_FAILED");
}

#[test]
fn a_device_lost_mid_run_gives_exit_3_a_report_and_a_readable_run() {
    let rig = Rig::new();
    rig.device
        .with(|phone| phone.before("input text", |phone| phone.faults.unplugged = true));
    let verdict = rig.verify(3, &search("milk"), &[]);
    let failure = &verdict["report"]["primaryFailure"];
    assert_eq!(
        (&verdict["status"], &failure["code"], &failure["stepIndex"]),
        (&json!("error"), &json!("DEVICE_UNAVAILABLE"), &json!(2))
    );
    assert_eq!(
        rig.sandbox.json(0, &["look", "latest"])["screens"][1]["name"],
        "Search"
    );
    rig.sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn an_interrupt_is_an_internal_error_with_a_report() {
    let rig = Rig::new();
    rig.write_journey(&[click("Main", "open_list", "Search")]);
    let process = rig
        .sandbox
        .command(&["verify", "--journey", "journey.json", "--json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the Journey taps", || {
        !rig.device.calls("input tap").is_empty()
    });
    kill_process(Pid::from_child(&process), Signal::INT).unwrap();
    let verdict = Outcome::from(process.wait_with_output().unwrap())
        .exits(4)
        .json();
    assert_eq!(
        verdict["report"]["primaryFailure"]["code"],
        "INTERNAL_ERROR"
    );
}

#[test]
fn what_is_wrong_before_the_run_is_an_error_without_a_report() {
    let rig = Rig::new();
    let refused = |exit_code, flags: &[&str], code: &str, cause: &str| {
        let failure = rig.verify(exit_code, &search("a"), flags)["failure"].take();
        assert_eq!(failure["code"], code);
        assert_says(&failure["message"], cause);
    };
    refused(
        3,
        &["--package", "not.there"],
        "APP_NOT_INSTALLED",
        "not.there is not installed",
    );
    refused(
        3,
        &["--device", "other"],
        "DEVICE_UNAVAILABLE",
        "no device is named",
    );
    refused(
        3,
        &["--ui-backend", "appium-uiautomator2"],
        "UI_BACKEND_UNAVAILABLE",
        "is not installed",
    );
    refused(
        3,
        &["--ui-backend", "android-cli"],
        "UI_BACKEND_UNAVAILABLE",
        "`android` on PATH",
    );
    refused(
        2,
        &["--reports", ".taphound/build/../journeys"],
        "CONFIG_INVALID",
        "among committed files",
    );
    refused(
        2,
        &["--config", "journey.json"],
        "CONFIG_INVALID",
        "unknown field `name`",
    );
    rig.sandbox.write(".taphound/runs/old", "");
    refused(
        2,
        &[],
        "CONFIG_INVALID",
        "mv .taphound/runs .taphound/build/runs",
    );
    assert_eq!(
        std::fs::read_dir(rig.sandbox.path(".taphound/build/runs"))
            .unwrap()
            .count(),
        0
    );

    let without_adb = Sandbox::new();
    let journey = rig.sandbox.path("journey.json");
    let arguments = [
        "verify",
        "--journey",
        journey.to_str().unwrap(),
        "--package",
        APP_ID,
        "--activity",
        ".MainActivity",
    ];
    assert_eq!(
        without_adb.json(3, &arguments)["failure"]["code"],
        "ENVIRONMENT_MISSING_TOOL"
    );
}
