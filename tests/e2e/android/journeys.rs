use std::fs;
use std::path::Path;

use retap_tests::android::{DumpFault, Notes, acceptance};

use super::*;

#[test]
fn the_acceptance_checks_for_a_real_device_pass_on_the_simulated_one() {
    let rig = Rig::new();
    acceptance::check(&rig.sandbox, APP_ID, ".MainActivity", "Settings");
    assert_eq!(
        rig.device.calls("pm clear").len() + rig.device.calls("cmd package install").len(),
        0
    );
}

#[test]
fn a_journey_with_every_action_passes_and_publishes_taphounds_report() {
    let rig = Rig::new();
    let list = json!({"resourceId": format!("{APP_ID}:id/note_list")});
    let row = json!({"resourceId": "note_row", "text": "Note 27"});
    let pinned =
        json!({"type": "element", "locator": {"text": "Pinned Note 27"}, "timeoutMs": LONG_MS});
    let at_home = json!({"type": "activity", "value": activity("Main"), "packageName": APP_ID, "timeoutMs": LONG_MS});
    let hostile = r#"it's 5%sure; $(id) `id` "{a,b}" #x \n *"#;
    let browsing = [
        expecting(step("Search", json!({"action": "back"}), "Main"), at_home),
        click("Main", "open_list", "List"),
        step(
            "List",
            json!({"action": "swipe", "locator": list, "direction": "up", "distancePercent": 0.2}),
            "List",
        ),
        step(
            "List",
            json!({"action": "scrollTo", "locator": row, "container": list, "direction": "up"}),
            "List",
        ),
        expecting(
            step(
                "List",
                json!({"action": "longClick", "locator": row}),
                "List",
            ),
            pinned,
        ),
        step("List", json!({"action": "wait"}), "List"),
    ];
    let verdict = rig.verify(0, &[search(hostile), browsing.into()].concat(), &[]);

    let report = &verdict["report"];
    let folder = Path::new(verdict["reportPath"].as_str().unwrap())
        .parent()
        .unwrap();
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&read("report.json")).unwrap(),
        *report
    );
    assert!(folder.ends_with(format!(
        ".taphound/build/runs/{}",
        report["runId"].as_str().unwrap()
    )));
    assert_eq!(fs::read_dir(folder.parent().unwrap()).unwrap().count(), 1);
    assert!(read("summary.txt").contains(": PASSED\nJourney: Test\nPackage: dev.retap.notes\n"));
    assert!(
        read("steps/004-logcat.txt")
            .ends_with(&format!("I SearchViewModel: submitted query={hostile}\n"))
    );
    assert!(
        read("logcat.txt").contains("Start proc")
            && image::open(folder.join("screenshot.png")).is_ok()
    );
    assert_eq!(
        fs::read_to_string(rig.sandbox.path(".taphound/.gitignore")).unwrap(),
        "build/\n"
    );
    assert_eq!(
        (
            &report["schemaVersion"],
            &report["environment"]["deviceSerial"]
        ),
        (&json!(3), &json!(rig.device.serial))
    );
    assert!(
        report["layers"]
            .as_object()
            .unwrap()
            .values()
            .all(|layer| layer == "passed")
    );
    assert_eq!(
        report["steps"][7]["scroll"],
        json!({"swipesUsed": 3, "maxSwipes": 20})
    );
    assert_eq!(
        report["steps"][8]["locator"],
        json!({"status": "found", "matchedBy": "text", "fallbackUsed": false})
    );
    assert_eq!(
        (
            &report["steps"][9]["idle"]["status"],
            &report["steps"][9]["idle"]["polls"]
        ),
        (&json!("stable"), &json!(2))
    );
    assert_eq!(
        rig.device.calls("input swipe")[0],
        "input swipe 180 392 180 280 300"
    );
    // One Back put away the keyboard that covered "Find", and the other was the Journey's.
    assert_eq!(rig.device.calls("input keyevent KEYCODE_BACK").len(), 2);
    rig.sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn a_step_on_a_still_screen_takes_two_dumps_and_with_frame_stats_one() {
    let rig = Rig::new();
    let steps = [
        click("Main", "open_settings", "Settings"),
        click("Settings", "open_storage", "Storage"),
    ];
    for (strategy, dumps, samples) in [("hybrid", 2, 2), ("layoutDiff", 2, 2), ("frameStats", 1, 3)]
    {
        rig.configure(LONG_MS, strategy);
        rig.device.with(|phone| phone.calls.clear());
        rig.verify(0, &steps, &[]);
        let waits = steps.len() + 1;
        assert_eq!(
            (
                rig.device.calls("uiautomator").len(),
                rig.events("idle").len()
            ),
            (dumps * waits, samples * waits),
            "{strategy}"
        );
    }
}

