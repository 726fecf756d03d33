//! A generation from `start` to a published Journey, and each refusal on the way.

use retap_tests::android::Notes;
use retap_tests::small_app::{EMAIL, PASSWORD};

use super::*;

#[test]
fn a_generation_goes_from_a_base_flow_through_risks_and_a_camera_to_a_journey_that_verifies() {
    let mut generation = Generation::start(
        Phone::default().and(Camera::AOSP),
        &open_note(),
        &["--external-flow", "camera/photo-capture"],
    );
    let declined = generation.challenge("Note", tap("delete_note"));
    let taps = generation.taps();
    generation.refuses(1, "RISK_CONFIRMATION_REQUIRED", &["observe"]);
    generation.refuses(
        1,
        "RISK_CONFIRMATION_REQUIRED",
        &["confirm", "--challenge", &declined],
    );
    assert_eq!(
        generation.call(
            0,
            &["confirm", "--challenge", &declined, "--decision", "decline"]
        )["status"],
        "declined"
    );
    generation.refuses(
        1,
        "RISK_CONFIRMATION_REQUIRED",
        &["confirm", "--challenge", &declined, "--decision", "approve"],
    );
    assert_eq!(generation.taps(), taps);

    let trigger = r#"{"resourceId":"add_photo"}"#;
    let bridged = generation.call(
        0,
        &[
            "bridge",
            "--scenario",
            "photoCapture",
            "--trigger-locator",
            trigger,
            "--flow",
            "camera/photo-capture",
        ],
    );
    assert_eq!(
        [
            &bridged["step"]["replayMode"],
            &bridged["step"]["escapedPackageName"]
        ],
        ["auto", "com.android.camera2"]
    );
    assert_says(&bridged["nextSnapshot"].to_string().into(), "Photo added");
    generation.step("Note", json!({"action": "back"}));
    generation.step("List", json!({"action": "back"}));
    let approved = generation.challenge("Main", tap("open_sign_in"));
    let approve = ["confirm", "--challenge", &approved, "--decision", "approve"];
    assert_eq!(
        generation.call(0, &approve)["step"]["activity"]["after"],
        activity("SignIn")
    );
    generation.refuses(1, "RISK_CONFIRMATION_REQUIRED", &approve);

    let job = generation.call(0, &[FINALIZE, &["--detach"]].concat());
    assert_eq!(
        generation.call(0, &["status", "--wait"])["publication"],
        json!({"status": "published", "journeyPath": JOURNEY})
    );
    generation.refuses(1, "GENERATION_CLOSED", &["observe"]);
    assert_eq!(generation.call(0, &["archive"])["status"], "archived");

    let sandbox = &generation.rig.sandbox;
    let bundle = read_json(sandbox, job["outputPath"].as_str().unwrap())["bundlePath"]
        .as_str()
        .unwrap()
        .to_owned();
    let meta = read_json(sandbox, ".taphound/journeys/made.meta.json");
    let manifest = read_json(sandbox, &format!("{bundle}/manifest.json"));
    assert_eq!(
        (
            &meta["baseFlow"]["stepCount"],
            &meta["manualOverrideStepIndexes"]
        ),
        (&json!(2), &json!([2]))
    );
    let report = manifest["files"]
        .as_array()
        .unwrap()
        .iter()
        .find(|file| file["path"] == meta["verification"]["reportPath"]);
    assert_eq!(
        report.unwrap()["sha256"],
        meta["verification"]["reportSha256"]
    );
    assert_eq!(
        sandbox.json(0, &["verify", "--journey", JOURNEY])["report"]["steps"]
            .as_array()
            .unwrap()
            .len(),
        6
    );
    sandbox.json(0, &["verify", "latest", "--audit"]);
    sandbox.json(0, &["verify", &generation.id, "--audit"]);
    assert!(
        image::open(
            sandbox.json(0, &["look", &generation.id, "--at", "2"])["screenshot"]
                .as_str()
                .unwrap()
        )
        .is_ok()
    );
    assert_eq!(
        sandbox.json(0, &["generation", "list"])["sessions"][0]["state"],
        "archived"
    );
}

