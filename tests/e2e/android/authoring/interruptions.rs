//! A generation whose command is killed, fails midway, or meets another.

use std::process::Child;
use std::sync::mpsc;

use retap_tests::Outcome;
use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// Runs the action just before the last of these device commands, once the others have come in order.
fn before_last_of(
    phone: &mut Phone,
    commands: &'static [&'static str],
    action: Box<dyn FnOnce() + Send>,
) {
    match commands {
        [] => action(),
        [first, rest @ ..] => phone.before(first, move |phone| before_last_of(phone, rest, action)),
    }
}

impl Generation {
    fn spawn(&self, words: &[&str]) -> Child {
        self.rig
            .sandbox
            .command(&self.arguments(words))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    /// Kills the verb's process when the device gets those commands, and returns the status after that.
    fn kill_at(&mut self, commands: &'static [&'static str], words: &[&str]) -> Value {
        let (sender, victim) = mpsc::channel();
        self.rig.device.with(|phone| {
            before_last_of(
                phone,
                commands,
                Box::new(move || kill_process(victim.recv().unwrap(), Signal::KILL).unwrap()),
            )
        });
        let mut child = self.spawn(words);
        sender.send(Pid::from_child(&child)).unwrap();
        assert_eq!(
            child.wait().unwrap().code(),
            None,
            "{commands:?} never came"
        );
        self.call(0, &["status"])
    }
}

#[test]
fn a_step_killed_in_any_phase_leaves_a_true_status_and_is_never_repeated_unasked() {
    let mut generation = Generation::start(
        Phone::default(),
        &[click("Main", "open_settings", "Settings")],
        &[],
    );
    let taps = generation.taps();
    for before_acting in [&["getprop"], &["uiautomator"], &["dumpsys window windows"]] {
        let status = generation
            .propose("Settings", tap("dark_mode"))
            .kill_at(before_acting, STEP);
        assert_eq!(
            (&status["state"], &status["revision"], generation.taps()),
            (&json!("active"), &json!(1), taps),
            "{before_acting:?}"
        );
    }
    let after_acting: [&[&str]; 4] = [
        &["input tap"],
        &["input tap", "uiautomator"],
        &["input tap", "screencap"],
        &["input tap", "dumpsys window windows"],
    ];
    for (earlier, phase) in after_acting.into_iter().enumerate() {
        let status = generation
            .propose("Settings", tap("dark_mode"))
            .kill_at(phase, STEP);
        assert_eq!(
            (&status["state"], &status["candidateStepCount"]),
            (&json!("recoveryRequired"), &json!(1)),
            "{phase:?}"
        );
        assert_eq!(
            [
                &status["recovery"]["actionMayHaveExecuted"],
                &status["recovery"]["ownerAlive"]
            ],
            [true, false]
        );
        for verb in [STEP, &["observe"], FINALIZE] {
            generation.refuses(1, "RECOVERY_REQUIRED", verb);
        }
        assert_eq!(
            generation.call(0, RECOVER)["previousAttemptOutcome"],
            "unknown"
        );
        generation.refuses(1, "SNAPSHOT_STALE", STEP);
        assert_eq!(generation.taps(), taps + earlier + 1);
        generation.observe();
    }
    let status = generation
        .propose("Settings", json!({"action": "wait"}))
        .kill_at(&["screencap"], STEP);
    assert_eq!(
        [
            &status["recovery"]["available"],
            &status["recovery"]["actionMayHaveExecuted"]
        ],
        [true, false]
    );
    generation.call(0, RECOVER);
    generation.call(0, &["archive"]);
    generation
        .rig
        .sandbox
        .json(0, &["verify", &generation.id, "--audit"]);
}

