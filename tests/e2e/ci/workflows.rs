//! The workflows that `ci install` writes, run from their first step to their last.

use std::process::Command;

use retap_tests::android::{Phone, SimulatedDevice};
use retap_tests::ios::{Mac, SIMULATORS};
use retap_tests::{Outcome, Sandbox, repository};
use serde_json::json;

use super::github::Job;
use super::{FAULTY, Shop};
use crate::stand_ins::{flutter_project, put_first_on_path, script, text_of, variable};

const FLOW: &str = "steps:\n- assert_exists: All notes";

fn workflow(sandbox: &Sandbox, flags: &[&str]) -> String {
    let install = ["ci", "install", "--dry-run", "--action-ref", "a/retap@v1"];
    let installed = sandbox.json(0, &[&install, flags].concat());
    installed["content"].as_str().unwrap().to_owned()
}

fn replay_of_evidence(sandbox: &Sandbox) -> Outcome {
    let files = std::fs::read_dir(sandbox.path("artifacts/retap-evidence")).unwrap();
    let mut paths = files.map(|entry| entry.unwrap().path());
    let bundle = paths
        .find(|path| path.extension().unwrap() == "retap")
        .unwrap();
    sandbox.run(&["verify", bundle.to_str().unwrap(), "--offline"])
}

#[test]
fn a_failing_gate_keeps_its_build_and_its_evidence_replays_only_from_a_private_repository() {
    let shop = Shop::new(FAULTY);
    let workflow = workflow(&shop.sandbox, &["--url", &shop.server.url("/")]);
    for (is_private, replays) in [("true", true), ("false", false)] {
        let job = Job::new(&shop.sandbox).with("github.event.repository.private", is_private);
        job.run_workflow(&workflow, "gate").outcome.exits(1);
        let replay = replay_of_evidence(&shop.sandbox);
        assert_eq!(replay.code == Some(0), replays, "{replay:?}");
    }
    assert_eq!(text_of(&shop.sandbox, "cargo.log").lines().count(), 1);
}

#[test]
fn the_android_workflow_gates_inside_the_emulators_step_and_publishes_after_it() {
    // The device can be reached only while the emulator's step runs.
    let device = SimulatedDevice::start(Phone::default());
    let mut sandbox = Sandbox::new();
    sandbox.set_env("EMULATOR", device.adb.socket());
    flutter_project(&mut sandbox);
    let workflow = workflow(&sandbox, &[]).replace("retap ci --", "retap ci --actions 0 --");
    assert!(workflow.contains("subosito/flutter-action"), "{workflow}");
    for (flow, outcome, exit_code) in [
        (FLOW, "pass", 0),
        (
            "steps:\n- assert_absent: {target: All notes, timeoutMs: 100}",
            "fail",
            1,
        ),
        ("steps: 7", "error", 2),
    ] {
        sandbox.write(
            ".retap/flows/notes.yml",
            format!("platform: android\n{flow}"),
        );
        let job = Job::new(&sandbox).run_workflow(&workflow, "gate");
        assert_eq!(job.outputs["outcome"], outcome, "{:?}", job.outcome);
        job.outcome.exits(exit_code);
    }
    assert!(text_of(&sandbox, "artifacts/retap-evidence/summary.md").contains("All notes"));
    assert_eq!(text_of(&sandbox, "gh.log").lines().count(), 3);
}

#[test]
fn the_ios_workflow_boots_a_simulator_and_builds_the_agent_once() {
    let mac = Mac::new();
    let mut sandbox = mac.sandbox_without_agent();
    flutter_project(&mut sandbox);
    let xcrun = format!(
        r#"[ "$*" != "--sdk iphonesimulator --show-sdk-version" ] || exec echo 18.2
        PATH='{}' exec xcrun "$@""#,
        variable(&sandbox, "PATH")
    );
    let tools = script(&sandbox, "../xcode/xcrun", &xcrun).with_file_name("");
    put_first_on_path(&mut sandbox, &tools);
    sandbox.write("../package/WebDriverAgent.xcodeproj/project.pbxproj", "");
    let mut tar = Command::new("tar");
    tar.args(["-czf", "agent.tgz", "package"])
        .current_dir(sandbox.path(".."));
    Outcome::from(tar.output().unwrap()).exits(0);
    sandbox.set_env("RETAP_WDA_ARCHIVE", sandbox.path("../agent.tgz"));
    sandbox.write(".retap/flows/notes.yml", format!("platform: ios\n{FLOW}"));

    let workflow = workflow(&sandbox, &["--platform", "ios"]);
    let workflow = workflow.replace("platform: ios", "platform: ios\n          max-actions: 0");
    for _ in 0..2 {
        mac.phone().booted = [false, false];
        mac.phone().installed = false;
        Job::new(&sandbox)
            .run_workflow(&workflow, "gate")
            .outcome
            .exits(0);
    }
    let phone = mac.phone();
    assert!(phone.called(&format!("boot {}", SIMULATORS[0].1)));
    let builds = phone
        .calls
        .iter()
        .filter(|call| call.contains("build-for-testing"));
    assert_eq!(builds.count(), 1);
}

#[test]
fn the_simulator_is_the_newest_iphone_that_xcode_can_build_for() {
    let sandbox = Sandbox::new();
    let simulator = |udid, name, runtime| json!({"udid": udid, "name": name, "runtime": runtime, "booted": false});
    let listing = json!({"simulators": [
        simulator("too-new", "iPhone 16", "iOS 26.2"),
        simulator("tablet", "iPad mini", "iOS 18.5"),
        simulator("phone", "iPhone 16", "iOS 18.5"),
    ]});
    let listing = sandbox.write("simulators.json", listing.to_string());
    let choose = |name: &str| {
        let mut python = Command::new("python3");
        python
            .arg(repository("scripts/action/choose_simulator.py"))
            .args(["18.5", name]);
        Outcome::from(
            python
                .stdin(std::fs::File::open(&listing).unwrap())
                .output()
                .unwrap(),
        )
    };
    assert_eq!(choose("").stdout, "phone\n");
    assert_eq!(choose("iphone 16").stdout, "phone\n");
    assert_eq!(choose("iPad mini").stdout, "tablet\n");
    assert!(
        choose("iPhone 4")
            .exits(1)
            .stderr
            .contains("it has iPad mini, iPhone 16")
    );
}
