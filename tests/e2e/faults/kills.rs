//! `kill -9` at random moments of opening, recording, sealing and recovering.

use std::collections::BTreeMap;
use std::fs;

use retap_store::secrets::Secrets;
use retap_store::{Ending, RunState};
use retap_tests::{Sandbox, seeded_run};
use rustix::process::Signal;

use super::ledger::Ledger;
use super::writer::Writer;
use super::{TrialRng, assert_only_sealed_runs, catalogue, run_files, trials};

#[test]
fn a_killed_writer_loses_no_acknowledged_event_and_leaves_a_readable_run() {
    let wanted = trials(30, 1000).end;
    let mut landed = BTreeMap::<&str, u64>::new();
    // A writer that had ended before the signal came does not count.
    for trial in 0.. {
        println!("trial {trial}");
        if let Some(stage) = kill_writer(&mut TrialRng::new(trial)) {
            *landed.entry(stage).or_default() += 1;
        }
        if landed.values().sum::<u64>() == wanted {
            break;
        }
    }
    println!("kills: {landed:?}");
}

/// Returns the stage at which the writer died, if it did.
fn kill_writer(rng: &mut TrialRng) -> Option<&'static str> {
    let sandbox = Sandbox::new();
    let seed = rng.below(u64::MAX);
    let mode = match rng.below(10) {
        0 => "filmed",
        1 => "resumable",
        _ => "plain",
    };
    let mut writer = Writer::start(Writer::command(&sandbox, mode, seed));
    let (awaited_line, max_ms) = match rng.below(10) {
        0 => ("began".into(), 15),
        1..5 => (
            format!(" {}", rng.below(seeded_run::events(seed).len() as u64)),
            2,
        ),
        _ => ("sealing".into(), if mode == "filmed" { 200 } else { 50 }),
    };
    writer.wait_for_line(&awaited_line);
    rng.pause(max_ms);
    let was_running = writer.kill();
    let stage = if was_running {
        Some(stage(&sandbox, &writer))
    } else {
        None
    };
    let sockets: Vec<_> = run_files(&sandbox)
        .iter()
        .filter_map(|run| fs::read_link(run.join("owner")).ok())
        .collect();

    if writer.has_promised() && rng.below(3) == 0 {
        let mut reader = Writer::start(Writer::command(&sandbox, "recover", seed));
        reader.wait_for_line("began");
        rng.pause(80);
        reader.kill();
    }
    writer.check(&sandbox, seed);
    let catalogue = catalogue(&sandbox);
    for entry in catalogue
        .list()
        .iter()
        .filter(|entry| entry.state == RunState::Suspended)
    {
        catalogue
            .resume(entry, Secrets::default())
            .unwrap()
            .unwrap()
            .seal(Ending::Interrupted, None)
            .unwrap();
        writer.check(&sandbox, seed);
    }
    assert_only_sealed_runs(&sandbox);
    assert!(
        !sockets
            .iter()
            .any(|socket| socket.parent().unwrap().exists()),
        "{sockets:?}"
    );
    stage
}

fn stage(sandbox: &Sandbox, writer: &Writer) -> &'static str {
    let has_bundle = run_files(sandbox)
        .iter()
        .any(|file| file.extension().unwrap() == "retap");
    if has_bundle {
        "tidying up"
    } else if writer.lines.last().unwrap() == "sealing" {
        "sealing"
    } else if writer.has_promised() {
        "recording"
    } else {
        "opening"
    }
}

#[test]
fn a_killed_retap_loses_no_tap_that_the_app_saw_and_leaves_no_process() {
    for trial in trials(1, 30) {
        let ledger = Ledger::new(3);
        let mut rng = TrialRng::new(trial);
        let processes = ledger.run_until((trial + 3) % 4, &mut rng);
        processes.signal(Signal::KILL);
        let code = processes.end().code;
        let outcome = ledger.check_run().map(|run| run.manifest().outcome);
        println!(
            "trial {trial}: {} taps, exit {code:?}, {outcome:?}",
            ledger.taps()
        );
        ledger.assert_tidy();
    }
}

/// A power cut, unlike a kill, can keep the log and lose the files that were written before it.
#[test]
fn a_log_that_names_a_lost_blob_is_sealed_up_to_it_and_says_so() {
    let sandbox = Sandbox::new();
    let seed = 1;
    let (last, _) = seeded_run::events(seed)
        .enumerate()
        .filter(|(_, (_, blob))| blob.is_some())
        .last()
        .unwrap();
    let mut writer = Writer::start(Writer::command(&sandbox, "plain", seed));
    writer.wait();
    let whole = writer.check(&sandbox, seed).unwrap();
    for lose in [|path| fs::remove_file(path), |path| fs::write(path, "")] {
        let sandbox = Sandbox::new();
        let recorder = catalogue(&sandbox).record(seeded_run::options()).unwrap();
        for (kind, blob) in seeded_run::events(seed) {
            if let Some(blob) = blob {
                recorder.put_image(&blob).unwrap();
            }
            recorder.append(Some(0), kind).unwrap();
        }
        drop(recorder);
        let lost = whole.events()[last + 1].kind.blobs()[0];
        lose(run_files(&sandbox)[0].join("blobs").join(lost.to_string())).unwrap();
        let run = catalogue(&sandbox).open("latest").unwrap();
        run.verify().unwrap();
        assert_eq!((run.events().len(), run.is_interrupted()), (last + 2, true));
        assert!(
            run.ended()
                .unwrap()
                .message
                .as_ref()
                .unwrap()
                .contains(&format!("were lost: blob {lost}"))
        );
    }
}
