//! What retap started is killed under it, or retap is interrupted.

use retap_store::Ending;
use retap_tests::android::{Phone, SimulatedDevice};
use retap_tests::small_app::APP_ID;
use retap_tests::wait_until;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use super::ledger::{Ledger, ProcessTree, RUN};
use super::{TrialRng, assert_only_sealed_runs, catalogue, trials};

/// So many that a run is still going whenever its fault comes.
const ENDLESS: u64 = 500;

#[test]
fn a_killed_browser_ends_the_run_with_a_message_and_keeps_it() {
    for trial in trials(1, 10) {
        let ledger = Ledger::new(ENDLESS);
        let mut rng = TrialRng::new(trial);
        let processes = ledger.run_until((trial + 1) % 3, &mut rng);
        processes.kill_members("--user-data-dir");
        let outcome = processes.end();
        println!(
            "trial {trial}: {} taps, exit {:?}",
            ledger.taps(),
            outcome.code
        );
        assert!(matches!(outcome.code, Some(1 | 3)), "{outcome:?}");
        assert_ne!(outcome.json()["status"], "passed");
        ledger.assert_tidy();
        assert!(ledger.check_run().is_none_or(|run| matches!(
            run.ended().unwrap().outcome,
            Ending::Error | Ending::Failed
        )));
    }
}

#[test]
fn a_killed_video_helper_costs_the_run_nothing_but_video() {
    for trial in trials(1, 10) {
        let ledger = Ledger::new(4);
        let mut rng = TrialRng::new(trial);
        let processes = ledger.run_held(trial % 5, &mut rng);
        processes.kill_members("retap-video");
        ledger.release();
        processes.end().exits(0);
        ledger.assert_tidy();
        let run = ledger.check_run().unwrap();
        assert_eq!(
            run.screens()
                .filter(|(_, screen)| screen.screenshot.is_some())
                .count(),
            6
        );
        ledger.sandbox.json(0, &["look", "latest", "--frames"]);
        ledger.sandbox.json(0, &["report"]);
    }
}

#[test]
fn a_killed_adb_ends_the_run_with_exit_3_and_keeps_it() {
    for trial in trials(1, 10) {
        let device = SimulatedDevice::start(Phone::default());
        let mut rng = TrialRng::new(trial);
        let sandbox = device.sandbox();
        let steps: Vec<_> = (0..ENDLESS)
            .flat_map(|_| [json!({"tap": "open_search"}), json!({"back": true})])
            .collect();
        let flow = json!({"name": "flow", "platform": "android", "app": APP_ID, "timeoutMs": 60_000, "steps": steps});
        sandbox.write("flow.json", flow.to_string());
        let processes = ProcessTree::start(&sandbox.command(&["run", "flow.json", "--json"]));
        wait_until("the app has been tapped", || {
            !device.calls("input tap").is_empty()
        });
        rng.pause(800);
        kill_process(Pid::from_raw(device.adb.id() as i32).unwrap(), Signal::KILL).unwrap();
        processes.end().exits(3);
        assert_only_sealed_runs(&sandbox);
        let run = catalogue(&sandbox).open("latest").unwrap();
        let aimed = run
            .timeline()
            .steps
            .iter()
            .filter(|span| span.aimed().is_some())
            .count();
        assert!(aimed >= device.calls("input tap").len());
        sandbox.json(0, &["verify", "latest", "--audit"]);
    }
}

#[test]
fn ctrl_c_at_any_point_leaves_no_process_no_temporary_folder_and_only_sealed_runs() {
    let ledger = Ledger::new(3);
    let began = std::time::Instant::now();
    let recorded = ledger.sandbox.run(&RUN).exits(0).json();
    let span_ms = began.elapsed().as_millis() as u64;
    let id = recorded["runId"].as_str().unwrap();
    let url = ledger.server.url("/");
    let commands: [(&[&str], u64); 9] = [
        (&RUN, span_ms),
        (&["verify", id, "--offline"], span_ms),
        (&["look", id, "--frames"], span_ms / 4),
        (&["explore", &url, "--actions", "3"], span_ms),
        (&["look", &url], span_ms / 2),
        (&["verify", id], span_ms),
        (
            &["run", "ledger.json", "ledger.json", "--jobs", "2"],
            span_ms * 2,
        ),
        (&["report", id], span_ms / 10),
        (
            &["bundle", "export", id, "--out", "../tmp/copy.retap"],
            span_ms / 20,
        ),
    ];
    for (trial, (arguments, span_ms)) in trials(3, 63).zip(commands.iter().cycle()) {
        let processes = ProcessTree::start(&ledger.sandbox.command(arguments));
        std::thread::sleep(std::time::Duration::from_millis(
            TrialRng::new(trial).below(span_ms + 1),
        ));
        // A terminal signals the whole group. Until `setsid` has run there is none.
        kill_process_group(processes.leader, Signal::INT)
            .unwrap_or_else(|_| processes.signal(Signal::INT));
        let outcome = processes.end();
        println!("trial {trial}: {arguments:?}, exit {:?}", outcome.code);
        assert!(matches!(outcome.code, None | Some(0 | 130)), "{outcome:?}");
        std::fs::remove_file(ledger.sandbox.path("../tmp/copy.retap")).ok();
        ledger.assert_tidy();
    }
    catalogue(&ledger.sandbox)
        .list()
        .iter()
        .for_each(|entry| entry.open().unwrap().verify().unwrap());
}
