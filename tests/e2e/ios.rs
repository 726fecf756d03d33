//! The iOS driver, on the simulated Mac.

mod system;

use std::process::Command;

use retap_tests::ios::{Mac, SCALE, SIMULATORS, write_app};
use retap_tests::small_app::{APP_ID, CRASH_MESSAGE, EMAIL, PASSWORD, PORTRAIT, Page};
use retap_tests::{Outcome, Sandbox};
use serde_json::{Value, json};

/// Runs a Flow of these lines, which begin with any keys that come before `steps`.
#[track_caller]
fn run(sandbox: &Sandbox, exit_code: i32, lines: &str) -> Value {
    sandbox.write("flow.yml", format!("app: {APP_ID}\n{lines}"));
    sandbox.json(exit_code, &["run", "flow.yml"])
}

fn events(sandbox: &Sandbox, run: &str, kind: &str) -> Vec<Value> {
    let mut events = sandbox.json(0, &["log", run])["events"]
        .as_array()
        .unwrap()
        .clone();
    events.retain(|event| event["kind"] == kind);
    events
}

fn with_project(mac: &Mac) -> Sandbox {
    let sandbox = mac.sandbox();
    sandbox.write("Notes.xcodeproj/project.pbxproj", "");
    sandbox
}

#[test]
fn a_flow_signs_in_and_is_verified_audited_compared_and_seeked() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    let steps = format!(
        "steps:\n- tap: Sign in\n- type: {{field: Email, value: wrong}}\n- login: {{email: {EMAIL}, password: {PASSWORD}}}\n\
         - assert_screen: Account\n- assert_exists: Welcome"
    );
    let recorded = run(&sandbox, 0, &steps);
    assert_eq!(
        recorded["provenance"]["build"],
        "iPhone 16, iOS 18.2 simulator"
    );
    assert!(
        !sandbox
            .run(&["log", "latest", "--json"])
            .stdout
            .contains(PASSWORD)
    );
    let verified = sandbox.json(0, &["verify", "latest", "--password", PASSWORD]);
    sandbox.json(0, &["verify", "latest", "--audit"]);
    sandbox.json(0, &["diff", "latest", verified["runId"].as_str().unwrap()]);

    let frame = sandbox.json(0, &["look", "latest", "--at", "Account"]);
    assert_eq!(frame["source"], "video");
    let lossless = sandbox.json(0, &["look", "latest", "--at", "Account", "--lossless"]);
    let pixels = image::image_dimensions(lossless["screenshot"].as_str().unwrap()).unwrap();
    assert_eq!(
        pixels,
        (PORTRAIT.width * SCALE, PORTRAIT.height * SCALE),
        "taps went by points, and pictures keep their pixels"
    );
}

#[test]
fn a_covering_keyboard_is_put_away_by_its_key_or_by_a_tap_beside_the_field() {
    for has_key in [true, false] {
        let mac = Mac::new();
        mac.phone().keyboard_has_done_key = has_key;
        let sandbox = mac.sandbox();
        let typing = "- type: {field: Words, value: 日本語 éx}\n- press: Backspace";
        run(
            &sandbox,
            0,
            &format!(
                "steps:\n- tap: Search\n{typing}\n- tap: Find\n- assert_exists: Results for 日本語 é"
            ),
        );
        assert_eq!(mac.phone().called("pressed Done"), has_key);
        assert_eq!(
            events(&sandbox, "latest", "log")[0]["text"],
            "submitted query=日本語 é"
        );
    }
}

#[test]
fn back_takes_the_button_or_the_edge_and_fails_on_the_first_screen() {
    let mac = Mac::new();
    let steps = "steps:\n- tap: Settings\n- tap: Dark mode\n- tap: Storage\n- back: true\n- assert_screen: Settings\n\
                 - back: true\n- assert_screen: Notes\n- back: true";
    let failure = &run(&mac.sandbox(), 1, steps)["results"][0]["primaryFailure"];
    assert_eq!(
        failure["message"],
        "the screen has no back button and does not swipe back"
    );
    assert_eq!(failure["stepIndex"], 7);
    assert!(
        format!("{:?}", mac.phone().app).contains("dark_mode: true"),
        "the switch was tapped on its knob"
    );
}