#[test]
fn a_journey_survives_a_slow_and_unreliable_device_at_each_api_level() {
    let rig = Rig::new();
    for api_level in [28, 30, 33, 34] {
        rig.device.with(|phone| {
            phone.api_level = api_level;
            phone.faults.null_focus = 2;
            phone.faults.sliding_reads = 3;
            phone.before("input tap", |phone| {
                phone.faults.dumps = [
                    DumpFault::NullRoot,
                    DumpFault::NotIdle,
                    DumpFault::SecondClient,
                    DumpFault::CutShort,
                ]
                .into();
                phone.crash("dev.retap.notes.other", "java.lang.Error: not ours");
            });
        });
        rig.verify(0, &search("plain"), &[]);
        assert_eq!(rig.events("findings")[0]["findings"], json!([]));
    }
    rig.device.with(|phone| phone.faults.late_reads = 4);
    rig.verify(
        0,
        &[
            click("Main", "open_settings", "Settings"),
            click("Settings", "open_storage", "Storage"),
        ],
        &[],
    );
}

#[test]
fn in_landscape_a_target_beyond_the_portrait_width_is_reached() {
    let mut phone = Phone::default();
    phone.quarter_turns = 1;
    let rig = Rig::of(phone);
    rig.verify(0, &[click("Main", "open_settings", "Settings")], &[]);
    assert_eq!(rig.device.calls("input tap"), ["input tap 360 252"]);
}

#[test]
fn a_failed_locator_falls_back_on_its_label_unless_its_evidence_differs() {
    let mut rig = Rig::new();
    rig.configure(SHORT_MS, "layoutDiff");
    let labelled = |locator: Value, label: &str| {
        [step(
            "Main",
            json!({"action": "click", "locator": locator, "fallback": {"type": "annotatedLabel", "label": label}}),
            "Settings",
        )]
    };
    let renamed = json!({"resourceId": "preferences"});
    assert_says(
        &rig.fails("LOCATOR_NOT_FOUND", &labelled(renamed.clone(), "#4"))["primaryFailure"]["message"],
        "`android` CLI",
    );

    rig.device.provide_android_cli(&mut rig.sandbox);
    let report = rig.verify(0, &labelled(renamed.clone(), "#4"), &[])["report"].take();
    assert_eq!(
        (
            &report["fallbackUsed"],
            &report["steps"][0]["locator"]["fallbackLabel"]
        ),
        (&json!(true), &json!("#4"))
    );
    assert!(
        Path::new(report["artifacts"]["directory"].as_str().unwrap())
            .join("steps/001-fallback-annotated.png")
            .is_file()
    );
    rig.sandbox.json(0, &["verify", "latest", "--audit"]);
    rig.fails("LOCATOR_NOT_FOUND", &labelled(renamed, "#9"));
    let stale = json!({"text": "Settings", "index": 0, "evidence": {"version": 1, "semanticSha256": "0".repeat(64)}});
    assert_eq!(
        rig.fails("LOCATOR_NOT_FOUND", &labelled(stale, "#4"))["fallbackUsed"],
        false
    );
}

#[test]
fn run_and_validate_take_journeys() {
    let rig = Rig::new();
    rig.write_journey(&search("milk"));
    assert_eq!(
        rig.sandbox
            .json(0, &["validate", "journey.json", ".taphound/config.json"])["results"][0]["kind"],
        "journey"
    );
    assert_eq!(
        rig.sandbox.json(0, &["run", "journey.json"])["status"],
        "passed"
    );
    assert_eq!(
        rig.device
            .with(|phone| phone.app::<Notes>().0.field("search_input").to_owned()),
        "milk"
    );
    rig.write_journey(&[&[json!({"action": "wait"})], &search("milk")[..]].concat());
    assert_says(
        &rig.sandbox.json(2, &["validate", "journey.json"])["failure"]["message"],
        "steps[0]: missing field `activity`",
    );
}
