//! `kill -9` at random moments of opening, recording, sealing and recovering.

use std::collections::BTreeMap;
use std::fs;

use retap_store::secrets::Secrets;
use retap_store::{Ending, RunState};
use retap_tests::{Sandbox, scribe};
use rustix::process::Signal;

use super::ledger::Ledger;
use super::writer::Writer;
use super::{Dice, assert_only_sealed_runs, catalogue, run_files, trials};

#[test]
fn a_killed_writer_loses_no_acknowledged_event_and_leaves_a_readable_run() {
    let (wanted, mut landed) = (trials(30, 1000).end, BTreeMap::<&str, u64>::new());
    // A writer that had ended before the signal came does not count.
    for trial in 0.. {
        println!("trial {trial}");
        if let Some(stage) = kill_writer(&mut Dice::new(trial)) {
            *landed.entry(stage).or_default() += 1;
        }
        if landed.values().sum::<u64>() == wanted {
            break;
        }
    }
    println!("kills: {landed:?}");
}

/// Returns the stage at which the writer died, if it did.
fn kill_writer(dice: &mut Dice) -> Option<&'static str> {
    let (sandbox, seed) = (Sandbox::new(), dice.below(u64::MAX));
    let manner = ["filmed", "resumable"]
        .get(dice.below(10) as usize)
        .copied()
        .unwrap_or("plain");
    let mut writer = Writer::start(Writer::command(&sandbox, manner, seed));
    let (cue, most_ms) = match dice.below(10) {
        0 => ("began".into(), 15),
        1..5 => (
            format!(" {}", dice.below(scribe::events(seed).len() as u64)),
            2,
        ),
        _ => ("sealing".into(), if manner == "filmed" { 200 } else { 50 }),
    };
    writer.hear(&cue);
    dice.pause(most_ms);
    let stage = writer.kill().then(|| stage(&sandbox, &writer));
    let sockets: Vec<_> = run_files(&sandbox)
        .iter()
        .filter_map(|run| fs::read_link(run.join("owner")).ok())
        .collect();

    if writer.has_promised() && dice.below(3) == 0 {
        let mut reader = Writer::start(Writer::command(&sandbox, "recover", seed));
        reader.hear("began");
        dice.pause(80);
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
    match run_files(sandbox)
        .iter()
        .any(|file| file.extension().unwrap() == "retap")
    {
        true => "tidying up",
        false if writer.said.last().unwrap() == "sealing" => "sealing",
        false if writer.has_promised() => "recording",
        false => "opening",
    }
}

#[test]
fn a_killed_retap_loses_no_tap_that_the_app_saw_and_leaves_no_process() {
    for trial in trials(1, 30) {
        let (ledger, mut dice) = (Ledger::new(3), Dice::new(trial));
        let family = ledger.run_until((trial + 3) % 4, &mut dice);
        family.signal(Signal::KILL);
        let code = family.end().code;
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
    let (sandbox, seed) = (Sandbox::new(), 1);
    let (last, _) = scribe::events(seed)
        .enumerate()
        .filter(|(_, (_, blob))| blob.is_some())
        .last()
        .unwrap();
    let mut writer = Writer::start(Writer::command(&sandbox, "plain", seed));
    writer.wait();
    let whole = writer.check(&sandbox, seed).unwrap();
    for lose in [|path| fs::remove_file(path), |path| fs::write(path, "")] {
        let sandbox = Sandbox::new();
        let recorder = catalogue(&sandbox).record(scribe::opening()).unwrap();
        for (body, blob) in scribe::events(seed) {
            blob.map(|blob| recorder.put_image(&blob).unwrap());
            recorder.append(Some(0), body).unwrap();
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
