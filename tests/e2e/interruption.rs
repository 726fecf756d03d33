use std::process::{Child, Command, Stdio};

use retap_tests::kiosk::{self, STEPS, hue};
use retap_tests::{Outcome, Sandbox, Server, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

/// A run that has reached the kiosk's last screen and waits there for a text that never comes.
struct Stalled(Child);

impl Stalled {
    fn start(sandbox: &Sandbox, server: &Server) -> Self {
        let flow = kiosk::flow(
            sandbox,
            server,
            &[
                "tap: browse",
                "tap: pay",
                "{wait_for: Never, timeoutMs: 120000}",
            ],
        );
        let stalled = Self(
            sandbox
                .command(&flow)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        wait_until("the run can be read at its last step", || {
            sandbox.run(&["log", "latest"]).stdout.contains("step 3:")
        });
        stalled
    }

    fn stop(&mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        self.0.wait().unwrap().code()
    }

    /// The id and the command of all that it started.
    fn descendants(&self) -> Vec<(u32, String)> {
        let all = processes();
        let mut found = vec![(self.0.id(), String::new())];
        for position in 0.. {
            let Some(&(parent, _)) = found.get(position) else {
                break;
            };
            found.extend(
                all.iter()
                    .filter(|process| process.1 == parent)
                    .map(|process| (process.0, process.2.clone())),
            );
        }
        found.split_off(1)
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// The id, the parent's id and the command of each live process.
fn processes() -> Vec<(u32, u32, String)> {
    let table = Outcome::from(
        Command::new("ps")
            .args(["-Ao", "stat=,pid=,ppid=,comm="])
            .output()
            .unwrap(),
    )
    .exits(0);
    let rows = table
        .stdout
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>());
    let live = rows.filter(|row| !row[0].starts_with('Z'));
    live.map(|row| {
        (
            row[1].parse().unwrap(),
            row[2].parse().unwrap(),
            row[3..].join(" "),
        )
    })
    .collect()
}

fn last_screen(sandbox: &Sandbox, run: &str) -> Value {
    let look = sandbox.json(0, &["look", run, "--at", "Receipt"]);
    assert_eq!(hue(sandbox, &look["screenshot"]), "blue");
    look
}

#[test]
fn after_kill_9_no_process_is_left_and_the_run_is_kept_with_its_video() {
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[]);
    let mut run = Stalled::start(&sandbox, &server);
    let started = run.descendants();
    assert!(
        started.len() > 2
            && started
                .iter()
                .any(|(_, name)| name.ends_with("retap-video")),
        "{started:?}"
    );
    run.stop(Signal::KILL);
    let look = last_screen(&sandbox, "latest");
    assert_eq!(
        (&look["interrupted"], &look["source"]),
        (&json!(true), &json!("video"))
    );
    wait_until("the browser has gone", || {
        !processes()
            .iter()
            .any(|live| started.iter().any(|(id, _)| *id == live.0))
    });
    sandbox.json(0, &["verify", "latest", "--audit"]);
    let report = sandbox.json(0, &["report"]);
    assert!(
        std::fs::read_to_string(report["report"].as_str().unwrap())
            .unwrap()
            .contains("cut off during this step")
    );
    assert_eq!(
        sandbox.home().join("scratch").read_dir().unwrap().count(),
        0
    );
}

#[test]
fn losing_the_video_helper_loses_no_screen_and_ctrl_c_seals_the_run() {
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[]);
    let mut run = Stalled::start(&sandbox, &server);
    let (helper, _) = run
        .descendants()
        .into_iter()
        .find(|(_, name)| name.ends_with("retap-video"))
        .unwrap();
    kill_process(Pid::from_raw(helper as i32).unwrap(), Signal::KILL).unwrap();
    assert_eq!(run.stop(Signal::INT), Some(130));
    assert_eq!(last_screen(&sandbox, "latest")["interrupted"], true);
    sandbox.json(0, &["bundle", "verify", "latest"]);
    sandbox.json(0, &["look", "latest", "--frames"]);
}

#[test]
fn a_run_is_read_while_it_records_and_is_not_disturbed_by_another_run_or_by_pruning() {
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[]);
    let mut first = Stalled::start(&sandbox, &server);
    let look = last_screen(&sandbox, "latest");
    assert_eq!(
        (&look["outcome"], &look["interrupted"]),
        (&Value::Null, &json!(false))
    );
    let id = look["runId"].as_str().unwrap();
    sandbox.json(0, &["bundle", "export", id, "--out", "so-far.retap"]);
    assert_eq!(
        sandbox.json(0, &["bundle", "verify", "so-far.retap"])["outcome"],
        Value::Null
    );

    let second = kiosk::record(&sandbox, &[], STEPS);
    let runs = &sandbox.json(0, &["runs", "list"])["runs"];
    assert_eq!(
        (&runs[0]["outcome"], &runs[1]["state"]),
        (&json!("completed"), &json!("recording"))
    );
    assert_eq!(
        sandbox.json(0, &["runs", "prune", "--keep", "0"])["removed"],
        json!([second])
    );
    assert_eq!(
        sandbox.json(3, &["runs", "prune", id])["failure"]["code"],
        "RUN_BUSY"
    );

    first.stop(Signal::TERM);
    assert_eq!(last_screen(&sandbox, id)["source"], "video");
}
