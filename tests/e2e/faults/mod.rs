//! The seeded fault suite. By default it runs a slice; `scripts/faults` runs the whole.
//!
//! A seed fixes what is recorded and when each fault is aimed. Where the fault lands also depends on the scheduler,
//! so every check must hold wherever it does.
#![cfg(target_os = "linux")]

mod crowd;
mod full_disk;
mod kills;
mod ledger;
mod permissions;
mod processes;
mod writer;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use retap_store::Catalogue;
use retap_tests::{Sandbox, seeded_run};

/// Random numbers for one trial, seeded by `RETAP_FAULT_SEED` and the trial's number.
struct TrialRng(ChaCha8Rng);

/// `whole` trials if `RETAP_FAULTS` is `whole`, else `slice`.
fn trials(slice: u64, whole: u64) -> Range<u64> {
    let is_whole = std::env::var("RETAP_FAULTS").is_ok_and(|extent| extent == "whole");
    let count = if is_whole { whole } else { slice };
    0..count
}

impl TrialRng {
    fn new(trial: u64) -> Self {
        let seed = std::env::var("RETAP_FAULT_SEED")
            .map_or(1, |seed| seed.parse().expect("the seed is a number"));
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(trial);
        Self(random)
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.0.random_range(0..limit)
    }

    /// Short pauses are likelier, since the work that they aim at may take far less than `max_ms`.
    fn pause(&mut self, max_ms: u64) {
        std::thread::sleep(Duration::from_millis(max_ms).mul_f64(self.0.random::<f64>().powi(2)));
    }
}

fn catalogue(sandbox: &Sandbox) -> Catalogue {
    seeded_run::catalogue(&sandbox.home(), &sandbox.path(""))
}

/// What a folder holds; nothing if it is not there.
fn listing(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect()
}

/// Without the recovery that listing them through the catalogue sets off.
fn run_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    listing(&catalogue(sandbox).folder().join("runs"))
}

#[track_caller]
fn assert_only_sealed_runs(sandbox: &Sandbox) {
    let files = run_files(sandbox);
    assert!(
        files
            .iter()
            .all(|file| file.extension().unwrap() == "retap"),
        "{files:?}"
    );
}

/// The command with other words in place of its program.
fn with_launcher(words: &[&std::ffi::OsStr], command: &Command) -> Command {
    let mut outer = Command::new(words[0]);
    outer
        .args(&words[1..])
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    outer.stdin(std::process::Stdio::null());
    outer
}