#[test]
fn a_step_whose_expectation_fails_is_not_kept() {
    let mut generation = Generation::start(Phone::default(), &[], &[]);
    let expect = json!({"type": "element", "locator": {"text": "Never"}, "timeoutMs": SHORT_MS});
    let failed = generation
        .propose("Main", expecting(tap("open_list"), expect))
        .refuses(1, "EXPECT_ELEMENT_FAILED", STEP);
    assert_eq!(
        failed["recovery"],
        generation.call(0, &["status"])["recovery"]
    );
    assert_eq!(
        generation.call(0, RECOVER)["previousAttemptOutcome"],
        "failed"
    );
    generation.observe();
    generation.rig.device.with(|phone| {
        phone.before("input keyevent", |phone| {
            phone.crash(APP_ID, "java.lang.Error")
        })
    });
    generation
        .propose("List", json!({"action": "back"}))
        .refuses(1, "APP_CRASHED", STEP);
    assert_eq!(generation.call(0, &["status"])["candidateStepCount"], 0);
}

#[test]
fn a_finalization_killed_in_any_phase_publishes_nothing_partial() {
    let mut generation = Generation::start(Phone::default(), &[], &[]);
    generation.step("Main", tap("open_list"));
    let folder = generation.rig.sandbox.path(".taphound/build/generations");
    let draft = folder.join(format!(".{}.work", generation.id));
    let bundle = folder.join(&generation.id);
    let journey = generation.rig.sandbox.path(JOURNEY);
    let phases: [&[&str]; 4] = [
        &["getprop"],
        &["am start"],
        &["input tap"],
        &["input tap", "screencap", "screencap"],
    ];
    for phase in phases {
        let status = generation.kill_at(phase, FINALIZE);
        assert_eq!(
            [&status["state"], &status["recovery"]["kind"]],
            ["recoveryRequired", "verification"],
            "{phase:?}"
        );
        assert!(!bundle.exists() && !journey.exists());
        generation.refuses(1, "RECOVERY_REQUIRED", FINALIZE);
        generation.call(0, RECOVER);
    }
    // Publishing asks nothing of the device, so it is cut short as soon after each of these files as may be.
    for written in [
        draft.join("candidate/journey.json"),
        bundle.clone(),
        journey.clone(),
    ] {
        let mut child = generation.spawn(FINALIZE);
        while !written.exists() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        let status = generation.call(0, &["status"]);
        let sandbox = &generation.rig.sandbox;
        assert_eq!(
            [&status["state"], &status["verification"]["status"]],
            ["active", "passed"]
        );
        assert_eq!(bundle.exists(), bundle.join("manifest.json").exists());
        assert!(
            !journey.exists()
                || read_json(sandbox, JOURNEY)
                    == read_json(
                        sandbox,
                        bundle.join("verified/journey.json").to_str().unwrap()
                    )
        );
        assert!(
            status["publication"]["status"] == "notRun"
                || journey.with_extension("meta.json").exists()
        );
    }
    assert_eq!(generation.call(0, FINALIZE)["replayed"], false);
}

#[test]
fn of_several_commands_at_once_only_one_advances_the_generation() {
    let mut generation = Generation::start(Phone::default(), &[], &[]);
    generation.propose("Main", tap("open_list"));
    let racers = [(); 3].map(|()| generation.spawn(STEP));
    let replies = racers.map(|racer| Outcome::from(racer.wait_with_output().unwrap()).json());
    let mut ends = replies.each_ref().map(|reply| {
        reply["failure"]["code"]
            .as_str()
            .or(reply["status"].as_str())
            .unwrap()
    });
    ends.sort();
    assert_eq!(
        (ends, generation.taps()),
        (["SNAPSHOT_STALE", "SNAPSHOT_STALE", "succeeded"], 1)
    );

    // The device holds the replay's tap back until `release` is dropped.
    let (release, held) = mpsc::channel::<()>();
    generation
        .rig
        .device
        .with(|phone| phone.before("input tap", move |_| held.recv().unwrap_or_default()));
    let job = generation.call(0, &[FINALIZE, &["--detach"]].concat());
    let status = generation.call(0, &["status"]);
    assert_eq!(
        (
            &status["verification"]["ownerPid"],
            &status["recovery"]["ownerAlive"]
        ),
        (&job["ownerPid"], &json!(true))
    );
    for verb in [
        FINALIZE,
        RECOVER,
        &["status", "--wait", "--timeout-ms", "1"],
    ] {
        generation.refuses(1, "FINALIZATION_IN_PROGRESS", verb);
    }
    drop(release);
    assert_eq!(
        generation.call(0, &["status", "--wait"])["publication"]["status"],
        "published"
    );
}