#[test]
fn a_row_below_the_screen_is_scrolled_to_and_system_alerts_get_the_flows_answer() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    run(
        &sandbox,
        0,
        "alerts: dismiss\ntimeoutMs: 60000\nsteps:\n- tap: All notes\n- tap: Note 20\n- tap: Add photo\n- assert_screen: Note 20",
    );
    assert_eq!(mac.phone().camera_allowed, Some(false));
    assert_eq!(
        events(&sandbox, "latest", "dialog")[0]["message"],
        "“Notes” Would Like to Access the Camera"
    );
    run(
        &sandbox,
        0,
        "reset: clear\nsteps:\n- tap: All notes\n- tap: Note 2\n- tap: Add photo\n- assert_exists: Photo added",
    );
}

#[test]
fn look_resumes_and_installs_nothing_where_a_session_launches_cold() {
    let mac = Mac::new();
    let sandbox = with_project(&mac);
    write_app(&sandbox.path("Built.app"));
    assert_eq!(
        sandbox.json(0, &["look", "--tap", "Settings"])["screen"],
        "Settings"
    );
    assert_eq!(
        sandbox.json(0, &["look", "Built.app"])["screen"],
        "Settings"
    );
    let shown = mac.sandbox().json(0, &["look"]);
    assert_eq!(
        (&shown["screen"], &shown["location"]),
        (&json!("Settings"), &json!(APP_ID)),
        "no target: the simulator"
    );
    assert!(
        !mac.phone()
            .calls
            .iter()
            .any(|call| call.contains("install") || call.ends_with(" build"))
    );

    sandbox.json(
        0,
        &[
            "session",
            "start",
            APP_ID,
            "--launch-arg",
            "-demo",
            "--launch-env",
            r#"{"MODE": "a b"}"#,
        ],
    );
    assert_eq!(mac.phone().app.page(), Page::Home);
    sandbox.json(0, &["session", "tap", "Search"]);
    assert_eq!(
        sandbox.json(3, &["look", APP_ID])["failure"]["code"],
        "DEVICE_BUSY"
    );
    sandbox.json(0, &["session", "end"]);
    assert_eq!(mac.phone().app.page(), Page::Search);
    let launch = format!(
        "SIMCTL_CHILD_MODE=a b xcrun simctl launch --terminate-running-process {} {APP_ID} -demo",
        SIMULATORS[0].1
    );
    assert!(mac.phone().called(&launch));
}

#[test]
fn a_session_drives_the_simulator_and_its_saved_flow_passes() {
    let mac = Mac::new();
    crate::session::drive_notes(mac.sandbox(), "ios");
}

#[test]
fn verify_repeats_the_launch_arguments_but_loads_no_library_that_a_run_names() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    sandbox.write("flow.yml", format!("app: {APP_ID}\nsteps: [tap: Settings]"));
    let variables = r#"{"MODE": "demo", "DYLD_INSERT_LIBRARIES": "a.dylib"}"#;
    sandbox.json(
        0,
        &[
            "run",
            "flow.yml",
            "--launch-arg",
            "-tour",
            "--launch-env",
            variables,
        ],
    );
    mac.phone().calls.clear();
    sandbox.json(0, &["verify", "latest"]);
    let phone = mac.phone();
    assert!(
        phone.called("SIMCTL_CHILD_MODE=demo") && phone.called(" -tour") && !phone.called("DYLD")
    );
}

