//! What is on the screen but is not the app, screens that cannot be read, and who may drive a device.

use retap_tests::android::{DumpFault, Notes, SystemWindow};

use super::*;

fn prompt(permission: &str) -> SystemWindow {
    SystemWindow::PermissionPrompt {
        permission: permission.into(),
    }
}

fn not_responding(process: &str) -> SystemWindow {
    SystemWindow::NotResponding {
        process: process.into(),
    }
}

impl Rig {
    /// Has the windows appear once the app has got its next input that starts with `command`.
    fn show_after(&self, command: &str, windows: Vec<SystemWindow>) {
        self.after(command, |phone| phone.system.windows = windows);
    }

    fn after(&self, command: &str, change: impl FnOnce(&mut Phone) + Send + 'static) {
        self.device
            .with(|phone| phone.before(command, |phone| phone.before("uiautomator", change)));
    }

    /// The system's views that were touched since the last call.
    fn touched(&self) -> Vec<String> {
        self.device
            .with(|phone| std::mem::take(&mut phone.system.touched))
    }

    fn gate(&self, exit_code: i32) -> Value {
        self.sandbox
            .json(exit_code, &["ci", "--app-id", APP_ID, "--actions", "5"])
    }
}

#[test]
fn a_phone_with_a_pin_is_the_environments_fault_and_one_without_is_woken_and_unlocked() {
    let rig = Rig::new();
    rig.device
        .with(|phone| phone.system.windows = vec![SystemWindow::LockScreen { has_pin: true }]);
    let refusal = rig.sandbox.json(3, &["explore", APP_ID]);
    assert_says(&refusal["failure"]["message"], "locked");
    assert_eq!(rig.device.calls("input"), ["input keyevent KEYCODE_WAKEUP"]);

    rig.device.with(|phone| {
        phone.api_level = 28;
        phone.system.is_asleep = true;
        phone.system.windows = vec![SystemWindow::LockScreen { has_pin: false }];
    });
    rig.show_after(
        "input tap",
        vec![SystemWindow::LockScreen { has_pin: false }],
    );
    rig.flow(0, json!([{"tap": "Settings"}, {"tap": "Storage"}]), &[]);

    rig.show_after(
        "input tap",
        vec![SystemWindow::LockScreen { has_pin: true }],
    );
    rig.gate(2);
    assert_eq!(rig.touched(), [""; 0]);
}

#[test]
fn a_makers_own_lock_screen_is_not_taken_for_another_app() {
    let rig = Rig::new();
    rig.device
        .with(|phone| phone.system.lock_package = Some("com.maker.lock"));
    rig.show_after(
        "input tap",
        vec![SystemWindow::LockScreen { has_pin: true }],
    );
    assert_says(&rig.gate(2)["failure"]["message"], "locked");
    assert_eq!(rig.touched(), [""; 0]);
}

#[test]
fn prompts_at_launch_are_answered_and_the_app_is_explored() {
    let rig = Rig::new();
    rig.show_after("am start", vec![prompt("camera"), prompt("microphone")]);
    let explored = rig.sandbox.json(0, &["explore", APP_ID, "--actions", "4"]);
    assert_eq!(explored["screens"][0], "Notes");
    assert_eq!(explored["inconclusive"], false);
    assert_eq!(
        rig.touched(),
        ["permission_allow_foreground_only_button"; 2]
    );
    assert_eq!(
        rig.events("dialog")[0]["message"],
        "Allow Notes to use the microphone?"
    );
}

#[test]
fn a_prompt_gets_the_flows_answer_unless_a_step_names_it_or_the_run_only_looks() {
    let rig = Rig::new();
    rig.show_after("am start", vec![prompt("microphone")]);
    rig.show_after("input tap", vec![prompt("camera")]);
    rig.sandbox.write(
        "deny.yml",
        format!("platform: android\napp: {APP_ID}\nalerts: dismiss\nsteps: [tap: Settings, assert_exists: Storage]"),
    );
    rig.sandbox.json(0, &["run", "deny.yml"]);
    assert_eq!(rig.touched(), ["permission_deny_button"; 2]);

    rig.show_after("input tap", vec![prompt("location"), prompt("camera")]);
    let steps = json!([{"tap": "Settings"}, {"assert_exists": "camera"}, {"tap": "Only this time"}, {"tap": "Storage"}]);
    rig.flow(0, steps, &[]);
    assert_eq!(
        rig.touched(),
        [
            "permission_allow_one_time_button",
            "permission_allow_foreground_only_button"
        ]
    );
    rig.sandbox.json(0, &["verify", "latest", "--audit"]);
    rig.show_after("input tap", vec![prompt("camera")]);
    rig.sandbox.json(0, &["verify", "latest"]);
    assert_eq!(rig.touched(), ["permission_allow_one_time_button"]);

    rig.device
        .with(|phone| phone.system.windows = vec![prompt("camera")]);
    assert_says(
        &rig.sandbox.json(0, &["look", APP_ID])["location"],
        "permissioncontroller",
    );
    assert_eq!(rig.touched(), [""; 0]);
}