#[test]
fn a_step_reads_the_screen_three_times_and_pins_an_indexed_target() {
    let mut generation = Generation::start(Phone::default(), &open_note()[..1], &[]);
    let snapshot = generation.observe()["snapshot"].take();
    let reads = generation.rig.device.calls("uiautomator").len();
    assert_eq!(
        read_json(
            &generation.rig.sandbox,
            generation.reference.as_str().unwrap()
        ),
        snapshot
    );
    let expect = json!({"type": "element", "locator": {"text": "Note 2"}, "timeoutMs": LONG_MS});
    generation.propose(
        "List",
        json!({"action": "click", "locator": {"resourceId": "note_row", "index": 1}, "expect": expect}),
    );
    edit_json(
        &generation.rig.sandbox,
        "step.json",
        |input| *input = json!({"version": 1, "proposal": input["proposal"], "snapshot": snapshot}),
    );
    let reply = generation.call(0, &[STEP, &["--compact"]].concat());
    assert_eq!(generation.rig.device.calls("uiautomator").len() - reads, 3);
    assert_eq!(
        (
            &reply["revision"],
            &reply["step"]["locator"]["evidence"]["version"]
        ),
        (&json!(5), &json!(1))
    );
    assert!(
        reply["nextSnapshot"].is_null() && reply["timing"]["idleWaitMs"].is_u64(),
        "{reply:#}"
    );
}

#[test]
fn a_proposal_that_is_stale_forbidden_or_unfit_sends_nothing() {
    let mut generation = Generation::start(Phone::default(), &[], &[]);
    let swipe = json!({"action": "swipe", "locator": {"resourceId": "title"}, "direction": "up"});
    for (page, proposal, exit_code, code) in [
        ("List", tap("open_list"), 1, "SNAPSHOT_STALE"),
        ("Main", tap("absent"), 1, "ACTION_UNSUPPORTED"),
        ("Main", tap("title"), 1, "ACTION_UNSUPPORTED"),
        (
            "Main",
            json!({"action": "inputText", "text": "a"}),
            1,
            "ACTION_UNSUPPORTED",
        ),
        ("Main", swipe, 1, "ACTION_FORBIDDEN"),
        (
            "Main",
            json!({"action": "wait", "replayMode": "auto"}),
            2,
            "CONTEXT_INVALID",
        ),
    ] {
        generation
            .propose(page, proposal)
            .refuses(exit_code, code, STEP);
    }
    generation.propose("Main", tap("open_list")).observe();
    generation.refuses(1, "SNAPSHOT_STALE", STEP);

    let challenge = generation.challenge("Main", tap("open_sign_in"));
    generation
        .rig
        .device
        .with(|phone| phone.app::<Notes>().receive_result());
    generation.refuses(
        1,
        "SNAPSHOT_STALE",
        &[
            "confirm",
            "--challenge",
            &challenge,
            "--decision",
            "approve",
        ],
    );
    generation.observe();
    generation.rig.device.with(|phone| phone.kill(APP_ID));
    generation
        .propose("Main", tap("open_list"))
        .refuses(1, "SNAPSHOT_STALE", STEP);
    generation.observe();
    generation
        .propose("Main", tap("open_list"))
        .refuses(1, "PACKAGE_ESCAPE", STEP);
    assert_eq!(generation.rig.device.calls("input"), [""; 0]);

    generation.rig.configure(SHORT_MS, "hybrid");
    generation.refuses(2, "CONFIG_INVALID", &["status"]);
}

#[test]
fn a_base_flow_that_fails_starts_nothing() {
    let rig = Rig::new();
    write_context(&rig.sandbox);
    let steps = [
        click("Main", "open_settings", "Settings"),
        click("Settings", "open_storage", "Storage"),
    ];
    let steps = [
        &steps[..],
        &[
            click("Storage", "open_advanced", "Advanced"),
            click("Advanced", "rebuild_index", "Advanced"),
        ],
    ]
    .concat();
    write_flow(&rig.sandbox, "crash", &[], &steps);
    let failure = rig
        .sandbox
        .json(1, &["generation", "start", "--base-flow", "crash"])["failure"]
        .take();
    assert_eq!(
        [
            &failure["code"],
            &failure["details"]["primaryFailure"]["code"]
        ],
        ["FLOW_REPLAY_FAILED", "APP_CRASHED"]
    );
    assert_eq!(failure["details"]["failedStep"], steps[3]);
    assert_eq!(
        rig.sandbox.json(0, &["generation", "list"])["sessions"],
        json!([])
    );
}