#[test]
fn bare_explore_builds_the_app_and_finds_its_crash_which_shrinks() {
    let mac = Mac::new();
    mac.phone().installed = false;
    let sandbox = with_project(&mac);
    let explored = sandbox.json(0, &["explore", "--actions", "40"]);
    let crash = explored["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["type"] == "crash");
    let crash = crash.unwrap_or_else(|| panic!("{explored}"));
    assert!(
        sandbox
            .run(&["log", "latest"])
            .stdout
            .contains(CRASH_MESSAGE)
    );
    let shrunk = sandbox.json(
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
    assert_eq!(shrunk["stepsAfter"], 4, "{shrunk}");
}

#[test]
fn an_app_that_dies_as_it_starts_is_a_crash() {
    let mac = Mac::new();
    mac.phone().crashes_on_launch = true;
    let sandbox = mac.sandbox();
    run(&sandbox, 1, "steps:\n- tap: Search");
    assert_eq!(events(&sandbox, "latest", "crash").len(), 1);
}

#[test]
fn an_agent_that_dies_or_an_app_that_is_missing_is_an_error_and_the_run_is_kept() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    mac.phone().agent_touches_left = 1;
    let lost = run(&sandbox, 3, "steps:\n- tap: Settings\n- tap: Storage");
    assert_eq!(lost["failure"]["code"], "WDA_LOST");
    assert_eq!(
        sandbox.json(0, &["look", lost["runId"].as_str().unwrap()])["screens"][1]["name"],
        "Settings"
    );

    let missing = sandbox.json(3, &["look", "dev.retap.other"]);
    assert_eq!(
        missing["failure"]["message"],
        format!("dev.retap.other is not installed on iPhone 16, which has {APP_ID}")
    );
    assert_eq!(
        events(&sandbox, missing["runId"].as_str().unwrap(), "started").len(),
        1
    );
}

#[test]
fn simulators_are_listed_booted_and_chosen_between() {
    let mac = Mac::new();
    let sandbox = mac.sandbox();
    mac.phone().booted = [false, false];
    let none = sandbox.json(3, &["look", APP_ID]);
    assert_eq!(none["failure"]["message"], "no iOS simulator is booted");
    assert!(
        none["failure"]["hint"]
            .as_str()
            .unwrap()
            .contains("`retap build --boot 'iPhone 16'`")
    );
    for (name, _) in SIMULATORS {
        sandbox.json(0, &["build", "--boot", name]);
    }
    let listed = json!({"udid": SIMULATORS[1].1, "name": "iPad mini", "runtime": "iOS 18.2", "booted": true});
    assert_eq!(
        sandbox.json(0, &["build", "--simulators"])["simulators"][1],
        listed
    );
    assert_eq!(
        sandbox.json(2, &["look"])["choices"][1]["selector"],
        SIMULATORS[1].1
    );
    assert_eq!(
        sandbox.json(0, &["look", "--simulator", "ipad mini"])["provenance"]["build"],
        "iPad mini, iOS 18.2 simulator"
    );
}

#[test]
fn a_failed_build_shows_the_compilers_error_and_keeps_its_log() {
    let mac = Mac::new();
    let sandbox = with_project(&mac);
    mac.phone().build_fails = true;
    let failure = &sandbox.json(3, &["explore"])["failure"];
    assert!(
        failure["message"]
            .as_str()
            .unwrap()
            .ends_with("error: cannot find 'rows' in scope"),
        "{failure}"
    );
    let log = failure["hint"]
        .as_str()
        .unwrap()
        .trim_start_matches("all of its output is in ");
    assert!(
        std::fs::read_to_string(log)
            .unwrap()
            .ends_with("** BUILD FAILED **\n")
    );

    mac.phone().build_fails = false;
    let built = sandbox.json(0, &["build", "--clean-install"]);
    assert_eq!(
        (&built["appId"], &built["installedOn"]),
        (&json!(APP_ID), &json!(SIMULATORS[0].1))
    );
    assert!(mac.phone().called("simctl uninstall") && mac.phone().installed);
}

#[test]
fn doctor_builds_the_agent_once_and_retap_starts_and_stops_it() {
    let mac = Mac::new();
    let mut sandbox = mac.sandbox_without_agent();
    assert_eq!(
        sandbox.json(3, &["look", APP_ID])["failure"]["code"],
        "WDA_NOT_INSTALLED"
    );
    assert_eq!(
        sandbox.json(3, &["doctor", "ios"])["checks"][4]["status"],
        "failed"
    );

    sandbox.write(
        ".source/package/WebDriverAgent.xcodeproj/project.pbxproj",
        "",
    );
    let packed = Command::new("tar")
        .args(["-czf", "agent.tgz", "package"])
        .current_dir(sandbox.path(".source"))
        .output();
    Outcome::from(packed.unwrap()).exits(0);
    sandbox.set_env("RETAP_WDA_ARCHIVE", sandbox.path(".source/agent.tgz"));
    for _ in 0..2 {
        assert_eq!(
            sandbox.json(0, &["doctor", "ios", "--install"])["checks"][2]["version"],
            "Xcode 16.2"
        );
    }
    assert_eq!(
        mac.phone()
            .calls
            .iter()
            .filter(|call| call.contains("build-for-testing"))
            .count(),
        1
    );

    assert_eq!(
        sandbox.json(0, &["look", APP_ID, "--tap", "Search"])["screen"],
        "Search"
    );
    assert!(mac.phone().called("USE_IP=127.0.0.1") && !mac.phone().agent_is_running());
}

#[test]
fn the_gate_passes_on_the_projects_flows() {
    let mac = Mac::new();
    let sandbox = with_project(&mac);
    sandbox.write(
        ".retap/flows/search.yml",
        "steps:\n- tap: Search\n- assert_screen: Search",
    );
    let report = sandbox.json(0, &["ci", "--actions", "6"]);
    assert_eq!(
        (&report["gate"]["outcome"], &report["flows"][0]["status"]),
        (&json!("pass"), &json!("passed")),
        "{report}"
    );
}
