use retap_tests::android::DumpFault;

use super::*;

const SERVER: [&str; 2] = ["--ui-backend", "appium-uiautomator2"];

fn backend(verdict: &Value) -> &Value {
    &verdict["report"]["environment"]["uiBackend"]["id"]
}

#[test]
fn the_server_on_the_device_types_unicode_reads_a_restless_screen_and_is_restarted_and_stopped() {
    let rig = Rig::of(Phone::default().and_server());
    assert_eq!(
        backend(&rig.verify(0, &search("a")[..1], &[])),
        "appium-uiautomator2"
    );
    rig.device.with(|phone| {
        phone.faults.every_dump = Some(DumpFault::NotIdle);
        phone.before("input tap", |phone| phone.server_is_running = false);
    });
    assert_eq!(
        backend(&rig.verify(0, &search("café 📷 写真"), &SERVER)),
        "appium-uiautomator2"
    );
    assert_eq!(rig.device.calls("am instrument").len(), 3);
    assert!(!rig.device.with(|phone| phone.server_is_running));
}

#[test]
fn without_the_server_on_the_device_appium_is_used() {
    let mut rig = Rig::new();
    rig.sandbox
        .set_env("RETAP_APPIUM_URL", rig.device.provide_appium());
    rig.verify(0, &search("naïve"), &SERVER);
    assert_eq!(
        (
            rig.device.calls("uiautomator").len(),
            rig.device.calls("DELETE").len()
        ),
        (0, 1)
    );
}

#[test]
fn auto_turns_to_the_android_cli_only_when_dumps_fail() {
    let mut rig = Rig::new();
    rig.configure(SHORT_MS, "layoutDiff");
    rig.device.provide_android_cli(&mut rig.sandbox);
    assert_eq!(
        backend(&rig.verify(0, &search("a")[..1], &[])),
        "system-uiautomator"
    );
    rig.device
        .with(|phone| phone.faults.every_dump = Some(DumpFault::NullRoot));
    assert_eq!(backend(&rig.verify(0, &search("milk"), &[])), "android-cli");
}

#[test]
fn a_nested_layout_of_the_android_cli_is_read() {
    let mut rig = Rig::new();
    rig.device.provide_android_cli(&mut rig.sandbox);
    rig.device.with(|phone| phone.nests_cli_layout = true);
    let look = rig
        .sandbox
        .json(0, &["look", APP_ID, "--ui-backend", "android-cli"]);
    let elements = look["elements"].as_array().unwrap();
    let search = elements
        .iter()
        .find(|element| element["id"] == "open_search");
    assert_eq!(search.unwrap()["clickable"], true, "{look}");
}

#[test]
fn a_spinner_over_a_still_layout_stops_frame_stats_but_not_hybrid() {
    let rig = Rig::new();
    let wait = [step("Main", json!({"action": "wait"}), "Main")];
    rig.device.with(|phone| phone.faults.spinning = true);
    rig.verify(0, &wait, &[]);
    rig.configure(SHORT_MS, "frameStats");
    rig.fails("IDLE_TIMEOUT", &wait);
}
