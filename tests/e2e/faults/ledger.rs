//! The real binary on an app whose server sees every tap, and all the processes that it starts.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::Router;
use axum::extract::RawQuery;
use axum::response::Html;
use axum::routing::get;
use retap_store::{EventKind, Input, Run};
use retap_tests::{Outcome, Sandbox, Server, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{TrialRng, assert_only_sealed_runs, catalogue, listing, with_launcher};

pub const RUN: [&str; 5] = ["run", "ledger.json", "--viewport", "480x360", "--json"];

pub struct Ledger {
    pub sandbox: Sandbox,
    pub server: Server,
    taps: Arc<AtomicU64>,
    is_released: Arc<watch::Sender<bool>>,
}

impl Ledger {
    /// With a Flow of that many taps, which [`RUN`] runs.
    pub fn new(steps: u64) -> Self {
        let taps = Arc::new(AtomicU64::new(0));
        let seen = Arc::clone(&taps);
        let page = get(move |RawQuery(query): RawQuery| async move {
            seen.fetch_max(
                query
                    .and_then(|query| query.strip_prefix("page=")?.parse().ok())
                    .unwrap_or(0),
                Ordering::SeqCst,
            );
            Html(include_str!("../../fixtures/ledger/index.html"))
        });
        let is_released = Arc::new(watch::Sender::new(false));
        let mut release = is_released.subscribe();
        let held = get(|| async move {
            release
                .wait_for(|is_released| *is_released)
                .await
                .map(|_| Html("<h1>Done</h1>"))
                .unwrap_or(Html(""))
        });
        let server = Server::start(Router::new().route("/", page).route("/held", held));
        let mut sandbox = Sandbox::new();
        let steps = vec![json!({"tap": "Next"}); steps as usize];
        sandbox.write(
            "ledger.json",
            json!({"url": server.url("/"), "timeoutMs": 60_000, "steps": steps}).to_string(),
        );
        let temporary = sandbox.path("../tmp");
        fs::create_dir(&temporary).unwrap();
        sandbox.set_env("TMPDIR", temporary);
        Self {
            sandbox,
            server,
            taps,
            is_released,
        }
    }

    pub fn taps(&self) -> u64 {
        self.taps.load(Ordering::SeqCst)
    }

    /// Starts [`RUN`], and returns at some moment soon after that tap, or during the launch for tap 0.
    pub fn run_until(&self, tap: u64, rng: &mut TrialRng) -> ProcessTree {
        let processes = ProcessTree::start(&self.sandbox.command(&RUN));
        wait_until("the app has been tapped", || self.taps() >= tap);
        rng.pause(if tap == 0 { 1200 } else { 400 });
        processes
    }

    /// As [`Self::run_until`], with a last step that cannot end before [`Self::release`].
    pub fn run_held(&self, tap: u64, rng: &mut TrialRng) -> ProcessTree {
        let mut flow: Value =
            serde_json::from_slice(&fs::read(self.sandbox.path(RUN[1])).unwrap()).unwrap();
        flow["steps"]
            .as_array_mut()
            .unwrap()
            .push(json!({"open": self.server.url("/held")}));
        self.sandbox.write(RUN[1], flow.to_string());
        self.run_until(tap, rng)
    }

    pub fn release(&self) {
        self.is_released.send_replace(true);
    }

    /// The latest run is whole, passes its audit, and has an intent for every tap that the app saw.
    #[track_caller]
    pub fn check_run(&self) -> Option<Run> {
        let run = match catalogue(&self.sandbox).open("latest") {
            Err(error)
                if self.taps() == 0 && error.code == retap_store::FailureCode::RunNotFound =>
            {
                return None;
            }
            opened => opened.unwrap(),
        };
        let is_tap = |kind: &EventKind| {
            matches!(
                kind,
                EventKind::Intent {
                    input: Input::Tap { .. },
                    ..
                }
            )
        };
        let intents = run
            .events()
            .iter()
            .filter(|event| is_tap(&event.kind))
            .count() as u64;
        assert!(
            intents >= self.taps(),
            "the app saw {} taps, but the run has {intents}",
            self.taps()
        );
        self.sandbox.json(0, &["verify", "latest", "--audit"]);
        if let Some((_, screen)) = run
            .screens()
            .filter(|(_, screen)| screen.screenshot.is_some())
            .last()
        {
            self.sandbox
                .json(0, &["look", "latest", "--at", &screen.index.to_string()]);
        }
        Some(run)
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_only_sealed_runs(&self.sandbox);
        let left = [
            listing(&self.sandbox.home().join("scratch")),
            listing(&self.sandbox.path("../tmp")),
        ]
        .concat();
        assert!(left.is_empty(), "{left:?}");
    }
}

/// A command that leads a session of its own, by which its descendants are known even after it has died.
pub struct ProcessTree {
    pub leader: Pid,
    process: Child,
    output: tempfile::TempDir,
}

impl ProcessTree {
    pub fn start(command: &Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| Stdio::from(fs::File::create(output.path().join(name)).unwrap());
        let mut command = with_launcher(&["setsid".as_ref(), command.get_program()], command);
        let process = command
            .stdout(file("stdout"))
            .stderr(file("stderr"))
            .spawn()
            .unwrap();
        Self {
            leader: Pid::from_child(&process),
            process,
            output,
        }
    }

    /// The live ones, with their command lines.
    pub fn members(&self) -> Vec<(Pid, String)> {
        let mut ps = Command::new("ps");
        let table = ps
            .args([
                "-wwo",
                "stat=,pid=,args=",
                "--sid",
                &self.process.id().to_string(),
            ])
            .output()
            .unwrap();
        let member = |row: &str| {
            let (_, rest) = row
                .split_once(' ')
                .filter(|(state, _)| !state.starts_with('Z'))?;
            let (pid, words) = rest.trim_start().split_once(' ')?;
            Some((Pid::from_raw(pid.parse().ok()?)?, words.to_owned()))
        };
        String::from_utf8_lossy(&table.stdout)
            .lines()
            .filter_map(member)
            .collect()
    }

    /// Kills those whose command lines hold that text, once there are any.
    pub fn kill_members(&self, text: &str) {
        wait_until(&format!("there is a process with {text}"), || {
            let members = self
                .members()
                .into_iter()
                .filter(|(_, words)| words.contains(text));
            // A browser's launcher script may be about to start the browser itself, which joins its group.
            let kill = |pid| {
                rustix::process::kill_process_group(pid, Signal::KILL)
                    .or(kill_process(pid, Signal::KILL))
            };
            members.filter(|(pid, _)| kill(*pid).is_ok()).count() > 0
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.leader, signal).unwrap();
    }

    /// Waits for the command, and then for everything that it started.
    pub fn end(mut self) -> Outcome {
        wait_until("the command has ended", || {
            self.process.try_wait().unwrap().is_some()
        });
        wait_until("all that the command started has ended", || {
            self.members().is_empty()
        });
        let text = |name| fs::read_to_string(self.output.path().join(name)).unwrap();
        Outcome {
            stdout: text("stdout"),
            stderr: text("stderr"),
            code: self.process.wait().unwrap().code(),
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
