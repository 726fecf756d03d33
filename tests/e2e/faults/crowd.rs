//! Eight runs at once, with readers and pruning beside them.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use retap_tests::{Outcome, Sandbox};

use super::ledger::{Ledger, RUN};
use super::writer::Writer;
use super::{TrialRng, catalogue, trials};

const READINGS: [&[&str]; 6] = [
    &["runs", "list"],
    &["log", "latest"],
    &["look", "latest"],
    &["report", "latest"],
    &["bundle", "export", "latest", "--out", "copy.retap"],
    &["diff", "latest", "latest"],
];

/// Reads and prunes for as long as `record` runs eight times over. Returns what it gave, and the runs pruned.
fn in_a_crowd<T: Send>(
    sandbox: &Sandbox,
    trial: u64,
    record: impl Fn(u64) -> T + Sync,
) -> (Vec<T>, Vec<String>) {
    let is_over = &AtomicBool::new(false);
    let record = &record;
    let meanwhile = || (0..).take_while(|_| !is_over.load(Ordering::SeqCst));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut rng = TrialRng::new(trial);
            for arguments in meanwhile().map(|turn: usize| READINGS[turn % READINGS.len()]) {
                check_reading(&sandbox.run(&[arguments, &["--json"]].concat()));
                rng.pause(200);
            }
        });
        let pruner = scope.spawn(move || {
            let mut rng = TrialRng::new(!trial);
            let mut pruned = Vec::new();
            for _ in meanwhile() {
                let removed = sandbox.json(0, &["runs", "prune", "--keep", "0"])["removed"].take();
                pruned.extend(serde_json::from_value::<Vec<String>>(removed).unwrap());
                rng.pause(300);
            }
            pruned
        });
        let recorders: Vec<_> = (0..8)
            .map(|number| scope.spawn(move || record(number)))
            .collect();
        let recorded: Vec<_> = recorders
            .into_iter()
            .map(|recorder| recorder.join())
            .collect();
        is_over.store(true, Ordering::SeqCst);
        (
            recorded.into_iter().map(Result::unwrap).collect(),
            pruner.join().unwrap(),
        )
    })
}

/// A reader may find that the run it wanted is gone, or that `latest` moved on. It never finds damage.
fn check_reading(outcome: &Outcome) {
    let answer = outcome.json();
    let is_fine = match outcome.code {
        Some(0) => answer["runs"]
            .as_array()
            .into_iter()
            .flatten()
            .all(|run| run["problem"].is_null()),
        Some(1) => answer["firstDivergence"].is_object(),
        _ => answer["failure"]["code"] == "RUN_NOT_FOUND",
    };
    assert!(is_fine, "{outcome:?}");
}

/// Every run was pruned once, or is there whole.
fn assert_accounted_for(sandbox: &Sandbox, pruned: Vec<String>) {
    let kept = catalogue(sandbox).list();
    kept.iter()
        .for_each(|entry| entry.open().unwrap().verify().unwrap());
    let ids: Vec<_> = kept
        .into_iter()
        .map(|entry| entry.id)
        .chain(pruned)
        .collect();
    assert_eq!(
        (ids.len(), ids.iter().collect::<HashSet<_>>().len()),
        (8, 8),
        "{ids:?}"
    );
}

#[test]
fn eight_writers_seal_their_runs_beside_readers_and_pruning() {
    for trial in trials(1, 30) {
        let sandbox = Sandbox::new();
        let (_, pruned) = in_a_crowd(&sandbox, trial, |number| {
            let mut rng = TrialRng::new(trial * 8 + number);
            rng.pause(500);
            let mut writer = Writer::start(Writer::command(&sandbox, "plain", rng.below(u64::MAX)));
            assert!(writer.wait().success(), "{:?}", writer.lines.last());
        });
        assert_accounted_for(&sandbox, pruned);
    }
}

#[test]
fn eight_browsers_pass_their_flows_beside_readers_and_pruning() {
    for trial in trials(1, 3) {
        let ledger = Ledger::new(trial * 2 + 1);
        let (results, pruned) = in_a_crowd(&ledger.sandbox, trial, |_| {
            ledger.sandbox.run(&RUN).exits(0).json()
        });
        assert!(results.iter().all(|result| result["status"] == "passed"));
        assert_accounted_for(&ledger.sandbox, pruned);
        ledger.assert_tidy();
    }
}
