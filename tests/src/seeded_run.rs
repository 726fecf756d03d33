//! Seeded content for a run, which `log-writer` records and a test then expects to find.

use std::path::Path;

use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use retap_store::secrets::Secrets;
use retap_store::{
    Action, Catalogue, EventKind, Hash, IdleSample, Platform, Project, Purpose, RunOptions, Signal,
};

/// The catalogue of a project's runs under a retap home.
pub fn catalogue(home: &Path, project: &Path) -> Catalogue {
    Catalogue::at(home.to_owned(), Project::find(Some(project)).unwrap())
}

pub fn options() -> RunOptions {
    RunOptions {
        purpose: Purpose::Script,
        platform: Platform::Web,
        target: "http://app.test/".into(),
        name: None,
        managed: None,
        build: String::new(),
        secrets: Secrets::default(),
    }
}

/// The events that follow `started`, each with the blob that it names. A few seeds give a log that outgrows
/// sled's cache and segments, and a few events are so large that sled keeps them in files of their own.
pub fn events(seed: u64) -> impl ExactSizeIterator<Item = (EventKind, Option<Vec<u8>>)> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let count = if random.random_ratio(1, 25) {
        random.random_range(300..900)
    } else {
        random.random_range(5..60)
    };
    (0..count).map(move |index| random_event(&mut random, index))
}

fn random_event(random: &mut ChaCha8Rng, index: usize) -> (EventKind, Option<Vec<u8>>) {
    match random.random_range(0..100) {
        0..20 => {
            let wait = Action::Wait {
                ms: random.random(),
            };
            let step = Box::new(wait.into());
            (EventKind::Step { index, step }, None)
        }
        20..45 => {
            let mut blob = vec![0; random.random_range(1..20_000)];
            random.fill_bytes(&mut blob[..]);
            let screenshot = Some(Hash::of(&blob));
            (EventKind::Picture { screenshot }, Some(blob))
        }
        45..70 => {
            let signal = Signal::Console {
                level: "log".into(),
                text: random_text(random, 400),
                url: String::new(),
            };
            (EventKind::Signal(signal), None)
        }
        percentile => {
            let max_length = if percentile < 98 { 100 } else { 300_000 };
            let sample = IdleSample {
                busy: vec![random_text(random, max_length)],
                fingerprint: None,
            };
            (EventKind::Idle(sample), None)
        }
    }
}

fn random_text(random: &mut ChaCha8Rng, max_length: usize) -> String {
    let chunk = format!("{:016x}", random.next_u64());
    chunk.repeat(random.random_range(1..=max_length / 16))
}