#[test]
fn another_apps_hang_is_waited_out_and_the_apps_own_is_a_crash() {
    let rig = Rig::new();
    rig.device
        .with(|phone| phone.system.windows = vec![not_responding("com.android.systemui")]);
    rig.flow(
        0,
        json!([{"tap": "Settings"}, {"assert_exists": "Storage"}]),
        &[],
    );
    assert_eq!(rig.touched(), ["aerr_wait"]);

    rig.show_after("input tap", vec![not_responding(APP_ID)]);
    let result = rig.flow(1, json!([{"tap": "Settings"}]), &[]);
    assert_says(&result["primaryFailure"]["message"], "not responding");
    assert_eq!(rig.touched(), [""; 0]);
}

#[test]
fn an_unknown_dialog_of_the_system_is_cancelled_and_never_agreed_to() {
    let rig = Rig::new();
    rig.show_after(
        "input tap",
        vec![SystemWindow::Other {
            is_cancellable: true,
        }],
    );
    let steps = json!([{"tap": "Settings"}, {"assert_absent": "Storage", "timeoutMs": SHORT_MS}]);
    assert_says(
        &rig.flow(1, steps, &[])["primaryFailure"]["message"],
        "is still there",
    );

    rig.device.with(|phone| {
        phone.system.windows = vec![SystemWindow::Other {
            is_cancellable: false,
        }]
    });
    assert_says(
        &rig.sandbox.json(3, &["explore", APP_ID])["failure"]["message"],
        "Install the update?",
    );
    assert_eq!(rig.touched(), [""; 0]);
}

#[test]
fn a_frozen_app_fails_the_gate_with_either_reader() {
    for rig in [Rig::new(), Rig::resident(Phone::default())] {
        rig.configure(SHORT_MS, "layoutDiff");
        rig.device.with(|phone| {
            phone.before("input tap", |phone| {
                phone.before("ps", |phone| phone.faults.frozen = true)
            });
        });
        assert_says(&rig.gate(1)["gate"]["reasons"][0], "not responding");
        assert_eq!(
            rig.device.calls("input keyevent KEYCODE_SHIFT_LEFT").len(),
            1
        );
    }
}

#[test]
fn a_screen_that_cannot_be_read_makes_the_gate_inconclusive_and_fails_an_optional_step() {
    let rig = Rig::new();
    rig.configure(SHORT_MS, "layoutDiff");
    let make_restless = |phone: &mut Phone| {
        phone.faults.every_dump = Some(DumpFault::NotIdle);
        phone.before("am force-stop", |phone| phone.faults.every_dump = None);
    };
    rig.device
        .with(|phone| phone.before("input tap", make_restless));
    let gate = rig.gate(3)["gate"].take();
    assert_says(&gate["reasons"][0], "the screen after button \"");
    assert!(gate["notChecked"].to_string().contains("could not be read"));

    rig.device
        .with(|phone| phone.before("input tap", make_restless));
    rig.flow(1, json!([{"tap": "Settings", "optional": true}]), &[]);
}

#[test]
fn a_session_keeps_the_apps_data_and_the_device_even_from_another_home() {
    let rig = Rig::new();
    rig.sandbox.json(0, &["session", "start", APP_ID]);
    rig.sandbox.json(0, &["session", "tap", "Settings"]);
    let other = rig.device.sandbox();
    let refusals = [
        other.run(&["explore", APP_ID, "--json"]),
        rig.sandbox.run(&["observe", "--json"]),
    ];
    let page = rig.device.with(|phone| phone.app::<Notes>().0.page());
    rig.sandbox.json(0, &["session", "end"]);
    for refusal in refusals {
        assert_eq!(refusal.exits(3).json()["failure"]["code"], "DEVICE_BUSY");
    }
    assert_eq!(page.name(), "Settings");
    assert_eq!(rig.device.calls("pm clear"), [""; 0]);
    other.json(0, &["look", APP_ID]);
}