#[test]
fn a_person_picks_a_step_and_confirms_it_at_the_terminal() {
    let mut generation = Generation::start(Phone::default(), &[], &[]);
    generation.refuses(1, "MANUAL_STEP_REQUIRED", &["manual", "--action", "click"]);
    let challenge =
        generation.call_in_terminal(&["manual", "--action", "click"], "3")["challenge"].take();
    assert_says(&challenge["actionSummary"], "Sign in");
    let reply = generation.call_in_terminal(
        &[
            "confirm",
            "--challenge",
            challenge["challengeId"].as_str().unwrap(),
        ],
        "y",
    );
    assert_eq!(
        [&reply["source"], &reply["step"]["locator"]["resourceId"]],
        ["manualOverride", "open_sign_in"]
    );
}

#[test]
fn a_typed_password_reaches_the_app_and_no_file() {
    let typed = step(
        "SignIn",
        json!({"action": "inputText", "text": EMAIL}),
        "SignIn",
    );
    let base = [
        click("Main", "open_sign_in", "SignIn"),
        click("SignIn", "email", "SignIn"),
        typed,
        click("SignIn", "password", "SignIn"),
    ];
    let mut generation = Generation::start(Phone::default(), &base, &[]);
    assert_eq!(
        generation.step("SignIn", json!({"action": "inputText", "text": PASSWORD}))["step"]["text"],
        "__RETAP_PASSWORD__"
    );
    let challenge = generation.challenge("SignIn", tap("sign_in"));
    let signed_in = generation.call(
        0,
        &[
            "confirm",
            "--challenge",
            &challenge,
            "--decision",
            "approve",
        ],
    );
    assert_eq!(signed_in["step"]["activity"]["after"], activity("Account"));
    generation.refuses(2, "SECRET_REQUIRED", FINALIZE);
    generation.call(0, &[FINALIZE, &["--password", PASSWORD]].concat());
    let sandbox = &generation.rig.sandbox;
    let found = Command::new("grep")
        .args(["-rl", PASSWORD])
        .args([sandbox.home(), sandbox.path(".taphound")])
        .output()
        .unwrap();
    assert_eq!(
        (
            found.status.code(),
            String::from_utf8(found.stdout).unwrap()
        ),
        (Some(1), String::new())
    );
}

#[test]
fn finalize_rechecks_its_bindings_and_can_be_tried_again_after_any_failure() {
    let mut generation = Generation::start(Phone::default(), &[], &[]);
    generation.step("Main", tap("open_list"));
    generation.rig.sandbox.write(SOURCE, "class Changed");
    generation.refuses(1, "CONTEXT_STALE", FINALIZE);
    let finalize = [FINALIZE, &["--allow-evidence-drift"]].concat();

    generation
        .rig
        .device
        .with(|phone| phone.before("input tap", |phone| phone.crash(APP_ID, "java.lang.Error")));
    assert_says(
        &generation.refuses(1, "VERIFICATION_FAILED", &finalize)["failure"]["message"],
        "APP_CRASHED",
    );
    assert_eq!(
        generation.call(0, &["status"])["verification"]["status"],
        "failed"
    );
    assert!(!generation.rig.sandbox.path(JOURNEY).exists());

    let in_the_way = generation.rig.sandbox.write(".taphound/journeys", "");
    generation.refuses(1, "EXPORT_FAILED", &finalize);
    let taps = generation.taps();
    fs::remove_file(in_the_way).unwrap();
    assert_eq!(generation.call(0, &finalize)["replayed"], false);
    assert_eq!(
        (
            generation.taps(),
            &read_json(&generation.rig.sandbox, JOURNEY)["name"]
        ),
        (taps, &json!("made"))
    );
}

#[test]
fn turning_the_cache_off_changes_no_result() {
    let rig = Rig::new();
    let outcome = |is_enabled: bool| {
        let ui = json!({"backend": "auto", "cacheEnabled": is_enabled});
        edit_json(&rig.sandbox, ".taphound/config.json", |config| {
            config["ui"] = ui
        });
        let inputs = rig.device.calls("input").len();
        (
            rig.verify(0, &open_note(), &[])["report"]["layers"].take(),
            rig.device.calls("input").split_off(inputs),
        )
    };
    assert_eq!(outcome(false), outcome(true));
}
