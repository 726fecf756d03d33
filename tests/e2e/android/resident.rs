//! The default reader, u2.jar: how it is provided, what it adds, and the fallback on the dump.

use axum::Router;
use axum::routing::get;
use retap_tests::Server;
use retap_tests::android::{DumpFault, Reaction, Sketch, SystemWindow, View};

use super::*;

#[test]
fn u2_is_pushed_once_types_unicode_reads_a_restless_screen_and_is_restarted_and_stopped() {
    let rig = Rig::resident(Phone::default());
    rig.device.with(|phone| {
        phone.faults.every_dump = Some(DumpFault::NotIdle);
        phone.before("input tap", |phone| phone.u2_is_running = false);
    });
    rig.verify(0, &search("café 📷 写真"), &[]);
    assert_eq!(rig.device.calls("app_process").len(), 2);
    assert!(!rig.device.with(|phone| phone.u2_is_running));

    let result = rig.flow(
        0,
        json!([{"tap": "Settings"}, {"double_tap": "dark_mode"}]),
        &[],
    );
    assert_says(&result["provenance"]["build"], "read by u2");
    assert_eq!(rig.events("device")[0]["uiBackend"]["id"], "u2");
    assert_eq!(rig.device.calls("u2 injectInputEvent").len(), 4);
    assert_eq!(rig.device.calls("push").len(), 1);
    assert_eq!(rig.device.calls("uiautomator"), [""; 0]);
}

#[test]
fn a_package_that_is_not_the_pinned_one_never_reaches_the_device_and_the_run_says_why() {
    let listing = r#"<a href="/uiautomator2-3.7.1-py3-none-any.whl">wheel</a>"#;
    let routes = Router::new()
        .route("/simple/uiautomator2/", get(move || async move { listing }))
        .fallback(|| async { "something else" });
    let index = Server::start(routes);
    let rig = Rig::new();
    let config = format!("[global]\nindex-url = {}\n", index.url("/simple"));
    let config = rig.sandbox.write("../pip.conf", config);
    rig.sandbox.write(
        "flow.yml",
        format!("platform: android\napp: {APP_ID}\nsteps: [tap: Settings]"),
    );
    let run = |flags: &[&str]| {
        let mut command = rig
            .sandbox
            .command(&[&["run", "flow.yml", "--json"], flags].concat());
        for name in ["RETAP_U2_JAR", "PIP_INDEX_URL", "PIP_NO_INDEX", "PIP_PROXY"] {
            command.env_remove(name);
        }
        command.env("PIP_CONFIG_FILE", &config).env("no_proxy", "*");
        retap_tests::Outcome::from(command.output().unwrap())
    };

    let result = run(&[]).exits(0).json();
    assert_says(
        &result["results"][0]["provenance"]["build"],
        "read by system-uiautomator",
    );
    assert_says(
        &rig.events("device")[0]["fallbackCause"],
        "not the file that retap pins",
    );
    let refusal = run(&["--ui-backend", "u2"]).exits(3).json();
    assert_eq!(refusal["failure"]["code"], "UI_BACKEND_UNAVAILABLE");
    assert_eq!(rig.device.calls("push"), [""; 0]);
}

#[test]
fn a_jar_that_does_not_start_is_tried_once_for_a_whole_suite() {
    let mut rig = Rig::new();
    let jar = rig.sandbox.write("../broken.jar", "no classes");
    rig.sandbox.set_env("RETAP_U2_JAR", jar);
    for name in ["one.yml", "two.yml"] {
        rig.sandbox.write(
            name,
            format!("platform: android\napp: {APP_ID}\nsteps: [tap: Settings]"),
        );
    }
    rig.sandbox.json(0, &["run", "one.yml", "two.yml"]);
    assert_says(
        &rig.events("device")[0]["fallbackCause"],
        "ClassNotFoundException",
    );
    assert_eq!(rig.device.calls("app_process").len(), 1);
}

/// An app whose buttons show a toast, show a snackbar, and do nothing.
fn watering() -> Phone {
    let button = |row, text| View {
        flags: vec!["clickable"],
        ..View::row(row, "Button", text)
    };
    let draw = move |_: &[String]| {
        vec![
            View::row(0, "TextView", "Home"),
            button(1, "Mist"),
            button(2, "Water"),
            button(3, "Refresh"),
        ]
    };
    Phone::with(
        Sketch::new(APP_ID, draw).reacting(|view| match view.text.as_str() {
            "Mist" => Reaction::Toast("Misted".into()),
            "Water" => Reaction::Snackbar("Watered".into()),
            _ => Reaction::None,
        }),
    )
}

#[test]
fn a_toast_or_a_snackbar_counts_for_the_assertions_up_to_the_next_input() {
    let rig = Rig::resident(watering());
    let steps = json!([
        {"tap": "Mist"}, {"assert_exists": "Misted"},
        {"tap": "Water"}, {"assert_exists": "Home"}, {"wait_for": "Watered"},
        {"tap": "Refresh"}, {"assert_exists": {"text": "Watered"}, "timeoutMs": SHORT_MS},
    ]);
    assert_eq!(rig.flow(1, steps, &[])["primaryFailure"]["stepIndex"], 6);
    let messages = rig.events("transient");
    assert_eq!(
        [&messages[0]["text"], &messages[1]["text"]],
        ["Misted", "Watered"]
    );
    rig.sandbox.json(0, &["verify", "latest", "--audit"]);

    let steps = json!([{"tap": "Water"}, {"assert_exists": "Watered"}]);
    rig.flow(0, steps, &["--ui-backend", "system-uiautomator"]);
    rig.sandbox.json(
        0,
        &["verify", "latest", "--ui-backend", "system-uiautomator"],
    );
}

#[test]
fn only_the_button_without_a_message_is_dead_even_on_a_phone_that_logs_every_touch() {
    let rig = Rig::resident(watering());
    rig.device.with(|phone| phone.faults.logs_touches = true);
    let explored = rig.sandbox.json(0, &["explore", APP_ID, "--actions", "6"]);
    let findings = explored["findings"].as_array().unwrap();
    let targets: Vec<&Value> = findings.iter().map(|finding| &finding["target"]).collect();
    assert_eq!(targets, ["Refresh"]);
}

#[test]
fn a_tap_waits_for_a_banner_to_go() {
    let rig = Rig::resident(Phone::default());
    rig.device
        .with(|phone| phone.before("am start", |phone| phone.system.banner_reads = 6));
    rig.flow(
        0,
        json!([{"tap": "Search"}, {"assert_screen": "Search"}]),
        &[],
    );
    assert_eq!(rig.events("aim")[0]["aim"]["status"], "under_banner");
    assert_eq!(
        rig.device.with(|phone| phone.system.touched.clone()),
        [""; 0]
    );
}

#[test]
fn a_phone_that_locks_during_a_session_gets_no_blind_tap() {
    let rig = Rig::resident(Phone::default());
    rig.sandbox.json(0, &["session", "start", APP_ID]);
    rig.device.with(|phone| {
        phone
            .system
            .windows
            .push(SystemWindow::LockScreen { has_pin: true })
    });
    let refusal = rig
        .sandbox
        .json(3, &["session", "step", "tap_at: {x: 100, y: 330}"]);
    rig.sandbox.run(&["session", "end"]);
    assert_says(&refusal["failure"]["message"], "locked");
    assert_eq!(rig.device.calls("input tap"), [""; 0]);
}
