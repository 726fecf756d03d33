//! `record`, in a real terminal.

use std::fs;
use std::process::Command;

use retap_tests::small_app::{EMAIL, PASSWORD};
use retap_tests::{binary, wait_until};

use super::*;

/// `retap record` in a tmux server of its own.
struct Terminal<'a>(&'a Rig);

impl<'a> Terminal<'a> {
    fn recording(rig: &'a Rig) -> Self {
        let terminal = Self(rig);
        let retap = rig.sandbox.command(&[]);
        let script = r#"trap : INT; "$0" record --name Recorded --output journey.json; echo "exit $?"; read -r _"#;
        let mut tmux = terminal.tmux(&[
            "new-session",
            "-d",
            "-x",
            "160",
            "-y",
            "300",
            "sh",
            "-c",
            script,
        ]);
        tmux.arg(binary())
            .current_dir(rig.sandbox.path(""))
            .env_remove("ANDROID_SERIAL");
        assert!(
            tmux.envs(
                retap
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?)))
            )
            .status()
            .unwrap()
            .success()
        );
        terminal.waits_for("0 steps >");
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.sandbox.path("tmux"))
            .args(arguments);
        tmux
    }

    fn waits_for(&self, text: &str) {
        let screen = || {
            String::from_utf8(
                self.tmux(&["capture-pane", "-p", "-J"])
                    .output()
                    .unwrap()
                    .stdout,
            )
            .unwrap()
        };
        wait_until(&format!("the terminal shows {text:?}"), || {
            screen().contains(text)
        });
    }

    fn answer(&self, line: &str, then: &str) {
        self.tmux(&["send-keys", "-l", line, ";", "send-keys", "Enter"])
            .status()
            .unwrap();
        self.waits_for(then);
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]).status().ok();
    }
}

fn recorded_steps(rig: &Rig) -> Value {
    serde_json::from_slice::<Value>(&fs::read(rig.sandbox.path("journey.json")).unwrap()).unwrap()["steps"].take()
}

#[test]
fn a_recording_keeps_only_steps_that_passed_is_written_on_finish_and_replays() {
    let rig = Rig::new();
    let terminal = Terminal::recording(&rig);
    terminal.answer("3", "1 step >");
    terminal.answer("1", "2 steps >");
    terminal.answer("type é", "not kept: ACTION_FAILED");
    terminal.answer("99", "neither a command nor a number");
    terminal.answer(&format!("type {EMAIL}"), "3 steps >");
    terminal.answer("2", "4 steps >");
    terminal.answer(&format!("type {PASSWORD}"), "5 steps >");
    terminal.answer("3", "6 steps >");
    assert!(!rig.sandbox.path("journey.json").exists());
    terminal.answer("finish", "exit 0");

    let steps = recorded_steps(&rig);
    assert_eq!(
        (&steps[4]["text"], &steps[5]),
        (
            &json!("__RETAP_PASSWORD__"),
            &click("SignIn", "sign_in", "Account")
        )
    );
    assert_eq!(
        rig.sandbox
            .json(2, &["verify", "--journey", "journey.json"])["failure"]["code"],
        "SECRET_REQUIRED"
    );
    rig.sandbox.json(
        0,
        &[
            "verify",
            "--journey",
            "journey.json",
            "--password",
            PASSWORD,
        ],
    );
}

#[test]
fn an_interrupted_recording_writes_nothing_and_is_saved_from_its_log() {
    let rig = Rig::new();
    let terminal = Terminal::recording(&rig);
    terminal.answer("2", "1 step >");
    terminal.answer("scroll 1 up Note 14", "2 steps >");
    terminal.answer("long 2", "3 steps >");
    terminal.tmux(&["send-keys", "C-c"]).status().unwrap();
    terminal.waits_for("exit 130");
    assert!(!rig.sandbox.path("journey.json").exists());

    assert_eq!(
        rig.sandbox.json(
            0,
            &["record", "--from", "latest", "--output", "journey.json"]
        )["stepCount"],
        3
    );
    let steps = recorded_steps(&rig);
    assert_eq!(
        (&steps[1]["action"], &steps[2]["locator"]),
        (&json!("scrollTo"), &json!({"text": "Note 7"}))
    );
    assert_eq!(
        rig.sandbox
            .json(2, &["record", "--name", "Piped", "--output", "other.json"])["failure"]["code"],
        "CONFIG_INVALID"
    );
}
