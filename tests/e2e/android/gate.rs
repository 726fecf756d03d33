//! The release gate on a device.

use retap_tests::small_app::{APP_ID, CRASH_MESSAGE};
use serde_json::json;

use super::{LONG_MS, Rig, assert_says};

#[test]
fn the_gate_runs_the_devices_flows_fails_on_a_crash_and_passes_once_it_is_known() {
    let rig = Rig::new();
    let flow = json!({"platform": "android", "app": APP_ID, "timeoutMs": LONG_MS, "steps": [{"tap": "open_search"}, {"assert_screen": "Search"}]});
    rig.sandbox
        .write(".retap/flows/search.json", flow.to_string());
    rig.sandbox.write(
        ".retap/flows/web.yml",
        "url: http://elsewhere.test/\nsteps: [tap: Cart]",
    );
    let flags = [
        "ci",
        "--app-id",
        APP_ID,
        "--actions",
        "60",
        "--json-out",
        "gate.json",
        "--evidence-dir",
        "one",
    ];
    let report = rig
        .sandbox
        .json(1, &[&flags[..], &["--shard", "1/1"]].concat());
    assert_eq!(
        (&report["gate"]["policy"], &report["flows"][0]["status"]),
        (&json!("gate"), &json!("passed"))
    );
    assert_eq!(report["flows"].as_array().unwrap().len(), 1);
    assert_says(&report["gate"]["reasons"][0], CRASH_MESSAGE);
    let failed = report["bundles"]
        .as_array()
        .unwrap()
        .iter()
        .find(|bundle| bundle["failed"] == true)
        .unwrap();
    assert_says(&failed["command"], "retap report ");

    let written = rig
        .sandbox
        .json(0, &["ci", "baseline", "--from", "gate.json"]);
    let baseline = written["baseline"].as_str().unwrap();
    assert!(baseline.contains(".retap/baselines/android/"), "{baseline}");
    assert_eq!(
        rig.sandbox
            .json(0, &["ci", "merge", "one", "--baseline", baseline])["gate"]["policy"],
        "new"
    );
    let suites_alone = rig
        .sandbox
        .json(0, &["ci", "--app-id", APP_ID, "--actions", "0"]);
    assert_says(&suites_alone["gate"]["baseline"], "baselines/android/");
}
